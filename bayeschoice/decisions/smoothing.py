"""The log density of one hill of draws, smoothed against their normal scores.

On that axis it is a parabola for a normal or a lognormal and a constant for a uniform, and a
boundary lies at infinity, so no mass leaks across it.
"""

from functools import cached_property, lru_cache

import numpy as np
from scipy import special

from .valleys import Hill, runs

#: On the scale of normal scores.
_BANDWIDTHS = 2.0 / 1.6 ** np.arange(8)
_MIN_CELL = 5
#: Per degree of freedom. Akaike's 2 lets through wiggles that move a mode.
_PENALTY = 4
#: With fewer cells of draws than this, only a level can be fitted.
_MIN_CELLS = 3
#: At a boundary mode, this share of the draws follows a line, unless off by so many errors.
_END, _END_DOUBT = 0.2, 4.0


class Cells:
    """Short runs of distinct draws, and their smoothers. Only the draws' counts enter here."""

    def __init__(self, counts: np.ndarray, left: float, right: float) -> None:
        # An end in a valley is no tail: it gets the score at which a normal is as high.
        with np.errstate(divide="ignore"):
            left, right = special.ndtr(-np.sqrt(-2 * np.log(np.minimum([left, right], 0.7))))
        ranks = (np.cumsum(counts) - counts / 2) / counts.sum()
        self.scores = scores = special.ndtri(left + (1 - left - right) * ranks)

        size = len(counts)
        width = 0.55 * size**-0.2
        edges = [0]
        for edge in np.searchsorted(scores, np.arange(scores[0], scores[-1], width)).tolist():
            if edge - edges[-1] >= _MIN_CELL and size - 1 - edge >= _MIN_CELL:
                edges.append(edge)
        self.first, self.last = first, last = np.array(edges), np.array([*edges[1:], size - 1])
        mass, self.effective = runs(counts, first, last)
        #: Less the log of a cell's width, this is an unbiased estimate of its log density.
        self.log_mass = np.log(mass) + special.digamma(last - first) - np.log(last - first)
        self.centres = (scores[first] + scores[last]) / 2
        self.ranks = (ranks[first] + ranks[last]) / 2

        self.smoothers = self._smoothers(_BANDWIDTHS[0.8 * width <= _BANDWIDTHS])
        self.freedom = np.trace(self.smoothers, axis1=1, axis2=2)
        self.errors = np.sqrt(self.smoothers**2 @ (1 / self.effective))

    def _smoothers(self, bandwidths: np.ndarray) -> np.ndarray:
        """For each bandwidth, the matrix of a local cubic regression."""
        cells = len(self.centres)
        terms = 1 if cells < _MIN_CELLS else 3 if cells < 12 else 4
        offsets = self.centres[None, :] - self.centres[:, None]
        powers = np.ones((cells, 2 * terms - 1, cells))
        for degree in range(1, 2 * terms - 1):
            np.multiply(powers[:, degree - 1], offsets, out=powers[:, degree])
        weights = (offsets * offsets)[:, None] * (-0.5 / bandwidths[:, None] ** 2)
        np.exp(np.maximum(weights, -100, out=weights), out=weights)
        weights *= self.effective
        degrees = np.arange(terms)
        normal = (weights @ powers.mT)[..., degrees[:, None] + degrees]
        normal[..., degrees[1:], degrees[1:]] += 1e-8  # a lone cell keeps its own level
        weights *= np.linalg.solve(normal, np.eye(terms)[0]) @ powers[:, :terms]
        return np.ascontiguousarray(weights.transpose(1, 0, 2))


@lru_cache(maxsize=1)
def _cells_without_repeats(size: int, left: float, right: float) -> Cells:
    """The elements of a long vector mostly have the same cells."""
    return Cells(np.ones(size, int), left, right)


