"""Importance sampling on the coefficients of a series.

The model is defined on the log-odds of the partial autocorrelations. There a root near the unit
circle bends the posterior and gives it a long tail. In the coefficients it is close to a normal
cut off at the edge of a bounded region, so the weights stay even.
"""

from collections.abc import Sequence

import numpy as np

from bayeschoice.families.series import durbin_levinson
from bayeschoice.families.series.process import Orders
from bayeschoice.family import Values
from bayeschoice.sampling import ensemble, importance
from bayeschoice.sampling.job import Job, Run
from bayeschoice.sampling.modes import Mode
from bayeschoice.sampling.target import Target

_STEP = 1e-30
#: Where the two sides' roots may cancel, the ensemble sampler soon becomes the quicker way.
_EFFORT_ON_RIDGES = 0.2


class OnCoefficients:
    """A target in which some blocks, each a slice and a sign, hold coefficients."""

    def __init__(self, target: Target, blocks: Sequence[tuple[slice, int]]) -> None:
        self._target, self._blocks, self.size = target, blocks, target.size

    @property
    def cost(self) -> float:
        return self._target.cost

    def log_density(self, points: np.ndarray) -> np.ndarray:
        original, log_jacobian = self._original(points.reshape(-1, self.size))
        inside, found = np.isfinite(log_jacobian), np.full(len(original), -np.inf)
        if inside.any():
            found[inside] = self._target.log_density(original[inside]) + log_jacobian[inside]
        return found.reshape(points.shape[:-1])

    def constrain(self, points: np.ndarray) -> Values:
        return self._target.constrain(self._original(points)[0])

    def carried_over(self, mode: Mode) -> Mode:
        """A mode of the target, with its covariance taken through the map's slope there."""
        moved = mode.point[:, None] + 1j * _STEP * np.eye(self.size)
        for rows, sign in self._blocks:
            moved[rows] = durbin_levinson.coefficients(sign * np.tanh(moved[rows] / 2))
        slope = moved.imag / _STEP
        return mode._replace(point=moved[:, 0].real, covariance=slope @ mode.covariance @ slope.T)

    def _original(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The target's points and the log Jacobian, which is NaN outside the stationary region."""
        found, log_jacobian = points.T.copy(), np.zeros(len(points))
        for rows, sign in self._blocks:
            with np.errstate(all="ignore"):
                pacf = durbin_levinson.partials(found[rows])
                above, below = np.log1p(pacf), np.log1p(-pacf)
                plus, minus = durbin_levinson.jacobian_powers(len(pacf))
                log_jacobian += len(pacf) * np.log(2) - (plus + 1.0) @ above - (minus + 1.0) @ below
                found[rows] = sign * (above - below)
        return found.T, log_jacobian


def run(job: Job, orders: Orders) -> Run | None:
    """Importance sampling on the coefficients; then as usual, unless a ridge may be to blame."""
    free = [variable.name for variable in job.target.variables]
    blocks = [
        (job.target.block(block.partials), block.sign)
        for block in orders.blocks
        if block.partials in free
    ]
    if not (blocks and job.modes):
        return importance.run(job)
    target = OnCoefficients(job.target, blocks)
    ridged = orders.ar_degree and orders.ma_degree and ensemble.affordable(job.target)
    effort = _EFFORT_ON_RIDGES if ridged else 1.0
    can_hand_over, job.can_hand_over = job.can_hand_over, True
    first = importance.run(job, [target.carried_over(mode) for mode in job.modes], target, effort)
    job.can_hand_over = can_hand_over
    if (first and not first.problems) or (ridged and can_hand_over):
        return first
    return importance.run(job) or first
