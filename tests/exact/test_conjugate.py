"""Closed forms against quadrature of SciPy's densities, and against the model's own graph."""

import math

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import integrate, special, stats

import bayeschoice as bc
from bayeschoice.graphs.tape import Tape
from bayeschoice.trace import read_tails
from tests.support import assert_mean, assert_quantile

DATA = pd.DataFrame(
    {
        "x": [1, 2, 4, 5, 8],
        "hit": [True, False, False, True, False],
        "size": [9, 8, 12, 10, 11],
        "z": [2.0, 0.5, 3.0, 7.0, 4.0],
        "kind": list("abaca"),
    },
    index=list("vwxyz"),
)
COV = np.array([[4, 1], [1, 3]])
BETA, GAMMA = (pm.Beta.dist(2, 3), stats.beta(2, 3)), (pm.Gamma.dist(2, 4), stats.gamma(2, 0, 0.25))
#: The call, the prior in PyMC and SciPy, and the density of rows.
SCALAR = {
    "bernoulli": ("hit", {}, BETA, lambda t, d: stats.bernoulli.pmf(d["hit"] * 1, t)),
    "binomial": ("x", {"trials": "size"}, BETA, lambda t, d: stats.binom.pmf(d["x"], d["size"], t)),
    "negative_binomial": ("x", {"successes": 3}, BETA, lambda t, d: stats.nbinom.pmf(d["x"], 3, t)),
    "poisson": ("x", {"exposure": "z"}, GAMMA, lambda t, d: stats.poisson.pmf(d["x"], t * d["z"])),
    "exponential": ("z", {}, GAMMA, lambda t, d: stats.expon.pdf(d["z"], 0, 1 / t)),
    "gamma": ("z", {"shape": 2.5}, GAMMA, lambda t, d: stats.gamma.pdf(d["z"], 2.5, 0, 1 / t)),
    "normal_precision": ("z", {"mu": 3}, GAMMA, lambda t, d: stats.norm.pdf(d["z"], 3, t**-0.5)),
    "normal": (
        "x",
        {"sigma": "z"},
        (pm.Normal.dist(1, 3), stats.norm(1, 3)),
        lambda t, d: stats.norm.pdf(d["x"], t, d["z"]),
    ),
    "uniform": (
        "z",
        {},
        (pm.Pareto.dist(2, 5), stats.pareto(2, scale=5)),
        lambda t, d: stats.uniform.pdf(d["z"], 0, t),
    ),
}
CALLS = {name: (y, name, known) for name, (y, known, *_) in SCALAR.items()} | {
    "unknown variance": ("z", "normal", {}),
    "vector": (["x", "z"], "multivariate_normal", {"cov": COV}),
    "multinomial": (["x", "size"], "multinomial", {}),
    "categorical": ("kind", "categorical", {}),
}


def build(name, data=DATA, priors=None):
    y, family, known = CALLS[name]
    data = data.astype({"kind": pd.CategoricalDtype(list("abcd"))})
    return bc.conjugate(data, y, family, priors=priors, **known)


def sampled(model, **options):
    return bc.sample(model, random_seed=1, **options)["posterior"]


@pytest.mark.parametrize("name", SCALAR)
def test_closed_forms_match_quadrature(name):
    _, _, (prior, exact), density = SCALAR[name]
    lower, upper = (7, np.inf) if name == "uniform" else exact.support()
    rows = {column: DATA[column].to_numpy() for column in DATA}

    def terms(t):
        each = density(t, rows)
        return exact.pdf(t) * each.prod() * np.r_[1, t, each]

    area, *moments = integrate.quad_vec(terms, lower, upper, epsabs=1e-20, epsrel=1e-7)[0]
    mean, *predictive = np.array(moments) / area
    model = build(name, priors={"theta": prior})
    evidence = bc.evidence(model)
    assert (evidence.log, evidence.error) == (pytest.approx(math.log(area)), 0)
    assert bc.exact.posterior(model).summary.loc["theta", "mean"] == pytest.approx(mean)
    assert bc.exact.predictive(model, DATA).tolist() == pytest.approx(predictive)
    assert_mean(sampled(model)["theta"], mean)


