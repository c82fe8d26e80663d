"""Metropolis-Hastings in two blocks, for a posterior of which only one part is far from normal.

Hundreds of walkers run side by side. Each block in turn is redrawn from a mixture fitted to it
alone, which crosses the posterior in one move, and then takes a step as long as the difference
between two earlier states, which reaches where the mixture is thin. Both are learnt from the round
before and held still within a round, so every walker is an exact Markov chain of its own.
"""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from bayeschoice.sampling.checks import LEAST_ESS
from bayeschoice.sampling.importance import Adaptation, Density
from bayeschoice.sampling.job import Job, Run
from bayeschoice.sampling.modes import Mode
from bayeschoice.sampling.proposal import Proposal

#: Few enough that each has a stretch of the trace, in which the ESS sees a walker that sticks.
_WALKERS = 250
#: The warm-up samples these powers of the density. Walkers find the arms of a flattened funnel
#: quickly, and leave those that the posterior has no use for as quickly.
_POWERS = (0.4, 0.5, 0.7, 1.0, 1.0)
_WARM_CYCLES, _FIRST_THINNING = 10, 3
_MOVES_A_CYCLE = 5
_MOST_EVALUATIONS, _MOST_OPERATIONS = 6e6, 6e10
_ELLIPSES, _PLAIN_ELLIPSES, _REFITS, _MOST_LEARNT = 16, 2, 3, 4000
#: Multiples of the step that is best for a normal posterior. Funnels need the short ones.
_STEP_SIZES = np.array([0.25, 0.5, 0.5, 1.0, 1.0])

#: A point for each walker, and the log of the chance of the way back over that of the way there.
type _Offer = tuple[np.ndarray, np.ndarray]


def run(
    job: Job,
    modes: Sequence[Mode] | None = None,
    target: Density | None = None,
    awkward: Sequence[int] | None = None,
) -> Run | None:
    """Walk on, with more thinning, until the checks pass.

    ``awkward`` lists the coordinates that are far from normal: by default, all.
    """
    modes, target = job.modes if modes is None else modes, target or job.target
    awkward = range(target.size) if awkward is None else awkward
    if not modes or (job.can_hand_over and not affordable(target)):
        return None
    job.progress.stage("Ensemble sampling", "evaluations")
    adaptation = Adaptation(job, modes, target)
    adaptation.refit()
    sample = adaptation.sample
    if np.isfinite(sample.log_weights).sum() < _WALKERS:
        return None
    chosen = np.argsort(-sample.log_weights - job.rng.gumbel(size=len(sample)))[:_WALKERS]
    walkers = _Walkers(job, target, sample.points.T[chosen], awkward)
    rounds = [walkers.points]
    for power in _POWERS:
        rounds.append(walkers.walk(rounds[-1], _WARM_CYCLES, 1, power)[0])
    # States of the last flattened round keep the mixtures wider than the posterior.
    states, wide = rounds[-1], rounds[_POWERS.index(1)][::3]
    total, thin = job.chains * job.draws, _FIRST_THINNING
    budget = _total_thinning(target)
    while True:
        states, heights = walkers.walk(np.vstack([states, wide]), math.ceil(total / _WALKERS), thin)
        stats = {"lp": heights[:total], "diverging": np.zeros(total, bool)}
        result = job.checked("ensemble", target.constrain(states[:total]), stats)
        budget -= thin
        thin = math.ceil(thin * np.clip(1.5 * LEAST_ESS / max(result.least_ess, 1), 1.5, 4))
        if not result.problems or thin > budget:
            return result


def affordable(target: Density) -> bool:
    return _total_thinning(target) >= 4 * _FIRST_THINNING


def _total_thinning(target: Density) -> float:
    """The effort allowed, as cycles for each draw of a trace of the default size."""
    return min(_MOST_EVALUATIONS, _MOST_OPERATIONS / target.cost) / (4000 * _MOVES_A_CYCLE)


class _Walkers:
    def __init__(
        self, job: Job, target: Density, points: np.ndarray, awkward: Sequence[int]
    ) -> None:
        self._job, self._target, self._rng = job, target, job.rng
        self.points, self._heights = points, target.log_density(points)
        self._awkward = np.isin(np.arange(target.size), awkward)

    def walk(
        self, past: np.ndarray, kept: int, thin: int, power: float = 1.0
    ) -> tuple[np.ndarray, np.ndarray]:
        """States and their log densities, walker after walker, by moves learnt from ``past``."""
        awkward, past = self._awkward, self._rng.permutation(past)[:_MOST_LEARNT]
        moves = [
            partial(self._redrawn, block, _mixture(past[:, block], ellipses))
            for block, ellipses in ((awkward, _ELLIPSES), (~awkward, _PLAIN_ELLIPSES))
            if block.any()
        ]
        moves += [partial(self._stepped, awkward, past), moves[0]]
        moves += [partial(self._stepped, np.ones_like(awkward), past)]
        states, heights = [], []
        for _ in range(kept):
            for move in moves * thin:
                self._offer(*move(), power)
            states.append(self.points)
            heights.append(self._heights)
        return np.stack(states, 1).reshape(-1, len(awkward)), np.stack(heights, 1).ravel()

    def _redrawn(self, block: np.ndarray, proposal: Proposal) -> _Offer:
        drawn, onward = proposal.draw(_WALKERS, self._rng)
        offered = self.points.copy()
        offered[:, block] = drawn.T
        return offered, proposal.log_density(self.points[:, block].T) - onward

    def _stepped(self, block: np.ndarray, past: np.ndarray) -> _Offer:
        """About half of the block's coordinates move."""
        rng = self._rng
        moved = block & (rng.random(self.points.shape) < 0.5)
        lengths = rng.choice(_STEP_SIZES, _WALKERS) * 2.38 / np.sqrt(2 * moved.sum(axis=1).clip(1))
        first, second = past[rng.integers(len(past), size=(2, _WALKERS))]
        return self.points + (first - second) * moved * lengths[:, None], np.zeros(_WALKERS)

    def _offer(self, offered: np.ndarray, log_ratio: np.ndarray, power: float) -> None:
        reached = self._target.log_density(offered)
        gain = power * (reached - self._heights) + log_ratio
        taken = gain > -self._rng.standard_exponential(_WALKERS)
        self.points = np.where(taken[:, None], offered, self.points)
        self._heights = np.where(taken, reached, self._heights)
        self._job.progress.advance(_WALKERS)


def _mixture(points: np.ndarray, ellipses: int) -> Proposal:
    """Fitted by EM to rows in random order, from ellipses around the first few."""
    covariance = np.diag(points.var(axis=0))
    proposal = Proposal.around([Mode(point, covariance, 0.0, 0.0) for point in points[:ellipses]])
    for _ in range(_REFITS):
        proposal = proposal.refit(points.T, np.full(len(points), 1 / len(points)), grow=False)
    return proposal
