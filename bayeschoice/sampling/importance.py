"""The compile-free method: adaptive importance sampling, then independence Metropolis-Hastings.

The proposal only decides the speed. The chains have the exact posterior as their stationary law.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Protocol

import numpy as np

from bayeschoice.convergence import pareto_k
from bayeschoice.family import Values
from bayeschoice.sampling.checks import LEAST_ESS
from bayeschoice.sampling.job import Job, Run
from bayeschoice.sampling.modes import Mode
from bayeschoice.sampling.proposal import Proposal

MOST_PARETO_K = 0.7
_MODEST_WEIGHT, _HILL_WEIGHTS = 20, 20
#: Operations that the method may spend: roughly what compiling NUTS costs.
_OPERATIONS = 6e9
_LEAST_EVALUATIONS, _MOST_STORED_VALUES = 40_000, 2e7
_MOST_ELLIPSES, _MOST_REFITS, _MOST_CHECKS = 8, 16, 5
_GOOD_EFFICIENCY = 0.6
#: Thinning aims at this multiple of the ESS that the checks require.
_MARGIN = 2.2
_DRAWN_AT_ONCE = 2**14


class Density(Protocol):
    """A job's target, or a family's view of it in coordinates where it is closer to normal."""

    size: int

    @property
    def cost(self) -> float: ...

    def log_density(self, points: np.ndarray) -> np.ndarray: ...

    def constrain(self, points: np.ndarray) -> Values: ...


@dataclass(frozen=True)
class Weighted:
    """Independent points from one proposal, shaped (size, count), with their log weights."""

    points: np.ndarray
    log_density: np.ndarray
    log_weights: np.ndarray

    def __len__(self) -> int:
        return len(self.log_weights)

    @property
    def efficiency(self) -> float:
        return _effective(self.log_weights) / len(self)


class Adaptation:
    """A proposal that learns from its own weighted draws, within a budget of evaluations."""

    def __init__(
        self, job: Job, modes: Sequence[Mode], target: Density, effort: float = 1.0
    ) -> None:
        self._job, self._target = job, target
        size = self._target.size
        affordable = effort * _OPERATIONS / (self._target.cost + 40 * size + 200)
        stored = effort * _MOST_STORED_VALUES / (size + 10)
        self.budget = max(min(affordable, stored), _LEAST_EVALUATIONS)
        self.proposal = Proposal.around(modes)
        self._pilot = max(1000, 12 * size**2) if size < 20 else 240 * size
        self._earlier: list[Weighted] = []
        self._refits = 0
        self.sample = self.draw(self._pilot)

    def draw(self, count: int, onto: Weighted | None = None) -> Weighted:
        """Fresh points from the current proposal, after those of ``onto``."""
        parts = [onto] if onto else []
        for start in range(0, count, _DRAWN_AT_ONCE):
            points, proposed = self.proposal.draw(min(_DRAWN_AT_ONCE, count - start), self._job.rng)
            density = self._target.log_density(points.T)
            parts.append(Weighted(points, density, density - proposed))
            self._job.progress.advance(len(density))
        self.budget -= max(count, 0)
        fields = zip(*(vars(part).values() for part in parts), strict=True)
        return Weighted(*(np.concatenate(field, axis=-1) for field in fields))

    def improve(self) -> None:
        """Refit until the proposal is good, or has stopped getting better."""
        best, stalls = (self.sample.efficiency, self.proposal, self.sample), 0
        while best[0] < _GOOD_EFFICIENCY and stalls < (1 if best[0] > 0.3 else 4) and self.refit():
            stalls = 0 if self.sample.efficiency > 1.15 * best[0] else stalls + 1
            if self.sample.efficiency > best[0]:
                best = (self.sample.efficiency, self.proposal, self.sample)
        _, self.proposal, self.sample = best

    def refit(self) -> bool:
        """Fit the proposal to all recent points and draw afresh, if the budget allows."""
        size = self._target.size
        if self._refits == _MOST_REFITS or self.budget < 4 * self._pilot:
            return False
        self._earlier = [*(s for s in self._earlier[-3:] if s is not self.sample), self.sample]
        usable = [s for s in self._earlier if np.isfinite(s.log_weights).sum() > 5 * size + 20]
        if not usable:
            return False
        # Each sample counts by its effective size. Tempering keeps enough points to fit to.
        weights = [_tempered(sample.log_weights, 2 * size + 20) for sample in usable]
        pooled = np.concatenate([w / (w @ w) for w in weights])
        points = np.concatenate([sample.points for sample in usable], axis=1)
        effective, ellipses = pooled.sum(), len(self.proposal.weights)
        enough = effective > (ellipses + 1) * size * (size + 30) / 4
        grow = self._refits > 0 and enough and ellipses < _MOST_ELLIPSES
        self.proposal = self.proposal.refit(points, pooled / effective, grow)
        self._refits += 1
        self.sample = self.draw(int(self._pilot * min(1.25**self._refits, 6)))
        return True


def run(
    job: Job,
    modes: Sequence[Mode] | None = None,
    target: Density | None = None,
    effort: float = 1.0,
) -> Run | None:
    """Sample around the modes, by default those that the job finds. None if there are none.

    ``effort`` is the share of the usual budget to spend if a cheaper method than NUTS follows.
    """
    if not (modes := modes or job.modes):
        return None
    job.progress.stage("Importance sampling", "evaluations")
    target = target or job.target
    adaptation = Adaptation(job, modes, target, effort if job.can_hand_over else 1.0)
    adaptation.improve()
    total, least_thin, result = job.chains * job.draws, 1, None
    for _ in range(_MOST_CHECKS):
        sample = adaptation.sample
        if not sample.efficiency:
            break
        # An independence chain's autocorrelation time is close to 2 / efficiency - 1.
        wanted = math.ceil((2 / sample.efficiency - 1) * _MARGIN * LEAST_ESS / 4000)
        affordable = int((adaptation.budget + len(sample)) // total)
        if wanted > 2 * max(affordable, 1) and job.can_hand_over:
            break
        thin = max(1, len(sample) // total, min(max(wanted, least_thin), affordable))
        adaptation.sample = sample = adaptation.draw(thin * total - len(sample), onto=sample)
        result = _checked(job, target, sample, thin)
        if not result.problems:
            break
        sound = result.attrs["pareto_k"] <= MOST_PARETO_K
        if sound and result.least_ess > LEAST_ESS / 2 and affordable >= 2 * thin:
            least_thin = 2 * thin
        elif adaptation.refit():
            adaptation.improve()
            least_thin = thin + 1
        else:
            break
    return result


def _checked(job: Job, target: Density, sample: Weighted, thin: int) -> Run:
    states, moved = _independence_chains(sample.log_weights, job, thin)
    stats = {
        "lp": sample.log_density[states],
        "acceptance_rate": moved,
        "diverging": np.zeros(len(states), bool),
    }
    result = job.checked("importance", target.constrain(sample.points.T[states]), stats)
    k = weights_pareto_k(np.exp(sample.log_weights - sample.log_weights.max()))
    unsound = [f"the importance weights have Pareto k {k:.2f}"] if k > MOST_PARETO_K else []
    attrs = result.attrs | {"pareto_k": k}
    return replace(result, problems=[*result.problems, *unsound], attrs=attrs)


def weights_pareto_k(weights: np.ndarray) -> float:
    """Pareto k of importance weights.

    A very good proposal has a plateau of equal weights, and excesses over a plateau read as heavy
    however small they are. So where no weight is large, k is Hill's estimate, which uses ratios.
    """
    k = float(pareto_k(weights))
    if k > MOST_PARETO_K and weights.max() < _MODEST_WEIGHT * weights.mean():
        threshold, *top = np.sort(weights)[-_HILL_WEIGHTS - 1 :]
        k = float(np.log(np.array(top) / threshold).mean())
    return k


def _independence_chains(log_weights: np.ndarray, job: Job, thin: int) -> tuple[np.ndarray, ...]:
    """The kept states, as indices of the proposals, and the acceptance rate before each."""
    length, rng = job.draws * thin, job.rng
    bars = log_weights + rng.standard_exponential(len(log_weights))
    # A start drawn by weight is already a posterior draw, so nothing is thrown away.
    firsts = rng.choice(len(log_weights), job.chains, p=_normalised(log_weights))
    offers = zip(range(len(bars)), bars.tolist(), log_weights.tolist(), strict=True)
    visited = []
    for first in firsts.tolist():
        state, height = first, float(log_weights[first])
        for offer, bar, weight in islice(offers, length):
            if bar > height:
                state, height = offer, weight
            visited.append(state)
    states = np.array(visited)
    return states[thin - 1 :: thin], (states == np.arange(len(states))).reshape(-1, thin).mean(1)


def _normalised(log_weights: np.ndarray) -> np.ndarray:
    weights = np.exp(log_weights - log_weights.max())
    return weights / weights.sum()


def _effective(log_weights: np.ndarray) -> float:
    if not np.isfinite(log_weights.max()):
        return 0.0
    weights = _normalised(log_weights)
    return float(1 / (weights @ weights))


def _tempered(log_weights: np.ndarray, least: int) -> np.ndarray:
    for _ in range(200):
        if _effective(log_weights) >= least:
            break
        log_weights = 0.7 * log_weights
    return _normalised(log_weights)
