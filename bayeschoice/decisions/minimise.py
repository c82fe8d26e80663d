"""The Bayes estimate under an arbitrary loss: a global search, its error and its existence."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from ..trace import Tails
from .montecarlo import (
    MAX_K,
    UNESTIMABLE,
    USE_MEDIAN,
    Answer,
    heaviness,
    is_lopsided,
    mean_and_error,
)

type LossFunction = Callable[[Any, Any], Any]

_GRID = 256
#: The first pass over the grid uses this many evenly spaced order statistics.
_THINNED = 4096
_BASINS = 8
#: The search reaches 2 to this power times the range of the draws.
_REACH = 32
NO_MINIMUM = (
    "does not exist: the expected loss does not rise as the decision moves away; "
    "use a loss that charges for errors in both directions"
)


def call_loss(loss: LossFunction, theta: np.ndarray, d: Any, shape: tuple[int, ...]) -> np.ndarray:
    """A user's loss at one decision, checked to give one number for each draw."""
    try:
        with np.errstate(all="ignore"):
            values = np.asarray(loss(theta, d), dtype=float)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"The loss failed on an array of draws ({error}). It must be a function "
            "loss(theta, d) that broadcasts: use NumPy functions, and np.where in place of if."
        ) from error
    if values.shape != shape:
        raise ValueError(
            f"The loss returned shape {values.shape} for draws of shape {theta.shape}; it must "
            f"return one value per draw, shape {shape}. A loss over a whole vector goes in "
            "bc.losses.Joint, and sums over the last axis only."
        )
    return values


def typical_spread(draws: np.ndarray) -> float:
    """About a standard deviation, but robust to tails, and never zero."""
    low, high = np.quantile(draws, [0.16, 0.84])
    return float((high - low) / 2 or np.ptp(draws) / 2 or np.abs(draws).max() or 1.0)


class Risk:
    """The posterior expected loss as a function of the decision, for draws (chain, draw)."""

    def __init__(self, draws: np.ndarray, loss: LossFunction) -> None:
        self.draws, self.loss = draws, loss
        self.scale = typical_spread(draws)

    def losses(self, d: float) -> np.ndarray:
        theta = self.draws.ravel()
        return call_loss(self.loss, theta, np.float64(d), theta.shape).reshape(self.draws.shape)

    def __call__(self, d: float) -> float:
        with np.errstate(all="ignore"):
            return float(self.losses(d).mean())

    def curve(self, decisions: Iterable[float]) -> np.ndarray:
        """The expected loss of each decision; NaN where the loss is not defined."""
        return np.array([self(d) for d in decisions])

    def _excess(self, d: float, base: np.ndarray) -> float:
        """By how many Monte Carlo errors d is worse than the decision whose losses are given."""
        differences = self.losses(d) - base
        if not np.isfinite(differences).all():
            return np.inf
        with np.errstate(all="ignore"):
            mean, error = mean_and_error(differences)
        return mean / error if error > 0 else np.inf if mean > 0 else 0.0

    def is_rough(self, best: float) -> bool:
        """Whether the loss jumps: changes then grow as the root of a step, not in proportion."""
        base, step = self.losses(best), self.scale / 8
        with np.errstate(all="ignore"):
            wide, narrow = (np.std(self.losses(best + s) - base) for s in (step, step / 16))
        return bool(wide < 8 * narrow)

    def error(self, best: float, rivals: Iterable[float], rough: bool) -> tuple[float, str]:
        """The Monte Carlo error of a minimum, and a note if a distant rival is about as good.

        Near a smooth minimum, a decision two standard errors away is worse by exactly one
        standard error of the difference in loss. That needs no derivative, so it serves for
        kinks too. A loss that jumps has a ragged minimum, and gets twice the allowance.
        """
        base = self.losses(best)
        reaches = [self._reach(best, base, side, 2.0 if rough else 1.0) for side in (-1, 1)]
        own = error = (max(reaches) if rough else sum(reaches) / 2) / 2
        note = ""
        for rival in rivals:
            distance = abs(rival - best)
            if distance > 2 * error and self._excess(rival, base) < 2:
                error = distance / 2 + own
                if distance > self.scale / 2:
                    note = f"the decision {rival:.6g} is about as good"
        return error, note

    def _reach(self, best: float, base: np.ndarray, side: int, limit: float) -> float:
        steps = self.scale / np.sqrt(self.draws.size) * 2.0 ** np.arange(-3, _REACH)
        reach, last_step, last_excess = 0.0, 0.0, np.inf
        for step in steps:
            excess = self._excess(best + side * step, base)
            if excess <= limit:
                reach = step
            elif last_excess <= limit:
                reach = last_step * (1 + (limit - last_excess) / (excess - last_excess))
            if excess > 2.5 * limit:
                break
            last_step, last_excess = step, excess
        return float(reach)


