"""Parts from which families build their graphs."""

from collections.abc import Callable
from functools import cache, lru_cache, wraps
from typing import Any

import numba
import numpy as np
import pytensor.tensor as pt
from pymc.logprob.transforms import Transform
from pytensor.compile.builders import OpFromGraph
from pytensor.graph import Apply, Variable
from pytensor.link.numba.dispatch.random import numba_core_rv_funcify
from pytensor.tensor.random.op import RandomVariable


def subgraph(build: Callable[..., Variable]) -> Callable[..., Variable]:
    """Make a function of tensors a single node, built once for each set of input types.

    Writing a graph costs about 0.2 ms a node, which a recursion soon makes the slowest part of a
    fit. Keyword arguments are plain hashable values, and part of the structure.
    """

    @lru_cache(maxsize=64)
    def op_for(types: tuple[pt.TensorType, ...], **options: Any) -> OpFromGraph:
        inputs = [kind() for kind in types]
        output = build(*inputs, **options)
        return OpFromGraph(
            inputs, [output], inline=True, name=build.__name__, on_unused_input="ignore"
        )

    @wraps(build)
    def apply(*arguments: Any, **options: Any) -> Variable:
        tensors = [pt.as_tensor(argument) for argument in arguments]
        return op_for(tuple(x.type for x in tensors), **options)(*tensors)

    return apply


@cache
def compiled(kernel: Callable[..., Any]) -> Callable[..., Any]:
    """A function of scalar loops, which Numba compiles at its first call and keeps on disk."""
    options: dict[str, Any] = {"error_model": "numpy", "fastmath": {"contract", "reassoc"}}
    options |= {"nogil": True, "no_cfunc_wrapper": True}
    try:
        return numba.njit(kernel, cache=True, **options)
    except RuntimeError:  # Numba found no folder that it may write to
        return numba.njit(kernel, **options)


class NonCentred(Transform):
    """Sample a normal variable as its standard score, which removes a hierarchy's funnel."""

    name = "noncentred"
    ndim_supp = 0

    def forward(self, value: Variable, *inputs: Variable) -> Variable:
        *_, mean, sd = inputs
        return (value - mean) / sd

    def backward(self, value: Variable, *inputs: Variable) -> Variable:
        *_, mean, sd = inputs
        return mean + sd * value

    def log_jac_det(self, value: Variable, *inputs: Variable) -> Variable:
        return pt.zeros_like(value) + pt.log(inputs[-1])


class SimulatedVariable(RandomVariable):
    """A random vector or matrix that NumPy code draws, also inside PyMC's compiled samplers.

    A subclass sets ``name``, ``signature`` and ``dtype``, writes ``simulate``, and registers its
    density with ``pymc.logprob.abstract._logprob``.
    """

    def simulate(self, rng: np.random.Generator, *parameters: np.ndarray) -> np.ndarray:
        """One draw, at one value of the parameters."""
        raise TypeError(f"{self.name} cannot be simulated.")

    def rng_fn(self, rng: np.random.Generator, *arguments: Any) -> np.ndarray:
        *parameters, size = arguments
        pairs = list(zip(parameters, self.ndims_params, strict=True))
        batch = size or np.broadcast_shapes(*(p.shape[: p.ndim - n] for p, n in pairs))
        spread = [np.broadcast_to(p, (*batch, *p.shape[p.ndim - n :])) for p, n in pairs]
        draws = np.array([self.simulate(rng, *(p[i] for p in spread)) for i in np.ndindex(*batch)])
        return draws.reshape(*batch, *draws.shape[1:])


@numba_core_rv_funcify.register(SimulatedVariable)
def _numba_draw(op: SimulatedVariable, node: Apply) -> tuple[Callable[..., Any], None]:
    kind = numba.types.Array(numba.from_dtype(np.dtype(op.dtype)), op.ndim_supp, "C")

    def simulate(seed: np.int64, parameters: tuple[Any, ...]) -> np.ndarray:
        drawn = op.simulate(np.random.default_rng(seed), *map(np.asarray, parameters))
        return np.ascontiguousarray(drawn, op.dtype)

    @numba.njit
    def draw(rng: np.random.Generator, *parameters: Any) -> np.ndarray:
        seed = rng.integers(0, 2**62)
        with numba.objmode(drawn=kind):
            drawn = simulate(seed, parameters)
        return drawn

    return draw, None  # no disk cache: the key would not cover the Python code
