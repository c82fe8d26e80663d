"""Averages of correlated draws: their errors, and whether their tails allow them at all.

A block is shaped (element, chain, draw).
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from ..convergence import BLOCK_VALUES, MIN_DRAWS, ess_of_block, tail_length, tail_shape
from .draws import join_notes

#: Above this Pareto k, no practical number of draws gives a reliable average.
MAX_K = 0.7
#: Hill's index overstates k where a tail thins out as a lognormal's does, so its limit is higher.
MAX_HILL, _LAST_DRAWS = 0.9, 20
#: A tail is fitted only if its mean excess is this many times its median. An exponential tail
#: has 1.44, k = 0.35 has 1.96 and k = 0.7 has 3.7.
_SCREEN, SCREEN_FOR_MAX_K = 1.8, 2.2
_MOST_STRETCH = 3
UNESTIMABLE = "cannot be estimated from these draws"
USE_MEDIAN = "the median exists: use loss='absolute'"


class Answer(NamedTuple):
    """The Bayes estimate of one element."""

    estimate: float
    expected_loss: float
    mcse: float
    note: str = ""

    @classmethod
    def refused(cls, note: str) -> Self:
        return cls(np.nan, np.nan, np.nan, note)


@dataclass
class Answers:
    """The Bayes estimates of a batch, and the verdicts passed on them."""

    estimate: np.ndarray
    expected_loss: np.ndarray
    mcse: np.ndarray
    notes: list[str]

    @classmethod
    def of(cls, estimate: np.ndarray, expected_loss: np.ndarray, mcse: np.ndarray) -> Self:
        return cls(estimate, expected_loss, mcse, [""] * len(estimate))

    @classmethod
    def collect(cls, answers: Sequence[Answer]) -> Self:
        estimate, expected_loss, mcse = np.array([answer[:3] for answer in answers], float).T
        return cls(estimate, expected_loss, mcse, [answer.note for answer in answers])

    def remark(self, where: np.ndarray, note: str, k: np.ndarray | None = None) -> np.ndarray:
        """Add a note to the estimates that still stand, and return their positions."""
        rows = np.flatnonzero(where & ~np.isnan(self.estimate))
        for row in rows:
            text = note if k is None else note.format(k=f"Pareto k = {k[row]:.2f}")
            self.notes[row] = join_notes(self.notes[row], text)
        return rows

    def refuse(self, where: np.ndarray, note: str, k: np.ndarray | None = None) -> None:
        rows = self.remark(where, note, k)
        self.estimate[rows] = self.expected_loss[rows] = self.mcse[rows] = np.nan

    def infinite_loss(self, where: np.ndarray, cause: str) -> None:
        self.expected_loss[self.remark(where, f"the expected loss is infinite: {cause}")] = np.inf

    def unknown_loss(self, where: np.ndarray, k: np.ndarray) -> None:
        note = f"the expected loss {UNESTIMABLE}: the tail is too heavy ({{k}})"
        self.expected_loss[self.remark(where & np.isfinite(self.expected_loss), note, k)] = np.nan


def correlation_time(block: np.ndarray) -> np.ndarray:
    """Draws per effective draw. A handful of draws are taken as independent."""
    if block.shape[2] < MIN_DRAWS:
        block = block.reshape(len(block), 1, -1)
    times = block[0].size / ess_of_block(block)
    return np.where(np.isnan(times), 1.0, times)


class Average(NamedTuple):
    mean: np.ndarray
    variance: np.ndarray
    mcse: np.ndarray
    time: np.ndarray


def row_groups(block: np.ndarray) -> Iterator[slice]:
    """Few enough elements at a time to keep working copies small, and Ctrl-C prompt."""
    step = max(1, 2 * BLOCK_VALUES // block[0].size)
    return (slice(start, start + step) for start in range(0, len(block), step))


def average(block: np.ndarray) -> Average:
    """Mean and variance of each element, with the Monte Carlo error of the mean."""
    return Average(*np.hstack([_average(block[rows]) for rows in row_groups(block)]))


def _average(block: np.ndarray) -> Average:
    rows = block.reshape(len(block), -1)
    centred = np.subtract(rows, rows[:, :1], dtype=float)  # keeps a constant exact
    shift = centred.mean(axis=1)
    centred -= shift[:, None]
    size, time = rows.shape[1], correlation_time(block)
    variance = np.vecdot(centred, centred) / size
    mcse = np.sqrt(variance * time / (size - 1)) if size > 1 else np.full(len(rows), np.nan)
    return Average(rows[:, 0] + shift, variance, mcse, time)


def mean_and_error(draws: np.ndarray) -> tuple[float, float]:
    """`average` for one element, shaped (chain, draw)."""
    found = average(draws[None])
    return float(found.mean[0]), float(found.mcse[0])


class Heaviness(NamedTuple):
    """Pareto k of each tail, 0 where it is plainly light. Its error is (1 + k) * ``noise``."""

    lower: np.ndarray
    upper: np.ndarray
    noise: np.ndarray

    @property
    def k(self) -> np.ndarray:
        return np.maximum(self.lower, self.upper)

    def surely_above(self, limit: float) -> np.ndarray:
        return self.k > limit + 3.5 * (1 + limit) * self.noise


def heaviness(block: np.ndarray, time: np.ndarray | None = None) -> Heaviness:
    """How heavy the tails of each element are, given its correlation time if that is known."""
    parts = []
    for rows in row_groups(block):
        some = block[rows]
        times = np.maximum(correlation_time(some) if time is None else time[rows], 1)
        parts.append(heaviness_of_sorted(np.sort(some.reshape(len(some), -1)), times))
    return Heaviness(*np.hstack(parts))


def ends_of_sorted(ordered: np.ndarray) -> np.ndarray:
    """Ascending rows without their middle, at which no measure of a tail looks."""
    size = ordered.shape[1]
    kept = max(_MOST_STRETCH * tail_length(size), size // 20) + 1
    return np.hstack([ordered[:, :kept], ordered[:, max(kept, size - kept) :]])


def heaviness_of_sorted(
    ordered: np.ndarray, time: np.ndarray, screen: float = _SCREEN, size: int | None = None
) -> Heaviness:
    """`heaviness` of ascending rows, or of the `ends_of_sorted` rows of ``size`` draws."""
    size = size or ordered.shape[1]
    # Correlated draws need a longer tail; a few lengths only, so that rows are fitted together.
    stretch = np.clip(np.round(2 * time) / 2, 1, _MOST_STRETCH)
    lengths = np.minimum(stretch * tail_length(size), size // 5).astype(int)
    lower, upper = np.zeros((2, len(ordered)))
    body = ordered[:, -1 - size // 20] - ordered[:, size // 20]
    for length in np.unique(lengths[lengths >= 10]):
        rows = np.flatnonzero(lengths == length)
        lower[rows] = _upper_shape(-ordered[rows, length::-1], body[rows], time[rows], screen)
        upper[rows] = _upper_shape(ordered[rows, -length - 1 :], body[rows], time[rows], screen)
    return Heaviness(lower, upper, np.sqrt(time / np.maximum(lengths, 1)))


def hill_index(logs: np.ndarray, size: int) -> np.ndarray:
    """Hill's index of each row of rising logs, lowered where its last draws crowd at an end.

    A fitted k is lowest for the very runs that miss the far tail. This is steadier. The rows
    need only hold the last of the ``size`` draws.
    """
    length = tail_length(size)
    if length < 2 * _LAST_DRAWS:
        return np.zeros(len(logs))
    whole, last = (logs[:, -n:].mean(axis=1) - logs[:, -n - 1] for n in (length, _LAST_DRAWS))
    return np.minimum(whole, 2 * last)


def is_lopsided(draws: np.ndarray) -> bool:
    """Whether the draws, measured from either end, have too high a Hill index to be averaged."""
    ordered = np.sort(draws, axis=None)
    heights = np.stack([ordered - ordered[0], ordered[-1] - ordered[::-1]])
    # Where the tail starts at the far end, it is a rare event or a rounding error.
    length = tail_length(draws.size)
    heights = heights[heights[:, -length - 1] > 1e-6 * heights[:, -1]]
    with np.errstate(divide="ignore"):
        return bool((hill_index(np.log(heights[:, -length - 1 :]), draws.size) > MAX_HILL).any())


def _upper_shape(top: np.ndarray, body: np.ndarray, time: np.ndarray, screen: float) -> np.ndarray:
    excess = top[:, 1:] - top[:, :1]
    length = excess.shape[1]
    largest = excess[:, -1]
    crowd = np.minimum(np.ceil(5 * time) - 1, length).astype(int)  # more than repeats would make
    suspect = (
        (excess.mean(axis=1) > screen * excess[:, length // 2])
        # A small far mode fits a large k too, but unlike a heavy tail it ends in a crowd.
        & (largest > 3 * excess[:, -min(length, max(20, length // 8))])
        & (largest > 1.1 * excess[np.arange(len(top)), -crowd])
        # A bounded quantity has a tail of rounding errors, and a rare event a handful of values.
        & (largest > 0.01 * body)
        & (excess[:, -min(20, length // 2)] > 0)
    )
    shapes = np.zeros(len(top))
    if suspect.any():
        shapes[suspect] = tail_shape(top[suspect])
    return shapes
