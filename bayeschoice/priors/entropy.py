"""The prior of largest entropy among those with given moments."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pymc as pm
from pytensor.graph import Variable
from scipy import special

from bayeschoice.graphs.tape import value_of
from bayeschoice.priors import inspection
from bayeschoice.priors.arguments import real_number
from bayeschoice.priors.tabulated import Line, Table, line_for

MOST_VALUE = 10**6
#: An unbounded support is widened through these distances on its line.
_WINDOWS = (2.0, 3.0, 4.0, 6.0, 9.0, 13.0, 18.0, 24.0)
_NEGLIGIBLE = 1e-10

type Constraints = Mapping[Callable[[np.ndarray], Any], float]


def maximum_entropy(
    support: Sequence[float] = (-math.inf, math.inf),
    *,
    mean: float | None = None,
    variance: float | None = None,
    constraints: Constraints | None = None,
    reference: Variable | None = None,
) -> Variable:
    """The prior nearest to a reference, in Kullback-Leibler divergence, with given expectations.

    Under ``E g_k(x) = w_k`` it is proportional to ``reference(x) exp(sum lambda_k g_k(x))``. It
    need not exist, as for a mean alone on the real line; a ValueError then says so.

    Parameters
    ----------
    support
        An interval ``(lower, upper)``, or a ``range`` of whole numbers from 0 to 1,000,000.
    mean, variance
        The usual constraints. A variance needs a mean.
    constraints
        Any others, as ``{g: w}`` with g a NumPy function, such as ``{np.log: 0.3}``.
    reference
        An unnamed PyMC distribution, proper or not. By default flat on the support.

    Returns
    -------
    TensorVariable
        A normal, exponential, uniform or categorical distribution where the answer is one.
        Otherwise its log density is interpolated in a table of 32,768 cells.

    Examples
    --------
    >>> import bayeschoice as bc
    >>> die = bc.priors.maximum_entropy(range(1, 7), mean=4.5)
    >>> bc.priors.density(die, [1, 6]).round(4)
    array([0.0544, 0.3475])
    """
    if variance is not None and mean is None:
        raise ValueError("A variance needs a mean: give mean= too.")
    if not isinstance(constraints, Mapping | None) or not all(map(callable, constraints or ())):
        raise ValueError("constraints must map functions to their means, such as {np.log: 0.3}.")
    if not (reference is None or (inspection.is_distribution(reference) and not reference.ndim)):
        raise ValueError("reference must be an unnamed PyMC distribution of one number.")
    wanted = {g: real_number(w, "Each constraint's mean") for g, w in (constraints or {}).items()}
    plain = not wanted and reference is None
    discrete = isinstance(support, range)
    if discrete and not (len(support) > 1 and 0 <= support[0] < support[-1] <= MOST_VALUE):
        raise ValueError(f"A range must rise through two or more numbers from 0 to {MOST_VALUE:,}.")
    line = line_for((support[0], support[-1]) if discrete else support)
    if mean is not None:
        centre = real_number(mean, "mean", line.lower, line.upper)
        sd = None if variance is None else real_number(variance, "variance", 0) ** 0.5
        wanted[lambda x: x - centre] = 0.0
        wanted |= {lambda x: (x - centre) ** 2: sd**2} if sd else {}
        line = _focused(line, centre, sd)
    if discrete:
        return _on_whole_numbers(np.array(support), wanted, reference)
    if plain and (known := _closed_form(line, mean, variance)) is not None:
        return known
    return _on_interval(line, wanted, reference)


def _closed_form(line: Line, mean: float | None, variance: float | None) -> Variable | None:
    ends = np.isfinite(line[:2])
    if mean is None:
        return pm.Uniform.dist(*line[:2]) if ends.all() else None
    if variance is not None and not ends.any():
        return pm.Normal.dist(mean, math.sqrt(variance))
    if line[:2] == (0, math.inf) and variance in (None, mean**2):
        return pm.Exponential.dist(1 / mean)
    return None


def _focused(line: Line, mean: float, sd: float | None) -> Line:
    if not np.isfinite(line[:2]).any():
        return line._replace(origin=mean, unit=sd or 1.0)
    focus, log_slope = line.stretch(mean)
    return line._replace(focus=focus, width=min(1.0, sd * math.exp(log_slope)) if sd else 1.0)


def _terms(x: np.ndarray, wanted: Constraints, reference: Any) -> tuple[np.ndarray, np.ndarray]:
    """Each g less its mean, and the reference's log density."""
    with np.errstate(all="ignore"):
        gaps = np.array([np.broadcast_to(g(x * 1.0), x.shape) - w for g, w in wanted.items()])
    if np.isnan(gaps).any():
        raise ValueError("A constraint is undefined on part of the support: narrow the support.")
    base = np.zeros(len(x)) if reference is None else value_of(pm.logp(reference, x))
    return gaps.reshape(len(wanted), len(x)), base


