"""Metropolis-Hastings moves of a regression's sigma, for many chains at once."""

import math

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.distribution import support_point

from bayeschoice.graphs.batches import BatchFunction, Program
from bayeschoice.graphs.tape import value_of
from bayeschoice.priors.declaration import Prior


class Noise:
    """The prior is any one distribution, on sigma or its square, or a number."""

    def __init__(self, prior: Prior, rows: int, rng: np.random.Generator) -> None:
        self.fixed, self._rows, self._rng = prior.fixed, rows, rng
        [part], power = prior.parts, 1 + prior.squared
        self._typical = (part if self.fixed else value_of(support_point(part))) ** (1 / power)
        if not self.fixed:
            sigma = pt.dscalar()
            density = pm.logp(part, sigma**power) + power * pt.log(sigma)
            self._density = BatchFunction(Program([sigma], [], [density]), [])

    def log_prior(self, sigma: np.ndarray) -> np.ndarray:
        """The log density of log sigma."""
        return self._density(len(sigma), sigma)[0]

    def possible(self, sigma: np.ndarray) -> np.ndarray:
        """The same values, or the prior's centre for those that it rules out."""
        allowed = not self.fixed and np.isfinite(self.log_prior(sigma))
        return np.where(allowed, sigma, np.full(len(sigma), self._typical))

    def given(self, sigma: np.ndarray, squares: np.ndarray) -> np.ndarray:
        """A draw from the likelihood, then a step for where the prior is the firmer of the two."""
        if self.fixed:
            return sigma
        rng, count = self._rng, len(sigma)
        drawn = np.sqrt(squares / rng.chisquare(self._rows, count))
        new, old = self.log_prior(np.concatenate([drawn, sigma])).reshape(2, -1)
        taken = new - old > -rng.standard_exponential(count)
        sigma, old = np.where(taken, drawn, sigma), np.where(taken, new, old)
        steps = rng.normal(0, 10 ** rng.uniform(-1.5, 0.5, count) / math.sqrt(self._rows))
        offered = sigma * np.exp(steps)
        gain = self.log_prior(offered) - old - self._rows * steps
        gain -= squares * (offered**-2 - sigma**-2) / 2
        return np.where(gain > -rng.standard_exponential(count), offered, sigma)
