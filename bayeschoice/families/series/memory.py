"""How far back a process remembers, and a series cut down to what such a memory can reach.

An invertible ARMA process is an autoregression whose weights, ar(B) / ma(B), die away. Its memory
is a lag at which they can be cut off without moving the spectral density, at any frequency, by more
than rounding does. No quadratic form or determinant of the covariance matrix then moves by more.
"""

from collections.abc import Sequence

import numpy as np

from bayeschoice.families.series import recursions
from bayeschoice.families.series.process import Orders, Process, divide, padded
from bayeschoice.families.series.recursions import GAP

ROUNDING = np.finfo(float).eps
_SHORTEST, _LONGEST = 32, 2**16
#: Operations in one call of the compiled loop.
_AT_ONCE = 2**18


def memories(orders: Orders, longest: int) -> list[int]:
    """The rising lengths, up to ``longest``, among which each lane's memory is sought."""
    if not orders.ma_degree:
        return [length for length in [max(orders.ar_degree, 1)] if length <= longest]
    least, most = max(_SHORTEST, 2 * orders.state_size), min(longest, _LONGEST)
    return [2**k for k in range((least - 1).bit_length(), most.bit_length())]


def by_memory(orders: Orders, partials: np.ndarray, lengths: Sequence[int]) -> list[np.ndarray]:
    """For each length, the lanes for which it is the first that suffices; then the others."""
    left, groups = np.arange(partials.shape[1]), []
    if not (orders.ma_degree and len(lengths)):
        return [left, *[left[:0]] * len(lengths)]
    process, degree = Process.of(orders, partials.real), orders.ma_degree
    # The weights that are kept, times ma(B), differ from ar(B) by at most |ma| times the size of
    # the last few, and on the unit circle |ar| is at least the product of 1 - |pacf|.
    allowed = ROUNDING * (1 - np.abs(process.pacf)).prod(axis=0) / np.abs(process.ma).sum(axis=0)
    lag = max(orders.ar_degree, degree)
    weights, last_row = divide(padded(process.ar, lag + 1), process.ma), -process.ma[:0:-1]
    state = weights[None, -degree - 1 :].copy()
    for length in lengths:
        while lag < length and len(left):
            count = min(length - lag, max(1, _AT_ONCE // last_row.size))
            gains, values = np.zeros((1, *last_row.shape)), np.zeros((count, 1, len(left)))
            recursions.prediction_errors(state, last_row, gains, np.ones(count), values)
            lag += count
        enough = np.abs(state[0, 1:]).sum(axis=0) < allowed
        groups.append(left[enough])
        left, allowed, last_row, state = (
            x.compress(~enough, axis=-1) for x in (left, allowed, last_row, state)
        )
    return [*groups, left]


def runs(steps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The start and the stop of each stretch between gaps, which may be empty."""
    gaps = np.flatnonzero(steps == GAP)
    return np.append(0, gaps + 1), np.append(gaps, len(steps))


def within_reach(orders: Orders, steps: np.ndarray, memory: int) -> np.ndarray:
    """Which steps have a difference within ``memory`` of an end, or of one that a gap spoils."""
    starts, stops = runs(steps)
    starts, stops = starts + orders.differencing_degree + memory, stops - memory
    changes = np.zeros(len(steps), np.int8)
    changes[starts[starts < stops]], changes[stops[starts < stops]] = 1, -1
    return changes.cumsum(dtype=np.int8) == 0


def spliced(orders: Orders, columns: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """The series that starts like ``columns``, and has their differences at the ``kept`` steps."""
    degree = orders.differencing_degree
    rest = orders.integrate(columns[:degree], orders.difference(columns)[kept[degree:]])
    return np.concatenate([columns[:degree], rest])
