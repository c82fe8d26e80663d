"""Recognise a conjugate prior, or a mixture of them, and update it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from pytensor.graph import Variable
from scipy import special

from bayeschoice.families.exact import laws, statistics
from bayeschoice.families.exact.laws import Law
from bayeschoice.graphs.tape import value_of
from bayeschoice.model import FactoryModel
from bayeschoice.priors import inspection
from bayeschoice.priors.normal_inverse_gamma import NormalInverseGamma
from bayeschoice.priors.sparse import SpikeAndSlab

#: For each statistic, its law from each kind of distribution, given the parameters by name.
_CONJUGATE: dict[type, dict[str, Callable[..., Law | None]]] = {
    statistics.Trials: {
        "beta": laws.Beta,
        "improper_beta": laws.Beta,
        "uniform": lambda lower, upper: laws.Beta(1.0, 1.0) if (lower, upper) == (0, 1) else None,
    },
    statistics.Events: {
        "gamma": lambda alpha, scale: laws.Gamma(alpha, 1 / scale),
        "exponential": lambda scale: laws.Gamma(1.0, 1 / scale),
        "power": lambda a: laws.Gamma(1 - a, 0.0),
        "half_flat": lambda: laws.Gamma(1.0, 0.0),
    },
    statistics.Maximum: {
        "pareto": laws.Pareto,
        "power": lambda a: laws.Pareto(a - 1, 0.0),
        "half_flat": lambda: laws.Pareto(-1.0, 0.0),
    },
    statistics.Mean: {"normal": laws.Normal, "flat": lambda: laws.Normal(0.0, math.inf)},
    statistics.Counts: {"dirichlet": laws.Dirichlet},
    statistics.MeanVector: {
        "multivariate_normal": laws.MvNormal,
        "normal": lambda mu, sigma: laws.MvNormal(mu, np.diag(sigma**2)),
        "flat": lambda: laws.MvNormal(np.zeros(()), None),
    },
}


@dataclass(frozen=True)
class Blend:
    """A finite mixture of laws, often of one."""

    log_weights: np.ndarray
    parts: Sequence[Law]

    @property
    def weights(self) -> np.ndarray:
        return np.exp(self.log_weights)

    def update(self, statistic: statistics.Statistic) -> tuple["Blend", Any]:
        """The posterior and the log marginal likelihood: each part is reweighted by its own."""
        parts, marginals = zip(*map(statistic.update, self.parts), strict=True)
        joint = (np.array(marginals, float).T + self.log_weights).T
        total = special.logsumexp(joint, axis=0)
        with np.errstate(invalid="ignore"):
            return Blend(joint - total, parts), total

    def values(self, count: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
        if len(self.parts) == 1:
            return self.parts[0].values(count, rng)
        sizes, order = rng.multinomial(count, self.weights), rng.permutation(count)
        drawn = [part.values(size, rng) for part, size in zip(self.parts, sizes, strict=True)]
        return {name: np.concatenate([each[name] for each in drawn])[order] for name in drawn[0]}


def conjugate_prior(model: FactoryModel, statistic: statistics.Statistic) -> Blend | None:
    """The prior in force as a blend of conjugate laws, if it is one."""
    prior, theta = model.priors_in_force["theta"], model["theta"]
    found: Sequence[tuple[float, Law | None]] = [(1, None)]
    if isinstance(statistic, statistics.Moments):
        found = _mean_and_variance(model)
    elif prior.fixed:
        found = [(1, laws.Atom(value_of(theta)[()]))]
    elif isinstance(recipe := prior.parts[0], SpikeAndSlab) and not theta.ndim:
        slab = _laws(recipe.slab, statistic, ())
        slab = [(recipe.inclusion * weight, law) for weight, law in slab]
        found = [(1 - recipe.inclusion, laws.Atom(recipe.at)), *slab]
    elif theta in model.free_RVs:
        found = _laws(theta, statistic, theta.type.shape)
    weights = [weight for weight, _ in found if weight]
    parts = [law for weight, law in found if weight and law]
    return Blend(np.log(weights), parts) if len(parts) == len(weights) else None


def _laws(
    distribution: Variable, statistic: statistics.Statistic, shape: tuple[int, ...]
) -> list[tuple[float, Law | None]]:
    weights, parts = inspection.components_of(distribution)
    if parts[0] is not distribution:
        # Mixing each element of a vector by itself is not a mixture of laws for the whole.
        if distribution.owner.op.ndim_supp != len(shape) or len(parts) != len(weights):
            return [(1, None)]
        pairs = zip(weights, parts, strict=True)
        return [(w * v, law) for w, part in pairs for v, law in _laws(part, statistic, shape)]
    if not (make := _CONJUGATE[type(statistic)].get(inspection.kind_of(distribution))):
        return [(1, None)]
    named = {
        name: np.broadcast_to(value, shape * 2 if name == "cov" else shape).astype(float)[()]
        for name, value in inspection.parameters_of(distribution).items()
    }
    return [(1, make(**named))]


def _mean_and_variance(model: FactoryModel) -> list[tuple[float, Law | None]]:
    theta, sigma = (model.priors_in_force[name] for name in ("theta", "sigma"))
    if isinstance(joint := theta.parts[0], NormalInverseGamma):
        return [(1, laws.MeanAndVariance(joint.mean, joint.n0, joint.nu, joint.s2))]
    flat = theta.kind == "flat"
    if sigma.distribution is None or not (flat or theta.fixed):
        return [(1, None)]
    mean, n0 = (0.0, 0.0) if flat else (theta.parts[0], math.inf)
    if sigma.kind in ("power", "half_flat") and sigma.power is not None:
        return [(1, laws.MeanAndVariance(mean, n0, sigma.power - 1, 0.0))]
    if sigma.kind == "invgamma" and sigma.squared:
        alpha, beta = map(float, inspection.parameters_of(sigma.distribution).values())
        return [(1, laws.MeanAndVariance(mean, n0, 2 * alpha, 2 * beta))]
    return [(1, None)]
