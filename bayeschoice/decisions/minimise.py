"""The Bayes estimate under an arbitrary loss: a global search, and whether its answer exists."""

from functools import cache
from typing import Any

import numpy as np

from ..trace import Tails
from .expectation import REACH, ExpectedLoss, call_loss
from .montecarlo import MAX_K, UNESTIMABLE, USE_MEDIAN, Answer, heaviness, is_lopsided
from .screening import Scan, scan

_GRID = 256
_BASINS = 8
#: Of the answer, in standard deviations.
_TOLERANCE = 1e-8
NO_MINIMUM = (
    "does not exist: the expected loss does not rise as the decision moves away; "
    "use a loss that charges for errors in both directions"
)


def minimise(risk: ExpectedLoss, label: str, tails: Tails, bounded: bool = False) -> Answer:
    """Scan a grid, refine its best basins on all the draws, and judge the winner."""
    ordered = np.sort(risk.draws, axis=None)
    values, counts = np.unique(ordered, return_counts=True)
    grid = _grid(ordered, values, counts, risk.scale)
    scanned = scan(risk.loss, ordered, grid)
    undefined = np.isnan(scanned.close)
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
    found = sorted(_descend(risk, grid, start) for start in _basins(scanned))
    if not found or found[0][0] == np.inf:
        return Answer.refused(f"does not exist: every decision has infinite loss; {USE_MEDIAN}")
    lowest, best, width = found[0]
    if not grid[1] < best < grid[-2] or (risk.curve(grid[[0, -1]]) <= lowest).any():
        return Answer.refused(NO_MINIMUM)

    lowest, best = _polish(risk, lowest, best, width)
    low, high = (_end_of_flat(risk, lowest, best, side) for side in (-1, 1))
    if low < high and risk((low + high) / 2) <= _rounded_up(lowest):
        best = (low + high) / 2
    rivals = [place for _, place, _ in found[1:]]
    # A kink or a spike at a repeated value, such as an integer, is met exactly.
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


def _grid(ordered: np.ndarray, values: np.ndarray, counts: np.ndarray, scale: float) -> np.ndarray:
    frequent = np.argsort(-counts)[:_GRID]
    quantiles = ordered[np.linspace(0, len(ordered) - 1, _GRID).astype(int)]
    outward = max(values[-1] - values[0], scale) * 2.0 ** np.r_[-6:2:0.25, 2 : REACH + 1]
    parts: list[Any] = [
        quantiles,
        values[frequent[counts[frequent] > len(ordered) / 500]],
        np.linspace(quantiles[1], quantiles[-2], _GRID),
        np.linspace(values[0], values[-1], _GRID // 4),
        values[0] - outward,
        values[-1] + outward,
        [0.0, -np.abs(values).max() * 2.0**REACH, np.abs(values).max() * 2.0**REACH],
    ]
    return np.unique(np.concatenate(parts))


def _defined(values: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(values), np.inf, values)


def _basins(scanned: Scan) -> list[int]:
    """The best minima among the contenders, then those ruled out: a grid may miss their floors."""

    def minima(curve: np.ndarray, rounding: float) -> list[int]:
        padded = np.r_[np.inf, _defined(curve), np.inf]
        level, sides = padded[1:-1], np.stack([padded[:-2], padded[2:]])
        with np.errstate(invalid="ignore"):
            clear = sides.max(axis=0) > level + rounding * np.abs(level)
        found = np.flatnonzero((level < sides[0]) & (level <= sides[1]) & (clear | (rounding == 0)))
        return found[np.argsort(curve[found], kind="stable")].tolist()

    others = [at for at in minima(scanned.rough, 1e-9) if scanned.close[at] == np.inf]
    return (minima(scanned.close, 0) + others)[:_BASINS]


def _descend(risk: ExpectedLoss, grid: np.ndarray, at: int) -> tuple[float, float, float]:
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
    risk: ExpectedLoss, lowest: float, best: float, width: float, tolerance: float
) -> tuple[float, float, float]:
    while width > tolerance:
        places = best + width * np.array([-2, -1, 1, 2]) / 3
        values = _defined(risk.curve(places))
        if values.min() < lowest:
            lowest, best = values.min(), places[values.argmin()]
        width /= 3
    return lowest, best, width


