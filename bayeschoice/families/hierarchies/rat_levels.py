"""Sample a mixture of intoxication levels in coordinates that have one mode and no ridge."""

import numpy as np
from scipy.special import softmax

from bayeschoice.family import Values
from bayeschoice.graphs.tape import value_of
from bayeschoice.sampling import importance
from bayeschoice.sampling.job import Job, Run
from bayeschoice.sampling.modes import find_modes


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


def run(job: Job) -> Run | None:
    if job.model.rvs_to_transforms[job.model["mu_delta"]]:
        return importance.run(job)
    target = OrderedLevels(job)
    if not len(starts := target.inner(job.starts(job.target))):
        return importance.run(job)
    modes = find_modes(target.log_density, starts)
    return importance.run(job, [m for m in modes if m.height > modes[0].height - 12], target)