@pytest.mark.parametrize("name", CALLS)
def test_the_evidence_satisfies_bayes_theorem_on_the_full_graph(name):
    model = build(name)
    posterior, point = bc.exact.posterior(model), sampled(model).isel(chain=0, draw=0)
    after = build(name, priors=posterior.priors)

    def log_density(model, variables):
        terms = [
            pm.logp(x, x if x in model.free_RVs else model.rvs_to_values[x], warn_rvs=False)
            for x in variables
        ]
        values = Tape(model.free_RVs, terms)(*(point[x.name].values for x in model.free_RVs))
        return sum(np.sum(value) for value in values)

    expected = log_density(model, model.basic_RVs) - log_density(after, after.free_RVs)
    assert posterior.log_marginal == pytest.approx(expected)


@pytest.mark.parametrize("name", CALLS)
def test_a_posterior_serves_as_the_next_prior(name):
    priors = bc.exact.posterior(build(name)).priors
    first = bc.exact.posterior(start := build(name, DATA[:4], priors))
    second = bc.exact.posterior(build(name, DATA[4:], first.priors))
    together = bc.exact.posterior(build(name, DATA, priors))
    pd.testing.assert_frame_equal(second.summary, together.summary)
    assert first.log_marginal + second.log_marginal == pytest.approx(together.log_marginal)
    assert bc.exact.predictive(start, DATA[4:], log=True)["z"] == pytest.approx(second.log_marginal)


@pytest.mark.parametrize(
    "name", ["poisson", "uniform", "unknown variance", "vector", "multinomial"]
)
def test_the_general_path_agrees(name):
    model = build(name)
    means = bc.exact.posterior(model).summary["mean"].filter(like="theta")
    assert sampled(model).attrs["method"] == "exact"
    assert_mean(sampled(model, method="importance")["theta"], means.to_numpy().squeeze())


@pytest.mark.parametrize("name", CALLS)
def test_predictions_follow_the_closed_form(name):
    model, y, new = build(name), CALLS[name][0], DATA[:1]
    [drawn] = bc.predict(model, bc.sample(model, random_seed=1), new, random_seed=2)[
        "predictions"
    ].data_vars.values()
    assert drawn["row"].values.tolist() == ["v"]
    if name == "vector":
        summary = bc.exact.posterior(model).summary
        assert_mean((drawn - summary["mean"].values) ** 2, summary["sd"].values ** 2 + np.diag(COV))
    elif name in (
        "exponential",
        "gamma",
        "normal_precision",
        "normal",
        "uniform",
        "unknown variance",
    ):
        x = np.linspace(1, 4, 201)
        density = bc.exact.predictive(model, new.iloc[[0] * len(x)].assign(**{y: x}))
        assert_mean((drawn > 1) & (drawn < 4), integrate.simpson(density, x=x))
    else:
        seen = 0 if name == "categorical" else new[y].to_numpy().ravel()
        assert_mean(drawn == seen, bc.exact.predictive(model, new).item())


def test_seven_successes_in_twenty():
    model = bc.conjugate(pd.DataFrame({"x": [7]}), "x", "binomial", n=20)
    assert bc.evidence(model).log == pytest.approx(-math.log(21))
    new = bc.predict(model, bc.sample(model, random_seed=1), random_seed=2)["predictions"]["x"]
    assert new.dims == ("chain", "draw")
    assert_mean(new, 20 * 8 / 22)


def test_a_point_null_in_the_tens_of_thousands():
    data, uniform = pd.DataFrame({"x": [76]}), pm.Uniform.dist(0, 1)
    null, free, both = (
        bc.conjugate(data, "x", "binomial", trials=100, priors={"theta": prior})
        for prior in (0.5, uniform, bc.priors.mixture([0.5, uniform]))
    )
    factor = 1 / 101 / stats.binom.pmf(76, 100, 0.5)
    assert math.exp(bc.evidence(free).log - bc.evidence(null).log) == pytest.approx(factor)
    assert bc.exact.posterior(both).components["weight"][0] == pytest.approx(1 / (1 + factor))
    assert (sampled(null)["theta"] == 0.5).all()


