"""Priors for the coefficients of a series that PyMC lacks."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pymc.distributions.distribution import _support_point
from pymc.logprob.abstract import _logprob
from pymc.logprob.transforms import ArcsinhTransform, Transform
from pytensor.graph import Variable
from scipy.special import betaln

from bayeschoice.data.columns import choices
from bayeschoice.families.series.durbin_levinson import jacobian_powers
from bayeschoice.families.series.process import BLOCKS
from bayeschoice.graphs.ops import SimulatedVariable
from bayeschoice.model import FactoryModel
from bayeschoice.priors.declaration import Parameter, Recipe, shape_in
from bayeschoice.priors.variables import Box


class Coefficients(SimulatedVariable):
    """A vector as long as its first parameter, with a density for each element."""

    dtype = "floatX"

    def simulate(self, rng: np.random.Generator, *parameters: np.ndarray) -> np.ndarray:
        raise ValueError("This Jeffreys prior is improper, so nothing can be drawn from it.")


class ShiftedBeta(Coefficients):
    """Density (1 + x)^(a - 1) (1 - x)^(b - 1) / exp(c) on (-1, 1)."""

    name, signature = "shifted_beta", "(p),(p),(p)->(p)"
    _print_name = ("ShiftedBeta", "\\operatorname{ShiftedBeta}")

    def simulate(self, rng: np.random.Generator, *parameters: np.ndarray) -> np.ndarray:
        a, b, _ = parameters
        return 2 * rng.beta(a, b) - 1 if a.all() else super().simulate(rng)


class ImproperShiftedBeta(ShiftedBeta):
    name, improper = "improper_shifted_beta", True


class UnrestrictedJeffreys(Coefficients):
    """The square root of sum_j (T - 1 - j) rho^(2j) / T, over j from 0 to T - 2."""

    name, signature, improper = "jeffreys_ar1", "(p)->(p)", True
    _print_name = ("Jeffreys", "\\operatorname{Jeffreys}")


class BergerYang(Coefficients):
    """Its parameter is the mass of the stationary region."""

    name, signature = "berger_yang", "(p)->(p)"
    _print_name = ("BergerYang", "\\operatorname{BergerYang}")

    def simulate(self, rng: np.random.Generator, *parameters: np.ndarray) -> np.ndarray:
        [inside] = parameters
        rho = np.cos(np.pi * rng.random(inside.shape))
        return np.where(rng.random(inside.shape) < inside, rho, 1 / rho)


@_support_point.register(Coefficients)
def _centre(op: Any, variable: Variable, *_: Any) -> Variable:
    return pt.full(variable.type.shape, 0.25, dtype=variable.dtype)


@_logprob.register(ShiftedBeta)
def _shifted_beta(op: Any, values: Any, *inputs: Any, **_: Any) -> Variable:
    [x], (a, b, constant) = values, inputs[-3:]
    return pt.switch(abs(x) < 1, (a - 1) * pt.log1p(x) + (b - 1) * pt.log1p(-x) - constant, -np.inf)


@_logprob.register(UnrestrictedJeffreys)
def _jeffreys(op: Any, values: Any, *inputs: Any, **_: Any) -> Variable:
    [rho], length = values, inputs[-1]
    exponent = pt.log(rho**2 + 1e-300)
    # The sum's closed form is 0/0 at a unit root, and overflows far beyond it.
    near, far = abs(length * exponent) < 1e-5, length * exponent > 500
    safe = pt.switch(near | far, -1, exponent)
    top = pt.switch(
        far, length * exponent, pt.log(pt.expm1(length * safe) - length * pt.expm1(safe))
    )
    closed = top - pt.log(length * pt.expm1(pt.switch(near, -1, exponent)) ** 2)
    return pt.switch(near, pt.log((length - 1) / 2) + (length - 2) * exponent / 3, closed) / 2


@_logprob.register(BergerYang)
def _berger_yang(op: Any, values: Any, *inputs: Any, **_: Any) -> Variable:
    [rho], inside = values, inputs[-1]
    share = pt.switch(abs(rho) < 1, inside, (1 - inside) / pt.maximum(abs(rho), 1))
    return pt.log(share / np.pi) - _log_slope(rho)


def _log_slope(rho: Variable) -> Variable:
    return pt.log(abs((1 - rho) * (1 + rho))) / 2


class Angle(Transform):
    """A sine, continued by a hyperbolic cosine, whose slope cancels the poles at -1 and 1."""

    name, ndim_supp = "angle", 0

    def forward(self, value: Variable, *inputs: Variable) -> Variable:
        beyond = pt.sign(value) * pt.arccosh(pt.maximum(abs(value), 1))
        return pt.arcsin(pt.clip(value, -1, 1)) + beyond

    def backward(self, value: Variable, *inputs: Variable) -> Variable:
        beyond = abs(value) - np.pi / 2
        return pt.switch(beyond < 0, pt.sin(value), pt.sign(value) * pt.cosh(beyond))

    def log_jac_det(self, value: Variable, *inputs: Variable) -> Variable:
        return _log_slope(self.backward(value))


@dataclass(frozen=True)
class NamedPrior(Recipe):
    """A prior that ``priors=`` names by a string.

    Attributes
    ----------
    moments
        Where the moments of an unrestricted coefficient end; a density x^-a has a - 1.
    """

    text: str
    variable: type[Coefficients]
    arguments: tuple[Any, ...]
    transform: Transform
    moments: float = np.inf

    def __post_init__(self) -> None:
        object.__setattr__(self, "proper", not getattr(self.variable, "improper", False))

    def __str__(self) -> str:
        return self.text

    def build(self, model: FactoryModel, parameters: Sequence[Parameter]) -> None:
        [parameter] = parameters
        arguments = [np.full(shape_in(model, parameter), each, float) for each in self.arguments]
        rng = pt.random.shared_rng(seed=None)
        _, variable = self.variable()(*arguments, rng=rng, return_next_rng=True)
        model.register_rv(
            variable, parameter.name, dims=parameter.dims, default_transform=self.transform
        )


def named_prior(choice: str, name: str, order: int, length: int) -> NamedPrior:
    """The prior called ``choice`` for the variable ``name``, of a series with ``length`` steps."""
    valid = {"rho": ["jeffreys", "berger_yang"], "pacf": ["jeffreys"]}.get(name, [])
    valid = valid + ["uniform", "uniform_coefficients"] * (name != "rho")
    if choice not in valid:
        raise ValueError(f"There is no prior {choice!r} for {name!r}. {choices(choice, valid)}")
    if name == "rho":
        if order > 1:
            raise ValueError(
                f"The prior {choice!r} on 'rho' is for p=1. For p={order} give a distribution, "
                "such as pm.Flat.dist()."
            )
        if choice == "berger_yang":
            return NamedPrior("Berger-Yang", BergerYang, (0.5,), Angle(), 1)
        spread = ArcsinhTransform()
        return NamedPrior("Jeffreys", UnrestrictedJeffreys, (length,), spread, 1 - length)
    a, b = (1.0 + powers * (choice != "uniform") for powers in jacobian_powers(order))
    if choice == "jeffreys":  # the information about rho has determinant prod (1 - pacf_k^2)^-k
        a, b = (shape - np.arange(1, order + 1) / 2 for shape in (a, b))
    if any(block.partials == name and block.sign < 0 for block in BLOCKS):
        a, b = b, a
    constant = betaln(a, b) + (a + b - 1) * np.log(2) if a.all() else 0
    text = {
        "uniform": "Uniform(lower=-1, upper=1)",
        "uniform_coefficients": "uniform on the coefficients",
        "jeffreys": "stationary Jeffreys",
    }[choice]
    kind = ShiftedBeta if a.all() else ImproperShiftedBeta
    return NamedPrior(text, kind, (a, b, constant), Box(-np.ones(order), np.ones(order), 0))
