"""Two estimators of the integral of a density: importance sampling and bridge sampling."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit

from bayeschoice.convergence import ess
from bayeschoice.sampling.driver import best_run
from bayeschoice.sampling.evidence.symmetry import Labellings
from bayeschoice.sampling.importance import MOST_PARETO_K, Adaptation, weights_pareto_k
from bayeschoice.sampling.job import Job
from bayeschoice.sampling.proposal import Proposal, Skew

#: The largest standard error of a log evidence that passes without a warning.
MOST_ERROR = 0.01
_LEAST_POINTS, _MOST_ROUNDS = 4000, 6
#: Up to this many points, importance sampling aims at half the error that it is allowed.
_CHEAP_POINTS = 100_000
_MOST_BRIDGES, _MOST_DRAWS, _MOST_STORED_VALUES = 3, 25_000, 3e7
_MANY, _HOPELESS = 24, 0.02
_MIXTURE_DIMENSIONS, _ELLIPSES = 30, 4
_SHRINKAGES = (1e-10, 1e-4, 0.01, 0.05, 0.2, 0.5, 0.8, 1.0)


@dataclass(frozen=True)
class Integral:
    """A log integral, its standard error, and the checks that it failed."""

    log: float
    error: float
    method: str
    problems: Sequence[str] = ()

    def passes(self, most_error: float) -> bool:
        return not self.problems and self.error <= most_error


def by_importance(job: Job, view: Labellings, most_error: float) -> Integral:
    """The mean weight of fresh points from an adapted proposal.

    The points that the proposal was chosen on are left out: they look better than it is.
    """
    job.progress.stage("Importance sampling", "evaluations")
    adaptation = Adaptation(job, view.modes, view)
    if job.can_hand_over and view.size > _MANY and job.standing.own_methods():
        adaptation.refit()
        # Further refits would cost more than the family's draws, and seldom succeed.
        if adaptation.sample.efficiency < _HOPELESS:
            return Integral(math.nan, math.inf, "importance", ["no proposal fits"])
    adaptation.improve()
    found = Integral(math.nan, math.inf, "importance", ["no point had a positive density"])
    sample = None
    for _ in range(_MOST_ROUNDS):
        if not (efficiency := adaptation.sample.efficiency):
            break
        have = len(sample) if sample else 0
        needed = (1 / efficiency - 1) / most_error**2
        if needed > 2 * (adaptation.budget + have) and job.can_hand_over:
            break
        wanted = max(_LEAST_POINTS, 1.5 * needed, min(4 * needed, _CHEAP_POINTS), 1.3 * have)
        count = min(wanted - have, max(adaptation.budget, 0 if have else _LEAST_POINTS))
        if count < 1:
            break
        adaptation.sample = sample = adaptation.draw(math.ceil(count), onto=sample)
        found = _mean_weight(sample.log_weights)
        if found.passes(most_error):
            break
        if found.problems and adaptation.refit():
            adaptation.improve()
            sample = None
    return found


def _mean_weight(log_weights: np.ndarray) -> Integral:
    top = log_weights.max()
    weights = np.exp(log_weights - top)
    error = weights.std() / weights.mean() / math.sqrt(len(weights))
    k = weights_pareto_k(weights)
    problems = [f"the importance weights have Pareto k {k:.2f}"] if k > MOST_PARETO_K else []
    return Integral(top + math.log(weights.mean()), error, "importance", problems)


def by_bridge(job: Job, view: Labellings, most_error: float) -> Integral:
    """Meng and Wong's optimal bridge, from posterior draws to a proposal fitted to other draws."""
    size, draws, earlier = view.size, job.draws, None
    most_draws = min(_MOST_DRAWS, int(_MOST_STORED_VALUES / (job.chains * size)))
    for _ in range(_MOST_BRIDGES):
        run = best_run(Job(job.model, job.rng, job.progress, draws, job.chains), "auto")
        job.progress.stage("Bridge sampling")
        points = view.folded(view.target.unconstrain(run.values)).reshape(job.chains, draws, size)
        if not np.isfinite(points).all():
            return Integral(math.nan, math.inf, "bridge", ["some draws lie on a boundary"])
        if earlier is None:
            earlier, points = np.split(points, 2, axis=1)
        else:  # a longer run can spare some of its draws for a better proposal
            earlier = np.concatenate([earlier, points[:, : draws // 4]], axis=1)
            points = points[:, draws // 4 :]
        proposal = _fitted(earlier.reshape(-1, size).T)
        log, error = _bridge(view, proposal, points, job.rng)
        found = Integral(log, error, "bridge", [f"in sampling, {each}" for each in run.problems])
        if found.problems or error <= most_error or draws >= most_draws:
            break
        earlier = np.concatenate([earlier, points], axis=1)
        wanted = points.shape[1] * 2 * min(error / most_error, 10) ** 2
        draws = min(math.ceil(max(wanted, 2 * draws)), most_draws)
    return found


def _fitted(points: np.ndarray) -> Proposal:
    """A proposal for draws shaped (size, count), with the shrinkage that suits held-out ones."""
    size, count = points.shape
    weights = np.full(count, 1 / count)
    skew = Skew.fit(points, weights)
    z = skew.invert(points)

    def ellipse(mean: np.ndarray, covariance: np.ndarray, shrinkage: float) -> Proposal:
        shrunk = (1 - shrinkage) * covariance + shrinkage * np.diag(np.diag(covariance))
        return Proposal(np.ones(1), mean[None], np.linalg.cholesky(shrunk)[None], skew)

    def moments(part: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return part.mean(axis=1), np.atleast_2d(np.cov(part))

    cut = count - min(count // 4, 2000)
    trained, held_out = moments(z[:, :cut]), points[:, cut:]
    best = max(_SHRINKAGES, key=lambda s: ellipse(*trained, s).log_density(held_out).mean())
    proposal = ellipse(*moments(z), best)
    for _ in range(_ELLIPSES - 1 if size <= _MIXTURE_DIMENSIONS else 0):
        # The new ellipse is seeded at the point of greatest weight: the worst-covered one.
        nudged = weights * (1 + 1e-9 * (np.arange(count) == proposal.log_density(points).argmin()))
        proposal = proposal.refit(points, nudged / nudged.sum(), grow=True)
    return proposal


def _bridge(
    view: Labellings, proposal: Proposal, draws: np.ndarray, rng: np.random.Generator
) -> tuple[float, float]:
    """The log integral and its error, from draws shaped (chain, draw, size)."""
    chains, length, _ = draws.shape
    own = np.array([view.log_density(chain) - proposal.log_density(chain.T) for chain in draws])
    batches = (proposal.draw(length, rng) for _ in range(4 * chains))
    proposed = np.concatenate([view.log_density(points.T) - density for points, density in batches])
    if not np.isfinite(proposed).any() or not np.isfinite(own).all():
        return math.nan, math.inf
    effective = min(float(ess(own[..., None])[0]), own.size)
    odds = math.log(effective / len(proposed))

    def shares(log: float) -> tuple[np.ndarray, np.ndarray]:
        """How probable it is, at each point, that it came from the other distribution."""
        return expit(proposed - log + odds), expit(log - own - odds)

    def imbalance(log: float) -> float:
        first, second = shares(log)
        return first.sum() - effective * second.mean()

    ends = min(own.min(), proposed.max()) - 50, max(own.max(), proposed.max()) + 50
    log = brentq(imbalance, *ends, xtol=1e-8, maxiter=2000)
    first, second = shares(log)
    # Fruehwirth-Schnatter's relative variance, with the chains' autocorrelation.
    with np.errstate(invalid="ignore", divide="ignore"):
        variance = first.var() / first.mean() ** 2 / len(first)
        variance += second.var() / second.mean() ** 2 / ess(second[..., None])[0]
    return log, math.sqrt(variance) if np.isfinite(variance) else math.inf
