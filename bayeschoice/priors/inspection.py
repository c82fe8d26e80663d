"""Read an unnamed PyMC distribution: its kind, parameters, support and tails."""

import math
import warnings
from collections.abc import Callable, Sequence
from dataclasses import astuple
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.distribution import support_point
from pymc.distributions.mixture import MixtureRV
from pymc.distributions.transforms import _default_transform
from pymc.distributions.truncated import TruncatedRV
from pymc.logprob import transforms
from pymc.logprob.abstract import MeasurableOp
from pytensor.graph import Variable
from pytensor.tensor.random.op import RandomVariable

from bayeschoice.graphs.tape import value_of
from bayeschoice.trace import LIGHT, Tails

INF = math.inf


class Support(NamedTuple):
    """The values that a parameter can take. On a simplex, its last axis also sums to one."""

    lower: float = -INF
    upper: float = INF
    integer: bool = False
    simplex: bool = False

    def __str__(self) -> str:
        total = " that sum to 1" * self.simplex
        return f"{'whole ' * self.integer}numbers from {self.lower:g} to {self.upper:g}{total}"


REAL, POSITIVE, UNIT, CORRELATION = Support(), Support(0), Support(0, 1), Support(-1, 1)
SIMPLEX = Support(0, 1, simplex=True)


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
    "improper_beta": Kind("alpha beta", lambda *_: LIGHT),
    "multivariate_normal": Kind("mu cov", lambda *_: LIGHT),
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


def components_of(distribution: Variable) -> tuple[np.ndarray, list[Variable]]:
    """The weights and parts of a mixture. Any other distribution is its own single part."""
    if not isinstance(distribution.owner.op, MixtureRV):
        return np.ones(1), [distribution]
    _, weights, *parts = distribution.owner.inputs
    weights = value_of(weights)
    if len(parts) == 1 and weights.ndim == 1 and kind_of(parts[0]) in KINDS:
        # One distribution, whose last batch axis runs through the components.
        op, count = parts[0].owner.op, len(weights)
        batch = shape_of(parts[0])[: parts[0].ndim - op.ndim_supp]
        columns = [
            np.moveaxis(np.broadcast_to(x, batch + x.shape[x.ndim - n :]), len(batch) - 1, 0)
            for x, n in zip(parameters_of(parts[0]).values(), op.ndims_params, strict=True)
        ]
        parts = [rebuilt(op, [x[i] for x in columns], batch[:-1]) for i in range(count)]
    return weights, parts


def rebuilt(op: Any, parameters: Sequence[Any], size: tuple[int, ...]) -> Variable:
    """A distribution of the same kind, with other parameters."""
    if not isinstance(op, RandomVariable):
        return op.rebuild_rv(*parameters, size=size)
    rng = pt.random.shared_rng(seed=None)
    return op(*parameters, size=size, rng=rng, return_next_rng=True)[1]


def inner_distributions(distribution: Variable) -> list[Variable]:
    """What a mixture mixes, or a truncation cuts down. Empty for any other distribution."""
    op, inputs = distribution.owner.op, distribution.owner.inputs
    if isinstance(op, MixtureRV):
        return inputs[2:]
    if isinstance(op, TruncatedRV):
        return [op.base_rv_op.make_node(*inputs[:-2]).default_output()]
    return []


def is_proper(distribution: Variable) -> bool:
    improper = kind_of(distribution) in ("flat", "half_flat", "power", "improper_beta")
    return not getattr(distribution.owner.op, "improper", improper)


def power_of(distribution: Variable) -> float | None:
    """For an improper density, the a with which it goes like x^-a at its lower end, if known."""
    if kind_of(distribution) == "improper_beta":
        return 1 - float(parameters_of(distribution)["alpha"].min())
    if kind_of(distribution) == "tabulated":
        return distribution.owner.op.power
    moments = tails_of(distribution).moments
    return None if moments is None else moments + 1


def tails_of(distribution: Variable) -> Tails:
    """The tails, where they are known and the same for every element."""
    if not (kind := KINDS.get(kind_of(distribution))):
        bounds = support_of(distribution) or REAL
        if math.isfinite(bounds.upper - bounds.lower):
            return LIGHT
        mixed = isinstance(distribution.owner.op, MixtureRV)
        parts = components_of(distribution)[1] if mixed else inner_distributions(distribution)
        return heaviest(list(map(tails_of, parts)), bounds)
    if distribution.owner.op.ndim_supp:  # the Dirichlet and the multivariate normal
        return LIGHT
    columns = [
        x.ravel().tolist() for x in np.broadcast_arrays(*parameters_of(distribution).values())
    ]
    found = {kind.tails(*row) for row in set(zip(*columns, strict=True)) or [()]}
    return found.pop() if len(found) == 1 else Tails()


