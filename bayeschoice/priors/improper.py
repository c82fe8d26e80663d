"""Improper priors on a positive parameter, and on a probability."""

import math
from numbers import Real
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pymc.distributions.continuous import PositiveContinuous, UnitContinuous
from pymc.distributions.shape_utils import rv_size_is_none
from pytensor.tensor.random.op import RandomVariable


class PowerRV(RandomVariable):
    name = "power"
    signature = "()->()"
    dtype = "floatX"
    _print_name = ("Power", "\\operatorname{Power}")

    @classmethod
    def rng_fn(cls, rng: np.random.Generator, exponent: Any, size: Any) -> np.ndarray:
        raise ValueError("A power prior is improper, so nothing can be drawn from it.")


class Power(PositiveContinuous):
    rv_op = PowerRV()

    @classmethod
    def dist(cls, exponent: float, **options: Any) -> pt.TensorVariable:
        return super().dist([pt.as_tensor(exponent, dtype="float64")], **options)

    def support_point(rv: Any, size: Any, exponent: Any) -> pt.TensorVariable:
        return pt.ones_like(exponent) if rv_size_is_none(size) else pt.ones(size)

    def logp(value: Any, exponent: Any) -> pt.TensorVariable:
        return pt.switch(value > 0, -exponent * pt.log(value), -np.inf)


class ImproperBetaRV(RandomVariable):
    name = "improper_beta"
    signature = "(),()->()"
    dtype = "floatX"
    _print_name = ("Beta", "\\operatorname{Beta}")

    @classmethod
    def rng_fn(cls, rng: np.random.Generator, alpha: Any, beta: Any, size: Any) -> np.ndarray:
        raise ValueError("This beta prior is improper, so nothing can be drawn from it.")


class ImproperBeta(UnitContinuous):
    """The density x^(alpha - 1) (1 - x)^(beta - 1), where alpha or beta is not positive."""

    rv_op = ImproperBetaRV()

    @classmethod
    def dist(cls, alpha: float, beta: float, **options: Any) -> pt.TensorVariable:
        return super().dist([pt.as_tensor(x, dtype="float64") for x in (alpha, beta)], **options)

    def support_point(rv: Any, size: Any, alpha: Any, beta: Any) -> pt.TensorVariable:
        return (pt.ones_like(alpha) if rv_size_is_none(size) else pt.ones(size)) / 2

    def logp(value: Any, alpha: Any, beta: Any) -> pt.TensorVariable:
        density = (alpha - 1) * pt.log(value) + (beta - 1) * pt.log1p(-value)
        return pt.switch((value > 0) & (value < 1), density, -np.inf)


def power(a: float) -> pt.TensorVariable:
    """The improper prior with density ``x**-a`` on x > 0.

    A factory refuses it where the posterior would be improper.

    Examples
    --------
    >>> import bayeschoice as bc
    >>> schools = bc.datasets.load("eight_schools")
    >>> priors = {"tau": bc.priors.power(0.5)}
    >>> model = bc.hierarchical_normal(schools, "effect", se="se", priors=priors)
    """
    if not isinstance(a, Real) or not math.isfinite(a):
        raise ValueError(f"The exponent of a power prior must be a finite number, not {a!r}.")
    return Power.dist(float(a))


def reciprocal() -> pt.TensorVariable:
    """The improper prior 1/x on x > 0, which is the same in every unit of x."""
    return power(1)


def haldane() -> pt.TensorVariable:
    """The improper prior 1 / (p (1 - p)), which is flat in the log odds.

    After x successes in n trials the posterior is Beta(x, n - x). It is improper, and refused,
    if x is 0 or n.

    Examples
    --------
    >>> import bayeschoice as bc
    >>> bc.priors.text(bc.priors.haldane())
    'Haldane()'
    """
    return ImproperBeta.dist(0, 0)
