"""Differential-evolution Metropolis, for posteriors that no importance proposal fits.

A walker steps by the difference between two others, so its steps take the shape of whatever ridges
the posterior has (ter Braak's DE-MC). Each chain is a separate population, stored walker after
walker, so that R-hat compares independent runs and the ESS sees a walker that sticks.
"""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import softmax

from bayeschoice.sampling.checks import LEAST_ESS
from bayeschoice.sampling.importance import Adaptation, Density
from bayeschoice.sampling.job import Job, Run
from bayeschoice.sampling.modes import Mode

_LEAST_WALKERS, _FIRST_THINNING = 64, 10
_MOST_EVALUATIONS, _MOST_OPERATIONS = 1.2e7, 6e10
#: Multiples of the step that is best for a normal posterior. Ridges need the short ones.
_STEP_SIZES = np.array([0.1, 0.25, 0.5, 0.5, 1.0, 1.0])
_LEAP_SHARE, _AWKWARD_SHARE = 0.05, 0.75


def run(
    job: Job,
    modes: Sequence[Mode] | None = None,
    target: Density | None = None,
    awkward: Sequence[int] = (),
) -> Run | None:
    """Walk on, with more thinning, until the checks pass. Each round is the next one's warm-up.

    If ``awkward`` lists coordinates, a step moves a few at a time, and mostly those.
    """
    modes, target = modes or job.modes, target or job.target
    if not modes or (job.can_hand_over and not affordable(target)):
        return None
    job.progress.stage("Ensemble sampling", "evaluations")
    adaptation = Adaptation(job, modes, target)
    adaptation.improve()
    sample, walkers = adaptation.sample, max(_LEAST_WALKERS, 2 * target.size)
    possible = np.isfinite(sample.log_weights)
    if possible.sum() < job.chains * walkers:
        return None
    shares = np.maximum(softmax(sample.log_weights), 1e-300 * possible)
    chosen = job.rng.choice(len(sample), job.chains * walkers, replace=False, p=shares)
    chosen = job.rng.permuted(chosen).reshape(job.chains, walkers)
    ensemble = _Ensemble(job, target, sample.points.T[chosen], sample.log_density[chosen], awkward)
    kept, budget = math.ceil(job.draws / walkers), _total_thinning(target)
    thin = _FIRST_THINNING * (3 if len(awkward) else 1)  # partial steps go less far
    ensemble.walk(kept, 2 * thin)
    while True:
        states, densities = (x[:, : job.draws] for x in ensemble.walk(kept, thin))
        stats = {"lp": densities.ravel(), "diverging": np.zeros(densities.size, bool)}
        result = job.checked("ensemble", target.constrain(states.reshape(-1, target.size)), stats)
        budget -= thin
        thin = math.ceil(thin * min(5, max(1.5, (1.5 * LEAST_ESS / max(result.least_ess, 1)) ** 2)))
        if not result.problems or thin > budget:
            return result


def affordable(target: Density) -> bool:
    return _total_thinning(target) >= 4 * _FIRST_THINNING


def _total_thinning(target: Density) -> float:
    """The effort allowed, as steps for each draw of a trace of the default size."""
    return min(_MOST_EVALUATIONS, _MOST_OPERATIONS / target.cost) / 4000


class _Ensemble:
    """Walkers shaped (chain, walker, size), with their log densities."""

    def __init__(
        self,
        job: Job,
        target: Density,
        points: np.ndarray,
        heights: np.ndarray,
        awkward: Sequence[int],
    ) -> None:
        self._job, self._target, self._points, self._heights = job, target, points, heights
        self._awkward = np.isin(np.arange(target.size), awkward)

    def walk(self, kept: int, thin: int) -> tuple[np.ndarray, np.ndarray]:
        """The kept states and their log densities, each chain's walkers one after another."""
        chains, walkers, size = self._points.shape
        states = np.empty((chains, walkers, kept, size))
        densities = np.empty((chains, walkers, kept))
        halves = slice(walkers // 2), slice(walkers // 2, None)
        for i in range(kept):
            for _ in range(thin):
                self._move(*halves)
                self._move(*reversed(halves))
            states[:, :, i], densities[:, :, i] = self._points, self._heights
            self._job.progress.advance(thin * chains * walkers)
        return states.reshape(chains, -1, size), densities.reshape(chains, -1)

    def _move(self, moving: slice, still: slice) -> None:
        """Move one half, while the other, which lends the differences, stands still."""
        rng, points, heights = self._job.rng, self._points[:, moving], self._heights[:, moving]
        chains, half, size = points.shape
        lenders, chain = self._points[:, still], np.arange(chains)[:, None]
        first = rng.integers(half, size=heights.shape)
        second = (first + rng.integers(1, half, first.shape)) % half
        moved = np.ones(size, bool)
        if self._awkward.any():
            side = rng.random((chains, half, 1)) < _AWKWARD_SHARE
            moved = (self._awkward == side) & (rng.random(points.shape) < 0.5)
        lengths = rng.choice(_STEP_SIZES, first.shape) * 2.38 / np.sqrt(2 * moved.sum(-1).clip(1))
        lengths[rng.random(first.shape) < _LEAP_SHARE] = 1  # from one mode to another
        steps = (lenders[chain, first] - lenders[chain, second]) * moved * lengths[..., None]
        offered = points + steps * rng.uniform(0.99, 1.01, steps.shape)
        reached = self._target.log_density(offered.reshape(-1, size)).reshape(heights.shape)
        accepted = reached + rng.standard_exponential(first.shape) > heights
        points[accepted], heights[accepted] = offered[accepted], reached[accepted]
