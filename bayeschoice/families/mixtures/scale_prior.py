"""The default prior of a component's standard deviation, which keeps it from collapsing."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
import pytensor.tensor as pt
from pymc.distributions.continuous import PositiveContinuous
from pymc.distributions.shape_utils import rv_size_is_none
from pytensor.link.numba.dispatch.random import numba_core_rv_funcify
from pytensor.tensor.random.op import RandomVariable

from bayeschoice.families.mixtures.components import Observations
from bayeschoice.priors.inspection import KINDS, Kind
from bayeschoice.trace import LIGHT

_WINDOW_SHARE, _LEAST_WINDOW = 0.1, 5


def _draw(rng: np.random.Generator, floor: Any, scale: Any) -> Any:
    return 1 / np.sqrt(rng.wald(1 / (floor * scale), 1 / scale**2))


class FlooredHalfNormalRV(RandomVariable):
    name = "floored_halfnormal"
    signature = "(),()->()"
    dtype = "floatX"
    _print_name = ("FlooredHalfNormal", "\\operatorname{FlooredHalfNormal}")

    @classmethod
    def rng_fn(cls, rng: np.random.Generator, floor: Any, scale: Any, size: Any) -> np.ndarray:
        return _draw(rng, floor if size is None else np.broadcast_to(floor, size), scale)


@numba_core_rv_funcify.register(FlooredHalfNormalRV)
def _numba_draw(op: FlooredHalfNormalRV, node: Any) -> Callable[..., float]:
    return numba.njit(_draw)


KINDS[FlooredHalfNormalRV.name] = Kind("floor scale", lambda *_: LIGHT)


class FlooredHalfNormal(PositiveContinuous):
    """The density sqrt(2 / pi) exp(-(x / scale - floor / x)^2 / 2) / scale.

    It is half-normal well above ``floor`` and vanishes below; 1 / x^2 is inverse Gaussian.
    """

    rv_op = FlooredHalfNormalRV()

    @classmethod
    def dist(cls, floor: float, scale: float, **options: Any) -> pt.TensorVariable:
        parameters = [pt.as_tensor(x, dtype="float64") for x in (floor, scale)]
        return super().dist(parameters, **options)

    def support_point(rv: Any, size: Any, floor: Any, scale: Any) -> pt.TensorVariable:
        typical = scale / 2 + pt.sqrt(floor * scale)
        return typical if rv_size_is_none(size) else pt.full(size, typical)

    def logp(value: Any, floor: Any, scale: Any) -> pt.TensorVariable:
        density = -((value / scale - floor / value) ** 2) / 2 - pt.log(scale * np.sqrt(np.pi / 2))
        return pt.switch(value > 0, density, -np.inf)


def resolution(data: Observations) -> float:
    """The finest detail that the data can show, in standard units.

    This is the shortest window that holds a tenth of them, and at least the rounding step d. A
    spike on m tied values gains nothing once floor^2 exceeds m d^2 / 12, and twice that is used.
    """
    step = float(np.median(np.diff(data.values)))
    ordered = np.repeat(data.values, data.counts)
    span = min(max(int(_WINDOW_SHARE * len(ordered)), _LEAST_WINDOW), len(ordered)) - 1
    window = float((ordered[span:] - ordered[:-span]).min())
    return max(min(window, 0.5), step * max(np.sqrt(data.counts.max() / 6), min(1, 0.5 / step)))
