"""Elicited, maximum-entropy and Jeffreys priors, and bounds over a class of priors."""

import pickle

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from pymc.distributions.shape_utils import change_dist_size
from scipy import integrate, special, stats

import bayeschoice as bc
from bayeschoice.graphs.tape import Tape
from bayeschoice.priors.inspection import is_proper, parameters_of
from tests.support import assert_mean

HALF_LINE = (0, np.inf)
SCIPY = {
    "beta": lambda alpha, beta: stats.beta(alpha, beta),
    "gamma": lambda alpha, scale: stats.gamma(alpha, scale=scale),
    "normal": lambda mu, sigma: stats.norm(mu, sigma),
    "lognormal": lambda mu, sigma: stats.lognorm(sigma, scale=np.exp(mu)),
    "student": lambda nu, mu, sigma: stats.t(nu, mu, sigma),
}


def elicited(family, **opinion):
    return SCIPY[family](**parameters_of(bc.priors.elicit(family, **opinion)))


@pytest.mark.parametrize("unit", [1, 1e-6])
@pytest.mark.parametrize("family", SCIPY)
def test_elicited_priors_say_what_was_asked(family, unit):
    ends = np.array([0.1, 0.6]) * unit
    fit = elicited(family, mean=0.3 * unit, interval=ends, mass=0.9)
    assert [fit.mean() / unit, *np.diff(fit.cdf(ends))] == pytest.approx([0.3, 0.9])
    assert elicited(family, interval=ends).cdf(ends) == pytest.approx([0.025, 0.975])
    fit = elicited(family, quantiles={0.9: ends[1], 0.5: ends[0]})
    assert fit.cdf(ends) == pytest.approx([0.5, 0.9])


def test_the_most_concentrated_of_several_fits_is_chosen():
    # Nearly all of a very diffuse beta with this mean also lies in the interval.
    fit = elicited("beta", mean=0.052, interval=(0, 0.2))
    assert fit.cdf(0.2) == pytest.approx(0.95)
    tighter = np.array(fit.args) * np.geomspace(1.1, 1e4, 30)[:, None]
    assert (stats.beta.cdf(0.2, *tighter.T) > 0.95).all()


def test_three_quantiles_fix_a_students_degrees_of_freedom():
    levels = [0.5, 0.75, 0.99]
    quantiles = dict(zip(levels, stats.t(2.5, 3, 2).ppf(levels), strict=True))
    assert elicited("student", quantiles=quantiles).args == pytest.approx((2.5, 3, 2), rel=1e-3)


@pytest.mark.parametrize(
    ("family", "opinion", "message"),
    [
        ("beta", {"mean": 0.02, "interval": (0, 0.9)}, "No beta .* nearest has 0.98"),
        ("beta", {"mean": 0.9, "interval": (0.1, 0.5)}, "inside the interval"),
        ("beta", {"mean": 30, "interval": (10, 50)}, "from 0 to 1"),
        ("normal", {"quantiles": {0.25: 1, 0.5: 2, 0.75: 9}}, "No normal .* tolerance="),
        ("gamma", {"quantiles": {0.25: 3, 0.75: 1}}, "must rise"),
        ("gamma", {"mean": 2, "interval": (3, 1)}, "lower < upper"),
        ("gamma", {"mean": 2, "interval": (1, 3), "mass": 95}, "mass must"),
        ("gamma", {"mean": 2}, "Give mean= and interval="),
        ("weibull", {"mean": 2, "interval": (1, 3)}, "'beta', 'gamma'"),
    ],
)
def test_an_impossible_elicitation_says_so(family, opinion, message):
    with pytest.raises(ValueError, match=message):
        bc.priors.elicit(family, **opinion)


@pytest.mark.parametrize(
    ("arguments", "exact"),
    [
        ({"support": HALF_LINE, "mean": 2}, stats.expon(scale=2)),
        ({"support": (5, np.inf), "mean": 7}, stats.expon(5, 2)),
        ({"mean": 1, "variance": 4}, stats.norm(1, 2)),
        ({"support": (-1, 3)}, stats.uniform(-1, 4)),
        ({"constraints": {np.abs: 200}}, stats.laplace(0, 200)),
        ({"support": (0, 1), "mean": 0.5, "variance": 1e-8}, stats.norm(0.5, 1e-4)),
        ({"mean": 3, "reference": pm.Normal.dist(0, 2)}, stats.norm(3, 2)),
        (
            {
                "support": HALF_LINE,
                "mean": 3e6,
                "constraints": {np.log: special.psi(3) + np.log(1e6)},
            },
            stats.gamma(3, scale=1e6),
        ),
    ],
)
def test_maximum_entropy_finds_the_known_answers(arguments, exact):
    x = exact.ppf([0.01, 0.3, 0.6, 0.999])
    found = bc.priors.density(bc.priors.maximum_entropy(**arguments), x)
    assert found == pytest.approx(exact.pdf(x), rel=1e-4)


