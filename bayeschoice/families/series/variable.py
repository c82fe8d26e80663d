"""The observed series as a PyMC variable: it simulates, and has a density for each time step."""

from typing import Any

import numpy as np
import pytensor.tensor as pt
from pymc.logprob.abstract import _logprob
from pytensor.graph import Variable

from bayeschoice.families.series import durbin_levinson
from bayeschoice.families.series.analytic import Analytic
from bayeschoice.families.series.kalman import Filter, filter_for
from bayeschoice.families.series.process import Orders
from bayeschoice.families.series.recursions import GAP, GIVEN, SCORED
from bayeschoice.graphs.ops import SimulatedVariable


class ArmaSeries(SimulatedVariable):
    """The scored values of a series.

    Its parameters are mu, sigma, beta, the partial autocorrelations end to end, the given values,
    the kind of each step (empty if there is no gap), the covariates of the steps that are not
    gaps, the orders and the length.
    """

    name = "arma"
    signature = "(),(),(c),(k),(g),(s),(r,d),(o),()->(n)"
    dtype = "floatX"
    _print_name = ("ARMA", "\\operatorname{ARMA}")

    def _supp_shape_from_params(self, dist_params: Any, param_shapes: Any = None) -> tuple[Any]:
        return (dist_params[-1].flatten()[0],)

    def simulate(self, rng: np.random.Generator, *parameters: np.ndarray) -> np.ndarray:
        mu, sigma, beta, partials, *layout, length = parameters
        kalman, series, design = _on_grid(np.zeros(int(length)), *layout)
        level, scored = design @ np.append(mu, beta), kalman.steps == SCORED
        errors = kalman.draw(partials[:, None], (series - level)[:, None] / sigma, scored, rng)
        return level[scored] + sigma * errors[:, 0]


@_logprob.register(ArmaSeries)
def _log_densities(op: Any, values: Any, *inputs: Any, **_: Any) -> Variable:
    _rng, _size, mu, sigma, beta, partials, *layout, _length = inputs
    point = joined([sigma[None], mu[None], beta, partials])
    return Analytic(_one_step_densities, None, _operations)(point, *values, *layout)


def joined(vectors: list[Variable]) -> Variable:
    present = [vector for vector in vectors if vector.type.shape != (0,)]
    if len(present) > 1:
        return pt.concatenate(present)
    return present[0] if present else pt.constant(np.empty(0))


def coefficients(partials: Variable, sign: int) -> Variable:
    """The coefficients of an autoregression (sign 1) or a moving average (sign -1)."""
    function = durbin_levinson.coefficients if sign > 0 else _ma_coefficients
    return Analytic(function, partials.type.shape[0])(partials)


def _ma_coefficients(partials: np.ndarray) -> np.ndarray:
    return -durbin_levinson.coefficients(-partials)


def _on_grid(
    values: np.ndarray,
    given: np.ndarray,
    steps: np.ndarray,
    covariates: np.ndarray,
    orders: np.ndarray,
) -> tuple[Filter, np.ndarray, np.ndarray]:
    """The filter, and the series and its design at every step."""
    if not len(steps):
        steps = np.full(len(given) + len(values), SCORED, np.int8)
        steps[: len(given)] = GIVEN
    series, spread = np.zeros(len(steps)), np.zeros((len(steps), covariates.shape[1]))
    series[steps == SCORED], series[steps == GIVEN] = values, given
    if covariates.shape[1]:
        spread[steps != GAP] = covariates
    kalman = filter_for(Orders(*orders.tolist()), steps)
    return kalman, series, kalman.orders.design(np.arange(len(steps)), spread)


def _one_step_densities(point: np.ndarray, values: np.ndarray, *layout: np.ndarray) -> np.ndarray:
    kalman, series, design = _on_grid(values, *layout)
    end = 1 + design.shape[1]
    sigma, location, partials = point[0], point[1:end], point[end:]
    found = np.empty((len(values), point.shape[1]), point.dtype)
    for lanes in kalman.lanes(point.shape[1], len(series)):
        departures = series[:, None] - design @ location[:, lanes]
        scores, log_sds = kalman.innovations(partials[:, lanes], departures)
        variance = sigma[lanes] ** 2
        log_sds += np.log(2 * np.pi * variance) / 2
        found[:, lanes] = scores * scores * (-0.5 / variance) - log_sds
    return found


def _operations(*data: np.ndarray) -> float:
    return 3 * _on_grid(*data)[0].cost(1)
