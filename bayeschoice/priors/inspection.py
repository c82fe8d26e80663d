"""Read an unnamed PyMC distribution: its kind, parameters, support and tails."""

import math
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.distribution import support_point
from pymc.distributions.transforms import _default_transform
from pymc.logprob import transforms
from pymc.logprob.abstract import MeasurableOp
from pytensor.graph import Variable

from bayeschoice.graphs.tape import value_of
from bayeschoice.trace import LIGHT, Tails

INF = math.inf


class Support(NamedTuple):
    """The values that a parameter can take."""

    lower: float = -INF
    upper: float = INF
    integer: bool = False

    def __str__(self) -> str:
        return f"{'whole ' * self.integer}numbers from {self.lower:g} to {self.upper:g}"


REAL, POSITIVE, UNIT, CORRELATION = Support(), Support(0), Support(0, 1), Support(-1, 1)


class Kind(NamedTuple):
    """A kind of distribution: the names of its Op's parameters, and its tails given them."""

    parameters: str
    tails: Callable[..., Tails]


def _power_tail(index: float) -> Tails:
    return Tails(index, INF, 0)


#: By the name of the Op. An improper density x^-a has the formal index a - 1.
KINDS = {
    "flat": Kind("", lambda: Tails(-1, 0, 0)),
    "half_flat": Kind("", lambda: _power_tail(-1)),
    "power": Kind("a", lambda a: _power_tail(a - 1)),
    "normal": Kind("mu sigma", lambda *_: LIGHT),
    "halfnormal": Kind("lower sigma", lambda *_: LIGHT),
    "truncated_normal": Kind("mu sigma lower upper", lambda *_: LIGHT),
    "uniform": Kind("lower upper", lambda *_: LIGHT),
    "discrete_uniform": Kind("lower upper", lambda *_: LIGHT),
    "beta": Kind("alpha beta", lambda *_: LIGHT),
    "dirichlet": Kind("a", lambda *_: LIGHT),
    "poisson": Kind("mu", lambda *_: LIGHT),
    "t": Kind("nu mu sigma", lambda nu, *_: Tails(nu, 0, 0)),
    "halfstudentt": Kind("nu sigma", lambda nu, _: _power_tail(nu)),
    "cauchy": Kind("alpha beta", lambda *_: Tails(1, 0, 0)),
    "halfcauchy": Kind("beta", lambda _: _power_tail(1)),
    "invgamma": Kind("alpha beta", lambda alpha, _: _power_tail(alpha)),
    "pareto": Kind("alpha m", lambda alpha, _: _power_tail(alpha)),
    "lognormal": Kind("mu sigma", lambda *_: _power_tail(INF)),
    "gamma": Kind("alpha scale", lambda _, scale: Tails(INF, INF, 1 / scale)),
    "exponential": Kind("scale", lambda scale: Tails(INF, INF, 1 / scale)),
    "laplace": Kind("mu b", lambda _, b: Tails(INF, 1 / b, 1 / b)),
    "logistic": Kind("mu s", lambda _, s: Tails(INF, 1 / s, 1 / s)),
}


def is_distribution(thing: Any) -> bool:
    return isinstance(thing, Variable) and isinstance(thing.owner_op, MeasurableOp)


def kind_of(distribution: Variable) -> str:
    """The Op's name, such as "normal", "invgamma" or "beta"."""
    op = distribution.owner.op
    return op.name or type(op).__name__.removesuffix("RV").lower()


def parameters_of(distribution: Variable) -> dict[str, np.ndarray]:
    """The parameters by name, for the kinds in ``KINDS``; otherwise nothing."""
    if not (kind := KINDS.get(kind_of(distribution))):
        return {}
    inputs = distribution.owner.op.dist_params(distribution.owner)
    return dict(zip(kind.parameters.split(), map(value_of, inputs), strict=True))


def is_proper(distribution: Variable) -> bool:
    op = distribution.owner.op
    return not getattr(op, "improper", kind_of(distribution) in ("flat", "half_flat", "power"))


