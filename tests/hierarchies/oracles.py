"""Independent answers: dense Gaussian algebra and sums over grids."""

import numpy as np
import pytensor.tensor as pt
from scipy import stats

from bayeschoice.graphs.tape import value_of
from tests.support import assert_mean, assert_quantile


def gaussian_posterior(loadings, prior_mean, prior_variance, noise_variance, y):
    """For y = loadings @ u + noise with independent u: u's mean and covariance, and log p(y)."""
    cross = prior_variance[:, None] * loadings.T
    total = loadings @ cross + np.diag(noise_variance)
    gain = np.linalg.solve(total, cross.T).T
    log_marginal = stats.multivariate_normal(loadings @ prior_mean, total).logpdf(y)
    mean = prior_mean + gain @ (y - loadings @ prior_mean)
    return mean, np.diag(prior_variance) - gain @ cross.T, log_marginal


def assert_gaussian(draws, mean, covariance):
    """Draws shaped (chain, draw, element) have this mean, and these variances and sum."""
    draws = np.asarray(draws)
    assert_mean(draws, mean)
    assert_mean((draws - mean) ** 2, np.diag(covariance))
    assert_mean((draws - mean).sum(axis=-1) ** 2, covariance.sum())


def normalised(log_density):
    weights = np.exp(log_density - log_density.max())
    return weights / weights.sum()


def assert_on_grid(draws, grid, masses):
    """The draws have the quantiles of masses on an even grid."""
    below = np.cumsum(masses) - masses / 2
    for level in (0.05, 0.5, 0.95):
        assert_quantile(draws, level, np.interp(level, below, grid))


def reduced_log_likelihood(model, **values):
    """The likelihood that bc.sample uses, at one point."""
    reduction = model.family.reduction
    arguments = {k: np.asarray(v, float) for k, v in values.items()} | dict(reduction.data)
    tensors = {name: pt.as_tensor(np.asarray(value)) for name, value in arguments.items()}
    return float(value_of(reduction.log_likelihood(**tensors)))


def assert_near_reference(draws, reference, tolerance):
    """The published tolerances, for whichever summaries the reference has."""
    draws, sd = np.asarray(draws), reference["sd"]
    for key, expected in reference.items():
        if key == "mean":
            assert abs(draws.mean() - expected) <= tolerance["mean_in_sd"] * sd
        elif key == "sd":
            assert abs(draws.std() / sd - 1) <= tolerance["sd_rel"]
        else:
            found = np.quantile(draws, int(key[1:]) / 100)
            assert abs(found - expected) <= tolerance["quantile_in_sd"] * sd
