"""Run a graph node by node, with no rewriting and no compilation."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from pytensor.compile.builders import OpFromGraph
from pytensor.compile.rewriting import inline_ofg_node
from pytensor.compile.sharedvalue import SharedVariable
from pytensor.graph import Apply, Constant, Variable
from pytensor.graph.traversal import toposort
from pytensor.tensor.random.type import RandomType

from bayeschoice.graphs.kernels import Kernel, kernel_of


class Tape:
    """The steps that compute ``outputs`` from ``inputs``, constants and shared variables."""

    def __init__(self, inputs: Sequence[Variable], outputs: Sequence[Variable]) -> None:
        self._slot = {variable: i for i, variable in enumerate(inputs)}
        self._initial: list[Any] = [None] * len(inputs)
        self._shared: list[tuple[int, SharedVariable]] = []
        self.nodes: list[Apply] = []
        self._record(outputs)
        self._outputs = [self._slot_of(output) for output in outputs]
        self._steps: list[tuple[Kernel, list[int], list[int], list[int]]] = []
        needed = set(self._outputs)
        for node in reversed(self.nodes):
            reads = [self._slot[x] for x in node.inputs]
            writes = [self._slot[x] for x in node.outputs]
            self._steps.append((kernel_of(node), reads, writes, list(set(reads) - needed)))
            needed.update(reads)
        self._steps.reverse()

    def _record(self, outputs: Sequence[Variable]) -> None:
        for node in list(toposort(outputs, blockers=list(self._slot))):
            if isinstance(node.op, OpFromGraph):  # its own perform would compile
                inner = inline_ofg_node(node)
                self._record(inner)
                self._slot.update(zip(node.outputs, map(self._slot_of, inner), strict=True))
                continue
            for variable in node.inputs:
                self._slot_of(variable)
            for variable in node.outputs:
                self._slot[variable] = len(self._initial)
                self._initial.append(None)
            self.nodes.append(node)

    def _slot_of(self, variable: Variable) -> int:
        if variable not in self._slot:
            self._slot[variable] = len(self._initial)
            if isinstance(variable, SharedVariable):
                self._shared.append((len(self._initial), variable))
            elif not isinstance(variable, Constant):
                raise ValueError(f"The graph needs a value for {variable}.")
            self._initial.append(getattr(variable, "data", None))
        return self._slot[variable]

    def __call__(
        self,
        *values: Any,
        rng: np.random.Generator | None = None,
        watch: Callable[[Apply, list[Any], Any], None] | None = None,
    ) -> list[Any]:
        """The outputs. ``rng`` feeds random nodes; ``watch`` sees each node's inputs and result."""
        memory = self._initial.copy()
        memory[: len(values)] = values
        for slot, variable in self._shared:
            random = rng is not None and isinstance(variable.type, RandomType)
            memory[slot] = rng.spawn(1)[0] if random and rng else variable.get_value(borrow=True)
        with np.errstate(all="ignore"):
            for node, (kernel, reads, writes, spent) in zip(self.nodes, self._steps, strict=True):
                arguments = [memory[i] for i in reads]
                result = kernel(*arguments)
                if watch:
                    watch(node, arguments, result)
                for i in spent:
                    memory[i] = None
                if len(writes) == 1:
                    memory[writes[0]] = result
                else:
                    for i, value in zip(writes, result, strict=True):
                        memory[i] = value
        return [memory[i] for i in self._outputs]


def value_of(variable: Variable) -> np.ndarray:
    """The value of a graph of constants and data."""
    return np.asarray(
        variable.data if isinstance(variable, Constant) else Tape([], [variable])()[0]
    )
