"""The exact likelihood of a stationary AR(p) series: step by step, and reduced to O(p^2)."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pytensor.tensor as pt
import xarray as xr
from numpy.lib.stride_tricks import sliding_window_view
from pymc.logprob.abstract import _logprob
from pytensor.graph import Variable

from bayeschoice.families.series.durbin_levinson import stages
from bayeschoice.family import Family, Reduction
from bayeschoice.graphs.ops import SimulatedVariable
from bayeschoice.priors.declaration import Prior
from bayeschoice.priors.tails import posterior_tails, record_all
from bayeschoice.trace import LIGHT

_LOG_ROOT_2PI = np.log(2 * np.pi) / 2
_FACTORED_AT_ONCE = 4096


class StationarySeries(SimulatedVariable):
    """Parameters: mean, noise sd, partial autocorrelations, length. Its density is per step."""

    name = "stationary_ar"
    signature = "(),(),(p),()->(n)"
    dtype = "floatX"
    _print_name = ("AR", "\\operatorname{AR}")

    def _supp_shape_from_params(self, dist_params: Any, param_shapes: Any = None) -> tuple[Any]:
        return (dist_params[-1].flatten()[0],)

    def simulate(self, rng: np.random.Generator, *parameters: np.ndarray) -> np.ndarray:
        mu, sigma, pacf, length = parameters
        series, rho = sigma * rng.standard_normal(int(length)), np.empty(0)
        for t in range(len(series)):
            series[t] /= np.sqrt(np.prod(1 - pacf[t:] ** 2))
            series[t] += rho @ series[t - len(rho) : t][::-1]
            if t < len(pacf):
                rho = np.append(rho - pacf[t] * rho[::-1], pacf[t])
        return mu + series


@_logprob.register(StationarySeries)
def _step_densities(op: Any, values: Any, *inputs: Any, **_: Any) -> Variable:
    [series], (_rng, _size, mu, sigma, pacf, _length) = values, inputs
    p, centred = pacf.type.shape[0], series - mu
    rho = stages(pacf)[-1]
    later = centred[p:] - sum(rho[k] * centred[p - 1 - k : -1 - k] for k in range(p))
    log_gain = _log_gains(pacf)
    errors = pt.concatenate([_first_errors(pacf, centred[:p]) * pt.exp(log_gain), later])
    log_gain = pt.concatenate([log_gain, pt.zeros_like(later)])
    return log_gain - _LOG_ROOT_2PI - pt.log(sigma) - (errors / sigma) ** 2 / 2


def _first_errors(pacf: Variable, head: Variable) -> Variable:
    """The errors in predicting each of the first p values from those before it."""
    later = [head[k] - (rho * head[:k][::-1]).sum() for k, rho in enumerate(stages(pacf)[:-1], 1)]
    return pt.stack([head[0], *later])


def _log_gains(pacf: Variable) -> Variable:
    """The log of sigma over the sd of each of those errors."""
    return pt.cumsum(pt.log1p(-(pacf[::-1] ** 2)))[::-1] / 2


class Autoregression(Family):
    def __init__(self, series: np.ndarray, p: int, name: str, priors: Mapping[str, Prior]) -> None:
        self._centre = float(series.mean())
        self._centred, self._p, self._priors = series - self._centre, p, priors
        self.reduction = Reduction(
            replaces=[name],
            parameters=["mu", "sigma", "pacf"],
            data={
                "centre": self._centre,
                "head": self._centred[:p],
                "factor": _lag_factor(self._centred, p),
                "length": float(len(series)),
            },
            log_likelihood=_log_likelihood,
            conditionals=_mean_given_others,
        )

    def starts(self, rng: np.random.Generator) -> Sequence[Mapping[str, Any]]:
        """Burg's estimates, which are always stationary."""
        forward, backward = self._centred[1:], self._centred[:-1]
        pacf = np.empty(self._p)
        for k in range(self._p):
            energy = forward @ forward + backward @ backward
            pacf[k] = np.clip(2 * forward @ backward / energy, -1 + 1e-9, 1 - 1e-9)
            forward, backward = (
                (forward - pacf[k] * backward)[1:],
                (backward - pacf[k] * forward)[:-1],
            )
        sigma = self._centred.std() * np.sqrt(np.prod(1 - pacf**2))
        return [{"mu": self._centre, "sigma": sigma, "pacf": pacf}]

    def annotate(self, posterior: xr.Dataset) -> None:
        mu, sigma = self._priors["mu"], self._priors["sigma"]
        tails = {"pacf": LIGHT, "rho": LIGHT}
        if mu.tails.moments is not None and sigma.tails.moments is not None:
            wide = len(self._centred) + sigma.tails.moments
            tails["sigma"] = posterior_tails(sigma, wide + min(mu.tails.moments, 0))
            if mu.tails == LIGHT or not self._priors["pacf"].given:
                # Near a unit root the likelihood of the mean falls off like its cube.
                tails["mu"] = posterior_tails(mu, mu.tails.moments + min(wide, 3))
        record_all(posterior, tails)


def _lag_factor(centred: np.ndarray, p: int) -> np.ndarray:
    """R with R'R the Gram matrix of (1, y_t, ..., y_{t-p}). Squaring would lose half the digits."""
    windows = sliding_window_view(centred, p + 1)[:, ::-1]
    factor = np.empty((0, p + 2))
    for start in range(0, len(windows), _FACTORED_AT_ONCE):
        block = windows[start : start + _FACTORED_AT_ONCE]
        rows = np.vstack([factor, np.column_stack([np.ones(len(block)), block])])
        factor = np.linalg.qr(rows, mode="r")
    return factor


def _whitened(pacf: Any, head: Any, factor: Any) -> tuple[Variable, Variable]:
    """Vectors a and b such that the sum of squared errors is |a - (mu - centre) b|^2."""
    rho, gain = stages(pacf)[-1], pt.exp(_log_gains(pacf))
    remaining = pt.cumprod(1 - pacf)  # one minus the sum of each order's coefficients
    a = [gain * _first_errors(pacf, head), factor[:, 1] - pt.dot(rho, factor[:, 2:].T)]
    b = [gain[:1], gain[1:] * remaining[:-1], remaining[-1] * factor[:, 0]]
    return pt.concatenate(a), pt.concatenate(b)


def _log_likelihood(
    mu: Any, sigma: Any, pacf: Any, centre: Any, head: Any, factor: Any, length: Any
) -> Variable:
    a, b = _whitened(pacf, head, factor)
    squares = ((a - (mu - centre) * b) ** 2).sum() / sigma**2
    return _log_gains(pacf).sum() - length * (_LOG_ROOT_2PI + pt.log(sigma)) - squares / 2


def _mean_given_others(
    sigma: Any, pacf: Any, centre: Any, head: Any, factor: Any, **_: Any
) -> dict[str, tuple[Any, Any]]:
    a, b = _whitened(pacf, head, factor)
    return {"mu": (centre + (a * b).sum() / (b**2).sum(), (b**2).sum() / sigma**2)}
