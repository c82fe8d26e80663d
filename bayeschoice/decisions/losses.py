"""Loss functions L(theta, d): the cost of deciding d when the truth is theta.

Each is callable as ``loss(theta, d)``, with broadcasting, and `bayeschoice.estimate` minimises its
posterior expectation. Any function of that form is a loss too.

Examples
--------
>>> import bayeschoice as bc
>>> bc.losses.Asymmetric(under=3, over=1)([0, 2], 1).tolist()
[1.0, 3.0]
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from numbers import Real
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from ..trace import Tails
from . import closed_forms, modes, vectors
from .arguments import require_positive
from .divergences import FAMILIES, check_range
from .draws import Batch, listing
from .expectation import ExpectedLoss, LossFunction, call_loss
from .minimise import minimise
from .montecarlo import Answers, row_groups
from .support import supports

__all__ = [
    "Absolute",
    "Asymmetric",
    "Entropy",
    "Hellinger",
    "Joint",
    "Linex",
    "Loss",
    "Quadratic",
    "Ranks",
    "Squared",
    "ZeroOne",
    "as_loss",
]

MOST_QUADRATIC = 5000


class Loss(ABC):
    """A loss that knows how to find its own Bayes estimate."""

    #: Whether the selected elements are one decision, not one each.
    joint: ClassVar[bool] = False

    def __call__(self, theta: ArrayLike, d: ArrayLike) -> np.ndarray:
        return self._value(np.asarray(theta, dtype=float), np.asarray(d, dtype=float))

    @abstractmethod
    def _value(self, theta: np.ndarray, d: np.ndarray) -> np.ndarray: ...

    def solve(self, batch: Batch) -> Answers:
        """The Bayes estimates of a batch; by a global search unless there is a closed form."""
        return _searched(self, batch)


def _searched(loss: Loss, batch: Batch, bounded: bool = False) -> Answers:
    elements = zip(batch.draws, batch.labels, batch.tails, strict=True)
    return Answers.collect(
        [
            minimise(ExpectedLoss(draws, loss), label, tails, bounded)
            for draws, label, tails in elements
        ]
    )


@dataclass(frozen=True)
class Squared(Loss):
    """w(theta) (theta - d)^2. The estimate is the mean, or E[w theta] / E[w].

    Parameters
    ----------
    weight
        A non-negative function of theta; ``lambda theta: theta**-2`` gives relative error.
    """

    weight: Callable[[np.ndarray], ArrayLike] | None = None

    def __post_init__(self) -> None:
        if self.weight is not None and not callable(self.weight):
            raise ValueError(
                "weight must be a function of theta. For a matrix of weights use Quadratic."
            )

    def _weights(self, theta: np.ndarray, _: object = None) -> np.ndarray:
        return np.ones_like(theta) * (1 if self.weight is None else np.asarray(self.weight(theta)))

    def _value(self, theta: np.ndarray, d: np.ndarray) -> np.ndarray:
        return self._weights(theta) * (theta - d) ** 2

    def solve(self, batch: Batch) -> Answers:
        if self.weight is None:
            return closed_forms.mean(batch)
        weights = np.array([call_loss(self._weights, row, None, row.shape) for row in batch.rows])
        valid = (np.isfinite(weights) & (weights >= 0)).all(axis=1) & weights.any(axis=1)
        if not valid.all():
            raise ValueError(
                f"The weight is negative, NaN or infinite at a draw of "
                f"{batch.labels[valid.argmin()]}, or zero at all. It must be finite and positive."
            )
        return closed_forms.weighted_mean(batch, weights.reshape(batch.draws.shape))


@dataclass(frozen=True)
class Absolute(Loss):
    """|theta - d|. The estimate is the median."""

    def _value(self, theta: np.ndarray, d: np.ndarray) -> np.ndarray:
        return np.abs(theta - d)

    def solve(self, batch: Batch) -> Answers:
        return closed_forms.quantile(batch, 1, 1)


@dataclass(frozen=True)
class Asymmetric(Loss):
    """``under`` for each unit that d is too low, and ``over`` for each that it is too high.

    The estimate is the quantile under / (under + over).
    """

    under: float
    over: float

    def __post_init__(self) -> None:
        require_positive(under=self.under, over=self.over)

    def _value(self, theta: np.ndarray, d: np.ndarray) -> np.ndarray:
        return np.where(theta > d, self.under, self.over) * np.abs(theta - d)

    def solve(self, batch: Batch) -> Answers:
        return closed_forms.quantile(batch, float(self.under), float(self.over))


@dataclass(frozen=True)
class ZeroOne(Loss):
    """1 if |theta - d| > ``tolerance``, else 0.

    The estimate is the centre of the most probable window or, with no tolerance, the marginal
    mode in the variable's own parametrisation.
    """

    tolerance: float = 0

    def __post_init__(self) -> None:
        if self.tolerance != 0:
            require_positive(tolerance=self.tolerance)

    def _value(self, theta: np.ndarray, d: np.ndarray) -> np.ndarray:
        return 1.0 * (np.abs(theta - d) > self.tolerance)

    def solve(self, batch: Batch) -> Answers:
        elements = supports(batch.draws)
        if self.tolerance == 0:
            return Answers.collect([modes.mode(found) for found in elements])
        return Answers.collect([modes.best_window(x, self, self.tolerance) for x in elements])


@dataclass(frozen=True)
class Linex(Loss):
    """exp(a (d - theta)) - a (d - theta) - 1. The estimate is -log E exp(-a theta) / a.

    With a > 0, too high a decision costs exponentially and too low a one linearly.
    """

    a: float

    def __post_init__(self) -> None:
        if not isinstance(self.a, Real) or not 0 < abs(float(self.a)) < math.inf:
            raise ValueError(f"a must be a finite number other than 0, not {self.a!r}.")

    def _value(self, theta: np.ndarray, d: np.ndarray) -> np.ndarray:
        return np.expm1(self.a * (d - theta)) - self.a * (d - theta)

    def solve(self, batch: Batch) -> Answers:
        return closed_forms.linex(batch, float(self.a))


@dataclass(frozen=True)
class _Intrinsic(Loss):
    family: str
    size: float = 1

    def __post_init__(self) -> None:
        if not isinstance(self.family, str) or self.family not in FAMILIES:
            raise ValueError(f"Unknown family {self.family!r}. Choose from: {listing(FAMILIES)}.")
        require_positive(size=self.size)


@dataclass(frozen=True)
class Entropy(_Intrinsic):
    """The Kullback-Leibler divergence E_theta log(f_theta / f_d).

    The estimate is the d under which an observation has its posterior predictive mean.

    Parameters
    ----------
    family
        What theta is: the mean of a ``"normal"`` or ``"poisson"``, a ``"normal_variance"``, the
        rate of an ``"exponential"`` or ``"gamma"``, or the probability of a ``"bernoulli"``,
        ``"binomial"``, ``"geometric"`` or ``"negative_binomial"``.
    size
        The number of observations: also the binomial's trials, the gamma's shape, the negative
        binomial's successes, the Poisson's exposure or the normal's 1 / sigma^2.
    """

    def _value(self, theta: np.ndarray, d: np.ndarray) -> np.ndarray:
        return self.size * FAMILIES[self.family].entropy(theta, d)

    def solve(self, batch: Batch) -> Answers:
        check_range(batch, self.family)
        family = FAMILIES[self.family]
        if family.reciprocal:
            inverse = replace(batch, draws=1 / batch.draws, tails=[Tails()] * len(batch.tails))
            answers = closed_forms.mean(inverse, "the mean of 1 / theta", squared=False)
            answers.estimate = 1 / answers.estimate
            answers.mcse *= answers.estimate**2
        else:
            answers = closed_forms.mean(batch, squared=family.growth == 2)
        losses = self(batch.rows, answers.estimate[:, None]).mean(axis=1)
        answers.expected_loss = np.where(
            np.isfinite(answers.expected_loss), losses, answers.expected_loss
        )
        return answers


@dataclass(frozen=True)
class Hellinger(_Intrinsic):
    """The squared Hellinger distance, 1 - integral of sqrt(f_theta f_d), minimised numerically.

    It is at most 1, so the estimate always exists. The parameters are those of `Entropy`.
    """

    def _value(self, theta: np.ndarray, d: np.ndarray) -> np.ndarray:
        with np.errstate(divide="ignore"):
            return -np.expm1(self.size * FAMILIES[self.family].log_affinity(theta, d))

    def solve(self, batch: Batch) -> Answers:
        check_range(batch, self.family)
        return _searched(self, batch, bounded=True)


class Quadratic(Loss):
    """(theta - d)' Q (theta - d) over the last axis, for a positive-definite ``matrix`` Q.

    The estimate is the mean. Every row reports the expected loss of the whole vector.
    """

    joint = True

    def __init__(self, matrix: ArrayLike) -> None:
        given = np.asarray(matrix, dtype=float)
        if given.size > MOST_QUADRATIC**2:
            raise ValueError(
                f"matrix has shape {given.shape}, over the limit of {MOST_QUADRATIC:,} rows. The "
                "estimate is the mean whatever the matrix: use loss='squared'."
            )
        if given.ndim != 2 or given.shape[0] != given.shape[1] or not np.isfinite(given).all():
            raise ValueError(f"matrix must be square and finite; its shape is {given.shape}.")
        self.matrix = (given + given.T) / 2
        try:
            np.linalg.cholesky(self.matrix)
        except np.linalg.LinAlgError:
            raise ValueError("matrix must be positive definite, or no d is the best.") from None

    def __repr__(self) -> str:
        return f"Quadratic({self.matrix!r})"

    def _value(self, theta: np.ndarray, d: np.ndarray) -> np.ndarray:
        return np.vecdot((theta - d) @ self.matrix, theta - d)

    def solve(self, batch: Batch) -> Answers:
        if len(batch.labels) != len(self.matrix):
            raise ValueError(
                f"matrix has {len(self.matrix)} rows, but {len(batch.labels)} elements were "
                f"selected: {listing(batch.labels)}."
            )
        answers = closed_forms.mean(batch)
        total, theta = answers.expected_loss.sum(), batch.rows.T
        if np.isfinite(total):
            parts = (self(theta[draws], answers.estimate).sum() for draws in row_groups(theta))
            total = sum(parts) / len(theta)
        answers.expected_loss[:] = total
        return answers


@dataclass(frozen=True)
class Ranks(Loss):
    """(rank of theta - d)^2 for each element of a vector: a league table.

    The estimate is the expected rank, which allows for each element's uncertainty as the rank of
    its mean does not.

    Parameters
    ----------
    integer
        Give the best permutation of 1, 2, ... instead.
    descending
        Give rank 1 to the largest element, not the smallest.
    """

    joint = True
    integer: bool = False
    descending: bool = False

    def _value(self, theta: np.ndarray, d: np.ndarray) -> np.ndarray:
        return (vectors.ranks_along(theta, -1, self.descending) - d) ** 2

    def solve(self, batch: Batch) -> Answers:
        if len(batch.labels) < 2:
            raise ValueError(f"Ranks need a vector, but only {batch.labels[0]} was selected.")
        return vectors.league_table(batch, self.integer, self.descending)


@dataclass(frozen=True)
class _Function(Loss):
    function: LossFunction

    def __post_init__(self) -> None:
        if not callable(self.function):
            raise ValueError(f"Expected a function loss(theta, d), not {self.function!r}.")

    def _value(self, theta: np.ndarray, d: np.ndarray) -> np.ndarray:
        return self.function(theta, d[()])


@dataclass(frozen=True)
class Joint(_Function):
    """A loss over a whole vector of at most 200 elements.

    ``function(theta, d)`` gets draws shaped (draw, element) and a decision shaped (element,), and
    returns one value per draw. Every row reports the expected loss of the whole vector.
    """

    joint = True

    def solve(self, batch: Batch) -> Answers:
        return vectors.minimise_jointly(batch, self.function)


_NAMED = {"squared": Squared(), "absolute": Absolute(), "zero-one": ZeroOne()}


def as_loss(loss: str | LossFunction) -> Loss:
    """The `Loss` for a name or a function ``loss(theta, d)``."""
    if isinstance(loss, Loss):
        return loss
    if isinstance(loss, str) and loss in _NAMED:
        return _NAMED[loss]
    if isinstance(loss, type) and issubclass(loss, Loss):
        raise ValueError(f"Call the loss to build it: bc.losses.{loss.__name__}(...).")
    if callable(loss):
        return _Function(loss)
    classes = (name for name in __all__ if name not in ("Loss", "as_loss"))
    raise ValueError(
        f"Unknown loss {loss!r}. Choose from {listing(map(repr, _NAMED))}; from bc.losses "
        f"({listing(classes)}); or give a function loss(theta, d)."
    )