def tails_of(distribution: Variable) -> Tails:
    """The tails, where they are known and the same for every element."""
    if not (kind := KINDS.get(kind_of(distribution))):
        bounds = support_of(distribution)
        return LIGHT if bounds and math.isfinite(bounds.upper - bounds.lower) else Tails()
    columns = [
        x.ravel().tolist() for x in np.broadcast_arrays(*parameters_of(distribution).values())
    ]
    found = {kind.tails(*row) for row in set(zip(*columns, strict=True)) or [()]}
    return found.pop() if len(found) == 1 else Tails()


def shape_of(distribution: Variable) -> tuple[int, ...]:
    if None not in distribution.type.shape:
        return distribution.type.shape
    return value_of(support_point(distribution)).shape


def transform_of(distribution: Variable) -> transforms.Transform | None:
    with warnings.catch_warnings():  # a mixture of unlike parts has none, and says so
        warnings.simplefilter("ignore", UserWarning)
        return _default_transform(distribution.owner.op, distribution)


def support_of(distribution: Variable) -> Support | None:
    """The support, where PyMC's transform for the distribution shows it."""
    transform = transform_of(distribution)
    if isinstance(transform, transforms.LogTransform):
        return POSITIVE
    if isinstance(transform, transforms.LogOddsTransform | transforms.SimplexTransform):
        return UNIT
    if isinstance(transform, transforms.IntervalTransform):
        bounds = transform.get_a_and_b(distribution.owner.inputs)[:2]
        lower, upper = (value_of(pt.as_tensor(bound)) for bound in bounds)
        return Support(float(lower.min()), float(upper.max()))
    return None


def stays_within(distribution: Variable, lower: np.ndarray, upper: np.ndarray) -> bool:
    """Whether the distribution has no mass outside the bounds, which have its shape."""
    if not np.isfinite([lower, upper]).any():
        return True
    if known := support_of(distribution):
        return bool(np.all((lower <= known.lower) & (known.upper <= upper)))
    centre = value_of(support_point(distribution))
    if np.any((centre < lower) | (centre > upper)):
        return False
    whole = distribution.dtype.startswith("int")
    inside = np.clip(centre, lower + 1e-3 * (not whole), upper - 1e-3 * (not whole))
    for bound, side in ((lower, -1), (upper, 1)):
        for gap in (1,) if whole else (1e-9, 1e-3, 1):
            outside = np.isfinite(bound)
            point = np.where(outside, bound + side * gap, inside).astype(distribution.dtype)
            density = value_of(pm.logp(distribution, point))
            possible = np.isfinite(density) & (outside if density.ndim else outside.any())
            if possible.any():
                return False
    return True


def text_of(distribution: Variable | float) -> str:
    """A short description, such as ``Normal(mu=0, sigma=5)``."""
    if not isinstance(distribution, Variable):
        return f"fixed at {distribution:g}"
    op = distribution.owner.op
    name = getattr(op, "_print_name", [kind_of(distribution)])[0]
    if kind_of(distribution) in KINDS:
        named = parameters_of(distribution)
        if name == "HalfNormal":
            del named["lower"]
        parts = [f"{key}={_numbers(value)}" for key, value in named.items()]
    else:
        known = getattr(op, "signature", None)
        inputs = op.dist_params(distribution.owner) if known else distribution.owner.inputs
        parts = [
            text_of(x) if is_distribution(x) else _numbers(value_of(x))
            for x in inputs
            if isinstance(x.type, pt.TensorType) and x.type.shape != (0,)
        ]
    return f"{name}({', '.join(parts)})"


def _numbers(values: np.ndarray) -> str:
    shown = values.flat[:1] if np.all(values == values.flat[0]) else values.flat[:12]
    text = ", ".join(f"{value:.10g}" if abs(value) > 1e5 else f"{value:.5g}" for value in shown)
    return text if len(shown) == 1 else f"[{text}{', ...' * (values.size > 12)}]"
