"""What a formula for survival, capture or movement may use, on a grid of rows, steps and sites."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from bayeschoice.data import columns
from bayeschoice.data.histories import Histories
from bayeschoice.data.terms import holds_labels

from .layouts import RELEASES

#: Names that the model uses itself, and so cannot give to a group's dimension.
_RESERVED = {"chain", "draw", "animal", "occasion", "origin", "destination", "phi", "p", "psi"}
_RESERVED |= {"interval", "recapture", "phi_p", "phi_psi_p", "observed_values", "last_step"}
_RESERVED |= {f"{name}_{part}" for name in ("phi", "p") for part in ("intercept", "beta", "term")}
_BUILT_IN, _OF_DATA, _OF_OCCASIONS = "a built-in name", "a column of data", "a column of occasions"
_MEANINGS = {
    "time": "a level for each occasion",
    "trend": "the time since the first occasion",
    "since_marking": "the steps since first capture",
    "site": "where the animal is at each occasion",
}


class DefaultFormula(str):
    """A formula that the user did not write, and so cannot mean one of the user's columns."""


@dataclass(frozen=True, eq=False)
class Covariate:
    """``codes`` into ``levels``, broadcastable to (row, step, site).

    ``dimension`` is None for a number that varies between animals. It is not reported by level.
    """

    codes: np.ndarray
    levels: pd.Index
    dimension: str | None
    categorical: bool = True

    def values(self, codes: np.ndarray) -> Any:
        if self.categorical:
            return pd.Categorical.from_codes(codes, self.levels)
        return self.levels.to_numpy()[codes]


class Covariates:
    """Finds the covariate that a name in a formula stands for."""

    def __init__(
        self,
        frame: pd.DataFrame,
        histories: Histories,
        occasions: Any,
        intervals: np.ndarray,
        marking_classes: int | None,
        has_sites: bool,
        responses: Sequence[Any],
    ) -> None:
        """``responses`` are the arguments that name the histories and their counts."""
        self.frame, self._histories, self._intervals = frame, histories, intervals
        self._occasions = _occasion_table(occasions, histories.occasions)
        self._marking_classes = len(intervals)
        if marking_classes is not None:
            classes = columns.whole_number(marking_classes, "marking_classes", least=2)
            self._marking_classes = min(classes, len(intervals))
        self._own = ["time", "trend", "since_marking", *["site"] * has_sites]
        hidden = {name for name in responses if isinstance(name, str) and name in self._own}
        names = [*frame.columns, *filter(None, frame.index.names)]
        self._columns = [name for name in names if name not in hidden]

    def find(self, name: str, at_end: bool, as_labels: bool = False) -> Covariate:
        """``at_end`` is for capture, which happens at the end of a step."""
        sources = {
            _BUILT_IN: self._own,
            _OF_DATA: self._columns,
            _OF_OCCASIONS: [] if self._occasions is None else self._occasions.columns,
        }
        found = {k: x for k, names in sources.items() for x in names if str(x) == name}
        if not found:
            valid = [each for names in sources.values() for each in names]
            raise ValueError(f"The formula uses {name!r}. {columns.choices(name, valid)}")
        if len(found) > 1 and self._is_constant(found.get(_OF_DATA)):
            del found[_OF_DATA]  # such as the name of the study area: it cannot be a covariate
        if len(found) > 1:
            raise ValueError(_ambiguity(name, list(found)))
        [(source, column)] = found.items()
        if source == _BUILT_IN:
            return self.built_in(name, at_end)
        if source == _OF_DATA:
            return _from_column(self.frame, column, (-1, 1, 1), None, as_labels)
        assert self._occasions is not None
        steps = len(self._intervals)
        start = at_end * (len(self._occasions) - steps)
        rows = self._occasions.iloc[start : start + steps]
        return _from_column(rows, column, (1, -1, 1), step_dimension(at_end), as_labels)

    def _is_constant(self, name: Hashable | None) -> bool:
        return name is not None and columns.column(self.frame, name).nunique(dropna=False) == 1

    def built_in(self, name: str, at_end: bool) -> Covariate:
        histories, steps = self._histories, np.arange(len(self._intervals))[None, :, None]
        if name == "site":
            return Covariate(np.arange(len(histories.sites))[None, None], histories.sites, "site")
        if name == "time":
            labels = histories.occasions[1:] if at_end else histories.occasions[:-1]
            return Covariate(steps, labels, step_dimension(at_end))
        if name == "trend":
            elapsed = np.cumsum(self._intervals) - (0 if at_end else self._intervals)
            return Covariate(steps, pd.Index(elapsed), step_dimension(at_end), False)
        if self.frame.attrs.get(RELEASES):
            raise ValueError("An m-array does not tell the time since marking: use the histories.")
        first = (histories.patterns > 0).argmax(axis=1).astype(np.int16)[histories.pattern_of_row]
        codes = (steps.astype(np.int16) - first[:, None, None]).clip(0, self._marking_classes - 1)
        return Covariate(codes, pd.Index(range(1, self._marking_classes + 1)), "since_marking")


def _ambiguity(name: str, sources: Sequence[str]) -> str:
    start = f"A formula uses {name!r}, which is both {' and '.join(sources)}."
    if _BUILT_IN not in sources:
        return f"{start} Rename or drop one of the two."
    table = "data" if _OF_DATA in sources else "occasions"
    return (
        f"{start} If you mean {_MEANINGS[name]}, pass {table}.drop(columns={name!r}). If you mean "
        f"the column, pass {table}.rename(columns={{{name!r}: 'own_{name}'}}) and use that name."
    )


def step_dimension(at_end: bool) -> str:
    return "recapture" if at_end else "interval"


def _from_column(
    table: pd.DataFrame, name: Hashable, shape: Sequence[int], along: str | None, as_labels: bool
) -> Covariate:
    series = columns.column(table, name)
    labels = isinstance(series.dtype, pd.CategoricalDtype) or infer_dtype(series) == "boolean"
    if labels or as_labels or holds_labels(table, name, False):
        codes, levels = columns.groups(table, name)
        dimension = str(name).replace("/", "_")
        return Covariate(codes.reshape(shape), levels, dimension + "_group" * (name in _RESERVED))
    levels, codes = np.unique(columns.numbers(table, name), return_inverse=True)
    return Covariate(codes.reshape(shape), pd.Index(levels), along, False)


def _occasion_table(occasions: Any, labels: pd.Index) -> pd.DataFrame | None:
    if occasions is None:
        return None
    table = columns.as_frame(pd.DataFrame(occasions) if isinstance(occasions, dict) else occasions)
    if len(table) not in (len(labels), len(labels) - 1):
        raise ValueError(
            f"occasions has {len(table)} rows: give one for each of the {len(labels)} occasions, "
            "or for each interval between them."
        )
    order = [str(label) for label in labels[: len(table)]]
    own = [str(label) for label in table.index]
    return table.iloc[[own.index(label) for label in order]] if set(own) == set(order) else table
