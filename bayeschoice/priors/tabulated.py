"""A prior whose log density is computed numerically, and kept as a fine table."""

import math
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pytensor.tensor as pt
from pymc.distributions.distribution import SymbolicRandomVariable, _support_point
from pymc.distributions.shape_utils import rv_size_is_none
from pymc.distributions.transforms import _default_transform
from pymc.logprob.abstract import _logprob
from pytensor.graph import Variable
from pytensor.raise_op import CheckAndRaise
from pytensor.tensor.random.utils import normalize_size_param
from scipy import special

from bayeschoice.priors.variables import Box

_CELLS = 2**15
#: The table covers this much of the line on each side of its focus.
_REACH = 30.0
#: A log density that falls more slowly than this along the line has infinite mass.
_LEVEL = 1e-3


class Line(NamedTuple):
    """An interval stretched to the whole line, t, on which a power law's log density is straight.

    The knots are closest, a fraction of ``width`` apart, around t = ``focus``. ``origin`` and
    ``unit`` standardise an interval that has no ends.
    """

    lower: float
    upper: float
    focus: float = 0.0
    width: float = 1.0
    origin: float = 0.0
    unit: float = 1.0

    @property
    def reach(self) -> float:
        return math.asinh(_REACH / self.width)

    def knots(self) -> np.ndarray:
        return self.focus + self.width * np.sinh(np.linspace(-1, 1, _CELLS + 1) * self.reach)

    def stretch(self, x: Any, maths: Any = np) -> tuple[Any, Any]:
        """t at x, and log dt/dx. ``maths`` is NumPy or ``pytensor.tensor``."""
        if math.isinf(self.lower) and math.isinf(self.upper):
            z = (x - self.origin) / self.unit
            return maths.arcsinh(z), -maths.log1p(z**2) / 2 - math.log(self.unit)
        below = maths.log(x - self.lower) if math.isfinite(self.lower) else 0.0
        above = maths.log(self.upper - x) if math.isfinite(self.upper) else 0.0
        length = self.upper - self.lower
        return below - above, (math.log(length) if math.isfinite(length) else 0) - below - above

    def shrink(self, t: Any, maths: Any = np) -> Any:
        if math.isinf(self.lower) and math.isinf(self.upper):
            return self.origin + self.unit * maths.sinh(t)
        if math.isinf(self.upper):
            return self.lower + maths.exp(t)
        if math.isinf(self.lower):
            return self.upper - maths.exp(-t)
        return self.lower + (self.upper - self.lower) / (1 + maths.exp(-t))


def line_for(support: Any) -> Line:
    ends = np.array(support)
    if ends.shape != (2,) or ends.dtype.kind not in "iuf" or not ends[0] < ends[1]:
        raise ValueError(
            f"support must be (lower, upper), such as (0, 1) or (0, np.inf), not {support!r}."
        )
    return Line(float(ends[0]), float(ends[1]))


class Table:
    """The log density of t at the knots. It is straight between them and beyond the last ones."""

    def __init__(self, line: Line, heights: np.ndarray, label: str) -> None:
        self.line, self.label, self.knots = line, label, line.knots()
        self.slopes = np.diff(heights) / np.diff(self.knots)
        self.proper = bool(self.slopes[0] > _LEVEL and self.slopes[-1] < -_LEVEL)
        self.heights = heights
        if self.proper:
            self.heights = heights - special.logsumexp(self._log_masses())

    def _log_masses(self) -> np.ndarray:
        heights, widths = self.heights, np.diff(self.knots)
        fall = special.exprel(-np.abs(np.diff(heights)))
        masses = np.maximum(heights[1:], heights[:-1]) + np.log(widths * fall)
        beyond = heights[[0, -1]] - np.log(np.abs(self.slopes[[0, -1]]))
        masses[[0, -1]] = np.logaddexp(masses[[0, -1]], beyond)
        return masses

    @cached_property
    def levels(self) -> np.ndarray:
        """The distribution function at the knots."""
        if not self.proper:
            return np.linspace(0, 1, _CELLS + 1)
        levels = np.cumsum(np.exp(self._log_masses()))
        return np.r_[0, levels / levels[-1]]

    def distribution(self, size: Any = None, rng: Any = None) -> Variable:
        size = normalize_size_param(size)
        rng = pt.random.shared_rng(seed=None) if rng is None else rng
        next_rng, level = pt.random.uniform(size=size, rng=rng, return_next_rng=True)
        levels, knots = pt.as_tensor(self.levels), pt.as_tensor(self.knots)
        cell = pt.searchsorted(levels, level.ravel(), side="right").reshape(level.shape) - 1
        share = (level - levels[cell]) / (levels[cell + 1] - levels[cell])
        draws = self.line.shrink(knots[cell] + share * (knots[cell + 1] - knots[cell]), pt)
        if not self.proper:
            message = "This prior is improper, so nothing can be drawn from it."
            draws = CheckAndRaise(ValueError, message)(draws, pt.all(level < 0))
        draws = pt.specify_shape(draws, level.type.shape)
        op = TabulatedRV(inputs=[rng, size], outputs=[next_rng, draws])
        op.table, op.improper, op._print_name = self, not self.proper, (self.label, self.label)
        op.power = 1 - float(self.slopes[0])
        return op(rng, size)


class TabulatedRV(SymbolicRandomVariable):
    name = "tabulated"
    extended_signature = "[rng],[size]->[rng],()"
    table: Table
    # Improper tables all have the same inner graph, so that graph must not decide equality.
    __eq__, __hash__ = object.__eq__, object.__hash__

    def rv_op(self, *, size: Any = None, rng: Any = None) -> Variable:
        return self.table.distribution(size, rng)


@_logprob.register(TabulatedRV)
def _logp(op: TabulatedRV, values: Any, *inputs: Any, **_: Any) -> Variable:
    (value,), table, line = values, op.table, op.table.line
    inside = (value > line.lower) & (value < line.upper)
    t, log_slope = line.stretch(pt.where(inside, value, line.shrink(line.focus)), pt)
    position = (pt.arcsinh((t - line.focus) / line.width) / line.reach + 1) * _CELLS / 2
    cell = pt.clip(position, 0, _CELLS - 1).astype("int64")
    height, slope, knot = (
        pt.as_tensor(x)[cell] for x in (table.heights, table.slopes, table.knots)
    )
    return pt.where(inside, height + slope * (t - knot) + log_slope, -np.inf)


@_support_point.register(TabulatedRV)
def _median(op: TabulatedRV, rv: Any, rng: Any, size: Any) -> Variable:
    median = op.table.line.shrink(np.interp(0.5, op.table.levels, op.table.knots))
    return pt.full(() if rv_size_is_none(size) else size, median)


@_default_transform.register(TabulatedRV)
def _transform(op: TabulatedRV, rv: Any) -> Box | None:
    lower, upper = map(np.array, op.table.line[:2])
    return Box(lower, upper, 0) if np.isfinite([lower, upper]).any() else None
