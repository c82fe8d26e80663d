"""The priors that belong to regression: normal ones that scale with sigma, and those on g."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from numpy.typing import ArrayLike
from scipy.linalg import solve_triangular

from bayeschoice.families.regression.table import Table
from bayeschoice.model import FactoryModel
from bayeschoice.priors.declaration import Parameter, Recipe, shape_in


@dataclass(frozen=True, eq=False)
class ScaledNormal(Recipe):
    """Normal(mean, g sigma^2 V). Zellner's has V = (X'X)^-1; the other kind has g = 1.

    ``factor`` is the lower Cholesky factor of V, which `fitted_to` finds. ``g`` is None where it
    is a variable of the model.
    """

    mean: np.ndarray
    covariance: np.ndarray | None = None
    g: float | None = 1.0
    factor: np.ndarray | None = None

    def fitted_to(self, table: Table, names: tuple[str, ...], g: float | None) -> "ScaledNormal":
        if names not in (("beta",), ("intercept", "beta")):
            raise ValueError(
                f"That prior goes under 'beta' or ('intercept', 'beta'), not under {names}."
            )
        size = len(table.design.names) + len(names) - 1
        covariance = self.covariance
        shapes = {self.mean.shape, () if covariance is None else covariance.shape[-1:]}
        if not shapes <= {(), (size,)}:
            raise ValueError(
                f"The prior on {', '.join(names)} covers {size} coefficients, but its mean or "
                f"covariance has another size. The terms are {list(table.design.names)}."
            )
        mean = np.broadcast_to(self.mean, size).copy()
        if covariance is None:
            triangle = (table.uncentred if len(names) > 1 else table.triangle)[:-1, :-1]
            upper = np.linalg.qr(solve_triangular(triangle, np.eye(size)).T, mode="r")
            return replace(self, mean=mean, g=g, factor=upper.T * np.sign(np.diag(upper)))
        matrix = covariance if covariance.ndim == 2 else covariance * np.eye(size)
        return replace(self, mean=mean, factor=np.linalg.cholesky(matrix))

    def build(self, model: FactoryModel, parameters: Sequence[Parameter]) -> None:
        if self.factor is None:
            raise ValueError("That prior is for the coefficients of bc.linear_regression only.")
        factor = model["sigma"] * pt.sqrt(self.g or model["g"]) * self.factor
        if len(parameters) == 1:
            pm.MvNormal(
                "beta", self.mean, chol=factor, shape=shape_in(model, *parameters), dims="term"
            )
            return
        joint = pm.MvNormal("intercept_beta", self.mean, chol=factor)
        pm.Deterministic("intercept", joint[0])
        pm.Deterministic("beta", joint[1:], dims="term")

    def free_values(self, values: Mapping[str, np.ndarray]) -> Mapping[str, np.ndarray]:
        return {"_".join(values): np.concatenate([np.ravel(x) for x in values.values()])}

    def __str__(self) -> str:
        mean = np.array2string(self.mean if np.ptp(self.mean) else self.mean.flat[0], precision=5)
        if self.covariance is None:
            g = "g" if self.g is None else f"{self.g:g}"
            return f"g-prior: Normal(mean={mean}, cov={g} sigma^2 (X'X)^-1)"
        covariance = " ".join(np.array2string(self.covariance, precision=5, threshold=16).split())
        return f"Normal(mean={mean}, cov=sigma^2 {covariance})"


def g_prior(mean: ArrayLike = 0.0) -> Recipe:
    """Zellner's prior, Normal(mean, g sigma^2 (X'X)^-1), with the factory's ``g``.

    Under ``"beta"``, X holds the centred columns; with a mean of zero that is the default. Under
    ``("intercept", "beta")``, X holds a column of ones and the columns as they are.

    Examples
    --------
    >>> import bayeschoice as bc
    >>> priors = {"beta": bc.regression.g_prior(mean=10)}
    >>> data = bc.datasets.load("faithful")
    >>> model = bc.linear_regression(data, "waiting ~ eruptions", g=5, priors=priors)
    """
    return ScaledNormal(_finite(mean, "mean"))


def conjugate_normal(mean: ArrayLike, covariance: ArrayLike) -> Recipe:
    """The conjugate prior Normal(mean, sigma^2 covariance), for ``"beta"`` or both coefficients.

    Parameters
    ----------
    mean, covariance
        In the order of the terms, after the intercept under ``("intercept", "beta")``. A number
        applies to each; a vector of variances is a diagonal.

    Examples
    --------
    >>> import bayeschoice as bc
    >>> priors = {("intercept", "beta"): bc.regression.conjugate_normal([30, 10], [4, 1])}
    >>> data = bc.datasets.load("faithful")
    >>> model = bc.linear_regression(data, "waiting ~ eruptions", priors=priors)
    """
    given = _finite(covariance, "covariance")
    try:
        matrix = given if given.ndim > 1 else np.diag(np.atleast_1d(given))
        factor = np.linalg.cholesky(matrix)
        valid = np.allclose(factor @ factor.T, matrix, 1e-8, 1e-12 * matrix.max())
    except ValueError:
        valid = False
    if not valid:
        raise ValueError("covariance must be positive, or a symmetric positive definite matrix.")
    return ScaledNormal(_finite(mean, "mean"), given)


def _finite(values: Any, name: str) -> np.ndarray:
    array = np.array(values, float)
    if not np.isfinite(array).all():
        raise ValueError(f"{name} must hold finite numbers, not {values!r}.")
    return array


@dataclass(frozen=True, eq=False)
class FlatIntercept(Recipe):
    """A flat prior, put on the height at the columns' means, which is independent of beta."""

    means: np.ndarray
    proper = False

    def build(self, model: FactoryModel, parameters: Sequence[Parameter]) -> None:
        alpha = pm.Flat("alpha")
        shift = pt.dot(model["beta"], self.means) if len(self.means) else 0.0
        pm.Deterministic("intercept", alpha - shift)

    def __str__(self) -> str:
        return "Flat()"


class HyperGPrior(Recipe):
    """Sampled as 1 / (1 + g), which keeps its precision however large g is."""

    def build(self, model: FactoryModel, parameters: Sequence[Parameter]) -> None:
        weight = pm.Beta("prior_weight", 0.5, 1)
        pm.Deterministic("g", (1 - weight) / weight)

    def free_values(self, values: Mapping[str, np.ndarray]) -> Mapping[str, np.ndarray]:
        return {"prior_weight": 1 / (1 + values["g"])}

    def __str__(self) -> str:
        return "hyper-g: g / (1 + g) ~ Beta(alpha=1, beta=0.5)"
