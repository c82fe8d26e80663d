"""Priors that favour one value, and finite mixtures of priors."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from numpy.typing import ArrayLike
from pymc.distributions.distribution import SymbolicRandomVariable, _support_point, support_point
from pymc.distributions.shape_utils import _change_dist_size, change_dist_size
from pymc.logprob.abstract import _logprob
from pytensor.graph import Variable

from bayeschoice.graphs.tape import value_of
from bayeschoice.priors import inspection
from bayeschoice.priors.arguments import real_number
from bayeschoice.priors.declaration import Parameter, Recipe, shape_in
from bayeschoice.priors.variables import Box, check_parameters, fixed_value, suited
from bayeschoice.trace import Tails


class SpreadSpikeRV(SymbolicRandomVariable):
    """A slab cut open at the spike, with the spike's mass spread evenly over the gap."""

    name = "spread_spike"
    extended_signature = "[rng],(),(),(),()->[rng],()"
    _print_name = ("SpreadSpike", "\\operatorname{SpreadSpike}")

    @classmethod
    def rv_op(cls, inclusion: Any, at: Any, half_gap: Any, slab: Variable) -> Variable:
        rng = pt.random.shared_rng(seed=None)
        inputs = [rng, *(pt.as_tensor(x, dtype="float64") for x in (inclusion, at, half_gap)), slab]
        inner = [rng, *(x.type() for x in inputs[1:])]
        _, inclusion, at, half_gap, slab = inner
        next_rng, u = pt.random.uniform(size=slab.shape, rng=rng, return_next_rng=True)
        inside = at + half_gap * (2 * u / (1 - inclusion) - 1)
        draws = pt.where(u < 1 - inclusion, inside, slab + half_gap * pt.sign(slab - at))
        draws = pt.specify_shape(draws, slab.type.shape)
        return cls(inputs=inner, outputs=[next_rng, draws])(*inputs)

    def update(self, node: Any) -> dict[Variable, Variable]:
        return {node.inputs[0]: node.outputs[0]}


def _closed_up(spread: Variable, at: Any, half_gap: Any) -> Variable:
    above, below = spread - half_gap, spread + half_gap
    return pt.where(above > at, above, pt.where(below < at, below, at))


@_logprob.register(SpreadSpikeRV)
def _spread_logp(op: SpreadSpikeRV, values: Any, rng: Any, *inputs: Any, **_: Any) -> Variable:
    (spread,), (inclusion, at, half_gap, slab) = values, inputs
    inside = pt.abs(spread - at) <= half_gap
    # The slab is not evaluated at the spike, where its gradient may be undefined.
    value = pt.where(inside, support_point(slab), _closed_up(spread, at, half_gap))
    outside = pt.log(inclusion) + pm.logp(slab, value)
    # nutpie will not start where a gradient is zero. The ripple leaves the gap's mass unchanged.
    ripple = pt.log1p(1e-4 * pt.sin(np.pi * (spread - at) / half_gap))
    return pt.where(inside, pt.log((1 - inclusion) / (2 * half_gap)) + ripple, outside)


@_support_point.register(SpreadSpikeRV)
def _spread_centre(op: SpreadSpikeRV, rv: Any, rng: Any, *inputs: Any) -> Variable:
    return pt.zeros_like(support_point(inputs[-1])) + inputs[1]


@_change_dist_size.register(SpreadSpikeRV)
def _resized(op: SpreadSpikeRV, rv: Any, new_size: Any, expand: bool = False) -> Variable:
    _, inclusion, at, half_gap, slab = rv.owner.inputs
    return op.rv_op(inclusion, at, half_gap, change_dist_size(slab, new_size, expand))


@dataclass(frozen=True, eq=False, repr=False)
class SpikeAndSlab(Recipe):
    """See `spike_and_slab`.

    The parameter is a function of a continuous variable, ``<name>_spread``, that is constant on
    an interval. The interval's length makes that variable's density continuous.
    """

    slab: Variable
    inclusion: float
    at: float

    elementwise = True

    @property
    def half_gap(self) -> np.ndarray:
        height, typical = (
            np.exp(value_of(pm.logp(self.slab, point)))
            for point in (np.float64(self.at), value_of(support_point(self.slab)))
        )
        usable = (height > 1e-3 * typical) & np.isfinite(height) & (height > 0)
        height = np.where(usable, height, np.where(typical > 0, typical, 1))
        return (1 - self.inclusion) / (2 * self.inclusion * height)

    def build(self, model: pm.Model, parameters: Sequence[Parameter]) -> None:
        if len(parameters) > 1:
            raise ValueError("A spike-and-slab prior is not joint: give it under a single name.")
        [parameter] = parameters
        name, support, shape = parameter.name, parameter.support, shape_in(model, parameter)
        fixed_value(name, self.at, support, parameter.closed)
        slab, half_gap = suited(name, self.slab, [support], shape), self.half_gap
        own = inspection.support_of(slab) or support
        lower, upper = min(own.lower, self.at) - half_gap, max(own.upper, self.at) + half_gap
        box = Box(lower, upper, 0) if np.isfinite([lower, upper]).any() else None
        spread = SpreadSpikeRV.rv_op(self.inclusion, self.at, half_gap, slab)
        dims = parameter.dims or None
        spread = model.register_rv(spread, f"{name}_spread", dims=dims, default_transform=box)
        pm.Deterministic(name, _closed_up(spread, self.at, half_gap), model, dims)

    def free_values(
        self, values: Mapping[str, np.ndarray], rng: np.random.Generator | None = None
    ) -> Mapping[str, np.ndarray]:
        """With ``rng``, values at the spike are spread over its interval, as draws must be."""
        [(name, value)] = values.items()
        inside = 0 if rng is None else rng.uniform(-1, 1, np.shape(value))
        sides = np.where(value == self.at, inside, np.sign(value - self.at))
        return {f"{name}_spread": value + self.half_gap * sides}

    def parameter_tails(self) -> Tails:
        return inspection.tails_of(self.slab)

    def __repr__(self) -> str:
        slab = inspection.text_of(self.slab)
        return f"SpikeAndSlab({slab}, inclusion={self.inclusion:.5g}, at={self.at:g})"


