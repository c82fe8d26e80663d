"""From a formula to the parameters of one probability: a value for each cell, or a regression."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt

from bayeschoice.data import formulas, terms
from bayeschoice.data.histories import distinct_rows
from bayeschoice.model import FactoryModel
from bayeschoice.priors.declaration import Parameter
from bayeschoice.priors.inspection import UNIT

from .variables import Covariate, Covariates, DefaultFormula

MOST_CELLS = 5_000
#: The prior sd of a change in the logit, across one level or one sd of a covariate.
SLOPE_SD = 1.5
_NAME = r"(?:[^\W\d]\w*|`[^`]+`)"
_PLAIN = re.compile(rf"1|C\({_NAME}\)")
_CROSSED = re.compile(rf"{_NAME}(?:\s*[*:]\s*{_NAME})*")


@dataclass(frozen=True, eq=False)
class Effect:
    """One of ``phi``, ``p`` and ``psi``, with its covariates and labelled ``dimensions``."""

    name: str
    covariates: Mapping[str, Covariate]
    dimensions: Mapping[str, pd.Index]
    #: For a logistic regression, the formula. Otherwise each cell has its own value.
    formula: str | None = None

    @classmethod
    def of(cls, name: str, formula: str, source: Covariates) -> "Effect":
        at_end = name == "p"
        text = formula.strip().removeprefix("~").strip() if isinstance(formula, str) else ""
        crossed = text == "1" or bool(_CROSSED.fullmatch(text))
        if crossed:
            names = dict.fromkeys((found.strip("`") for found in re.findall(_NAME, text)), False)
        else:
            parsed = terms.parse(formula, source.frame.iloc[:, :0])[1]
            roles = terms.columns_used(factor for term in parsed for factor in term.factors)
            names = {k: v == {"levels"} for k, v in roles.items() if "function" not in v}
            plain = all(
                _PLAIN.fullmatch(x.expr) or x.expr in roles for t in parsed for x in t.factors
            )
            crossed = plain and max((term.degree for term in parsed), default=-1) == len(names)
        if isinstance(formula, DefaultFormula):
            covariates = {k: source.built_in(k, at_end) for k in names}
        else:
            covariates = {k: source.find(k, at_end, as_labels) for k, as_labels in names.items()}
        crossed &= all(each.categorical for each in covariates.values())
        dimensions = {}
        for each in covariates.values():
            if each.codes.shape[:2] == (1, each.codes.size) and each.codes.size > 1 and not crossed:
                each = source.built_in("time", at_end)
            if each.dimension:
                dimensions[each.dimension] = each.levels
        if (cells := math.prod(map(len, dimensions.values()))) > MOST_CELLS:
            raise ValueError(
                f"The formula {formula!r} has {cells:,} cells, over the limit of {MOST_CELLS:,}. "
                "Leave out any column that identifies the animals, or merge levels."
            )
        return cls(name, covariates, dimensions, None if crossed else formula)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.dimensions.values()))

    def locate(self, rows: np.ndarray, steps: int, sites: int) -> "Located":
        """Where each of these rows finds its probability, at each step and site."""
        grid = (len(rows), steps, sites)
        codes = [
            np.broadcast_to(each.codes[rows] if len(each.codes) > 1 else each.codes, grid).ravel()
            for each in self.covariates.values()
        ]
        if not codes and self.formula is None:
            return Located(np.zeros(grid, np.intp))
        if self.formula is None:
            return Located(np.ravel_multi_index(codes, self.shape).reshape(grid))
        if not codes:
            raise ValueError(f"The formula {self.formula!r} has no covariate: write '~1'.")
        examples, index = distinct_rows(np.column_stack(codes))
        pairs = zip(self.covariates.items(), codes, strict=True)
        table = pd.DataFrame({k: each.values(own[examples]) for (k, each), own in pairs})
        design = formulas.design(table, self.formula)
        if not design.has_intercept:
            raise ValueError(f"Keep the intercept in {self.formula!r}: remove its '- 1' or '0 +'.")
        design.refuse_collinear()
        return Located(index.reshape(grid), design, table)


@dataclass(frozen=True, eq=False)
class Located:
    """An ``index`` into the flattened cells, or into the rows of a regression's design."""

    index: np.ndarray
    design: formulas.Design | None = None
    table: pd.DataFrame = field(default_factory=pd.DataFrame)


