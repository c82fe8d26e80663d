"""A density estimate that needs no bounds, no scale and no light tails.

The draws are cut at their valleys. On each hill, the log density of short runs of draws is
smoothed against their normal scores. On that axis it is a parabola for a normal or a lognormal
and a constant for a uniform, and a boundary lies at infinity, so no mass leaks across it.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from .montecarlo import correlation_time
from .support import Support
from .valleys import Hill, hills, runs

#: On the scale of normal scores.
_BANDWIDTHS = 2.0 / 1.6 ** np.arange(8)
_MIN_CELL = 5
#: Per degree of freedom. Akaike's 2 lets through wiggles that move a mode.
_PENALTY = 4
#: With fewer cells of draws than this, only a level can be fitted.
_MIN_CELLS = 3
_NARROW_STEPS = 4


class HillFit:
    """The smoothed log density, in draws per unit, of distinct draws that have one mode."""

    def __init__(self, values: np.ndarray, counts: np.ndarray, hill: Hill, inflation: float):
        self.values, self.counts, self.inflation = values, counts, inflation
        # An end in a valley is no tail: it gets the score at which a normal is as high.
        with np.errstate(divide="ignore"):
            left, right = special.ndtr(-np.sqrt(-2 * np.log(np.minimum(hill[2:], 0.7))))
        ranks = (np.cumsum(counts) - counts / 2) / counts.sum()
        self.scores = special.ndtri(left + (1 - left - right) * ranks)

        size = len(values)
        width = 0.55 * size**-0.2
        edges = [0]
        for edge in np.searchsorted(self.scores, np.arange(self.scores[0], self.scores[-1], width)):
            if edge - edges[-1] >= _MIN_CELL and size - 1 - edge >= _MIN_CELL:
                edges.append(edge)
        first, last = np.array(edges), np.array([*edges[1:], size - 1])
        mass, self.effective = runs(counts, first, last)
        self.centres = (self.scores[first] + self.scores[last]) / 2
        bias = special.digamma(last - first) - np.log(last - first)
        self.observed = np.log(mass / (values[last] - values[first])) + bias

        self.smoothers = self._smoothers(_BANDWIDTHS[0.8 * width <= _BANDWIDTHS])
        misfit = (self.smoothers @ self.observed - self.observed) ** 2 @ self.effective / inflation
        freedom = np.trace(self.smoothers, axis1=1, axis2=2)
        self.choice = int(np.argmin(misfit + _PENALTY * freedom))
        self.curves = self.smoothers @ self.observed
        self.errors = np.sqrt(self.smoothers**2 @ (inflation / self.effective))
        # The place of a peak is more sensitive to smoothing than the curve as a whole.
        self.sharp = self.finer(1)

    def finer(self, steps: int) -> int:
        """The bandwidth that many steps below the one that fits best."""
        return min(self.choice + steps, len(self.smoothers) - 1)

    def _smoothers(self, bandwidths: np.ndarray) -> np.ndarray:
        """For each bandwidth, the matrix of a local cubic regression."""
        cells = len(self.centres)
        terms = 1 if cells < _MIN_CELLS else 3 if cells < 12 else 4
        offsets = self.centres[None, :] - self.centres[:, None]
        flat = np.vander(offsets.ravel(), 2 * terms - 1, increasing=True)
        powers = flat.reshape(cells, cells, -1)
        weights = np.exp(-0.5 * np.minimum((offsets[:, None] / bandwidths[:, None]) ** 2, 200))
        weights *= self.effective
        degrees = np.arange(terms)
        normal = (weights @ powers)[..., degrees[:, None] + degrees]
        normal[..., degrees[1:], degrees[1:]] += 1e-8  # a lone cell keeps its own level
        first_row = np.linalg.solve(normal, np.eye(terms)[0])
        return np.moveaxis(first_row @ powers[..., :terms].mT * weights, 1, 0)

    def tops(self, curves: np.ndarray, bandwidth: int) -> np.ndarray:
        """Each curve's highest cell, climbing from where it is surely high: its ends are noisy."""
        best = (curves - 2 * self.errors[bandwidth]).argmax(axis=1)
        padded = np.pad(curves, [(0, 0), (1, 1)], constant_values=-np.inf)
        rows, steps = np.arange(len(curves))[:, None], np.array([0, -1, 1])
        while (moves := steps[padded[rows, best[:, None] + 1 + steps].argmax(axis=1)]).any():
            best += moves
        return best

    def summits(self, curves: np.ndarray, bandwidth: int) -> np.ndarray:
        """Where each curve, given at the cells' centres, peaks."""
        best = self.tops(curves, bandwidth)
        scores = np.where(best == 0, self.scores[0], self.scores[-1])
        rows = np.flatnonzero((best > 0) & (best < curves.shape[1] - 1))
        around = best[rows, None] + [-1, 0, 1]
        z = self.centres[around]
        rise, fall = (np.diff(curves[rows[:, None], around]) / np.diff(z)).T
        scores[rows] = (z[:, 0] + z[:, 1] + (z[:, 2] - z[:, 0]) * rise / (rise - fall)) / 2
        return np.interp(scores, self.scores, self.values)

    def summit(self, bandwidth: int) -> float:
        return float(self.summits(self.curves[[bandwidth]], bandwidth)[0])

    @cached_property
    def height(self) -> float:
        return float((self.curves - self.errors)[self.choice].max())

    @cached_property
    def mode(self) -> float:
        """The summit, or an end of the draws if they do not thin out towards it."""
        if len(self.centres) < _MIN_CELLS:
            return float(np.median(self.values))
        summit = self.summit(self.sharp)
        below = self.values <= summit
        near = below if self.counts[below].sum() < self.counts.sum() / 2 else ~below
        end = self.values[0] if near is below else self.values[-1]
        if end == summit or not near.any():
            return float(summit)
        counts = self.counts[near]
        lean = np.average((self.values[near] - end) / (summit - end), weights=counts) - 0.5
        error = np.sqrt(self.inflation * (counts @ counts) / 12) / counts.sum()
        return float(end if lean < 2 * error else summit)

    def log_density(self) -> np.ndarray:
        """At each distinct draw, falling strictly on both sides of the mode."""
        from scipy.optimize import isotonic_regression

        peak = np.interp(self.mode, self.values, self.scores)
        curve, errors = self.curves[self.choice], self.errors[self.choice]
        # A thin cell at an end may rise above the rest only by what its noise cannot explain.
        doubt = 2 * np.maximum(errors - 2 * errors.min(), 0)
        curve, precision = np.minimum(curve, (curve - doubt).max()), errors**-2
        top = int(np.searchsorted(self.centres, peak))
        sides = [
            isotonic_regression(curve[side], weights=precision[side], increasing=rises).x
            for side, rises in ((slice(top), True), (slice(top, None), False))
            if len(curve[side])
        ]
        heights = np.interp(self.scores, self.centres, np.concatenate(sides))
        return heights - 1e-6 * np.abs(self.scores - peak)


