"""The posterior expected loss of one element as a function of the decision, and its errors."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import Any

import numpy as np

from ..convergence import BLOCK_VALUES
from .montecarlo import average

type LossFunction = Callable[[Any, Any], Any]

#: Searches reach 2 to this power times the spread of the draws.
REACH = 32
#: Doubling steps from an eighth of a standard error: this many usually pass the minimum's error.
_STEPS_AT_ONCE = 7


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


class ExpectedLoss:
    """Call it with a decision. The draws are shaped (chain, draw)."""

    def __init__(self, draws: np.ndarray, loss: LossFunction) -> None:
        self.draws, self.loss = draws, loss

    @cached_property
    def scale(self) -> float:
        return typical_spread(self.draws)

    def losses(self, d: float) -> np.ndarray:
        theta = self.draws.ravel()
        return call_loss(self.loss, theta, np.float64(d), theta.shape).reshape(self.draws.shape)

    def __call__(self, d: float) -> float:
        with np.errstate(all="ignore"):
            return float(self.losses(d).sum()) / self.draws.size

    def curve(self, decisions: Iterable[float]) -> np.ndarray:
        """The expected loss of each decision; NaN where the loss is not defined."""
        return np.array([self(d) for d in decisions])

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
            if distance > 2 * error and next(self._excesses(np.array([rival]), base)) < 2:
                error = distance / 2 + own
                if distance > self.scale / 2:
                    note = f"the decision {rival:.6g} is about as good"
        return error, note

    def _reach(self, best: float, base: np.ndarray, side: int, limit: float) -> float:
        steps = self.scale / np.sqrt(self.draws.size) * 2.0 ** np.arange(-3, REACH)
        reach, last_step, last_excess = 0.0, 0.0, np.inf
        for step, excess in zip(steps, self._excesses(best + side * steps, base), strict=True):
            if excess <= limit:
                reach = step
            elif last_excess <= limit:
                reach = last_step * (1 + (limit - last_excess) / (excess - last_excess))
            if excess > 2.5 * limit:
                break
            last_step, last_excess = step, excess
        return float(reach)

    def _excesses(self, decisions: np.ndarray, base: np.ndarray) -> Iterator[float]:
        """By how many Monte Carlo errors each is worse than the decision with the given losses."""
        most = max(1, BLOCK_VALUES // base.size)
        start, count = 0, min(_STEPS_AT_ONCE, most)
        while start < len(decisions):
            with np.errstate(all="ignore"):
                changes = np.stack([self.losses(d) - base for d in decisions[start:][:count]])
                defined = np.isfinite(changes).all(axis=(1, 2))
                changes[~defined] = 1  # worse beyond any doubt
                mean, _, error, _ = average(changes)
                excesses = np.where(error > 0, mean / error, np.where(mean > 0, np.inf, 0.0))
            yield from excesses.tolist()
            start, count = start + count, min(2, most)
