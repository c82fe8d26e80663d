"""Many Metropolis chains side by side, for a posterior that no mixture of ellipses covers.

A step is the scaled difference of two earlier states, in a random few coordinates (differential
evolution). Those states are frozen before any draw is kept, so each walker is an ordinary Markov
chain with a symmetric proposal.
"""

import math
from collections.abc import Sequence

import numpy as np

from bayeschoice.sampling.checks import LEAST_ESS
from bayeschoice.sampling.importance import Density
from bayeschoice.sampling.job import Job, Run
from bayeschoice.sampling.modes import Mode
from bayeschoice.sampling.proposal import Proposal

#: In each chain of the trace. Each gives many draws, so that slow mixing shows as autocorrelation.
_WALKERS = 50
_WARM_UP, _FIRST_THINNING = (50, 100, 200, 400, 800), 130
#: Operations that the method may spend, and what a step's bookkeeping costs for each walker.
_OPERATIONS, _OVERHEAD = 4e10, 2500
_STRIDES = np.array([0.1, 0.4, 1.0, 1.0, 1.8])


class Walkers:
    """``awkward`` lists the coordinates that get most of the moves."""

    def __init__(
        self, job: Job, modes: Sequence[Mode], target: Density, awkward: Sequence[int]
    ) -> None:
        self._job, self._target = job, target
        self._awkward = np.isin(np.arange(target.size), awkward)
        count = job.chains * _WALKERS
        self.archive = Proposal.around(modes).draw(8 * count, job.rng)[0].T
        heights = target.log_density(self.archive)
        best = np.argsort(-heights)[: 4 * count : 4]
        self._points, self._heights = self.archive[best], heights[best]

    def walk(self, kept: int, thin: int) -> tuple[np.ndarray, np.ndarray]:
        """The kept points and their log densities, walker by walker."""
        count, size = self._points.shape
        points, heights = np.empty((count, kept, size)), np.empty((count, kept))
        for i in range(kept):
            for _ in range(thin):
                self._step()
            points[:, i], heights[:, i] = self._points, self._heights
            self._job.progress.advance(count * thin)
        return points.reshape(-1, size), heights.ravel()

    def _step(self) -> None:
        rng, (count, size) = self._job.rng, self._points.shape
        on_awkward = rng.random((count, 1)) < 0.75
        moved = (self._awkward == on_awkward) & (rng.random((count, size)) < 0.5)
        first, second = self.archive[rng.integers(len(self.archive), size=(2, count))]
        stride = _STRIDES[rng.integers(len(_STRIDES), size=count)]
        stride = stride * 1.3 / np.sqrt(np.maximum(moved.sum(axis=1), 1))
        offered = self._points + moved * stride[:, None] * (first - second)
        heights = self._target.log_density(offered)
        accepted = heights > self._heights - rng.standard_exponential(count)
        self._points[accepted], self._heights[accepted] = offered[accepted], heights[accepted]


def _steps(job: Job, target: Density) -> float:
    return _OPERATIONS / (target.cost + _OVERHEAD) / (job.chains * _WALKERS)


def affordable(job: Job, target: Density) -> bool:
    return _steps(job, target) > 3 * sum(_WARM_UP)


def run(job: Job, modes: Sequence[Mode], target: Density, awkward: Sequence[int]) -> Run | None:
    """Walk until the checks pass. Every run that falls short is warm-up for a longer one."""
    if job.can_hand_over and not affordable(job, target):
        return None
    job.progress.stage("Differential evolution", "evaluations")
    steps_left = _steps(job, target) - sum(_WARM_UP)
    kept, thin = math.ceil(job.draws / _WALKERS), _FIRST_THINNING
    walkers = Walkers(job, modes, target, awkward)
    for steps in _WARM_UP:
        walkers.archive = walkers.walk(10, steps // 10)[0]
    rows = (np.arange(job.chains)[:, None] * kept * _WALKERS + np.arange(job.draws)).ravel()
    while True:
        points, heights = walkers.walk(kept, thin)
        stats = {"lp": heights[rows], "diverging": np.zeros(len(rows), bool)}
        result = job.checked("differential evolution", target.constrain(points[rows]), stats)
        steps_left -= kept * thin
        thin = int(thin * np.clip(1.6 * LEAST_ESS / max(result.least_ess, 1), 1.5, 4))
        if not result.problems or kept * thin > steps_left:
            return result
        walkers.archive = points
