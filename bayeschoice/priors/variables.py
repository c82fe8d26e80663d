"""Make a model's variable from a user's distribution or number, if it suits the parameter."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.distribution import support_point
from pymc.distributions.shape_utils import change_dist_size
from pymc.logprob.transforms import IntervalTransform, SimplexTransform
from pymc.logprob.utils import ParameterValueError
from pytensor.graph import Variable
from pytensor.graph.traversal import ancestors
from pytensor.tensor.random.op import RandomVariable

from bayeschoice.graphs.tape import value_of
from bayeschoice.priors import inspection
from bayeschoice.priors.inspection import Support

_POSITIVE_PARAMETERS = ("sigma", "scale", "nu", "alpha", "beta", "m", "b", "s")


class Box(IntervalTransform):
    """Keeps each element within its own bounds, for a distribution that declares none."""

    def __init__(self, lower: np.ndarray, upper: np.ndarray, ndim_supp: int) -> None:
        self.lower, self.upper, self.ndim_supp = lower, upper, ndim_supp

    def get_a_and_b(self, inputs: Any) -> tuple[Variable, Variable, bool, bool]:
        floor, ceiling = np.isfinite(self.lower), np.isfinite(self.upper)
        lower, upper = (pt.as_tensor(end, dtype="float64") for end in (self.lower, self.upper))
        # PyMC's shorter one-sided formulas hold only if every element has that one bound.
        only_lower, only_upper = (floor & ~ceiling).all(), (ceiling & ~floor).all()
        return lower, upper, not only_upper, not only_lower

    def backward(self, value: Variable, *inputs: Variable) -> Variable:
        floor, ceiling = np.isfinite(self.lower), np.isfinite(self.upper)
        if not all(self.get_a_and_b(inputs)[2:]):
            return super().backward(value, *inputs)
        # An infinite bound would make the gradient NaN, even in a branch that is not taken.
        lower, upper = np.where(floor, self.lower, 0.0), np.where(ceiling, self.upper, 0.0)
        between = lower + (upper - lower) * pt.sigmoid(value)
        gap = pt.exp(value * (floor ^ ceiling))
        beside = pt.where(floor, lower + gap, pt.where(ceiling, upper - gap, value))
        return pt.where(floor & ceiling, between, beside)

    def log_jac_det(self, value: Variable, *inputs: Variable) -> Variable:
        terms = super().log_jac_det(value, *inputs)
        return terms.sum(axis=-1) if self.ndim_supp else terms


def random_variable(
    model: pm.Model,
    name: str,
    distribution: Variable,
    supports: Sequence[Support],
    shape: tuple[int, ...],
    dims: tuple[str, ...] | None,
    check: bool,
) -> Variable:
    """Register a copy of the distribution. ``supports`` has one entry, or one for each element."""
    variable = suited(name, distribution, supports, shape, check)
    transform = inspection.transform_of(variable)
    if transform is None and not supports[0].integer:
        own = (check and inspection.support_of(variable)) or inspection.REAL
        lower, upper = _ends(supports, shape)
        lower, upper = np.maximum(lower, own.lower), np.minimum(upper, own.upper)
        if np.isfinite([lower, upper]).any():
            transform = Box(np.asarray(lower), np.asarray(upper), _ndim_supp(variable))
    return model.register_rv(variable, name, dims=dims, default_transform=transform)


def suited(
    name: str,
    distribution: Variable,
    supports: Sequence[Support],
    shape: tuple[int, ...],
    check: bool = True,
) -> Variable:
    """A copy of the distribution in the parameter's shape, or a ValueError if it does not suit."""
    ndim_supp = _ndim_supp(distribution)
    if check:
        _check_form(name, distribution, shape, ndim_supp, supports[0].integer)
    variable = change_dist_size(distribution, shape[: len(shape) - ndim_supp])
    # PyMC's mixtures lose their static shape, by which the rest of the package sizes things.
    variable.type = variable.type.clone(shape=shape)
    if not check:
        return variable
    simplex = isinstance(inspection.transform_of(variable), SimplexTransform)
    if supports[0].simplex and not simplex:
        remedy = "Give one distribution for the whole vector, such as pm.Dirichlet.dist"
    elif not inspection.stays_within(variable, *_ends(supports, shape)):
        remedy = "Choose a distribution on that range, or cut this one down with pm.Truncated.dist"
    else:
        return variable
    raise ValueError(
        f"The prior for {name!r}, {inspection.text_of(distribution)}, has the wrong support: "
        f"{name!r} takes {'; '.join(dict.fromkeys(map(str, supports)))}. {remedy}."
    )


