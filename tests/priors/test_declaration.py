"""Every form of `priors=`, on a model whose posterior is its prior."""

import math
import pickle

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import stats

import bayeschoice as bc
from bayeschoice.graphs.tape import value_of
from bayeschoice.model import FactoryModel
from bayeschoice.priors import defaults
from bayeschoice.priors.declaration import Parameter, declare, free_values
from bayeschoice.priors.inspection import SIMPLEX, Support
from bayeschoice.trace import LIGHT, Tails
from tests.support import assert_mean, assert_quantile

INF = math.inf


def declared(priors, *names):
    parameters = {
        "mu": defaults.location("mu", 10, 2),
        "tau": defaults.scale("tau", 2, closed=True),
        "sigma": defaults.scale("sigma", 2),
        "beta": defaults.location("beta", 0, 1, ("term",)),
        "w": Parameter("w", lambda: pm.Dirichlet.dist(np.ones(3)), SIMPLEX, ("term",)),
        "N": Parameter("N", lambda: pm.Poisson.dist(5), Support(0, INF, integer=True)),
    }
    with FactoryModel() as model:
        model.label("term", ["a", "b", "c"])
        declare(model, priors, *(parameters[name] for name in names or parameters))
    return model.attach(model.family)


def prior_draws(priors, *names):
    return bc.sample(declared(priors, *names), random_seed=1, method="importance")["posterior"]


def exponential_by_hand():
    return pm.CustomDist.dist(logp=lambda x: pm.math.switch(x > 0, -x, -np.inf))


@pytest.mark.parametrize(
    ("key", "prior", "cdf"),
    [
        ("tau", lambda: pm.Weibull.dist(2, 3), stats.weibull_min(2, scale=3).cdf),
        ("tau", exponential_by_hand, stats.expon.cdf),
        ("tau2", lambda: pm.InverseGamma.dist(3, 2), lambda x: stats.invgamma.cdf(x**2, 3, 0, 2)),
        (
            "tau",
            lambda: pm.Truncated.dist(pm.Logistic.dist(0, 1), lower=0),
            lambda x: 2 * stats.logistic.cdf(x) - 1,
        ),
        (
            "tau",
            lambda: pm.Mixture.dist([0.3, 0.7], [pm.Uniform.dist(0, 1), pm.Gamma.dist(5, 2)]),
            lambda x: 0.3 * min(x, 1) + 0.7 * stats.gamma.cdf(2 * x, 5),
        ),
    ],
    ids=["any", "custom", "square", "truncated", "mixture"],
)
def test_a_scale_follows_its_prior(key, prior, cdf):
    tau = prior_draws({key: prior()}, "tau")["tau"]
    for x in (0.6, 1.8):
        assert_quantile(tau, cdf(x), x)


def test_lists_give_each_element_its_own():
    alike = [pm.Normal.dist(m, 1) for m in (1, 2, 3)]
    assert_mean(prior_draws({"beta": alike}, "beta")["beta"], [1, 2, 3])
    beta = prior_draws({"beta": [pm.Gamma.dist(4, 2), 7, pm.Normal.dist(-1, 1)]}, "beta")["beta"]
    assert (beta.sel(term="b") == 7).all()
    assert_mean(beta.sel(term=["a", "c"]), [2, -1])


@pytest.mark.parametrize("form", [dict, pd.Series])
def test_labelled_priors_go_by_label(form):
    model = declared({"beta": form({"c": 3.0, "a": 1.0, "b": 2.0})})
    assert value_of(model["beta"]).tolist() == [1, 2, 3]


def test_a_joint_prior_is_shared_out_in_order():
    cov = np.eye(4) + 0.5
    joint = prior_draws({("mu", "beta"): pm.MvNormal.dist(np.arange(4), cov)}, "mu", "beta")
    assert_mean(joint["beta"], [1, 2, 3])
    assert_mean(joint["mu"] * (joint["beta"].sel(term="a") - 1), 0.5)


