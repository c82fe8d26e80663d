"""Beta-binomial and gamma-Poisson families, with the groups' rates integrated out."""

import math
from abc import abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pytensor.tensor as pt
from scipy.special import gammaln, xlogy

from bayeschoice.blocks import blocks
from bayeschoice.data import columns
from bayeschoice.families.hierarchies.effects import Hierarchy, quick, shift
from bayeschoice.families.hierarchies.layout import Layout
from bayeschoice.families.hierarchies.pooling import UNEQUAL, by_design
from bayeschoice.family import Reduction, Values
from bayeschoice.graphs.tape import Tape
from bayeschoice.model import FactoryModel
from bayeschoice.trace import LIGHT

#: Beyond this, Stirling's series is more exact than a difference of log gammas.
_LARGE_SHAPE = 1e5
#: About what 64 bits hold. Only a wild draw, far outside the covariates' range, gets there.
_LARGEST_COUNT = 9e18


class Totals:
    """Each group's events and size (trials or exposure), and rough figures for their rates.

    Attributes
    ----------
    rate
        The pooled rate, kept away from the ends of its range.
    concentration
        The one at which the rates would vary as much as the raw rates do, noise included.
    """

    def __init__(self, y: np.ndarray, sizes: np.ndarray, layout: Layout, bounded: bool) -> None:
        self.events, self.sizes = (np.bincount(layout.rows.codes, x) for x in (y, sizes))
        events, sizes = self.events[self.sizes > 0], self.sizes[self.sizes > 0]
        self.rate = (events.sum() + 0.5) / (sizes.sum() + bounded)
        unit = self.rate * (1 - self.rate * bounded)
        scatter = np.average((events / sizes - self.rate) ** 2, weights=sizes) / unit
        noise = 1 / sizes.mean()
        self.concentration = 1 / (scatter + noise)
        self.guesses = [1 / max(scatter - noise, noise / np.sqrt(len(sizes)))]
        if sizes.max() > UNEQUAL * sizes.min():
            self.guesses += [sizes.max() * np.sqrt(len(sizes)), sizes.min()]


def beta_shapes(mu: Any, concentration: Any, odds_ratio: Any = 1.0) -> tuple[Any, Any]:
    """The two shapes, for tensors or arrays."""
    scale = concentration / (mu * odds_ratio + (1 - mu))
    return scale * mu * odds_ratio, scale * (1 - mu)


def gamma_shapes(mu: Any, concentration: Any, rate_ratio: Any = 1.0) -> tuple[Any, Any]:
    """The shape and the rate, for tensors or arrays."""
    return concentration * mu * rate_ratio, concentration


