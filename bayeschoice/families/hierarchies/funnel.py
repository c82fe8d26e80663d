"""Sample a hierarchy in coordinates that follow the funnel of its spread.

As the groups grow alike, the other parameters shift and tighten, and the likelihood levels off. A
proposal fitted around the mode then misses a plateau that can hold a percent of the mass. Every
map here is one to one, with its Jacobian, so it decides the speed alone.
"""

import numpy as np

from bayeschoice.families.hierarchies.scales import Mapped, NormalScores, axes_of, offsets
from bayeschoice.sampling import importance
from bayeschoice.sampling.importance import Density
from bayeschoice.sampling.job import Job, Run
from bayeschoice.sampling.modes import Mode

_SECTIONS, _NEWTON_STEPS = 41, 3
_STEP_LENGTHS = np.array([0, 1, 0.5, 0.15])
#: There is no funnel to speak of if the spread's sd, times the number of parameters, is below this.
_SLIGHT = 0.15


class Straightened(Mapped):
    """A density whose other coordinates are standard scores, given the one on ``axis``.

    Their centres and widths are measured on cross-sections, along the principal directions of the
    section through the mode, and interpolated. A slice along the axis is then near its marginal.

    Attributes
    ----------
    mode
        The given one, in the new coordinates.
    """

    def __init__(self, density: Density, mode: Mode, axis: int) -> None:
        self._density, self.size, self._axis, self._origin = density, density.size, axis, mode.point
        sd = np.sqrt(np.diag(mode.covariance))
        self._others = others = np.arange(self.size) != axis
        precision = np.linalg.inv(mode.covariance / sd / sd[:, None])
        roots, directions = np.linalg.eigh(precision[np.ix_(others, others)])
        self._directions = (directions / np.sqrt(abs(roots))).T * sd[others]
        self._knots = mode.point[axis] + offsets(sd[axis], _SECTIONS)
        centres, widths = np.zeros((_SECTIONS, self.size - 1)), np.ones((_SECTIONS, self.size - 1))
        for _ in range(_NEWTON_STEPS):
            centres, widths = self._refined(centres, widths)
        self._table = np.stack([centres, np.log(widths)], axis=1)
        self.mode = mode._replace(
            point=np.where(others, 0, mode.point), covariance=np.diag(np.where(others, 1, sd**2))
        )

    @property
    def cost(self) -> float:
        return self._density.cost + 10 * self.size

    def _outer(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        along = points[..., self._axis]
        place = np.interp(along, self._knots, np.arange(_SECTIONS))
        piece = np.minimum(place.astype(int), _SECTIONS - 2)
        rise = np.diff(self._table, axis=0)[piece] * (place - piece)[..., None, None]
        centres, log_widths = np.moveaxis(self._table[piece] + rise, -2, 0)
        scores = centres + np.exp(log_widths) * points[..., self._others]
        return self._placed(along, scores), log_widths.sum(axis=-1)

    def _placed(self, along: np.ndarray, scores: np.ndarray) -> np.ndarray:
        points = np.empty((*scores.shape[:-1], self.size))
        points[..., self._axis] = along
        points[..., self._others] = self._origin[self._others] + scores @ self._directions
        return points

    @np.errstate(all="ignore")  # far sections may have zero density
    def _refined(self, centres: np.ndarray, widths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """One Newton step in each section, which takes the directions to be independent."""

        def heights(steps: np.ndarray) -> np.ndarray:
            scores = centres[:, None] + steps * widths[:, None]
            return self._density.log_density(self._placed(self._knots[:, None], scores))

        count = self.size - 1
        around = heights(np.vstack([np.zeros(count), np.eye(count), -np.eye(count)]))
        up, down = np.split(around[:, 1:] - around[:, :1], 2, axis=1)
        usable = np.isfinite(up + down) & (up + down < 0)
        curvature = np.where(usable, -(up + down), 1).clip(1 / 16, None)
        newton = np.where(usable, (up - down) / 2 / curvature, 0)
        lengths = _STEP_LENGTHS[heights(_STEP_LENGTHS[:, None] * newton[:, None]).argmax(axis=1)]
        moved = centres + lengths[:, None] * newton * widths
        return moved, widths / np.sqrt(curvature.clip(0, 100))


def by_importance(job: Job, spread: str) -> Run | None:
    """The general method, in these coordinates where there is one mode and a funnel."""
    if len(job.modes) != 1 or len(axes := axes_of(job, (spread,))) != 1:
        return importance.run(job)
    [mode], [axis] = job.modes, axes
    target: Density = job.target
    if np.sqrt(mode.covariance[axis, axis]) * target.size < _SLIGHT:
        return importance.run(job)
    if target.size > 1:
        target = straightened = Straightened(target, mode, axis)
        mode = straightened.mode
    scores = NormalScores(target, mode, axes)
    return importance.run(job, [scores.mode], scores)