def minimise(risk: Risk, label: str, tails: Tails, bounded: bool = False) -> Answer:
    """Scan a grid, refine its best basins on all the draws, and judge the winner."""
    ordered = np.sort(risk.draws, axis=None)
    grid = _grid(ordered, risk.scale)
    thinned = ordered
    if len(ordered) > 2 * _THINNED:
        thinned = ordered[((np.arange(_THINNED) + 0.5) * len(ordered) / _THINNED).astype(int)]
    scanned = Risk(thinned[None], risk.loss).curve(grid)
    undefined = np.isnan(scanned)
    # Beyond the draws, NaN only marks the end of the decisions that make sense.
    among = (grid > ordered[0]) & (grid < ordered[-1])
    if (undefined & among).any() or undefined.all() or np.isnan(risk(ordered.mean())):
        where = grid[undefined & among][0] if (undefined & among).any() else ordered.mean()
        theta = risk.draws[np.isnan(risk.losses(where))]
        at = f"theta = {theta[0]:.6g}, " if theta.size else ""
        raise ValueError(
            f"The loss returned NaN for {label} at {at}d = {where:.6g}. It must be defined for "
            "every draw, and for every decision within their range."
        )
    scanned[undefined] = np.inf
    padded = np.r_[np.inf, scanned, np.inf]
    basins = np.flatnonzero((scanned < padded[:-2]) & (scanned <= padded[2:]))
    basins = basins[np.argsort(scanned[basins], kind="stable")[:_BASINS]]
    found = sorted(_descend(risk, grid, int(start)) for start in basins)
    if not found or found[0][0] == np.inf:
        return Answer.refused(f"does not exist: every decision has infinite loss; {USE_MEDIAN}")
    lowest, best, width = found[0]
    if not grid[1] < best < grid[-2] or (risk.curve(grid[[0, -1]]) <= lowest).any():
        return Answer.refused(NO_MINIMUM)

    lowest, best, _ = _zoom(risk, lowest, best, width, 1e-8 * risk.scale)
    low, high = (_end_of_flat(risk, lowest, best, side) for side in (-1, 1))
    best = (low + high) / 2 if risk((low + high) / 2) <= _rounded_up(lowest) else best
    rivals = [place for _, place, _ in found[1:]]
    # A kink or a spike at a repeated value, such as an integer, is met exactly.
    values, counts = np.unique(ordered, return_counts=True)
    nearest = int(np.abs(values - best).argmin())
    if counts[nearest] > 1 and risk(values[nearest]) <= _rounded_up(lowest):
        best = values[nearest]
        rivals += list(values[max(nearest - 1, 0) : nearest + 2])

    error, note = risk.error(best, rivals, risk.is_rough(best))
    if high - low > risk.scale / 4:
        note = f"every decision from {low:.6g} to {high:.6g} is equally good"
    answer = Answer(float(best), risk(best), error if len(values) > 1 else 0.0, note)
    return answer if bounded else judge(answer, risk, tails)


def _rounded_up(value: float) -> float:
    return value + 1e-14 * abs(value)


