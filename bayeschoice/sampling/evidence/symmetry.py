"""Count every labelling of a model whose components can be exchanged, such as a mixture.

A search finds a few of the k! copies of each mode, and the weights of an importance sampler say
nothing of those that it missed. So the symmetry is found by trial, and used: the integral is k!
times that over the points whose components are in order.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from bayeschoice.family import Family, Values
from bayeschoice.sampling.job import Job
from bayeschoice.sampling.modes import Mode, find_modes
from bayeschoice.sampling.target import Target

_MOST_COMPONENTS, _MOST_LISTED_COMPONENTS, _MOST_SUBSETS = 20, 4, 64
#: An exchange matters if it moves a mode this far (a squared Mahalanobis distance)...
_APART = 9.0
#: ...and lowers the log density by less than this.
_NEGLIGIBLE = 15.0


@dataclass(frozen=True)
class Exchange:
    """Variables that run over the same ``count`` components, and the axis on which each does."""

    count: int
    axes: dict[str, int]

    def apply(self, target: Target, points: np.ndarray, orders: np.ndarray) -> np.ndarray:
        """Each point with its components in the order of the matching row of ``orders``."""
        values = dict(target.constrain(points))
        for name, axis in self.axes.items():
            moved = np.moveaxis(values[name], axis, 1)[np.arange(len(points))[:, None], orders]
            values[name] = np.moveaxis(moved, 1, axis)
        return target.unconstrain(values)

    def keys(self, values: Values) -> np.ndarray:
        """The numbers by which components could be ordered, shaped (point, component, key)."""
        parts = [np.moveaxis(values[name], axis, 1) for name, axis in self.axes.items()]
        return np.concatenate([part.reshape(*part.shape[:2], -1) for part in parts], axis=2)


class Labellings:
    """A target with the same integral, confined to the points whose components are in order.

    Here every labelling has the same density, under each of the ``orderings``: an exchange, and
    which of its keys orders the components. A family that knows its own overrides the last three
    methods.

    Attributes
    ----------
    diffuse
        Whether the posterior strays so far from its modes that only its draws can map it.
    """

    diffuse = False

    def __init__(self, target: Target, modes: Sequence[Mode] = ()) -> None:
        self.target, self.size, self.modes = target, target.size, list(modes)
        self.problems: list[str] = []
        self.orderings: list[tuple[Exchange, int]] = []

    @property
    def cost(self) -> float:
        return self.target.cost

    def constrain(self, points: np.ndarray) -> Values:
        return self.target.constrain(points)

    def log_density(self, points: np.ndarray) -> np.ndarray:
        inside = np.ones(len(points), bool)
        for keys in self.keys(points):
            inside &= (keys[:, 1:] >= keys[:, :-1]).all(axis=1)
        density = np.full(len(points), -np.inf)
        if inside.any():
            density[inside] = self.summed(points[inside])
        return density

    def keys(self, points: np.ndarray) -> list[np.ndarray]:
        """For each set of components, what orders them, shaped (point, component)."""
        values = self.constrain(points) if self.orderings else {}
        return [exchange.keys(values)[..., key] for exchange, key in self.orderings]

    def summed(self, points: np.ndarray) -> np.ndarray:
        """The log of the density summed over all labellings."""
        copies = sum(math.lgamma(exchange.count + 1) for exchange, _ in self.orderings)
        return self.target.log_density(points) + copies

    def folded(self, points: np.ndarray) -> np.ndarray:
        """The points relabelled so that their components are in order."""
        for (exchange, _), keys in zip(self.orderings, self.keys(points), strict=True):
            points = exchange.apply(self.target, points, keys.argsort(axis=1))
        return points


def labellings(job: Job) -> Labellings:
    """The job's target and modes, with the symmetries of its main mode taken into account."""
    target, standing = job.target, job.standing
    if standing.reduction and (own := standing.family.labellings(job)):
        return own
    view = Labellings(target, job.modes)
    if not job.modes or (standing.same_data and not _has_labels(job)):
        return view
    mode = job.modes[0]
    near = mode.around(200, job.rng)
    values = target.constrain(near)
    used: set[str] = set()
    for exchange in _candidates(values):
        if used.intersection(exchange.axes) or not _has_copies(target, exchange, mode):
            continue
        used.update(exchange.axes)
        points = np.array([each.point for each in view.modes])
        if _is_exact(target, exchange, near[:20], job.rng):
            keys = exchange.keys(values)
            in_order = keys.argsort(axis=1) == np.median(keys, axis=0).argsort(axis=0)
            view.orderings.append((exchange, int(in_order.mean((0, 1)).argmax())))
            starts = view.folded(points)
        elif exchange.count <= _MOST_LISTED_COMPONENTS:
            orders = np.array(list(itertools.permutations(range(exchange.count))))
            copies = exchange.apply(target, np.tile(mode.point, (len(orders), 1)), orders)
            starts = np.vstack([points, copies[np.isfinite(copies).all(axis=1)]])
        else:
            view.problems.append(
                f"the {exchange.count} components of {', '.join(exchange.axes)} have unlike "
                "priors but can change places, and some labellings may be missing: give them one "
                "prior, or order them"
            )
            continue
        found = find_modes(target.log_density, starts)
        view.modes = [each for each in found if each.height > mode.height - _NEGLIGIBLE]
    return view


