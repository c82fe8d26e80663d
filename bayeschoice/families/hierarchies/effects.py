"""What the hierarchies share about group effects: declaring, looking up and predicting them."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
import xarray as xr
from pytensor.graph import Variable

from bayeschoice.blocks import blocks
from bayeschoice.families.hierarchies import funnel
from bayeschoice.families.hierarchies.layout import Layout, positions_among
from bayeschoice.family import Family, Values
from bayeschoice.graphs.ops import NonCentred
from bayeschoice.graphs.tape import value_of
from bayeschoice.limits import refuse_huge
from bayeschoice.model import FactoryModel
from bayeschoice.priors.declaration import Prior, Recipe
from bayeschoice.priors.tails import record_all
from bayeschoice.sampling.job import Method
from bayeschoice.trace import Tails


def is_zero(model: FactoryModel, scale: str) -> bool:
    """Whether the user fixed a scale at 0."""
    return model.priors_in_force[scale].fixed and not value_of(model[scale]).any()


def normal_effects(
    model: FactoryModel, name: str, mean: Variable, sd: Variable, scales: Sequence[str], dim: str
) -> Variable:
    """Non-centred normal effects, whose ``sd`` comes from the named scales.

    Where a scale can be exactly 0 the effects have no density, and their scores are sampled.
    """
    count = len(model.coords[dim])
    zero = [is_zero(model, scale) for scale in scales]
    if all(zero):
        return pm.Deterministic(name, pt.full(count, mean), dims=dim)
    parts = [part for scale in scales for part in model.priors_in_force[scale].parts]
    if any(zero) or any(isinstance(part, Recipe) for part in parts):
        scores = pm.Normal(f"{name}_score", shape=count, dims=dim)
        return pm.Deterministic(name, mean + sd * scores, dims=dim)
    return pm.Normal(name, mean, sd, shape=count, dims=dim, transform=NonCentred())


def latent_names(model: FactoryModel, effects: Sequence[str]) -> list[str]:
    """The free variables behind these effects."""
    return [x.name for x in model.free_RVs if x.name.removesuffix("_score") in effects]


def scores_of(
    effects: np.ndarray, mean: np.ndarray, sd: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Standard scores. Where ``sd`` is 0 the data say nothing of them."""
    return np.divide(effects - mean, sd, rng.standard_normal(effects.shape), where=sd > 0)


def quick(rng: np.random.Generator) -> np.random.Generator:
    """A generator whose draws take up to a fifth less time; they are most of a large fit."""
    return np.random.Generator(np.random.SFC64(rng.integers(2**63, size=4)))


def flat_draws(posterior: xr.Dataset, names: Iterable[str], width: int) -> dict[str, np.ndarray]:
    """Variables with one leading axis of draws, for predicting ``width`` numbers from each."""
    count = posterior.sizes["chain"] * posterior.sizes["draw"]
    remedy = "Predict fewer rows at a time, or thin the trace with idata.isel(draw=slice(100))."
    refuse_huge(count * width, "The predictions", remedy)
    return {n: posterior[n].values.reshape(count, *posterior[n].shape[2:]) for n in names}


def stored_effects(posterior: xr.Dataset, name: str, groups: pd.Index) -> np.ndarray:
    """The draws of a variable with one element for each of the fitted groups."""
    if name not in posterior:
        raise ValueError(
            f"The trace has no {name!r}, which is needed to predict for a group that was in the "
            f"data. Sample with {name!r} among var_names."
        )
    stored = posterior.get_index(posterior[name].dims[-1])
    if not np.array_equal(positions_among(groups, stored), np.arange(len(groups))):
        raise ValueError(
            f"{name!r} has other labels in the trace than in the model: pass the whole trace of "
            "this model."
        )
    return posterior[name].values.reshape(-1, len(groups))


def predictions(
    drawn: Values, posterior: xr.Dataset, dim: str, labels: pd.Index, tails: Tails
) -> xr.Dataset:
    """Label arrays shaped (draws, rows)."""
    shape = posterior.sizes["chain"], posterior.sizes["draw"], len(labels)
    found = xr.Dataset(
        {name: (("chain", "draw", dim), values.reshape(shape)) for name, values in drawn.items()},
        {dim: labels},
    )
    record_all(found, dict.fromkeys(drawn, tails))
    return found


