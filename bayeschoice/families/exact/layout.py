"""Read the response and the known quantities of a conjugate model, from its data or new rows."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from bayeschoice.data import columns
from bayeschoice.data.coordinates import storable
from bayeschoice.families.exact.likelihoods import (
    LIKELIHOODS,
    NORMALS,
    UNKNOWN_VARIANCE,
    Known,
    Likelihood,
)
from bayeschoice.families.exact.statistics import Statistic
from bayeschoice.priors.arguments import real_number

MOST_ELEMENTS = {"category": 100_000, "coordinate": 2_000}
_FAMILIES = [name for name in LIKELIHOODS if name != UNKNOWN_VARIANCE]


@dataclass(frozen=True)
class Layout:
    """Where a family's data are.

    Attributes
    ----------
    numbers, sources
        The known quantities that were given as values, and as names of columns.
    labels
        The labels of a vector theta.
    """

    family: str
    y: Any
    numbers: Mapping[str, Any]
    sources: Mapping[str, Hashable]
    labels: pd.Index | None

    @property
    def likelihood(self) -> Likelihood:
        return LIKELIHOODS[self.family]

    def known(self, frame: pd.DataFrame, new: bool = False) -> dict[str, Any]:
        """The known quantities. In new rows, a column named as the keyword replaces a number."""
        sources = dict(self.sources)
        if new:
            sources |= {
                k: k for k in self.numbers if k in frame.columns and k not in ("cov", self.y)
            }
        found = dict(self.numbers)
        for key, name in sources.items():
            kind = self.likelihood.known[key].kind
            found[key] = (
                columns.counts(frame, name)
                if kind == "count"
                else columns.numbers(frame, name, positive=kind == "positive")
            )
        if self.family == "multinomial":
            totals = new and ("trials" in frame.columns or not set(self.y) <= set(frame.columns))
            counts = [columns.counts(frame, name) for name in (["trials"] if totals else self.y)]
            found["trials"] = np.sum(counts, axis=0)
        return found

    def response(self, frame: pd.DataFrame, known: Mapping[str, Any]) -> np.ndarray:
        if self.family != "categorical" or self.labels is None:
            return self.likelihood.read(frame, self.y, **known)
        codes, labels = columns.groups(frame, self.y)
        positions = self.labels.get_indexer(labels)[codes]
        remedy = "Fit the model to a categorical column that lists every category"
        columns.refuse_rows(frame, self.y, positions < 0, "is not a known category", remedy)
        return positions

    def statistic(self, response: np.ndarray, known: Mapping[str, Any]) -> Statistic:
        if self.family == "categorical" and self.labels is not None:
            known = {"size": len(self.labels)}
        return self.likelihood.statistic(response, **known)


def layout_of(frame: pd.DataFrame, y: Any, family: object, given: Mapping[str, Any]) -> Layout:
    name = _family_name(family, given)
    several = isinstance(y, list | pd.Index) or (isinstance(y, tuple) and y not in frame.columns)
    if name == "multinomial" and not several:
        series = columns.column(frame, y)
        if series.dtype.kind in "iuf":
            raise ValueError(
                f"Column {y!r} could hold counts or labels. For labels use family='categorical'; "
                f"for counts give a column for each category, as data[[{y!r}]].T does."
            )
        name = "categorical"
    likelihood, labels = LIKELIHOODS[name], None
    if several != (name in ("multinomial", "multivariate_normal")):
        wanted = "one column" if several else "a list of columns"
        raise ValueError(f"For the family {name!r}, y must be {wanted}, not {y!r}.")
    if likelihood.dimension:
        y = list(y) if several else y
        labels = _labels(frame, y, several)
        if not 2 <= len(labels) <= MOST_ELEMENTS[likelihood.dimension] or not labels.is_unique:
            raise ValueError(
                f"The family {name!r} takes from 2 to {MOST_ELEMENTS[likelihood.dimension]:,} "
                f"distinct {'columns' if several else 'labels'}, but y gives {len(labels):,}. "
                "Categories that were not seen count if the column is a pd.Categorical."
            )
    numbers: dict[str, Any] = {}
    sources = {}
    for key, value in _by_keyword(name, given).items():
        kind = likelihood.known[key].kind
        if kind == "matrix":
            numbers[key] = _covariance(value, y)
        elif not isinstance(value, Real):
            sources[key] = value
        elif isinstance(value, Integral) and value in frame.columns and value != y:
            raise ValueError(
                f"{key}={value} could be a number or a column's name. Rename the columns, or "
                f"write the number as {float(value)}."
            )
        elif kind == "count":
            numbers[key] = columns.whole_number(value, key, least=0, most=2**53)
        else:
            numbers[key] = real_number(value, key, 0 if kind == "positive" else -np.inf)
    return Layout(name, y, numbers, sources, labels)


def _family_name(family: object, given: Mapping[str, Any]) -> str:
    name = str(family).lower().replace("-", "_").replace(" ", "_")
    if name not in _FAMILIES:
        raise ValueError(f"Unknown family {family!r}. {columns.choices(family, _FAMILIES)}")
    if name != "normal":
        return name
    spellings = {
        spelling: variant
        for key, variant in NORMALS.items()
        for spelling in (key, *LIKELIHOODS[variant].known[key].aliases)
    }
    named = [key for key, value in given.items() if value is not None]
    if len(named) > 1 or not set(named) <= set(spellings):
        raise ValueError(
            f"The family 'normal' does not take {' with '.join(named)}. It takes one of 'sigma' "
            "(theta is the mean), 'mu' (theta is the precision) and 'cov' (theta is a mean "
            "vector), or none (the mean and sigma are both unknown)."
        )
    return spellings[named[0]] if named else UNKNOWN_VARIANCE


def _by_keyword(family: str, given: Mapping[str, Any]) -> dict[str, Any]:
    known: Mapping[str, Known] = LIKELIHOODS[family].known
    spellings = {spelling: key for key in known for spelling in (key, *known[key].aliases)}
    found: dict[str, Any] = {}
    for spelling, value in given.items():
        if value is None:
            continue
        if spelling not in spellings:
            raise ValueError(
                f"The family {family!r} takes no keyword {spelling!r}. "
                f"{columns.choices(spelling, [*known, 'priors'])}"
            )
        if spellings[spelling] in found:
            raise ValueError(f"{spellings[spelling]!r} is given twice, once as {spelling!r}.")
        found[spellings[spelling]] = value
    for key, quantity in known.items():
        if found.setdefault(key, quantity.default) is None:
            form = "" if quantity.kind == "matrix" else ", as a number or the name of a column"
            raise ValueError(f"The family {family!r} needs {key}=, {quantity.meaning}{form}.")
    return found


def _labels(frame: pd.DataFrame, y: Any, several: bool) -> pd.Index:
    if several:
        return storable(pd.Index(y))
    series = columns.column(frame, y)
    if isinstance(series.dtype, pd.CategoricalDtype):  # a count of zero is information too
        return storable(series.cat.categories)
    return columns.groups(frame, y)[1]


def _covariance(value: Any, names: list[Hashable]) -> np.ndarray:
    if isinstance(value, pd.DataFrame) and not isinstance(value.columns, pd.RangeIndex):
        if not set(names) == set(value.columns) == set(value.index):
            raise ValueError(f"The rows and columns of cov must be labelled {names}.")
        value = value.loc[names, names]
    matrix = np.array(value)
    square = matrix.dtype.kind in "iuf" and matrix.shape == (len(names), len(names))
    if square and np.isfinite(matrix).all() and (np.diag(matrix) > 0).all():
        correlation = matrix / np.sqrt(np.outer(np.diag(matrix), np.diag(matrix)))
        if np.allclose(correlation, correlation.T) and np.linalg.eigvalsh(correlation)[0] > 1e-12:
            return (matrix + matrix.T) / 2
    raise ValueError(
        f"cov must be a symmetric, positive definite {len(names)} by {len(names)} matrix."
    )
