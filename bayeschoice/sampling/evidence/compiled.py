"""The density of a model that cannot be evaluated in batches, such as one with a scan."""

import math
from functools import cached_property
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.logprob.utils import replace_rvs_by_values

from bayeschoice.family import Values
from bayeschoice.graphs.batches import LOOP_COST
from bayeschoice.sampling.points import PriorPoints


class CompiledTarget:
    """Offers what a `Target` does, by compiling the full model and calling it point by point."""

    cost = 4.0 * LOOP_COST

    def __init__(self, model: pm.Model) -> None:
        self._model, self.variables = model, list(model.free_RVs)
        self._inputs = [model.rvs_to_values[x] for x in self.variables]
        self.prior_points = PriorPoints(model, self.variables)
        self._shapes = self.prior_points.unconstrained_shapes()
        self._ends = np.cumsum([0, *map(math.prod, self._shapes)])
        self.size = int(self._ends[-1])
        self._density = _compile(self._inputs, model.logp())

    def log_density(self, points: np.ndarray) -> np.ndarray:
        rows = points.reshape(math.prod(points.shape[:-1]), self.size)
        density = np.array([self._density(*self._split(row)) for row in rows])
        return np.where(np.isfinite(density), density, -np.inf).reshape(points.shape[:-1])

    def constrain(self, points: np.ndarray) -> Values:
        columns = zip(*(self._forward(*self._split(row)) for row in points), strict=True)
        return {x.name: np.array(column) for x, column in zip(self.variables, columns, strict=True)}

    def unconstrain(self, values: Values) -> np.ndarray:
        rows = zip(*(values[x.name] for x in self.variables), strict=True)
        return np.array([self._inverse(*row) for row in rows])

    def _split(self, row: np.ndarray) -> list[np.ndarray]:
        parts = np.split(row, self._ends[1:-1])
        return [part.reshape(shape) for part, shape in zip(parts, self._shapes, strict=False)]

    @cached_property
    def _forward(self) -> Any:
        return _compile(self._inputs, self._model.replace_rvs_by_values(self.variables))

    @cached_property
    def _inverse(self) -> Any:
        transforms = self._model.rvs_to_transforms
        given = {x: x.type() for x in self.variables}
        parts = [
            transforms[x].forward(x, *x.owner.inputs) if transforms[x] else x
            for x in self.variables
        ]
        parts = replace_rvs_by_values(parts, rvs_to_values=given)
        return _compile(list(given.values()), pt.concatenate([part.ravel() for part in parts]))


def _compile(inputs: list[Any], outputs: Any) -> Any:
    return pm.compile(inputs, outputs, on_unused_input="ignore", allow_input_downcast=True)
