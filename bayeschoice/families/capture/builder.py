"""Build the model of an open population, at one site or several."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt

from bayeschoice.data import columns
from bayeschoice.data.histories import Histories, distinct_rows, read_histories
from bayeschoice.graphs.ops import subgraph
from bayeschoice.model import FactoryModel
from bayeschoice.priors.declaration import Parameter, Priors, declare
from bayeschoice.priors.inspection import SIMPLEX

from .effects import Effect, Regression, cell_parameter, in_cell_order
from .likelihood import HistoriesRV, step_rates
from .movement import allowed_moves, movement_prior
from .study import Study
from .survival import OpenPopulation
from .variables import Covariates

#: Up to this many animals times occasions, the observed variable has a row for each animal.
MOST_EXPANDED = 2_000_000
#: Distinct animals times occasions times sites.
MOST_GRID = 30_000_000


def open_population(
    data: pd.DataFrame,
    history: Any,
    count: Hashable | None,
    formulas: Mapping[str, str],
    intervals: Sequence[float] | None,
    occasions: Any,
    marking_classes: int | None,
    forbidden: Sequence[Any],
    priors: Priors,
) -> pm.Model:
    frame, moves = columns.as_frame(data), "psi" in formulas
    histories = read_histories(frame, history, count, one_site=not moves)
    lengths = _lengths(intervals, len(histories.occasions) - 1)
    source = Covariates(
        frame, histories, occasions, lengths, marking_classes, moves, [history, count]
    )
    effects = {name: Effect.of(name, formula, source) for name, formula in formulas.items()}
    _refuse_unfit(effects)
    rows, record_of_row = _records(histories, effects)
    study, regressions = _study(histories, effects, lengths, rows, record_of_row)

    with FactoryModel() as model:
        model.label("occasion", histories.occasions)
        for effect in effects.values():
            for dimension, labels in effect.dimensions.items():
                _label_once(model, dimension, labels)
        parameters: list[Parameter] = []
        if isinstance(priors, Mapping):
            priors = dict(priors)
        for name in ("phi", "p"):
            if name in regressions:
                parameters += regressions[name].parameters(model)
                continue
            parameters.append(cell_parameter(effects[name]))
            if isinstance(priors, dict) and name in priors:
                priors[name] = in_cell_order(name, priors[name], effects[name].dimensions)
        if moves:
            allowed, sites = allowed_moves(histories.sites, forbidden), histories.sites
            _refuse_impossible_moves(frame, histories, allowed)
            model.label("origin", sites)
            model.label("destination", sites)
            dims = (*effects["psi"].dimensions, "origin", "destination")
            parameters.append(
                Parameter(
                    "psi", lambda: movement_prior(None, allowed, sites), SIMPLEX, dims, closed=True
                )
            )
            if isinstance(priors, dict) and "psi" in priors:
                priors["psi"] = movement_prior(priors["psi"], allowed, sites)
        declare(model, priors, *parameters)
        for regression in regressions.values():
            regression.report(model)
        family = OpenPopulation(model, study, histories, effects, record_of_row)
        name = model.observed_name(history if isinstance(history, str) else "history")
        _observe(model, name, study, *family.observed_rows(MOST_EXPANDED))
    return model.attach(family.observing(name))


def _lengths(intervals: Sequence[float] | None, steps: int) -> np.ndarray:
    if intervals is None:
        return np.ones(steps)
    if np.shape(intervals) != (steps,):
        raise ValueError(
            f"intervals must list the {steps} times between the {steps + 1} occasions, in order."
        )
    return columns.numbers(pd.DataFrame({"intervals": list(intervals)}), "intervals", positive=True)


def _refuse_unfit(effects: Mapping[str, Effect]) -> None:
    if (psi := effects.get("psi")) and (psi.formula or "site" in psi.covariates):
        raise ValueError(
            "movement must be '~1', or crossed categories such as '~time' or '~sex * time'. It "
            "always depends on the site, so leave that out."
        )


def _label_once(model: FactoryModel, dimension: str, labels: pd.Index) -> None:
    if dimension not in model.coords:
        model.label(dimension, labels)
    elif list(model.coords[dimension]) != list(labels):
        raise ValueError(
            f"{dimension!r} has different levels at the starts and at the ends of the intervals. "
            "Give survival and capture a column each."
        )


def _records(histories: Histories, effects: Mapping[str, Effect]) -> tuple[np.ndarray, np.ndarray]:
    """One row for each set of rows that are alike, and each row's set."""
    traits = [histories.pattern_of_row * 2 + histories.lost]
    for effect in effects.values():
        traits += [x.codes[:, 0, 0] for x in effect.covariates.values() if len(x.codes) > 1]
    rows, record_of_row = distinct_rows(np.column_stack(traits))
    if (size := len(rows) * len(histories.occasions) * len(histories.sites)) > MOST_GRID:
        raise ValueError(
            f"{len(rows):,} distinct animals give {size:,} cells over all occasions and sites; the "
            f"limit is {MOST_GRID:,}. Round the covariates, so that more animals are alike."
        )
    return rows, record_of_row