class RateHierarchy(Hierarchy):
    """What the two conjugate pairs share. ``a`` and ``b`` are the population's two parameters."""

    spread = "concentration"
    shapes: Callable[..., tuple[Any, Any]]

    def __init__(
        self,
        model: FactoryModel,
        layout: Layout,
        observed: str,
        y: np.ndarray,
        sizes: np.ndarray,
        size_column: Hashable | None,
        totals: Totals,
    ) -> None:
        super().__init__(model, layout, observed, sizes)
        self.totals, self.size_column = totals, size_column
        self._constants = self.constants(y, sizes)
        x, patterns = layout.group_x[:1], np.zeros(len(layout.group_x), int)
        if layout.terms:
            x, patterns = np.unique(layout.group_x, axis=0, return_inverse=True)
        data, log_likelihood = self.tabulated(patterns)
        self.reduction = Reduction(
            replaces=[observed, "theta"],
            parameters=list(self.priors),
            data={"x": x, "constant": self._constants.sum(), **data},
            log_likelihood=log_likelihood,
        )

    @abstractmethod
    def constants(self, y: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        """The part of each row's log likelihood that no parameter enters."""

    @abstractmethod
    def tabulated(self, patterns: np.ndarray) -> tuple[dict[str, Any], Callable[..., Any]]:
        """The distinct counts for each pattern of covariates, and the likelihood on them."""

    @abstractmethod
    def marginal(self, a: Any, b: Any) -> Any:
        """The graph of each group's log likelihood, less the constant."""

    @abstractmethod
    def updated(self, a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The two parameters after each group's own data."""

    @abstractmethod
    def draw(self, a: np.ndarray, b: np.ndarray, rng: np.random.Generator) -> np.ndarray: ...

    @abstractmethod
    def population(self, a: np.ndarray, b: np.ndarray) -> Any:
        """SciPy's distribution."""

    def starts(self, rng: np.random.Generator) -> Sequence[Mapping[str, Any]]:
        totals, found = self.totals, []
        for concentration in totals.guesses:
            theta = (totals.events + concentration * totals.rate) / (totals.sizes + concentration)
            found.append({"mu": totals.rate, "concentration": concentration, "theta": theta})
        slopes = {"beta": np.zeros(self.layout.terms)} if self.layout.terms else {}
        return [guess | slopes for guess in found]

    def restore(self, draws: Values, rng: np.random.Generator) -> Values:
        rng = quick(rng)
        return {"theta": self._for_groups(draws, lambda a, b: self.draw(*self.updated(a, b), rng))}

    def log_likelihood(self, draws: Values) -> Values | None:
        """With one row per group, leaving a row out leaves its rate out, so integrate it."""
        if not self.layout.one_row_each:
            return None
        shapes = [pt.matrix(), pt.matrix()]
        marginal, codes = Tape(shapes, [self.marginal(*shapes)]), self.layout.rows.codes
        terms = self._for_groups(draws, lambda a, b: marginal(a, b)[0][:, codes] + self._constants)
        return {self.observed: terms}

    def new_effects(self, draws: Values, x: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        a, b = self._shapes_at(draws, x)
        return self.draw(np.broadcast_to(a, (len(a), len(x))), b, rng)

    def moved(
        self, theta: np.ndarray, draws: Values, source: np.ndarray, target: np.ndarray
    ) -> np.ndarray:
        old = self.population(*self._shapes_at(draws, source))
        below, above = old.cdf(theta), old.sf(theta)
        # Each side of the median goes by its own tail, where the probability keeps its digits.
        lower = below < above
        share = np.maximum(np.minimum(below, above), np.finfo(float).tiny)
        a, b = np.broadcast_arrays(*self._shapes_at(draws, target))
        found = np.empty_like(theta)
        found[lower] = self.population(a[lower], b[lower]).ppf(share[lower])
        found[~lower] = self.population(a[~lower], b[~lower]).isf(share[~lower])
        return found

    def _shapes_at(self, draws: Values, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        ratio = np.exp(shift(draws, x))
        return self.shapes(draws["mu"][:, None], draws["concentration"][:, None], ratio)

    def _for_groups(self, draws: Values, compute: Callable[..., np.ndarray]) -> np.ndarray:
        """A function of ``a`` and ``b`` for each draw and group, in little more than its memory."""
        x, parameters = self.layout.group_x, {name: draws[name] for name in self.priors}
        found = np.empty((len(draws["mu"]), len(x)))
        for block in blocks(*found.shape):
            some = {name: values[block] for name, values in parameters.items()}
            found[block] = compute(*self._shapes_at(some, x))
        return found


class BetaBinomial(RateHierarchy):
    shapes = staticmethod(beta_shapes)

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.predictive_tails = LIGHT

    def constants(self, y: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        return gammaln(sizes + 1) - gammaln(y + 1) - gammaln(sizes - y + 1)

    def tabulated(self, patterns: np.ndarray) -> tuple[dict[str, Any], Callable[..., Any]]:
        events, trials = self.totals.events, self.totals.sizes
        tables = _table("events", events, patterns) | _table("misses", trials - events, patterns)
        return tables | _table("trials", trials, 0 * patterns), _beta_binomial

    def marginal(self, a: Any, b: Any) -> Any:
        events, trials = self.totals.events, self.totals.sizes
        return log_rising(a, events) + log_rising(b, trials - events) - log_rising(a + b, trials)

    def updated(self, a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return a + self.totals.events, b + (self.totals.sizes - self.totals.events)

    def draw(self, a: np.ndarray, b: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return rng.beta(np.maximum(a, math.ulp(0)), np.maximum(b, math.ulp(0)))

    def population(self, a: np.ndarray, b: np.ndarray) -> Any:
        from scipy import stats

        return stats.beta(a, b)

    def read_sizes(self, frame: pd.DataFrame) -> np.ndarray:
        return columns.counts(frame, self.size_column)

    def observations(
        self, theta: np.ndarray, draws: Values, sizes: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        return rng.binomial(sizes, theta)


class GammaPoisson(RateHierarchy):
    shapes = staticmethod(gamma_shapes)

    def constants(self, y: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        return xlogy(y, sizes) - gammaln(y + 1)

    def tabulated(self, patterns: np.ndarray) -> tuple[dict[str, Any], Callable[..., Any]]:
        events, exposures = self.totals.events, self.totals.sizes
        tables = _table("events", events, patterns) | _table("sizes", exposures, patterns, events)
        return tables, _gamma_poisson

    def marginal(self, a: Any, b: Any) -> Any:
        events = self.totals.events
        return log_rising(a, events) - _log_discount(a, b, self.totals.sizes, events)

    def updated(self, a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return a + self.totals.events, b + self.totals.sizes

    def draw(self, a: np.ndarray, b: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return rng.standard_gamma(a) / b

    def population(self, a: np.ndarray, b: np.ndarray) -> Any:
        from scipy import stats

        return stats.gamma(a, scale=1 / b)

    def read_sizes(self, frame: pd.DataFrame) -> np.ndarray:
        return exposures_of(frame, self.size_column)

    def observations(
        self, theta: np.ndarray, draws: Values, sizes: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        return rng.poisson(np.minimum(theta * sizes, _LARGEST_COUNT))


def exposures_of(frame: pd.DataFrame, name: Hashable | None) -> np.ndarray:
    return np.ones(len(frame)) if name is None else columns.numbers(frame, name, positive=True)


def _table(
    name: str, values: np.ndarray, patterns: np.ndarray, events: np.ndarray | None = None
) -> dict[str, np.ndarray]:
    """The distinct pairs of a positive value and a pattern, and how many groups have each."""
    order, bounds = by_design(np.column_stack([values, patterns]))
    firsts = order[bounds[:-1]]
    table = {name: values[firsts], f"{name}_at": patterns[firsts]}
    table[f"{name}_groups"] = np.diff(bounds).astype(float)
    if events is not None:
        table[f"{name}_events"] = np.add.reduceat(events[order], bounds[:-1])
    return {key: column[values[firsts] > 0] for key, column in table.items()}


def log_rising(a: Any, k: Any) -> Any:
    """The log of a (a + 1) ... (a + k - 1), exact also where ``a`` dwarfs ``k``."""
    total = a + k
    series = k * (pt.log(a) - 1) + (total - 0.5) * pt.log1p(k / a) - k / (12 * a) / total
    return pt.switch(a > _LARGE_SHAPE, series, pt.gammaln(total) - pt.gammaln(a))


def _log_discount(a: Any, b: Any, exposure: Any, events: Any) -> Any:
    """The log of (b + exposure)^(a + events) / b^a."""
    return events * pt.log(b) + (a + events) * pt.log1p(exposure / b)


def _at(shape: Any, patterns: Any) -> Any:
    return shape[patterns] if shape.ndim else shape


def _beta_binomial(
    mu: Any, concentration: Any, x: Any, constant: Any, beta: Any = None, **tables: Any
) -> Any:
    def total(shape: Any, name: str) -> Any:
        terms = log_rising(_at(shape, tables[f"{name}_at"]), tables[name])
        return (tables[f"{name}_groups"] * terms).sum()

    a, b = beta_shapes(mu, concentration, 1.0 if beta is None else pt.exp(x @ beta))
    return constant + total(a, "events") + total(b, "misses") - total(concentration, "trials")


def _gamma_poisson(
    mu: Any, concentration: Any, x: Any, constant: Any, events: Any, events_at: Any,
    events_groups: Any, sizes: Any, sizes_at: Any, sizes_groups: Any, sizes_events: Any,
    beta: Any = None,
) -> Any:  # fmt: skip
    a, b = gamma_shapes(mu, concentration, 1.0 if beta is None else pt.exp(x @ beta))
    rising = events_groups * log_rising(_at(a, events_at), events)
    discount = _log_discount(sizes_groups * _at(a, sizes_at), b, sizes, sizes_events)
    return constant + rising.sum() - discount.sum()
