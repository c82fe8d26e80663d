"""Which rows belong to which group, and their covariates."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pymc as pm
from pytensor.graph import Variable

from bayeschoice.data import columns, formulas
from bayeschoice.data.coordinates import storable
from bayeschoice.least_squares import triangle_of
from bayeschoice.model import FactoryModel
from bayeschoice.priors import defaults
from bayeschoice.priors.declaration import Parameter

type Covariates = str | Sequence[str] | None


@dataclass(frozen=True)
class Rows:
    """Rows to fit or to predict.

    Attributes
    ----------
    codes
        Each row's position among ``groups``.
    x
        The covariates, less their means or reference levels.
    """

    labels: pd.Index
    groups: pd.Index
    codes: np.ndarray
    x: np.ndarray

    @property
    def firsts(self) -> np.ndarray:
        return first_rows(self.codes, len(self.groups))


class Layout:
    """The groups and covariates of the data, and the rule that reads them from other rows.

    Attributes
    ----------
    varies
        For each covariate, whether it changes within some group.
    group_x
        Each group's covariates, with zero for those that vary.
    widths
        For ``mu`` and then each coefficient, the standard error that one row of unit variance
        would leave, given the others. Default priors are scaled by it.
    """

    def __init__(
        self, frame: pd.DataFrame, y: Hashable, group: Hashable | None, covariates: Covariates
    ) -> None:
        self.group = group
        self.dimension = "group" if group is None else "row"
        self.design = formulas.design(frame, "1" if covariates is None else covariates)
        if not self.design.has_intercept:
            raise ValueError(
                "mu is the intercept of a hierarchy: remove '- 1' or '0 +' from the covariates. "
                "To do without it, fix it with priors={'mu': value}."
            )
        if y in self.design.variables:
            raise ValueError(
                f"The response {y!r} is among the covariates. Name the other columns one by one."
            )
        self.terms = len(self.design.names)
        self.rows = rows = self._read(frame, self.design.matrix)
        first = rows.x[rows.firsts]
        self._departs = abs(rows.x - first[rows.codes]) > 1e-12 * abs(rows.x).max(axis=0)
        self.varies = self._departs.any(axis=0)
        self.group_x = np.where(self.varies, 0.0, first)
        self.widths = np.ones(1)
        if self.terms:
            self.design.refuse_collinear()
            triangle = triangle_of(np.ones(len(frame)), rows.x)
            self.widths = np.sqrt(len(frame)) * np.linalg.norm(np.linalg.inv(triangle), axis=1)

    @property
    def one_row_each(self) -> bool:
        return len(self.rows.codes) == len(self.rows.groups)

    def new_rows(self, frame: pd.DataFrame) -> Rows:
        return self._read(frame, self.design.for_rows(frame))

    def _read(self, frame: pd.DataFrame, matrix: np.ndarray) -> Rows:
        labels = columns.row_labels(frame)
        own = (np.arange(len(frame)), labels)
        codes, groups = own if self.group is None else columns.groups(frame, self.group)
        return Rows(labels, groups, codes, matrix - self.design.centres)

    def refuse_varying(self, frame: pd.DataFrame) -> None:
        if self.varies.any():
            term = int(self.varies.argmax())
            columns.refuse_rows(
                frame,
                self.group,
                self._departs[:, term],
                f"is a group within which the covariate {self.design.names[term]!r} varies",
                "A group has one rate, so give it one value of each covariate. Split such groups, "
                "or leave out group= to give each row its own rate",
            )

    def label(self, model: FactoryModel) -> None:
        model.label("group", self.rows.groups, self.group)
        if self.group is not None:
            model.label("row", self.rows.labels)
        if self.terms:
            model.label("term", self.design.names)

    def coefficients(self, spread: float) -> list[Parameter]:
        """The parameter ``beta``, if there are covariates."""
        widths = defaults.WIDTH * spread * self.widths[1:]
        beta = Parameter("beta", lambda: pm.Normal.dist(0, widths), dims=("term",))
        return [beta] if self.terms else []

    def by_row(self, theta: Variable) -> Variable:
        if self.group is None:
            return theta
        return theta[pm.Data("group_index", self.rows.codes, dims="row")]


def first_rows(codes: np.ndarray, count: int) -> np.ndarray:
    """The first row of each of ``count`` groups."""
    firsts = np.full(count, len(codes))
    np.minimum.at(firsts, codes, np.arange(len(codes)))
    return firsts


def positions_among(known: pd.Index, labels: pd.Index) -> np.ndarray:
    """Where each label lies among the known ones, or -1.

    One new name in a column of numbers or dates turns all its labels to text, so they also match
    as text.
    """
    if (known.dtype == object) == (labels.dtype == object):
        return known.astype(object).get_indexer(labels.astype(object))

    def spellings(index: pd.Index) -> list[pd.Index]:
        if index.dtype == object:
            return [index, index]
        # Dates at midnight are written with their time among other labels, and without it alone.
        return [storable(index.astype(object).insert(0, ""))[1:], index.astype(str)]

    pairs = zip(spellings(known), spellings(labels), strict=True)
    return np.max([ours.get_indexer(theirs) for ours, theirs in pairs], axis=0)