@pytest.mark.parametrize(
    "arguments",
    [
        {"mean": 2},
        {"support": HALF_LINE},
        {"support": HALF_LINE, "mean": 1, "variance": 4},
        {"support": (0, 1), "mean": 0.5, "variance": 0.3},
        {"support": range(1, 7), "mean": 3.5, "variance": 7},
    ],
)
def test_maximum_entropy_may_not_exist(arguments):
    with pytest.raises(ValueError, match=r"(?i)no (maximum-entropy prior|distribution)"):
        bc.priors.maximum_entropy(**arguments)


def test_a_tabulated_prior_is_drawn_from_sampled_and_pickled():
    prior = bc.priors.maximum_entropy((0, 1), mean=0.3, variance=0.03)
    [drawn] = Tape([], [change_dist_size(prior, (4, 5000))])(rng=np.random.default_rng(1))
    assert_mean(drawn, 0.3)
    assert_mean((drawn - 0.3) ** 2, 0.03)
    data, x = pd.DataFrame({"x": [7]}), np.linspace(0, 1, 2001)
    model = bc.conjugate(data, "x", "binomial", trials=10, priors={"theta": prior})
    theta = bc.sample(pickle.loads(pickle.dumps(model)), random_seed=1)["posterior"]["theta"]
    assert_mean(theta, np.average(x, weights=bc.priors.density(prior, x) * x**7 * (1 - x) ** 3))


@pytest.mark.parametrize(
    ("name", "likelihood", "support"),
    [
        ("binomial", lambda p: pm.Binomial.dist(10, p), (0, 1)),
        ("geometric", pm.Geometric.dist, (0, 1)),
        ("poisson", pm.Poisson.dist, HALF_LINE),
        ("gamma", lambda rate: pm.Gamma.dist(3, rate), HALF_LINE),
        ("scale", lambda sd: pm.Normal.dist(0, sd), HALF_LINE),
        ("location", lambda mu: pm.Cauchy.dist(mu, 1), (-np.inf, np.inf)),
        ("location", lambda mu: pm.Laplace.dist(mu, 1), (-np.inf, np.inf)),
    ],
)
def test_computed_jeffreys_priors_are_the_named_ones(name, likelihood, support):
    computed, named = bc.priors.jeffreys(likelihood, support), bc.priors.jeffreys(name)
    assert bc.priors.text(computed) == bc.priors.text(named)


def test_jeffreys_prior_for_a_slope_adds_the_information_of_each_dose():
    doses = np.array([0.5, 1, 2])

    def root(slope):
        return np.sqrt((doses**2 * stats.logistic.pdf(slope * doses)).sum())

    prior = bc.priors.jeffreys(lambda slope: pm.Bernoulli.dist(logit_p=slope * doses))
    area = integrate.quad(root, -np.inf, np.inf)[0]
    slopes = [-3, 0.1, 10]
    assert is_proper(prior)
    assert bc.priors.density(prior, slopes) == pytest.approx([root(b) / area for b in slopes], 1e-4)


def test_jeffreys_prior_for_a_gamma_shape_is_improper():
    prior, x = bc.priors.jeffreys(lambda a: pm.Gamma.dist(a, 1), HALF_LINE), np.array([0.1, 1, 30])
    assert not is_proper(prior)
    assert bc.priors.density(prior, x) == pytest.approx(np.sqrt(special.polygamma(1, x)), 1e-4)
    bc.conjugate(pd.DataFrame({"x": [2]}), "x", "poisson", priors={"theta": prior})
    with pytest.raises(ValueError, match="posterior is improper"):
        bc.conjugate(pd.DataFrame({"x": [0]}), "x", "poisson", priors={"theta": prior})


def test_jeffreys_refuses_what_has_no_information():
    with pytest.raises(ValueError, match="range must not depend"):
        bc.priors.jeffreys(lambda end: pm.Uniform.dist(0, end), HALF_LINE)
    with pytest.raises(ValueError, match="Did you mean 'poisson'"):
        bc.priors.jeffreys("poison")


def test_bounds_without_data_are_the_priors_own():
    bounds = bc.priors.posterior_bounds(np.zeros_like, 2, 9)
    assert list(vars(bounds).values()) == pytest.approx([2, 2, 9], abs=1e-6)


@pytest.mark.parametrize("trials", [10, 1000])
def test_bounds_hold_and_are_no_tighter_than_any_two_point_prior(trials):
    def log_likelihood(p):
        return stats.binom.logpmf(0.4 * trials, trials, p)

    bounds = bc.priors.posterior_bounds(log_likelihood, 0.3, 0.01, (0, 1))
    below = np.linspace(0, 0.3 - 0.01 / 0.7, 20_001)[1:-1]
    points = np.array([below, 0.3 + 0.01 / (0.3 - below)])
    shares = special.softmax(np.log(np.abs(points[::-1] - 0.3)) + log_likelihood(points), axis=0)
    means = (shares * points).sum(axis=0)
    assert 0 < bounds.lower <= means.min() + 1e-3
    assert means.max() - 1e-3 <= bounds.upper < 1
