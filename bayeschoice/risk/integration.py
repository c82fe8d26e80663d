"""Expectations over one scalar, by summation or by quadrature, with their errors."""

from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev
from scipy.special import ndtr

from .laws import Continuous, Curve, Finite, Lattice, Law

#: A result whose error is above this share of its size is no result.
_USELESS = 1e-3
_MOST_TERMS = 2**21
#: In normal scores: the range always covered, and the last at which a density is still a float.
_BODY, _STEP, _LIMIT = 8.0, 4.0, 36.0
#: Keeps nodes off the median, where a rule such as sin(x) / x may be undefined.
_SHIFT = np.pi / 1000
_MOST_ROUNDS = 40

# Clenshaw-Curtis nodes include a panel's ends, so no jump of the integrand can hide there.
_NODES = chebyshev.chebpts2(17)
_TO_COEFFICIENTS = np.linalg.inv(chebyshev.chebvander(_NODES, 16))
_WEIGHTS = chebyshev.chebval(1, chebyshev.chebint(_TO_COEFFICIENTS, lbnd=-1))


class Effort(NamedTuple):
    """How hard to work. Widths are in normal scores, and the tolerance is relative."""

    first_width: float
    first_reach: int
    most_halvings: int
    tolerance: float


FINE = Effort(1 / 16, 1024, 8000, 1e-10)
#: For the two levels of a double integral.
INNER, OUTER = Effort(1 / 8, 1024, 200, 1e-8), Effort(2.0, 16, 48, 1e-6)


class Integral(NamedTuple):
    """One entry per column; ``size`` is the integral of the absolute value."""

    value: np.ndarray
    size: np.ndarray
    error: np.ndarray

    def settled(self) -> tuple[np.ndarray, np.ndarray]:
        """The value and its error. A divergent integral is infinite, and an unresolved one NaN."""
        known = np.isinf(self.value) | (self.error <= _USELESS * self.size)
        value = np.where(known, self.value, np.nan)
        return value, np.where(np.isfinite(value), self.error + 1e-14 * self.size, np.nan)


def expectation(function: Curve, law: Law, effort: Effort = FINE) -> Integral:
    """E function(X), where ``function`` maps m values to an array shaped (m, column)."""
    with np.errstate(all="ignore"):
        if isinstance(law, Finite):
            value, size = _weighted(function, law.values, law.probabilities)
            return Integral(value, size, np.zeros_like(value))
        if isinstance(law, Lattice):
            return _summed(function, law, effort)
        return _integrated(function, law, effort)


