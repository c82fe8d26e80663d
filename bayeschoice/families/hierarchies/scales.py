"""Coordinates in which scales that may be near zero are close to normal.

The log of such a scale has a bump and a long exponential tail to its left, which one ellipse covers
badly. Any smooth rising map leaves the posterior as it is, so the map only decides the speed.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np
from scipy.special import ndtri_exp

from bayeschoice.family import Values
from bayeschoice.sampling.importance import Density
from bayeschoice.sampling.job import Job
from bayeschoice.sampling.modes import Mode

_KNOTS = np.linspace(-6, 6, 97)
_STEP = _KNOTS[1] - _KNOTS[0]
#: How far each way a slice runs, in units of the coordinate, and its number of points.
_REACH, _SLICE_POINTS = 25.0, 161


class Mapped(ABC):
    """A density in other coordinates."""

    _density: Density

    @property
    def cost(self) -> float:
        return self._density.cost

    def log_density(self, points: np.ndarray) -> np.ndarray:
        points, log_jacobian = self._outer(points)
        return self._density.log_density(points) + log_jacobian

    def constrain(self, points: np.ndarray) -> Values:
        return self._density.constrain(self._outer(points)[0])

    @abstractmethod
    def _outer(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The old coordinates, and the log Jacobian less a constant."""


class NormalScores(Mapped):
    """A density with some coordinates replaced by their normal scores along a slice.

    Attributes
    ----------
    mode
        The given one, in the new coordinates.
    """

    def __init__(self, density: Density, mode: Mode, axes: Sequence[int]) -> None:
        self._density, self.size = density, density.size
        widths = np.diag(np.linalg.inv(mode.covariance))[list(axes)] ** -0.5
        points = np.tile(mode.point, (len(axes), _SLICE_POINTS, 1))
        for line, axis, width in zip(points, axes, widths, strict=True):
            line[:, axis] += offsets(width, _SLICE_POINTS)
        self._tables: dict[int, np.ndarray] = {}
        centre, stretch = mode.point.copy(), np.ones(self.size)
        slices = zip(axes, widths, points, density.log_density(points), strict=True)
        for axis, width, line, heights in slices:
            if (table := _quantiles(line[:, axis], heights)) is not None:
                self._tables[axis] = table
                centre[axis], stretch[axis] = 0, 1 / width
        self.mode = mode._replace(
            point=centre, covariance=mode.covariance * stretch * stretch[:, None]
        )

    def _outer(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Interpolate each table linearly, and continue its end pieces."""
        points, jacobian = points.copy("K"), np.ones(points.shape[:-1])
        for axis, table in self._tables.items():
            place = (points[..., axis] - _KNOTS[0]) / _STEP
            piece = place.clip(0, len(table) - 2).astype(int)
            rise = np.diff(table)[piece]
            points[..., axis] = table[piece] + rise * (place - piece)
            jacobian *= rise / _STEP
        return points, np.log(jacobian)


def axes_of(job: Job, prefixes: tuple[str, ...]) -> list[int]:
    """The target's coordinates that belong to variables whose names begin so."""
    names = [x.name for x in job.target.variables if x.name.startswith(prefixes)]
    return [i for name in names for i in range(job.target.size)[job.target.block(name)]]


def offsets(width: float, count: int) -> np.ndarray:
    """Places along a slice: close together within ``width`` of zero, and ever sparser beyond."""
    return width * np.sinh(np.linspace(-1, 1, count) * np.arcsinh(_REACH / width))


def _quantiles(line: np.ndarray, heights: np.ndarray) -> np.ndarray | None:
    """Where the slice's normal score is each knot. None if the slice does not reach them all."""
    masses = np.logaddexp(heights[1:], heights[:-1]) + np.log(np.diff(line))
    masses -= np.logaddexp.reduce(masses)
    below = np.logaddexp.accumulate(masses)[:-1]
    above = np.logaddexp.accumulate(masses[::-1])[::-1][1:]
    lesser = ndtri_exp(np.minimum(below, above))
    scores = np.where(below < above, lesser, -lesser)
    if not scores[0] < _KNOTS[0] < _KNOTS[-1] < scores[-1]:
        return None
    usable = np.isfinite(scores)
    table = np.interp(_KNOTS, scores[usable], line[1:-1][usable])
    return table if (np.diff(table) > 0).all() else None
