"""The filter's moments of a long series, at a cost that does not depend on its length.

Beyond the process's memory from any end or gap, X' S^-1 X is a sum of lagged products, weighted by
the autocovariances of the inverse process, and log |S| gains nothing. So the filter runs on a copy
of the series with those stretches cut out. What they add is a weighted sum of the reciprocal
spectral density over a few frequencies, with weights that the data give once.
"""

from typing import NamedTuple

import numpy as np

from bayeschoice.blocks import blocks
from bayeschoice.families.series.kalman import filter_for
from bayeschoice.families.series.memory import ROUNDING, by_memory, memories, spliced, within_reach
from bayeschoice.families.series.process import Orders, Process
from bayeschoice.families.series.recursions import GAP

#: Cutting pays if it leaves at most this share of a series of at least this length.
_MOST_KEPT, _LEAST_STEPS = 1 / 3, 600
#: Weights for one memory, and frequencies times lanes in one product.
_MOST_WEIGHTS, _AT_ONCE = 2**22, 2**17
#: A lane is filtered in full if rounding could move its log likelihood by more than this.
_TOLERANCE = 1e-6
#: Few long blocks keep the rounding in their sum small.
_MOST_BLOCKS = 64


class Abridged(NamedTuple):
    """A series, and a shorter copy of it for each of some memories. All are arrays, for the graph.

    Attributes
    ----------
    columns, steps
        The copies end to end, and then the whole series.
    weights
        End to end, each copy's matrices for the frequencies from 0 to 0.5.
    copies
        A row for each: its memory, and where it stops among the steps and among the weights.
    energies
        The sum of squares of each column's differences.
    """

    columns: np.ndarray
    steps: np.ndarray
    weights: np.ndarray
    copies: np.ndarray
    energies: np.ndarray

    @classmethod
    def of(cls, orders: Orders, columns: np.ndarray, steps: np.ndarray) -> "Abridged":
        width, most = columns.shape[1], int(_MOST_KEPT * len(steps)) * (len(steps) >= _LEAST_STEPS)
        cuts = {}
        for memory in memories(orders, min(most // 2, _MOST_WEIGHTS // width**2)):
            if np.count_nonzero(kept := within_reach(orders, steps, memory)) > most:
                break
            cuts[memory] = kept
        if not cuts:
            nothing = np.empty((0, width, width)), np.empty((0, 3), np.int64), np.empty(0)
            return cls(columns, steps, *nothing)
        # Differences that involve a gap add the same to a copy as to the whole, so any value does.
        changes = orders.difference(np.where((steps == GAP)[:, None], np.nan, columns))
        changes, degree = np.nan_to_num(changes, copy=False), orders.differencing_degree
        whole = _lagged_products(changes, max(cuts))
        weights = [
            _by_frequency(whole[: memory + 1] - _lagged_products(changes[kept[degree:]], memory))
            for memory, kept in cuts.items()
        ]
        stops = np.cumsum([(np.count_nonzero(kept), m + 1) for m, kept in cuts.items()], axis=0)
        return cls(
            np.concatenate([*(spliced(orders, columns, kept) for kept in cuts.values()), columns]),
            np.concatenate([*(steps[kept] for kept in cuts.values()), steps]),
            np.concatenate(weights),
            np.column_stack([list(cuts), stops]),
            whole[0].diagonal().copy(),
        )

    @property
    def whole(self) -> slice:
        return slice(self.copies[-1, 1] if len(self.copies) else 0, None)

    def moments(self, orders: Orders, partials: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Those of `Filter.moments` for the whole series."""
        if not len(self.copies):
            return self._filtered(orders, partials, self.whole)
        width, count = self.columns.shape[1], partials.shape[1]
        gram = np.empty((width, width, count), partials.dtype)
        log_determinant = np.empty(count, partials.dtype)
        *groups, left = by_memory(orders, partials, self.copies[:, 0].tolist())
        # The series' sum of squares is about n in the log likelihood; a location's is about 1.
        shares = np.full((width, 1), _TOLERANCE)
        shares[0] = max(_TOLERANCE / len(self.steps[self.whole]), 1e-12)
        stops = np.vstack([[0, 0], self.copies[:, 1:]])
        for lanes, start, stop in zip(groups, stops, stops[1:], strict=False):
            if not len(lanes):
                continue
            own, (rows, frequencies) = partials.take(lanes, axis=1), map(slice, start, stop)
            found, log_determinant[lanes] = self._filtered(orders, own, rows)
            added, doubt = self._cut_out(Process.of(orders, own), self.weights[frequencies])
            gram[..., lanes] = found = found + added
            sound = (doubt <= shares * found.real.diagonal().T).all(axis=0)
            left = np.append(left, lanes[~sound])
        if len(left):
            own = partials.take(left, axis=1)
            gram[..., left], log_determinant[left] = self._filtered(orders, own, self.whole)
        return gram, log_determinant

    def _filtered(
        self, orders: Orders, partials: np.ndarray, rows: slice
    ) -> tuple[np.ndarray, np.ndarray]:
        return filter_for(orders, self.steps[rows]).moments(partials, self.columns[rows])

    def _cut_out(self, process: Process, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """What a copy lacks of X' S^-1 X, and the error allowed for in each diagonal term."""
        count, lanes = len(weights), process.ar.shape[1]
        frequencies = np.arange(count) / (2 * count - 2)
        added, spread, power = np.zeros((3, 1, lanes))
        for rows in blocks(count, lanes + len(process.ar) + len(process.ma), _AT_ONCE):
            own, inverse = weights[rows], process.spectrum(frequencies[rows], inverse=True)
            added = added + own.reshape(len(own), -1).T @ inverse
            spread = spread + np.abs(own.diagonal(axis1=1, axis2=2)).T @ inverse.real
            power += np.einsum("fb,fb->b", inverse.real, inverse.real)
        # The first term is for cutting the memory off, and the second for the lagged products.
        doubt = 2 * ROUNDING * (spread + self.energies[:, None] * np.sqrt(power / count))
        return added.reshape(*weights.shape[1:], lanes), doubt


def _lagged_products(columns: np.ndarray, memory: int) -> np.ndarray:
    """The sums of x[t] x[t + h]' for h from 0 to ``memory``, by transforms of blocks."""
    size = 2 ** (max(memory, len(columns) // _MOST_BLOCKS) - 1).bit_length()
    total, signs = np.zeros((size + 1, 1, 1)), (-1.0) ** np.arange(size + 1)[:, None]
    following = np.zeros((size + 1, 1))
    for start in reversed(range(0, len(columns), size)):
        block = np.fft.rfft(columns[start : start + size], 2 * size, axis=0)
        total = total + block.conj()[:, :, None] * (block + signs * following)[:, None]
        following = block
    return np.fft.irfft(total, axis=0)[: memory + 1]


def _by_frequency(products: np.ndarray) -> np.ndarray:
    """Weights that give the sum of g[h] products[|h|], over both signs of h, from g's transform."""
    weights = np.fft.irfft((products + products.mT) / 2, axis=0)[: len(products)]
    weights[1:-1] *= 2
    return weights
