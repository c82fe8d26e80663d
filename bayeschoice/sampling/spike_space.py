"""The coordinates in which a sampler jumps between spikes and slabs.

A spike is a point mass, or the component of a mixture that is much narrower than the others.
"""

import functools
import math
from typing import NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.distribution import support_point
from pymc.distributions.mixture import MixtureRV
from pytensor.graph import Variable
from pytensor.graph.traversal import ancestors

from bayeschoice.graphs.tape import Tape, value_of
from bayeschoice.priors import inspection
from bayeschoice.priors.sparse import SpreadSpikeRV
from bayeschoice.sampling.job import Job

#: A component is a spike if, at its centre, it is this many times as high as any other at theirs.
_NARROW = 8


class _Narrow(NamedTuple):
    """``log_odds`` gives, at a batch of values, the odds that each came from the spike."""

    at: np.ndarray
    width: np.ndarray
    log_odds: Tape


def _narrow(model: pm.Model, variable: Variable) -> _Narrow | None:
    op = variable.owner.op
    plain = isinstance(op, MixtureRV) and not op.ndim_supp and variable.dtype == "float64"
    if not plain or model.rvs_to_transforms[variable]:
        return None
    if any(x in model.basic_RVs for x in ancestors(variable.owner.inputs)):
        return None
    weights, parts = inspection.components_of(variable)
    if weights.shape != (len(parts),) or len(parts) < 2 or not (weights > 0).all():
        return None
    centres = [value_of(support_point(part)) for part in parts]
    peaks = [np.exp(value_of(pm.logp(*pair))) for pair in zip(parts, centres, strict=True)]
    *others, spike = np.argsort([peak.mean() for peak in peaks]).tolist()
    if not np.all(peaks[spike] > _NARROW * peaks[others[-1]]):
        return None
    values = pt.tensor(shape=(None,) * (variable.ndim + 1))
    logs = [math.log(w) + pm.logp(part, values) for w, part in zip(weights, parts, strict=True)]
    odds = logs[spike] - functools.reduce(pt.logaddexp, [logs[i] for i in others])
    return _Narrow(
        centres[spike], 1 / (peaks[spike] * math.sqrt(2 * math.pi)), Tape([values], [odds])
    )


def has_spikes(model: pm.Model) -> bool:
    """Whether there is a point mass, or several narrow components. One is just another mode."""
    if any(isinstance(variable.owner.op, SpreadSpikeRV) for variable in model.free_RVs):
        return True
    return sum(found.at.size for x in model.free_RVs if (found := _narrow(model, x))) > 1


class SpikeSpace:
    """The target's coordinates, but with each spiked parameter as itself.

    A state is a point, and a mask of the coordinates that are ``free``: not at their spike.

    Attributes
    ----------
    spikes
        The coordinate, centre and width of each. A point mass has width 0.
    """

    def __init__(self, job: Job) -> None:
        self.target = target = job.target
        rows = [[np.empty(0)] * 5]
        self.spikes: list[tuple[int, float, float]] = []
        self._narrow: list[tuple[slice, _Narrow]] = []
        for variable in target.variables:
            block, box = target.block(variable.name), job.model.rvs_to_transforms[variable]
            if narrow := _narrow(job.model, variable):
                self._narrow.append((block, narrow))
                indices = range(block.start, block.stop)
                self.spikes += zip(indices, narrow.at.flat, narrow.width.flat, strict=True)
            elif isinstance(variable.owner.op, SpreadSpikeRV):
                ends = (box.lower, box.upper) if box else (-np.inf, np.inf)
                shape = job.model[variable.name.removesuffix("_spread")].type.shape
                fields = (*map(value_of, variable.owner.inputs[2:4]), *ends)
                spread = [np.broadcast_to(field, shape).ravel() for field in fields]
                rows.append([np.arange(block.start, block.stop), *spread])
        spiked, self.at, self._half_gap, self._lower, self._upper = np.hstack(rows)
        self.spiked = spiked.astype(int)
        self.spikes += [(i, at, 0.0) for i, at in zip(self.spiked, self.at, strict=True)]

    def coordinates(self, points: np.ndarray, sides: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The target's points, and the log Jacobians. ``sides`` run from -1 to 1 over a gap."""
        spread = points[..., self.spiked] + sides * self._half_gap
        floor, ceiling = np.isfinite(self._lower), np.isfinite(self._upper)
        with np.errstate(all="ignore"):
            below = np.log(np.where(floor, spread - self._lower, 1))
            above = np.log(np.where(ceiling, self._upper - spread, 1))
            length = np.log(np.where(floor & ceiling, self._upper - self._lower, 1))
        moved = points.copy()
        moved[..., self.spiked] = np.where(floor, below - above, np.where(ceiling, above, spread))
        return moved, (length - below - above).sum(axis=-1)

    def sides(self, points: np.ndarray, free: np.ndarray) -> np.ndarray:
        return np.sign(points[..., self.spiked] - self.at) * free[..., self.spiked]

    def log_density(self, points: np.ndarray, free: np.ndarray | None = None) -> np.ndarray:
        free = np.ones(points.shape, bool) if free is None else free
        sides = self.sides(points, free)
        moved, log_jacobian = self.coordinates(points, sides)
        gaps = ~free[..., self.spiked] @ np.log(2 * self._half_gap)
        density = self.target.log_density(moved) + log_jacobian + gaps
        for block, narrow in self._narrow:
            [odds] = narrow.log_odds(points[..., block].reshape(-1, *narrow.at.shape))
            odds = odds.reshape(free[..., block].shape)
            with np.errstate(invalid="ignore"):
                density -= np.logaddexp(0, np.where(free[..., block], odds, -odds)).sum(axis=-1)
        # A free coordinate that is exactly at its spike would borrow the spike's density.
        stray = ((sides == 0) & free[..., self.spiked]).any(axis=-1)
        return np.where(np.isfinite(density) & ~stray, density, -np.inf)

    def opened(self, starts: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Points of the target, moved into the slabs."""
        if not self.spiked.size:
            return starts
        values, points = self.target.constrain(starts), starts.copy()
        names = [x.name for x in self.target.variables if isinstance(x.owner.op, SpreadSpikeRV)]
        gap = np.hstack([values[name].reshape(len(starts), -1) for name in names]) - self.at
        outside = np.abs(gap) - self._half_gap
        room = np.array([self.at - self._lower, self._upper - self.at]) - self._half_gap
        side = np.where(room[1] >= room[0], 1, -1)
        nudge = side * np.minimum(room.max(axis=0), self._half_gap) * rng.uniform(0, 0.2, gap.shape)
        points[:, self.spiked] = self.at + np.where(outside > 0, np.sign(gap) * outside, nudge)
        return points
