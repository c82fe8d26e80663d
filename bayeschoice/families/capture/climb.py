"""The one mode of a density with many parameters, found with its gradient."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize

from bayeschoice.sampling.modes import LogDensity, Mode, that_matter

#: From points shaped (count, size) to the gradients of a log density.
type Gradient = Callable[[np.ndarray], np.ndarray]

#: In widths of a coordinate, the step of the differences that give the curvature.
_NUDGE = 1e-2
#: Climbs that end within this many standard deviations have reached the same mode.
_SAME_MODE = 2.0


def only_mode(log_density: LogDensity, gradient: Gradient, starts: np.ndarray) -> Mode | None:
    """Where the climbs from ``starts`` end. None if none does, or if several ends matter."""
    found = [mode for start in starts if (mode := _climb(log_density, gradient, start))]
    if not found:
        return None
    best = max(found, key=lambda mode: mode.height)
    gaps = np.array([mode.point - best.point for mode in that_matter(found, -np.inf)])
    distances = np.linalg.norm(np.linalg.solve(np.linalg.cholesky(best.covariance), gaps.T), axis=0)
    return best if distances.max() < _SAME_MODE else None


@np.errstate(all="ignore")
def _climb(log_density: LogDensity, gradient: Gradient, start: np.ndarray) -> Mode | None:
    """Newton's method in a trust region, in units that do not depend on the covariates'."""
    if not np.isfinite(log_density(start)):
        return None
    widths = _widths(log_density, start)
    nudges = _NUDGE * np.vstack([np.eye(len(start)), -np.eye(len(start))])

    def slopes(z: np.ndarray) -> np.ndarray:
        return -np.nan_to_num(gradient(start + widths * z) * widths, posinf=0, neginf=0)

    def curvature(z: np.ndarray) -> np.ndarray:
        up, down = np.split(slopes(z + nudges), 2)
        return (up - down + (up - down).T) / (4 * _NUDGE)

    end = minimize(
        lambda z: -float(log_density(start + widths * z)),
        np.zeros(len(start)),
        method="trust-exact",
        jac=lambda z: slopes(z[None])[0],
        hess=curvature,
        options={"gtol": 1e-2, "maxiter": 100, "initial_trust_radius": 10, "max_trust_radius": 1e9},
    )
    roots, axes = np.linalg.eigh(end.hess)
    roots = np.maximum(np.abs(roots), 1e-8)
    if ((end.jac @ axes) ** 2 / roots).sum() > _SAME_MODE**2:  # the density still rises
        return None
    covariance = (axes / roots) @ axes.T * widths * widths[:, None]
    volume = np.log(widths * np.sqrt(2 * np.pi / roots)).sum()
    return Mode(start + widths * end.x, covariance, -end.fun, volume - end.fun)


def _widths(log_density: LogDensity, point: np.ndarray) -> np.ndarray:
    """For each coordinate, roughly the step whose second difference is 1."""
    widths, height = np.ones(len(point)), log_density(point)
    for _ in range(20):
        sides = log_density(point + np.stack([np.diag(widths), -np.diag(widths)]))
        factors = (np.abs(2 * height - sides.sum(axis=0)) ** -0.4).clip(0.03, 10)
        widths *= factors
        if np.abs(np.log(factors)).max() < 1:
            break
    return widths
