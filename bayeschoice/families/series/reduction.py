"""The likelihood of a series through two summaries, which leave mu, beta and sigma in closed form.

With S the covariance of the series at sigma = 1 and X the series beside its design, they are
X' S^-1 X and log |S|. The filter finds them for any series, abridged if it is long. For an
autoregression with no gaps they come from the cross-products of the lags, with nothing compiled.
"""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import pytensor.tensor as pt
from numpy.lib.stride_tricks import sliding_window_view
from pytensor.graph import Variable

from bayeschoice.families.series.abridged import Abridged
from bayeschoice.families.series.analytic import Analytic
from bayeschoice.families.series.durbin_levinson import stages
from bayeschoice.families.series.kalman import filter_for
from bayeschoice.families.series.observations import Observations
from bayeschoice.families.series.process import Orders, Process
from bayeschoice.families.series.recursions import GAP
from bayeschoice.families.series.variable import joined
from bayeschoice.family import Reduction

_FACTORED_AT_ONCE, _WIDEST_FACTOR = 2048, 400
_EXACT = 1e-12


def reduction_of(series: Observations, name: str) -> Reduction:
    orders, columns = series.orders, series.centred_columns()
    degree, width = orders.ar_degree, columns.shape[1]
    lagged = (
        not orders.ma_degree
        and not (series.steps == GAP).any()
        and degree < len(columns) - orders.differencing_degree
        and width * (degree + 1) <= _WIDEST_FACTOR
    )
    data: dict[str, Any] = {"centre": series.centre, "count": float(series.scored.sum())}
    if lagged:
        columns = orders.difference(columns)
        data |= {"head": columns[:degree].copy(), "factor": _lag_factor(columns, degree)}
    else:
        data |= Abridged.of(orders, columns, series.steps)._asdict()
    return Reduction(
        replaces=[name],
        parameters=["mu", "sigma", *["beta"] * (width > 2), *orders.free],
        data=data,
        log_likelihood=partial(_log_likelihood, orders, width),
        conditionals=partial(_locations_given_others, orders, width),
    )


def has_no_noise(reduction: Reduction) -> bool:
    """Whether the lags give every value exactly, with rows to spare."""
    if "factor" not in reduction.data:
        return False
    factor = reduction.data["factor"].reshape(len(reduction.data["factor"]), -1)
    unit = factor / np.linalg.norm(factor, axis=0).clip(1e-300)
    weights, _, rank, _ = np.linalg.lstsq(unit[:, 1:], unit[:, 0])
    spare = reduction.data["count"] - len(reduction.data["head"]) - rank
    return spare > 1 and np.linalg.norm(unit[:, 0] - unit[:, 1:] @ weights) < _EXACT


def _lag_factor(columns: np.ndarray, degree: int) -> np.ndarray:
    """R, shaped (row, column, lag), with R'R the cross-products. It keeps twice their digits."""
    windows = sliding_window_view(columns, degree + 1, axis=0)[..., ::-1]
    factor = np.empty((0, windows[0].size))
    for start in range(0, len(windows), _FACTORED_AT_ONCE):
        block = windows[start : start + _FACTORED_AT_ONCE]
        factor = np.linalg.qr(np.vstack([factor, block.reshape(len(block), -1)]), mode="r")
    return factor.reshape(-1, *windows.shape[1:])


def _lagged_moments(
    partials: np.ndarray, orders: np.ndarray, head: np.ndarray, factor: np.ndarray
) -> np.ndarray:
    process = Process.of(Orders(*orders.tolist()), partials)
    pacf = process.pacf
    # Each of the first values is predicted from those before it, with this log precision.
    log_precisions = np.log((1 - pacf) * (1 + pacf))[::-1].cumsum(axis=0)[::-1]
    first = np.zeros((len(pacf), head.shape[1], pacf.shape[1]), pacf.dtype)
    first += head[: len(pacf), :, None]
    for k, rho in enumerate(stages(pacf[:-1]), 1):
        first[k] -= head[k - 1 :: -1].T.copy() @ rho
    first *= np.exp(log_precisions / 2)[:, None]
    later = (factor.reshape(-1, factor.shape[2]) @ process.ar).reshape(*factor.shape[:2], -1)
    gram = np.einsum("tib,tjb->ijb", first, first) + np.einsum("tib,tjb->ijb", later, later)
    return _packed(gram, -log_precisions.sum(axis=0))


def _lagged_cost(orders: np.ndarray, head: np.ndarray, factor: np.ndarray) -> float:
    return factor.size / 2 + len(factor) * head.shape[1] ** 2


def _filtered_moments(partials: np.ndarray, orders: np.ndarray, *data: np.ndarray) -> np.ndarray:
    return _packed(*Abridged(*data).moments(Orders(*orders.tolist()), partials))


def _filtered_cost(orders: np.ndarray, *data: np.ndarray) -> float:
    """That of the whole series, which any lane may need."""
    series = Abridged(*data)
    kalman = filter_for(Orders(*orders.tolist()), series.steps[series.whole])
    return kalman.cost(series.columns.shape[1])


def _packed(gram: np.ndarray, log_determinant: np.ndarray) -> np.ndarray:
    return np.concatenate([gram.reshape(-1, gram.shape[-1]), log_determinant[None]])


def _moments(orders: Orders, width: int, known: Mapping[str, Any]) -> tuple[Variable, Variable]:
    data: tuple[str, ...]
    if "factor" in known:
        op, data = Analytic(_lagged_moments, width**2 + 1, _lagged_cost), ("head", "factor")
    else:
        op, data = Analytic(_filtered_moments, width**2 + 1, _filtered_cost), Abridged._fields
    partials = joined([known[name] for name in orders.free])
    packed = op(partials, np.array(orders, np.int64), *(known[name] for name in data))
    return packed[:-1], packed[-1]


def _log_likelihood(orders: Orders, width: int, **known: Any) -> Variable:
    flat, log_determinant = _moments(orders, width, known)
    sigma, centre = known["sigma"], known["centre"]
    if width == 2:
        shift = known["mu"] - centre[0]
        squares = flat[0] - shift * (2 * flat[1] - shift * flat[3])
    else:
        weights = joined([pt.ones(1), centre - joined([known["mu"][None], known["beta"]])])
        squares = (weights[:, None] * flat.reshape((width, width)) * weights).sum()
    squares = pt.maximum(squares, 1e-15 * flat[0])  # rounding must not pass for a perfect fit
    constant = known["count"] * (np.log(2 * np.pi) + 2 * pt.log(sigma))
    return -(constant + log_determinant + squares / sigma**2) / 2


def _locations_given_others(orders: Orders, width: int, **known: Any) -> dict[str, tuple[Any, Any]]:
    """Generalised least squares: beta with mu unknown, then mu given beta."""
    flat, _ = _moments(orders, width, known)
    centre, variance = known["centre"], known["sigma"] ** 2
    found, explained, information = {}, flat[1], flat[width + 1]
    if width > 2:
        gram = flat.reshape((width, width))
        root = pt.linalg.cholesky(gram[1:, 1:])
        inverse = pt.linalg.solve_triangular(root, np.eye(width - 1), lower=True)
        shifts = (inverse * (inverse * gram[0, 1:]).sum(axis=1)[:, None]).sum(axis=0)
        found["beta"] = (centre[1:] + shifts[1:], 1 / (variance * (inverse**2).sum(axis=0)[1:]))
        explained -= (gram[1, 2:] * (known["beta"] - centre[1:])).sum()
    return found | {"mu": (centre[0] + explained / information, information / variance)}
