"""Sufficient statistics: each likelihood as a function of theta, and its conjugate update.

The fields hold one entry for each row, until ``total`` pools them. An update returns the
posterior and the log marginal likelihood, which takes an improper prior's density as written.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pytensor.tensor as pt
from pymc.distributions.dist_math import logpow
from scipy import special

from bayeschoice.families.exact import laws
from bayeschoice.families.exact.laws import Law
from bayeschoice.graphs.tape import value_of
from bayeschoice.priors.defaults import WIDTH

_LOG_TAU = math.log(2 * math.pi)


@dataclass(frozen=True)
class Statistic(ABC):
    constant: Any

    def total(self) -> Self:
        return type(self)(*(field.sum(axis=0) for field in self._columns()))

    def _columns(self) -> list[np.ndarray]:
        fields = [np.asarray(field, float) for field in vars(self).values()]
        rows = max(len(field) for field in fields if field.ndim)
        return [np.broadcast_to(field, (rows, *field.shape[1:])) for field in fields]

    @staticmethod
    @abstractmethod
    def log_likelihood(*arguments: Any, **fields: Any) -> Any:
        """A tensor, from the parameters and the fields by name."""

    @abstractmethod
    def updated(self, prior: Any) -> tuple[Law, Any]: ...

    @abstractmethod
    def default(self) -> Law:
        """The default prior: proper, conjugate and weak."""

    def update(self, prior: Law) -> tuple[Law, Any]:
        if not isinstance(prior, laws.Atom):
            return self.updated(prior)
        tensors = {name: pt.as_tensor(x, dtype="float64") for name, x in vars(self).items()}
        return prior, value_of(self.log_likelihood(pt.as_tensor(np.array(prior.at)), **tensors))


@dataclass(frozen=True)
class Trials(Statistic):
    """theta^successes (1 - theta)^failures."""

    successes: Any
    failures: Any

    @staticmethod
    def log_likelihood(theta: Any, constant: Any, successes: Any, failures: Any) -> Any:
        return constant + logpow(theta, successes) + logpow(1 - theta, failures)

    def updated(self, prior: laws.Beta) -> tuple[Law, Any]:
        after = laws.Beta(prior.alpha + self.successes, prior.beta + self.failures)
        return after, self.constant + after.log_area() - prior.log_area()

    def default(self) -> Law:
        return laws.Beta(1.0, 1.0)


@dataclass(frozen=True)
class Events(Statistic):
    """theta^events exp(-exposure theta)."""

    events: Any
    exposure: Any

    @staticmethod
    def log_likelihood(theta: Any, constant: Any, events: Any, exposure: Any) -> Any:
        return constant + logpow(theta, events) - exposure * theta

    def updated(self, prior: laws.Gamma) -> tuple[Law, Any]:
        after = laws.Gamma(prior.alpha + self.events, prior.beta + self.exposure)
        return after, self.constant + after.log_area() - prior.log_area()

    def default(self) -> Law:
        return laws.Gamma(1.0, self.exposure / (WIDTH * (self.events or 1)))


@dataclass(frozen=True)
class Maximum(Statistic):
    """theta^-count, for theta no less than the largest value."""

    count: Any
    largest: Any

    def total(self) -> Self:
        return type(self)(0.0, float(len(self.largest)), self.largest.max())

    @staticmethod
    def log_likelihood(theta: Any, constant: Any, count: Any, largest: Any) -> Any:
        return pt.switch(theta >= largest, constant - count * pt.log(theta), -np.inf)

    def updated(self, prior: laws.Pareto) -> tuple[Law, Any]:
        after = laws.Pareto(prior.alpha + self.count, np.maximum(prior.m, self.largest))
        return after, after.log_area() - prior.log_area()

    def default(self) -> Law:
        return laws.Pareto(1.0, self.largest)


@dataclass(frozen=True)
class Counts(Statistic):
    """The product of theta[j]^counts[j]."""

    counts: Any

    @staticmethod
    def log_likelihood(theta: Any, constant: Any, counts: Any) -> Any:
        return constant + logpow(theta, counts).sum(axis=-1)

    def updated(self, prior: laws.Dirichlet) -> tuple[Law, Any]:
        after = laws.Dirichlet(prior.a + self.counts)
        return after, self.constant + after.log_area() - prior.log_area()

    def default(self) -> Law:
        return laws.Dirichlet(np.ones(len(self.counts)))


def _pooled(values: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    """The weighted mean and sum of squares, with no digits lost to a large offset."""
    shifted = values - values[0]
    mean = weights @ shifted / weights.sum()
    return values[0] + mean, weights @ (shifted - mean) ** 2


@dataclass(frozen=True)
class Mean(Statistic):
    """exp(-precision (theta - mean)^2 / 2). ``spread`` is the size of one observation's scatter."""

    mean: Any
    precision: Any
    spread: Any

    def total(self) -> Self:
        constant, values, weights, errors = self._columns()
        mean, squares = _pooled(values, weights)
        spread = np.hypot(values.std(), np.median(errors))
        return type(self)(constant.sum() - squares / 2, mean, weights.sum(), spread)

    @staticmethod
    def log_likelihood(theta: Any, constant: Any, mean: Any, precision: Any, **_: Any) -> Any:
        return constant - precision * (theta - mean) ** 2 / 2

    def updated(self, prior: laws.Normal) -> tuple[Law, Any]:
        if not prior.proper:
            area = (_LOG_TAU - np.log(self.precision)) / 2
            return laws.Normal(self.mean, self.precision**-0.5), self.constant + area
        gain, gap = self.precision * prior.sigma**2, self.mean - prior.mu
        after = laws.Normal(self.mean - gap / (1 + gain), prior.sigma / np.sqrt(1 + gain))
        return after, self.constant - (np.log1p(gain) + self.precision * gap**2 / (1 + gain)) / 2

    def default(self) -> Law:
        return laws.Normal(self.mean, WIDTH * self.spread)


