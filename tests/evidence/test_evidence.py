import itertools

import numpy as np
import pymc as pm
import pytensor
import pytest
from scipy import stats
from scipy.special import gammaln, logsumexp

import bayeschoice as bc
from models.regression.bayes_factor import factor_for_null

POINTS = np.array([-6.2, -5.7, 0.1, 0.4, 5.9, 6.3])


def assert_close(found, exact):
    assert found.error <= 0.01
    assert found.log == pytest.approx(exact, abs=4.5 * found.error + 1e-9)


def binomial():
    with pm.Model() as model:
        pm.Binomial("y", 20, pm.Uniform("p"), observed=7)
    return model


@pytest.mark.parametrize(("method", "seeds"), [("importance", 200), ("bridge", 60)])
def test_two_errors_cover_the_truth_as_often_as_they_should(method, seeds):
    model = binomial()
    runs = [bc.evidence(model, method, seed) for seed in range(seeds)]
    scores = np.array([(run.log + np.log(21)) / run.error for run in runs])
    assert abs(scores.mean()) < 4.5 / np.sqrt(seeds)
    assert abs(scores.std() - 1) < 4.5 / np.sqrt(2 * seeds)


@pytest.mark.parametrize(("tau", "expected"), [(1, 0.541), (10, 1.5), (100, 14.653)])
def test_course_bayes_factor(tau, expected):
    assert factor_for_null(tau) == pytest.approx(expected, rel=0.02)


def test_a_large_bayes_factor():
    exact = stats.norm(0, np.sqrt(10)).pdf(5.1) / stats.norm.pdf(5.1)
    assert 1e4 < exact < 1e5
    assert 1 / factor_for_null(3, x=5.1) == pytest.approx(exact, rel=0.05)


def mixture(centres, **options):
    with pm.Model() as model:
        mu = pm.Normal("mu", centres, 6, shape=3, **options)
        pm.NormalMixture("y", pm.Dirichlet("w", np.ones(3)), mu, 0.5, observed=POINTS)
    return model


def summed_over_allocations(centres):
    terms = []
    for owners in map(np.array, itertools.product(range(3), repeat=len(POINTS))):
        covariance = 36 * (owners == owners[:, None]) + np.eye(6) / 4
        prior = gammaln(3) - gammaln(9) + gammaln(1 + np.bincount(owners, minlength=3)).sum()
        terms.append(prior + stats.multivariate_normal.logpdf(POINTS, centres[owners], covariance))
    return logsumexp(terms)


@pytest.mark.parametrize("centres", [np.zeros(3), np.array([-1.0, 0, 2])])
def test_all_labellings_count(centres):
    assert_close(bc.evidence(mixture(centres), random_seed=1), summed_over_allocations(centres))


def test_an_ordered_prior_is_normalised():
    model = mixture(0, transform=pm.distributions.transforms.ordered, initval=[-5, 0, 5])
    assert_close(bc.evidence(model, random_seed=1), summed_over_allocations(np.zeros(3)))


def test_any_restricted_prior_is_normalised():
    with pm.Model() as model:
        theta = pm.Normal("theta", 1, 2, transform=pm.distributions.transforms.log)
        pm.Normal("y", theta, 1, observed=0.0)
    kept = stats.norm(0.2, np.sqrt(0.8)).sf(0) / stats.norm(1, 2).sf(0)
    assert_close(bc.evidence(model, random_seed=1), np.log(stats.norm(1, 5**0.5).pdf(0) * kept))


@pytest.mark.slow
def test_many_dimensions_go_to_the_bridge():
    y = np.random.default_rng(1).normal(size=120)
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("theta", pm.Normal("mu"), shape=120), observed=y)
    found = bc.evidence(model, random_seed=1)
    assert found.method == "bridge"
    assert_close(found, stats.multivariate_normal(cov=1 + 2 * np.eye(120)).logpdf(y))


@pytest.mark.slow
def test_a_model_with_a_scan():
    with pm.Model() as model:
        start = pm.Normal("start")
        path = pytensor.scan(lambda x: x / 2, outputs_info=start, n_steps=6, return_updates=False)
        pm.Normal("y", path, observed=POINTS)
    decay = 0.5 ** np.arange(1, 7)
    exact = stats.multivariate_normal(cov=np.eye(6) + np.outer(decay, decay)).logpdf(POINTS)
    assert_close(bc.evidence(model, random_seed=1), exact)


def test_a_familys_rough_answer_warns(monkeypatch):
    model = bc.ar(bc.datasets.load("lh"), "lh", p=1)
    monkeypatch.setattr(model.family, "evidence", lambda rng: (-3.0, 0.2, "rough"))
    with pytest.warns(bc.SamplingWarning, match="0.2"):
        assert bc.evidence(model).note


@pytest.mark.parametrize(
    ("prior", "message"),
    [
        (lambda: pm.Flat("a"), "improper for 'a'"),
        (lambda: pm.HalfFlat("a"), "improper for 'a'"),
        (lambda: pm.AR("a", [0.5], init_dist=pm.Flat.dist(), shape=6), "improper for 'a'"),
        (lambda: pm.Poisson("a", 2), "'a' is discrete"),
    ],
)
def test_refusals(prior, message):
    with pm.Model() as model:
        pm.Normal("y", prior(), observed=POINTS)
    with pytest.raises(ValueError, match=message):
        bc.evidence(model)


def test_methods():
    assert bc.evidence(binomial(), random_seed=1).log == bc.evidence(binomial(), "auto", 1).log
    with pytest.raises(ValueError, match="no closed form"):
        bc.evidence(binomial(), "exact")
    with pytest.raises(ValueError, match="Did you mean 'bridge'"):
        bc.evidence(binomial(), "bridges")
