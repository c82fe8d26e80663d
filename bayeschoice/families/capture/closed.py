"""The factory for the size of a closed population."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt

from bayeschoice.data import columns
from bayeschoice.data.histories import UNSAMPLED, Histories, read_histories
from bayeschoice.model import FactoryModel
from bayeschoice.priors.declaration import Parameter, Priors, declare
from bayeschoice.priors.inspection import UNIT, Support

from . import abundance
from .catches import CatchesRV, FixedCatchesRV
from .population import ClosedPopulation

KINDS = ("M0", "Mt", "Mb", "Darroch")
_MOST_ANIMALS = 10**9


def closed_population(
    data: pd.DataFrame,
    history: Hashable | Sequence[Hashable],
    count: Hashable | None = None,
    kind: str = "M0",
    *,
    priors: Priors = None,
) -> pm.Model:
    """The size N of a population with no births, deaths or migration.

    With r animals seen, and n[t] caught at occasion t, the likelihood of "Mt" is::

        N! / (N - r)!  prod_t  p[t]^n[t] (1 - p[t])^(N - n[t])

    The default priors are 1/N on the integers, with no upper bound, and uniform probabilities.

    Parameters
    ----------
    data
        A row for each animal, or for each history.
    history
        A text column such as "0110", or a list of columns with one for each occasion.
    count
        The column of how many animals share the row's history.
    kind
        "M0" has one ``p``, and "Mt" one for each occasion. "Mb" has ``p`` for first capture and
        ``c`` for recapture. "Darroch" takes the catch sizes as fixed, and reports ``p = n / N``.
    priors
        For ``N``, ``p`` and ``c``. That of N is discrete, flat or a power.

    Raises
    ------
    ValueError
        If the posterior is improper.

    Examples
    --------
    >>> import bayeschoice as bc
    >>> fish = bc.capture.two_samples(marked=22, caught=60, recaptured=11)
    >>> idata = bc.sample(bc.closed_population(fish, "history", "count", "Mt"), random_seed=1)
    >>> int(idata.posterior["N"].median())
    116
    """
    if kind not in KINDS:
        raise ValueError(f"Unknown kind {kind!r}. {columns.choices(kind, KINDS)}")
    frame = columns.as_frame(data)
    histories = _closed_histories(frame, history, count)
    catches = _catches(histories)
    seen, occasions = int(catches[:, 0].sum()), len(catches)
    if isinstance(priors, Mapping) and "N" in priors:
        priors = {**priors, "N": abundance.on_integers(priors["N"])}
    names = {"Darroch": [], "Mb": ["p", "c"]}.get(kind, ["p"])
    dims = ("occasion",) if kind == "Mt" else ()

    with FactoryModel() as model:
        model.label("occasion", histories.occasions)
        model.label("catch", ["new", "marked"])
        size, *chances = declare(
            model,
            priors,
            Parameter("N", lambda: abundance.integer_power(1), Support(0, integer=True)),
            *(Parameter(name, pm.Uniform.dist, UNIT, dims, closed=True) for name in names),
        )
        observed = pm.Data("observed_values", catches, dims=("occasion", "catch"))
        if kind == "Darroch":
            chances = [pm.Deterministic("p", observed.sum(axis=1) / size, dims="occasion")]
        by_catch = chances[0][..., None] if len(chances) == 1 else pt.stack(chances)
        variable = (FixedCatchesRV if kind == "Darroch" else CatchesRV)()(
            size,
            by_catch + np.zeros((occasions, 2)),
            rng=pt.random.shared_rng(seed=None),
            return_next_rng=True,
        )[1]
        name = model.observed_name(history if isinstance(history, str) else "history")
        model.register_rv(variable, name, observed=observed, dims=("occasion", "catch"))
    family = ClosedPopulation(histories, catches, kind, model.priors_in_force, name)
    if size in model.free_RVs and abundance.centre_of(size) < seen:
        abundance.start_at(size, seen)
    return model.attach(family)


def _closed_histories(frame: pd.DataFrame, history: object, count: Hashable | None) -> Histories:
    histories = read_histories(frame, history, count, one_site=True)
    remedy = "A closed population has no losses: if all caught animals were removed, use kind='Mb'"
    columns.refuse_rows(frame, count, histories.lost, "is negative", remedy)
    if histories.counts.sum() > _MOST_ANIMALS:
        raise ValueError(f"Column {count!r} counts over {_MOST_ANIMALS:,} animals: check it.")
    unsampled = histories.patterns == UNSAMPLED
    sampled = ~unsampled.all(axis=0)
    if (partly := unsampled[:, sampled].any(axis=1)[histories.pattern_of_row]).any():
        raise ValueError(
            f"Row {frame.index.tolist()[partly.argmax()]!r} has a dot where others do not. A "
            "closed population is sampled as a whole: write 0, or fit each group by itself."
        )
    if sampled.sum() < 2:
        raise ValueError("Only one occasion was sampled, and at least two are needed.")
    return replace(
        histories, patterns=histories.patterns[:, sampled], occasions=histories.occasions[sampled]
    )


def _catches(histories: Histories) -> np.ndarray:
    animals = np.bincount(histories.pattern_of_row, histories.counts)
    caught = histories.patterns
    new = np.bincount(caught.argmax(axis=1), animals, caught.shape[1])
    return np.column_stack([new, animals @ caught - new]).astype(np.int64)
