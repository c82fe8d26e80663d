"""A scan of many decisions that spends the draws on those that may be the best.

Cut the ordered draws into blocks. Where a loss is monotone within each block, its values at the
cuts bound its average from both sides, and a decision whose lower bound is above another's upper
bound cannot win. The cuts are made finer for the decisions left, and those that remain are
evaluated outright. If the loss is ever seen to break its bounds, every decision is.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from .expectation import ExpectedLoss, LossFunction, call_loss

#: Blocks in each round. A round is skipped unless its blocks hold several draws each.
_ROUNDS, _LEAST_BLOCK = (64, 256, 1024), 3
#: With more than twice this many draws, "outright" means at this many even order statistics.
_THINNED = 4096
#: Decisions that were ruled out, and are evaluated anyway as a check.
_AUDITS = 6


class Scan(NamedTuple):
    """Expected losses: ``close`` is infinite where ruled out, and ``rough`` covers the grid."""

    close: np.ndarray
    rough: np.ndarray


def scan(loss: LossFunction, ordered: np.ndarray, grid: np.ndarray) -> Scan:
    """The expected loss over ascending draws at a grid of decisions; NaN where undefined."""
    if len(ordered) > 2 * _THINNED:
        ordered = ordered[((np.arange(_THINNED) + 0.5) * len(ordered) / _THINNED).astype(int)]
    outright = ExpectedLoss(ordered[None], loss)
    close, rough = np.full((2, len(grid)), np.inf)
    lower, upper = np.full(len(grid), -np.inf), np.full(len(grid), np.inf)
    left = np.arange(len(grid))
    for blocks in _ROUNDS:
        if blocks * _LEAST_BLOCK > len(ordered):
            break
        lower[left], upper[left] = _bounds(loss, ordered, blocks, grid[left])
        if blocks == _ROUNDS[0]:
            with np.errstate(all="ignore"):
                rough = (lower + upper) / 2
        left = left[~(lower[left] > np.fmin.reduce(upper))]

    close[left] = outright.curve(grid[left])
    out = np.setdiff1d(np.arange(len(grid)), left, assume_unique=True)
    if not out.size:
        return Scan(close, close)
    audits = out[np.linspace(0, len(out) - 1, _AUDITS + 2).astype(int)[1:-1]]
    seen, values = np.r_[left, audits], np.r_[close[left], outright.curve(grid[audits])]
    if not left.size or ((values < lower[seen]) | (values > upper[seen])).any():
        close[out] = outright.curve(grid[out])
        return Scan(close, close)
    return Scan(close, rough)


@lru_cache(maxsize=8)
def _cuts(size: int, blocks: int) -> np.ndarray:
    """Evenly spaced ranks, and ever closer ones towards the ends, where a loss changes most."""
    ends = 2 ** np.arange(int(np.log2(size / blocks)) + 1)
    even = np.linspace(0, size - 1, blocks + 1).astype(int)
    return np.unique(np.r_[even, ends, size - 1 - ends])


def _bounds(
    loss: LossFunction, ordered: np.ndarray, blocks: int, decisions: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Lower and upper bounds on the expected losses; NaN where there are none."""
    size = len(ordered)
    cuts = _cuts(size, blocks)
    # A decision at a cut shows a well that is narrower than a block, if the loss has one.
    probes = ordered[cuts[len(cuts) * np.arange(1, 4) // 4]]
    tried = np.concatenate([decisions, probes])
    values = _table(loss, ordered[cuts], tried)
    between = (np.diff(cuts) - 1) / size
    with np.errstate(all="ignore"):
        middle = values @ (1 / size + np.convolve(between, [0.5, 0.5]))
        steps = np.diff(values)
        central = steps[(probes[0] <= tried) & (tried <= probes[-1])]
        dip = np.fmax.reduce(np.minimum(-central[:, :-1], central[:, 1:]), axis=None, initial=0)
        # Such a well may lie unseen between the cuts of any other decision.
        slack = np.abs(steps, out=steps) @ between / 2 + 2 * dip / blocks + 1e-12 * np.abs(middle)
        slack[middle == np.inf] = 0
        return (middle - slack)[: len(decisions)], (middle + slack)[: len(decisions)]


def _table(loss: LossFunction, theta: np.ndarray, decisions: np.ndarray) -> np.ndarray:
    """Losses shaped (decision, theta): in one call, unless the loss needs d to be one number."""

    def singly(some: np.ndarray) -> np.ndarray:
        return np.array([call_loss(loss, theta, d, theta.shape) for d in some])

    theta.flags.writeable = decisions.flags.writeable = False
    try:
        values = call_loss(loss, theta, decisions[:, None], (len(decisions), len(theta)))
    except Exception:  # a fault of the loss itself comes up again in the single calls
        return singly(decisions)
    some = slice(None, None, len(decisions) // 2)
    same = np.allclose(values[some], singly(decisions[some]), rtol=1e-9, atol=0, equal_nan=True)
    return values if same else singly(decisions)
