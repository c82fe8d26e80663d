"""What an open-population model knows beyond its graph."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
import xarray as xr
from pytensor.graph import Variable

from bayeschoice.data.histories import UNSAMPLED, Histories
from bayeschoice.family import Family, Reduction, Values
from bayeschoice.graphs.batches import BatchFunction, Program
from bayeschoice.labels import element_labels
from bayeschoice.limits import refuse_huge
from bayeschoice.model import FactoryModel
from bayeschoice.priors.tails import record_all
from bayeschoice.sampling.job import Method
from bayeschoice.trace import LIGHT, record_notes

from .draws import by_animal, flat_draws, refuse_new_rows
from .effects import Effect
from .likelihood import draw_histories, history_log_probability, m_array_log_likelihood, step_rates
from .m_array import MArray
from .ridges import find_ridges
from .samplers import Samplers
from .study import Study, m_array_plan

#: `predict` returns whole histories up to this many draws times animals times occasions.
MOST_PREDICTED = 200_000_000
_VALUES_AT_ONCE = 2**20


class OpenPopulation(Family):
    def __init__(
        self,
        model: FactoryModel,
        study: Study,
        histories: Histories,
        effects: Mapping[str, Effect],
        record_of_row: np.ndarray,
    ) -> None:
        self._study, self._histories, self._record_of_row = study, histories, record_of_row
        self._priors, self._releases = model.priors_in_force, study.releases()
        if not len(self._releases.record):
            raise ValueError(
                "No animal was released before the last occasion, so the data say nothing about "
                "survival. Check the histories, and the signs of the counts."
            )
        self._shapes = {name: model[name].type.shape for name in self._priors}
        self._dimensions = {name: dict(effect.dimensions) for name, effect in effects.items()}
        if "psi" in effects:
            self._dimensions["psi"] |= dict.fromkeys(["origin", "destination"], histories.sites)
        marked, lost = study.animals.sum(), study.animals[study.lost].sum()
        self.conditioning = f"given {marked:,.0f} first captures and {lost:,.0f} losses"
        releases, step = self._releases, np.arange(study.steps.shape[1])
        self._used = np.zeros(study.steps.shape, bool)
        covered = (releases.start[:, None] <= step) & (step < releases.end[:, None])
        np.logical_or.at(self._used, releases.record, covered)
        self._free = _free_cells(model, study.sites)
        self._ridges = find_ridges(study, self._used, self._free)
        self._product = self._add_product(model)

    def _add_product(self, model: FactoryModel) -> str:
        """Report what the last step identifies, over the dimensions of its factors."""
        if not self._ridges:
            return ""
        names = [name for name in ("phi", "psi", "p") if name in self._dimensions]
        if self._study.sites == 1:
            names = ["phi", "p"]
        design, kinds = self._study.design, np.unique(self._study.steps[:, -1][self._used[:, -1]])
        kinds = kinds[np.isin(design["p_index"][kinds, 0], np.hstack([x.p for x in self._ridges]))]
        phi, p = design["phi_index"][kinds], design["p_index"][kinds]
        survival = model["phi"].flatten()[phi] ** self._ridges[0].length
        capture, labels = model["p"].flatten()[p], self._labels("phi")[phi]
        name = "_".join(names)
        if "psi" in names:
            moves = design["psi_index"][kinds][..., None] * phi.shape[1] + np.arange(phi.shape[1])
            product = survival[..., None] * model["psi"].flatten()[moves] * capture[:, None]
            labels = labels[..., None] + " " + self._labels("psi")[moves]
            labels = labels + " " + self._labels("p")[p][:, None]
        else:
            product, labels = survival * capture, labels + " " + self._labels("p")[p]
        labels, firsts = np.unique(labels.ravel(), return_index=True)
        if len(labels) == 1:
            pm.Deterministic(name, product.flatten()[0], model)
        else:
            model.label("last_step", labels.tolist())
            pm.Deterministic(name, product.flatten()[firsts], model, "last_step")
        return name

    def _labels(self, name: str) -> np.ndarray:
        axes = [labels.to_numpy() for labels in self._dimensions[name].values()]
        return np.array(element_labels(name, axes), object)

    def observed_rows(self, most_cells: int) -> tuple[np.ndarray, np.ndarray]:
        """The record and the weight of each row of the observed variable."""
        counts = self._histories.counts
        if counts.sum() * self._study.codes.shape[1] > most_cells:
            return np.arange(len(self._study.animals)), self._study.animals
        return np.repeat(self._record_of_row, counts), np.ones(1)

    def observing(self, name: str) -> "OpenPopulation":
        study, self._observed = self._study, name
        self.reduction = Reduction(
            replaces=[name],
            parameters=list(self._priors),
            data={**study.design, **m_array_plan(study, self._releases)},
            log_likelihood=partial(
                m_array_log_likelihood,
                levels=int(study.steps.shape[1] - 1).bit_length(),
                sites=study.sites,
                timed=bool((study.design["length"] != 1).any()),
            ),
        )
        return self

    def starts(self, rng: np.random.Generator) -> Sequence[Mapping[str, Any]]:
        releases, sites = self._releases, self._study.sites
        again = releases.end <= self._study.steps.shape[1]
        share = ((releases.animals @ again + 1) / (releases.animals.sum() + 2)) ** 0.5
        survival = share ** (1 / self._study.design["length"].mean())
        moves = np.ones((sites, sites))
        np.add.at(moves, (releases.origin, releases.destination), releases.animals * again)
        guess = {"phi": survival, "p": share, "psi": moves / moves.sum(axis=1, keepdims=True)}
        for name in ("phi", "p"):
            guess[name] = np.clip(guess[name], 1e-9, 1 - 1e-9)
            guess[f"{name}_intercept"] = np.log(guess[name] / (1 - guess[name]))
            guess[f"{name}_beta"] = 0.0
        return [{name: np.broadcast_to(guess[name], own) for name, own in self._shapes.items()}]

    def methods(self) -> Mapping[str, Method]:
        size = sum(np.prod(shape) for shape in self._shapes.values())
        return Samplers(self._study, self._releases, self._ridges).in_order(size)

    def edited_methods(self) -> Mapping[str, Method]:
        return self.methods()

    def annotate(self, posterior: xr.Dataset) -> None:
        record_all(posterior, dict.fromkeys(["phi", "p", "psi", self._product], LIGHT))
        for name in self._free:
            if name in posterior:
                labels = self._labels(name).reshape(len(self._free[name]), -1)
                notes = self._notes(name).items()
                remarks = {label: note for cell, note in notes for label in labels[cell]}
                if remarks:
                    record_notes(posterior.variables[name], remarks)

    def _notes(self, name: str) -> dict[int, str]:
        """For the cells that the data do not determine by themselves."""
        study, index = self._study, self._study.design[f"{name}_index"]
        sampled = study.design["sampled"][study.steps] > 0
        later = np.flip(np.logical_or.accumulate(np.flip(sampled, 1), axis=1), 1)
        informative = self._used & (sampled if name == "p" else later)
        notes: dict[int, str] = {}
        if name != "p":
            whole = sampled & np.c_[np.ones(len(sampled), bool), sampled[:, :-1]]
            bridging = np.setdiff1d(
                index[study.steps[informative]], index[study.steps[self._used & whole]]
            )
            note = "only its product across the unsampled occasion is identified"
            notes |= dict.fromkeys(bridging.tolist(), note)
        idle = np.setdiff1d(np.flatnonzero(self._free[name]), index[study.steps[informative]])
        notes |= dict.fromkeys(
            idle.tolist(), "not identified: no data bear on it, so this is the prior"
        )
        note = (
            f"not identified: the data give only the product {self._product}; the prior splits it"
        )
        for ridge in self._ridges:
            if (cells := getattr(ridge, name)) is not None:
                notes |= dict.fromkeys(cells.tolist(), note)
        return {cell: note for cell, note in notes.items() if self._free[name][cell]}

    def _evaluator(self, build: Any, *fixed: np.ndarray) -> Any:
        """A function of draws, for a graph built from the rates of the steps and ``fixed``."""
        inputs = {name: pt.tensor(shape=shape) for name, shape in self._shapes.items()}
        design = {name: pt.as_tensor(x) for name, x in self._study.design.items()}
        outputs = build(*step_rates(inputs | design), *map(pt.as_tensor, fixed))
        function = BatchFunction(Program(list(inputs.values()), [], outputs), [])
        return lambda draws: function(len(draws[next(iter(inputs))]), *(draws[x] for x in inputs))

    def log_likelihood(self, draws: Values) -> Mapping[str, xr.DataArray]:
        study = self._study
        shape = {"occasions": study.codes.shape[1], "sites": study.sites}

        def build(f: Any, psi: Any, p: Any, codes: Any, steps: Any, lost: Any) -> list[Any]:
            return [history_log_probability(codes, f, psi, p, steps, lost, **shape)]

        [terms] = self._evaluator(build, study.codes, study.steps, study.lost_at)(draws)
        # An animal with no chance of recapture has the constant term 0, which az.loo refuses.
        at_risk = (self._used & (study.codes[:, 1:] != UNSAMPLED)).any(axis=1)
        return {
            self._observed: by_animal(terms, self._record_of_row, self._histories.counts, at_risk)
        }

    def rates(self, draws: Values, width: int) -> Iterator[list[np.ndarray]]:
        """Survival, movement and capture, in batches of draws that each take ``width`` values."""
        evaluate = self._evaluator(lambda *rates: list(rates))
        step = max(1, _VALUES_AT_ONCE // width)
        for start in range(0, len(draws["p"]), step):
            yield evaluate({name: draws[name][start : start + step] for name in self._shapes})

    def m_array(self) -> MArray:
        return MArray(self._study, self._releases, self._histories)

    def predict(
        self, posterior: xr.Dataset, data: pd.DataFrame | None, rng: np.random.Generator
    ) -> xr.Dataset:
        refuse_new_rows(data)
        study, table, lead = self._study, self.m_array(), ("chain", "draw")
        shape = (posterior.sizes["chain"], posterior.sizes["draw"])
        draws = flat_draws(posterior)
        size = shape[0] * shape[1] * table.observed.size
        refuse_huge(size, "The replicate m-arrays", "Pass a trace with fewer draws.")
        drawn = np.concatenate([table.draw(x, rng)[1] for x in self.rates(draws, table.width)])
        result = xr.Dataset(
            {
                "m_array": (
                    (*lead, "release", "next_capture"),
                    drawn.reshape(*shape, *drawn.shape[1:]),
                )
            },
            {"release": table.rows, "next_capture": table.columns},
        )
        cells = int(study.animals.sum()) * study.codes.shape[1]
        if cells * len(drawn) <= MOST_PREDICTED:
            own = np.repeat(self._record_of_row, self._histories.counts)
            codes, steps, lost = study.codes[own], study.steps[own], study.lost_at[own]
            parts = [
                draw_histories(rng, codes, f, psi, p, steps, lost)
                for f, psi, p in self.rates(draws, cells)
            ]
            histories = np.concatenate(parts).reshape(*shape, *codes.shape)
            result[self._observed] = (*lead, "animal", "occasion"), histories
            result.coords["occasion"] = self._histories.occasions.to_numpy()
        return result


def _free_cells(model: FactoryModel, sites: int) -> dict[str, np.ndarray]:
    """For each probability that is not a regression, which cells (rows, for psi) are parameters."""
    found = {}
    for name, prior in model.priors_in_force.items():
        size = int(np.prod(model[name].type.shape))
        if name == "psi" and model[name] in model.free_RVs:
            found[name] = np.ones(size // sites, bool)
        elif name in ("phi", "p") and len(prior.names) == 1:
            found[name] = np.resize([isinstance(part, Variable) for part in prior.parts], size)
    return found