def _weighted(function: Curve, x: np.ndarray, mass: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    values = function(x[mass > 0])
    return mass[mass > 0] @ values, mass[mass > 0] @ np.abs(values)


def _summed(function: Curve, law: Lattice, effort: Effort) -> Integral:
    """Add rings of doubling width around the median until one adds nothing."""
    centre = int(law.median) if law.median.is_integer() else law.median
    x = centre + np.arange(-effort.first_reach, effort.first_reach + 1)
    mass = law.pmf(x)
    value, size = _weighted(function, x, mass)
    covered, reach, error = mass.sum(), effort.first_reach, size
    while reach < _MOST_TERMS:
        ring = np.arange(reach + 1, 2 * reach + 1)
        x, reach = centre + np.r_[-ring, ring], 2 * reach
        x = x[(x >= law.lower) & (x <= law.upper)]
        mass = law.pmf(x)
        if not mass.any():
            error = np.zeros_like(size)
            break
        more, error = _weighted(function, x, mass)
        value, size, covered = value + more, size + error, covered + mass.sum()
        if covered > 1 - 1e-7 and not (error > effort.tolerance * size).any():
            break
    if not covered > 1 - 1e-7:  # NaN too, which SciPy gives for the median of a huge count
        raise ValueError(
            f"The distribution spreads over more than {2 * _MOST_TERMS:,} values, too many to sum. "
            "Use method='simulation'."
        )
    return Integral(value, size, error)


def _integrated(function: Curve, law: Continuous, effort: Effort) -> Integral:
    """Integrate over the normal score z of X, which makes every scale and tail look alike."""
    inside = np.nextafter(law.lower, np.inf) + 1e-300, np.nextafter(law.upper, -np.inf) - 1e-300

    def integrand(z: np.ndarray) -> np.ndarray:
        x, low = np.empty(len(z)), z < 0
        x[low], x[~low] = law.from_below(ndtr(z[low])), law.from_above(ndtr(-z[~low]))
        density = np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi)
        return function(np.clip(x, *inside)) * density[:, None]

    # SciPy finds some upper quantiles from 1 - p, which has no digits left in the far tail.
    far = ndtr(-np.array([_BODY + _STEP]))
    precise = np.isfinite(law.upper) or np.isfinite(law.from_above(far)).all()
    edges = np.arange(-_BODY, _BODY + effort.first_width / 2, effort.first_width) + _SHIFT
    value, size, error = _adaptive(integrand, edges, effort, 0.0)
    for edge, limit in (edges[0], _LIMIT), (edges[-1], _LIMIT if precise else _BODY):
        before, height = integrand(edge - np.sign(edge) * np.array([_STEP, 0]))
        while abs(edge) < limit - 1 and (np.abs(height) > effort.tolerance * size).any():
            further = edge + np.sign(edge) * _STEP
            more = _adaptive(integrand, np.sort([edge, further]), effort, size)
            value, size, error = value + more[0], size + more[1], error + more[2]
            edge, before, height = further, height, integrand(np.array([further]))[0]
        diverges = (np.abs(height) >= np.abs(before)) & (np.abs(height) > _USELESS * size)
        value, error = np.where(diverges, height * np.inf, value), error + np.abs(height)
    return Integral(value, size, error + _unresolved_at_ends(function, law))


def _unresolved_at_ends(function: Curve, law: Continuous) -> np.ndarray | float:
    """What a pole at a bound may hide in the probability that rounds to the bound."""
    hidden: np.ndarray | float = 0.0
    for end, inward, quantile in (law.lower, 1, law.from_below), (law.upper, -1, law.from_above):
        if end and np.isfinite(end):
            step, levels = inward * np.spacing(abs(end)), 10.0 ** -np.arange(1, 31)
            if (rounded := np.abs(quantile(levels) - end) <= abs(step)).any():
                nearest, near = function(end + step * np.array([1, 1024]))
                hidden = hidden + levels[rounded].max() * np.abs(nearest - near)
    return hidden


def _adaptive(
    integrand: Curve, edges: np.ndarray, effort: Effort, scale: np.ndarray | float
) -> np.ndarray:
    """The integral, that of the absolute value, and the error, halving panels until they agree.

    SciPy's adaptive rules call the integrand once for each panel. Here a round is one call.
    """
    centres, halves = (edges[1:] + edges[:-1]) / 2, np.diff(edges) / 2
    settled: np.ndarray | float = 0.0
    halvings = 0
    for _ in range(_MOST_ROUNDS):
        z = centres[:, None] + halves[:, None] * _NODES
        heights = integrand(z.ravel()).reshape(*z.shape, -1) * halves[:, None, None]
        errors = 2 * np.abs(_TO_COEFFICIENTS[-3:] @ heights).sum(axis=1)
        panels = np.stack([_WEIGHTS @ heights, _WEIGHTS @ np.abs(heights), errors])
        total = settled + panels.sum(axis=1)
        rough = (errors > effort.tolerance * (scale + total[1])).any(axis=1)
        halvings += rough.sum()
        if not rough.any() or halvings > effort.most_halvings:
            break
        settled = settled + panels[:, ~rough].sum(axis=1)
        centres, halves = centres[rough], halves[rough] / 2
        centres, halves = np.r_[centres - halves, centres + halves], np.tile(halves, 2)
    return total
