"""How far a posterior can move over all priors with a given mean and variance.

A posterior expectation is extreme at a prior on at most three points, one more than there are
constraints. The search runs over those priors directly and in logs: the equivalent linear
programme loses the likelihood's small values, which decide the answer when the data are many.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from scipy import optimize, special

from bayeschoice.priors.arguments import real_number
from bayeschoice.priors.tabulated import line_for
from bayeschoice.records import Record

#: The farthest point, in prior standard deviations.
_FARTHEST = 1e4
_CLIMBS = 6
_STENCIL = np.array(list(product(np.linspace(-1, 1, 5), repeat=3)))

type Function = Callable[[np.ndarray], Any]


@dataclass(frozen=True, repr=False, eq=False)
class PosteriorBounds(Record):
    """The range of a posterior mean, and the largest posterior variance."""

    lower: float
    upper: float
    largest_variance: float


def posterior_bounds(
    log_likelihood: Function,
    mean: float,
    variance: float,
    support: Sequence[float] = (-math.inf, math.inf),
    *,
    of: Function | None = None,
) -> PosteriorBounds:
    """Bounds on a posterior mean over all priors with a given mean and variance.

    The bounds come from a grid search and local climbs over priors on three points, none more
    than 10,000 prior standard deviations out.

    Parameters
    ----------
    log_likelihood
        A NumPy function of an array of values of the parameter, up to a constant.
    mean, variance
        The prior's moments.
    support
        The parameter's range.
    of
        The function of the parameter whose mean is bounded; by default the parameter itself.

    Examples
    --------
    >>> bounds = posterior_bounds(lambda theta: -((1 - theta) ** 2) / 2, mean=0, variance=3)
    >>> round(bounds.lower, 2), round(bounds.upper, 2)
    (-0.71, 1.69)
    """
    lower, upper = line_for(support)[:2]
    mean = real_number(mean, "mean", lower, upper)
    sd = real_number(variance, "variance", 0, (mean - lower) * (upper - mean)) ** 0.5
    search = _Search(log_likelihood, of or (lambda theta: theta), mean, sd, lower, upper)
    least, most = -search.highest(lambda m, _: -m), search.highest(lambda m, _: m)
    # A variance is the least mean square about any centre, and the two extremes may be swapped.
    spread = optimize.minimize_scalar(
        lambda share: search.highest(lambda m, v: v + (m - least - share * (most - least)) ** 2),
        bounds=(0, 1),
        options={"xatol": 1e-4},
    )
    return PosteriorBounds(least, most, float(spread.fun))


class _Search:
    """Priors on standard scores a < b < c, as points (log -a, log c, t).

    The moments are met if and only if b lies between -1/c and -1/a; t says where.
    """

    def __init__(
        self, log_likelihood: Function, of: Function, mean: float, sd: float, *ends: float
    ) -> None:
        self._log_likelihood, self._of, self._mean, self._sd = log_likelihood, of, mean, sd
        self._ends = np.array(ends)
        left, right = np.log(np.minimum(np.abs(np.subtract(ends, mean)) / sd, _FARTHEST))
        self._box = np.array([[-right, -left, 0], [left, right, 1]])
        logs = np.sinh(np.linspace(-1, 1, 61) * math.asinh(math.log(_FARTHEST)))
        shares = np.r_[0, special.expit(np.linspace(-10, 10, 41)), 1]
        grid = np.stack(np.meshgrid(logs, logs, shares), axis=-1).reshape(-1, 3)
        grid = np.unique(np.clip(grid, *self._box), axis=0)
        self._grid = grid[grid[:, 0] + grid[:, 1] >= 0]
        self._moments = self._posterior(self._grid)
        if np.isnan(self._moments[0]).all():
            raise ValueError("log_likelihood is nowhere finite on the support: check both.")

    def _posterior(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The posterior mean and variance under each prior."""
        a, c, t = -np.exp(points[..., 0]), np.exp(points[..., 1]), points[..., 2]
        with np.errstate(all="ignore"):
            # The gaps between the points are sums of positive terms, so that nothing cancels.
            span, excess = 1 / c - 1 / a, np.expm1(points[..., 0] + points[..., 1])
            b = -(1 - t) / c - t / a
            left, right = excess / c + t * span, (1 - t) * span - excess / a
            weights = [
                c * t * span / (left * (c - a)),
                excess / (left * right),
                -a * (1 - t) * span / (right * (c - a)),
            ]
            theta = np.clip(self._mean + self._sd * np.array([a, b, c]), *self._ends)
            heights, values = (
                np.broadcast_to(f(theta.ravel()), theta.size).reshape(theta.shape)
                for f in (self._log_likelihood, self._of)
            )
            heights = np.log(weights) + np.where(np.isnan(heights), -np.inf, heights)
            shares = special.softmax(heights, axis=0)
            values = np.where(shares > 0, values, 0)
            mean = np.where(excess > 0, (shares * values).sum(axis=0), np.nan)
            return mean, (shares * (values - mean) ** 2).sum(axis=0)

    def highest(self, objective: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> float:
        def scored(moments: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
            return np.nan_to_num(objective(*moments), nan=-np.inf)

        points = self._grid[np.argsort(-scored(self._moments))[: _CLIMBS * 10 : 10]]
        steps, rows = np.full((len(points), 1, 1), 0.25), np.arange(len(points))
        for _ in range(60):
            t = points[:, 2]
            scale = np.stack([t * 0 + 1, t * 0 + 1, 4 * t * (1 - t) + 1e-6], axis=-1)[:, None]
            tried = np.clip(points[:, None] + steps * scale * _STENCIL, *self._box)
            scores = scored(self._posterior(tried))
            best = scores.argmax(axis=1)
            at_edge = np.abs(_STENCIL[best]).max(axis=1) == 1
            gained = scores[rows, best] > scores[:, len(_STENCIL) // 2] + 1e-12
            steps *= np.where(at_edge & gained, 1.2, 0.5)[:, None, None]
            points = tried[rows, best]
        return float(scores.max())
