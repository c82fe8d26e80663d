"""Tell a graph's structure from its data, so that work on the structure is done once."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from types import FunctionType
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pymc.distributions.continuous import InterpolatedRV
from pymc.distributions.custom import CustomDistRV, CustomSymbolicDistRV
from pymc.logprob.transforms import Transform
from pytensor.compile.sharedvalue import SharedVariable
from pytensor.graph import Constant, Variable
from pytensor.graph.traversal import toposort

#: Rewrites and PyMC's densities look for these values, so they count as structure.
_SPECIAL = frozenset({0.0, 0.5, -0.5, 1.0, -1.0, 2.0, -2.0, np.inf, -np.inf})
#: Integer vectors up to this length may be shapes, axes or split points.
_SHAPE_LENGTH = 8
_KEPT_STRUCTURES = 128


class Structure:
    """The graph above ``outputs``, as far as ``inputs``.

    Attributes
    ----------
    key
        Equal for graphs that differ only in ``data``.
    data
        The values of the constants and shared variables that are not part of the structure.
    """

    def __init__(self, outputs: Sequence[Variable], inputs: Sequence[Variable] = ()) -> None:
        self._inputs = inputs
        self._nodes = list(toposort(outputs, blockers=inputs))
        self._number = {variable: i for i, variable in enumerate(inputs)}
        self._lifted: list[Variable] = []
        self._literal: set[Variable] = set()
        self._frozen: dict[Variable, np.ndarray] = {}
        self._parts: list[Hashable] = [variable.type for variable in inputs]
        self.data: list[np.ndarray] = []
        for node in self._nodes:
            # A user's own density may read Python state that no key can see.
            custom = isinstance(node.op, CustomDistRV | CustomSymbolicDistRV)
            if isinstance(node.op, InterpolatedRV):  # its density reads the values of its inputs
                self._literal.update(node.inputs)
            wiring = tuple(map(self._number_of, node.inputs))
            self._parts.append((object() if custom else node.op, wiring))
            for variable in node.outputs:
                self._number[variable] = len(self._number)
        results = tuple(map(self._number_of, outputs))
        self.key: Hashable = (*self._parts, results)

    def _number_of(self, variable: Variable) -> int:
        if variable not in self._number:
            self._number[variable] = len(self._number)
            self._parts.append((variable.type, self._leaf(variable)))
        return self._number[variable]

    def _leaf(self, variable: Variable) -> Hashable:
        shared = isinstance(variable, SharedVariable)
        if not isinstance(variable.type, pt.TensorType):
            if isinstance(variable.type, pt.random.type.RandomType):
                return None
            return variable.signature() if isinstance(variable, Constant) else variable
        value = variable.get_value(borrow=True) if shared else variable.data
        if value.dtype.kind == "f":
            structural = not shared and value.size == 1 and value.item() in _SPECIAL
        else:
            structural = value.ndim <= (not shared) and value.size <= _SHAPE_LENGTH
        if not structural and variable not in self._literal:
            self._lifted.append(variable)
            self.data.append(value)
            return None
        if shared:  # the length of a dimension
            self._frozen[variable] = value
        return value.tobytes()

    def clone(self) -> tuple[dict[Variable, Variable], list[Variable]]:
        """A copy free of data: the map from old variables to new, and the inputs for ``data``."""
        copies = {variable: variable.type() for variable in (*self._inputs, *self._lifted)}
        copies |= {variable: pt.constant(value) for variable, value in self._frozen.items()}
        for node in self._nodes:
            inputs = [copies.get(variable, variable) for variable in node.inputs]
            copy = node.clone_with_new_inputs(inputs)
            copies.update(zip(node.outputs, copy.outputs, strict=True))
        unchanged = {variable: variable for variable in self._number}
        return unchanged | copies, [copies[variable] for variable in self._lifted]


def fingerprint(thing: Any) -> Hashable:
    """A key for a transform or a function that is the same each time a model is built."""
    if isinstance(thing, Transform):
        return fingerprint((type(thing), vars(thing)))
    if isinstance(thing, partial):
        return fingerprint((thing.func, thing.args, thing.keywords))
    if isinstance(thing, FunctionType):
        cells = [cell.cell_contents for cell in thing.__closure__ or ()]
        return thing.__code__, fingerprint((cells, thing.__defaults__))
    if isinstance(thing, dict):
        return fingerprint(list(thing.items()))
    if isinstance(thing, list | tuple):
        return tuple(map(fingerprint, thing))
    if isinstance(thing, np.ndarray):
        return thing.dtype.str, thing.shape, thing.tobytes()
    return thing if isinstance(thing, Hashable) else object()


_kept: OrderedDict[Hashable, Any] = OrderedDict()
_lock = threading.RLock()


def remembered[T](key: Hashable, build: Callable[[], T]) -> T:
    """What ``build`` returned for this key, if it is among the recent ones."""
    with _lock:
        found = _kept.pop(key, None)
        _kept[key] = found = build() if found is None else found
        if len(_kept) > _KEPT_STRUCTURES:
            _kept.popitem(last=False)
        return found
