"""Find the modes of a density from many starts at once, by Newton's method on batches.

Derivatives are central differences whose steps follow the curvature, so the search does not
depend on the units of any coordinate.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

#: The fall in log density across a difference step: a step of about a fifth of an sd.
_FALL = 0.04
_STEP_LENGTHS = np.array([1.0, 2.0, 6.0, 0.5, 0.15, 0.03, 1e-3])
_DAMPINGS = np.array([0.1, 1.0, 10.0, 100.0])
_MOST_ITERATIONS = 100
#: A climb is dropped within this squared Mahalanobis distance of a higher one.
_SAME_MODE = 1.0


class Mode(NamedTuple):
    """A local maximum, with the covariance and the log mass of its Laplace approximation."""

    point: np.ndarray
    covariance: np.ndarray
    height: float
    log_mass: float


def find_modes(
    log_density: Callable[[np.ndarray], np.ndarray],
    starts: np.ndarray,
    budget: float = np.inf,
    tolerance: float = 0.02,
) -> list[Mode]:
    """The distinct modes above ``starts``, by falling mass, within ``budget`` evaluations.

    A climb ends when a step gains less than ``tolerance``. Starts of zero density are left out.
    """
    heights = log_density(starts)
    points, heights = starts[np.isfinite(heights)], heights[np.isfinite(heights)]
    count, size = points.shape
    stencil = _stencil(size)
    steps = np.maximum(0.05, 1e-12 * np.abs(points))
    precisions = np.zeros((count, size, size))
    kept, climbing = np.ones(count, bool), np.ones(count, bool)
    for _ in range(_MOST_ITERATIONS):
        if not (active := np.flatnonzero(climbing & kept)).size:
            break
        here, step, height = points[active], steps[active], heights[active]
        around = log_density(here[:, None] + stencil * step[:, None]) - height[:, None]
        gradient, curvature, rescale = _derivatives(around, height, size)
        roots, axes = np.linalg.eigh(curvature)
        roots = np.maximum(np.abs(roots), 1e-10 * _FALL)
        precisions[active] = (axes * roots[:, None]) @ axes.mT / (step[:, None] * step[..., None])

        tried = here[:, None] + _moves(gradient, roots, axes) * step[:, None]
        reached = log_density(tried)
        best = np.arange(active.size), reached.argmax(axis=1)
        gain = reached[best] - height
        points[active] = np.where(gain[:, None] > 0, tried[best], here)
        heights[active] = np.maximum(reached[best], height)
        steps[active] = step * rescale
        climbing[active] = (gain > tolerance) | (np.abs(np.log(rescale)).max(axis=1) > 1)
        _drop_repeats(points, heights, precisions, kept)
        budget -= around.size + reached.size
        if budget < 0:  # only the highest climb may go on
            climbing &= heights == heights[kept].max()
    found = [_laplace(points[i], precisions[i], heights[i]) for i in np.flatnonzero(kept)]
    return sorted(found, key=lambda mode: -mode.log_mass)


@lru_cache
def _stencil(size: int) -> np.ndarray:
    axes = np.eye(size)
    first, second = np.triu_indices(size, 1)
    forward = np.concatenate([axes, axes[first] + axes[second]])
    return np.concatenate([forward, -forward])


def _derivatives(
    around: np.ndarray, height: np.ndarray, size: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The gradient and minus the Hessian in units of the steps, and a factor for the steps."""
    up, down = np.split(around, 2, axis=1)
    inside = np.isfinite(up) & np.isfinite(down)
    # At a wall, the one finite side still shows which way is up.
    sides = [np.where(np.isfinite(side), side, np.nan)[:, :size] for side in (up, down)]
    slope = np.where(np.isnan(sides[0]), -sides[1], np.where(np.isnan(sides[1]), sides[0], 0))
    up, down = np.where(inside, up, 0), np.where(inside, down, 0)
    fall = np.clip(-(up + down), -1e100, 1e100)
    straight = inside[:, :size]
    own = np.where(straight, fall[:, :size], _FALL)
    gradient = np.where(straight, (up - down)[:, :size] / 2, np.nan_to_num(slope))
    first, second = np.triu_indices(size, 1)
    usable = inside[:, size:] & straight[:, first] & straight[:, second]
    curvature = own[:, None] * np.eye(size)
    cross = np.where(usable, (fall[:, size:] - own[:, first] - own[:, second]) / 2, 0)
    curvature[:, first, second] = curvature[:, second, first] = cross
    # Far from a mode, differences must stand clear of the rounding in the density.
    wanted = np.maximum(_FALL, 1e-9 * np.abs(height))[:, None]
    seen = np.maximum(np.abs(own), 1e-2 * np.abs(gradient) * _FALL)
    rescale = np.clip(np.sqrt(wanted / np.maximum(seen, 1e-6 * wanted)), 1e-3, 30)
    return np.clip(gradient, -1e100, 1e100), curvature, np.where(straight, rescale, 0.3)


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
            with np.errstate(all="ignore"):
                from_higher = ((gaps @ precisions[i]) * gaps).sum(axis=1)
                from_lower = np.einsum("ki,kij,kj->k", gaps, precisions[lower], gaps)
            kept[lower[np.maximum(from_higher, from_lower) < _SAME_MODE]] = False


def _laplace(point: np.ndarray, precision: np.ndarray, height: float) -> Mode:
    sd = 1 / np.sqrt(np.maximum(np.diag(precision), 1e-280))
    roots, axes = np.linalg.eigh(precision * sd * sd[:, None])
    roots = np.maximum(roots, 1e-12)
    covariance = (axes / roots) @ axes.T * sd * sd[:, None]
    volume = np.log(sd).sum() + np.log(2 * np.pi / roots).sum() / 2
    return Mode(point, covariance, float(height), float(height + volume))
