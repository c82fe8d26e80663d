"""Independent priors on the coefficients that are normal, given a hidden precision for each."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from pytensor.graph import Variable
from scipy.special import betaln

from bayeschoice.families.regression.recipes import FlatIntercept
from bayeschoice.family import Values
from bayeschoice.priors.declaration import Prior
from bayeschoice.priors.inspection import kind_of, parameters_of
from bayeschoice.priors.sparse import SpikeAndSlab

#: Stands in for the degrees of freedom of a Laplace prior.
_LAPLACE = -1.0
_DEGREES = {"normal": math.inf, "cauchy": 1.0, "laplace": _LAPLACE}


@dataclass(frozen=True, eq=False)
class ScaleMixtures:
    """Each coefficient equals ``at`` or, with probability ``inclusion``, follows its slab.

    The slab is a Student t with ``nu`` degrees of freedom, or a Laplace. It is normal if ``nu`` is
    infinite, and flat if ``scale`` is.
    """

    inclusion: np.ndarray
    at: np.ndarray
    nu: np.ndarray
    centre: np.ndarray
    scale: np.ndarray

    @classmethod
    def of(cls, priors: Mapping[str, Prior], sizes: Mapping[str, int]) -> "ScaleMixtures | None":
        """The priors of the named variables, end to end, if they all have this form."""
        tables = []
        for name, size in sizes.items():
            parts = priors[name].parts
            if len(priors[name].names) > 1:
                return None
            for part in parts:
                if not (fields := _fields(part)):
                    return None
                tables.append([np.broadcast_to(x, size // len(parts)) for x in fields])
        return cls(*np.hstack(tables).astype(float))

    @property
    def spiked(self) -> np.ndarray:
        return np.flatnonzero((self.inclusion > 0) & (self.inclusion < 1))

    @property
    def students(self) -> np.ndarray:
        return np.flatnonzero((self.nu > 0) & (self.nu < math.inf))

    def student_density(self, j: int, scores: np.ndarray) -> np.ndarray:
        """The log density of a Student slab, at standard scores."""
        nu = self.nu[j]
        return -(nu + 1) / 2 * np.log1p(scores**2 / nu) - betaln(0.5, nu / 2) - math.log(nu) / 2

    def precisions(
        self, values: np.ndarray, inside: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """Draws given the coefficients that are ``inside`` their slabs, and else from the prior."""
        scores, found = abs(values - self.centre) / self.scale, np.ones(values.shape)
        student = self.students
        nu, z, seen = self.nu[student], scores[:, student], inside[:, student]
        found[:, student] = rng.chisquare(nu + seen) / (nu + seen * z**2)

        # The precision is inverse Gaussian. This form of the usual draw is exact also near z = 0.
        laplace = np.flatnonzero(self.nu == _LAPLACE)
        z, seen = scores[:, laplace], inside[:, laplace]
        half = rng.standard_normal(z.shape) ** 2 / 2
        root = z + half + np.sqrt(half * (2 * z + half))
        variance = np.where(rng.random(z.shape) * (root + z) < root, root, z**2 / root)
        found[:, laplace] = 1 / np.where(seen, variance, rng.exponential(2, z.shape))
        return found / self.scale**2


def _fields(part: Any) -> tuple[Any, ...] | None:
    if isinstance(part, float):
        return 0, part, math.inf, part, 1
    if isinstance(part, SpikeAndSlab):
        slab = _fields(part.slab)
        return slab and (part.inclusion, part.at, *slab[2:])
    kind = kind_of(part) if isinstance(part, Variable) else None
    if kind == "flat" or isinstance(part, FlatIntercept):
        return 1, 0, math.inf, 0, math.inf
    if kind != "t" and kind not in _DEGREES:
        return None
    *nu, centre, scale = parameters_of(part).values()
    return 1, centre, nu[0] if nu else _DEGREES[str(kind)], centre, scale


def free_draws(prior: Prior, draws: np.ndarray, rng: np.random.Generator) -> Values:
    """Draws of one parameter under every name that the model may have given its free variables."""
    if isinstance(prior.parts[0], FlatIntercept):
        return {"alpha": draws}
    named = {prior.name: draws}
    pieces = named
    if len(prior.parts) > 1:
        pieces = {f"{prior.name}_{i}": column for i, column in enumerate(draws.T)}
    for part, (name, values) in zip(prior.parts, list(pieces.items()), strict=True):
        own = {name: values}
        named |= part.free_values(own, rng) if isinstance(part, SpikeAndSlab) else own
    return named
