"""The NumPy function behind each node of a graph.

``Op.perform`` serves any node. The common ones skip its checks and copies, and a few skip its
Python loop over elements or matrices.
"""

import operator
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np
import pytensor.scalar as ps
from pytensor.graph import Apply
from pytensor.tensor.basic import Join
from pytensor.tensor.blockwise import Blockwise
from pytensor.tensor.elemwise import CAReduce, DimShuffle, Elemwise
from pytensor.tensor.linalg.decomposition.cholesky import Cholesky
from pytensor.tensor.linalg.solvers.triangular import SolveTriangular
from pytensor.tensor.utils import import_func_from_string

type Kernel = Callable[..., Any]


def kernel_of(node: Apply) -> Kernel:
    """A function from the node's input values to its output, or to a list if it has several."""
    return _array_kernel(node) or _performing(node)


def loops_over_batch(node: Apply) -> bool:
    """Whether the node makes a Python call for each point of a batch."""
    op = node.op
    if not isinstance(op, Blockwise) or _array_kernel(node):
        return False
    return not (op.gufunc_spec or getattr(op.core_op, "gufunc_spec", None))


def _array_kernel(node: Apply) -> Kernel | None:
    op = node.op
    if isinstance(op, Elemwise):
        return _elementwise(node)
    if isinstance(op, DimShuffle):
        axes = (*op.shuffle, *op.drop)
        index = [None if axis == "x" else slice(None) for axis in op.new_order]
        where = (*index, *[0] * len(op.drop), ...)
        return lambda x: x.transpose(axes)[where]
    if isinstance(op, CAReduce) and isinstance(op.ufunc, np.ufunc) and op.ufunc.ntypes > 1:
        return partial(op.ufunc.reduce, axis=op.axis, dtype=node.outputs[0].dtype)
    if isinstance(op, Blockwise):
        core = op.core_op
        if isinstance(core, Join):
            return partial(_join, op.batch_ndim(node), core.axis)
        if isinstance(core, Cholesky) and core.lower:
            return _cholesky
        if isinstance(core, SolveTriangular) and core.lower and not core.unit_diagonal:
            if core.b_ndim == 2:
                return _solve_lower
            return lambda factor, b: _solve_lower(factor, b[..., None])[..., 0]
        return getattr(core, "batched", None)
    return None


def _elementwise(node: Apply) -> Kernel | None:
    scalar, dtype = node.op.scalar_op, node.outputs[0].dtype
    if isinstance(scalar, ps.Cast):
        return lambda x: x.astype(dtype)
    if isinstance(scalar, ps.Switch):
        return lambda test, yes, no: np.asarray(np.where(test, yes, no), dtype)
    given = {x.dtype for x in node.inputs}
    if not (given == {dtype} or dtype == "bool" or (dtype == "float64" and dtype in given)):
        return None  # NumPy would promote differently
    if type(scalar) in _WITHOUT_UFUNC:
        return _WITHOUT_UFUNC[type(scalar)]
    if not (spec := getattr(scalar, "nfunc_spec", None)):
        return None
    function = import_func_from_string(spec[0])
    return function if len(node.inputs) == spec[1] else lambda *terms: reduce(function, terms)


def _performing(node: Apply) -> Kernel:
    op, count = node.op, len(node.outputs)
    op.prepare_node(node, None, None, "py")
    unwrap = operator.itemgetter(0)

    def perform(*values: Any) -> Any:
        cells: list[list[Any]] = [[None] for _ in range(count)]
        op.perform(node, [np.asarray(v) if isinstance(v, np.generic) else v for v in values], cells)
        return cells[0][0] if count == 1 else list(map(unwrap, cells))

    return perform


def _softplus(x: np.ndarray) -> np.ndarray:
    return np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x)))


def _log1mexp(x: np.ndarray) -> np.ndarray:
    return np.where(x < -np.log(2), np.log1p(-np.exp(x)), np.log(-np.expm1(x)))


def _second(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.broadcast_to(second, np.broadcast_shapes(first.shape, second.shape))


_WITHOUT_UFUNC: dict[type, Kernel] = {
    ps.Softplus: _softplus,
    ps.Log1mexp: _log1mexp,
    ps.Second: _second,
    ps.Identity: lambda x: x,
    ps.Clip: np.clip,
}


def _join(batch_ndim: int, axis: int, *parts: np.ndarray) -> np.ndarray:
    batch = np.broadcast_shapes(*(part.shape[:batch_ndim] for part in parts))
    spread = [np.broadcast_to(part, batch + part.shape[batch_ndim:]) for part in parts]
    return np.concatenate(spread, axis=batch_ndim + axis)


def _cholesky(matrix: np.ndarray) -> np.ndarray:
    """Column by column across the batch: NaN for a bad matrix, where NumPy would raise for all."""
    factor = np.zeros(matrix.shape)
    for j in range(matrix.shape[-1]):
        known = np.einsum("...ik,...k->...i", factor[..., j:, :j], factor[..., j, :j])
        column = matrix[..., j:, j] - known
        factor[..., j:, j] = column / np.sqrt(column[..., :1])
    return factor


def _solve_lower(factor: np.ndarray, b: np.ndarray) -> np.ndarray:
    solution = np.empty(np.broadcast_shapes(factor.shape[:-2], b.shape[:-2]) + b.shape[-2:])
    for i in range(b.shape[-2]):
        known = np.einsum("...k,...kj->...j", factor[..., i, :i], solution[..., :i, :])
        solution[..., i, :] = (b[..., i, :] - known) / factor[..., i, i, None]
    return solution
