"""Comparisons of draws with exact answers, within the draws' own Monte Carlo error."""

import numpy as np

from bayeschoice.convergence import ess

#: A correct sampler strays further than this about once in 150,000 comparisons.
STANDARD_ERRORS = 4.5


def mean_and_error(draws):
    """For an array or DataArray shaped (chain, draw, ...)."""
    draws = np.asarray(draws, float)
    flat = draws.reshape(*draws.shape[:2], -1)
    error = flat.std(axis=(0, 1)) / np.sqrt(ess(flat))
    return draws.mean(axis=(0, 1)), error.reshape(draws.shape[2:])


def assert_mean(draws, expected, reference_error=0.0):
    """The mean is `expected`, which itself has standard error `reference_error`."""
    mean, error = mean_and_error(draws)
    allowed = STANDARD_ERRORS * np.hypot(error, reference_error)
    assert np.all(np.abs(mean - expected) <= allowed), f"{mean} is not {expected} +- {allowed}"


def assert_quantile(draws, level, expected, reference_error=0.0):
    """A share `level` of the draws lies below `expected`."""
    assert_mean(np.asarray(draws) <= expected, level, reference_error)


def assert_same_distribution(first, second):
    """Two sets of draws agree in their three quartiles."""
    first, second = np.asarray(first, float), np.asarray(second, float)
    for cut in np.quantile(second, [0.25, 0.5, 0.75], axis=(0, 1)):
        assert_mean(first <= cut, *mean_and_error(second <= cut))


def assert_passed(idata):
    """The trace passes the checks by ArviZ's own arithmetic."""
    import arviz as az

    assert "warning" not in idata["posterior"].attrs
    names = [name for name, x in idata["posterior"].data_vars.items() if x[0, 0].size <= 30]
    table = az.summary(idata, var_names=names, kind="diagnostics", round_to="none").dropna()
    assert table["r_hat"].max() <= 1.01
    assert table[["ess_bulk", "ess_tail"]].min().min() >= 1000
