"""Spike-and-slab priors through `bc.sample`, against enumeration and quadrature."""

import itertools
import pickle

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import integrate, special, stats

import bayeschoice as bc
from tests.support import assert_mean


def simulated_regression(rows, terms):
    rng = np.random.default_rng(1)
    x = rng.normal(size=(rows, terms)) + 0.5 * rng.normal(size=(rows, 1))
    return x, x @ np.resize([3 / rows**0.5, 1, 0, 0], terms) + rng.normal(size=rows)


def enumerated(x, y, inclusion):
    """The log evidence and inclusion probabilities, under unit noise and standard normal slabs."""
    subsets = np.array(list(itertools.product([False, True], repeat=x.shape[1])))
    logs = stats.bernoulli.logpmf(subsets, inclusion).sum(axis=1) + stats.norm.logpdf(y).sum()
    for i, kept in enumerate(subsets):
        precision, pull = x[:, kept].T @ x[:, kept] + np.eye(kept.sum()), x[:, kept].T @ y
        logs[i] += (pull @ np.linalg.solve(precision, pull) - np.linalg.slogdet(precision)[1]) / 2
    return special.logsumexp(logs), special.softmax(logs) @ subsets


def spike(inclusion):
    return bc.priors.spike_and_slab(pm.Normal.dist(0, 1), inclusion)


def regression(x, y, prior):
    data = pd.DataFrame(x).add_prefix("x")
    priors = {"beta": prior, "intercept": 0, "sigma": 1}
    return bc.linear_regression(data.assign(y=y), f"y ~ {' + '.join(data)}", priors=priors)


def assert_inclusion(draws, expected):
    """A share that is 0 or 1 in the draws has no error of its own, so allow for one stray draw."""
    assert_mean(draws != 0, expected, 1 / 4000)


@pytest.mark.parametrize("method", ["gibbs", "jumps"])
@pytest.mark.parametrize(("rows", "terms"), [(5000, 4), (200, 9)])
def test_inclusion_probabilities_of_a_regression(rows, terms, method):
    x, y = simulated_regression(rows, terms)
    model = pickle.loads(pickle.dumps(regression(x, y, spike(0.3))))
    beta = bc.sample(model, random_seed=1, method=method)["posterior"]["beta"]
    assert_inclusion(beta, enumerated(x, y, 0.3)[1])


def test_near_copies_share_their_place():
    x, y = simulated_regression(5000, 4)
    x[:, 2] = x[:, 1] + 1e-2 * x[:, 2]
    posterior = bc.sample(regression(x, y, spike(0.1)), random_seed=1)["posterior"]
    assert posterior.attrs["method"] == "gibbs"
    assert_inclusion(posterior["beta"], enumerated(x, y, 0.1)[1])


def test_a_hundred_orthogonal_columns():
    rng = np.random.default_rng(1)
    x = 3 * np.linalg.qr(rng.normal(size=(150, 100)))[0]
    y = x @ (rng.normal(size=100) * (rng.random(100) < 0.2)) + rng.normal(size=150)
    posterior = bc.sample(regression(x, y, spike(0.2)), random_seed=1)["posterior"]
    assert posterior.attrs["method"] == "gibbs" and "warning" not in posterior.attrs
    assert_inclusion(posterior["beta"], [enumerated(c[:, None], y, 0.2)[1][0] for c in x.T])


def test_narrow_components_are_spikes_too():
    x, y = simulated_regression(200, 6)
    sds = np.array(list(itertools.product([0.002, 1], repeat=6)))
    precisions = x.T @ x + np.eye(6) / sds[:, None] ** 2
    means = np.linalg.solve(precisions, x.T @ y)
    logs = (means @ x.T @ y - np.linalg.slogdet(precisions)[1]) / 2 - np.log(sds).sum(axis=1)
    prior = bc.priors.mixture([pm.Normal.dist(0, 0.002), pm.Normal.dist(0, 1)])
    beta = bc.sample(regression(x, y, prior), random_seed=1)["posterior"]["beta"]
    assert_mean(beta, special.softmax(logs) @ means)


def test_evidence_counts_the_spikes():
    x, y = simulated_regression(200, 4)
    found = bc.evidence(regression(x, y, spike(0.5)), random_seed=1)
    assert found.log == pytest.approx(enumerated(x, y, 0.5)[0], abs=4.5 * found.error)


def test_a_scale_may_be_exactly_zero():
    schools = bc.datasets.load("eight_schools")

    def likelihood(tau):
        return stats.multivariate_normal.pdf(
            schools["effect"], cov=np.diag(schools["se"] ** 2 + tau**2) + 100
        )

    slab = integrate.quad(
        lambda t: likelihood(t) / likelihood(0) * stats.halfnorm.pdf(t, 0, 10), 0, 99
    )[0]
    priors = {"mu": pm.Normal.dist(0, 10), "tau": bc.priors.mixture([0, pm.HalfNormal.dist(10)])}
    model = bc.hierarchical_normal(schools, "effect", se="se", priors=priors)
    posterior = bc.sample(model, random_seed=1)["posterior"]
    assert_inclusion(posterior["tau"], slab / (1 + slab))
    assert np.isfinite(posterior["theta"]).all()


def test_one_entry_of_a_list_may_be_spiked():
    lh, uniform = bc.datasets.load("lh"), pm.Uniform.dist(-1, 1)

    def model(second):
        return bc.ar(lh, "lh", p=2, priors={"pacf": [uniform, second]})

    null, full = (bc.evidence(model(second), random_seed=1) for second in (0, uniform))
    pacf = bc.sample(model(bc.priors.spike_and_slab(uniform)), random_seed=1)["posterior"]["pacf"]
    error = np.hypot(null.error, full.error) / 4
    assert_mean(pacf[..., 1] != 0, special.expit(full.log - null.log), error)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([pm.Beta.dist(1, 2), pm.Beta.dist(2, 1)], [0.5, 0.6]), "sum to 1"),
        (([pm.Beta.dist(1, 2), bc.priors.haldane()],), "proper"),
        (([0.5, 0.5], [pm.Beta.dist(1, 2), pm.Beta.dist(2, 1)]), "components first"),
    ],
)
def test_bad_mixtures_are_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        bc.priors.mixture(*arguments)


@pytest.mark.slow
def test_plain_pymc_draws_from_the_new_priors():
    with pm.Model() as model:
        bc.priors.variable("spiked", bc.priors.spike_and_slab(pm.Normal.dist(0, 5), 0.3, at=0.5))
        bc.priors.variable("tabled", bc.priors.maximum_entropy((0, np.inf), mean=2, variance=1))
    for drawn in (
        pm.sample_prior_predictive(4000, model, random_seed=1)["prior"],
        pm.sample(model=model, chains=4, cores=1, random_seed=1, progressbar=False)["posterior"],
    ):
        assert_mean(drawn["spiked"] != 0.5, 0.3)
        assert_mean(drawn["tabled"], 2)