def _ends(supports: Sequence[Support], shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    lower, upper = (np.resize([float(s[side]) for s in supports], shape) for side in (0, 1))
    return lower, upper


def _ndim_supp(distribution: Variable) -> int:
    return getattr(distribution.owner.op, "ndim_supp", 0) or 0


def check_parameters(name: str, distribution: Variable) -> None:
    """Refuse a distribution with random or invalid parameters, or with a point mass inside."""
    kind, inner = inspection.kind_of(distribution), inspection.inner_distributions(distribution)
    inputs = [x for x in distribution.owner.inputs if x not in inner]
    atomic = kind in ("diracdelta", "censored", "_hurdle", "hurdle")
    if atomic and distribution.dtype.startswith("float"):
        raise ValueError(
            f"The prior for {name!r} has a point mass, which a sampler would never visit. Give a "
            "plain number to fix the parameter, or use bc.priors.spike_and_slab."
        )
    if any(map(inspection.is_distribution, ancestors(inputs))):
        raise ValueError(
            f"The prior for {name!r} has random parameters: give it numbers, and add further "
            "levels to the model in PyMC."
        )
    for part in inner:
        check_parameters(name, part)
        if not inspection.is_proper(part):
            raise ValueError(
                f"The prior for {name!r} mixes or truncates an improper distribution, which has no "
                "probabilities to share out. Use proper parts, such as pm.Uniform.dist."
            )
    if need := _unmet_need(distribution):
        raise ValueError(
            f"The prior for {name!r}, {inspection.text_of(distribution)}, is not valid: "
            f"it needs {need}."
        )


def _unmet_need(distribution: Variable) -> str | None:
    kind, named = inspection.kind_of(distribution), inspection.parameters_of(distribution)
    for key, value in named.items():
        bound = kind == "truncated_normal" and key in ("lower", "upper")
        if np.isnan(value).any() or (np.isinf(value).any() and not bound):
            return f"a finite {key}" if key != "scale" else "a positive rate"
        exempt = kind == "improper_beta" or (kind, key) == ("cauchy", "alpha")
        if key in _POSITIVE_PARAMETERS and not exempt and (value <= 0).any():
            return f"{key} > 0" if key != "scale" else "a positive rate"
    if "upper" in named and kind != "discrete_uniform" and np.any(named["lower"] >= named["upper"]):
        return "lower < upper"
    plain = kind in inspection.KINDS and kind not in ("discrete_uniform", "poisson")
    if plain and not _ndim_supp(distribution):
        return None
    # PyMC's own checks cover the other kinds, at the cost of building their density.
    try:
        value_of(pm.logp(distribution, value_of(support_point(distribution))))
    except ParameterValueError as error:
        return str(error)
    except np.linalg.LinAlgError:
        return "a positive definite matrix"
    return None


def _check_form(
    name: str, distribution: Variable, shape: tuple[int, ...], ndim_supp: int, integer: bool
) -> None:
    check_parameters(name, distribution)
    if distribution.dtype.startswith("float") == integer:
        raise ValueError(
            f"The prior for {name!r} has the wrong support: it must be a "
            f"{'discrete' if integer else 'continuous'} distribution, or a plain number to fix it."
        )
    own = inspection.shape_of(distribution)
    ends = list(zip(reversed(own), reversed(shape), strict=False))
    if len(own) > len(shape) or any(
        mine != wanted and (mine != 1 or i < ndim_supp) for i, (mine, wanted) in enumerate(ends)
    ):
        raise ValueError(
            f"The prior for {name!r} has shape {own}, but {name!r} has shape {shape}: give one "
            "scalar distribution for all elements, or one for each."
        )


def fixed_value(name: str, value: float, support: Support, closed: bool) -> np.ndarray:
    inside = support.lower < value < support.upper
    at_end = (closed or support.integer) and value in support[:2] and math.isfinite(value)
    if not (inside or at_end) or (support.integer and not value.is_integer()):
        ends = "" if closed or support.integer else ", the ends excluded"
        raise ValueError(f"{name!r} cannot be fixed at {value:g}: it takes {support}{ends}.")
    return np.array(value, "int64" if support.integer else "float64")


def stacked(parts: Sequence[Any], shape: tuple[int, ...], name: str) -> Variable | None:
    """Scalar distributions of one kind as a single distribution; otherwise None."""
    op = getattr(parts[0], "owner_op", None)
    alike = all(isinstance(p, Variable) and p.owner_op == op and p.ndim == 0 for p in parts)
    if not (alike and isinstance(op, RandomVariable) and not any(op.ndims_params)):
        return None
    for part in parts:
        check_parameters(name, part)
    columns = zip(*(map(value_of, op.dist_params(part.owner)) for part in parts), strict=True)
    return inspection.rebuilt(op, [np.reshape(column, shape) for column in columns], shape)
