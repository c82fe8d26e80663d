"""Find the modes of a density from many starts at once, by Newton's method on batches.

Derivatives are central differences whose steps follow the curvature, so the search does not
depend on the units of any coordinate.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

#: From points shaped (..., size) to their log densities.
type LogDensity = Callable[[np.ndarray], np.ndarray]

_STEP_LENGTHS = np.array([1.0, 2.0, 6.0, 0.5, 0.15, 0.03, 1e-3])
_DAMPINGS = np.array([0.1, 1.0, 10.0, 100.0])
_MOST_ITERATIONS = 100
#: Where rounding swamps the curvature, difference steps swing to and fro and never settle.
_MOST_SWINGS = 5
_RESOLUTION = 2 * np.finfo(float).eps
_LINES, _RADII = 8, np.geomspace(0.1, 1e5, 100)
#: A climb is dropped within this squared Mahalanobis distance of a higher one.
_SAME_MODE = 1.0
#: A mode matters if its Laplace mass, or its height, is within this many logs of the highest's.
_NEGLIGIBLE = 12.0


class Mode(NamedTuple):
    """A local maximum, with the covariance and the log mass of its Laplace approximation.

    It is not ``settled`` if the climb ended, or stalled, where the density still rises fast.
    """

    point: np.ndarray
    covariance: np.ndarray
    height: float
    log_mass: float
    settled: bool = True

    def around(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Draws from the Laplace approximation, shaped (count, size)."""
        sd = np.sqrt(np.diag(self.covariance))
        roots, axes = np.linalg.eigh(self.covariance / sd / sd[:, None])
        noise = rng.standard_normal((count, len(sd)))
        return self.point + noise * np.sqrt(np.abs(roots)) @ axes.T * sd


@np.errstate(over="ignore", invalid="ignore")  # a wild step only has zero density
def find_modes(
    log_density: LogDensity,
    starts: np.ndarray,
    budget: float = np.inf,
    tolerance: float = 0.02,
) -> list[Mode]:
    """The distinct modes above ``starts``, by falling mass, within ``budget`` evaluations.

    A climb ends when a step gains less than ``tolerance``, which also sets the difference steps.
    Starts of zero density are left out.
    """
    heights = log_density(starts)
    points, heights = starts[np.isfinite(heights)], heights[np.isfinite(heights)]
    count, size = points.shape
    stencil = _stencil(size)
    fall = max(2 * tolerance, 1e-6)  # across a difference step: by default, a fifth of an sd
    steps = np.maximum(0.05, 1e-12 * np.abs(points))
    precisions = np.zeros((count, size, size))
    kept, climbing, settled = np.ones((3, count), bool)
    trends, swings = np.zeros((count, size)), np.zeros(count, int)
    for _ in range(_MOST_ITERATIONS):
        if not (active := np.flatnonzero(climbing & kept)).size:
            break
        here, step, height = points[active], steps[active], heights[active]
        around = log_density(here[:, None] + stencil * step[:, None]) - height[:, None]
        gradient, curvature, rescale = _derivatives(around, height, size, fall)
        roots, axes = np.linalg.eigh(curvature)
        roots = np.maximum(np.abs(roots), 1e-10 * fall)
        precisions[active] = (axes * roots[:, None]) @ axes.mT / (step[:, None] * step[..., None])

        tried = (here[:, None] + _moves(gradient, roots, axes) * step[:, None]).clip(-1e70, 1e70)
        reached = log_density(tried)
        best = np.arange(active.size), reached.argmax(axis=1)
        gain = reached[best] - height
        points[active] = np.where(gain[:, None] > 0, tried[best], here)
        heights[active] = np.maximum(reached[best], height)
        steps[active] = np.clip(step * rescale, 1e-60, 1e60)
        trend = np.log(rescale)
        trend *= np.abs(trend) > 1
        swung = (trend * trends[active] < 0).any(axis=1)
        trends[active], swings[active] = trend, (swings[active] + swung) * (gain <= tolerance)
        stuck = (swings[active] > _MOST_SWINGS) & (heights[active] < heights.max() - _NEGLIGIBLE)
        climbing[active] = (gain > tolerance) | (trend.any(axis=1) & ~stuck)
        resolved = (steps[active] > _RESOLUTION * np.abs(points[active])).all(axis=1)
        promised = ((gradient[:, None] @ axes)[:, 0] ** 2 / roots).sum(axis=1) / 2
        settled[active] = resolved & (gain < 1) & (promised < 2)
        climbing[active] &= resolved
        _drop_repeats(points, heights, precisions, kept)
        budget -= around.size + reached.size
        if budget < 0:  # only the highest climb may go on
            climbing &= heights == heights[kept].max()
    found = [
        _laplace(points[i], precisions[i], heights[i], settled[i]) for i in np.flatnonzero(kept)
    ]
    return sorted(found, key=lambda mode: -mode.log_mass)


def that_matter(modes: Sequence[Mode], floor: float) -> list[Mode]:
    """Those that a sampler must visit, in the order given.

    Below the height ``floor`` a mode is a flat shoulder, whose huge Laplace volume means nothing.
    """
    modes = [mode for mode in modes if mode.height > floor]
    top = max(modes, key=lambda mode: mode.height, default=None)
    return [
        mode
        for mode in modes
        if top and max(mode.log_mass - top.log_mass, mode.height - top.height) > -_NEGLIGIBLE
    ]