@pytest.mark.parametrize(("key", "a"), [("sigma", 1), ("sigma", 2), ("sigma2", 1)])
def test_improper_normal_marginals_take_the_density_as_written(key, a):
    def integrand(value):
        sd = value if key == "sigma" else value**0.5
        return value**-a * stats.norm.pdf(DATA["z"], DATA["z"].mean(), sd).prod() * sd

    area = integrate.quad(integrand, 0, np.inf, epsabs=0)[0] * math.sqrt(2 * math.pi / 5)
    model = build("unknown variance", priors={"theta": pm.Flat.dist(), key: bc.priors.power(a)})
    assert bc.exact.posterior(model).log_marginal == pytest.approx(math.log(area))
    with pytest.raises(ValueError, match="improper"):
        bc.evidence(model)


def test_a_prior_that_is_not_conjugate_is_sampled():
    model, t = (
        build("poisson", priors={"theta": pm.LogNormal.dist(0, 1)}),
        np.linspace(0.01, 5, 999),
    )
    weights = stats.lognorm.pdf(t, 1) * np.exp(special.xlogy(20, t) - 16.5 * t)
    assert_mean(sampled(model)["theta"], np.average(t, weights=weights))
    with pytest.raises(ValueError, match="not conjugate"):
        bc.exact.posterior(model)


def test_a_mixture_given_as_one_vector_distribution_is_exact():
    prior = pm.NormalMixture.dist([0.3, 0.7], mu=[-2, 5], sigma=[1, 2])
    model = bc.conjugate(DATA[:1], "x", "normal", sigma=1, priors={"theta": prior})
    posterior = bc.exact.posterior(model)
    assert math.exp(posterior.log_marginal) == pytest.approx(
        stats.norm.pdf(1, [-2, 5], np.sqrt([2, 5])) @ [0.3, 0.7]
    )
    assert_quantile(sampled(model)["theta"], 0.4, posterior.quantile(0.4))


def test_a_changed_model_is_sampled_as_changed():
    model = bc.conjugate(DATA, "x", "poisson", priors={"theta": pm.Gamma.dist(2, 1)})
    with model:
        pm.set_data({"observed_values": np.zeros(5, int)})
    assert_mean(sampled(model)["theta"], 2 / 6)
    with pytest.raises(ValueError, match="changed"):
        bc.exact.posterior(model)


def test_means_that_do_not_exist_are_not_given():
    priors = {"theta": pm.Flat.dist(), "sigma": bc.priors.reciprocal()}
    model = build("unknown variance", DATA[:2], priors)
    idata = bc.sample(model, random_seed=1)
    assert np.isnan(bc.exact.posterior(model).summary["mean"]).all()
    with pytest.warns(UserWarning):
        assert np.isnan(bc.estimate(idata, "theta")["estimate"]).all()
    model = build("exponential", DATA[:1], {"theta": bc.priors.reciprocal()})
    assert read_tails(bc.predict(model, bc.sample(model))["predictions"]["z"]).moments == 1


def test_huge_counts_and_unseen_categories_are_kept():
    model = bc.conjugate(pd.DataFrame({"x": [3 * 10**9]}), "x", "binomial", trials=10**10)
    assert model["observed_values"].get_value() == 3 * 10**9
    assert_mean(sampled(model)["theta"], 0.3)
    assert bc.exact.posterior(build("categorical")).summary.loc["theta[d]", "mean"] == 1 / 9


