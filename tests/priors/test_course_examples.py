"""The course's figures, each to the digits that it gives or to the Monte Carlo error."""

import math

import numpy as np
import pymc as pm
import pytest
from scipy import stats

import bayeschoice as bc
from models.priors import (
    beta_shape,
    billiard,
    calibration,
    conjugate_table,
    elicitation,
    haldane,
    loaded_die,
    matching,
    moment_class,
    neutrino,
    neyman_scott,
    nonparametric_mean,
    normal_mean,
    normal_models,
    sparsity,
    spun_coin,
    squared_norm,
    stopping_rule,
    uniform_pareto,
)
from tests.support import assert_mean, assert_quantile


def digits(value, places=4):
    return pytest.approx(value, abs=0.51 * 10.0**-places)


def means(model):
    return bc.exact.posterior(model).summary["mean"].to_numpy()


def draws(model, name="theta"):
    return bc.sample(model, random_seed=1)["posterior"][name]


def test_billiard():
    posterior = bc.exact.posterior(billiard.billiard())
    assert posterior.cdf(0.5) - posterior.cdf(0.2) == digits(0.7256)


def test_examples_1_to_3():
    proper, flat = normal_mean.normal_mean(), normal_mean.normal_mean(variance=math.inf)
    assert bc.exact.posterior(proper).quantile([0.025, 0.975]) == digits([-0.0506, 3.6869])
    assert math.exp(bc.evidence(proper).log) == digits(0.10029, 5)
    assert bc.exact.posterior(flat).quantile([0.025, 0.975]) == digits([0.04, 3.96])
    assert bc.exact.posterior(flat).log_marginal == pytest.approx(0)
    assert normal_mean.prior_mass_near_zero() == digits(0.007979, 6)


def test_example_4():
    assert math.exp(bc.exact.posterior(haldane.haldane()).log_marginal) == digits(0.4762)
    for successes in (0, 10):
        with pytest.raises(ValueError, match="posterior is improper"):
            haldane.haldane(successes)


def test_example_5():
    table = elicitation.comparison()
    assert table["alpha"].tolist() == digits([5.45, 8.58, 11.26, 3.50, 5.92, 6.39], 2)
    assert table["beta"].tolist() == digits([12.72, 12.87, 11.26, 14.00, 2.54, 3.44], 2)
    assert table["published mass"].tolist() == digits([0.96, 0.941, 0.957, 0.95, 0.952, 0.952], 3)
    assert table["2.5%"].tolist() == digits([0.126, 0.203, 0.306, 0.054, 0.381, 0.348], 3)
    assert table["97.5%"].tolist() == digits([0.512, 0.616, 0.694, 0.410, 0.940, 0.896], 3)
    gamma = bc.priors.elicit("gamma", mean=2, interval=(1, 3.5))
    assert bc.priors.text(gamma).startswith("Gamma(alpha=10.165, beta=5.082")


def test_loaded_die():
    p = bc.priors.density(loaded_die.loaded_die()["face"], loaded_die.FACES)
    assert p == digits([0.0544, 0.0788, 0.1142, 0.1654, 0.2398, 0.3475])
    assert np.diff(np.log(p)) == digits([0.3710] * 5)


@pytest.mark.parametrize(
    ("variance", "x", "expected"),
    [
        (3, 0, [-1.05, 1.05, 3.00]),
        (3, 1, [-0.71, 1.69, 3.63]),
        (3, 2, [-0.51, 2.85, 5.78]),
        (1.5, 0, [-0.59, 0.59, 1.50]),
        (1.5, 1, [-0.37, 1.05, 1.97]),
        (1.5, 2, [-0.27, 2.08, 3.79]),
    ],
)
def test_example_6(variance, x, expected):
    assert list(moment_class.bounds(x, variance).values()) == pytest.approx(expected, abs=0.01)


def test_conjugate_table_and_prediction():
    found = np.concatenate([means(conjugate_table.table_row(row)) for row in conjugate_table.ROWS])
    assert found == digits([2.3846, 3, 1.6667, 0.3333, 0.375, 0.8333, 0.2308, 0.3077, 0.4615])
    assert bc.priors.density(pm.Beta.dist(2, 3), 0.5) == pytest.approx(1.5)
    assert means(conjugate_table.pseudo_counts()) == pytest.approx([3])
    assert conjugate_table.predictions() == digits((0.2747, 0.2048))


def test_example_7():
    assert_mean(draws(beta_shape.beta_shape()), 4.4742)


