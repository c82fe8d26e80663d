"""Posterior predictive checks of capture-recapture models."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pymc as pm
import xarray as xr

from bayeschoice.model import standing_of
from bayeschoice.prediction import posterior_for
from bayeschoice.records import Record
from bayeschoice.trace import WARNING

from .draws import flat_draws
from .population import ClosedPopulation
from .survival import OpenPopulation

_SMALL = 0.05
_MOST_DRAWS, _MOST_VALUES = 2000, 5 * 10**7


@dataclass(frozen=True, repr=False, eq=False)
class Fit(Record):
    """How the data compare with replicates drawn from the posterior.

    Attributes
    ----------
    p_value, mcse
        The share of replicates whose Freeman-Tukey discrepancy is at least the data's.
    heterogeneity_p_value
        For a closed population, the share whose numbers of captures vary as much between animals.
    table
        Each cell's ``observed`` and ``expected`` count, and the central 95% of its replicates.
    discrepancies
        For each draw, the ``observed`` and the ``replicate`` discrepancy.
    """

    p_value: float
    mcse: float
    heterogeneity_p_value: float | None
    note: str
    table: pd.DataFrame
    discrepancies: pd.DataFrame = field(repr=False)


def goodness_of_fit(
    model: pm.Model, idata: xr.DataTree, *, random_seed: int | np.random.Generator | None = None
) -> Fit:
    """Compare the m-array, or a closed population's capture frequencies, with replicates.

    The discrepancy is ``sum((sqrt(count) - sqrt(expected))**2)``. A small p-value means that the
    model does not fit; posterior predictive p-values err on the side of the model.

    Examples
    --------
    >>> import bayeschoice as bc
    >>> model = bc.closed_population(bc.datasets.load("deer_mice"), [f"y{t}" for t in range(1, 7)])
    >>> fit = bc.capture.goodness_of_fit(model, bc.sample(model, random_seed=1), random_seed=1)
    >>> fit.heterogeneity_p_value < 0.05
    True
    """
    posterior, standing = posterior_for(model, idata), standing_of(model)
    family, rng = standing.family, np.random.default_rng(random_seed)
    if not (isinstance(family, ClosedPopulation | OpenPopulation) and standing.same_data):
        raise ValueError("goodness_of_fit needs a capture-recapture model with its data unchanged.")
    draws, notes, heterogeneity = flat_draws(posterior), [posterior.attrs.get(WARNING, "")], None
    if isinstance(family, ClosedPopulation):
        histories = family.histories
        index = pd.RangeIndex(1, len(histories.occasions) + 1, name="captures")
        captures = histories.patterns.sum(axis=1)[histories.pattern_of_row]
        observed = np.bincount(captures - 1, histories.counts, len(index)).astype(np.int64)
        expected, replicates = family.expected_frequencies(draws), family.replicates(draws, rng)[1]
        heterogeneity = float(np.mean(_dispersion(replicates) >= _dispersion(observed) - 1e-12))
        if heterogeneity < _SMALL:
            notes.append("some animals are easier to catch than others, so N is likely too low")
    else:
        array = family.m_array()
        wanted = np.clip(_MOST_VALUES // array.width, 200, _MOST_DRAWS)
        draws = {name: x[:: -(-len(x) // wanted)] for name, x in draws.items()}
        parts = [array.draw(rates, rng) for rates in family.rates(draws, array.width)]
        expected, replicates = (np.concatenate(each) for each in zip(*parts, strict=True))
        cells = expected.any(axis=0) | (array.observed > 0)
        labels = pd.MultiIndex.from_product([array.rows, array.columns])
        index = labels.set_names(["release", "next_capture"])[cells.ravel()]
        observed, expected, replicates = (
            x[..., cells] for x in (array.observed, expected, replicates)
        )
    ours, theirs = (((x**0.5 - expected**0.5) ** 2).sum(axis=1) for x in (observed, replicates))
    p_value = float(np.mean(theirs >= ours))
    if p_value < _SMALL:
        notes.append("the data lie further from the model than its own replicates do")
    lower, upper = np.quantile(replicates, [0.025, 0.975], axis=0, method="inverted_cdf")
    table = {
        "observed": observed,
        "expected": expected.mean(axis=0),
        "lower": lower,
        "upper": upper,
    }
    return Fit(
        p_value,
        (p_value * (1 - p_value) / len(ours)) ** 0.5,
        heterogeneity,
        "; ".join(filter(None, notes)),
        pd.DataFrame(table, index),
        pd.DataFrame({"observed": ours, "replicate": theirs}),
    )


def _dispersion(frequencies: np.ndarray) -> np.ndarray:
    """The variance of the number of captures among the animals seen."""
    captures = np.arange(frequencies.shape[-1])
    shares = frequencies / np.maximum(frequencies.sum(axis=-1, keepdims=True), 1)
    return shares @ captures**2 - (shares @ captures) ** 2