def heaviest(tails: Sequence[Tails], support: Support = REAL) -> Tails:
    """The tails of a mixture, cut down to a support."""
    if not tails or any(None in astuple(each) for each in tails):
        return Tails()
    moments, lower, upper = map(min, zip(*map(astuple, tails), strict=True))
    lower, upper = (INF if support.lower > -INF else lower), (INF if support.upper < INF else upper)
    return Tails(INF if min(lower, upper) > 0 else moments, lower, upper)


def shape_of(distribution: Variable) -> tuple[int, ...]:
    if None not in distribution.type.shape:
        return distribution.type.shape
    return value_of(support_point(distribution)).shape


def transform_of(distribution: Variable) -> transforms.Transform | None:
    with warnings.catch_warnings():  # a mixture of unlike parts has none, and says so
        warnings.simplefilter("ignore", UserWarning)
        return _default_transform(distribution.owner.op, distribution)


def _bounds(distribution: Variable) -> tuple[np.ndarray, np.ndarray] | None:
    """The ends of each element's support, where the distribution's form shows them."""
    op, inputs = distribution.owner.op, distribution.owner.inputs
    inner = [_bounds(part) for part in inner_distributions(distribution)]
    if isinstance(op, TruncatedRV):
        lower, upper = inner[0] or REAL[:2]
        return np.maximum(lower, value_of(inputs[-2])), np.minimum(upper, value_of(inputs[-1]))
    if inner:
        if len(known := [ends for ends in inner if ends]) < len(inner):
            return None
        return min(np.min(ends[0]) for ends in known), max(np.max(ends[1]) for ends in known)
    if kind_of(distribution) == "discrete_uniform":
        return value_of(inputs[-2]), value_of(inputs[-1])
    transform = transform_of(distribution)
    if isinstance(transform, transforms.LogTransform):
        return np.zeros(()), np.full((), INF)
    if isinstance(transform, transforms.LogOddsTransform | transforms.SimplexTransform):
        return np.zeros(()), np.ones(())
    if isinstance(transform, transforms.IntervalTransform):
        lower, upper = transform.get_a_and_b(inputs)[:2]
        return value_of(pt.as_tensor(lower)), value_of(pt.as_tensor(upper))
    return None


def support_of(distribution: Variable) -> Support | None:
    """The interval that holds every element, where the distribution's form shows it."""
    bounds = _bounds(distribution)
    return bounds and Support(float(np.min(bounds[0])), float(np.max(bounds[1])))


def stays_within(distribution: Variable, lower: np.ndarray, upper: np.ndarray) -> bool:
    """Whether the distribution has no mass outside the bounds, which have its shape."""
    if not np.isfinite([lower, upper]).any():
        return True
    known = _bounds(distribution)
    if known and np.all((lower <= known[0]) & (known[1] <= upper)):
        return True
    if isinstance(distribution.owner.op, MixtureRV):
        parts = components_of(distribution)[1]
        if all(part.ndim == distribution.ndim for part in parts):
            return all(stays_within(part, lower, upper) for part in parts)
    if known and distribution.dtype.startswith("float"):
        return False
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
    inner = inner_distributions(distribution)
    if kind_of(distribution) in KINDS:
        named = parameters_of(distribution)
        if kind_of(distribution) == "improper_beta" and not any(map(np.any, named.values())):
            return "Haldane()"
        if name == "HalfNormal":
            del named["lower"]
        if "scale" in named:  # PyMC's users write the rate
            named["beta" if "alpha" in named else "lam"] = 1 / named.pop("scale")
        parts = [f"{key}={_numbers(value)}" for key, value in named.items()]
    elif isinstance(op, TruncatedRV):
        name, (lower, upper) = "Truncated", map(value_of, distribution.owner.inputs[-2:])
        parts = [text_of(inner[0]), f"lower={_numbers(lower)}", f"upper={_numbers(upper)}"]
    elif inner:
        weights, components = components_of(distribution)
        parts = [f"w={_numbers(weights)}", *map(text_of, components)]
    elif kind_of(distribution) == "tabulated":
        parts = [str(support_of(distribution) or REAL)]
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
