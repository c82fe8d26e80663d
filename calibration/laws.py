"""Proper priors, written once: NumPy draws from them, and the factories are told their names."""

import numpy as np
import pymc as pm

import bayeschoice as bc

#: NumPy's draw for each law, under the parameter names that PyMC and bayeschoice use.
_DRAWS = {
    "Beta": lambda rng, size, alpha, beta: rng.beta(alpha, beta, size),
    "Dirichlet": lambda rng, size, a: rng.dirichlet(a, size),
    "DiscreteUniform": lambda rng, size, lower, upper: rng.integers(lower, upper + 1, size),
    "Gamma": lambda rng, size, alpha, beta: rng.gamma(alpha, 1 / beta, size),
    "HalfNormal": lambda rng, size, sigma: abs(rng.normal(0, sigma, size)),
    "InverseGamma": lambda rng, size, alpha, beta: beta / rng.gamma(alpha, 1, size),
    "Laplace": lambda rng, size, mu, b: rng.laplace(mu, b, size),
    "LogNormal": lambda rng, size, mu, sigma: rng.lognormal(mu, sigma, size),
    "MvNormal": lambda rng, size, mu, cov: rng.multivariate_normal(mu, cov, size),
    "Normal": lambda rng, size, mu, sigma: rng.normal(mu, sigma, size),
    "Pareto": lambda rng, size, alpha, m: m * (1 + rng.pareto(alpha, size)),
    "Poisson": lambda rng, size, mu: rng.poisson(mu, size),
    "StudentT": lambda rng, size, nu, mu, sigma: mu + sigma * rng.standard_t(nu, size),
    "Uniform": lambda rng, size, lower, upper: rng.uniform(lower, upper, size),
}


class Law:
    """``size`` independent draws from the PyMC distribution of this name."""

    def __init__(self, name, size=None, **parameters):
        self.name, self.size, self.parameters = name, size, parameters

    def draw(self, rng):
        return _DRAWS[self.name](rng, self.size, **self.parameters)

    def declared(self):
        return getattr(pm, self.name).dist(**self.parameters)


class NormalInverseGamma:
    """The joint prior of ``size`` means and their variances."""

    def __init__(self, mean, n0, nu, s2, size=None):
        self.parameters, self.size = (mean, n0, nu, s2), size

    def draw(self, rng):
        mean, n0, nu, s2 = self.parameters
        variance = s2 / rng.chisquare(nu, self.size)
        return rng.normal(mean, np.sqrt(variance / n0)), variance

    def declared(self):
        return bc.priors.normal_inverse_gamma(*self.parameters)


class Mixture:
    def __init__(self, laws, weights):
        self.laws, self.weights = laws, weights

    def draw(self, rng):
        return self.laws[rng.choice(len(self.laws), p=self.weights)].draw(rng)

    def declared(self):
        return bc.priors.mixture([law.declared() for law in self.laws], self.weights)


class SpikeAndSlab:
    """Each element is 0 or, with even odds, a draw of the slab."""

    def __init__(self, slab):
        self.slab = slab

    def draw(self, rng):
        return self.slab.draw(rng) * rng.integers(2, size=self.slab.size)

    def declared(self):
        return bc.priors.mixture([0, self.slab.declared()], [0.5, 0.5])


class Coefficients:
    """A prior of ``bc.regression``. It depends on sigma and the design, so the simulator draws."""

    def __init__(self, name, *parameters):
        self.name, self.parameters = name, parameters

    def declared(self):
        return getattr(bc.regression, self.name)(*self.parameters)


def draw(priors, rng):
    """One value of each parameter. A prior on ``sigma2`` gives ``sigma``."""
    values = {}
    for key, law in priors.items():
        if isinstance(law, Coefficients):
            continue
        drawn = law.draw(rng)
        values |= dict(zip(key, drawn, strict=True)) if isinstance(key, tuple) else {key: drawn}
    return {
        name.removesuffix("2"): np.sqrt(value) if name.endswith("2") else np.asarray(value)
        for name, value in values.items()
    }