def test_a_joint_prior_may_have_a_different_range_for_each_name():
    def logp(x):
        return pm.math.switch(x[..., 1] > 0, -((x[..., 0] - x[..., 1]) ** 2) / 2 - x[..., 1], -INF)

    custom = pm.CustomDist.dist(np.ones(2), logp=lambda x, _: logp(x), signature="(n)->(n)")
    joint = prior_draws({("mu", "tau"): custom}, "mu", "tau")
    assert_mean(joint["mu"] * joint["tau"], 2)
    assert "mu_tau" in declared({("mu", "tau"): pm.Uniform.dist([-5, 0], [5, 3])})


def test_one_distribution_used_twice_gives_independent_parameters():
    shared = pm.HalfNormal.dist(1)
    drawn = prior_draws({"tau": shared, "sigma": shared}, "tau", "sigma")
    assert_mean(drawn["tau"] * drawn["sigma"], 2 / np.pi)


def test_numbers_fix_parameters():
    model = declared({"mu": np.array(2), "tau": 0, "sigma2": 9, "w": [0.2, 0.3, 0.5], "N": 4})
    assert [value_of(model[name]) for name in ("mu", "tau", "sigma", "N")] == [2, 0, 3, 4]
    assert [x.name for x in model.free_RVs] == ["beta"]


@pytest.mark.parametrize(
    ("key", "prior", "message"),
    [
        ("tau", lambda: pm.Normal.dist(100, 1), "wrong support"),
        ("tau", pm.Flat.dist, "wrong support"),
        ("tau", lambda: pm.Uniform.dist(-1, 1), "wrong support"),
        ("tau", lambda: pm.Poisson.dist(3), "continuous"),
        ("tau", lambda: pm.Truncated.dist(pm.Cauchy.dist(0, 1), upper=5), "wrong support"),
        ("tau", lambda: bc.priors.mixture([pm.Uniform.dist(-5, -3), pm.Gamma.dist(9, 1)]), "wrong"),
        ("tau", lambda: bc.priors.spike_and_slab(pm.Normal.dist()), "wrong support"),
        ("sigma", lambda: bc.priors.spike_and_slab(pm.HalfNormal.dist()), "cannot be fixed at 0"),
        ("N", lambda: pm.Gamma.dist(2, 1), "discrete"),
        ("N", lambda: pm.DiscreteUniform.dist(-3, 10), "wrong support"),
        ("w", lambda: pm.Beta.dist(1, 1), "sum to 1"),
        ("w", lambda: [0.5, 0.5, 0.5], "sum to 1"),
        ("w", lambda: [0.5, pm.Beta.dist(1, 1), pm.Beta.dist(1, 2)], "sum to 1"),
        ("w", lambda: pm.Dirichlet.dist([1, 1]), "shape"),
        ("w", lambda: pm.Dirichlet.dist([1, 1, -1]), "not valid"),
        ("mu", lambda: pm.Normal.dist(0, -1), "sigma > 0"),
        ("mu", lambda: pm.Normal.dist(np.nan, 1), "finite mu"),
        ("mu", lambda: pm.Uniform.dist(1, 0), "lower < upper"),
        ("tau", lambda: pm.Weibull.dist(-1, 1), "not valid"),
        ("beta", lambda: [pm.Normal.dist(0, s) for s in (1, 0, 1)], "sigma > 0"),
        ("beta", lambda: pm.MvNormal.dist(np.zeros(3), np.ones((3, 3)) - np.eye(3)), "not valid"),
        ("mu", lambda: pm.Mixture.dist([0.5, 0.7], pm.Normal.dist([0, 1])), "not valid"),
        ("mu", lambda: pm.Normal.dist(pm.Normal.dist()), "random parameters"),
        (
            "mu",
            lambda: pm.Mixture.dist(pm.Dirichlet.dist([1, 1]), pm.Normal.dist([0, 1])),
            "random",
        ),
        (
            "mu",
            lambda: pm.Mixture.dist([0.5, 0.5], [pm.DiracDelta.dist(0.0), pm.Normal.dist()]),
            "point mass",
        ),
        ("mu", lambda: pm.Mixture.dist([0.5, 0.5], [pm.Flat.dist(), pm.Normal.dist()]), "improper"),
        ("beta", lambda: pm.Normal.dist([0, 1]), "shape"),
        ("beta", lambda: [1, 2], "3 element"),
        ("beta", lambda: {"a": 1, "z": 2}, "labelled"),
        ("beta", list, "empty"),
        ("mu", stats.norm, "unnamed PyMC distribution"),
        ("mu", lambda: "Normal(0, 1)", "unnamed PyMC distribution"),
        ("mu", lambda: np.nan, "cannot be fixed"),
        ("sigma", lambda: 0, "cannot be fixed"),
        ("N", lambda: 2.5, "cannot be fixed"),
        ("mu2", lambda: 1, "valid names are mu, tau"),
        (("tau", "tau2"), lambda: 1, "two priors"),
        (("mu", "tau"), lambda: pm.MvNormal.dist(np.zeros(2), np.eye(2)), "wrong support"),
    ],
)
def test_an_unsuitable_prior_is_refused(key, prior, message):
    with pytest.raises(ValueError, match=message):
        declared({key: prior()})


