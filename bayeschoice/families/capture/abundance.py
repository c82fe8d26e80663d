"""The size N of a closed population: its improper priors, and sums over its posterior."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pymc.distributions.distribution import _support_point, support_point
from pymc.logprob.abstract import _logprob
from pytensor.graph import Variable
from pytensor.tensor.random.op import RandomVariable
from scipy.special import gammaln, logsumexp

from bayeschoice.graphs.tape import value_of
from bayeschoice.priors import inspection

#: The largest N that a trace can hold.
LARGEST = 2**62
#: A run of integers is split while its share of the mass, times its change in log mass, is more.
_ROUGHNESS = 1e-7
_BEYOND_LARGEST = 1e-6


class IntegerPowerRV(RandomVariable):
    """The improper mass N^-a on 1, 2, ..."""

    name = "power"
    signature = "()->()"
    dtype = "int64"
    improper = True
    _print_name = ("Power", "\\operatorname{Power}")

    @classmethod
    def rng_fn(cls, rng: np.random.Generator, exponent: Any, size: Any) -> np.ndarray:
        raise ValueError("The prior on N is improper, so nothing can be drawn from it.")


@_logprob.register(IntegerPowerRV)
def _power_logp(op: Any, values: Any, rng: Any, size: Any, exponent: Any, **_: Any) -> Any:
    return pt.switch(values[0] > 0, -exponent * pt.log(values[0]), -np.inf)


@_support_point.register(IntegerPowerRV)
def _power_point(op: Any, rv: Any, *_: Any) -> Any:
    return pt.ones((), "int64")


def integer_power(exponent: float) -> Variable:
    rng = pt.random.shared_rng(seed=None)
    return IntegerPowerRV()(np.float64(exponent), rng=rng, return_next_rng=True)[1]


def on_integers(prior: Any) -> Any:
    """A flat or power prior as the same function of an integer. Other priors stay as they are."""
    scalar = inspection.is_distribution(prior) and prior.ndim == 0
    if scalar and inspection.kind_of(prior) in ("flat", "half_flat", "power"):
        return integer_power(float(inspection.parameters_of(prior).get("a", 0)))
    return prior


class _StartsAt:
    start: int


@_support_point.register(_StartsAt)
def _own_point(op: _StartsAt, rv: Any, *_: Any) -> Any:
    return pt.constant(op.start, dtype="int64")


@cache
def _with_start(kind: type) -> type:
    return type(kind.__name__, (_StartsAt, kind), {})


def start_at(variable: Variable, start: int) -> None:
    """Make PyMC's samplers begin at a possible N. ``initval=`` would break its other tools."""
    kind: type = type(variable.owner.op)
    op: Any = object.__new__(_with_start(kind))
    vars(op).update(vars(variable.owner.op), start=start)
    variable.owner.op = op


def centre_of(prior: Variable) -> int:
    return int(value_of(support_point(prior)))


def log_rising(x: np.ndarray, k: float) -> np.ndarray:
    """log x (x + 1) ... (x + k - 1), without the cancellation of two log gammas at large x."""
    y = np.maximum(x, 1e4)
    stirling = (y - 0.5) * np.log1p(k / y) + k * (np.log(y + k) - 1) - k / (12 * y * (y + k))
    return np.where(x > 1e4, stirling, gammaln(x + k) - gammaln(x))


@dataclass(frozen=True)
class IntegerLaw:
    """A distribution on runs of ``widths`` integers, each so short that its mass is level."""

    starts: np.ndarray
    widths: np.ndarray
    shares: np.ndarray
    log_total: float

    @classmethod
    def of(
        cls, log_mass: Callable[[np.ndarray], np.ndarray], least: int, landmark: int
    ) -> "IntegerLaw":
        """Sum from ``least`` upwards. ``landmark`` lies where a narrow prior has its mass."""
        reach = np.geomspace(1, LARGEST - least, 900).astype(np.int64)
        edges = np.unique(np.r_[least, least + reach, max(landmark, least)])
        starts, widths = edges[:-1], np.diff(edges)
        while True:
            spots = starts + np.array([0 * widths, (widths - 1) // 2, widths // 2, widths - 1])
            heights = log_mass(spots.ravel()).reshape(spots.shape)
            top = heights.max(axis=0) + np.log(widths)
            if not np.isfinite(top.max()):
                raise ValueError(
                    f"The priors rule out these data: N must be able to reach the {least:,} "
                    "animals seen. Raise its upper bound."
                )
            with np.errstate(invalid="ignore"):
                change = np.fmin(np.ptp(heights, axis=0), 1)
            rough = (np.exp(top - logsumexp(top)) * change > _ROUGHNESS) & (widths > 1)
            if not rough.any():
                break
            cuts = starts[rough] + (np.arange(1, 8)[:, None] / 8 * widths[rough]).astype(np.int64)
            edges = np.union1d(edges, cuts)
            starts, widths = edges[:-1], np.diff(edges)
        masses = logsumexp(heights[1:3], axis=0) + np.log(widths / 2)
        total = float(logsumexp(masses))
        shares = np.exp(masses - total)
        if shares[starts > LARGEST // 8].sum() > _BEYOND_LARGEST:
            raise ValueError(
                f"The posterior of N is so nearly improper that it reaches past {LARGEST:.1e}. "
                "Give N a proper prior, such as pm.DiscreteUniform.dist(1, 10_000)."
            )
        return cls(starts, widths, shares, total)

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """One draw from each of ``count`` equally likely slices, in random order."""
        levels = (rng.permutation(count) + rng.random(count)) / count
        cumulative = np.cumsum(self.shares)
        run = np.searchsorted(cumulative, levels * cumulative[-1])
        return self.starts[run] + rng.integers(self.widths[run])
