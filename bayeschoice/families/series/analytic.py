"""A NumPy function as a node of a graph, with its gradient.

The function is analytic, so a tiny imaginary step gives its derivatives to machine precision:
there is no subtraction to lose digits in, and no second program to keep in step with the first.
"""

import hashlib
import inspect
import math
import pickle
from collections.abc import Callable, Sequence
from typing import Any

import numba
import numpy as np
import pytensor.tensor as pt
from pytensor.gradient import DisconnectedType, grad_not_implemented
from pytensor.graph import Apply, FunctionGraph, Op, Variable, node_rewriter
from pytensor.link.numba.dispatch.basic import numba_njit, register_funcify_and_cache_key
from pytensor.tensor.rewriting.basic import register_specialize

_STEP = 1e-40


class Analytic(Op):
    """``function(x, *data)``, which maps x shaped (parameter, lane) to (result, lane).

    Parameters
    ----------
    size
        The number of results. If None, the length of the first of the data.
    operations
        Gives the cost of a lane from the data.
    """

    __props__ = ("function", "size", "operations")
    #: Tells NUTS that each gradient is dear, even when compiled.
    calls_python = True

    def __init__(
        self,
        function: Callable[..., np.ndarray],
        size: int | None,
        operations: Callable[..., float] | None = None,
    ) -> None:
        self.function, self.size, self.operations = function, size, operations

    def __str__(self) -> str:
        return self.function.__name__.strip("_")

    def make_node(self, *inputs: Any) -> Apply:
        return Apply(self, [pt.as_tensor(x) for x in inputs], [pt.tensor(shape=(self.size,))])

    def infer_shape(self, node: Apply, shapes: Sequence[Any]) -> list[Any]:
        return [(shapes[1][0] if self.size is None else pt.constant(self.size, dtype="int64"),)]

    def perform(self, node: Any, inputs: Sequence[np.ndarray], outputs: list[list[Any]]) -> None:
        x, *data = inputs
        with np.errstate(all="ignore"):
            outputs[0][0] = self.function(x[:, None].astype(float), *data)[:, 0]

    def batched(self, x: np.ndarray, *data: np.ndarray) -> np.ndarray:
        """At a batch of x, with data that the whole batch shares."""
        lanes = np.ascontiguousarray(x.reshape(math.prod(x.shape[:-1]), x.shape[-1]).T, float)
        return self.function(lanes, *_unbatched(x, data)).T.reshape(*x.shape[:-1], -1)

    def cost(self, x: np.ndarray, *data: np.ndarray) -> float:
        return x.shape[-1] ** 2 + (self.operations(*_unbatched(x, data)) if self.operations else 0)

    def connection_pattern(self, node: Apply) -> list[list[bool]]:
        return [[x.dtype.startswith("float")] for x in node.inputs]

    def pullback(self, inputs: Sequence[Variable], outputs: Any, cotangents: Any) -> list[Variable]:
        others = [
            grad_not_implemented(self, i, x)
            if x.dtype.startswith("float")
            else DisconnectedType()()
            for i, x in enumerate(inputs[1:], 1)
        ]
        _, jacobian = Linearised(self)(*inputs)
        return [(cotangents[0][:, None] * jacobian).sum(axis=0), *others]


class Linearised(Op):
    """The results of an analytic function and their Jacobian, from a lane for each parameter."""

    __props__ = ("analytic",)

    def __init__(self, analytic: Analytic) -> None:
        self.analytic = analytic

    def make_node(self, *inputs: Variable) -> Apply:
        shape = (self.analytic.size, *inputs[0].type.shape)
        return Apply(self, list(inputs), [pt.tensor(shape=shape[:1]), pt.tensor(shape=shape)])

    def infer_shape(self, node: Apply, shapes: Sequence[Any]) -> list[Any]:
        [results] = self.analytic.infer_shape(node, shapes)
        return [results, (*results, *shapes[0])]

    def perform(self, node: Any, inputs: Sequence[np.ndarray], outputs: list[list[Any]]) -> None:
        x, *data = inputs
        with np.errstate(all="ignore"):
            found = self.analytic.function(x[:, None] + 1j * _STEP * np.eye(len(x)), *data)
            # The log of a negative number is no NaN here, but a large imaginary part.
            outputs[0][0] = np.where(abs(found[:, 0].imag) < 1e-9, found[:, 0].real, np.nan)
            outputs[1][0] = found.imag / _STEP


@register_specialize
@node_rewriter([Analytic])
def reuse_linearised_results(graph: FunctionGraph, node: Apply) -> list[Variable] | None:
    """A graph that has the Jacobian gets the results with it."""
    for other, _ in graph.clients[node.inputs[0]]:
        if other.op == Linearised(node.op) and other.inputs == node.inputs:
            return other.outputs[:1]
    return None


def _unbatched(x: np.ndarray, data: Sequence[np.ndarray]) -> list[np.ndarray]:
    return [each.reshape(each.shape[x.ndim - 1 :]) for each in data]


def _performed(op: Op, count: int, inputs: tuple[np.ndarray, ...]) -> Any:
    cells: list[list[Any]] = [[None] for _ in range(count)]
    op.perform(None, inputs, cells)
    results = tuple(np.array(cell[0], order="C") for cell in cells)
    return results[0] if count == 1 else results


@register_funcify_and_cache_key(Analytic)
@register_funcify_and_cache_key(Linearised)
def _call_from_numba(op: Op, node: Apply, **_: Any) -> tuple[Callable[..., Any], str]:
    kinds = [numba.types.Array(numba.float64, output.ndim, "C") for output in node.outputs]
    count = len(kinds)
    kind = kinds[0] if count == 1 else numba.types.Tuple(kinds)

    @numba_njit
    def call(*inputs: Any) -> Any:
        with numba.objmode(result=kind):
            result = _performed(op, count, inputs)
        return result

    # Without a key no graph around this node is kept on disk. What is kept holds only this
    # function's code, and finds the Python that it calls by name.
    source = inspect.getsource(_call_from_numba)
    return call, hashlib.sha256(source.encode() + pickle.dumps(op)).hexdigest()
