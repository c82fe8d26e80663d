"""A model's posterior as a function of one unconstrained vector, evaluated in batches."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.transforms import Interval
from pymc.logprob.basic import transformed_conditional_logp
from pymc.logprob.transforms import CircularTransform, Transform
from pymc.logprob.utils import replace_rvs_by_values
from pytensor.graph import Variable, graph_replace

from bayeschoice.family import Reduction, Values
from bayeschoice.graphs.batches import BatchFunction, Program, UnbatchableError
from bayeschoice.graphs.structure import Structure, fingerprint, remembered
from bayeschoice.priors.inspection import kind_of
from bayeschoice.sampling.points import PriorPoints

#: Priors whose last two parameters are a location and a scale.
_LOCATION_SCALE = ("normal", "t", "cauchy", "laplace", "logistic")


class Target:
    """The log density of a model, through its reduction if one is given.

    Attributes
    ----------
    variables
        The free variables that are left.
    size
        The length of the unconstrained vector.
    graph
        The symbolic density, shared by all models of the same structure.
    data
        This model's values for ``graph.data``.

    Raises
    ------
    UnbatchableError
        If a variable is discrete, or the graph cannot be evaluated in batches.
    """

    def __init__(self, model: pm.Model, reduction: Reduction | None, jacobian: bool = True) -> None:
        replaced = set(reduction.replaces) if reduction else set()
        free, observed, potentials = (
            [factor for factor in factors if factor.name not in replaced]
            for factors in (model.free_RVs, model.observed_RVs, model.potentials)
        )
        if not all(isinstance(x, pt.TensorVariable) and x.dtype.startswith("float") for x in free):
            raise UnbatchableError("the model has discrete variables")
        self.variables: list[Variable] = free
        self.prior_points = PriorPoints(model, free)
        shapes = self.prior_points.unconstrained_shapes()
        ends = np.cumsum([0, *map(math.prod, shapes)]).tolist()
        self.size: int = ends[-1]
        self._layout = list(zip(map(slice, ends, ends[1:]), shapes, strict=True))

        values = [model.rvs_to_values[variable] for variable in observed]
        parameters = [model[name] for name in reduction.parameters] if reduction else []
        structure = Structure([*free, *observed, *values, *potentials, *parameters])
        summaries = {k: np.asarray(v) for k, v in reduction.data.items()} if reduction else {}
        key = (
            structure.key,
            (len(free), len(observed), len(potentials), *shapes, jacobian),
            tuple((x.name, fingerprint(model.rvs_to_transforms[x])) for x in free),
            tuple((name, value.dtype, value.ndim) for name, value in summaries.items()),
            reduction
            and fingerprint(
                (reduction.parameters, reduction.log_likelihood, reduction.conditionals)
            ),
        )
        self.graph = remembered(
            key,
            lambda: DensityGraph(model, structure, free, observed, potentials, reduction, jacobian),
        )
        self.data = [*structure.data, *summaries.values()]
        self._density = BatchFunction(self.graph.density, self.data)

    @property
    def cost(self) -> float:
        """Operations for one evaluation, known after the first."""
        return self._density.cost

    def log_density(self, points: np.ndarray) -> np.ndarray:
        """At points shaped (..., size). Where it overflows or is undefined it is -inf."""
        rows = points.reshape(math.prod(points.shape[:-1]), self.size)
        [density] = self._density(len(rows), *self.split(rows))
        return np.where(np.isfinite(density), density, -np.inf).reshape(points.shape[:-1])

    def constrain(self, points: np.ndarray) -> dict[str, np.ndarray]:
        """The variables' values at points shaped (count, size)."""
        values = self._natural(len(points), *self.split(points))
        return {x.name: value for x, value in zip(self.variables, values, strict=True)}

    def unconstrain(self, values: Values) -> np.ndarray:
        """The inverse of ``constrain``. A value outside its prior's support gives NaN."""
        batches = [np.asarray(values[x.name], x.dtype) for x in self.variables]
        parts = BatchFunction(self.graph.inverse, self.data)(len(batches[0]), *batches)
        return np.concatenate([part.reshape(len(part), -1) for part in parts], axis=1)

    def block(self, name: str) -> slice:
        """Where a free variable lies in the unconstrained vector."""
        return self._layout[[x.name for x in self.variables].index(name)][0]

    def split(self, rows: Any) -> list[Any]:
        """Cut arrays or tensors shaped (count, size) into one block for each variable."""
        if isinstance(rows, np.ndarray):
            rows = np.asfortranarray(rows)  # so that NumPy's inner loops run along the batch
        return [rows[:, where].reshape((rows.shape[0], *shape)) for where, shape in self._layout]

    @cached_property
    def _natural(self) -> BatchFunction:
        return BatchFunction(self.graph.forward, self.data)


