"""The sampling models that `conjugate` knows: how each reads, summarises and simulates data."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
from scipy.special import betaln, gammaln, xlogy

from bayeschoice.data import columns
from bayeschoice.families.exact import statistics
from bayeschoice.priors.inspection import POSITIVE, REAL, SIMPLEX, UNIT, Support

_LOG_ROOT_TAU = math.log(2 * math.pi) / 2


@dataclass(frozen=True)
class Known:
    """A quantity given by keyword, as one number or as a column.

    Attributes
    ----------
    kind
        "real", "positive", "count" or "matrix".
    """

    meaning: str
    kind: str
    aliases: tuple[str, ...] = ()
    default: float | None = None


@dataclass(frozen=True)
class Likelihood:
    """A sampling model. Its functions also take the known quantities, by keyword.

    Attributes
    ----------
    read, statistic
        The response, from the frame and y; and from the response, each row's statistic.
    distribution, simulate
        From the parameters: PyMC's class with its arguments; and NumPy's draws.
    dimension
        The dimension of theta, if it is a vector.
    closed
        Whether theta may be fixed at an end of its support.
    inverse
        Whether a new observation grows like theta to the minus this power as theta nears 0.
    """

    support: Support
    read: Callable[..., np.ndarray]
    statistic: Callable[..., statistics.Statistic]
    distribution: Callable[..., tuple[Any, dict[str, Any]]]
    simulate: Callable[..., np.ndarray]
    known: Mapping[str, Known] = field(default_factory=dict)
    dimension: str | None = None
    closed: bool = False
    inverse: float = 0


def _successes(frame: pd.DataFrame, y: Any, trials: Any) -> np.ndarray:
    values = columns.counts(frame, y)
    remedy = "Correct it, or check that trials= counts successes and failures together"
    columns.refuse_rows(frame, y, values > trials, "is more than its trials", remedy)
    return values


def _counts(frame: pd.DataFrame, y: Any, **_: Any) -> np.ndarray:
    return columns.counts(frame, y)


def _reals(frame: pd.DataFrame, y: Any, **_: Any) -> np.ndarray:
    return columns.numbers(frame, y)


def _lengths(frame: pd.DataFrame, y: Any, shape: Any = 1) -> np.ndarray:
    """At shape 1 the density is positive and finite at zero."""
    values = columns.numbers(frame, y)
    columns.refuse_rows(frame, y, values < 0, "is negative", "Correct it, or choose another family")
    remedy = "Correct it: gamma observations are greater than 0"
    columns.refuse_rows(frame, y, (values == 0) & (shape != 1), "is not positive", remedy)
    return values


def _each(read: Callable[..., np.ndarray]) -> Callable[..., np.ndarray]:
    return lambda frame, y, **_: np.column_stack([read(frame, name) for name in y])


def _binomial(x: np.ndarray, trials: Any = 1) -> statistics.Statistic:
    return statistics.Trials(-np.log1p(trials) - betaln(x + 1, trials - x + 1), x, trials - x)


def _gamma(x: np.ndarray, shape: Any = 1.0) -> statistics.Statistic:
    return statistics.Events(xlogy(shape - 1, x) - gammaln(shape), shape, x)


def _multivariate(x: np.ndarray, cov: np.ndarray) -> statistics.Statistic:
    root = np.linalg.cholesky(cov)
    constant = -len(cov) * _LOG_ROOT_TAU - np.log(np.diag(root)).sum()
    return statistics.MeanVector(constant, x, root, np.sqrt(np.diag(cov)))


def _category(rng: np.random.Generator, theta: np.ndarray) -> np.ndarray:
    edges, levels = theta[:, 0, :-1].cumsum(axis=-1), rng.random(theta.shape[:2])
    return np.array([row.searchsorted(u, "right") for row, u in zip(edges, levels, strict=True)])


#: The normal, by which of its two parameters is known.
NORMALS = {"sigma": "normal", "mu": "normal_precision", "cov": "multivariate_normal"}
UNKNOWN_VARIANCE = "normal with unknown variance"

LIKELIHOODS = {
    "bernoulli": Likelihood(
        UNIT,
        lambda frame, y: columns.flags(frame, y).astype(np.int64),
        _binomial,
        lambda theta: (pm.Bernoulli, {"p": theta}),
        lambda rng, theta: rng.binomial(1, theta),
        closed=True,
    ),
    "binomial": Likelihood(
        UNIT,
        _successes,
        _binomial,
        lambda theta, trials: (pm.Binomial, {"n": trials, "p": theta}),
        lambda rng, theta, trials: rng.binomial(trials, theta),
        {"trials": Known("the number of trials", "count", ("n",))},
        closed=True,
    ),
    "negative_binomial": Likelihood(
        UNIT,
        _counts,
        lambda x, successes: statistics.Trials(
            -np.log(x + successes) - betaln(x + 1, successes), successes, x
        ),
        lambda theta, successes: (pm.NegativeBinomial, {"n": successes, "p": theta}),
        lambda rng, theta, successes: _poisson(rng, rng.gamma(successes, 1 / theta - 1)),
        {"successes": Known("the successes that end the trials", "positive", ("n", "m", "r"))},
        inverse=1,
    ),
    "poisson": Likelihood(
        POSITIVE,
        _counts,
        lambda x, exposure: statistics.Events(xlogy(x, exposure) - gammaln(x + 1), x, exposure),
        lambda theta, exposure: (pm.Poisson, {"mu": theta * exposure}),
        lambda rng, theta, exposure: rng.poisson(theta * exposure),
        {"exposure": Known("the time or size that is observed", "positive", default=1.0)},
        closed=True,
    ),
    "exponential": Likelihood(
        POSITIVE,
        _lengths,
        _gamma,
        lambda theta: (pm.Exponential, {"lam": theta}),
        lambda rng, theta: rng.exponential(1 / theta),
        inverse=1,
    ),
    "gamma": Likelihood(
        POSITIVE,
        _lengths,
        _gamma,
        lambda theta, shape: (pm.Gamma, {"alpha": shape, "beta": theta}),
        lambda rng, theta, shape: rng.gamma(shape, 1 / theta),
        {"shape": Known("the known shape", "positive", ("alpha", "nu"))},
        inverse=1,
    ),
    "uniform": Likelihood(
        POSITIVE,
        _lengths,
        lambda x: statistics.Maximum(0.0, 1.0, x),
        lambda theta: (pm.Uniform, {"lower": 0, "upper": theta}),
        lambda rng, theta: rng.uniform(0, theta),
    ),
    "normal": Likelihood(
        REAL,
        _reals,
        lambda x, sigma: statistics.Mean(-_LOG_ROOT_TAU - np.log(sigma), x, sigma**-2.0, sigma),
        lambda theta, sigma: (pm.Normal, {"mu": theta, "sigma": sigma}),
        lambda rng, theta, sigma: rng.normal(theta, sigma),
        {"sigma": Known("the known standard deviation", "positive", ("sd", "se"))},
    ),
    "normal_precision": Likelihood(
        POSITIVE,
        _reals,
        lambda x, mu: statistics.Events(-_LOG_ROOT_TAU, 0.5, (x - mu) ** 2 / 2),
        lambda theta, mu: (pm.Normal, {"mu": mu, "sigma": 1 / pt.sqrt(theta)}),
        lambda rng, theta, mu: rng.normal(mu, theta**-0.5),
        {"mu": Known("the known mean", "real", ("mean",))},
        inverse=0.5,
    ),
    UNKNOWN_VARIANCE: Likelihood(
        REAL,
        _reals,
        lambda x: statistics.Moments(-_LOG_ROOT_TAU, 1.0, x, 0.0),
        lambda theta, sigma: (pm.Normal, {"mu": theta, "sigma": sigma}),
        lambda rng, theta, sigma: rng.normal(theta, sigma),
    ),
    "multivariate_normal": Likelihood(
        REAL,
        _each(_reals),
        _multivariate,
        lambda theta, cov: (pm.MvNormal, {"mu": theta, "cov": cov}),
        lambda rng, theta, cov: (
            theta + rng.standard_normal(theta.shape) @ np.linalg.cholesky(cov).T
        ),
        {"cov": Known("the known covariance matrix", "matrix", ("covariance",))},
        "coordinate",
    ),
    "multinomial": Likelihood(
        SIMPLEX,
        _each(_counts),
        lambda x, **_: statistics.Counts(
            gammaln(x.sum(axis=1) + 1) - gammaln(x + 1).sum(axis=1), x
        ),
        lambda theta, trials: (pm.Multinomial, {"n": trials, "p": theta}),
        lambda rng, theta, trials: rng.multinomial(trials, theta),
        dimension="category",
        closed=True,
    ),
    # Its response is each row's position among the labels, and its statistic is already pooled.
    "categorical": Likelihood(
        SIMPLEX,
        _counts,
        lambda x, size: statistics.Counts(0.0, np.bincount(x, minlength=size)[None]),
        lambda theta: (pm.Categorical, {"p": theta}),
        _category,
        dimension="category",
        closed=True,
    ),
}


def _poisson(rng: np.random.Generator, mean: np.ndarray) -> np.ndarray:
    """As floats. Beyond NumPy's limit the noise is below a billionth of the mean."""
    return np.where(mean < 1e18, rng.poisson(np.minimum(mean, 1e18)), mean)
