"""Hamiltonian Monte Carlo for many walkers at once, on a gradient that takes batches.

Walkers share their tuning during the warm-up, and are independent after it. A chain is stored
walker after walker, so that the ESS sees a walker that sticks. The gradient only decides the speed:
every move is accepted or refused on the density itself.
"""

import math
from dataclasses import dataclass

import numpy as np

from bayeschoice.sampling.importance import Density
from bayeschoice.sampling.job import Job, Run
from bayeschoice.sampling.modes import Mode

from .climb import Gradient

#: The metric is a dense matrix, and its factors take size^3 operations.
MOST_DIMENSIONS = 1000
_WALKERS = 128
#: Moves between refits of the metric.
_WINDOWS = (6, 8, 12)
#: A divergence sends the walkers back to warm up for the next of these.
_ACCEPTANCE = (0.85, 0.95, 0.99)
#: The length of a trajectory, for a standard normal: a little over a quarter of its orbit.
_DURATION = 1.8
_MOST_LEAPS, _DIVERGENT_ENERGY = 100, 1000.0
#: A further round must fit within these: gradients, and operations for them.
_MOST_GRADIENTS, _MOST_OPERATIONS = 4e6, 2e10


def run(job: Job, target: Density, gradient: Gradient, cost: float, mode: Mode) -> Run:
    """Walk on until the checks pass. ``cost`` is that of the gradient at one point."""
    job.progress.stage("Hamiltonian Monte Carlo", "gradients")
    walkers = _Walkers(job, target, gradient, mode)
    for moves in _WINDOWS:
        walkers.refit(walkers.tune(moves, _ACCEPTANCE[0]))
    kept = 2 * math.ceil(job.chains * job.draws / walkers.count / 2)
    budget = min(_MOST_GRADIENTS, _MOST_OPERATIONS / cost)
    for acceptance in _ACCEPTANCE:
        walkers.tune(_WINDOWS[0], acceptance)
        thin, states = 1, walkers.walk(kept, 1)
        while True:
            result = _checked(job, target, states)
            diverged = result.stats["diverging"].any()
            further = walkers.count * walkers.leaps * kept * thin
            if not result.problems or walkers.gradients + further > budget:
                return result
            if diverged:
                break
            thin *= 2
            states = states[1::2] + walkers.walk(kept // 2, thin)
    return result


@dataclass(frozen=True)
class _State:
    """Of all walkers. ``diverging`` covers the moves since the last state that was kept."""

    points: np.ndarray
    lp: np.ndarray
    acceptance_rate: np.ndarray
    diverging: np.ndarray


def _checked(job: Job, target: Density, states: list[_State]) -> Run:
    fields = {}
    for name in vars(states[0]):
        values = np.stack([getattr(state, name) for state in states], axis=1)
        chains = values.reshape(job.chains, -1, *values.shape[2:])
        fields[name] = np.concatenate(chains[:, : job.draws])
    return job.checked("hmc", target.constrain(fields.pop("points")), fields)


class _Walkers:
    """The metric is ``factor @ factor.T``, a guess at the posterior's covariance."""

    def __init__(self, job: Job, target: Density, gradient: Gradient, mode: Mode) -> None:
        self._job, self._target, self._gradient = job, target, gradient
        self.count, self.gradients = job.chains * math.ceil(_WALKERS / job.chains), 0
        self._factor, self._step = np.linalg.cholesky(mode.covariance), target.size**-0.25
        offsets = job.rng.standard_normal((self.count, target.size)) @ self._factor.T
        # A walker that began far up a steep wall would never leave it.
        for _ in range(30):
            self._points = mode.point + offsets
            self._heights = target.log_density(self._points)
            if not (low := self._heights < mode.height - target.size - 5).any():
                break
            offsets[low] *= 0.7
        self._slopes = gradient(self._points)

    @property
    def leaps(self) -> int:
        return min(math.ceil(_DURATION / self._step), _MOST_LEAPS)

    def tune(self, moves: int, acceptance: float) -> np.ndarray:
        """Bring the step towards this rate of acceptance, and return the later points visited."""
        visited = []
        for _ in range(moves):
            rates, _ = self._move()
            # The rate of refusals grows like the square of the step; this goes part of the way.
            ratio = (1 - acceptance) / max(1 - rates.mean(), 1e-4)
            self._step *= np.clip(ratio**0.3, 0.5, 1.3)
            visited.append(self._points)
        return np.concatenate(visited[moves // 3 :])

    def refit(self, points: np.ndarray) -> None:
        """Correct the metric. Few points cannot tell every correlation, so those are shrunk."""
        whitened = np.linalg.solve(self._factor, (points - points.mean(axis=0)).T)
        size, count = whitened.shape
        covariance = whitened @ whitened.T / count
        variances = np.diag(np.diag(covariance) + 1e-12)
        covariance += 4 * size / (count + 4 * size) * (variances - covariance)
        self._factor = self._factor @ np.linalg.cholesky(covariance)

    def walk(self, kept: int, thin: int) -> list[_State]:
        states = []
        for _ in range(kept):
            rates, diverged = np.mean([self._move() for _ in range(thin)], axis=0)
            states.append(_State(self._points, self._heights, rates, diverged > 0))
        return states

    @np.errstate(all="ignore")  # a wild trajectory is only refused
    def _move(self) -> tuple[np.ndarray, np.ndarray]:
        """One trajectory for each walker: its chance of acceptance, and whether it diverged."""
        rng, factor, points, slopes = self._job.rng, self._factor, self._points, self._slopes
        step = self._step * rng.uniform(0.5, 1.5, (self.count, 1))
        momenta = rng.standard_normal(points.shape)
        energy = (momenta**2).sum(axis=1) / 2 - self._heights
        for leap in range(self.leaps):
            momenta += (step if leap else step / 2) * (slopes @ factor)
            points = points + (step * momenta) @ factor.T
            slopes = self._gradient(points)
            self._job.progress.advance(self.count)
        self.gradients += self.leaps * self.count
        momenta += step / 2 * (slopes @ factor)
        heights = self._target.log_density(points)
        error = np.nan_to_num((momenta**2).sum(axis=1) / 2 - heights - energy, nan=np.inf)
        accepted = error < rng.standard_exponential(self.count)
        self._points = np.where(accepted[:, None], points, self._points)
        self._slopes = np.where(accepted[:, None], slopes, self._slopes)
        self._heights = np.where(accepted, heights, self._heights)
        return np.exp(-error.clip(0)), error > _DIVERGENT_ENERGY
