"""A sampling model, with the method that takes expectations under it."""

import warnings
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..data.columns import choices, whole_number
from ..decisions.arguments import require_positive
from ..trace import SamplingWarning
from .integration import expectation
from .laws import Continuous, Law, as_distribution, exact_law
from .simulation import MOST_DRAWS, Seed, Simulation, Stream

type Sampling = Callable[[Any], Any]
type Target = Callable[[Any], Any] | None
#: From the quantity to be estimated and a batch of data sets to values shaped (data set, column).
type Score = Callable[[np.ndarray, np.ndarray], np.ndarray]

DRAWS = 100_000
_METHODS = ("auto", "exact", "simulation")


class Means(NamedTuple):
    """Expectations shaped (state, column), and their errors' covariance at each state."""

    value: np.ndarray
    covariance: np.ndarray
    method: str

    @property
    def error(self) -> np.ndarray:
        return np.sqrt(np.diagonal(self.covariance, axis1=1, axis2=2))


class Experiment:
    """The arguments that `curve`, `coverage` and `bayes_risk` share, checked once."""

    def __init__(
        self,
        sampling: Sampling,
        target: Target,
        n: int | None,
        method: str,
        draws: int,
        error: float | None,
        random_seed: Seed,
    ) -> None:
        if not callable(sampling):
            raise ValueError(
                "sampling must be a function from theta to the distribution of the data, such as "
                "lambda theta: scipy.stats.binom(10, theta)."
            )
        if target is not None and not callable(target):
            raise ValueError(f"target must be a function of theta, not {target!r}.")
        if method not in _METHODS:
            raise ValueError(f"Unknown method {method!r}. {choices(method, _METHODS)}")
        if error is not None:
            require_positive(error=error)
        self._sampling, self._target, self._error = sampling, target, error
        self.method = method
        self.n = None if n is None else whole_number(n, "n", least=1, most=10**6)
        self.draws = whole_number(draws, "draws", least=1000, most=MOST_DRAWS)
        self._stream = Stream(self.n, random_seed)

    def truth(self, theta: Any) -> np.ndarray:
        value = np.asarray(theta if self._target is None else self._target(theta))
        if value.dtype.kind not in "biuf" or np.isnan(value).any():
            raise ValueError(f"The quantity to estimate is not a number at theta = {theta}.")
        return value.astype(float)

    def distribution(self, theta: Any) -> Any:
        given = self._sampling(theta)
        if isinstance(given, Simulation):
            return given
        return as_distribution(given, f"sampling({theta})")

    def law(self, distribution: Any) -> Law | None:
        """What to sum or integrate over, or None to simulate."""
        law = exact_law(distribution) if self.n is None and self.method != "simulation" else None
        if law is None and self.method == "exact":
            raise ValueError(
                "method='exact' needs data that are one number. Give the distribution of a "
                "sufficient statistic, or use method='simulation'."
            )
        return law

    def means(self, score: Score, states: Any) -> Means:
        values, covariances, methods = [], [], set()
        for theta in states:
            function, distribution = partial(score, self.truth(theta)), self.distribution(theta)
            if (law := self.law(distribution)) is None:
                method = "simulation"
                value, covariance = self._stream.average(
                    function, distribution, self.draws, self._error
                )
            else:
                method = "quadrature" if isinstance(law, Continuous) else "summation"
                value, error = expectation(function, law).settled()
                with np.errstate(over="ignore"):
                    covariance = np.diag(error**2)
            values.append(value)
            covariances.append(covariance)
            methods.add(method)
        return Means(np.array(values), np.array(covariances), " and ".join(sorted(methods)))


def as_states(theta: Any) -> tuple[pd.Index, list[Any]]:
    """The labels and values of a grid. Vectors without labels are numbered."""
    labelled = isinstance(theta, Mapping | pd.Series)
    given = [value for _, value in theta.items()] if labelled else theta
    try:
        values = np.atleast_1d(np.array(given))
    except ValueError:
        raise ValueError("Every state in theta must have the same shape.") from None
    if not values.size or values.dtype.kind not in "biuf" or not np.isfinite(values).all():
        raise ValueError(
            "theta must hold finite numbers: a sequence of states, an array with a vector in each "
            "row, or a dict from label to state."
        )
    values.flags.writeable = False
    if isinstance(theta, Mapping):
        index = pd.Index(list(theta))
    elif isinstance(theta, pd.Series | pd.DataFrame):
        index = theta.index.copy()
    else:
        index = pd.Index(values, name="theta") if values.ndim == 1 else pd.RangeIndex(len(values))
    if index.names == [None]:
        index = index.rename("state")
    return index, list(values)


def remarks(values: pd.DataFrame) -> str:
    """Say where a table of risks is not finite, and warn where it is unknown."""
    notes = []
    unknown = "cannot be estimated: its tail is too heavy, or its integral does not settle"
    for found, text in (
        (np.isinf(values), "is infinite, or too large for floating point"),
        (values.isna(), f"{unknown}; a bounded loss works"),
    ):
        if (rules := found.columns[found.any()]).size:
            notes.append(f"the risk of {', '.join(map(repr, rules))} {text}")
    if values.isna().any(axis=None):
        warnings.warn(f"No answer: {notes[-1]}.", SamplingWarning, stacklevel=3)
    return "; ".join(notes)
