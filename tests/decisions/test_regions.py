"""HPD regions and the density estimate against known distributions."""

import numpy as np
import pytest
from scipy import special, stats

import bayeschoice as bc
from bayeschoice.decisions.density import density
from bayeschoice.decisions.support import support
from tests.decisions.simulated import (
    KINDS,
    cauchy,
    counts,
    gamma3,
    lognormal,
    tabulated,
    trace,
    uniforms,
)

two_normals = tabulated(
    lambda x: (special.ndtr(x + 5) + special.ndtr(x - 5)) / 2, np.linspace(-11, 11, 22_001)
)
two_betas = tabulated(
    lambda x: (special.betainc(10, 20, x) + special.betainc(20, 10, x)) / 2, np.linspace(0, 1, 5001)
)


def ends(draws, prob=0.95):
    return bc.hpd(trace(x=draws), "x", prob)[["lower", "upper"]].to_numpy().ravel()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("quantiles", "prob", "truth"),
    [
        (gamma3, 0.95, [0.3035, 6.4012]),
        (lognormal, 0.95, [0.026, 5.19]),
        (cauchy, 0.95, [-12.706, 12.706]),
        (stats.expon.ppf, 0.95, [0, 2.9957]),
        (np.sqrt, 0.75, [0.5, 1]),
        (two_normals, 0.95, [-6.96, -3.04, 3.04, 6.96]),
        (two_betas, 0.8, [0.223, 0.438, 0.562, 0.777]),
        (lambda u: np.sin(np.pi * u / 2) ** 2, 0.5, [0, 0.1464, 0.8536, 1]),
    ],
)
def test_regions_over_forty_runs(kind, quantiles, prob, truth):
    table = bc.hpd(trace(x=quantiles(uniforms(kind, 40))), "x", prob)
    runs = table.groupby(level=0)
    np.testing.assert_allclose(runs["mass"].sum(), prob, atol=0.005)
    right = table[runs["mass"].transform("size") == len(truth) / 2]
    found = right[["lower", "upper"]].to_numpy().reshape(-1, len(truth))
    assert len(found) >= 38
    error = 4 * found.std(axis=0) / np.sqrt(len(found))
    # The ends are draws, so they lie inside a boundary; the truths have three decimals.
    assert (np.abs(found.mean(axis=0) - truth) < error + 0.002).all()


@pytest.mark.parametrize("scale", [1e-9, 1e9])
def test_regions_follow_the_units(scale):
    draws = two_normals(uniforms("repeats"))
    np.testing.assert_allclose(ends(draws * scale) / scale, ends(draws))


def test_sets_of_integers():
    u = uniforms("repeats", length=10_000)
    assert ends(counts(stats.poisson(4))(u)).tolist() == [1, 8]
    assert ends(10 * (u < 0.5)).tolist() == [0, 0, 10, 10]
    assert ends(u < 0.99).tolist() == [1, 1]
    assert ends(np.array([0, 1, 2, 3])[np.searchsorted([0.4, 0.42, 0.7], u)]).tolist() == [
        0,
        0,
        2,
        3,
    ]
    inflated = ends(counts(stats.poisson(30))(u) * (uniforms(length=10_000, seed=1) > 0.3))
    np.testing.assert_allclose(inflated, [0, 0, 20.5, 39.5], atol=1)


@pytest.mark.parametrize("quantiles", [counts(stats.poisson(100)), lambda u: lognormal(u) // 0.003])
def test_wide_integers_have_no_holes(quantiles):
    table = bc.hpd(trace(x=quantiles(uniforms("repeats", 20))), "x")
    assert len(table) == 20
    assert (table[["lower", "upper"]] % 1 == 0).all(axis=None)
    assert table["mass"].between(0.95, 0.96).all()


def test_atoms_constants_and_tiny_traces():
    slab, spike = special.ndtri(uniforms(length=10_000)), uniforms(length=10_000, seed=1) < 0.5
    np.testing.assert_allclose(ends((5 + slab) * spike), [0, 0, 3.355, 6.645], atol=0.06)
    np.testing.assert_allclose(ends(slab * spike), [-1.645, 1.645], atol=0.06)
    assert ends(slab * spike, 0.4).tolist() == [0, 0]
    assert ends(np.full((2, 9), 0.3)).tolist() == [0.3, 0.3]
    assert ends(np.array([[0.1, 0.5, 0.2]])).tolist() == [0.1, 0.5]


def test_density_is_right_up_to_a_boundary():
    estimate = density(support(stats.expon.ppf(uniforms(length=10_000))))
    x = np.array([-0.1, 0.02, 0.5, 1, 3])
    np.testing.assert_allclose(estimate(x), stats.expon.pdf(x), rtol=0.06)


@pytest.mark.parametrize("law", [stats.halfnorm, stats.expon])
def test_a_finite_boundary_has_no_spike(law):
    draws = law.ppf(uniforms(runs=200))
    peaks = [density(support(run)).heights.max() for run in np.moveaxis(draws, 2, 0)]
    # A line through the last 800 draws has a relative error of 2 / sqrt(800) at its end.
    assert np.abs(np.log(peaks / law.pdf(0))).max() < 4 * 2 / np.sqrt(800)


def test_a_pole_is_not_flattened():
    x = np.array([1e-4, 1e-2, 0.5])
    np.testing.assert_allclose(density(support(uniforms() ** 2))(x), 0.5 / np.sqrt(x), rtol=0.4)
