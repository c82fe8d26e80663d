"""Jeffreys' prior, the square root of the Fisher information."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.shape_utils import change_dist_size
from pytensor.graph import Variable

from bayeschoice.data.columns import choices, whole_number
from bayeschoice.graphs.tape import Tape
from bayeschoice.priors import inspection
from bayeschoice.priors.improper import ImproperBeta, power, reciprocal
from bayeschoice.priors.tabulated import Line, Table, line_for

_NAMED: dict[str, Callable[[], Variable]] = {
    "bernoulli": lambda: pm.Beta.dist(0.5, 0.5),
    "binomial": lambda: pm.Beta.dist(0.5, 0.5),
    "negative_binomial": lambda: ImproperBeta.dist(0, 0.5),
    "geometric": lambda: ImproperBeta.dist(0, 0.5),
    "poisson": lambda: power(0.5),
    "exponential": reciprocal,
    "gamma": reciprocal,
    "normal": pm.Flat.dist,
    "normal_precision": reciprocal,
    "uniform": reciprocal,
    "location": pm.Flat.dist,
    "scale": reciprocal,
}
#: The information is computed this far along the parameter's line, and is a power law beyond.
_REACH = 16.0
_STEPS = (0.25, 0.125, 0.0625, 0.03125)
#: The error allowed in the log density.
_ACCURACY = 1e-4
_MOST_TERMS = 20_000


def jeffreys(
    likelihood: str | Callable[[Any], Variable],
    support: Sequence[float] = (-math.inf, math.inf),
    *,
    k: int | None = None,
) -> Variable:
    """Jeffreys' prior for one parameter: density proportional to sqrt(I(theta)).

    Parameters
    ----------
    likelihood
        A family of `conjugate` (for "normal", the mean), "geometric", "location" or "scale". Or a
        function from the parameter to the unnamed PyMC distribution of the data, whose elements
        are independent; the information is then summed or integrated numerically.
    support
        For a function, the parameter's range.
    k
        For "multinomial", the number of categories.

    Returns
    -------
    TensorVariable
        Normalised if it is proper. A computed prior that is flat, a power or a beta is returned
        as such; any other is interpolated in a table, to 1e-4 in its log density.

    Examples
    --------
    >>> import bayeschoice as bc, numpy as np, pymc as pm
    >>> bc.priors.text(bc.priors.jeffreys("binomial"))
    'Beta(alpha=0.5, beta=0.5)'
    >>> bc.priors.text(bc.priors.jeffreys(pm.Poisson.dist, support=(0, np.inf)))
    'Power(a=0.5)'
    """
    if callable(likelihood):
        return _computed(_Information(likelihood), line_for(support))
    name = str(likelihood).lower().replace("-", "_").replace(" ", "_")
    if name in ("multinomial", "categorical"):
        k = whole_number(k, "k, the categories,", least=2, most=10**6)
        return pm.Dirichlet.dist(np.full(k, 0.5))
    if name not in _NAMED:
        raise ValueError(
            f"There is no Jeffreys prior by the name {likelihood!r}; a likelihood of your own is "
            f"given as a function. {choices(likelihood, [*_NAMED, 'multinomial'])}"
        )
    return _NAMED[name]()


class _Information:
    """The expected squared score, summed over the elements of the data."""

    def __init__(self, likelihood: Callable[[Any], Variable]) -> None:
        theta = pt.dscalar("theta")
        data = likelihood(theta)
        if not inspection.is_distribution(data) or data.owner.op.ndim_supp or data.ndim > 1:
            raise ValueError(
                "The likelihood must return an unnamed PyMC distribution of a number or of "
                "independent numbers, such as lambda p: pm.Binomial.dist(10, p)."
            )
        self._discrete = not data.dtype.startswith("float")
        self._draws = Tape([theta], [change_dist_size(data, (64,), expand=True).reshape((64, -1))])
        x = pt.dmatrix("x")
        density = pm.logp(data, x)
        # Differentiating twice in reverse gives each term's own derivative.
        weights = density.type()
        pulled = pt.grad((weights * density).sum(), theta, disconnected_inputs="ignore")
        score = pt.grad(pulled, weights, disconnected_inputs="ignore")
        self._terms = Tape([theta, x, weights], [density, score])
        transform = None if self._discrete else inspection.transform_of(data)
        ways = [x, x, pt.zeros_like(x)]
        if transform:
            ways = [
                way(x, *data.owner.inputs)
                for way in (transform.forward, transform.backward, transform.log_jac_det)
            ]
        self._forward, self._backward = Tape([theta, x], ways[:1]), Tape([theta, x], ways[1:])

    def __call__(self, theta: np.float64) -> float:
        """NaN unless the probabilities sum to 1 and the score has mean 0, as they must."""
        try:
            [draws] = self._draws(theta, rng=np.random.default_rng(0))
            x, log_widths = self._nodes(theta, draws.astype(float))
            density, score = self._terms(theta, x, np.ones(x.shape))
        except ValueError:  # a parameter that PyMC or NumPy refuses
            return math.nan
        mass = np.nan_to_num(np.exp(density + log_widths), posinf=0)
        score = np.where(mass > 1e-200, score, 0)
        information = (mass * score**2).sum(axis=0)
        drift = np.abs((mass * score).sum(axis=0)).sum()
        total = mass.sum(axis=0)
        slack = 1e-6 if self._discrete else 1e-4  # a kink in a density costs the rule some digits
        sound = np.abs(total - 1).max() < slack and drift**2 < 10 * slack * information.sum()
        return float((information / total).sum()) if sound else math.nan

    def _nodes(self, theta: np.float64, draws: np.ndarray) -> tuple[np.ndarray, Any]:
        """Points and log weights for each element, placed by a few draws."""
        if self._discrete:
            least, most = draws.min(axis=0), draws.max(axis=0)
            margin = 8 * (most - least) + 30
            first = np.where(least < 0, least - margin, np.maximum(least - margin, 0))
            span = (most + margin - first).max()
            stride = math.ceil(span / _MOST_TERMS)  # a smooth sum loses nothing by skipping terms
            return first + np.arange(0, span + 1, stride)[:, None], math.log(stride)
        quartiles = np.quantile(self._forward(theta, draws)[0], [0.25, 0.5, 0.75], axis=0)
        steps, step = np.linspace(-18, 18, 3600, retstep=True)
        spread = quartiles[2] - quartiles[0]
        x, log_slope = self._backward(theta, quartiles[1] + spread * np.sinh(steps)[:, None])
        return x, log_slope + np.log(spread * step * np.cosh(steps)[:, None])


def _computed(information: _Information, line: Line) -> Variable:
    from scipy.interpolate import CubicSpline

    known: dict[float, float] = {}
    for step in _STEPS:
        t = np.arange(-_REACH, _REACH + step / 2, step)
        x = line.shrink(t)
        with np.errstate(all="ignore"):
            known |= {theta: np.log(information(theta)) / 2 for theta in x if theta not in known}
        heights = np.array([known[theta] for theta in x])
        kept = _longest_run(np.isfinite(heights))
        t, x, heights = t[kept], x[kept], heights[kept]
        if len(t) < 12:
            raise ValueError(
                "The Fisher information could not be computed on this support. The likelihood must "
                "be smooth in the parameter, and the data's range must not depend on it."
            )
        if (named := _recognised(line, x, heights)) is not None:
            return named
        heights = heights - line.stretch(x)[1]
        # Halving the step of a cubic spline divides its error by 16.
        misses = np.abs(CubicSpline(t[::2], heights[::2])(t) - heights)[:-1] / 16
        if np.max(misses * np.exp(heights - heights.max())[:-1] ** 0.1) < _ACCURACY:
            spline, knots = CubicSpline(t, heights), line.knots()
            within = np.clip(knots, t[0], t[-1])
            ends = (heights[[4, -1]] - heights[[0, -5]]) / (4 * step)
            beyond = (knots - within) * np.where(knots < within, *ends)
            return Table(line, spline(within) + beyond, "Jeffreys").distribution()
    raise ValueError(
        "The Fisher information changes too sharply to tabulate: narrow the support, or write the "
        "likelihood for a parameter of order 1."
    )


def _longest_run(good: np.ndarray) -> slice:
    edges = np.flatnonzero(np.diff(np.r_[False, good, False])).reshape(-1, 2).tolist()
    return slice(*max(edges, key=lambda run: run[1] - run[0], default=(0, 0)))


def _recognised(line: Line, x: np.ndarray, heights: np.ndarray) -> Variable | None:
    """The flat, power or beta prior with these log densities, if there is one."""
    logs = []
    if line.lower == 0 and line.upper in (1, math.inf):
        logs = [np.log(x), np.log1p(-x)] if line.upper == 1 else [np.log(x)]
    design = np.column_stack([np.ones(len(x)), *logs])
    exponents = np.linalg.lstsq(design, heights)[0][1:].round(4) + 0.0
    if np.ptp(heights - design[:, 1:] @ exponents) > 2 * _ACCURACY:
        return None
    if len(exponents) == 2:
        return (pm.Beta if exponents.min() > -1 else ImproperBeta).dist(*(exponents + 1))
    if len(exponents) == 1:
        return power(0.0 - exponents[0])
    ends = np.isfinite(line[:2])
    return pm.Uniform.dist(*line[:2]) if ends.all() else None if ends.any() else pm.Flat.dist()