@pytest.mark.parametrize(
    ("key", "prior", "tails", "power"),
    [
        ("tau", lambda: pm.HalfNormal.dist(1), LIGHT, None),
        ("tau", lambda: pm.HalfStudentT.dist(3, 1), Tails(3, INF, 0), None),
        ("tau", lambda: pm.Gamma.dist(2, 4), Tails(INF, INF, 4), None),
        ("tau2", lambda: pm.InverseGamma.dist(3, 1), Tails(6, INF, 0), None),
        ("tau2", lambda: pm.Exponential.dist(1), LIGHT, None),
        ("tau", lambda: pm.Truncated.dist(pm.Cauchy.dist(0, 1), lower=0), Tails(1, INF, 0), None),
        ("tau", lambda: pm.Truncated.dist(pm.Cauchy.dist(0, 1), 0, 5), LIGHT, None),
        (
            "tau",
            lambda: pm.Mixture.dist([0.5, 0.5], pm.Pareto.dist([2, 5], 1)),
            Tails(2, INF, 0),
            None,
        ),
        ("tau", exponential_by_hand, Tails(), None),
        ("tau", pm.HalfFlat.dist, Tails(-1, INF, 0), 0),
        ("tau", bc.priors.reciprocal, Tails(0, INF, 0), 1),
        ("tau2", lambda: bc.priors.power(1.5), Tails(1, INF, 0), 2),
    ],
)
def test_tails_and_propriety(key, prior, tails, power):
    found = declared({key: prior()}, "tau").priors_in_force["tau"]
    assert (found.tails, found.power, found.proper) == (tails, power, power is None)


def test_describe_lists_priors_and_their_sources():
    truncated = pm.Truncated.dist(pm.Cauchy.dist(0, 2), lower=0)
    model = declared(
        {"tau2": pm.Gamma.dist(2, 4), "sigma": truncated, "N": 3}, "mu", "tau", "sigma", "N"
    )
    with model:
        pm.Normal("extra", 1, 2)
    table = bc.priors.describe(pickle.loads(pickle.dumps(model)))
    assert table.T.to_dict("list") == {
        "mu": ["Normal(mu=10, sigma=5)", "default"],
        "tau2": ["Gamma(alpha=2, beta=4)", "given"],
        "sigma": ["Truncated(Cauchy(alpha=0, beta=2), lower=0, upper=inf)", "given"],
        "N": ["fixed at 3", "given"],
        "extra": ["Normal(1, 2)", "model"],
    }


def test_guesses_reach_the_free_variables():
    spike = bc.priors.spike_and_slab(pm.Uniform.dist(-1, 1))
    model = declared({"tau2": pm.Gamma.dist(2, 1), "beta": [spike, 0, pm.Flat.dist()]})
    found = free_values(model, {"tau": 3, "beta": [0.5, 0, 4]})
    assert [found[name] for name in ("tau2", "beta_0_spread", "beta_2")] == [9, 1.5, 4]
