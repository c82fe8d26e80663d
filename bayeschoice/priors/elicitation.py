"""Find the member of a family that agrees with what an expert says."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy import optimize, special

from bayeschoice.data.columns import choices
from bayeschoice.priors.arguments import real_number
from bayeschoice.priors.inspection import POSITIVE, REAL, UNIT, Support, text_of

_DEFAULT_NU = 4.0
#: Logs of the concentrations among which a root is looked for.
_LOG_CONCENTRATIONS = np.linspace(-14, 40, 1081)

type Pair = tuple[Any, Any]


class Candidates(NamedTuple):
    """A family with two parameters.

    Attributes
    ----------
    with_mean
        The parameters, from a mean, the interval's width and a concentration free of units.
    through
        The parameters, from two levels and their quantiles.
    """

    support: Support
    cdf: Callable[[Any, Any, Any], Any]
    with_mean: Callable[[float, float, Any], Pair]
    through: Callable[[np.ndarray, np.ndarray], Pair]
    distribution: Callable[[float, float], pt.TensorVariable]


def elicit(
    family: str,
    mean: float | None = None,
    interval: Sequence[float] | None = None,
    mass: float = 0.95,
    *,
    quantiles: Mapping[float, float] | None = None,
    nu: float | None = None,
    tolerance: float = 0.001,
) -> pt.TensorVariable:
    """The prior with a given mean and mass on an interval, or with given quantiles.

    Two parameters cannot fix the mean and both tails, so with a mean the interval is not
    equal-tailed. If several members fit, the most concentrated is returned. If none does, a
    ValueError says how near the family comes.

    Parameters
    ----------
    family
        "beta", "gamma", "normal", "lognormal" or "student".
    mean, interval, mass
        The prior has this mean, and this mass between the interval's ends. Without a mean the
        interval is equal-tailed.
    quantiles
        Instead of those, two or more values by level, such as ``{0.5: 3, 0.9: 8}``.
    nu
        The Student's degrees of freedom: 4, unless the quantiles call for another value.
    tolerance
        With more quantiles than parameters, how far a level may be missed by the best fit.

    Examples
    --------
    >>> import bayeschoice as bc
    >>> bc.priors.text(bc.priors.elicit("beta", mean=0.3, interval=(0.1, 0.5)))
    'Beta(alpha=5.4524, beta=12.722)'
    """
    name = _family_name(family)
    if nu is not None:
        if name != "student":
            raise ValueError(f"nu belongs to the family 'student', not to {name!r}.")
        nu = real_number(nu, "nu", above=0 if mean is None else 1)
    if (interval is None) == (quantiles is None) or (interval is None and mean is not None):
        raise ValueError(
            "Give mean= and interval=(lower, upper), or an interval alone, or "
            "quantiles={level: value, ...}."
        )
    candidates = _student(nu or _DEFAULT_NU) if name == "student" else _FAMILIES[name]
    if interval is not None:
        mass = real_number(mass, "mass", above=0, below=1)
        lower, upper = _ends(interval, name, candidates.support)
        if mean is not None:
            return _from_mean(name, candidates, real_number(mean, "mean"), lower, upper, mass)
        quantiles = {(1 - mass) / 2: lower, (1 + mass) / 2: upper}
    levels, values = _ordered(quantiles, candidates.support)
    tolerance = real_number(tolerance, "tolerance", above=0)
    pair, miss = _from_quantiles(candidates, levels, values)
    if miss > 1e-6 and name == "student" and nu is None:
        candidates = _student(_best_nu(levels, values))
        pair, miss = _from_quantiles(candidates, levels, values)
    prior = candidates.distribution(*map(float, pair))
    if not miss <= tolerance:
        reached = ", ".join(f"{level:.3f}" for level in candidates.cdf(values, *pair))
        raise ValueError(
            f"No {name} distribution has these quantiles: the nearest, {text_of(prior)}, puts them "
            f"at levels {reached}. Drop one, try another family, or accept it with "
            f"tolerance={math.ceil(miss * 1000) / 1000:g}."
        )
    return prior


def _family_name(family: object) -> str:
    name = str(family).lower().replace("_", "").replace("-", "")
    name = "student" if name in ("t", "studentt") else name
    if name not in (valid := [*_FAMILIES, "student"]):
        raise ValueError(f"There is no elicitation for family {family!r}. {choices(family, valid)}")
    return name


def _ends(interval: Any, name: str, support: Support) -> tuple[float, float]:
    if np.shape(interval) != (2,):
        raise ValueError(f"interval must be two numbers, (lower, upper), not {interval!r}.")
    lower, upper = (real_number(end, "Each end of the interval") for end in interval)
    if lower >= upper:
        raise ValueError(f"interval must be (lower, upper) with lower < upper, not {interval!r}.")
    if lower < support.lower or upper > support.upper:
        raise ValueError(
            f"No {name} distribution suits the interval ({lower:g}, {upper:g}): the family takes "
            f"{support}. Correct the interval, or choose another family."
        )
    return lower, upper


def _from_mean(
    name: str, candidates: Candidates, mean: float, lower: float, upper: float, mass: float
) -> pt.TensorVariable:
    if not lower < mean < upper:
        raise ValueError(
            f"No {name} distribution can be elicited with mean {mean:g} and interval ({lower:g}, "
            f"{upper:g}): the mean must lie inside the interval. Correct one of them."
        )

    def excess(log_concentration: Any) -> Any:
        pair = candidates.with_mean(mean, upper - lower, np.exp(log_concentration))
        with np.errstate(divide="ignore"):
            return candidates.cdf(upper, *pair) - candidates.cdf(lower, *pair) - mass

    excesses = excess(_LOG_CONCENTRATIONS)
    if not (crossings := np.flatnonzero((excesses[:-1] < 0) & (excesses[1:] >= 0))).size:
        raise ValueError(
            f"No {name} distribution with mean {mean:g} has mass {mass:g} on ({lower:g}, "
            f"{upper:g}): the nearest has {mass + excesses[np.nanargmin(abs(excesses))]:.4g}. "
            "Change the interval or the mass."
        )
    root = optimize.brentq(excess, *_LOG_CONCENTRATIONS[crossings[-1] :][:2])
    pair = candidates.with_mean(mean, upper - lower, math.exp(root))
    return candidates.distribution(*map(float, pair))


def _ordered(quantiles: Any, support: Support) -> tuple[np.ndarray, np.ndarray]:
    if not hasattr(quantiles, "items") or len(quantiles) < 2:
        raise ValueError(
            f"quantiles must give two or more values by level, such as {{0.5: 3, 0.9: 8}}, "
            f"not {quantiles!r}."
        )
    rows = sorted(
        (
            real_number(level, "Each level of quantiles", above=0, below=1),
            real_number(value, "Each quantile of this family", support.lower, support.upper),
        )
        for level, value in quantiles.items()
    )
    levels, values = np.array(rows).T
    if np.any(np.diff(values) <= 0):
        raise ValueError("No distribution has these quantiles: they must rise with their levels.")
    return levels, values


def _from_quantiles(
    candidates: Candidates, levels: np.ndarray, values: np.ndarray
) -> tuple[Pair, float]:
    """The least-squares fit to the levels, and its largest miss."""

    # Members are indexed by their normal scores at the outer values, which are free of units.
    def member(scores: np.ndarray) -> Pair:
        outer = special.ndtr([scores[0], scores[0] + math.exp(scores[1])])
        return candidates.through(outer, values[[0, -1]])

    def misses(scores: np.ndarray) -> np.ndarray:
        return candidates.cdf(values, *member(scores)) - levels

    first, last = special.ndtri(levels[[0, -1]])
    scores = np.array([first, math.log(last - first)])
    if len(levels) > 2:
        box = (scores - 0.5, scores + 0.5)
        scores = optimize.least_squares(misses, scores, bounds=box, gtol=1e-13).x
    return member(scores), float(np.abs(misses(scores)).max())


def _best_nu(levels: np.ndarray, values: np.ndarray) -> float:
    def miss(inverse: float) -> float:
        return _from_quantiles(_student(1 / inverse), levels, values)[1]

    return 1 / optimize.minimize_scalar(miss, bounds=(1e-4, 2), options={"xatol": 1e-8}).x


def _shape_where(gap: Callable[[Any], Any]) -> float:
    """The shape at which a function falls through zero."""
    with np.errstate(all="ignore"):
        gaps = gap(np.exp(logs := _LOG_CONCENTRATIONS[::10]))
    if not (crossings := np.flatnonzero((gaps[:-1] > 0) & (gaps[1:] <= 0))).size:
        raise ValueError("No member of the family has quantiles so close, or so far apart.")
    return math.exp(optimize.brentq(lambda x: gap(math.exp(x)), *logs[crossings[0] :][:2]))


def _beta_through(levels: np.ndarray, values: np.ndarray) -> Pair:
    def alpha(beta: Any) -> Any:
        return special.btdtria(levels[0], beta, values[0])

    beta = _shape_where(lambda beta: levels[1] - special.betainc(alpha(beta), beta, values[1]))
    return alpha(beta), beta


def _gamma_through(levels: np.ndarray, values: np.ndarray) -> Pair:
    def rate(shape: Any) -> Any:
        return special.gammaincinv(shape, levels[1]) / values[1]

    shape = _shape_where(lambda shape: special.gammainc(shape, rate(shape) * values[0]) - levels[0])
    return shape, rate(shape)


def _line_through(scores: np.ndarray, values: np.ndarray) -> Pair:
    scale = (values[1] - values[0]) / (scores[1] - scores[0])
    return values[0] - scale * scores[0], scale


def _student(nu: float) -> Candidates:
    return Candidates(
        REAL,
        lambda x, mu, sigma: special.stdtr(nu, (x - mu) / sigma),
        lambda mean, width, s: (mean, width / s),
        lambda levels, values: _line_through(special.stdtrit(nu, levels), values),
        lambda mu, sigma: pm.StudentT.dist(nu=nu, mu=mu, sigma=sigma),
    )


_FAMILIES = {
    "beta": Candidates(
        UNIT,
        lambda x, alpha, beta: special.betainc(alpha, beta, x),
        lambda mean, _, s: (mean * s, (1 - mean) * s),
        _beta_through,
        pm.Beta.dist,
    ),
    "gamma": Candidates(
        POSITIVE,
        lambda x, shape, rate: special.gammainc(shape, rate * x),
        lambda mean, _, s: (s, s / mean),
        _gamma_through,
        pm.Gamma.dist,
    ),
    "normal": Candidates(
        REAL,
        lambda x, mu, sigma: special.ndtr((x - mu) / sigma),
        lambda mean, width, s: (mean, width / s),
        lambda levels, values: _line_through(special.ndtri(levels), values),
        pm.Normal.dist,
    ),
    "lognormal": Candidates(
        POSITIVE,
        lambda x, mu, sigma: special.ndtr((np.log(x) - mu) / sigma),
        lambda mean, _, s: (math.log(mean) - 1 / (2 * s), s**-0.5),
        lambda levels, values: _line_through(special.ndtri(levels), np.log(values)),
        pm.LogNormal.dist,
    ),
}