class HillFit:
    """The smoothed log density, in draws per unit, of distinct draws that have one mode."""

    def __init__(self, values: np.ndarray, counts: np.ndarray, hill: Hill, inflation: float):
        self.values, self.counts, self.inflation = values, counts, inflation
        if counts.max() == 1:
            self.cells = cells = _cells_without_repeats(len(counts), hill.left, hill.right)
        else:
            self.cells = cells = Cells(counts, hill.left, hill.right)
        self.observed = cells.log_mass - np.log(values[cells.last] - values[cells.first])
        #: A row for each bandwidth, from the widest, and a column for each cell.
        self.curves, self.errors = cells.smoothers @ self.observed, cells.errors * inflation**0.5
        self.misfits = (self.curves - self.observed) ** 2 @ cells.effective / inflation
        self.choice = int(np.argmin(self.misfits + _PENALTY * cells.freedom))
        # The place of a peak is more sensitive to smoothing than the curve as a whole.
        self.sharp = self.finer(1)

    def finer(self, steps: int) -> int:
        """The bandwidth that many steps below the one that fits best."""
        return min(self.choice + steps, len(self.curves) - 1)

    def summits(self, curves: np.ndarray, errors: np.ndarray) -> np.ndarray:
        """Where each curve peaks, climbing from where it is surely high: its ends are noisy."""
        best = (curves - 2 * errors).argmax(axis=1)
        padded = np.full((len(curves), curves.shape[1] + 2), -np.inf)
        padded[:, 1:-1] = curves
        rows, steps = np.arange(len(curves))[:, None], np.array([0, -1, 1])
        while (moves := steps[padded[rows, best[:, None] + 1 + steps].argmax(axis=1)]).any():
            best += moves

        scores = np.where(best == 0, self.cells.scores[0], self.cells.scores[-1])
        inner = np.flatnonzero((best > 0) & (best < curves.shape[1] - 1))
        around = best[inner] + np.array([[-1], [0], [1]])
        z, heights = self.cells.centres[around], curves[inner, around]
        rise, fall = (heights[1:] - heights[:-1]) / (z[1:] - z[:-1])
        scores[inner] = (z[0] + z[1] + (z[2] - z[0]) * rise / (rise - fall)) / 2
        return np.interp(scores, self.cells.scores, self.values)

    @cached_property
    def summit(self) -> np.ndarray:
        """At each bandwidth."""
        return self.summits(self.curves, self.errors)

    @cached_property
    def height(self) -> float:
        return float((self.curves - self.errors)[self.choice].max())

    @cached_property
    def mode(self) -> float:
        """The summit, or an end of the draws if they do not thin out towards it."""
        if len(self.observed) < _MIN_CELLS:
            return float(np.median(self.values))
        summit = self.summit[self.sharp]
        cut = np.searchsorted(self.values, summit, side="right")
        lower = self.counts[:cut].sum() < self.counts[cut:].sum()
        near, end = (slice(cut), self.values[0]) if lower else (slice(cut, None), self.values[-1])
        if end == summit:
            return float(summit)
        counts = self.counts[near]
        lean = (self.values[near] - end) @ counts / counts.sum() / (summit - end) - 0.5
        error = np.sqrt(self.inflation * (counts @ counts) / 12) / counts.sum()
        return float(end if lean < 2 * error else summit)

    def log_density(self) -> np.ndarray:
        """At each distinct draw, falling strictly on both sides of the mode."""
        from scipy.optimize import isotonic_regression

        scores, centres = self.cells.scores, self.cells.centres
        peak = np.interp(self.mode, self.values, scores)
        curve, errors = self.curves[self.choice].copy(), self.errors[self.choice]
        if self.mode == self.values[0]:
            self._straighten(curve, self.cells.ranks, 1)
        elif self.mode == self.values[-1]:
            self._straighten(curve, 1 - self.cells.ranks, -1)
        # A thin cell at an end may rise above the rest only by what its noise cannot explain.
        doubt = 2 * np.maximum(errors - 2 * errors.min(), 0)
        curve, precision = np.minimum(curve, (curve - doubt).max()), errors**-2
        top = int(np.searchsorted(centres, peak))
        sides = [
            isotonic_regression(curve[side], weights=precision[side], increasing=rises).x
            for side, rises in ((slice(top), True), (slice(top, None), False))
            if len(curve[side])
        ]
        return np.interp(scores, centres, np.concatenate(sides)) - 1e-6 * np.abs(scores - peak)

    def _straighten(self, curve: np.ndarray, ranks: np.ndarray, inward: int) -> None:
        """Replace an end of the curve by a line in the ranks, if the draws there allow it.

        Normal scores stretch a boundary over many thin cells, whose noise a curve follows. A
        density that is finite there is nearly straight in the ranks; a pole is not.
        """
        end = np.flatnonzero(ranks < _END)[::inward]
        if len(end) <= _MIN_CELLS:
            return
        u, y, weights = ranks[end], self.observed[end], self.cells.effective[end] / self.inflation
        centred = u - weights @ u / weights.sum()
        slope = (weights * centred) @ y / (weights @ centred**2)
        line = weights @ y / weights.sum() + slope * centred
        if (np.cumsum(weights * (y - line)) ** 2 < _END_DOUBT**2 * np.cumsum(weights)).all():
            curve[end] += np.minimum(2 - 2 * u / _END, 1) * (line - curve[end])
