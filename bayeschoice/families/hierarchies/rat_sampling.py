"""Sample the rat hierarchy in coordinates where the posterior is closer to normal."""

import numpy as np
from scipy.special import softmax

from bayeschoice.families.hierarchies.scales import NormalScores, axes_of
from bayeschoice.family import Values
from bayeschoice.graphs.tape import value_of
from bayeschoice.sampling import ensemble, importance
from bayeschoice.sampling.job import Job, Run
from bayeschoice.sampling.modes import Mode, find_modes, that_matter

#: Levels are well apart if the gap between them is known to within this share of itself.
_CLEAR_GAP = 0.15
#: A mode this many logs below the highest is left to the proposal's tails.
_SHOULDER = 12.0


class OrderedLevels:
    """The target with ``mu_delta`` as its weighted mean and the logs of its rising gaps.

    The data fix that mean whatever the weights are. With priors that treat the levels alike, the
    posterior given this order is the relabelled posterior.
    """

    def __init__(self, job: Job) -> None:
        self._target, self._weights = job.target, job.model["weights"]
        self.size, self._means = job.target.size, job.target.block("mu_delta")

    @property
    def cost(self) -> float:
        return self._target.cost

    def log_density(self, points: np.ndarray) -> np.ndarray:
        log_jacobian = points[..., self._means][..., 1:].sum(axis=-1)
        return self._target.log_density(self._outer(points)) + log_jacobian

    def constrain(self, points: np.ndarray) -> Values:
        return self._target.constrain(self._outer(points))

    def inner(self, points: np.ndarray) -> np.ndarray:
        """Those of the target's points that are in order, in these coordinates."""
        points = points[(np.diff(points[:, self._means]) > 0).all(axis=1)]
        means = points[:, self._means]
        centres = (self._weights_at(points) * means).sum(axis=1)
        points[:, self._means] = np.column_stack([centres, np.log(np.diff(means))])
        return points

    def _outer(self, points: np.ndarray) -> np.ndarray:
        points = points.copy("K")
        means = points[..., self._means]
        centres = means[..., :1].copy()
        with np.errstate(all="ignore"):
            means[..., 0], means[..., 1:] = 0, np.exp(means[..., 1:]).cumsum(axis=-1)
            means += centres - (self._weights_at(points) * means).sum(axis=-1, keepdims=True)
        return points

    def _weights_at(self, points: np.ndarray) -> np.ndarray:
        if self._weights not in self._target.variables:
            return value_of(self._weights)
        logits = points[..., self._target.block("weights")]
        return softmax(np.concatenate([logits, -logits.sum(-1, keepdims=True)], axis=-1), axis=-1)


def by_importance(job: Job, exchangeable: bool) -> Run | None:
    modes, target = _coordinates(job, exchangeable)
    if exchangeable and job.can_hand_over and modes:
        # Levels that may merge or empty have a funnel that the proposal would miss.
        gaps = axes_of(job, ("mu_delta",))[1:]
        vague = (np.diag(modes[0].covariance)[gaps] > _CLEAR_GAP**2).any()
        if vague and ensemble.affordable(target):
            return None
    return importance.run(job, modes, target)


def by_ensemble(job: Job, exchangeable: bool) -> Run | None:
    modes, target = _coordinates(job, exchangeable)
    awkward = axes_of(job, ("mu_delta", "tau_delta", "weights"))
    return ensemble.run(job, modes, target, awkward)


def _coordinates(job: Job, exchangeable: bool) -> tuple[list[Mode], importance.Density]:
    target: importance.Density = job.target
    modes: list[Mode] = []
    if exchangeable and job.model.rvs_to_transforms.get(job.model["mu_delta"], True) is None:
        target = ordered = OrderedLevels(job)
        if len(starts := ordered.inner(job.starts(job.target))):
            modes = find_modes(target.log_density, starts)
            top = max((mode.height for mode in modes), default=0.0)
            modes = that_matter(modes, top - _SHOULDER)
    if not modes:
        target, modes = job.target, job.modes
    if len(modes) != 1 or not (scales := axes_of(job, ("tau_",))):
        return modes, target
    scores = NormalScores(target, modes[0], scales)
    return [scores.mode], scores