def _on_whole_numbers(values: np.ndarray, wanted: Constraints, reference: Any) -> Variable:
    gaps, base = _terms(values, wanted, reference)
    if (multipliers := _multipliers(gaps, base, np.zeros(len(gaps)))) is None:
        raise ValueError("No distribution on all of these values meets the constraints.")
    probabilities = np.zeros(values[-1] + 1)
    probabilities[values] = special.softmax(base + multipliers @ gaps)
    return pm.Categorical.dist(probabilities)


def _on_interval(line: Line, wanted: Constraints, reference: Any) -> Variable:
    t = line.knots()
    x = np.clip(line.shrink(t), *np.nextafter(line[:2], line[1::-1]))
    gaps, base = _terms(x, wanted, reference)
    if not np.isfinite(base).any() or np.isinf(gaps).all(axis=1).any():
        raise ValueError("The reference has no mass on the support, or a constraint is infinite.")
    # Near an end that is not zero x has few digits left, so dx/dt is taken from t.
    ends = np.isfinite(line[:2])
    if ends.all():
        base = base - np.logaddexp(0, t) - np.logaddexp(0, -t)
    else:
        base = base + (np.logaddexp(t, -t) if not ends.any() else t if ends[0] else -t)
    log_widths, multipliers = np.log(np.gradient(t)), np.zeros(len(gaps))
    outward = np.maximum((t - line.focus) * ~ends[1], (line.focus - t) * ~ends[0])
    for window in _WINDOWS:
        near = outward <= window
        found = _multipliers(gaps[:, near], (base + log_widths)[near], multipliers)
        if found is None:
            continue
        multipliers = found
        with np.errstate(all="ignore"):
            heights = np.nan_to_num(base + multipliers @ gaps, nan=-np.inf, neginf=-np.inf)
            shares = special.softmax(heights + log_widths)
        if shares[~near].sum() < _NEGLIGIBLE:
            # Far below the peak the density is zero to any sampler; it only has to keep falling.
            floor = heights.max() - 1e6 - np.abs(t - line.focus)
            if (table := Table(line, np.maximum(heights, floor), "MaximumEntropy")).proper:
                return table.distribution()
    raise ValueError(
        "There is no maximum-entropy prior under these constraints: either no distribution on the "
        "support meets them, or the entropy has no maximum. Add a variance, bound the support, or "
        "give a proper reference."
    )


def _multipliers(gaps: np.ndarray, base: np.ndarray, start: np.ndarray) -> np.ndarray | None:
    """Minimise the convex dual, log sum exp(base + lambda . gaps), by damped Newton steps."""
    usable = np.isfinite(gaps).all(axis=0) & np.isfinite(base)
    gaps, base = gaps[:, usable], base[usable]
    if not usable.any():
        return None

    def dual(multipliers: np.ndarray) -> float:
        return special.logsumexp(base + multipliers @ gaps)

    multipliers = min(start, np.zeros(len(gaps)), key=dual)
    for _ in range(200):
        shares = special.softmax(base + multipliers @ gaps)
        gradient, sizes = gaps @ shares, np.sqrt(gaps**2 @ shares) + 1e-300
        if np.all(np.abs(gradient) <= 1e-8 * sizes):
            return multipliers
        centred = (gaps - gradient[:, None]) / sizes[:, None]
        step = np.linalg.lstsq((centred * shares) @ centred.T, gradient / sizes)[0] / sizes
        height, tried = dual(multipliers), (multipliers - step / 2**i for i in range(60))
        better = next((each for each in tried if dual(each) < height + 1e-13), None)
        # The dual of a problem that has a solution is no lower than the least log weight.
        if better is None or height < base.min() - 1:
            return None
        multipliers = better
    return None