def _polish(risk: ExpectedLoss, lowest: float, best: float, width: float) -> tuple[float, float]:
    """The floor of a basin: by Brent's method if the sides rise, and else by ever finer grids."""
    from scipy.optimize import minimize_scalar

    @cache
    def level(u: float) -> float:  # u is near 1, since Brent's tolerance is relative
        value = risk(best + (u - 1) * risk.scale)
        return np.inf if np.isnan(value) else value

    bracket = 1 - width / risk.scale, 1.0, 1 + width / risk.scale
    if not all(lowest < level(u) < np.inf for u in bracket[::2]):
        return _zoom(risk, lowest, best, width, _TOLERANCE * risk.scale)[:2]
    with np.errstate(all="ignore"):
        found = minimize_scalar(level, bracket, method="brent", tol=_TOLERANCE)
    return found.fun, best + (found.x - 1) * risk.scale


def _end_of_flat(risk: ExpectedLoss, lowest: float, best: float, side: int) -> float:
    inside, outside = 0.0, risk.scale / 1000
    while risk(best + side * outside) <= _rounded_up(lowest) and outside < risk.scale * 2**REACH:
        inside, outside = outside, 2 * outside
    for _ in range(24 if inside else 0):
        middle = (inside + outside) / 2
        flat = risk(best + side * middle) <= _rounded_up(lowest)
        inside, outside = (middle, outside) if flat else (inside, middle)
    return best + side * inside


def judge(answer: Answer, risk: ExpectedLoss, tails: Tails) -> Answer:
    """An estimate needs differences of loss to have a mean; its expected loss needs more."""
    best, base = answer.estimate, risk.losses(answer.estimate)
    moments = np.nan if tails.moments is None else tails.moments
    growth, difference_growth = _growth(risk, best) if np.isfinite(moments) else (np.nan, np.nan)
    if difference_growth >= moments:
        return Answer.refused(f"does not exist: this loss outgrows the tail; {USE_MEDIAN}")

    # A second look is needed only if the first, which is cheaper, finds a heavy tail.
    suspect = not difference_growth < moments and _carried(risk, best, 1) is not None
    if suspect and (sign := _carried(risk, best, 3)) is not None:
        return Answer.refused(f"{UNESTIMABLE}: a few draws carry the loss{sign}; {USE_MEDIAN}")
    if growth >= moments:
        return answer._replace(expected_loss=np.inf, note="the expected loss is infinite")
    own = heaviness(np.stack([base, risk.draws]))
    if not growth < moments and (own.surely_above(MAX_K)[0] or own.k.min() > MAX_K):
        note = f"the expected loss {UNESTIMABLE} (Pareto k = {own.k[0]:.2f})"
        return answer._replace(expected_loss=np.nan, note=note)
    return answer


def _carried(risk: ExpectedLoss, best: float, steps: int) -> str | None:
    """Evidence that a few draws carry the change in loss near ``best``, or None if they do not.

    A jump looks like a heavy tail, but meets a draw in one step only: a median of three drops it.
    """
    changes = []
    for side in (-1, 1):
        places = best + side * risk.scale / 20 * np.arange(steps + 1)
        with np.errstate(all="ignore"):
            each = np.diff([risk.losses(d) for d in places], axis=0)
        if np.isfinite(each).all():
            changes.append(np.median(each, axis=0) if steps > 1 else each[0])
    k = heaviness(np.stack(changes)).k.max() if changes else 0.0
    if k > MAX_K:
        return f" (Pareto k = {k:.2f})"
    return "" if any(map(is_lopsided, changes)) else None


def _growth(risk: ExpectedLoss, best: float) -> tuple[float, float]:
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