class DensityGraph:
    """The symbolic side of a target. It holds no data, and so serves every refit."""

    def __init__(
        self,
        model: pm.Model,
        structure: Structure,
        free: Sequence[Variable],
        observed: Sequence[Variable],
        potentials: Sequence[Variable],
        reduction: Reduction | None,
        jacobian: bool,
    ) -> None:
        copy, self.data = structure.clone()
        self._free = [copy[x] for x in free]
        self._transforms = {copy[x]: _one_to_one(model.rvs_to_transforms[x]) for x in free}
        self.inputs = [model.rvs_to_values[x].type() for x in free]
        values = dict(zip(self._free, self.inputs, strict=True))
        # PyMC needs a distinct value variable for each observed one, even if the data are shared.
        values |= {copy[x]: copy[model.rvs_to_values[x]].copy() for x in observed}
        terms = [copy[potential] for potential in potentials]
        self._standards: dict[Variable, tuple[Variable, Variable]] = {}
        if reduction:
            summaries = {
                name: pt.tensor(dtype=value.dtype, shape=(None,) * value.ndim)
                for name, value in zip(
                    reduction.data, map(np.asarray, reduction.data.values()), strict=True
                )
            }
            self.data += summaries.values()
            arguments = {name: copy[model[name]] for name in reduction.parameters} | summaries
            terms.append(reduction.log_likelihood(**arguments))
            if reduction.conditionals:
                self._standardise(reduction.conditionals(**arguments), arguments)
        if jacobian:
            terms += [pt.log(sd) for _, sd in self._standards.values()]

        known = {"rvs_to_values": values, "rvs_to_transforms": self._transforms}
        standards = [x for pair in self._standards.values() for x in pair]
        graphs = replace_rvs_by_values([*standards, *self._free, *terms], **known)
        if values:
            graphs += transformed_conditional_logp(list(values), jacobian=jacobian, **known)
        for variable in self._standards:
            mean, sd, *graphs = graphs
            graphs = _substitute(graphs, values[variable], mean + sd * values[variable])
        self._natural = graphs[: len(free)]
        self.log_density = pt.add(pt.zeros(()), *(term.sum() for term in graphs[len(free) :]))
        self.density = Program(self.inputs, self.data, [self.log_density])
        #: Compiled samplers for this structure, kept by the methods that need them.
        self.compiled: dict[str, Any] = {}

    def _standardise(
        self, conditionals: Mapping[str, tuple[Any, Any]], arguments: Mapping[str, Variable]
    ) -> None:
        """Combine the likelihood's mean and precision with the prior's, where it has such."""
        for name, (mean, precision) in conditionals.items():
            variable = arguments[name]
            if variable not in self._free or self._transforms[variable]:
                continue
            if kind_of(variable) in _LOCATION_SCALE:
                centre, width = variable.owner.inputs[-2:]
                share = 1 / (1 + precision * width**2)
                mean, precision = mean + share * (centre - mean), precision + 1 / width**2
            elif kind_of(variable) != "flat":
                continue
            sd = pt.broadcast_to(1 / pt.sqrt(precision), variable.type.shape)
            self._standards[variable] = (pt.as_tensor(mean), sd)

    @cached_property
    def forward(self) -> Program:
        return Program(self.inputs, self.data, self._natural)

    @cached_property
    def inverse(self) -> Program:
        inputs = [variable.type() for variable in self._free]
        outputs = []
        for variable in self._free:
            if transform := self._transforms[variable]:
                outputs.append(transform.forward(variable, *variable.owner.inputs))
            else:
                mean, sd = self._standards.get(variable, (0, 1))
                outputs.append((variable - mean) / sd)
        given = dict(zip(self._free, inputs, strict=True))
        return Program(inputs, self.data, replace_rvs_by_values(outputs, rvs_to_values=given))


def _one_to_one(transform: Transform | None) -> Transform | None:
    """PyMC wraps an angle around the whole line, where its density cannot be normalised."""
    circular = isinstance(transform, CircularTransform)
    return Interval(-np.pi, np.pi) if circular else transform


def _substitute(graphs: list[Variable], old: Variable, new: Variable) -> list[Variable]:
    """Replace ``old`` by an expression that contains it."""
    stand_in = old.type()
    graphs = graph_replace(graphs, {old: stand_in}, strict=False)
    return graph_replace(graphs, {stand_in: old.type.filter_variable(new)}, strict=False)