def _grid(ordered: np.ndarray, scale: float) -> np.ndarray:
    values, counts = np.unique(ordered, return_counts=True)
    frequent = np.argsort(-counts)[:_GRID]
    quantiles = ordered[np.linspace(0, len(ordered) - 1, _GRID).astype(int)]
    outward = max(values[-1] - values[0], scale) * 2.0 ** np.r_[-6:2:0.25, 2 : _REACH + 1]
    parts: list[Any] = [
        quantiles,
        values[frequent[counts[frequent] > len(ordered) / 500]],
        np.linspace(quantiles[1], quantiles[-2], _GRID),
        np.linspace(values[0], values[-1], _GRID // 4),
        values[0] - outward,
        values[-1] + outward,
        [0.0, -np.abs(values).max() * 2.0**_REACH, np.abs(values).max() * 2.0**_REACH],
    ]
    return np.unique(np.concatenate(parts))


def _defined(values: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(values), np.inf, values)


def _descend(risk: Risk, grid: np.ndarray, at: int) -> tuple[float, float, float]:
    """Walk down the grid on all the draws, then refine enough to compare basins."""
    while True:
        near = np.arange(max(at - 2, 0), min(at + 3, len(grid)))
        values = _defined(risk.curve(grid[near]))
        if values.min() >= values[at - near[0]]:
            break
        at = int(near[values.argmin()])
    width = np.abs(grid[near] - grid[at]).max()
    return _zoom(risk, values.min(), grid[at], width, min(width / 8, risk.scale / 500))


def _zoom(
    risk: Risk, lowest: float, best: float, width: float, tolerance: float
) -> tuple[float, float, float]:
    while width > tolerance:
        places = best + width * np.array([-2, -1, 1, 2]) / 3
        values = _defined(risk.curve(places))
        if values.min() < lowest:
            lowest, best = values.min(), places[values.argmin()]
        width /= 3
    return lowest, best, width


def _end_of_flat(risk: Risk, lowest: float, best: float, side: int) -> float:
    inside, outside = 0.0, risk.scale / 1000
    while risk(best + side * outside) <= _rounded_up(lowest) and outside < risk.scale * 2**_REACH:
        inside, outside = outside, 2 * outside
    for _ in range(24 if inside else 0):
        middle = (inside + outside) / 2
        flat = risk(best + side * middle) <= _rounded_up(lowest)
        inside, outside = (middle, outside) if flat else (inside, middle)
    return best + side * inside


def judge(answer: Answer, risk: Risk, tails: Tails) -> Answer:
    """An estimate needs differences of loss to have a mean; its expected loss needs more."""
    best, base = answer.estimate, risk.losses(answer.estimate)
    moments = np.nan if tails.moments is None else tails.moments
    growth, difference_growth = _growth(risk, best) if np.isfinite(moments) else (np.nan, np.nan)
    if difference_growth >= moments:
        return Answer.refused(f"does not exist: this loss outgrows the tail; {USE_MEDIAN}")

    changes = [risk.losses(best + side * risk.scale / 20) - base for side in (-1, 1)]
    finite = [change for change in changes if np.isfinite(change).all()]
    k = heaviness(np.stack(finite)).k.max() if finite else 0.0
    if (k > MAX_K or any(map(is_lopsided, finite))) and not difference_growth < moments:
        sign = f" (Pareto k = {k:.2f})" if k > MAX_K else ""
        return Answer.refused(f"{UNESTIMABLE}: a few draws carry the loss{sign}; {USE_MEDIAN}")
    if growth >= moments:
        return answer._replace(expected_loss=np.inf, note="the expected loss is infinite")
    own = heaviness(np.stack([base, risk.draws]))
    if not growth < moments and (own.surely_above(MAX_K)[0] or own.k.min() > MAX_K):
        note = f"the expected loss {UNESTIMABLE} (Pareto k = {own.k[0]:.2f})"
        return answer._replace(expected_loss=np.nan, note=note)
    return answer


def _growth(risk: Risk, best: float) -> tuple[float, float]:
    """The powers of theta with which the loss, and a difference of losses, grow far out."""
    sides = [1] if risk.draws.min() >= 0 else [-1, 1]
    theta = best + np.outer(sides, [1e4, 1e5]).ravel() * max(risk.scale, abs(best))
    here, there = (
        call_loss(risk.loss, theta, np.float64(d), theta.shape) for d in (best, best + risk.scale)
    )
    with np.errstate(all="ignore"):
        sizes = np.abs([here, there - here]).reshape(2, -1, 2)
        powers = np.log10(sizes[..., 1] / sizes[..., 0]).round(2)
    powers[:, np.isinf(here[1::2])] = np.inf
    growth, difference_growth = np.fmax.reduce(powers, axis=1)
    return growth, difference_growth
