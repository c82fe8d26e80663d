"""Examples 13 to 24, 48 and 49, and the shrinkage rules."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import bayeschoice as bc
from models.risk import (
    binomial_minimax,
    empirical_bayes,
    growing_weight,
    normal_mean,
    p_value,
    squared_norm,
    stein_effect,
    two_states,
    unbiased_risk,
    unknown_scale,
)
from tests.support import STANDARD_ERRORS, assert_mean


def assert_digits(found, expected):
    assert_allclose(np.asarray(found, float), expected, rtol=0, atol=5.01e-5)


def assert_simulated(result, expected):
    assert np.all(np.abs(result.risk - expected) <= STANDARD_ERRORS * result.error + 5e-5)


def test_example_13_and_james_stein():
    exact = stein_effect.exact_risks()
    assert_digits(exact["Example 13"], [0.0258, 11.4005, 10.5371])
    assert_digits(exact["James-Stein"].loc[[0, 25]], [2, 7.9640])
    assert_digits(exact["positive part"].loc[[0, 25]], [1.2577, 7.9626])
    worst = stein_effect.exact_risks(squared_norms=range(20, 40))["Example 13"]
    assert (worst.idxmax(), round(worst.max(), 2)) == (28, 11.43)
    simulated = bc.risk.curve(**stein_effect.problem(), random_seed=13)
    assert_simulated(simulated, exact.assign(x=10)[simulated.risk.columns])
    assert bc.risk.dominates(simulated, "James-Stein", "x")
    assert bc.risk.dominates(simulated, "positive part", "James-Stein")
    assert not bc.risk.dominates(simulated, "Example 13", "x")


def test_example_14():
    table = two_states.risk_table()
    assert_allclose(table, [[0, 2, 0.2, 1.8], [1, 0, 0.5, 0.5]])
    result = bc.risk.minimax(table)
    assert result.value == pytest.approx(10 / 23)
    assert_allclose(result.weights, [0, 3 / 23, 20 / 23, 0], atol=1e-12)
    assert result.least_favourable[0.1] == pytest.approx(5 / 23)
    assert bc.risk.admissible(table).to_dict() == {"d1": True, "d2": True, "d3": True, "d4": False}


def test_examples_15_and_22():
    rules, sampling = binomial_minimax.problem()
    risks = bc.risk.curve(rules, sampling, np.linspace(0, 1, 11))
    assert_allclose(risks.risk["minimax"], 0.01)
    assert bc.risk.minimax(risks).value == pytest.approx(0.01)
    assert bc.risk.bayes_risk(rules, sampling, stats.beta(2, 2))["risk"].min() == pytest.approx(
        0.01
    )
    assert bc.risk.admissible(risks)[["x / n", "minimax", "b = 0.3"]].tolist() == [
        True,
        True,
        False,
    ]
    idata = bc.sample(binomial_minimax.least_favourable(x=5), random_seed=15)
    assert_mean(idata.posterior["theta"], 0.8 * 5 / 16 + 0.1)


def test_examples_16_18_and_24():
    assert_digits(list(normal_mean.blyth(9).values()), [0.9, np.sqrt(18 * np.pi), 0.7520])
    assert_mean(bc.sample(normal_mean.normal_mean(), random_seed=16).posterior["theta"], 1.8)


def test_example_17():
    assert_mean(bc.sample(p_value.flat_mean(), random_seed=17).posterior["theta"] <= 0, 0.05)
    assert_digits(p_value.flat_bayes_risk(), 0.5642)


def test_example_19():
    risks = bc.risk.curve(*squared_norm.problem(), [0, 4])
    assert_digits(risks.risk, [[10, 110], [26, 126]])


@pytest.mark.parametrize(
    ("a", "c", "risk"), [(2, 2 / 3, 0.9428), (1, 1, np.inf), (0.75, 1.5, np.inf)]
)
def test_example_21(a, c, risk):
    rules, loss = growing_weight.rules(a), growing_weight.loss(a)
    assert growing_weight.slope(a) == pytest.approx(c)
    assert_digits(bc.risk.bayes_risk(rules, stats.norm, stats.norm(), loss)["risk"]["Bayes"], risk)
    risks = bc.risk.curve(rules, stats.norm, [-3, 0, 3], loss)
    assert bc.risk.dominates(risks, "x", "Bayes").dominates == (c > 1)


def test_example_21_from_the_posterior():
    idata = bc.sample(growing_weight.normal_mean(x=1), random_seed=21)
    row = bc.estimate(idata, loss=growing_weight.loss(2)).iloc[0]
    assert abs(row["estimate"] - 2 / 3) <= STANDARD_ERRORS * row["mcse"]


def test_unknown_scale():
    result = bc.risk.curve(*unknown_scale.problem(), [np.zeros(5)], random_seed=7)
    assert_simulated(result, [5, 2.5, 25])


def test_unbiased_risk_estimates():
    x, s, loss = unbiased_risk.X, unbiased_risk.S, unbiased_risk.LOSS
    assert_digits(bc.risk.james_stein(x) / x, 0.8182)
    assert_digits(bc.risk.sure(bc.risk.james_stein, x), 4.4545)
    rule, sampling = unbiased_risk.problem()
    assert_digits(bc.risk.sure(rule, [1, 2], s, loss), 4.1371)
    assert_simulated(bc.risk.curve(rule, sampling, [[1, 2]], loss, random_seed=7), 7.0114)
    # This SURE is quadratic in x, so its mean over four points with x's moments is exact.
    steps = np.sqrt(2) * np.linalg.cholesky(s).T
    assert_digits(
        bc.risk.sure(rule, np.r_[steps, -steps] + np.array([1, 2]), s, loss).mean(), 7.0114
    )


def test_empirical_bayes():
    found = empirical_bayes.estimates()
    assert_digits(found["Example 48"].loc[3, "estimate"], 2.6667)
    assert_digits(bc.map_estimate(empirical_bayes.poisson_marginal())["rate"], 0.5)
    assert_digits(found["Example 49"].attrs["tau"] ** 2, 2.3)
    assert_digits(found["Example 49"]["estimate"] / empirical_bayes.MEANS["x"], 0.6970)
    assert_digits(found["Toward the mean"]["estimate"], [1.2, 2.1333, 4, 4.9333, 7.7333])
    assert_digits(found["Toward a line"]["estimate"], [0.9091, 2.0682, 4, 5.1591, 7.8636])
    assert_digits(found["Morris"]["shrinkage"], 0.2667)
    assert_digits(found["Morris"]["estimate"], [1.8, 2.5333, 4, 4.7333, 6.9333])
    assert_digits(found["Morris"]["sd"] ** 2, [3.7867, 3.4311, 3.1467, 3.2178, 4.2844])
