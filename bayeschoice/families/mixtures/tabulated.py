"""Priors on the means and sds that are not conjugate, as tables that the Gibbs kernel can read.

The kernel interpolates each log density on a fine grid. After a run the interpolation is compared
with the density itself at every draw, and a run that it has not served exactly enough is dropped.
"""

from collections.abc import Mapping

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayeschoice.families.mixtures.components import Components, Observations
from bayeschoice.families.mixtures.conjugacy import KernelPrior, distribution_of, weight_terms
from bayeschoice.graphs.tape import Tape
from bayeschoice.priors.declaration import Prior
from bayeschoice.priors.inspection import REAL, support_of

#: The grid is even in asinh(mu / KNEE) and in log(sigma), in standard units, out to REACH.
KNEE, REACH, POINTS = 0.1, 30.0, 2**14 + 1
#: The mean error of the log prior over the draws. It bounds the error of any probability.
TOLERANCE = 1e-3
_GRID = np.linspace(-REACH, REACH, POINTS)
_NODES = np.array([KNEE * np.sinh(_GRID), np.exp(_GRID)])
#: The log mass, relative to the peak's, that a node may have at a cliff or at the grid's end.
_NEGLIGIBLE = -16.0


class PriorTable:
    """The log densities of each mean and each log sd, up to constants.

    Attributes
    ----------
    usable
        Whether each prior has one peak, and the grid both spans and resolves it.
    arrays
        For the kernel: the heights by (parameter, component, node), each parameter's bounds, and
        the width of each mean's prior.
    alpha, centres
        The weights' Dirichlet parameters, and the median of each mean's prior.
    """

    def __init__(self, priors: Mapping[str, Prior], data: Observations, k: int) -> None:
        self._data, self._power = data, 1 + priors["sigma"].squared
        self.alpha = np.full(k, weight_terms(priors["weights"])["alpha"], float)
        distributions = [distribution_of(priors[name]) for name in ("mu", "sigma")]
        values = pt.dmatrix()
        self._densities = [Tape([values], [pm.logp(x, values)]) for x in distributions]
        ends = np.array([(support_of(x) or REAL)[:2] for x in distributions])
        bounds = np.array([ends[0] - data.centre, ends[1].clip(0) ** (1 / self._power)])
        bounds = (bounds / data.spread).clip(_NODES[:, :1], _NODES[:, -1:])

        # Nodes beyond a bound take the height just inside it, for the cell that the bound cuts.
        inner = bounds + 1e-9 * np.abs(bounds) * [1, -1] + [[1e-9, -1e-9], [0, 0]]
        nodes = _NODES.clip(inner[:, :1], inner[:, 1:])[..., None].repeat(k, axis=2)
        heights = np.array(self._exact(*nodes)).mT.copy()
        heights = np.nan_to_num(heights, nan=-1e200).clip(-1e200)
        inside = (bounds[:, :1] <= _NODES) & (bounds[:, 1:] >= _NODES)
        stretch = np.log([np.cosh(_GRID), np.ones(POINTS)])
        masses = np.where(inside[:, None], heights + stretch[:, None], -1e200)
        masses -= masses.max(axis=2, keepdims=True)
        cliffs = np.abs(np.diff(heights, prepend=np.inf, append=np.inf)) > 1
        edges = masses[cliffs[..., 1:] | cliffs[..., :-1]]
        self.usable = _has_one_peak(heights) and bool((edges < _NEGLIGIBLE).all())
        levels = np.exp(masses[0]).cumsum(axis=1)
        low, self.centres, high = (
            _NODES[0, (levels < share * levels[:, -1:]).sum(axis=1)] for share in (0.16, 0.5, 0.84)
        )
        self.arrays = heights, bounds, np.maximum((high - low) / 2, 1e-3)

    def _exact(self, mu: np.ndarray, sigma: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        data, (location, scale) = self._data, self._densities
        [first] = location(data.centre + data.spread * mu)
        [second] = scale((data.spread * sigma) ** self._power)
        return first, second + self._power * np.log(sigma)

    def serves(self, draws: Components) -> bool:
        """Whether the interpolation was exact enough at these draws, in standard units."""
        places = np.arcsinh(draws.mu / KNEE), np.log(draws.sigma)
        error = sum(
            np.abs(np.interp(at[:, j], _GRID, heights[j]) - exact[:, j]).mean()
            for at, heights, exact in zip(
                places, self.arrays[0], self._exact(draws.mu, draws.sigma), strict=True
            )
            for j in range(draws.k)
        )
        return bool(error < TOLERANCE)

    @property
    def remainder(self) -> KernelPrior:
        """What the tables leave to the kernel's closed forms: the weights' prior alone."""
        return KernelPrior(self.alpha, *np.zeros((len(KernelPrior._fields) - 1, len(self.alpha))))


def table_of(priors: Mapping[str, Prior], data: Observations, k: int) -> PriorTable | None:
    """None unless the weights are Dirichlet, and each mean and sd has a plain prior of its own."""
    for distribution in (distribution_of(priors[name]) for name in ("mu", "sigma")):
        if (
            distribution is None
            or distribution.owner.op.ndim_supp
            or distribution.dtype != "float64"
        ):
            return None
    if not weight_terms(priors["weights"]):
        return None
    table = PriorTable(priors, data, k)
    return table if table.usable else None


def _has_one_peak(heights: np.ndarray) -> bool:
    """A chain could stay under one of two peaks, unseen by the checks."""
    left = np.maximum.accumulate(heights, axis=-1)
    right = np.maximum.accumulate(heights[..., ::-1], axis=-1)[..., ::-1]
    return bool((np.minimum(left, right) <= heights + 1e-6).all())
