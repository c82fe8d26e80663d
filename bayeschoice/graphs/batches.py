"""Evaluate a graph at many points a call."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pymc.logprob.utils import local_check_parameter_to_ninf_switch
from pytensor.compile.builders import OpFromGraph
from pytensor.compile.rewriting import inline_ofg_expansion, inline_ofg_node
from pytensor.graph import Apply, Variable, rewrite_graph, vectorize_graph
from pytensor.graph.rewriting.basic import in2out, node_rewriter
from pytensor.graph.traversal import toposort
from pytensor.scan.op import Scan
from pytensor.tensor.basic import Join, MakeVector

from bayeschoice.graphs.kernels import loops_over_batch
from bayeschoice.graphs.tape import Tape

#: Elements in the largest array of one chunk: about what the processor's cache holds.
CHUNK_ELEMENTS = 2**16
#: A Python call per point, in the unit of cost: one arithmetic operation on one element.
LOOP_COST = 5_000


class UnbatchableError(Exception):
    """The graph has a part that only a compiled function can run."""


class Program:
    """A graph prepared for batches of ``varying``, with one value for each of ``fixed``."""

    def __init__(
        self, varying: Sequence[Variable], fixed: Sequence[Variable], outputs: Sequence[Variable]
    ) -> None:
        batched = [pt.tensor(dtype=x.dtype, shape=(None, *x.type.shape)) for x in varying]
        stable = _stabilised(outputs)
        if any(isinstance(node.op, Scan) for node in toposort(stable)):
            raise UnbatchableError("the graph has a scan")
        try:
            results = vectorize_graph(stable, dict(zip(varying, batched, strict=True)))
        except NotImplementedError as error:
            raise UnbatchableError(str(error)) from error
        self.core_ndims = [output.ndim for output in outputs]

        # What does not depend on the batch is computed once for each set of data.
        dependent, hoisted = set(batched), dict.fromkeys(fixed)
        for node in toposort(results):
            if dependent.intersection(node.inputs):
                dependent.update(node.outputs)
                hoisted.update((x, None) for x in node.inputs if x not in dependent)
        self.once = Tape(fixed, list(hoisted))
        self.each = Tape([*batched, *hoisted], results)
        self.looping = {node for node in self.each.nodes if loops_over_batch(node)}


def _stabilised(outputs: Sequence[Variable]) -> list[Variable]:
    """One bad point must give -inf, not raise for the batch, and extreme points must be exact."""
    local = in2out(inline_ofg_expansion, local_check_parameter_to_ninf_switch)
    outputs = rewrite_graph(list(outputs), include=(), custom_rewrite=local, clone=True)
    outputs = rewrite_graph(outputs, include=("canonicalize", "stabilize"))
    # Stable forms such as logsumexp are inner graphs, which would run one point at a time.
    return rewrite_graph(outputs, include=(), custom_rewrite=in2out(_inline, _join_scalars))


@node_rewriter([OpFromGraph])
def _inline(fgraph: Any, node: Apply) -> list[Variable]:
    return inline_ofg_node(node)


@node_rewriter([MakeVector])
def _join_scalars(fgraph: Any, node: Apply) -> list[Variable] | None:
    """Vectorised as it is, a stack of n scalars would take n^2 nodes to broadcast."""
    if node.op.dtype != "float64" or len(node.inputs) < 3:
        return None
    return [Join(0)(*(x.astype("float64")[None] for x in node.inputs))]


class BatchFunction:
    """A program with its data. It works through a batch in chunks of bounded memory.

    Attributes
    ----------
    cost
        Operations for one point, known after the first call. It depends on sizes alone.
    """

    def __init__(self, program: Program, fixed: Sequence[Any]) -> None:
        self._program = program
        self._hoisted = program.once(*fixed)
        self._chunk = 0
        self.cost = 0.0

    def __call__(self, count: int, *batches: np.ndarray) -> list[np.ndarray]:
        """The outputs at ``count`` points, each with a leading axis of that length."""
        if not self._chunk:
            self._measure([batch[:1] for batch in batches])
        results: list[np.ndarray] = []
        for start in range(0, count, self._chunk):
            rows = slice(start, start + self._chunk)
            parts = self._program.each(*(batch[rows] for batch in batches), *self._hoisted)
            if not results:
                results = [
                    np.empty((count, *part.shape[part.ndim - ndim :]), part.dtype)
                    for part, ndim in zip(parts, self._program.core_ndims, strict=True)
                ]
            for result, part in zip(results, parts, strict=True):
                result[rows] = part
        return results

    def _measure(self, point: list[np.ndarray]) -> None:
        widest, interruptible = 1, 0.0

        def watch(node: Apply, arguments: list[Any], result: Any) -> None:
            nonlocal widest, interruptible
            size = np.size(result[0] if len(node.outputs) > 1 else result)
            widest = max(widest, size)
            self.cost += size + LOOP_COST * (node in self._program.looping)
            if hasattr(op := getattr(node.op, "core_op", node.op), "cost"):
                self.cost += (own := op.cost(*arguments))
                interruptible += own * getattr(op, "calls_python", False)

        self._program.each(*point, *self._hoisted, watch=watch)
        # Chunks stay long enough to outweigh the Python call for each node, and short enough
        # that a costly one still answers Ctrl-C.
        chunk = max(CHUNK_ELEMENTS // widest, min(16, 16 * CHUNK_ELEMENTS // widest))
        self._chunk = max(1, min(chunk, int(2e8 / (self.cost - interruptible + 1))))