@dataclass(frozen=True)
class Density:
    """The density of a continuous variable at its distinct draws. Call it for other points."""

    values: np.ndarray
    counts: np.ndarray
    heights: np.ndarray
    hill: np.ndarray
    fits: list[HillFit]

    def __call__(self, x: ArrayLike) -> np.ndarray:
        x = np.asarray(x, dtype=float)
        inside = np.logical_or.reduce([(f.values[0] <= x) & (x <= f.values[-1]) for f in self.fits])
        return np.where(inside, np.interp(x, self.values, self.heights), 0.0)


def density(draws: ArrayLike) -> Density:
    """Estimate a density from draws shaped (chain, draw) or (draw,), at least two distinct."""
    draws = np.atleast_2d(np.asarray(draws, dtype=float))
    values, counts = np.unique(draws, return_counts=True)
    if len(values) < 2:
        raise ValueError("A constant has no density.")
    # Repeats are allowed for by their counts. Other correlation is weaker in a short run of
    # values than in the whole sample.
    quartiles = values[np.searchsorted(np.cumsum(counts), np.array([0.25, 0.5, 0.75]) * draws.size)]
    time = correlation_time(np.sign(draws[None] - quartiles[:, None, None]).sum(axis=0)[None])[0]
    inflation = float(np.clip(np.sqrt(time * draws.size / (counts @ counts)), 1, 4))
    fits = [
        HillFit(values[hill.start : hill.stop], counts[hill.start : hill.stop], hill, inflation)
        for hill in hills(values, counts, inflation)
    ]
    heights = np.exp(np.concatenate([fit.log_density() for fit in fits])) / draws.size
    hill = np.arange(len(fits)).repeat([len(fit.values) for fit in fits])
    return Density(values, counts, heights, hill, fits)


def dithered(draws: np.ndarray, found: Support) -> np.ndarray | None:
    """A discrete variable's steps spread over unit cells; None if counting them is enough."""
    assert found.steps is not None
    seen = np.cumsum(found.counts) / draws.size
    low, high = found.steps[np.searchsorted(seen, [0.05, 0.95])]
    if high - low <= 2.5 * _NARROW_STEPS or len(found.values) <= 3 * _NARROW_STEPS:
        return None
    steps = found.steps[np.searchsorted(found.values, draws)]
    # A repeat stays a repeat. The fixed seed makes the answer a function of the draws.
    run = np.cumsum(np.diff(steps, prepend=np.nan) != 0).reshape(draws.shape)
    return steps + np.random.default_rng(0).uniform(-0.5, 0.5, draws.size + 1)[run]


def smoothed_counts(found: Support, smooth: Density) -> tuple[np.ndarray, np.ndarray]:
    """The expected count of each value, and which values keep their own for disagreeing."""
    assert found.steps is not None
    size = found.counts.sum()
    expected = size * np.interp(found.steps, smooth.values, smooth.heights)
    inflation = smooth.fits[0].inflation * (smooth.counts @ smooth.counts) / size
    surprise = 2 * np.abs(np.sqrt(found.counts) - np.sqrt(expected)) / np.sqrt(inflation)
    own = (surprise > 4) & (np.maximum(found.counts, expected) > 0.005 * size)
    return np.where(own, found.counts, expected), own
