"""Sample a model with spike-and-slab priors, by jumps between each spike and its slab.

A sampler that only follows the density can miss a spike that holds a few percent of the mass.
Here many short Metropolis-Hastings chains run side by side, and each tries every jump in turn.
A normal approximation to the posterior without spikes shapes the proposals, and so decides the
speed alone.
"""

import math

import numpy as np
from scipy import special

from bayeschoice.sampling.checks import LEAST_ESS
from bayeschoice.sampling.job import MOST_BATCH_DIMENSIONS, Job, Run
from bayeschoice.sampling.modes import find_modes
from bayeschoice.sampling.spike_space import SpikeSpace, has_spikes

#: Few enough that chains which do not mix fail the check on the ESS.
_WALKERS = 200
_NU = 5.0
#: Below 1, or a jump that always succeeds would make the chains periodic.
_JUMP_CHANCE = 0.8
_CORRELATIONS = np.array([0, 0, 0.5, 0.8, 0.95])
_WARM_SWEEPS, _MOST_THINNING, _OPERATIONS = 12, 64, 1e11


class _Walkers:
    """The chains, and the normal approximation that guides them."""

    def __init__(self, job: Job, space: SpikeSpace) -> None:
        self._job, self._space, self._rng = job, space, job.rng
        starts = space.opened(job.starts(space.target), job.rng)
        modes = find_modes(space.log_density, starts, 1.5e9 / space.target.cost)
        heights = np.array([mode.height for mode in modes])
        # Each mode that matters gets its share of chains, so that a failure to mix shows.
        kept = [mode for mode in modes if mode.height > heights.max() - 8]
        self.points = np.array([kept[i % len(kept)].point for i in range(_WALKERS)])
        self.free = np.ones(self.points.shape, bool)
        self._density = space.log_density(self.points)
        best = modes[heights.argmax()]
        self._approximate(best.point, best.covariance)
        size = space.target.size
        for _ in range(3):
            seen = np.concatenate([self._wander() for _ in range(10 + size // 2)][5:])
            earlier = np.linalg.inv(self._precision) * np.outer(self._sd, self._sd)
            covariance = np.atleast_2d(np.cov(seen.T))
            # A poor approximation leaves chains where they are, so it is shrunk and tried again.
            self._approximate(seen.mean(axis=0), covariance + 1e-4 * earlier)

    def _approximate(self, mean: np.ndarray, covariance: np.ndarray) -> None:
        self._mean, self._sd = mean, np.sqrt(np.diag(covariance))
        correlation = covariance / np.outer(self._sd, self._sd)
        self._precision = np.linalg.inv(correlation + 1e-12 * np.eye(len(mean)))

    def _among(self, free: np.ndarray) -> np.ndarray:
        """Each chain's precision of its free coordinates, padded with the identity."""
        return np.where(free[:, None] & free[..., None], self._precision, np.eye(free.shape[1]))

    def _accept(self, points: np.ndarray, free: np.ndarray, log_ratio: np.ndarray) -> None:
        density = self._space.log_density(points, free)
        taken = density - self._density + log_ratio > -self._rng.standard_exponential(_WALKERS)
        self.points = np.where(taken[:, None], points, self.points)
        self.free = np.where(taken[:, None], free, self.free)
        self._density = np.where(taken, density, self._density)
        self._job.progress.advance(_WALKERS)

    def _wander(self) -> np.ndarray:
        """Move the free coordinates: about a Student approximation, then by a random walk."""
        rng, free, size = self._rng, self.free, self.free.sum(axis=1)
        inverse_root = np.linalg.inv(np.linalg.cholesky(self._among(free)))

        def whitened() -> np.ndarray:
            pull = (self.points - self._mean) / self._sd @ self._precision * free
            return np.einsum("kij,kj->ki", inverse_root, pull)

        def moved(step: np.ndarray) -> np.ndarray:
            return self.points + np.einsum("kji,kj->ki", inverse_root, step) * self._sd * free

        for _ in range(2):
            old, rho = whitened(), rng.choice(_CORRELATIONS, (_WALKERS, 1))
            distance = _NU + (old**2).sum(axis=1)
            scale = np.sqrt(distance / rng.chisquare(_NU + size))[:, None]
            new = rho * old + np.sqrt(1 - rho**2) * scale * rng.standard_normal(old.shape) * free
            log_ratio = (_NU + size) / 2 * np.log((_NU + (new**2).sum(axis=1)) / distance)
            self._accept(moved(new - old), free, log_ratio)
        length = np.exp(rng.uniform(-2.5, 1.5, _WALKERS)) / np.sqrt(np.maximum(size, 1))
        self._accept(moved(length[:, None] * rng.standard_normal(free.shape)), free, 0 * length)
        return self.points

    def _jump(self, index: int, at: float, narrowness: float) -> None:
        """Redraw one coordinate, mostly across to its other state, and move the rest to suit."""
        rng, was_free, others = self._rng, self.free[:, index], self.free.copy()
        is_free = was_free ^ (rng.random(_WALKERS) < _JUMP_CHANCE)
        others[:, index] = False
        link = self._precision[index] * others
        direction = -np.linalg.solve(self._among(others), link[..., None])[..., 0]
        direction[:, index] = 1
        pull = direction @ self._precision
        scores, sd = (self.points - self._mean) / self._sd, self._sd[index]
        value = self.points[:, index]
        centre = value - sd * (pull * scores).sum(axis=1) / pull[:, index]
        width = sd / np.sqrt(pull[:, index])
        share = narrowness**2 / (narrowness**2 + width**2)
        slab, spike = (centre, width), (at + share * (centre - at), np.sqrt(share) * width)
        onward, back = (np.where(free, slab, spike) for free in (is_free, was_free))
        landing = onward[0] + onward[1] * rng.standard_t(_NU, _WALKERS)
        points = self.points + ((landing - value) / sd)[:, None] * direction * self._sd
        points[:, index], others[:, index] = landing, is_free
        self._accept(points, others, _log_student(value, *back) - _log_student(landing, *onward))

    def sweep(self, count: int) -> None:
        for _ in range(count):
            for spike in self._space.spikes:
                self._jump(*spike)
            self._wander()


def _log_student(x: np.ndarray, centre: np.ndarray, width: np.ndarray) -> np.ndarray:
    """At width 0 it is a point mass, with probability 1."""
    scale = np.where(width > 0, width, 1) * math.sqrt(_NU)
    density = -(_NU + 1) / 2 * np.log1p(((x - centre) / scale) ** 2) - np.log(scale)
    return np.where(width > 0, density - special.betaln(0.5, _NU / 2), 0)


def run(job: Job) -> Run | None:
    """None unless the model has spikes and can be evaluated in batches."""
    if not has_spikes(job.model) or job.target.size > MOST_BATCH_DIMENSIONS:
        return None
    job.progress.stage("Jumping between spikes and slabs", "evaluations")
    space = SpikeSpace(job)
    walkers, total, thin = _Walkers(job, space), job.chains * job.draws, 2
    length, size = math.ceil(total / _WALKERS), space.target.size
    sweep_cost = _WALKERS * (len(space.spikes) + 3) * (space.target.cost + size**3 / 3 + 2000)
    while True:
        walkers.sweep(_WARM_SWEEPS * thin)
        states = []
        for _ in range(length):
            walkers.sweep(thin)
            states.append((walkers.points, walkers.free))
        # Each chain of the trace is a row of walkers, one after another.
        points, free = (np.stack(x, 1).reshape(-1, size)[:total] for x in zip(*states, strict=True))
        inside = job.rng.uniform(-1, 1, (total, len(space.spiked)))
        sides = np.where(free[:, space.spiked], space.sides(points, free), inside)
        values = space.target.constrain(space.coordinates(points, sides)[0])
        result = job.checked("jumps", values, {"diverging": np.zeros(total, bool)})
        thin *= 2 if result.least_ess > LEAST_ESS / 2 else 4
        if not result.problems or thin > _MOST_THINNING or 32 * thin * sweep_cost > _OPERATIONS:
            return result
