"""Read a mixture's priors: whether they treat components alike, and whether Gibbs covers them."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from pytensor.graph import Variable

from bayeschoice.families.mixtures.components import Components, Observations
from bayeschoice.priors.declaration import Prior
from bayeschoice.priors.inspection import kind_of, parameters_of, shape_of
from bayeschoice.priors.normal_inverse_gamma import NormalInverseGamma
from bayeschoice.priors.variables import stacked

#: For a prior on x, the coefficients of log x, -1/x^2, -1/x, -x and -x^2 in log(x p(x)).
_SCALE_TERMS = {
    "floored_halfnormal": lambda floor, scale: (1, floor**2 / 2, 0, 0, 0.5 / scale**2),
    "halfnormal": lambda lower, sigma: (1, 0, 0, 0, 0.5 / sigma**2),
    "invgamma": lambda alpha, beta: (-alpha, 0, beta, 0, 0),
    "gamma": lambda alpha, scale: (alpha, 0, 0, 1 / scale, 0),
    "exponential": lambda scale: (1, 0, 0, 1 / scale, 0),
}


class KernelPrior(NamedTuple):
    """Priors in standard units, with an entry for each component.

    ``weights ~ Dirichlet(alpha)``; ``mu`` is normal about ``mean``, with precision
    ``precision + n0 / sigma^2``; and the log density of log sigma is, up to a constant,
    ``power log sigma - wall / sigma^2 - slope sigma - rate sigma^2``.
    """

    alpha: np.ndarray
    mean: np.ndarray
    precision: np.ndarray
    n0: np.ndarray
    power: np.ndarray
    wall: np.ndarray
    slope: np.ndarray
    rate: np.ndarray

    def log_density(self, components: Components, shared: bool) -> np.ndarray:
        """Of the log odds, the means and the log sds, up to a constant."""
        weights, mu, sigma = components
        precision = self.precision + self.n0 / sigma**2
        location = (np.log(precision) - precision * (mu - self.mean) ** 2) / 2
        scale = self.power * np.log(sigma) - self.wall / sigma**2
        scale -= sigma * (self.slope + self.rate * sigma)
        own = self.alpha * np.log(weights) + location
        return own.sum(axis=1) + (scale[:, 0] if shared else scale.sum(axis=1))


def kernel_prior(
    priors: Mapping[str, Prior], data: Observations, k: int, fallback: KernelPrior | None = None
) -> KernelPrior | None:
    """The priors in the kernel's form. Those that it does not cover come from ``fallback``."""
    found = weight_terms(priors["weights"]) | _location_terms(priors["mu"], data)
    found |= _scale_terms(priors["sigma"], data.spread)
    if fallback is None and len(found) < len(KernelPrior._fields):
        return None
    found = (fallback._asdict() if fallback else {}) | found
    return KernelPrior(**{name: np.full(k, value, float) for name, value in found.items()})


def default_kernel_prior(k: int, floor: float, width: float) -> KernelPrior:
    terms = (1, 0, width**-2, 0, 1, floor**2 / 2, 0, 0.5)
    return KernelPrior(*(np.full(k, term, float) for term in terms))


def distribution_of(prior: Prior) -> Variable | None:
    """That of a prior that is one distribution, or a list of one kind."""
    if prior.distribution is None and len(prior.names) == 1:
        return stacked(prior.parts, (len(prior.parts),), prior.name)
    return prior.distribution


def _read(prior: Prior) -> tuple[str, dict[str, np.ndarray]]:
    whole = distribution_of(prior)
    return ("", {}) if whole is None else (kind_of(whole), parameters_of(whole))


def weight_terms(prior: Prior) -> dict[str, np.ndarray | float]:
    if prior.parts == (1.0,):
        return {"alpha": 1.0}
    kind, parameters = _read(prior)
    return {"alpha": parameters["a"]} if kind == "dirichlet" else {}


def _location_terms(prior: Prior, data: Observations) -> dict[str, np.ndarray | float]:
    if isinstance(joint := prior.parts[0], NormalInverseGamma):
        return {"mean": (joint.mean - data.centre) / data.spread, "precision": 0, "n0": joint.n0}
    kind, parameters = _read(prior)
    if kind != "normal":
        return {}
    mean, sd = (x.astype(float) for x in parameters.values())
    return {
        "mean": (mean - data.centre) / data.spread,
        "precision": (data.spread / sd) ** 2,
        "n0": 0,
    }


def _scale_terms(prior: Prior, spread: float) -> dict[str, np.ndarray | float]:
    if isinstance(joint := prior.parts[0], NormalInverseGamma):
        kind, parameters = "invgamma", {"alpha": joint.nu / 2, "beta": joint.s2 / 2}
    else:
        kind, parameters = _read(prior)  # type: ignore[assignment]
    if kind not in _SCALE_TERMS:
        return {}
    numbers = (np.asarray(x, float) for x in parameters.values())
    power, wall, inverse, slope, rate = _SCALE_TERMS[kind](*numbers)  # type: ignore[operator]
    if prior.squared:
        uncovered = np.any(wall) or np.any(rate)
        power, wall, slope, rate = 2 * power, inverse, 0, slope
    else:
        uncovered = np.any(inverse)
    terms = {"power": power, "wall": wall / spread**2, "slope": slope * spread}
    return {} if uncovered else terms | {"rate": rate * spread**2}


def is_exchangeable(priors: Mapping[str, Prior]) -> bool:
    """Whether every component is known to have the same prior."""
    return all(map(_treats_alike, priors.values()))


def _treats_alike(prior: Prior) -> bool:
    if prior.fixed:
        return len(set(prior.parts)) == 1
    if isinstance(first := prior.parts[0], NormalInverseGamma):
        parameters = vars(first)
    elif len(prior.parts) == len(prior.names) == 1 and isinstance(first, Variable):
        if np.prod(shape_of(first)) == 1:
            return True
        parameters = parameters_of(first)
    else:
        parameters = _read(prior)[1]
    return bool(parameters) and all(np.ptp(value) == 0 for value in parameters.values())
