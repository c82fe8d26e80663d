"""What kind of values a variable takes: integers, a grid, a few points, or a continuum.

Metropolis samplers repeat a draw when they reject, so a tie proves nothing. A value that the
chains leave and come back to has a probability of its own.
"""

from typing import NamedTuple

import numpy as np

_MAX_SCATTERED_POINTS = 100


def whole_numbers(rows: np.ndarray) -> np.ndarray:
    """Which rows hold integers only, whatever their dtype: CmdStan stores counts as floats."""
    whole = (rows[:, :8] == np.rint(rows[:, :8])).all(axis=1)
    whole[whole] = (rows[whole] == np.rint(rows[whole])).all(axis=1)
    return whole


class Support(NamedTuple):
    """The distinct draws, in order, and how often each occurs.

    ``steps`` places those of a discrete variable on the integers; it is None for a continuous
    one, where ``atoms`` marks any values that have positive probability.
    """

    values: np.ndarray
    counts: np.ndarray
    steps: np.ndarray | None
    atoms: np.ndarray
    integer: bool


def support(draws: np.ndarray) -> Support:
    """Classify the draws of one element, shaped (chain, draw)."""
    values, counts = np.unique(draws, return_counts=True)
    arrivals = np.concatenate([draws[:, 0], draws[:, 1:][draws[:, 1:] != draws[:, :-1]]])
    visits = np.unique(arrivals, return_counts=True)[1]
    share = counts / draws.size
    atoms = (counts >= 5) & (((visits >= 3) & (share >= 0.01)) | (share >= 0.2) | (values == 0))
    revisited = share[(visits > 1) | atoms].sum()

    # Beyond 2^53 every float is whole.
    integer = bool(whole_numbers(values[None])[0] and np.abs(values).max() < 2**53)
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
    return Support(values, counts, steps, atoms, integer)