class Regression:
    """logit(probability) = intercept + beta . (covariates - their centres)."""

    def __init__(self, effect: Effect, located: Located, counts: np.ndarray, kinds: np.ndarray):
        assert located.design
        self._effect, self._design, matrix = effect, located.design, located.design.matrix
        animals = np.broadcast_to(np.bincount(kinds, counts)[:, None, None], located.index.shape)
        weights = np.bincount(located.index.ravel(), animals.ravel()) / animals.sum()
        indicator = np.isin(matrix, (0, 1)).all(axis=0)
        self._centres = np.where(indicator, 0, weights @ matrix)
        self.matrix = matrix - self._centres
        self._spreads = np.where(indicator, 1, np.sqrt(weights @ self.matrix**2))
        self._means = {
            name: weights @ located.table[name].to_numpy()
            for name, each in effect.covariates.items()
            if each.dimension is None
        }

    def parameters(self, model: FactoryModel) -> Sequence[Parameter]:
        name = self._effect.name
        model.label(f"{name}_term", self._design.names)
        return [
            Parameter(f"{name}_intercept", lambda: pm.Logistic.dist(0, 1)),
            Parameter(
                f"{name}_beta",
                lambda: pm.Normal.dist(0, SLOPE_SD / self._spreads),
                dims=(f"{name}_term",),
            ),
        ]

    def report(self, model: FactoryModel) -> None:
        """Add the probability for each level, with measurements of animals at their means."""
        effect, name = self._effect, self._effect.name
        positions = np.indices(effect.shape).reshape(len(effect.shape), math.prod(effect.shape))
        along = dict(zip(effect.dimensions, positions, strict=True))
        table = pd.DataFrame(self._means, index=range(positions.shape[1]))
        for label, each in effect.covariates.items():
            if each.dimension in along and each.codes.shape[:2] != (1, max(each.codes.size, 2)):
                table[label] = each.values(along[each.dimension])
            elif each.dimension:
                steps = along["recapture" if name == "p" else "interval"]
                table[label] = each.values(each.codes.ravel()[steps])
        values = logistic(name, model.named_vars, self._design.for_rows(table) - self._centres)
        pm.Deterministic(
            name, values.reshape(effect.shape), model, tuple(effect.dimensions) or None
        )


def logistic(name: str, values: Mapping[str, Any], matrix: Any) -> Any:
    return pt.sigmoid(values[f"{name}_intercept"] + pt.dot(matrix, values[f"{name}_beta"]))


def cell_parameter(effect: Effect) -> Parameter:
    return Parameter(effect.name, pm.Uniform.dist, UNIT, tuple(effect.dimensions), closed=True)


def in_cell_order(name: str, prior: Any, dimensions: Mapping[str, pd.Index]) -> Any:
    """A table of priors as one flat list. It nests lists, or dicts by label, by dimension."""
    if isinstance(prior, pd.DataFrame):
        prior = prior.to_dict(orient="index")
    if isinstance(prior, np.ndarray):
        prior = prior.tolist()
    if len(dimensions) < 2 or not isinstance(prior, list | tuple | Mapping):
        return prior
    flat = isinstance(prior, list | tuple) and len(prior) == math.prod(
        map(len, dimensions.values())
    )
    if flat and not any(isinstance(part, list | tuple | Mapping) for part in prior):
        return prior
    return _flattened(name, prior, list(dimensions.items()))


def _flattened(name: str, prior: Any, axes: list[tuple[str, pd.Index]]) -> list[Any]:
    if not axes:
        return [prior]
    dimension, labels = axes[0]
    if isinstance(prior, Mapping):
        by_text = {str(key): part for key, part in prior.items()}
        fits = set(by_text) == set(map(str, labels))
        parts = [by_text[str(label)] for label in labels] if fits else []
    else:
        parts = list(prior) if isinstance(prior, list | tuple) else [prior] * len(labels)
    if len(parts) != len(labels):
        raise ValueError(
            f"The table of priors for {name!r} needs an entry for each {dimension}, "
            f"{labels.tolist()}. Nest it in the order of the formula's terms."
        )
    return [leaf for part in parts for leaf in _flattened(name, part, axes[1:])]
