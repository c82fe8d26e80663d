"""Where a sample's density dips, beyond doubt, between two higher stretches.

Runs of 1, 2, 4, ... consecutive spacings each give a confidence interval for the density there. A
valley is a run whose upper limit is below the lower limits of a run on each side. The limits widen
with the number of runs, as in Dumbgen and Walther (2008), so noise in a tail is not a mode.
"""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

_MIN_PEAK = 8


class Hill(NamedTuple):
    """A range of distinct draws with one mode, and each end's density over the peak's."""

    start: int
    stop: int
    left: float = 0.0
    right: float = 0.0


def hills(values: np.ndarray, counts: np.ndarray, inflation: float) -> list[Hill]:
    """Cut ascending distinct draws at every valley. ``inflation`` scales the variance of counts."""
    found, waiting = [], [Hill(0, len(values))]
    while waiting:
        hill = waiting.pop()
        part = slice(hill.start, hill.stop)
        valley = _deepest_valley(values[part], counts[part], inflation)
        if valley is None:
            found.append(hill)
        else:
            cut, to_left, to_right = valley
            waiting.append(hill._replace(start=hill.start + cut, left=to_right))
            waiting.append(hill._replace(stop=hill.start + cut, right=to_left))
    return found


def runs(counts: np.ndarray, first: np.ndarray, last: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The draws between pairs of distinct values, and how many independent ones they are worth.

    A value at the end of a run counts half. Repeated draws add mass but little information.
    """
    if counts.max() == 1:
        return 1.0 * (last - first), 1.0 * (last - first)
    doubled = [2 * np.cumsum(power) - power for power in (counts, counts * counts)]
    mass, squares = ((total[last] - total[first]) / 2 for total in doubled)
    return mass, mass**2 / squares


@lru_cache(maxsize=1)
def _long_runs(size: int) -> tuple[np.ndarray, np.ndarray]:
    """The first value and the length of each run that is long enough to be a peak."""
    lengths = 2 ** np.arange(int(np.log2(_MIN_PEAK)), int(np.log2(size / 2)) + 1)
    starts = [np.arange(0, size - length, length // 2) for length in lengths]
    return np.concatenate(starts), lengths.repeat([len(s) for s in starts])


def _factors(effective: Any, length: Any, size: int, inflation: float) -> tuple[Any, Any]:
    """A run's limits over its density: gamma quantiles, by the Wilson-Hilferty approximation."""
    variance = np.minimum(inflation, np.sqrt(length)) / (9 * effective)
    margin = (np.sqrt(2 * np.log(size / length)) + 0.8) * np.sqrt(variance)
    low, high = np.maximum(1 - variance - margin, 0), 1 - variance + margin
    return low * low * low, high * high * high


def _deepest_valley(
    values: np.ndarray, counts: np.ndarray, inflation: float
) -> tuple[int, float, float] | None:
    size, typical = len(values), counts.mean()
    if size < 4 * _MIN_PEAK:
        return None

    def limits(first: np.ndarray, length: np.ndarray) -> np.ndarray:
        mass, effective = runs(counts, first, first + length)
        low, high = _factors(effective, length, size, inflation)
        amounts = [mass * low, mass, np.maximum(mass, length * typical) * high]
        return amounts / (values[first + length] - values[first])

    first, length = _long_runs(size)
    found = limits(first, length)
    before, after = np.zeros((2, size))
    np.maximum.at(before, first + length, found[0])
    np.maximum.at(after, first, found[0])
    before, after = np.maximum.accumulate(before), np.maximum.accumulate(after[::-1])[::-1]

    # Most runs are short, and too narrow to be a valley even if no draw in them is a repeat.
    walls = np.minimum(before, after)
    for short in 2 ** np.arange(int(np.log2(_MIN_PEAK))):
        least = short * typical * _factors(short, short, size, inflation)[1]
        wide = np.flatnonzero((values[short:] - values[:-short]) * walls[:-short] > least)
        if (wide := wide[wide % ((short + 1) // 2) == 0]).size:
            lengths = np.full(len(wide), short)
            first, length = np.r_[first, wide], np.r_[length, lengths]
            found = np.hstack([found, limits(wide, lengths)])

    last = first + length
    depth = np.minimum(before[first], after[last]) / found[2]
    run = int(depth.argmax())
    if depth[run] <= 1:
        return None
    cut = first[run] + 1 + np.diff(values[first[run] : last[run] + 1]).argmax()
    return int(cut), found[1, run] / before[first[run]], found[1, run] / after[last[run]]
