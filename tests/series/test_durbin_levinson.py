import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from statsmodels.tsa.stattools import levinson_durbin_pacf

from bayeschoice.families.series import durbin_levinson

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=150)


def vectors(bound, longest):
    elements = st.floats(-bound, bound, allow_subnormal=False)
    return st.lists(elements, min_size=1, max_size=longest).map(np.array)


def coefficients(pacf):
    return durbin_levinson.coefficients(pacf[:, None])[:, 0]


def largest_root(rho):
    return np.abs(np.roots(np.append(1, -rho))).max()


@seeded
@given(vectors(0.99, 12))
def test_the_map_goes_there_and_back(pacf):
    conditioning = np.prod((1 + abs(pacf)) / (1 - abs(pacf)))
    found = durbin_levinson.partials(coefficients(pacf)[:, None])[:, 0]
    np.testing.assert_allclose(found, pacf, rtol=0, atol=1e-14 * conditioning)


@seeded
@given(vectors(0.9, 7))
def test_the_coefficients_are_stationary(pacf):
    assert largest_root(coefficients(pacf)) < 1


@seeded
@given(vectors(1.5, 5))
def test_the_partials_tell_whether_any_coefficients_are_stationary(rho):
    with np.errstate(all="ignore"):
        inside = (abs(durbin_levinson.partials(rho[:, None])) < 1).all()
    radius = largest_root(rho)
    assert inside == (radius < 1) or abs(radius - 1) < 1e-4


@seeded
@given(vectors(0.99, 30))
def test_every_stage_agrees_with_statsmodels(pacf):
    for order, found in enumerate(durbin_levinson.stages(pacf[:, None]), 1):
        expected = levinson_durbin_pacf(np.append(1, pacf[:order]))[0]
        np.testing.assert_allclose(found[:, 0], expected, rtol=1e-10, atol=1e-10)


@seeded
@given(vectors(0.9, 8))
def test_the_jacobian_is_the_determinant_of_the_slopes(pacf):
    slopes = durbin_levinson.coefficients(pacf[:, None] + 1e-20j * np.eye(len(pacf))).imag / 1e-20
    plus, minus = durbin_levinson.jacobian_powers(len(pacf))
    expected = np.prod((1 + pacf) ** plus * (1 - pacf) ** minus)
    np.testing.assert_allclose(np.linalg.det(slopes), expected, rtol=1e-6)
