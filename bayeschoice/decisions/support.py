"""What kind of values a variable takes: integers, a grid, a few points, or a continuum.

Metropolis samplers repeat a draw when they reject, so a tie proves nothing. A value that the
chains leave and come back to has a probability of its own.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .montecarlo import correlation_time

_MAX_SCATTERED_POINTS = 100


def whole_numbers(rows: np.ndarray) -> np.ndarray:
    """Which rows hold integers only, whatever their dtype: CmdStan stores counts as floats."""
    whole = (rows[:, :8] == np.rint(rows[:, :8])).all(axis=1)
    whole[whole] = (rows[whole] == np.rint(rows[whole])).all(axis=1)
    return whole


class Support(NamedTuple):
    """One element's ``draws``, their distinct ``values`` in order, and how often each occurs.

    ``steps`` places those of a discrete variable on the integers; it is None for a continuous
    one, where ``atoms`` marks any values that have positive probability. ``time`` is the
    correlation time of the draws' ranks.
    """

    draws: np.ndarray
    time: float
    values: np.ndarray
    counts: np.ndarray
    steps: np.ndarray | None
    atoms: np.ndarray
    integer: bool


def support(draws: np.ndarray) -> Support:
    """Classify the draws of one element, shaped (chain, draw)."""
    return next(supports(draws[None]))


def supports(block: np.ndarray) -> Iterator[Support]:
    """`support` for each element of draws shaped (element, chain, draw)."""
    ordered = np.sort(block.reshape(len(block), -1))
    quartiles = ordered[:, (ordered.shape[1] - 1) * np.arange(1, 4) // 4].T[..., None, None]
    ranks = sum((block > cut).view(np.int8) - (block < cut).view(np.int8) for cut in quartiles)
    times = correlation_time(np.asarray(ranks)).tolist()
    return map(_classified, block, times, ordered, whole_numbers(ordered).tolist())


def _classified(draws: np.ndarray, time: float, ordered: np.ndarray, whole: bool) -> Support:
    integer = bool(whole and max(-ordered[0], ordered[-1]) < 2**53)  # beyond, every float is whole
    if len(ordered) > 1 and not integer and (ordered[1:] != ordered[:-1]).all():
        once = np.ones(len(ordered), int)
        return Support(draws, time, ordered, once, None, np.zeros(len(ordered), bool), False)
    values, counts = _distinct(ordered)
    arrivals = np.concatenate([draws[:, 0], draws[:, 1:][draws[:, 1:] != draws[:, :-1]]])
    visits = 1 if len(arrivals) == len(values) else _distinct(np.sort(arrivals))[1]
    share = counts / draws.size
    atoms = (counts >= 5) & (((visits >= 3) & (share >= 0.01)) | (share >= 0.2) | (values == 0))
    revisited = share[(visits > 1) | atoms].sum()

    steps = None
    if len(values) == 1:
        steps = np.zeros(1)
    elif integer:
        steps = (values - values[0]) / np.gcd.reduce(np.diff(values).astype(np.int64))
    elif revisited > 0.9:
        steps = (values - values[0]) / np.diff(values).min()
        if steps[-1] < 1e6 and np.abs(steps - np.rint(steps)).max() < 0.05:
            steps = np.rint(steps)
        else:
            steps = np.arange(float(len(values))) if len(values) <= _MAX_SCATTERED_POINTS else None
    return Support(draws, time, values, counts, steps, atoms, integer)


def _distinct(ordered: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    starts = np.flatnonzero(np.concatenate([[True], ordered[1:] != ordered[:-1], [True]]))
    return ordered[starts[:-1]], starts[1:] - starts[:-1]
