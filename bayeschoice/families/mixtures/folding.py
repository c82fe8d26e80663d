"""A mixture's posterior with its k! labellings folded onto one, for the importance sampler.

Components are ordered by a linear key of their unconstrained parameters. The folded density is the
sum over all labellings where that order holds, and zero elsewhere, so its integral is the evidence.
"""

import math
import warnings
from collections.abc import Callable
from itertools import permutations

import numpy as np
from pymc.logprob.transforms import SimplexTransform
from scipy.special import logsumexp

from bayeschoice.family import Values
from bayeschoice.sampling.evidence.symmetry import Labellings
from bayeschoice.sampling.job import Job
from bayeschoice.sampling.modes import Mode, find_modes, that_matter

#: Where labellings differ in density, each is evaluated, up to this many components.
MOST_SUMMED = 5
_ANGLES = np.pi / 16 * np.array([0, 1, -1, 2, -2, 4, -4, 6, -6, 8])
_SEARCH_OPERATIONS = 3e9
_SHOULDER, _CLOUD, _ELLIPSES = 36.0, 400, 6


class Folded(Labellings):
    """Points are those of the job's target, shaped (count, size).

    ``symmetric`` says that all labellings have the same density. ``resolve`` relabels the values
    of an edited model whose edit proves to ignore the labels.
    """

    def __init__(
        self, job: Job, k: int, symmetric: bool, resolve: Callable[[Values], Values] | None = None
    ) -> None:
        super().__init__(job.target)
        self._job, self._k, self._resolve = job, k, resolve
        self._blocks, self._simplex = [], None
        for variable in job.target.variables:
            block = job.target.block(variable.name)
            if variable.name in ("mu", "sigma", "sigma2") and variable.ndim:
                self._blocks.append(block)
            transform = job.model.rvs_to_transforms[variable]
            if variable.name == "weights" and isinstance(transform, SimplexTransform):
                self._simplex = block
        self._symmetric = symmetric
        self._orders = np.array([range(k)] if symmetric else list(permutations(range(k))))
        self._key = np.eye(len(self._blocks))[0] if self._blocks else np.empty(0)

    @property
    def cost(self) -> float:
        return self.target.cost * len(self._orders)

    def constrain(self, points: np.ndarray) -> Values:
        """Values of the variables, under a labelling drawn in proportion to its density."""
        if self._symmetric:
            return self.target.constrain(points)
        densities = self._labellings(points)
        if self._resolve and np.allclose(densities, densities[0], rtol=1e-12, atol=1e-5):
            return self._resolve(self.target.constrain(points))
        picks = (densities + self._job.rng.gumbel(size=densities.shape)).argmax(axis=0)
        return self.target.constrain(self._permuted(points, self._orders[picks]))

    def keys(self, points: np.ndarray) -> list[np.ndarray]:
        return [self._keys(points)]

    def summed(self, points: np.ndarray) -> np.ndarray:
        if self._symmetric:
            return self.target.log_density(points) + math.lgamma(self._k + 1)
        densities = self._labellings(points.reshape(-1, self.size))
        return logsumexp(densities, axis=0).reshape(points.shape[:-1])

    def folded(self, points: np.ndarray) -> np.ndarray:
        return self._permuted(points, np.argsort(self._keys(points), axis=1))

    def _choose_key(self, cloud: np.ndarray) -> None:
        """Take the key that cuts least through points whose labels already agree."""
        if len(self._blocks) < 2 or self._k == 1:
            return
        spreads = np.array([cloud[:, block].std(axis=0).mean() for block in self._blocks])
        keys = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)]) / spreads
        shares = []
        for self._key in keys:
            values = self._keys(cloud)
            ordered = values[:, np.argsort(np.median(values, axis=0))]
            shares.append((np.diff(ordered, axis=1) > 0).mean())
        self._key = keys[np.argmax(np.array(shares) > max(shares) - 0.01)]

    def search(self, starts: np.ndarray, sound: Callable[[Values], np.ndarray]) -> None:
        """Find the ``sound`` modes that matter above the starts, and a key that suits the best."""
        starts = self.folded(starts)
        starts = starts[np.unique(starts.round(6), axis=0, return_index=True)[1]]
        densities = self._labellings(starts)  # also measures the cost
        if not self._symmetric and np.isfinite(densities).any():
            # Most of the climb needs only each start's best labelling.
            starts = self._permuted(starts, self._orders[densities.argmax(axis=0)])
            budget = _SEARCH_OPERATIONS / self.target.cost
            climbs = find_modes(self.target.log_density, starts, budget)
            starts = np.array([mode.point for mode in climbs])
        found = find_modes(self.summed, starts, _SEARCH_OPERATIONS / self.cost)
        if found:
            usable = sound(self.target.constrain(np.array([mode.point for mode in found])))
            found = [mode for mode, good in zip(found, usable, strict=True) if good]
        if not found:
            return
        top = max(found, key=lambda mode: mode.height)
        self._choose_key(top.around(_CLOUD, self._job.rng))
        matter = that_matter(found, top.height - _SHOULDER - self.size)
        kept = self.modes
        for mode in map(self._folded_mode, matter):
            gaps = [(mode.point - other.point) / np.diag(other.covariance) ** 0.5 for other in kept]
            if all(gap @ gap > 1 for gap in gaps):
                kept.append(mode)

    def cover(self, pilot: Values) -> None:
        """Add ellipses over rough draws of the mixture's parameters, beside those at the modes.

        Importance weights cannot reveal mass that no proposal comes near.
        """
        from scipy.cluster.vq import kmeans2

        top, rng = self.modes[0], self._job.rng
        near = self.target.constrain(top.around(len(pilot["mu"]), rng))
        own = {name: pilot[name] for name in near if name in self._job.model.factory_variables}
        cloud = self.target.unconstrain(near | own)
        cloud = self.folded(cloud[np.isfinite(cloud).all(axis=1)])
        least = 3 * self.size
        if not (count := min(_ELLIPSES, len(cloud) // (2 * least))):
            return
        with warnings.catch_warnings(action="ignore"):  # of a cluster left empty
            _, owners = kmeans2(cloud / cloud.std(axis=0), count, minit="points", seed=rng)
        for owner in np.flatnonzero(np.bincount(owners) > least):
            part = cloud[owners == owner]
            log_mass = top.log_mass + math.log(2 * len(part) / len(cloud))
            covariance = 1.3 * np.atleast_2d(np.cov(part.T))
            self.modes.append(Mode(part.mean(axis=0), covariance, top.height, log_mass))

    def _folded_mode(self, mode: Mode) -> Mode:
        order = np.argsort(self._keys(mode.point[None]), axis=1)
        matrix = self._permuted(np.eye(self.size), order)
        return mode._replace(
            point=mode.point @ matrix, covariance=matrix.T @ mode.covariance @ matrix
        )

    def _keys(self, points: np.ndarray) -> np.ndarray:
        if not self._blocks:
            return self._log_weights(points)
        return np.stack([points[:, block] for block in self._blocks], axis=2) @ self._key

    def _log_weights(self, points: np.ndarray) -> np.ndarray:
        """PyMC's simplex coordinates are the centred log weights, without the last."""
        given = points[:, self._simplex]
        return np.column_stack([given, -given.sum(axis=1)])

    def _permuted(self, points: np.ndarray, order: np.ndarray) -> np.ndarray:
        moved = points.copy()
        for block in self._blocks:
            moved[:, block] = np.take_along_axis(points[:, block], order, 1)
        if self._simplex:
            moved[:, self._simplex] = np.take_along_axis(
                self._log_weights(points), order[:, :-1], 1
            )
        return moved

    def _labellings(self, points: np.ndarray) -> np.ndarray:
        density = self.target.log_density
        return np.array([density(self._permuted(points, order[None])) for order in self._orders])


def can_fold(job: Job, k: int, symmetric: bool) -> bool:
    """Whether the parameters that differ between components are each one free vector."""
    names = {variable.name for variable in job.target.variables}
    own = names & getattr(job.model, "factory_variables", set())
    vectors = [name for name in own if job.model[name].ndim]
    whole = own <= {"weights", "mu", "sigma", "sigma2"}
    return whole and bool(vectors) and (symmetric or k <= MOST_SUMMED)
