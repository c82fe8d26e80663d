"""The gradient of an open population's log posterior, at many points a call.

`Score` gives the likelihood's part. PyTensor adds the priors, transforms and regressions.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import pytensor
import pytensor.tensor as pt

from bayeschoice.graphs.batches import BatchFunction, Program
from bayeschoice.sampling.job import Job
from bayeschoice.sampling.target import Target

from .likelihood import cells_of
from .score import Score

_OPERATIONS_AT_ONCE = 2**20


class PosteriorGradient:
    """Of a job's target, at points shaped (count, size)."""

    def __init__(self, job: Job, score: Score) -> None:
        reduction, self._score = job.standing.reduction, score
        assert reduction
        self._names = ["phi", "p", *["psi"] * ("psi" in reduction.parameters)]
        # A likelihood that is linear in the cells, with the true one's slopes, has its gradient.
        data = {name: x for name, x in reduction.data.items() if name.endswith("_matrix")}
        for name in self._names:
            matrix = data.get(f"{name}_matrix")
            shape = job.model[name].type.shape if matrix is None else len(matrix)
            data[f"{name}_slope"] = np.zeros(shape)
        self._target = Target(job.model, replace(reduction, data=data, log_likelihood=_tangent))
        graph, cut = self._target.graph, -len(self._names)
        if "gradient" not in graph.compiled:
            fixed, slopes = graph.data[:cut], graph.data[cut:]
            cells = pytensor.grad(graph.log_density, slopes)
            gradient = pytensor.grad(graph.log_density, graph.inputs, disconnected_inputs="ignore")
            graph.compiled["gradient"] = (
                Program(graph.inputs, fixed, cells),
                Program([*graph.inputs, *slopes], fixed, gradient),
            )
        self._cells, self._gradient = (
            BatchFunction(each, self._target.data[:cut]) for each in graph.compiled["gradient"]
        )

    def __call__(self, points: np.ndarray) -> np.ndarray:
        step = max(1, int(_OPERATIONS_AT_ONCE / self._score.cost))
        return np.vstack([self._at(points[i : i + step]) for i in range(0, len(points), step)])

    def _at(self, points: np.ndarray) -> np.ndarray:
        count, blocks = len(points), self._target.split(points)
        cells = dict(zip(self._names, self._cells(count, *blocks), strict=True))
        found = self._score({name: x.reshape(count, -1).T for name, x in cells.items()})
        slopes = [found[name].T.reshape(x.shape) for name, x in cells.items()]
        parts = self._gradient(count, *blocks, *slopes)
        return np.concatenate([part.reshape(count, -1) for part in parts], axis=1)


def _tangent(**values: Any) -> Any:
    total = 0
    for name in ("phi", "p", "psi"):
        if (slope := values.get(f"{name}_slope")) is not None:
            cells = cells_of(name, values)
            total += (cells * pt.specify_shape(slope, cells.type.shape)).sum()
    return total
