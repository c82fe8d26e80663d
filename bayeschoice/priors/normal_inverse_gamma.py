"""The conjugate prior of a normal mean and variance."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from numpy.typing import ArrayLike

from bayeschoice.model import FactoryModel
from bayeschoice.priors.declaration import Parameter, Recipe, shape_in


@dataclass(frozen=True, eq=False)
class NormalInverseGamma(Recipe):
    """See `normal_inverse_gamma`. Each attribute is a float, or an array with one per element."""

    mean: float | np.ndarray
    n0: float | np.ndarray
    nu: float | np.ndarray
    s2: float | np.ndarray

    def build(self, model: FactoryModel, parameters: Sequence[Parameter]) -> None:
        if [p.scale for p in parameters] != [False, True] or not parameters[1].name.endswith("2"):
            raise ValueError(
                "normal_inverse_gamma is a joint prior on a mean and a variance: give it under a "
                "pair of names such as ('mu', 'sigma2')."
            )
        location, square = parameters
        owners = {"mean": location, "n0": location, "nu": square, "s2": square}
        for name, owner in owners.items():
            if np.shape(value := getattr(self, name)) not in ((), shape_in(model, owner)):
                raise ValueError(
                    f"normal_inverse_gamma has {np.size(value)} values of {name}, but "
                    f"{owner.name!r} has {np.prod(shape_in(model, owner), dtype=int)} element(s): "
                    "give one value, or one for each."
                )
        shape, scale, mean, n0 = map(np.asarray, (self.nu / 2, self.s2 / 2, self.mean, self.n0))
        variance = pm.InverseGamma.dist(shape, scale, shape=shape_in(model, square))
        variance = model.register_rv(variance, square.name, dims=square.dims or None)
        centre = pm.Normal.dist(mean, pt.sqrt(variance / n0), shape=shape_in(model, location))
        model.register_rv(centre, location.name, dims=location.dims or None)

    def __str__(self) -> str:
        parts = (f"{name}={np.asarray(value).tolist()}" for name, value in vars(self).items())
        return f"NormalInverseGamma({', '.join(parts)})"


def normal_inverse_gamma(
    mean: ArrayLike, n0: ArrayLike, nu: ArrayLike, s2: ArrayLike
) -> NormalInverseGamma:
    """The conjugate prior of a normal mean and variance, given under ``("mu", "sigma2")``.

    ::

        sigma2 ~ InverseGamma(nu / 2, s2 / 2)
        mu     ~ Normal(mean, sqrt(sigma2 / n0))

    Parameters
    ----------
    mean, n0
        The prior mean, and the number of observations that it is worth.
    nu, s2
        Degrees of freedom, and a prior sum of squares. In a mixture, each of the four may be a
        list with one value per component.

    Examples
    --------
    >>> print(normal_inverse_gamma(mean=[-1, 3], n0=1, nu=4, s2=2))
    NormalInverseGamma(mean=[-1.0, 3.0], n0=1.0, nu=4.0, s2=2.0)
    """
    given = {"mean": mean, "n0": n0, "nu": nu, "s2": s2}
    return NormalInverseGamma(*(_checked(name, value) for name, value in given.items()))


def _checked(name: str, value: ArrayLike) -> float | np.ndarray:
    array = np.array(value)
    usable = array.dtype.kind in "iuf" and array.ndim <= 1 and np.isfinite(array).all()
    if not usable or (name != "mean" and (array <= 0).any()):
        kind = "finite" if name == "mean" else "positive"
        raise ValueError(f"{name} must be a {kind} number, or a list of them, not {value!r}.")
    return array.astype(float) if array.ndim else float(array)
