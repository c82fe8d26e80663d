"""Make a model's variable from a user's distribution or number, if it suits the parameter."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.shape_utils import change_dist_size
from pymc.logprob.transforms import IntervalTransform
from pymc.logprob.utils import ParameterValueError
from pytensor.graph import Variable
from pytensor.graph.traversal import ancestors
from pytensor.tensor.random.op import RandomVariable

from bayeschoice.graphs.tape import value_of
from bayeschoice.priors import inspection
from bayeschoice.priors.inspection import Support


class Box(IntervalTransform):
    """Keeps each element within its own bounds, for a distribution that declares none."""

    def __init__(self, lower: np.ndarray, upper: np.ndarray, ndim_supp: int) -> None:
        self.lower, self.upper, self.ndim_supp = lower, upper, ndim_supp

    def get_a_and_b(self, inputs: Any) -> tuple[Variable, Variable, bool, bool]:
        return pt.as_tensor(self.lower), pt.as_tensor(self.upper), True, True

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
    ndim_supp = getattr(distribution.owner.op, "ndim_supp", 0) or 0
    if check:
        _check_form(name, distribution, shape, ndim_supp, supports[0].integer)
    variable = change_dist_size(distribution, shape[: len(shape) - ndim_supp])
    lower, upper = (np.resize([float(s[side]) for s in supports], shape) for side in (0, 1))
    if check and not _stays_within(name, variable, lower, upper):
        wanted = "; ".join(dict.fromkeys(map(str, supports)))
        raise ValueError(
            f"The prior for {name!r}, {inspection.text_of(distribution)}, has the wrong support: "
            f"{name!r} takes {wanted}. Choose a distribution on that range, or cut this one down "
            "with pm.Truncated.dist."
        )
    transform = inspection.transform_of(variable)
    if transform is None and not supports[0].integer and np.isfinite([lower, upper]).any():
        transform = Box(lower, upper, ndim_supp)
    return model.register_rv(variable, name, dims=dims, default_transform=transform)


def _stays_within(name: str, variable: Variable, lower: np.ndarray, upper: np.ndarray) -> bool:
    try:
        return inspection.stays_within(variable, lower, upper)
    except ParameterValueError as error:
        raise ValueError(f"The prior for {name!r} is not valid: it needs {error}.") from error


def _check_form(
    name: str, distribution: Variable, shape: tuple[int, ...], ndim_supp: int, integer: bool
) -> None:
    op = distribution.owner.op
    if isinstance(op, RandomVariable) and any(
        map(inspection.is_distribution, ancestors(distribution.owner.inputs))
    ):
        raise ValueError(
            f"The prior for {name!r} has random parameters: give it numbers, and add further "
            "levels to the model in PyMC."
        )
    discrete = not distribution.dtype.startswith("float")
    if discrete != integer or inspection.kind_of(distribution) in ("diracdelta", "censored"):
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


def stacked(parts: Sequence[Any], shape: tuple[int, ...]) -> Variable | None:
    """Scalar distributions of one kind as a single distribution; otherwise None."""
    op = getattr(parts[0], "owner_op", None)
    alike = all(isinstance(p, Variable) and p.owner_op == op and p.ndim == 0 for p in parts)
    if not (alike and isinstance(op, RandomVariable) and not any(op.ndims_params)):
        return None
    columns = zip(*(map(value_of, op.dist_params(part.owner)) for part in parts), strict=True)
    parameters = [np.reshape(column, shape) for column in columns]
    rng = pt.random.shared_rng(seed=None)
    return op(*parameters, size=shape, rng=rng, return_next_rng=True)[1]