def predictive_tails(priors: Mapping[str, Prior]) -> Tails:
    """Every default prior leaves all moments of a new effect or observation finite."""
    chosen = any(prior.given and not prior.fixed for prior in priors.values())
    return Tails() if chosen else Tails(math.inf)


class Hierarchy(Family, ABC):
    """One effect ``theta`` for each group, drawn from a population that covariates shift.

    ``sizes`` say how well each row measures its effect: standard errors, trials or exposures.
    """

    tails: dict[str, Tails]
    #: The parameter that says how much the groups differ.
    spread: str

    def __init__(
        self, model: FactoryModel, layout: Layout, observed: str, sizes: np.ndarray | None
    ) -> None:
        self.layout, self.observed, self.sizes = layout, observed, sizes
        self.priors = model.priors_in_force
        self.predictive_tails = predictive_tails(self.priors)

    @abstractmethod
    def read_sizes(self, frame: pd.DataFrame) -> np.ndarray | None:
        """The sizes of new rows, or None if no observation can be drawn for them."""

    @abstractmethod
    def new_effects(self, draws: Values, x: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """An effect from the population for each row of covariates, shaped (draws, rows)."""

    @abstractmethod
    def moved(
        self, theta: np.ndarray, draws: Values, source: np.ndarray, target: np.ndarray
    ) -> np.ndarray:
        """The effects at other covariates, each at the same quantile of its population."""

    @abstractmethod
    def observations(
        self, theta: np.ndarray, draws: Values, sizes: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """One observation of each effect."""

    def methods(self) -> Mapping[str, Method]:
        return {"importance": partial(funnel.by_importance, spread=self.spread)}

    def annotate(self, posterior: xr.Dataset) -> None:
        record_all(posterior, self.tails)

    def predict(
        self, posterior: xr.Dataset, data: pd.DataFrame | None, rng: np.random.Generator
    ) -> xr.Dataset:
        layout = self.layout
        rows = layout.rows if data is None else layout.new_rows(data)
        sizes = self.sizes if data is None else self.read_sizes(data)
        fitted = positions_among(layout.rows.groups, rows.groups)
        if data is not None and layout.group is None:
            fitted[:] = -1  # an index that happens to repeat the old one names no group
        known = fitted >= 0
        draws = flat_draws(posterior, self.priors, len(rows.codes) * (1 + (sizes is not None)))
        count = len(draws["mu"])
        stored = np.empty((count, 0))
        if known.any():
            stored = stored_effects(posterior, "theta", layout.rows.groups)
        group_x = np.where(known[:, None], layout.group_x[fitted], rows.x[rows.firsts])
        source = group_x[rows.codes]
        moves = np.flatnonzero((source != rows.x).any(axis=1))

        drawn: dict[str, np.ndarray] = {}
        for block in blocks(count, len(rows.codes)):
            some = {name: values[block] for name, values in draws.items()}
            effects = np.empty((len(some["mu"]), len(known)))
            effects[:, known] = stored[block, fitted[known]]
            effects[:, ~known] = self.new_effects(some, group_x[~known], rng)
            theta = effects[:, rows.codes]
            if len(moves):
                theta[:, moves] = self.moved(theta[:, moves], some, source[moves], rows.x[moves])
            parts = {"theta": theta}
            if sizes is not None:
                parts[self.observed] = self.observations(theta, some, sizes, rng)
            for name, part in parts.items():
                if name not in drawn:
                    drawn[name] = np.empty((count, len(rows.codes)), part.dtype)
                drawn[name][block] = part
        return predictions(drawn, posterior, layout.dimension, rows.labels, self.predictive_tails)


def shift(draws: Values, x: np.ndarray) -> Any:
    """What rows of covariates add on the link's scale, shaped (draws, rows)."""
    return draws["beta"] @ x.T if "beta" in draws else 0.0
