from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import bayeschoice as bc


@pytest.mark.parametrize("positive", [False, True])
@pytest.mark.parametrize(("p", "c", "norm"), [(3, 1, 2.0), (6, 7, 9.0), (50, 48, 5000.0)])
def test_exact_risk_against_the_noncentral_chi_squared(p, c, norm, positive):
    law, cut = stats.ncx2(p, norm), c * positive
    expected = law.expect(lambda t: t - p, ub=cut) if positive else 0
    ends = {"lb": max(cut, law.ppf(1e-14)), "ub": law.isf(1e-14)}
    expected += law.expect(lambda t: p + c * (c - 2 * (p - 2)) / t, **ends)
    assert bc.risk.james_stein_risk(p, norm, c, positive) == pytest.approx(expected, rel=1e-4)


def test_sure_of_a_linear_rule_with_full_matrices():
    rng = np.random.default_rng(1)
    a, root, other = rng.normal(size=(3, 4, 4))
    s, q, x = root @ root.T, other @ other.T, rng.normal(size=(2, 3, 4))
    moves = x @ a.T - x
    expected = np.vecdot(moves @ q, moves) + np.trace(2 * q @ a @ s - q @ s)
    assert_allclose(bc.risk.sure(lambda x: x @ a.T, x, s, bc.losses.Quadratic(q)), expected, 1e-7)


@pytest.mark.parametrize("unit", [1e-6, 1, 1e6])
def test_sure_of_soft_thresholding(unit):
    x = np.random.default_rng(2).normal(0, 2, 500)
    expected = 500 - 2 * np.sum(np.abs(x) <= 1) + np.minimum(x**2, 1).sum()
    found = bc.risk.sure(lambda x: x - x.clip(-unit, unit), x * unit, unit**2)
    assert found / unit**2 == pytest.approx(expected)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (partial(bc.risk.james_stein, [1, 2]), "at least 3"),
        (partial(bc.risk.james_stein_risk, 5, -1), "between 0"),
        (partial(bc.risk.sure, lambda x: x[:, 0], [1, 2]), "returned shape"),
        (partial(bc.risk.sure, np.tanh, [1, np.nan]), "finite"),
        (partial(bc.risk.sure, np.tanh, [1, 2], [[1, 2], [2, 1]]), "positive definite"),
        (partial(bc.risk.sure, np.tanh, [1, 2], loss="absolute"), "squared"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()
