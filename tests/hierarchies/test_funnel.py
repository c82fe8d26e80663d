"""Posteriors whose spread has a bump and a plateau, against sums over a grid."""

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import stats

import bayeschoice as bc
from tests.hierarchies.oracles import assert_on_grid, normalised
from tests.support import assert_mean


@pytest.mark.parametrize("seed", range(4))
def test_the_plateau_where_the_noise_takes_over_from_tau(seed):
    groups, size, rng = 40, 3, np.random.default_rng(0)
    means, within = stats.zscore(rng.normal(size=groups)), rng.normal(size=(groups, size))
    y = 0.88 * means[:, None] + stats.zscore(within, axis=1, ddof=1)
    data = pd.DataFrame({"y": y.ravel(), "group": np.repeat(range(groups), size)})
    priors = {"mu": pm.Flat.dist(), "tau": pm.HalfNormal.dist(2), "sigma": pm.HalfNormal.dist(2)}
    model = bc.hierarchical_normal(data, "y", "group", priors=priors)
    posterior = bc.sample(model, 5000, random_seed=seed, method="importance")["posterior"]

    grid = (np.arange(400) + 0.5) / 200
    tau, sigma = grid[:, None], grid
    total = tau**2 + sigma**2 / size
    between = -(groups - 1) / 2 * np.log(total) - groups * 0.88**2 / total / 2
    inside = -groups * (size - 1) * (np.log(sigma) + 0.5 / sigma**2)
    masses = normalised(between + inside - (tau**2 + sigma**2) / 8)
    assert "warning" not in posterior.attrs
    assert_on_grid(posterior["tau"], grid, masses.sum(axis=1))
    assert_on_grid(posterior["sigma"], grid, masses.sum(axis=0))
    assert_mean(posterior["tau"] < 0.2, masses[grid < 0.2].sum())
    assert_mean(posterior["mu"] ** 2, (masses * total).sum() / groups)
