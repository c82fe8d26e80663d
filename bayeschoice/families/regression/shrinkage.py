"""Zellner's g, fixed or under the hyper-g prior: Bayes factors and the posterior of 1 / (1 + g).

Throughout, ``z`` is 1 - R^2, ``k`` the number of columns, ``n`` the degrees of freedom of the
model with none, and the weight w = 1 / (1 + g) is that of the prior mean in the posterior mean.
"""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from scipy.special import betainc, betaln, hyp2f1


@dataclass(frozen=True)
class FixedG:
    g: float

    def log_bayes_factor(self, z: Any, k: Any, n: float) -> Any:
        """Against the model with no columns."""
        return (n - k) * (math.log1p(self.g) / 2) - n / 2 * np.log1p(self.g * z)

    def weight_moments(self, z: Any, k: Any, n: float) -> tuple[Any, Any]:
        return 1 / (1 + self.g), 1 / (1 + self.g) ** 2

    def draw_weight(self, z: np.ndarray, k: Any, n: float, rng: np.random.Generator) -> np.ndarray:
        return np.full(z.shape, 1 / (1 + self.g))


@dataclass(frozen=True)
class HyperG:
    """The prior (1 + g)^(-3/2) / 2 of Liang et al. (2008), under which w ~ Beta(1/2, 1)."""

    def log_bayes_factor(self, z: Any, k: Any, n: float) -> Any:
        return _log_integral(z, (k + 1) / 2, n) - math.log(2)

    def weight_moments(self, z: Any, k: Any, n: float) -> tuple[Any, Any]:
        total, first, second = (_log_integral(z, (k + 1) / 2 + i, n) for i in range(3))
        return np.exp(first - total), np.exp(second - total)

    def draw_weight(self, z: np.ndarray, k: Any, n: float, rng: np.random.Generator) -> np.ndarray:
        """By bisection on log w: the integral up to any w is again one of the same form."""
        a = (k + 1) / 2
        wanted = _log_integral(z, a, n) - rng.standard_exponential(z.shape)
        low, high = np.full(z.shape, -200.0), np.zeros(z.shape)
        for _ in range(40):
            middle = (low + high) / 2
            rest = z + (1 - z) * np.exp(middle)
            below = a * middle - n / 2 * np.log(rest) + _log_integral(z / rest, a, n) < wanted
            low, high = np.where(below, middle, low), np.where(below, high, middle)
        return np.exp((low + high) / 2)


def _log_integral(z: Any, a: Any, n: float) -> np.ndarray:
    """The log integral of w^(a-1) (z + (1-z) w)^(-n/2) over 0 < w < 1."""
    z, a = np.broadcast_arrays(np.minimum(z, 1.0), a)
    b = n / 2 - a
    with np.errstate(all="ignore"):
        share = betainc(a, b, 1 - z)
        logs = np.asarray(betaln(a, b) + np.log(share) - b * np.log(z) - a * np.log1p(-z))
    series = ~((b > 0) & (share > 1e-250))
    logs[series] = np.log(hyp2f1(n / 2, 1, a[series] + 1, 1 - z[series]) / a[series])
    return logs


def shrinkage_of(g: Any, rows: int) -> FixedG | HyperG:
    """Read the option ``g``."""
    if g is None:
        return FixedG(float(rows))
    if isinstance(g, str) and g.lower() in ("hyper", "hyper-g", "hyper_g"):
        return HyperG()
    if isinstance(g, Real) and not isinstance(g, bool) and 0 < float(g) < math.inf:
        return FixedG(float(g))
    raise ValueError(
        f"g must be a positive number, 'hyper-g', or None for the number of rows, not {g!r}."
    )
