"""Calls of users' rules and losses on batches of data sets, with their shapes checked."""

from collections.abc import Callable, Hashable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..decisions.losses import Joint, Loss, Squared

type RuleLike = Callable[[np.ndarray], ArrayLike] | ArrayLike
type Rules = RuleLike | Mapping[Any, RuleLike]

_ADVICE = (
    "A rule gets many data sets along the first axis, and returns a decision for each: reduce "
    "with axis=-1, and use np.where in place of if. Give a constant rule as a plain number."
)


class Rule:
    """A function of the data, or a constant."""

    def __init__(self, name: Hashable, rule: RuleLike) -> None:
        self.name, self._rule, self._trusted = name, rule, False
        if not callable(rule) and np.asarray(rule).dtype.kind not in "biuf":
            raise ValueError(
                f"Rule {name!r} must be a function of the data or a number, not {rule!r}. "
                "Give several rules as a dict by name."
            )

    def __call__(self, x: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
        """One decision of the given shape for each data set."""
        decisions = self._decide(x, shape)
        if np.isnan(decisions).any():
            row = np.isnan(decisions).reshape(len(x), -1).any(axis=1).argmax()
            raise ValueError(f"Rule {self.name!r} gives NaN for the data {_shown(x[row])}.")
        if not self._trusted and len(x) > 1:
            # A sum without an axis has the right shape once it is broadcast, and a wrong value.
            rows = np.unique([0, len(x) // 3, len(x) // 2, len(x) - 1])
            alone = np.concatenate([self._decide(x[[row]], shape) for row in rows])
            finite = np.abs(alone[np.isfinite(alone)])
            if not np.allclose(alone, decisions[rows], 1e-6, 1e-9 * finite.max(initial=0)):
                raise ValueError(
                    f"Rule {self.name!r} is random, or its decision for one data set depends on "
                    f"the others. {_ADVICE}"
                )
            self._trusted = True
        return decisions

    def _decide(self, x: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
        try:
            if not callable(self._rule):
                return np.broadcast_to(np.asarray(self._rule, float), (len(x), *shape))
            with np.errstate(all="ignore"):
                decisions = np.asarray(self._rule(x.copy(order="K")), float)
        except (TypeError, ValueError, IndexError) as error:
            raise ValueError(
                f"Rule {self.name!r} failed on data of shape {x.shape} ({error}). {_ADVICE}"
            ) from error
        if decisions.shape != (len(x), *shape):
            raise ValueError(
                f"Rule {self.name!r} returned shape {decisions.shape} for data of shape {x.shape}, "
                f"but must return shape {(len(x), *shape)}. {_ADVICE} To estimate something other "
                "than theta itself, pass target."
            )
        return decisions


def as_rules(rules: Rules) -> list[Rule]:
    if not isinstance(rules, Mapping):
        name = getattr(rules, "__name__", "")
        return [Rule(name if name.isidentifier() else "rule", rules)]
    if not rules:
        raise ValueError("rules is empty. Give a function of the data, or a dict of them by name.")
    return [Rule(name, rule) for name, rule in rules.items()]


def losses(rules: list[Rule], loss: Loss, truth: np.ndarray, x: np.ndarray) -> np.ndarray:
    """The loss of each rule, shaped (data set, rule), summed over the elements of a vector."""
    table = np.empty((len(rules), len(x)))
    for rule, row in zip(rules, table, strict=True):
        decisions = rule(x, truth.shape)
        with np.errstate(all="ignore"):
            evaluate = _jointly if isinstance(loss, Joint) else _elementwise
            row[:] = evaluate(loss, truth, decisions)
        if np.isnan(row).any():
            raise ValueError(
                f"The loss is NaN at theta = {_shown(truth)} for the decision "
                f"{_shown(decisions[np.isnan(row).argmax()])} of rule {rule.name!r}."
            )
    return table.T


def _elementwise(loss: Loss, truth: np.ndarray, decisions: np.ndarray) -> np.ndarray:
    if decisions.ndim == 2 and loss == Squared():  # the usual case, in half the passes
        errors = decisions - truth
        return np.einsum("ij,ij->i", errors, errors)
    try:
        values = np.asarray(loss(truth, decisions), float)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"The loss failed on theta of shape {truth.shape} and decisions of shape "
            f"{decisions.shape} ({error}). It must be a function loss(theta, d) that broadcasts."
        ) from error
    if values.shape not in (decisions.shape, decisions.shape[:1]):
        raise ValueError(
            f"The loss returned shape {values.shape} for decisions of shape {decisions.shape}. "
            "It must return one value for each decision, or for each of its elements."
        )
    return values.sum(axis=tuple(range(1, values.ndim)))


def _jointly(loss: Loss, truth: np.ndarray, decisions: np.ndarray) -> np.ndarray:
    """A joint loss is promised only one decision at a time, though most take a batch."""
    theta, decisions = truth.reshape(1, -1), decisions.reshape(len(decisions), -1)

    def singly(rows: np.ndarray) -> np.ndarray:
        return np.array([np.asarray(loss(theta, row)).item() for row in rows])

    try:
        values = np.asarray(loss(np.broadcast_to(theta, decisions.shape), decisions), float)
    except (TypeError, ValueError, IndexError):
        return singly(decisions)
    some = slice(None, None, max(1, len(decisions) // 8))
    batched = values.shape == (len(decisions),) and np.allclose(
        values[some], singly(decisions[some]), rtol=1e-9, atol=0
    )
    return values if batched else singly(decisions)


def _shown(values: np.ndarray) -> str:
    return np.array2string(np.asarray(values), threshold=8, precision=6)
