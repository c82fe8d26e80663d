"""Integrate out coefficients whose prior is normal, flat or fixed, and sigma if it is conjugate."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pytensor.tensor as pt
from pytensor.graph import Variable
from scipy.linalg import solve_triangular

from bayeschoice.families.regression.recipes import FlatIntercept, ScaledNormal
from bayeschoice.families.regression.table import Table
from bayeschoice.graphs.tape import value_of
from bayeschoice.priors.declaration import Prior
from bayeschoice.priors.inspection import kind_of, parameters_of

LOG_2PI = math.log(2 * math.pi)


class Block(NamedTuple):
    """Coefficients that are ``mean + scale factor u`` for a standard normal u, or are ``flat``."""

    mean: np.ndarray
    factor: np.ndarray
    flat: np.ndarray


def block_of(prior: Prior, size: int) -> Block | None:
    """The prior of ``size`` coefficients, if it has that form."""
    first, no_flat = prior.parts[0], np.zeros(size, bool)
    if isinstance(first, ScaledNormal):
        return Block(first.mean, np.asarray(first.factor), no_flat)
    if isinstance(first, Variable) and kind_of(first) == "multivariate_normal":
        mean, covariance = map(value_of, first.owner.inputs[-2:])
        return Block(np.broadcast_to(mean, size), np.linalg.cholesky(covariance), no_flat)
    rows: list[tuple[Any, ...]] = []
    for part in prior.parts:
        kind = kind_of(part) if isinstance(part, Variable) else None
        if isinstance(part, float):
            rows.append((part, 0.0, False))
        elif kind == "flat" or isinstance(part, FlatIntercept):
            rows.append((0.0, 0.0, True))
        elif kind == "normal":
            rows.append((*parameters_of(part).values(), False))
        else:
            return None
    mean, sd, flat = (
        np.broadcast_to(np.concatenate([np.ravel(x) for x in column]), size)
        for column in zip(*rows, strict=True)
    )
    return Block(mean.astype(float), np.diag(sd.astype(float))[:, sd > 0], flat)


class VariancePrior(NamedTuple):
    """The density exp(log_constant) v^(-shape-1) exp(-scale / v) of v = sigma^2."""

    shape: float
    scale: float
    log_constant: float


def variance_prior(prior: Prior) -> VariancePrior | None:
    if (distribution := prior.distribution) is None:
        return None
    kind, given = kind_of(distribution), parameters_of(distribution)
    if kind in ("power", "half_flat"):
        a = float(given.get("a", 0))
        if prior.squared:
            return VariancePrior(a - 1, 0.0, 0.0)
        return VariancePrior((a - 1) / 2, 0.0, -math.log(2))
    if kind == "invgamma" and prior.squared:
        shape, scale = map(float, given.values())
        return VariancePrior(shape, scale, shape * math.log(scale) - math.lgamma(shape))
    return None


@dataclass(frozen=True, eq=False)
class Gaussian:
    """The regression turned so that, given the scales, its data are independent normals.

    With the flat directions projected out, ``gaps - intercept * ones`` has mean zero and variances
    ``sigma^2 + (scale * roots)^2``. ``ones`` is zero unless the intercept is left to the sampler.
    """

    block: Block
    roots: np.ndarray
    gaps: np.ndarray
    ones: np.ndarray
    freedom: int
    log_constant: float
    axes: np.ndarray
    flat_inverse: np.ndarray
    flat_rows: np.ndarray

    @classmethod
    def of(cls, table: Table, block: Block) -> "Gaussian":
        """``block`` covers the intercept and beta, or else beta alone."""
        whole, size = table.uncentred, len(block.mean)
        design = whole[:, -1 - size : -1]
        ones = whole[:, 0] * (size < len(whole) - 1)
        flats = int(block.flat.sum())
        basis, flat_triangle = np.linalg.qr(design[:, block.flat], mode="complete")
        known = np.column_stack([whole[:, -1] - design @ block.mean, ones, design @ block.factor])
        flat_rows, rest = np.split(basis.T @ known, [flats])
        # Columns in falling order keep the small singular values accurate in any units.
        order = np.argsort(-np.linalg.norm(rest[:, 2:], axis=0))
        left, roots, right = np.linalg.svd(rest[:, 2:][:, order])
        freedom = table.rows - flats
        log_volume = np.log(abs(np.diag(flat_triangle))).sum()
        return cls(
            block=block,
            roots=np.pad(roots, (0, len(rest) - len(roots))),
            gaps=left.T @ rest[:, 0],
            ones=left.T @ rest[:, 1],
            freedom=freedom,
            log_constant=float(-freedom * LOG_2PI / 2 - log_volume),
            axes=right[:, order.argsort()],
            flat_inverse=solve_triangular(flat_triangle[:flats], np.eye(flats)),
            flat_rows=flat_rows,
        )

    @property
    def data(self) -> dict[str, Any]:
        """For `log_likelihood`."""
        named = ("roots", "gaps", "ones", "log_constant")
        return {name: getattr(self, name) for name in named} | {"freedom": float(self.freedom)}

    def coefficients(
        self, sigma: np.ndarray, scale: np.ndarray, intercept: np.ndarray, noise: np.ndarray
    ) -> np.ndarray:
        """The block's coefficients, from columns of values and rows of standard normal noise."""
        count = len(self.axes)
        roots, gaps = self.roots[:count], self.gaps[:count] - intercept * self.ones[:count]
        total = sigma**2 + (scale * roots) ** 2
        turned = scale * (scale * roots * gaps / total + sigma / np.sqrt(total) * noise[:, :count])
        spread = turned @ self.axes
        values = self.block.mean + spread @ self.block.factor.T
        rows = self.flat_rows
        left = rows[:, 0] - intercept * rows[:, 1] - spread @ rows[:, 2:].T
        values[:, self.block.flat] = (left + sigma * noise[:, count:]) @ self.flat_inverse.T
        return values

    @property
    def noise_size(self) -> int:
        return len(self.axes) + len(self.flat_rows)

    def given_g(self, prior: VariancePrior, g: float, intercept: float) -> VariancePrior:
        """The posterior of sigma^2 where scale^2 = g sigma^2. Its constant is the log evidence."""
        inflation = 1 + g * self.roots**2
        scale = prior.scale + ((self.gaps - intercept * self.ones) ** 2 / inflation).sum() / 2
        shape = prior.shape + self.freedom / 2
        log_evidence = prior.log_constant + self.log_constant - np.log(inflation).sum() / 2
        log_evidence += math.lgamma(shape) - shape * math.log(scale)
        return VariancePrior(shape, float(scale), float(log_evidence))


def _variances(sigma: Any, roots: Any, scaled: bool, g: Any) -> Any:
    """In units of sigma^2."""
    return 1 + roots**2 * (g if scaled else 1 / sigma**2)


def log_likelihood(
    sigma: Any, roots: Any, gaps: Any, ones: Any, freedom: Any, log_constant: Any, g: Any,
    scaled: bool, intercept: Any = 0.0,
) -> Any:  # fmt: skip
    variances = _variances(sigma, roots, scaled, g)
    terms = pt.log(variances) + ((gaps - intercept * ones) / sigma) ** 2 / variances
    return log_constant - freedom * pt.log(sigma) - terms.sum() / 2


def intercept_given_scales(
    sigma: Any, roots: Any, gaps: Any, ones: Any, g: Any, scaled: bool, **_: Any
) -> Mapping[str, tuple[Any, Any]]:
    weights = ones / _variances(sigma, roots, scaled, g)
    precision = (weights * ones).sum()
    return {"intercept": ((weights * gaps).sum() / precision, precision / sigma**2)}