def holds_mass(log_density: LogDensity, mode: Mode, rng: np.random.Generator) -> bool:
    """False for a spike, such as the infinite peak at the tip of a centred hierarchy's funnel."""
    near = mode.around(32, rng)
    heights = log_density(np.vstack([near, 2 * mode.point - near]))
    return mode.settled and bool(heights.max() > mode.height - 20 - 3 * len(mode.point))


def far_peaks(
    log_density: LogDensity,
    centre: np.ndarray,
    rng: np.random.Generator,
    budget: float,
) -> np.ndarray:
    """Starts for other modes: the peaks on lines through ``centre`` that have more than one."""
    size = len(centre)
    axes = np.eye(size)[rng.permutation(size)[:_LINES]]
    lines = np.vstack([np.ones(size), axes, rng.standard_normal((_LINES, size))])
    radii = np.concatenate([-_RADII[::-1], [0], _RADII])
    lines = lines[: int(np.clip(budget / len(radii), 1, len(lines) if size > 1 else 1))]
    points = centre + radii[:, None] * lines[:, None]
    heights = log_density(points)
    middle = heights[:, 1:-1]
    peaks = (middle > heights[:, :-2]) & (middle > heights[:, 2:])
    peaks &= peaks.sum(axis=1, keepdims=True) > 1
    return points[:, 1:-1][peaks][np.argsort(-middle[peaks], kind="stable")[: 2 * _LINES]]


@lru_cache
def _stencil(size: int) -> np.ndarray:
    axes = np.eye(size)
    first, second = np.triu_indices(size, 1)
    forward = np.concatenate([axes, axes[first] + axes[second]])
    return np.concatenate([forward, -forward])


def _derivatives(
    around: np.ndarray, height: np.ndarray, size: int, aim: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The gradient and minus the Hessian in units of the steps, and a factor for the steps."""
    up, down = np.split(around, 2, axis=1)
    inside = np.isfinite(up) & np.isfinite(down)
    straight = inside[:, :size]
    # At a wall only one side is finite. How fast it falls gives a width, and a way up if it rises.
    open_side = np.clip(np.maximum(up, down)[:, :size], -1e100, 1e100)
    away = np.where(np.isfinite(up[:, :size]), 1, -1) * np.maximum(open_side, 0)
    up, down = (np.where(inside, side, 0).clip(-1e100, 1e100) for side in (up, down))
    fall = -(up + down)
    own = np.where(straight, fall[:, :size], np.clip(2 * np.abs(open_side), 0.25, 100))
    gradient = np.where(straight, (up - down)[:, :size] / 2, away)
    first, second = np.triu_indices(size, 1)
    usable = inside[:, size:] & straight[:, first] & straight[:, second]
    curvature = own[:, None] * np.eye(size)
    cross = np.where(usable, (fall[:, size:] - own[:, first] - own[:, second]) / 2, 0)
    curvature[:, first, second] = curvature[:, second, first] = cross
    # Far from a mode, differences must stand clear of the rounding in the density.
    wanted = np.maximum(aim, 1e-9 * np.abs(height))[:, None]
    seen = np.maximum(np.abs(own), 1e-2 * np.abs(gradient) * aim)
    rescale = np.clip(np.sqrt(wanted / np.maximum(seen, 1e-6 * wanted)), 1e-3, 30)
    at_wall = np.clip(np.sqrt(0.5 / np.maximum(np.abs(open_side), 1e-6)), 0.3, 3)
    return gradient, curvature, np.where(straight, rescale, at_wall)


def _moves(gradient: np.ndarray, roots: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """Newton steps of several lengths, and damped ones that lean towards the gradient."""
    along = gradient[:, None] @ axes
    newton = along / roots[:, None] * _STEP_LENGTHS[:, None]
    length = np.linalg.norm(gradient, axis=1)[:, None, None]
    damped = along / (roots[:, None] + _DAMPINGS[:, None] * length / 100)
    return np.concatenate([newton, damped], axis=1) @ axes.mT


def _drop_repeats(
    points: np.ndarray, heights: np.ndarray, precisions: np.ndarray, kept: np.ndarray
) -> None:
    order = [i for i in np.argsort(-heights, kind="stable") if kept[i]]
    for rank, i in enumerate(order[:-1]):
        if kept[i]:
            lower = np.array(order[rank + 1 :])
            gaps = points[lower] - points[i]
            from_higher = ((gaps @ precisions[i]) * gaps).sum(axis=1)
            from_lower = np.einsum("ki,kij,kj->k", gaps, precisions[lower], gaps)
            kept[lower[np.maximum(from_higher, from_lower) < _SAME_MODE]] = False


def _laplace(point: np.ndarray, precision: np.ndarray, height: float, settled: bool) -> Mode:
    sd = 1 / np.sqrt(np.maximum(np.diag(precision), 1e-280))
    roots, axes = np.linalg.eigh(precision * sd * sd[:, None])
    roots = np.maximum(roots, 1e-12)
    covariance = (axes / roots) @ axes.T * sd * sd[:, None]
    volume = np.log(sd).sum() + np.log(2 * np.pi / roots).sum() / 2
    return Mode(point, covariance, float(height), float(height + volume), bool(settled))
