"""The gradient of an open population's log posterior, at many points a call.

`Score` gives the likelihood's part. PyTensor adds the priors and transforms, so any prior serves.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import pytensor
import pytensor.tensor as pt

from bayeschoice.graphs.batches import BatchFunction, Program
from bayeschoice.sampling.job import Job
from bayeschoice.sampling.target import Target

from .score import Score


class PosteriorGradient:
    """Of a job's target, at points shaped (count, size)."""

    def __init__(self, job: Job, score: Score) -> None:
        reduction = job.standing.reduction
        assert reduction
        self._score, self._names = score, reduction.parameters
        # A log likelihood that is linear, with the true one's slopes, has the same gradient. Its
        # own gradient in those slopes is the parameters.
        data = {f"{name}_slope": np.zeros(job.model[name].type.shape) for name in self._names}
        self._target = Target(job.model, replace(reduction, data=data, log_likelihood=_tangent))
        graph, cut = self._target.graph, -len(data)
        if "gradient" not in graph.compiled:
            fixed, slopes = graph.data[:cut], graph.data[cut:]
            gradient = pytensor.grad(graph.log_density, graph.inputs, disconnected_inputs="ignore")
            graph.compiled["gradient"] = (
                Program(graph.inputs, fixed, pytensor.grad(graph.log_density, slopes)),
                Program([*graph.inputs, *slopes], fixed, gradient),
            )
        self._parameters, self._gradient = (
            BatchFunction(each, self._target.data[:cut]) for each in graph.compiled["gradient"]
        )

    def __call__(self, points: np.ndarray) -> np.ndarray:
        count, blocks = len(points), self._target.split(points)
        values = dict(zip(self._names, self._parameters(count, *blocks), strict=True))
        found = self._score({name: x.reshape(count, -1).T for name, x in values.items()})
        slopes = [found[name].T.reshape(x.shape) for name, x in values.items()]
        parts = self._gradient(count, *blocks, *slopes)
        return np.concatenate([part.reshape(count, -1) for part in parts], axis=1)


def _tangent(**values: Any) -> Any:
    return sum(
        (x * pt.specify_shape(values[f"{name}_slope"], x.type.shape)).sum()
        for name, x in values.items()
        if not name.endswith("_slope")
    )
