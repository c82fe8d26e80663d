"""Time series, from dense covariance matrices and with no filter."""

from functools import partial

import numpy as np
import pandas as pd

from calibration.design import LOG_LIKELIHOOD, Design, Simulation, normal_log_density, pick
from calibration.laws import Law

SEASON = 4
#: For each set of partial autocorrelations, its coefficients and their sign.
_COEFFICIENTS = {
    "pacf": ("rho", 1),
    "ma_pacf": ("theta", -1),
    "seasonal_ma_pacf": ("seasonal_theta", -1),
}


def from_partials(partials):
    coefficients = np.empty(0)
    for last in partials:
        coefficients = np.append(coefficients - last * coefficients[::-1], last)
    return coefficients


def autocovariances(v, count):
    """By draw and lag, from the stationary covariance of the state in companion form."""
    draws = len(v["sigma"])
    rho = v.get("rho", np.empty((draws, 0)))
    shocks = np.column_stack([np.ones(draws), v.get("theta", np.empty((draws, 0)))])
    if "seasonal_theta" in v:
        early, late = (np.pad(shocks, ((0, 0), pad)) for pad in [(0, SEASON), (SEASON, 0)])
        shocks = early + v["seasonal_theta"] * late
    size = max(rho.shape[1], shocks.shape[1])
    shocks = np.pad(shocks, ((0, 0), (0, size - shocks.shape[1]))) * v["sigma"][:, None]
    step = np.tile(np.eye(size, k=1), (draws, 1, 1))
    step[:, : rho.shape[1], 0] = rho
    both = np.einsum("dij,dkl->dikjl", step, step).reshape(draws, size**2, size**2)
    noise = np.einsum("di,dj->dij", shocks, shocks).reshape(draws, size**2, 1)
    state = np.linalg.solve(np.eye(size**2) - both, noise).reshape(draws, size, size)[:, :, :1]
    found = np.empty((draws, count))
    for lag in range(count):
        found[:, lag], state = state[:, 0, 0], step @ state
    return found


def covariances(v, count):
    times = np.arange(count)
    return autocovariances(v, count)[:, abs(times[:, None] - times)]


def stationary(arguments, rng, truth, length, gaps=False):
    """With ``d=1``, the likelihood is that of the changes from one observed value to the next."""
    latent = {
        name: sign * from_partials(sign * truth[partials])
        for partials, (name, sign) in _COEFFICIENTS.items()
        if partials in truth
    }
    one = {name: value[None] for name, value in (truth | latent).items()}
    w = truth["mu"] + np.linalg.cholesky(covariances(one, length)[0]) @ rng.normal(size=length)
    seen, x = np.ones(length, bool), rng.normal(size=length)
    if gaps:
        seen[rng.choice(np.arange(2, length - 1), length // 6, replace=False)] = False
    summing = np.tri(length) if arguments.get("d") else np.eye(length)
    y = summing @ w + truth.get("beta", 0) * x

    def scored(rows):
        return np.diff(rows[seen], axis=0) if arguments.get("d") else rows[seen]

    def quantities(v):
        weights = scored(summing)
        errors = scored(y) - v["mu"][:, None] * weights.sum(axis=1) - v.get("beta", 0) * scored(x)
        covariance = covariances(v, length)
        if gaps or arguments.get("d"):
            covariance = weights @ covariance @ weights.T
        root = np.linalg.cholesky(covariance)
        for t in range(errors.shape[1]):  # forward substitution, for all draws at once
            errors[:, t] -= (root[:, t, :t] * errors[:, :t]).sum(axis=1)
            errors[:, t] /= root[:, t, t]
        terms = np.log(np.diagonal(root, axis1=1, axis2=2)) + errors**2 / 2
        names = [name for name in v if name not in _COEFFICIENTS]
        return pick(v, names) | {LOG_LIKELIHOOD: -terms.sum(axis=1)}

    frame = pd.DataFrame({"y": np.where(seen, y, np.nan), "x": x})
    return Simulation(frame, {"y": "y", **arguments}, quantities, latent)


def unrestricted(rng, truth, length):
    """An AR(1) that may explode, from a first value that says nothing of the parameters."""
    y = [rng.normal()]
    for _ in range(length - 1):
        y.append(rng.normal(truth["mu"] + truth["rho"][0] * (y[-1] - truth["mu"]), truth["sigma"]))
    y = np.array(y)

    def quantities(v):
        means = v["mu"][:, None] + v["rho"] * (y[:-1] - v["mu"][:, None])
        return v | {LOG_LIKELIHOOD: normal_log_density(y[1:], means, v["sigma"][:, None])}

    return Simulation(pd.DataFrame({"y": y}), {"y": "y", "p": 1, "stationary": False}, quantities)


def _design(factory, label, arguments, orders, fixed=None, gaps=False, sizes=(6, 40, 100)):
    priors = _LEVEL | {name: Law("Uniform", n, lower=-1, upper=1) for name, n in orders.items()}
    if "covariates" in arguments:
        priors["beta"] = Law("Normal", 1, mu=0, sigma=1)
    fixed = fixed and {"mu": 50.0, "sigma": 2.0, **fixed}
    return Design(factory, label, priors, partial(stationary, arguments, gaps=gaps), sizes, fixed)


_LEVEL = {"mu": Law("Normal", mu=1, sigma=2), "sigma": Law("LogNormal", mu=0, sigma=0.5)}

DESIGNS = [
    _design("ar", "AR(1)", {"p": 1}, {"pacf": 1}, {"pacf": [0.9]}),
    _design("ar", "AR(3)", {"p": 3}, {"pacf": 3}, {"pacf": [0.6, -0.3, 0.2]}),
    _design("ar", "AR(2) with gaps", {"p": 2}, {"pacf": 2}, gaps=True, sizes=(7, 30, 60)),
    Design(
        "ar",
        "not stationary",
        _LEVEL | {"rho": Law("Normal", 1, mu=0.7, sigma=0.25)},
        unrestricted,
        (5, 20, 40),
    ),
    _design("ma", "MA(1)", {"q": 1}, {"ma_pacf": 1}),
    _design("ma", "MA(2)", {"q": 2}, {"ma_pacf": 2}, {"ma_pacf": [0.5, 0.3]}),
    _design(
        "arma",
        "ARMA(1,1)",
        {"p": 1, "q": 1},
        {"pacf": 1, "ma_pacf": 1},
        {"pacf": [0.6], "ma_pacf": [0.3]},
    ),
    _design(
        "arma",
        "ARIMA(0,1,1) with gaps and a covariate",
        {"p": 0, "q": 1, "d": 1, "covariates": "x"},
        {"ma_pacf": 1},
        gaps=True,
        sizes=(8, 30, 60),
    ),
    _design(
        "arma",
        "seasonal",
        {"p": 1, "q": 0, "seasonal": (0, 0, 1, SEASON)},
        {"pacf": 1, "seasonal_ma_pacf": 1},
        sizes=(10, 32, 80),
    ),
]
