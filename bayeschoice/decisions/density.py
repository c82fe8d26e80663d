"""A density estimate that needs no bounds, no scale and no light tails.

The draws are cut at their valleys, and each hill is smoothed by itself. A discrete variable with
many values is spread over unit cells first.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from .smoothing import HillFit
from .support import Support, support
from .valleys import hills

_NARROW_STEPS = 4


@dataclass(frozen=True)
class Density:
    """The density of a continuous variable at its distinct draws. Call it for other points."""

    found: Support
    fits: list[HillFit]

    @cached_property
    def heights(self) -> np.ndarray:
        logs = np.concatenate([fit.log_density() for fit in self.fits])
        return np.exp(logs) / self.found.draws.size

    @property
    def hill(self) -> np.ndarray:
        """The number of the hill that each distinct draw is on."""
        return np.arange(len(self.fits)).repeat([len(fit.values) for fit in self.fits])

    def __call__(self, x: ArrayLike) -> np.ndarray:
        x = np.asarray(x, dtype=float)
        inside = np.logical_or.reduce([(f.values[0] <= x) & (x <= f.values[-1]) for f in self.fits])
        return np.where(inside, np.interp(x, self.found.values, self.heights), 0.0)


def density(found: Support) -> Density:
    """Estimate a density from draws of which at least two are distinct."""
    values, counts = found.values, found.counts
    # Repeats are allowed for by their counts. Other correlation is weaker in a short run of
    # values than in the whole sample.
    inflation = min(max(float(found.time * found.draws.size / (counts @ counts)) ** 0.5, 1), 4)
    fits = [
        HillFit(values[hill.start : hill.stop], counts[hill.start : hill.stop], hill, inflation)
        for hill in hills(values, counts, inflation)
    ]
    return Density(found, fits)


def without_atoms(found: Support) -> Support:
    """The continuous part of a variable that also has values with probabilities of their own."""
    if not found.atoms.any():
        return found
    return support(found.draws[~np.isin(found.draws, found.values[found.atoms])][None])


def density_of_steps(found: Support) -> Density | None:
    """That of a discrete variable's steps spread over unit cells; None if counting is enough."""
    assert found.steps is not None
    draws = found.draws
    seen = np.cumsum(found.counts) / draws.size
    low, high = found.steps[np.searchsorted(seen, [0.05, 0.95])]
    if high - low <= 2.5 * _NARROW_STEPS or len(found.values) <= 3 * _NARROW_STEPS:
        return None
    steps = found.steps[np.searchsorted(found.values, draws)]
    # A repeat stays a repeat. The fixed seed makes the answer a function of the draws.
    run = np.cumsum(np.diff(steps, prepend=np.nan) != 0).reshape(draws.shape)
    noise = np.random.default_rng(0).uniform(-0.5, 0.5, draws.size + 1)
    return density(support(steps + noise[run]))


def smoothed_counts(found: Support, smooth: Density) -> tuple[np.ndarray, np.ndarray]:
    """The expected count of each value, and which values keep their own for disagreeing."""
    assert found.steps is not None
    size = found.counts.sum()
    expected = size * np.interp(found.steps, smooth.found.values, smooth.heights)
    inflation = smooth.fits[0].inflation * (smooth.found.counts @ smooth.found.counts) / size
    surprise = 2 * np.abs(np.sqrt(found.counts) - np.sqrt(expected)) / np.sqrt(inflation)
    own = (surprise > 4) & (np.maximum(found.counts, expected) > 0.005 * size)
    return np.where(own, found.counts, expected), own
