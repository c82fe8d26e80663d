"""Arrays of mixture parameters, and the data in the standard units that the samplers work in."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from bayeschoice.blocks import blocks

NAMES = ("weights", "mu", "sigma")
#: exp is slow where it underflows, and a term this far below the largest adds nothing.
_FAINT = -300.0
_DEFAULT_WIDTH = 2.5


class Components(NamedTuple):
    """Many values of a mixture's parameters, each array shaped (draw, component)."""

    weights: np.ndarray
    mu: np.ndarray
    sigma: np.ndarray

    @classmethod
    def of(cls, values: Mapping[Any, Any]) -> "Components":
        """From arrays that lead with draws, or chains and draws. ``sigma`` may be shared."""
        weights, mu, sigma = (np.asarray(values[name], float) for name in NAMES)
        mu = mu.reshape(-1, mu.shape[-1])
        sigma = np.broadcast_to(sigma.reshape(len(mu), -1), mu.shape)
        return cls(weights.reshape(mu.shape), mu, sigma)

    @property
    def draws(self) -> int:
        return len(self.mu)

    @property
    def k(self) -> int:
        return self.mu.shape[1]

    def take(self, rows: Any) -> "Components":
        return Components(*(array[rows] for array in self))

    def thinned(self, most: int) -> "Components":
        count = min(most, self.draws)
        return self.take(np.arange(count) * self.draws // count)

    def permuted(self, order: np.ndarray) -> "Components":
        return Components(*(np.take_along_axis(array, order, 1) for array in self))

    def densities(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Memberships shaped (component, draw, point), and the log density at (draw, point)."""
        terms, top = self._scaled_terms(points)
        total = terms.sum(axis=0)
        terms /= total
        return terms, top + np.log(total)

    def log_density(self, points: np.ndarray) -> np.ndarray:
        """The mixture's log density, shaped (draw, point)."""
        result = np.empty((self.draws, len(points)))
        for rows in blocks(self.draws, self.k * len(points)):
            terms, top = self.take(rows)._scaled_terms(points)
            result[rows] = top + np.log(terms.sum(axis=0))
        return result

    def _scaled_terms(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each weighted density over the largest, and the log of the largest."""
        with np.errstate(all="ignore"):
            terms = np.subtract(points, self.mu.T[..., None], order="C")
            terms *= np.sqrt(0.5) / self.sigma.T[..., None]
            np.square(terms, out=terms)
            heights = np.log(self.weights) - np.log(self.sigma * np.sqrt(2 * np.pi))
            np.subtract(heights.T[..., None], terms, out=terms)
            top = terms.max(axis=0)
            terms -= top
            return np.exp(np.maximum(terms, _FAINT, out=terms), out=terms), top


@dataclass(frozen=True)
class Observations:
    """The sorted distinct values of (y - centre) / spread, and how often each occurs."""

    centre: float
    spread: float
    values: np.ndarray
    counts: np.ndarray

    @classmethod
    def of(cls, y: np.ndarray) -> "Observations":
        distinct, counts = np.unique(y, return_counts=True)
        shifted = distinct - distinct[len(distinct) // 2]
        centre = float(distinct[len(distinct) // 2] + np.average(shifted, weights=counts))
        gaps = distinct - centre
        # A small, distant group must lie within reach of the default priors.
        reach = np.abs(gaps).max() / _DEFAULT_WIDTH
        spread = float(max(np.sqrt(np.average(gaps**2, weights=counts)), reach)) or 1.0
        return cls(centre, spread, gaps / spread, counts)

    @property
    def size(self) -> int:
        return int(self.counts.sum())

    def standardised(self, components: Components) -> Components:
        weights, mu, sigma = components
        return Components(weights, (mu - self.centre) / self.spread, sigma / self.spread)

    def in_data_units(self, components: Components) -> Components:
        weights, mu, sigma = components
        return Components(weights, self.centre + self.spread * mu, self.spread * sigma)

    def quantiles(self, levels: np.ndarray) -> np.ndarray:
        return self.values[np.searchsorted(np.cumsum(self.counts), levels * self.size)]

    def bin_starts(self, most: int) -> np.ndarray:
        """Where each of at most ``most`` bins starts. None is crowded, and none is wide."""
        if len(self.values) <= most:
            return np.arange(len(self.values))
        levels = np.arange(most // 2) / (most // 2)
        even = self.values[0] + levels * np.ptp(self.values)
        return np.unique(np.searchsorted(self.values, np.append(even, self.quantiles(levels))))

    def binned(self, most: int) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the count of each bin."""
        starts = self.bin_starts(most)
        counts = np.add.reduceat(self.counts, starts)
        return np.add.reduceat(self.values * self.counts, starts) / counts, counts
