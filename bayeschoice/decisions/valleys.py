"""Where a sample's density dips, beyond doubt, between two higher stretches.

Runs of 1, 2, 4, ... consecutive spacings each give a confidence interval for the density there. A
valley is a run whose upper limit is below the lower limits of a run on each side. The limits widen
with the number of runs, as in Dumbgen and Walther (2008), so noise in a tail is not a mode.
"""

from typing import NamedTuple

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


class Runs(NamedTuple):
    """The draws between pairs of distinct values, and how many independent ones they are worth."""

    mass: np.ndarray
    effective: np.ndarray


def runs(counts: np.ndarray, first: np.ndarray, last: np.ndarray) -> Runs:
    """A value at the end of a run counts half. Repeated draws add mass but little information."""
    sums = [np.cumsum(power) - power / 2 for power in (counts, counts.astype(float) ** 2)]
    mass, squares = (total[last] - total[first] for total in sums)
    return Runs(mass, mass**2 / squares)


def _deepest_valley(
    values: np.ndarray, counts: np.ndarray, inflation: float
) -> tuple[int, float, float] | None:
    size = len(values)
    if size < 4 * _MIN_PEAK:
        return None
    lengths = 2 ** np.arange(int(np.log2(size / 2)) + 1)
    starts = [np.arange(0, size - length, (length + 1) // 2) for length in lengths]
    first, length = np.concatenate(starts), lengths.repeat([len(s) for s in starts])
    last = first + length
    mass, effective = runs(counts, first, last)
    effective /= np.minimum(inflation, np.sqrt(length))
    width = values[last] - values[first]

    # Gamma quantiles, by the Wilson-Hilferty approximation.
    centre = 1 - 1 / (9 * effective)
    margin = (np.sqrt(2 * np.log(size / length)) + 0.8) / (3 * np.sqrt(effective))
    lower = mass / width * np.maximum(centre - margin, 0) ** 3 * (length >= _MIN_PEAK)
    upper = np.maximum(mass, length * counts.mean()) / width * (centre + margin) ** 3

    before, after = np.zeros((2, size))
    np.maximum.at(before, last, lower)
    np.maximum.at(after, first, lower)
    before = np.maximum.accumulate(before)[first]
    after = np.maximum.accumulate(after[::-1])[::-1][last]
    depth = np.minimum(before, after) / upper
    run = int(depth.argmax())
    if depth[run] <= 1:
        return None
    cut = first[run] + 1 + np.diff(values[first[run] : last[run] + 1]).argmax()
    floor = mass[run] / width[run]
    return int(cut), floor / before[run], floor / after[run]