@pytest.mark.parametrize(
    ("y", "family", "options", "message"),
    [
        ("x", "poison", {}, "'bernoulli', .* Did you mean 'poisson'"),
        ("x", "binomial", {}, "needs trials="),
        ("x", "binomial", {"size": 10}, "no keyword 'size'. Choose from 'trials'"),
        ("x", "binomial", {"trials": 6}, "'x', row 'z': 8 is more than its trials"),
        ("x", "binomial", {"trials": 10, "n": 10}, "twice"),
        ("x", "normal", {"variance": 1}, "one of 'sigma'"),
        ("x", "normal", {"sigma": 0}, "sigma must be"),
        ("x", "bernoulli", {}, "row 'w': 2 is neither 0 nor 1"),
        ("z", "poisson", {}, "row 'w': 0.5 is not a whole number"),
        ("x", "multinomial", {}, "counts or labels"),
        (["x", "z"], "poisson", {}, "one column"),
        (["x", "z"], "normal", {"cov": [[1, 2], [2, 1]]}, "positive definite"),
        ("x", "binomial", {"trials": 10, "priors": {"theta": pm.Normal.dist()}}, "wrong support"),
        ("z", "uniform", {"priors": {"theta": 5}}, "impossible"),
        ("z", "uniform", {"priors": {"theta": bc.priors.power(-4)}}, "posterior is improper"),
        ("z", "normal", {"sigma": 1, "priors": {"theta": bc.priors.reciprocal()}}, "improper"),
        ("one", "normal", {}, "no spread"),
        (
            "one",
            "normal",
            {"priors": {"theta": pm.Flat.dist(), "sigma": bc.priors.power(2)}},
            "improper",
        ),
        (
            "one",
            "normal",
            {"priors": {"theta": pm.Normal.dist(), "sigma": pm.HalfNormal.dist()}},
            "improper",
        ),
    ],
)
def test_bad_calls_name_their_cause(y, family, options, message):
    with pytest.raises(ValueError, match=message):
        bc.conjugate(DATA.assign(one=1), y, family, **options)


def test_dirichlet_process_checks_its_arguments_and_repeats():
    first, second = (bc.exact.dirichlet_process(DATA, "x", random_seed=1) for _ in range(2))
    assert first.identical(second)
    with pytest.raises(ValueError, match="together with a base"):
        bc.exact.dirichlet_process(DATA, "x", 2)
    with pytest.raises(ValueError, match="over the limit"):
        bc.exact.dirichlet_process(DATA, "x", 1e9, pm.Normal.dist())
    with pytest.warns(UserWarning):
        heavy = bc.estimate(bc.exact.dirichlet_process(DATA, "x", 1, pm.Cauchy.dist(0, 1)))
    assert np.isnan(heavy["estimate"]).all()


def test_the_joint_default_can_be_widened_for_compare():
    family, rng = (model := build("unknown variance")).family, np.random.default_rng(1)
    assert family.wider_evidence([], 10, rng) == pytest.approx(bc.evidence(model).log)
    wider = bc.priors.normal_inverse_gamma(DATA["z"].mean(), 0.0016, 0.5, 1.5 * DATA["z"].var())
    expected = bc.evidence(build("unknown variance", priors={("theta", "sigma2"): wider})).log
    assert family.wider_evidence(["theta"], 10, rng) == pytest.approx(expected)


def test_a_mixture_of_dirichlets_is_exact():
    shapes = np.array([[1, 9], [9, 1]])
    prior = bc.priors.mixture([pm.Dirichlet.dist(a) for a in shapes])
    model = build("multinomial", DATA[:1], {"theta": prior})
    marginals = stats.betabinom.pmf(1, 10, *shapes.T)
    assert bc.evidence(model).log == pytest.approx(math.log(marginals.mean()))
    assert_mean(sampled(model)["theta"][..., 0], np.average([0.1, 0.5], weights=marginals))


def test_default_intervals_for_an_unknown_sigma_nearly_cover():
    """The posterior scales with the sample's variance, whose law gives the exact coverage."""
    data = pd.DataFrame({"z": stats.zscore(np.arange(10.0), ddof=1)})
    ends = bc.exact.posterior(bc.conjugate(data, "z", "normal")).quantile([0.95, 0.05], "sigma2")
    assert np.diff(stats.chi2.cdf(9 / ends, 9)).item() == pytest.approx(0.872, abs=5e-4)


def test_haldane_is_named_in_its_refusal():
    priors = {"theta": bc.priors.haldane()}
    with pytest.raises(ValueError, match=r"improper prior, Haldane\(\)"):
        bc.conjugate(pd.DataFrame({"x": [0]}), "x", "binomial", trials=5, priors=priors)


def test_too_many_predictions_are_refused():
    model = bc.conjugate(DATA, "x", "poisson")
    with pytest.raises(ValueError, match=r"over the limit of 16 GB.*fewer rows"):
        bc.predict(model, bc.sample(model, random_seed=1), pd.DataFrame({"id": range(600_000)}))
