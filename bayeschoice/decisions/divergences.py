"""Distances between two members of a one-parameter family, for the intrinsic losses."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import rel_entr

from .draws import Batch

type Distance = Callable[[np.ndarray, np.ndarray], np.ndarray]


class Family(NamedTuple):
    """For one observation: E_theta log(f_theta / f_d), and log of the integral of their root."""

    entropy: Distance
    log_affinity: Distance
    lower: float
    upper: float
    #: Whether the mean of an observation is linear in 1 / theta, not in theta.
    reciprocal: bool = False
    #: Far out, the entropy grows as this power of theta.
    growth: float = 1


def _bernoulli_entropy(theta: np.ndarray, d: np.ndarray) -> np.ndarray:
    return rel_entr(theta, d) + rel_entr(1 - theta, 1 - d)


def _scale_entropy(ratio: np.ndarray) -> np.ndarray:
    return ratio - 1 - np.log(ratio)


def _scale_affinity(theta: np.ndarray, d: np.ndarray) -> np.ndarray:
    return -np.log1p((np.sqrt(theta) - np.sqrt(d)) ** 2 / (2 * np.sqrt(theta * d)))


def _bernoulli_hellinger(theta: np.ndarray, d: np.ndarray) -> np.ndarray:
    return ((np.sqrt(theta) - np.sqrt(d)) ** 2 + (np.sqrt(1 - theta) - np.sqrt(1 - d)) ** 2) / 2


_BERNOULLI = Family(_bernoulli_entropy, lambda t, d: np.log1p(-_bernoulli_hellinger(t, d)), 0, 1)
_EXPONENTIAL = Family(lambda t, d: _scale_entropy(d / t), _scale_affinity, 0, np.inf, True)
_GEOMETRIC = Family(
    lambda t, d: _bernoulli_entropy(t, d) / t,
    lambda t, d: -np.log1p(_bernoulli_hellinger(t, d) / np.sqrt(t * d)),
    0,
    1,
    True,
)
FAMILIES = {
    "normal": Family(
        lambda t, d: (t - d) ** 2 / 2, lambda t, d: -((t - d) ** 2) / 8, -np.inf, np.inf, growth=2
    ),
    "normal_variance": Family(
        lambda t, d: _scale_entropy(t / d) / 2, lambda t, d: _scale_affinity(t, d) / 2, 0, np.inf
    ),
    "poisson": Family(
        lambda t, d: rel_entr(t, d) - t + d,
        lambda t, d: -((np.sqrt(t) - np.sqrt(d)) ** 2) / 2,
        0,
        np.inf,
    ),
    "bernoulli": _BERNOULLI,
    "binomial": _BERNOULLI,
    "exponential": _EXPONENTIAL,
    "gamma": _EXPONENTIAL,
    "geometric": _GEOMETRIC,
    "negative_binomial": _GEOMETRIC,
}


def check_range(batch: Batch, name: str) -> None:
    family, rows = FAMILIES[name], batch.rows
    outside = (rows < family.lower) | (rows > family.upper)
    if family.reciprocal or name == "normal_variance":
        outside |= rows == 0
    if outside.any():
        element, draw = np.argwhere(outside)[0]
        raise ValueError(
            f"{batch.labels[element]} has a draw of {rows[element, draw]:.6g}, but the parameter "
            f"of the {name} family lies between {family.lower:g} and {family.upper:g}. Choose "
            "another family, or select only the variables that are its parameter."
        )