@pytest.mark.parametrize(
    ("heads", "spins", "weights", "mean"),
    [(3, 10, [0.7742, 0.1692, 0.0566], 0.3603), (14, 50, [0.9367, 0.0615, 0.0018], 0.3041)],
)
def test_example_8(heads, spins, weights, mean):
    model = spun_coin.spun_coin(heads, spins)
    assert bc.exact.posterior(model).components["weight"].tolist() == digits(weights)
    assert means(model) == digits([mean])
    assert_mean(draws(model), mean)


def test_example_9():
    eta = draws(squared_norm.squared_norm(), "eta")
    assert_mean(eta, 14)
    assert_quantile(eta, 0.9, stats.ncx2(5, 9).ppf(0.9))


def test_example_10():
    assert means(stopping_rule.fixed_trials()) == digits([0.2692])
    assert means(stopping_rule.fixed_successes()) == digits([0.24])


@pytest.mark.parametrize(
    ("prior", "mean", "shape"), [("jeffreys", 0.9375, 5), ("reference", 2.5, 2.5)]
)
def test_example_11(prior, mean, shape):
    assert means(neyman_scott.differences(prior))[1] == pytest.approx(mean)
    sigma = draws(neyman_scott.neyman_scott(prior), "sigma")
    for level in (0.1, 0.5, 0.9):
        assert_quantile(sigma**2, level, stats.invgamma(shape, scale=3.75).ppf(level))


def test_matching_priors():
    assert matching.coverage(bc.priors.jeffreys("exponential")) == pytest.approx(0.95)
    assert matching.coverage(pm.HalfFlat.dist()) == digits(0.9791)


def test_example_12():
    x0 = draws(calibration.calibration(), "x0")
    for level, expected in {0.025: 3.2879, 0.5: 3.5427, 0.975: 3.8075}.items():
        assert_quantile(x0, level, expected)


def test_example_29():
    assert means(uniform_pareto.uniform_pareto()) == pytest.approx([3.75])


def test_normal_models():
    assert means(normal_models.known_covariance()) == digits([0.4571, 0.6286])
    interval = bc.exact.posterior(normal_models.unknown_variance()).quantile([0.025, 0.975])
    assert interval == digits([0.5996, 7.4004])
    model = normal_models.normal_inverse_gamma()
    mean, s2 = bc.exact.posterior(model).components.loc[0, ["mean", "s2"]]
    assert [mean, s2, bc.evidence(model).log] == digits([3.3333, 45.3333, -17.0809])


def test_neutrino_detector():
    assert neutrino.probability_of_nova(1e-6) == digits(0.000034999, 9)
    assert neutrino.probability_of_nova(1 / 36) == pytest.approx(0.5)


def laplace_marginal_and_mean(x, rate):
    above = math.exp(-rate * x) * stats.norm.cdf(x - rate)
    below = math.exp(rate * x) * stats.norm.cdf(-x - rate)
    marginal = rate / 2 * math.exp(rate**2 / 2) * (above + below)
    return marginal, x - rate * (above - below) / (above + below)


def test_laplace_prior():
    assert bc.map_estimate(sparsity.lasso())["theta"] == digits(1)
    assert_mean(draws(sparsity.lasso()), 1.1611)
    evidence = bc.evidence(sparsity.lasso(), random_seed=1)
    assert evidence.log == pytest.approx(math.log(0.1021), abs=4.5 * evidence.error + 5e-4)
    marginals, centres = np.array([laplace_marginal_and_mean(2, rate) for rate in (10, 0.5)]).T
    assert_mean(draws(sparsity.spike_and_slab_lasso()), np.average(centres, weights=marginals))


@pytest.mark.parametrize("method", ["exact", "jumps"])
def test_spike_and_slab_prior(method):
    posterior = bc.exact.posterior(model := sparsity.spike_and_slab())
    found = [posterior.components["weight"][1], *means(model), posterior.quantile(0.5)]
    assert found == digits([0.6890, 1.1023, 1.0634])
    assert posterior.quantile(0.2) == 0
    theta = bc.sample(model, random_seed=1, method=method)["posterior"]["theta"]
    assert_mean(theta != 0, 0.6890)
    assert_mean(theta, 1.1023)


def test_nonparametric_mean():
    data = nonparametric_mean.DATA
    for idata, mean, variance in [
        (bc.sample(nonparametric_mean.bayesian_bootstrap(), random_seed=1), 4, 1),
        (bc.exact.dirichlet_process(data, "x", draws=20_000, random_seed=1), 4, 1),
        (
            bc.exact.dirichlet_process(data, "x", 2, pm.Normal.dist(), draws=20_000, random_seed=1),
            2.8571,
            0.9796,
        ),
    ]:
        assert_mean(idata["posterior"]["theta"], mean)
        assert_mean((idata["posterior"]["theta"] - mean) ** 2, variance)
