"""Expectations by simulation, with the same random numbers for every rule and every state."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..decisions.montecarlo import MAX_K, heaviness
from .laws import Curve, draw

MOST_DRAWS = 10**7
#: For one state: the numbers simulated, and the losses kept, which are draws times rules.
MOST_SIMULATED, MOST_LOSSES = 10**10, 10**8
_PILOT_DRAWS = 20_000
#: A batch stays in the processor's cache. Batches are kept for the next state up to 160 MB.
_BATCH_VALUES, _LEAST_BATCH, _KEPT_VALUES = 2**15, 8, 2 * 10**7

type Seed = int | np.random.Generator | np.random.SeedSequence | None
type Source = Callable[[int, int], np.ndarray]


@dataclass(frozen=True)
class Simulator:
    """A sampling model that can only be simulated.

    Parameters
    ----------
    function
        ``function(theta, rng, size)`` returns ``size`` data sets along the first axis, and takes
        all its randomness from the NumPy generator ``rng``.

    Examples
    --------
    >>> import bayeschoice as bc
    >>> tanks = bc.risk.Simulator(lambda top, rng, size: rng.uniform(0, top, (size, 4)))
    >>> result = bc.risk.curve(lambda x: x.max(axis=1), tanks, [15], random_seed=1)
    >>> print(result.risk.iloc[0, 0].round())
    15.0
    """

    function: Callable[[Any, np.random.Generator, int], ArrayLike]

    def __post_init__(self) -> None:
        if not callable(self.function):
            raise ValueError("Simulator needs a function(theta, rng, size).")

    def __call__(self, theta: Any) -> "Simulation":
        return Simulation(self.function, theta)


@dataclass(frozen=True)
class Simulation:
    """A `Simulator` at one state."""

    function: Callable[[Any, np.random.Generator, int], ArrayLike]
    theta: Any


def datasets(distribution: Any, count: int, n: int | None, rng: np.random.Generator) -> np.ndarray:
    """``count`` data sets, each one observation or ``n`` of them."""
    size = (count,) if n is None else (count, n)
    if not isinstance(distribution, Simulation):
        return draw(distribution, size, rng)
    values = np.asarray(distribution.function(distribution.theta, rng, math.prod(size)))
    if values.shape[:1] != (math.prod(size),):
        raise ValueError(
            f"The simulator returned shape {values.shape} for size={math.prod(size)}. It must "
            "return that many data sets along the first axis."
        )
    return values.reshape(*size, *values.shape[1:])


def refuse_long_simulation(draws: int, width: int, rules: int) -> None:
    """``width`` is the count of numbers in one data set."""
    if draws * width > MOST_SIMULATED:
        raise ValueError(
            f"{draws:,} data sets of {width:,} numbers are over the limit of {MOST_SIMULATED:,} "
            "numbers. Give the distribution of a sufficient statistic, or take fewer draws."
        )
    if draws * rules > MOST_LOSSES:
        raise ValueError(
            f"{draws:,} data sets for {rules:,} rules are over the limit of {MOST_LOSSES:,} "
            "losses. Take fewer draws, or fewer rules at a time with the same random_seed."
        )


class Stream:
    """Numbered batches of data sets. A batch has the same seed at every state.

    States that differ only in location and scale share the draws themselves.
    """

    def __init__(self, n: int | None, random_seed: Seed) -> None:
        self._n = n
        self._seed = int(np.random.default_rng(random_seed).integers(2**63))
        self._standard: object = None
        self._kept: dict[int, np.ndarray] = {}

    def average(
        self, function: Curve, distribution: Any, draws: int, error: float | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The mean of each column of ``function``, and the covariance of these means.

        With ``error``, the number of draws is whatever brings each standard error below it.
        """
        width = self._batch(distribution, 0, _LEAST_BATCH).size // _LEAST_BATCH
        rows = max(_LEAST_BATCH, _BATCH_VALUES // max(width, 1))
        source = self._source(distribution)
        wanted = draws if error is None else _PILOT_DRAWS
        parts = [function(source(0, rows)).T]
        while True:
            refuse_long_simulation(wanted, width, len(parts[0]))
            for index in range(len(parts), math.ceil(wanted / rows)):
                parts.append(function(source(index, rows)).T)
            values = np.concatenate(parts, axis=1)[:, : draws if error is None else None]
            mean, covariance = summarise(values)
            largest = np.nan_to_num(covariance.diagonal()).max()
            if error is None or largest <= error**2:
                return mean, covariance
            wanted = math.ceil(1.05 * values.shape[1] * largest / error**2)
            if wanted > MOST_DRAWS:
                raise ValueError(
                    f"A standard error of {error:g} would take {wanted:.2g} draws, over the limit "
                    f"of {MOST_DRAWS:,}. Allow a larger error."
                )

    def _batch(self, distribution: Any, index: int, rows: int) -> np.ndarray:
        rng = np.random.default_rng([self._seed, index])
        # With the draws contiguous, sums over one data set's few values are several times faster.
        return np.asfortranarray(datasets(distribution, rows, self._n, rng))

    def _source(self, distribution: Any) -> Source:
        if (form := _standard_form(distribution)) is None:
            return lambda index, rows: self._batch(distribution, index, rows)
        if form.key != self._standard:
            self._standard, self._kept = form.key, {}
        rescaled = bool((form.scale != 1).any())

        def source(index: int, rows: int) -> np.ndarray:
            if (noise := self._kept.get(index)) is None:
                noise = self._batch(form.standard, index, rows)
                if (index + 1) * noise.size <= _KEPT_VALUES:
                    self._kept[index] = noise
            return form.location + (form.scale * noise if rescaled else noise)

        return source


class StandardForm(NamedTuple):
    """location + scale * standard, where ``key`` identifies the standard distribution."""

    location: np.ndarray
    scale: np.ndarray
    standard: Any
    key: object


def _standard_form(distribution: Any) -> StandardForm | None:
    from scipy import stats

    if type(distribution).__name__ == "multivariate_normal_frozen" and distribution.dim > 1:
        covariance = distribution.cov
        standard = stats.multivariate_normal(cov=covariance, allow_singular=True)
        return StandardForm(distribution.mean, np.array(1), standard, covariance.tobytes())
    family: Any = getattr(distribution, "dist", distribution)
    # Only in SciPy's own continuous families do the parameters say all there is to say.
    if not isinstance(family, stats.rv_continuous) or family.name not in stats.__all__:
        return None
    names = [*(family.shapes or "").replace(",", " ").split(), "loc", "scale"]
    given = dict(zip(names, distribution.args, strict=False)) | distribution.kwds
    location, scale = np.asarray(given.pop("loc", 0)), np.asarray(given.pop("scale", 1))
    shape = np.shape(distribution.support()[0])
    key = (type(family), shape, {name: np.asarray(x).tolist() for name, x in given.items()})
    return StandardForm(location, scale, family(**given, loc=np.zeros(shape)), key)


def summarise(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Means of rows of independent values, with their covariance. NaN if a tail is too heavy."""
    with np.errstate(invalid="ignore", over="ignore"):
        mean = values.mean(axis=1)
        finite = np.flatnonzero(np.isfinite(mean))
        if finite.size:
            k = heaviness(values[finite, None], np.ones(finite.size)).k
            mean[finite[k > MAX_K]] = np.nan
        centred, count = values - mean[:, None], values.shape[1]
        return mean, centred @ centred.T / (count * (count - 1))