def _study(
    histories: Histories,
    effects: Mapping[str, Effect],
    lengths: np.ndarray,
    rows: np.ndarray,
    record_of_row: np.ndarray,
) -> tuple[Study, dict[str, Regression]]:
    sites = len(histories.sites)
    located = {name: effect.locate(rows, len(lengths), sites) for name, effect in effects.items()}
    regressions = {
        name: Regression(effects[name], own, histories.counts, record_of_row)
        for name, own in located.items()
        if own.design
    }
    indices = {name: own.index for name, own in located.items()}
    if "psi" in indices:
        indices["psi"] = indices["psi"] * sites + np.arange(sites)
    study = Study.of(
        histories.patterns[histories.pattern_of_row[rows]],
        np.bincount(record_of_row, histories.counts),
        histories.lost[rows],
        lengths,
        indices,
        {name: regression.matrix for name, regression in regressions.items()},
    )
    return study, regressions


def _refuse_impossible_moves(
    frame: pd.DataFrame, histories: Histories, allowed: np.ndarray
) -> None:
    if allowed.all():
        return
    reachable = np.zeros((len(histories.patterns), len(allowed)), bool)
    impossible = np.zeros(len(reachable), bool)
    for codes in histories.patterns.T:
        reachable, here = reachable @ allowed, codes[:, None] == np.arange(1, len(allowed) + 1)
        impossible |= (codes > 0) & reachable.any(axis=1) & ~(reachable & here).any(axis=1)
        reachable = np.where(codes[:, None] > 0, here, reachable)
    if (bad := impossible[histories.pattern_of_row] & (histories.counts > 0)).any():
        raise ValueError(
            f"Row {frame.index.tolist()[bad.argmax()]!r} needs a forbidden move. "
            "Correct it, or allow the move."
        )


@subgraph
def _rate(*tensors: Any, names: tuple[str, ...], which: int) -> Any:
    return step_rates(dict(zip(names, tensors, strict=True)))[which]


def _observe(
    model: FactoryModel, name: str, study: Study, records: np.ndarray, weights: np.ndarray
) -> None:
    model.label("animal", pd.RangeIndex(len(records)))
    values = {**{key: model[key] for key in model.priors_in_force}, **study.design}
    tensors = [pt.as_tensor(value) for value in values.values()]
    survival, movement, capture = (_rate(*tensors, names=tuple(values), which=i) for i in range(3))
    movement = pt.specify_shape(movement, (None, study.sites, study.sites))
    observed = pm.Data("observed_values", study.codes[records], dims=("animal", "occasion"))
    variable = HistoriesRV()(
        observed,
        survival,
        movement,
        capture,
        study.steps.astype(np.int32)[records],
        study.lost_at[records],
        weights,
        rng=pt.random.shared_rng(seed=None),
        return_next_rng=True,
    )[1]
    model.register_rv(variable, name, observed=observed, dims=("animal", "occasion"))
