"""A NumPy function as a node of a graph, with its gradient.

The function is analytic, so a tiny imaginary step gives its derivatives to machine precision:
there is no subtraction to lose digits in, and no second program to keep in step with the first.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numba
import numpy as np
import pytensor.tensor as pt
from pytensor.gradient import DisconnectedType, grad_not_implemented
from pytensor.graph import Apply, Op, Variable
from pytensor.link.numba.dispatch.basic import numba_njit, register_funcify_and_cache_key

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
        lanes = np.ascontiguousarray(x.reshape(np.prod(x.shape[:-1]), x.shape[-1]).T, float)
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
        return [Pullback(self.function)(cotangents[0], *inputs), *others]


class Pullback(Op):
    """A cotangent times the Jacobian of an analytic function, with a lane for each parameter."""

    __props__ = ("function",)

    def __init__(self, function: Callable[..., np.ndarray]) -> None:
        self.function = function

    def make_node(self, *inputs: Variable) -> Apply:
        return Apply(self, list(inputs), [inputs[1].type()])

    def infer_shape(self, node: Apply, shapes: Sequence[Any]) -> list[Any]:
        return [shapes[1]]

    def perform(self, node: Any, inputs: Sequence[np.ndarray], outputs: list[list[Any]]) -> None:
        cotangent, x, *data = inputs
        with np.errstate(all="ignore"):
            results = self.function(x[:, None] + 1j * _STEP * np.eye(len(x)), *data)
            outputs[0][0] = cotangent @ results.imag / _STEP


def _unbatched(x: np.ndarray, data: Sequence[np.ndarray]) -> list[np.ndarray]:
    return [each.reshape(each.shape[x.ndim - 1 :]) for each in data]


@register_funcify_and_cache_key(Analytic)
@register_funcify_and_cache_key(Pullback)
def _call_from_numba(op: Op, node: Apply, **_: Any) -> tuple[Callable[..., Any], None]:
    kind = numba.types.Array(numba.float64, 1, "C")

    def perform(inputs: tuple[np.ndarray, ...]) -> np.ndarray:
        cell: list[Any] = [None]
        op.perform(None, inputs, [cell])
        return np.ascontiguousarray(cell[0])

    @numba_njit
    def call(*inputs: Any) -> np.ndarray:
        with numba.objmode(result=kind):
            result = perform(inputs)
        return result

    return call, None  # no disk cache: the key would not cover the Python code