@dataclass(frozen=True)
class MeanVector(Statistic):
    """A normal in theta about ``mean``, whose covariance has the lower factor ``root``."""

    mean: Any
    root: Any
    spread: Any

    def total(self) -> Self:
        rows, shifted = len(self.mean), self.mean - self.mean[0]
        centre = shifted.mean(axis=0)
        squares = (np.linalg.solve(self.root, (shifted - centre).T) ** 2).sum()
        spread = np.hypot(shifted.std(axis=0), self.spread)
        constant = rows * self.constant - squares / 2
        return type(self)(constant, self.mean[0] + centre, self.root / math.sqrt(rows), spread)

    @staticmethod
    def log_likelihood(theta: Any, constant: Any, mean: Any, root: Any, **_: Any) -> Any:
        scores = pt.linalg.solve_triangular(root, (theta - mean).T, lower=True)
        return constant - (scores**2).sum(axis=0) / 2

    def updated(self, prior: laws.MvNormal) -> tuple[Law, Any]:
        noise, volume = self.root @ self.root.T, np.log(np.diag(self.root)).sum()
        if not prior.proper:
            area = volume + len(noise) * _LOG_TAU / 2
            return laws.MvNormal(self.mean, noise), self.constant + area
        root = np.linalg.cholesky(noise + prior.cov)
        scores, by_noise, by_prior = (
            np.linalg.solve(root, x) for x in ((self.mean - prior.mu).T, noise, prior.cov)
        )
        cov = by_noise.T @ by_prior
        after = laws.MvNormal(self.mean - scores.T @ by_noise, (cov + cov.T) / 2)
        fit = np.log(np.diag(root)).sum() + (scores**2).sum(axis=0) / 2
        return after, self.constant + volume - fit

    def default(self) -> Law:
        return laws.MvNormal(self.mean, np.diag((WIDTH * self.spread) ** 2))


@dataclass(frozen=True)
class Moments(Statistic):
    """sigma^-count exp(-(squares + count (theta - mean)^2) / (2 sigma^2))."""

    count: Any
    mean: Any
    squares: Any

    def total(self) -> Self:
        constant, counts, values, _ = self._columns()
        return type(self)(constant.sum(), counts.sum(), *_pooled(values, counts))

    @staticmethod
    def log_likelihood(
        theta: Any, sigma: Any, constant: Any, count: Any, mean: Any, squares: Any
    ) -> Any:
        scatter = squares + count * (theta - mean) ** 2
        return constant - count * pt.log(sigma) - scatter / (2 * sigma**2)

    def updated(self, prior: laws.MeanAndVariance) -> tuple[Law, Any]:
        n0, count, gap = prior.n0, self.count, self.mean - prior.mean
        if n0 == 0:  # integrating a flat mean uses up one observation
            mean, pull, nu = self.mean, 0.0, prior.nu + count - 1
            area = (_LOG_TAU - np.log(count)) / 2
        else:
            kept = 1 / (1 + count / n0)
            mean, pull, nu = prior.mean + (1 - kept) * gap, kept * count * gap**2, prior.nu + count
            area = np.log(kept) / 2
        after = laws.MeanAndVariance(mean, n0 + count, nu, prior.s2 + self.squares + pull)
        return after, self.constant + area + after.precision.log_area() - prior.precision.log_area()

    @property
    def variance(self) -> float:
        return self.squares / max(self.count - 1, 1)

    def default(self) -> laws.MeanAndVariance:
        # It is centred on the data, so each of its degrees of freedom makes intervals too short.
        return laws.MeanAndVariance(self.mean, WIDTH**-2, 0.5, 1.5 * self.variance)

    def log_marginal_if_wider(self, mean_factor: float, sigma_factor: float) -> float:
        """Under the default prior, stretched along the mean and along log sigma."""
        prior = self.default()
        reach = 12 / math.sqrt(self.count) + 60 / self.count
        t, step = np.linspace(-reach, reach, 2001, retstep=True)  # log sigma2, about its estimate
        law, u = laws.Gamma(prior.nu / 2, prior.s2 / 2 / self.variance), t / sigma_factor
        log_prior = -law.alpha * u - law.beta * np.exp(-u) - law.log_area() - math.log(sigma_factor)
        fit = self.count * (t + math.log(self.variance)) + (self.count - 1) * np.exp(-t)
        penalty = math.log1p(self.count * mean_factor**2 / prior.n0)
        return self.constant + special.logsumexp(log_prior - (fit + penalty) / 2) + math.log(step)
