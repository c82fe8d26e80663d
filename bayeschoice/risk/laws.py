"""One view of the distributions that users give: SciPy's of either generation, and tables."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

type Curve = Callable[[np.ndarray], np.ndarray]

_SUM_TOLERANCE = 1e-6


@dataclass(frozen=True)
class Finite:
    """A few values, along the first axis, with their probabilities."""

    values: np.ndarray
    probabilities: np.ndarray


@dataclass(frozen=True)
class Lattice:
    """A scalar that moves in steps of one."""

    pmf: Curve
    median: float
    lower: float
    upper: float


@dataclass(frozen=True)
class Continuous:
    """A scalar, by its quantiles counted from below and from above."""

    from_below: Curve
    from_above: Curve
    lower: float
    upper: float


type Law = Finite | Lattice | Continuous


def probabilities(weights: Any, name: str) -> pd.Series:
    """A mapping, Series or sequence as a Series that sums to 1, if it is a distribution."""
    try:
        given = pd.Series(dict(weights) if isinstance(weights, Mapping) else weights)
        values = given.to_numpy(dtype=float, na_value=np.nan)
    except (TypeError, ValueError):
        raise ValueError(f"{name} must hold one probability for each label.") from None
    if (bad := ~(values >= 0)).any():
        raise ValueError(
            f"{name} is not a distribution: it gives {values[bad][0]} to "
            f"{given.index[bad].tolist()[0]!r}. Every probability must be 0 or more."
        )
    if abs(values.sum() - 1) > _SUM_TOLERANCE:
        raise ValueError(
            f"{name} is not a distribution: it sums to {values.sum():.7g}, not 1. "
            "Divide it by its sum."
        )
    return pd.Series(values / values.sum(), given.index)


def as_distribution(given: Any, name: str) -> Any:
    """A `Finite` for a table, or else the SciPy distribution itself."""
    if isinstance(given, Mapping | pd.Series):
        table = probabilities(given, name)
        return Finite(np.array(table.index.tolist()), table.to_numpy())
    listed = getattr(given, "dist", given)
    if hasattr(listed, "xk"):  # rv_discrete(values=...), whose values need not be whole
        return Finite(listed.xk + (given.support()[0] - listed.xk[0]), listed.pk)
    frozen = hasattr(given, "rvs") and not callable(given)
    if not (frozen or hasattr(given, "iccdf")):
        raise ValueError(
            f"{name} must be a SciPy distribution with its parameters, such as "
            f"scipy.stats.norm(0, 1), or a dict from value to probability, not a "
            f"{type(given).__name__}."
        )
    if hasattr(given, "support") and np.isnan(given.support()).any():
        raise ValueError(f"{name} has parameters that its family does not allow.")
    return given


def exact_law(distribution: Any) -> Law | None:
    """The form that can be summed or integrated over; None for a vector."""
    if isinstance(distribution, Finite):
        return distribution
    if not hasattr(distribution, "support"):
        return None
    lower, upper = distribution.support()
    if np.ndim(lower):
        return None
    classic = hasattr(distribution, "ppf")
    if hasattr(distribution, "pmf"):
        median = distribution.median()
        # SciPy's newer continuous distributions have a pmf too, which is zero.
        if classic or distribution.pmf(median) > 0:
            return Lattice(distribution.pmf, float(median), float(lower), float(upper))
    if classic:
        return Continuous(distribution.ppf, distribution.isf, float(lower), float(upper))
    return Continuous(distribution.icdf, distribution.iccdf, float(lower), float(upper))


def draw(distribution: Any, size: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """Draws shaped ``size``, followed by the shape of one value."""
    if isinstance(distribution, Finite):
        return rng.choice(distribution.values, size, p=distribution.probabilities)
    if hasattr(distribution, "iccdf"):
        return distribution.sample(size, rng=rng)
    if hasattr(distribution, "support"):
        return distribution.rvs((*size, *np.shape(distribution.support()[0])), random_state=rng)
    values = distribution.rvs(size=int(np.prod(size)), random_state=rng)
    return values.reshape(*size, *values.shape[1:])
