"""Differential-evolution Metropolis, for posteriors that no importance proposal fits.

An ARMA with more terms than the data need has roots that nearly cancel, anywhere in the disc: its
posterior is a tangle of thin ridges. A walker here steps by the difference between two others, so
its steps take the ridges' shape (ter Braak's DE-MC). Each chain is a separate population, stored
walker after walker, so that R-hat compares independent runs and the ESS sees a walker that sticks.
"""

import math

import numpy as np
from scipy.special import softmax

from bayeschoice.sampling.checks import LEAST_ESS
from bayeschoice.sampling.importance import Adaptation
from bayeschoice.sampling.job import Job, Run

_LEAST_WALKERS, _FIRST_THINNING = 64, 10
_MOST_EVALUATIONS, _MOST_OPERATIONS = 1.2e7, 6e10
#: Multiples of the step that is best for a normal posterior. Ridges need the short ones.
_STEP_SIZES = np.array([0.1, 0.25, 0.5, 0.5, 1.0, 1.0])
_LEAP_SHARE = 0.05


def run(job: Job) -> Run | None:
    """Walk on, with more thinning, until the checks pass. Each round is the next one's warm-up."""
    if not job.modes:
        return None
    job.progress.stage("Ensemble sampling", "evaluations")
    target = job.target
    adaptation = Adaptation(job, job.modes, target)
    adaptation.improve()
    sample, walkers = adaptation.sample, max(_LEAST_WALKERS, 2 * target.size)
    kept = math.ceil(job.draws / walkers)
    budget = min(_MOST_EVALUATIONS, _MOST_OPERATIONS / target.cost) * job.draws / 1000
    budget /= job.chains * walkers * kept  # in units of thinning
    if np.isfinite(sample.log_weights).sum() < job.chains * walkers or budget < 4 * _FIRST_THINNING:
        return None
    shares = np.maximum(softmax(sample.log_weights), 1e-300 * np.isfinite(sample.log_weights))
    chosen = job.rng.choice(len(sample), (job.chains, walkers), replace=False, p=shares)
    chosen = job.rng.permuted(chosen.ravel()).reshape(chosen.shape)
    points, heights = sample.points.T[chosen], sample.log_density[chosen]
    thin = _FIRST_THINNING
    _walk(job, points, heights, kept, 2 * thin)
    while True:
        result = _checked(job, *_walk(job, points, heights, kept, thin))
        budget -= thin
        thin = math.ceil(thin * min(5, max(1.5, (1.5 * LEAST_ESS / max(result.least_ess, 1)) ** 2)))
        if not result.problems or thin > budget:
            return result


def _walk(
    job: Job, points: np.ndarray, heights: np.ndarray, kept: int, thin: int
) -> tuple[np.ndarray, np.ndarray]:
    """Move the walkers in place, and return the kept states, shaped (chain, walker, state, ...)."""
    rng, (chains, walkers, size) = job.rng, points.shape
    half, chain, path = walkers // 2, np.arange(chains)[:, None], []
    for _ in range(kept):
        for sweep in range(2 * thin):
            # One half moves while the other, which lends the differences, stands still.
            moving, start = (slice(half), half) if sweep % 2 else (slice(half, None), 0)
            first = rng.integers(half, size=(chains, half))
            second = (first + rng.integers(1, half, first.shape)) % half
            lengths = rng.choice(_STEP_SIZES, first.shape) * 2.38 / np.sqrt(2 * size)
            lengths[rng.random(first.shape) < _LEAP_SHARE] = 1  # from one mode to another
            steps = points[chain, start + first] - points[chain, start + second]
            steps *= lengths[..., None] * rng.uniform(0.99, 1.01, steps.shape)
            offered = points[:, moving] + steps
            reached = job.target.log_density(offered)
            accepted = reached + rng.standard_exponential(first.shape) > heights[:, moving]
            points[:, moving][accepted] = offered[accepted]
            heights[:, moving][accepted] = reached[accepted]
        job.progress.advance(thin * heights.size)
        path.append((points.copy(), heights.copy()))
    states, densities = zip(*path, strict=True)
    return np.stack(states, axis=2), np.stack(densities, axis=2)


def _checked(job: Job, states: np.ndarray, densities: np.ndarray) -> Run:
    size = job.target.size
    rows = states.reshape(job.chains, -1, size)[:, : job.draws].reshape(-1, size)
    stats = {
        "lp": densities.reshape(job.chains, -1)[:, : job.draws].ravel(),
        "diverging": np.zeros(len(rows), bool),
    }
    return job.checked("ensemble", job.target.constrain(rows), stats)