def _has_labels(job: Job) -> bool:
    """Whether a factory's model can have arbitrary labels: by its family, or by additions."""
    return not job.standing.unchanged or type(job.standing.family).relabel is not Family.relabel


def _candidates(values: Values) -> Iterator[Exchange]:
    """Sets of variables with an axis of the same length, the largest sets first."""
    lengths = {length for value in values.values() for length in value.shape[1:]}
    for count in sorted(lengths & set(range(2, _MOST_COMPONENTS + 1))):
        places = [
            (name, axis)
            for name, value in values.items()
            for axis in range(1, value.ndim)
            if value.shape[axis] == count
        ]
        subsets = (
            subset
            for size in range(len(places), 0, -1)
            for subset in itertools.combinations(places, size)
            if len(dict(subset)) == size
        )
        for subset in itertools.islice(subsets, _MOST_SUBSETS):
            yield Exchange(count, dict(subset))


def _has_copies(target: Target, exchange: Exchange, mode: Mode) -> bool:
    """Whether some swap of two components gives a distant point of comparable density."""
    pairs = list(itertools.combinations(range(exchange.count), 2))
    orders = np.tile(np.arange(exchange.count), (len(pairs), 1))
    for order, (i, j) in zip(orders, pairs, strict=True):
        order[i], order[j] = j, i
    swapped = exchange.apply(target, np.tile(mode.point, (len(pairs), 1)), orders)
    swapped = swapped[np.isfinite(swapped).all(axis=1)]
    if not len(swapped):
        return False
    sd = np.sqrt(np.diag(mode.covariance))
    gaps = (swapped - mode.point) / sd
    distances = np.sum(gaps @ np.linalg.pinv(mode.covariance / sd / sd[:, None]) * gaps, axis=1)
    heights = target.log_density(swapped)
    # A point on the same hill has the hill's slope between it and the top, not a valley.
    between = target.log_density((swapped + mode.point) / 2)
    apart = (distances > _APART) & (between < heights)
    return bool(np.any(apart & (heights > mode.height - _NEGLIGIBLE)))


def _is_exact(
    target: Target, exchange: Exchange, points: np.ndarray, rng: np.random.Generator
) -> bool:
    orders = rng.permuted(np.tile(np.arange(exchange.count), (len(points), 1)), axis=1)
    before = target.log_density(points)
    after = target.log_density(exchange.apply(target, points, orders))
    usable = np.isfinite(before) & np.isfinite(after)
    return bool(usable.mean() > 0.5) and np.allclose(after[usable], before[usable], 1e-9, 1e-4)
