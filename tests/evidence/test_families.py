"""The evidence of each family, against a published value or a calculation of its own."""

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import stats
from scipy.linalg import toeplitz
from scipy.special import betaln, gammaln, logsumexp

import bayeschoice as bc

NODES, WEIGHTS = np.polynomial.legendre.leggauss(120)


def assert_covers(model, exact, seeds=30):
    """The errors are at most 0.01, and the scores look standard normal."""
    runs = [bc.evidence(model, random_seed=seed) for seed in range(seeds)]
    assert max(run.error for run in runs) <= 0.01
    scores = np.array([(run.log - exact) / run.error for run in runs])
    assert abs(scores.mean()) < 4.5 / np.sqrt(seeds)
    assert abs(scores.std() - 1) < 4.5 / np.sqrt(2 * seeds)


def test_seven_in_twenty():
    priors = {"theta": pm.Uniform.dist()}
    found = bc.evidence(
        bc.conjugate(pd.DataFrame({"y": [7]}), "y", "binomial", trials=20, priors=priors)
    )
    assert (np.exp(found.log), found.error) == (pytest.approx(1 / 21), 0)


@pytest.mark.parametrize("seeds", [1, pytest.param(20, marks=pytest.mark.slow)])
@pytest.mark.parametrize(
    ("k", "equal", "expected"), [(2, True, -239.76), (3, True, -226.81), (3, False, -226.79)]
)
def test_galaxies(k, equal, expected, seeds):
    data = bc.datasets.load("galaxies")[["velocity"]] / 1000
    priors = {"mu": pm.Normal.dist(20, 10), "sigma2": pm.InverseGamma.dist(3, 20)}
    model = bc.normal_mixture(data, "velocity", k=k, equal_variances=equal, priors=priors)
    for seed in range(seeds):
        assert bc.evidence(model, random_seed=seed).log == pytest.approx(expected, abs=0.05)


def test_eight_schools():
    data = bc.datasets.load("eight_schools")
    priors = {"mu": pm.Normal.dist(0, 5), "tau": pm.HalfCauchy.dist(5)}
    logs = [
        stats.multivariate_normal(cov=25 + np.diag(data["se"] ** 2 + tau**2)).logpdf(data["effect"])
        for tau in stats.halfcauchy(scale=5).ppf((NODES + 1) / 2)
    ]
    model = bc.hierarchical_normal(data, "effect", se="se", priors=priors)
    assert_covers(model, logsumexp(logs, b=WEIGHTS / 2))


@pytest.mark.parametrize("kind", ["ar", "ma"])
def test_series(kind):
    data = bc.datasets.load("lh")
    lags, logs = np.arange(len(data)), []
    for c in NODES:
        first = c**lags / (1 - c**2) if kind == "ar" else (1 + c**2) * (lags == 0) + c * (lags == 1)
        law = stats.multivariate_normal(cov=1 + 0.45**2 * toeplitz(first))
        logs.append(law.logpdf(data["lh"] - 2))
    partial = "pacf" if kind == "ar" else "ma_pacf"
    priors = {"mu": pm.Normal.dist(2, 1), "sigma": 0.45, partial: pm.Uniform.dist(-1, 1)}
    assert_covers(getattr(bc, kind)(data, "lh", 1, priors=priors), logsumexp(logs, b=WEIGHTS / 2))


def test_orders_are_comparable_but_differencing_is_not():
    data = bc.datasets.load("lake_huron")
    models = {"AR": bc.ar(data, "level", p=2), "MA": bc.ma(data, "level", q=1)}
    assert bc.compare(models, random_seed=1)["probability"]["AR"] > 0.999
    with pytest.raises(ValueError, match="different data"):
        bc.compare({d: bc.arma(data, "level", 1, 0, d=d) for d in (0, 1)})


def test_dipper(reference_data):
    data = reference_data("dipper")
    assert_covers(bc.cormack_jolly_seber(data, list(data.columns[2:])), -338.8584)


def test_constant_against_varying_capture():
    rng = np.random.default_rng(1)
    caught = rng.random((60, 4)) < [0.2, 0.3, 0.45, 0.3]
    data = pd.DataFrame(caught[caught.any(axis=1)].astype(int), columns=list("abcd"))
    sizes, catches = np.arange(len(data), 20_000), data.sum().to_numpy()
    ways = gammaln(sizes + 1) - gammaln(sizes - len(data) + 1) - np.log(sizes)
    constant = logsumexp(ways + betaln(catches.sum() + 1, 4 * sizes - catches.sum() + 1))
    varying = logsumexp(ways + betaln(catches + 1, sizes[:, None] - catches + 1).sum(axis=1))
    models = {kind: bc.closed_population(data, list("abcd"), kind=kind) for kind in ("M0", "Mt")}
    table = bc.compare(models, random_seed=1)
    assert table["log_evidence"].max() == 0
    allowed = 4.5 * np.hypot(*table["error"]) + 1e-6
    assert np.diff(table["log_evidence"]).item() == pytest.approx(varying - constant, abs=allowed)
    with pytest.raises(ValueError, match="improper for 'N'"):
        bc.evidence(models["M0"])


def test_spikes_all_count():
    data = bc.datasets.load("uscrime")[["Ed", "Po1", "LF", "Ineq", "y"]]
    data = (data - data.mean()) / data.std()
    priors = {"sigma": 0.6, "beta": bc.priors.spike_and_slab(pm.Normal.dist(0, 1))}
    found = bc.evidence(bc.linear_regression(data, "y ~ . - 1", priors=priors), random_seed=1)
    x = data.drop(columns="y").to_numpy()
    logs = [
        stats.multivariate_normal(cov=x * inside @ x.T + 0.36 * np.eye(47)).logpdf(data["y"])
        for inside in np.ndindex(2, 2, 2, 2)
    ]
    assert found.log == pytest.approx(logsumexp(logs, b=1 / 16), abs=4.5 * found.error)