def spike_and_slab(slab: Variable, inclusion: float = 0.5, at: float = 0.0) -> SpikeAndSlab:
    """A point mass mixed with a continuous prior, for each element independently.

    ::

        theta = at      with probability 1 - inclusion
        theta ~ slab    with probability inclusion

    Draws at the spike equal ``at`` exactly, so the posterior probability of inclusion is the
    share of draws that differ from it. The trace also has ``<name>_spread``, the continuous
    variable that is sampled in the parameter's place.

    Examples
    --------
    >>> import pymc as pm
    >>> spike_and_slab(pm.Normal.dist(0, 2))
    SpikeAndSlab(Normal(mu=0, sigma=2), inclusion=0.5, at=0)
    """
    _check_component(slab, "The slab")
    if not slab.dtype.startswith("float") or slab.owner.op.ndim_supp:
        raise ValueError("The slab must be a continuous distribution of one number.")
    return SpikeAndSlab(slab, real_number(inclusion, "inclusion", 0, 1), real_number(at, "at"))


def laplace(*, scale: float | None = None, rate: float | None = None, mu: float = 0) -> Variable:
    """The lasso's prior, with density ``rate / 2 * exp(-rate |x - mu|)`` and scale 1 / rate.

    The posterior mode can be exactly ``mu``, but no posterior mass lies there.

    Examples
    --------
    >>> import bayeschoice as bc
    >>> bc.priors.text(bc.priors.laplace(rate=4))
    'Laplace(mu=0, b=0.25)'
    """
    if (scale is None) == (rate is None):
        raise ValueError("Give either scale= or rate=, which is 1 / scale.")
    width = real_number(scale, "scale", 0) if rate is None else 1 / real_number(rate, "rate", 0)
    return pm.Laplace.dist(real_number(mu, "mu"), width)


def mixture(components: Sequence[Any], weights: ArrayLike | None = None) -> Variable | SpikeAndSlab:
    """A finite mixture of proper priors.

    Parameters
    ----------
    components
        Unnamed PyMC distributions. One of them may be a plain number, for a point mass.
    weights
        Probabilities that sum to 1; by default equal.

    Examples
    --------
    >>> import bayeschoice as bc, pymc as pm
    >>> bc.priors.text(bc.priors.mixture([pm.Beta.dist(10, 20), pm.Beta.dist(20, 10)], [0.7, 0.3]))
    'Mixture(w=[0.7, 0.3], Beta(alpha=10, beta=20), Beta(alpha=20, beta=10))'
    """
    if not isinstance(components, list | tuple) or not components:
        raise ValueError(f"components must be a list of distributions, not {components!r}.")
    atoms = [i for i, part in enumerate(components) if isinstance(part, Real)]
    if len(atoms) > 1 or len(atoms) == len(components):
        raise ValueError(
            "At most one component may be a plain number, and the others must be distributions: "
            "call mixture(components, weights), with the components first."
        )
    shares = np.array(np.ones(len(components)) / len(components) if weights is None else weights)
    usable = shares.dtype.kind in "iuf" and shares.shape == (len(components),)
    if not (usable and (shares > 0).all() and abs(shares.sum() - 1) < 1e-6):
        raise ValueError(
            f"weights must be {len(components)} positive numbers that sum to 1, not {weights!r}."
        )
    if atoms:
        rest, others = np.delete(shares, atoms), [x for x in components if not isinstance(x, Real)]
        slab = mixture(others, rest / rest.sum())
        return spike_and_slab(slab, rest.sum() / shares.sum(), components[atoms[0]])
    for part in components:
        _check_component(part, "Each component")
    if len(components) == 1:
        return components[0]
    return pm.Mixture.dist(shares / shares.sum(), list(components))


def _check_component(part: Any, role: str) -> None:
    if not (inspection.is_distribution(part) and part.name is None and inspection.is_proper(part)):
        shown = inspection.text_of(part) if inspection.is_distribution(part) else repr(part)
        raise ValueError(
            f"{role} must be a proper, unnamed PyMC distribution such as pm.Normal.dist(0, 1), "
            f"not {shown}."
        )
    check_parameters("a component", part)
