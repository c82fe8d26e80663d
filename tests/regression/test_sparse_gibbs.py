"""The Gibbs sampler for shrinkage priors, against draws from the prior weighted by the data."""

import numpy as np
import pandas as pd
import pymc as pm
import pytest

import bayeschoice as bc
from tests.support import assert_mean, assert_passed, assert_same_distribution

COUNT = 400_000


def table(rows, columns):
    rng = np.random.default_rng(2)
    x = rng.normal(size=(rows, columns)) + rng.normal(0.5, 1, (rows, 1))
    return pd.DataFrame(x).add_prefix("x").assign(y=1 + x[:, 0] + rng.normal(size=rows))


def mixed_list(rng):
    slab = bc.priors.spike_and_slab(pm.Laplace.dist(1, 0.5), 0.4, at=0.25)
    priors = {
        "intercept": pm.StudentT.dist(4, mu=1, sigma=0.7),
        "beta": [slab, 0.3, pm.Normal.dist(-0.5, 0.4), pm.Cauchy.dist(0.1, 0.03)],
        "sigma2": pm.InverseGamma.dist(3, 4),
    }
    beta = [
        np.where(rng.random(COUNT) < 0.4, rng.laplace(1, 0.5, COUNT), 0.25),
        np.full(COUNT, 0.3),
        rng.normal(-0.5, 0.4, COUNT),
        0.1 + 0.03 * rng.standard_cauchy(COUNT),
    ]
    intercept, sigma = 1 + 0.7 * rng.standard_t(4, COUNT), (4 / rng.gamma(3, size=COUNT)) ** 0.5
    return table(8, 4), priors, intercept, np.transpose(beta), sigma


def more_columns_than_rows(rng):
    priors = {"intercept": 1, "beta": pm.Laplace.dist(0, 0.4), "sigma": pm.Gamma.dist(4, 4)}
    beta = rng.laplace(0, 0.4, (COUNT, 6))
    return table(4, 6), priors, np.ones(COUNT), beta, rng.gamma(4, 1 / 4, COUNT)


def student_slabs_and_a_bounded_scale(rng):
    priors = {
        "intercept": bc.priors.spike_and_slab(pm.Normal.dist(0, 1)),
        "beta": bc.priors.spike_and_slab(pm.StudentT.dist(2, mu=0, sigma=0.2), 0.6),
        "sigma": pm.Uniform.dist(1.5, 2),
    }
    beta = 0.2 * rng.standard_t(2, (COUNT, 2)) * (rng.random((COUNT, 2)) < 0.6)
    intercept = rng.normal(size=COUNT) * (rng.random(COUNT) < 0.5)
    return table(12, 2), priors, intercept, beta, rng.uniform(1.5, 2, COUNT)


@pytest.mark.parametrize(
    "case", [mixed_list, more_columns_than_rows, student_slabs_and_a_bounded_scale]
)
def test_against_weighted_prior_draws(case):
    data, priors, intercept, beta, sigma = case(np.random.default_rng(1))
    errors = data["y"].to_numpy() - intercept[:, None] - beta @ data.drop(columns="y").to_numpy().T
    weights = np.exp(-(errors**2).sum(axis=1) / sigma**2 / 2) / sigma ** len(data)
    weights /= weights.sum()
    model = bc.linear_regression(data, "y ~ .", priors=priors)
    posterior = bc.sample(model, random_seed=1, method="gibbs")["posterior"]
    for name, values in {"intercept": intercept, "beta": beta, "sigma": sigma}.items():
        for cut in np.quantile(posterior[name], [0.1, 0.5, 0.9], axis=(0, 1)):
            below = weights @ (values <= cut)
            error = np.sqrt(weights**2 @ ((values <= cut) - below) ** 2)
            assert_mean(posterior[name] <= cut, below, error + 1e-12)


@pytest.mark.parametrize("formula", ["y ~ .", "y ~ . - 1"])
def test_the_default_intercept_and_scale_agree_with_importance_sampling(formula):
    model = bc.linear_regression(table(20, 3), formula, priors={"beta": pm.Laplace.dist(0, 0.2)})
    ours, theirs = (bc.sample(model, random_seed=1, method=m) for m in ("gibbs", "importance"))
    for name in ours["posterior"].data_vars:
        assert_same_distribution(ours["posterior"][name], theirs["posterior"][name])


def test_many_columns_need_no_compiling_and_units_do_not_matter():
    def fit(unit, offset):
        data = table(60, 25)
        data = data.assign(y=unit * data["y"] + offset, x1=data["x1"] + offset)
        model = bc.linear_regression(data, "y ~ .", priors={"beta": pm.Cauchy.dist(0, unit / 10)})
        return bc.sample(model, random_seed=1)

    plain, moved = fit(1, 0), fit(1e6, 1e9)
    assert_passed(plain)
    assert plain["posterior"].attrs["method"] == moved["posterior"].attrs["method"] == "gibbs"
    assert_same_distribution(plain["posterior"]["beta"], moved["posterior"]["beta"] / 1e6)


def test_modes_that_the_chains_cannot_cross_are_marked():
    """Either the slope is near 0 and the noise is large, or the reverse."""
    x = np.linspace(-1, 1, 200)
    data = pd.DataFrame({"x": x, "y": 10 * x + 0.01 * np.resize([1, -1, -1, 1], 200)})
    model = bc.linear_regression(data, "y ~ x", priors={"beta": pm.Laplace.dist(0, 0.008)})
    with pytest.warns(bc.SamplingWarning):
        bc.sample(model, random_seed=1, method="gibbs")
