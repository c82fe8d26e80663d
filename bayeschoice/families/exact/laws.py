"""The distributions that are closed under sampling. Each serves as a prior and as a posterior."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
import pymc as pm
from scipy import special

from bayeschoice.priors.normal_inverse_gamma import normal_inverse_gamma
from bayeschoice.trace import LIGHT, Tails

INF = math.inf


def _stats() -> Any:
    from scipy import stats

    return stats


class Law(ABC):
    """A distribution of ``theta``. Parameters may be arrays, with one entry for each new row."""

    @property
    def proper(self) -> bool:
        return True

    @abstractmethod
    def draw(self, count: int, rng: np.random.Generator) -> Any: ...

    @abstractmethod
    def as_prior(self) -> Any:
        """In the form that ``priors=`` takes."""

    @abstractmethod
    def marginal(self) -> Any:
        """The SciPy distribution of each element of ``theta``."""

    def tails(self) -> Tails:
        return LIGHT

    def values(self, count: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
        return {"theta": self.draw(count, rng)}

    def marginals(self) -> dict[str, Any]:
        return {"theta": self.marginal()}


@dataclass(frozen=True)
class Atom(Law):
    """A point mass. It is its own marginal."""

    at: Any

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return np.full((count, *np.shape(self.at)), self.at)

    def as_prior(self) -> Any:
        return np.asarray(self.at).tolist()

    def marginal(self) -> "Atom":
        return self

    def mean(self) -> Any:
        return self.at

    def var(self) -> Any:
        return 0 * self.at

    def pdf(self, x: Any) -> Any:
        return 0.0 * (x == self.at)

    def cdf(self, x: Any) -> Any:
        return 1.0 * (x >= self.at)

    def ppf(self, level: Any) -> Any:
        return self.at + 0 * level


@dataclass(frozen=True)
class Beta(Law):
    alpha: Any
    beta: Any

    @property
    def proper(self) -> bool:
        return bool(np.all(self.alpha > 0) and np.all(self.beta > 0))

    def log_area(self) -> Any:
        """The log of the constant that the density is divided by; 0 if it is improper."""
        return special.betaln(self.alpha, self.beta) if self.proper else 0.0

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return rng.beta(self.alpha, self.beta, count)

    def as_prior(self) -> Any:
        return pm.Beta.dist(self.alpha, self.beta)

    def marginal(self) -> Any:
        return _stats().beta(self.alpha, self.beta)


@dataclass(frozen=True)
class Gamma(Law):
    """With shape alpha and rate beta. At rate 0 it is a power prior."""

    alpha: Any
    beta: Any

    @property
    def proper(self) -> bool:
        return bool(np.all(self.alpha > 0) and np.all(self.beta > 0))

    def log_area(self) -> Any:
        return special.gammaln(self.alpha) - self.alpha * np.log(self.beta) if self.proper else 0.0

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return rng.standard_gamma(self.alpha, count) / self.beta

    def as_prior(self) -> Any:
        return pm.Gamma.dist(self.alpha, self.beta)

    def marginal(self) -> Any:
        return _stats().gamma(self.alpha, scale=1 / self.beta)

    def tails(self) -> Tails:
        return Tails(INF, INF, float(self.beta))


@dataclass(frozen=True)
class Normal(Law):
    """Flat if sigma is infinite."""

    mu: Any
    sigma: Any

    @property
    def proper(self) -> bool:
        return bool(np.isfinite(self.sigma).all())

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return rng.normal(self.mu, self.sigma, count)

    def as_prior(self) -> Any:
        return pm.Normal.dist(self.mu, self.sigma)

    def marginal(self) -> Any:
        return _stats().norm(self.mu, self.sigma)


@dataclass(frozen=True)
class Pareto(Law):
    """Density proportional to x^-(alpha + 1) above m. At m = 0 it is a power prior."""

    alpha: Any
    m: Any

    @property
    def proper(self) -> bool:
        return bool(np.all(self.alpha > 0) and np.all(self.m > 0))

    def log_area(self) -> Any:
        return -np.log(self.alpha) - self.alpha * np.log(self.m) if self.proper else 0.0

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return self.m * np.exp(rng.standard_exponential(count) / self.alpha)

    def as_prior(self) -> Any:
        return pm.Pareto.dist(self.alpha, self.m)

    def marginal(self) -> Any:
        return _stats().pareto(self.alpha, scale=self.m)

    def tails(self) -> Tails:
        return Tails(float(self.alpha), INF, 0)


@dataclass(frozen=True)
class Dirichlet(Law):
    a: np.ndarray

    def log_area(self) -> Any:
        return special.gammaln(self.a).sum(axis=-1) - special.gammaln(self.a.sum(axis=-1))

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return rng.dirichlet(self.a, count)

    def as_prior(self) -> Any:
        return pm.Dirichlet.dist(self.a)

    def marginal(self) -> Any:
        return _stats().beta(self.a, self.a.sum() - self.a)


@dataclass(frozen=True)
class MvNormal(Law):
    """Flat if there is no covariance."""

    mu: np.ndarray
    cov: Any

    @property
    def proper(self) -> bool:
        return self.cov is not None

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return rng.multivariate_normal(self.mu, self.cov, count, method="cholesky")

    def as_prior(self) -> Any:
        return pm.MvNormal.dist(self.mu, self.cov)

    def marginal(self) -> Any:
        return _stats().norm(self.mu, np.sqrt(np.diag(self.cov)))


@dataclass(frozen=True)
class MeanAndVariance(Law):
    """theta ~ Normal(mean, sigma2 / n0) and sigma2 ~ InverseGamma(nu / 2, s2 / 2).

    theta is flat if n0 is 0 and fixed if it is infinite; sigma2 has a power prior if s2 is 0.
    """

    mean: Any
    n0: Any
    nu: Any
    s2: Any

    @property
    def precision(self) -> Gamma:
        return Gamma(self.nu / 2, self.s2 / 2)

    @property
    def proper(self) -> bool:
        return self.precision.proper and bool(np.all(self.n0 > 0))

    def draw(self, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        variance = 1 / self.precision.draw(count, rng)
        return rng.normal(self.mean, np.sqrt(variance / self.n0)), variance

    def values(self, count: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
        theta, variance = self.draw(count, rng)
        return {"theta": theta, "sigma": np.sqrt(variance), "sigma2": variance}

    def as_prior(self) -> Any:
        if self.n0 == INF:
            return {"theta": self.mean, "sigma2": pm.InverseGamma.dist(self.nu / 2, self.s2 / 2)}
        return {("theta", "sigma2"): normal_inverse_gamma(self.mean, self.n0, self.nu, self.s2)}

    def marginal(self) -> Any:
        if self.n0 == INF:
            return Atom(self.mean)
        return _stats().t(self.nu, self.mean, math.sqrt(self.s2 / self.nu / self.n0))

    def marginals(self) -> dict[str, Any]:
        variance = _stats().invgamma(self.nu / 2, scale=self.s2 / 2)
        return {"theta": self.marginal(), "sigma2": variance}

    def tails(self) -> Tails:
        return LIGHT if self.n0 == INF else Tails(float(self.nu), 0, 0)
