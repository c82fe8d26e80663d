"""Draws with known distributions, independent or correlated as samplers make them."""

import numpy as np
import xarray as xr
from scipy import signal, special

KINDS = ("independent", "repeats", "autoregressive")


def uniforms(kind="independent", runs=None, length=1000, seed=0):
    """Uniform draws shaped (chain, draw), or (chain, draw, run) for independent reruns."""
    rng = np.random.default_rng(seed)
    z = rng.normal(size=(4, length + 50, runs or 1))
    if kind == "autoregressive":
        z = signal.lfilter([0.6], [1, -0.8], z, axis=1)
    if kind == "repeats":
        accepted = np.arange(z.shape[1])[:, None] * (rng.random(z.shape) > 0.4)
        z = np.take_along_axis(z, np.maximum.accumulate(accepted, axis=1), axis=1)
    return special.ndtr(z[:, 50:] if runs else z[:, 50:, 0])


def trace(group="posterior", **variables):
    data = {
        name: (("chain", "draw", *(f"{name}_{i}" for i in range(x.ndim - 2))), x)
        for name, x in variables.items()
    }
    return xr.DataTree.from_dict({group: xr.Dataset(data)})


def tabulated(cdf, grid):
    """The quantile function of a continuous distribution known by its CDF."""
    return lambda u: np.interp(u, cdf(grid), grid)


def counts(distribution, most=400):
    """The quantile function of a count; quicker than SciPy's."""
    return lambda u: np.searchsorted(distribution.cdf(np.arange(most)), u)


def lognormal(u):
    return np.exp(special.ndtri(u))


def cauchy(u):
    return np.tan(np.pi * (u - 0.5))


def gamma3(u):
    return tabulated(lambda x: special.gammainc(3, x), np.linspace(0, 30, 30_001))(u)


def assert_covers(table, truth, rate, exact=False):
    """Two mcse cover the truth at least at ``rate``, to three binomial standard errors."""
    covered = np.mean(np.abs(table["estimate"] - truth) <= 2 * table["mcse"])
    allowance = 3 * np.sqrt(rate * (1 - rate) / len(table))
    assert covered >= rate - allowance
    assert not exact or covered <= rate + allowance
