"""What the shared code may ask of a normal mixture."""

import json
import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import cached_property
from itertools import permutations
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
import xarray as xr

from bayeschoice.families.mixtures import conjugacy, labels, likelihood, samplers, spikes
from bayeschoice.families.mixtures.components import NAMES, Components, Observations
from bayeschoice.families.mixtures.enumeration import enumerated_evidence
from bayeschoice.families.mixtures.predictive import new_observations
from bayeschoice.families.mixtures.starts import RoughFit, rough_fit
from bayeschoice.families.mixtures.tabulated import PriorTable, table_of
from bayeschoice.family import Family, Reduction, Values
from bayeschoice.priors import defaults
from bayeschoice.priors.declaration import Prior
from bayeschoice.priors.normal_inverse_gamma import NormalInverseGamma
from bayeschoice.priors.tails import posterior_tails, record_all
from bayeschoice.sampling.evidence.marginal import integrate
from bayeschoice.sampling.evidence.symmetry import Labellings
from bayeschoice.sampling.job import Job, Method
from bayeschoice.sampling.progress import Progress
from bayeschoice.trace import EVERY_ELEMENT, LIGHT, Tails, record_notes

#: Beyond this many rows Gibbs sweeps are dear, and the importance sampler goes first.
_GIBBS_ROWS = 600
_MOST_STARTS = 48
_WIDER_ERROR = 0.03
_WATCHED_LEVELS = np.array([0.03, 0.2, 0.4, 0.6, 0.8, 0.97])


class NormalMixture(Family):
    def __init__(
        self,
        data: Observations,
        floor: float,
        k: int,
        shared: bool,
        priors: Mapping[str, Prior],
        column: Hashable,
        observed: str,
        index: pd.Index,
        widened: Callable[[Mapping[str, float]], pm.Model],
    ) -> None:
        self.widened = widened
        self.data, self.floor, self.k, self.shared, self.priors = data, floor, k, shared, priors
        self.column, self.observed, self.index = column, observed, index
        self.exchangeable = conjugacy.is_exchangeable(priors)
        self.kernel_prior = conjugacy.kernel_prior(priors, data, k)
        # A shared sd can vanish only if every distinct value has a component to itself.
        alone = k > 1 and (not shared or k == len(data.values)) and not priors["mu"].fixed
        self.can_collapse = alone and spikes.has_infinite_spike(
            priors["sigma"], data, 1 if shared else k
        )
        if self.can_collapse:
            spikes.refuse_heap(data, column)
        self.reduction = Reduction(
            [observed], NAMES, likelihood.summarise(data), likelihood.log_likelihood
        )

    @cached_property
    def table(self) -> PriorTable | None:
        return None if self.kernel_prior else table_of(self.priors, self.data, self.k)

    @property
    def gibbs_first(self) -> bool:
        if self.k == 1 or self.data.size > _GIBBS_ROWS:
            return False
        return bool(self.kernel_prior or (not self.can_collapse and self.table))

    @cached_property
    def rough_prior(self) -> conjugacy.KernelPrior:
        """The priors that the kernel covers, and rough stand-ins for the others."""
        default = conjugacy.default_kernel_prior(self.k, self.floor, defaults.WIDTH)
        if self.table:
            precision = self.table.arrays[2] ** -2
            default = default._replace(mean=self.table.centres, precision=precision)
        prior = self.kernel_prior or conjugacy.kernel_prior(self.priors, self.data, self.k, default)
        assert prior
        return prior._replace(wall=np.where(prior.wall > 0, prior.wall, default.wall))

    def rough_fit(self, rng: np.random.Generator) -> RoughFit:
        return rough_fit(self.data, self.rough_prior, self.shared, rng)

    def values_of(self, components: Components) -> dict[str, np.ndarray]:
        """The parameters by name, in the data's units, from components in standard units."""
        weights, mu, sigma = self.data.in_data_units(components)
        sigma = sigma[:, 0] if self.shared else sigma
        return {"weights": weights, "mu": mu, "sigma": sigma, "sigma2": sigma**2}

    def standard(self, values: Mapping[Any, Any]) -> Components:
        return self.data.standardised(Components.of(values))

    def starts(self, rng: np.random.Generator) -> Sequence[Mapping[str, Any]]:
        """Each mode under every labelling, if they are few: an edit may favour any of them."""
        modes = self.rough_fit(rng).modes
        listed = math.factorial(self.k) <= _MOST_STARTS
        orders = np.array(list(permutations(range(self.k))) if listed else [range(self.k)])
        count = max(modes.draws, min(_MOST_STARTS, modes.draws * len(orders)))
        turns = np.arange(count)
        starts = modes.take(turns % modes.draws).permuted(orders[turns // modes.draws])
        values = self.values_of(starts)
        return [{name: values[name][i] for name in NAMES} for i in range(count)]

    def methods(self) -> Mapping[str, Method]:
        own = {"gibbs": samplers.gibbs, "importance": samplers.folded_importance}
        return own if self.gibbs_first else dict(reversed(own.items()))

    def edited_methods(self) -> Mapping[str, Method]:
        return {"importance": samplers.folded_importance}

    def relabel(self, draws: Values) -> Values:
        if self.k == 1 or not self.exchangeable:
            return {}
        order = labels.resolved_order(self.standard(draws), self.data)
        labelled = [name for name in (*NAMES, "sigma2") if name in draws and draws[name].ndim == 2]
        return {name: np.take_along_axis(draws[name], order, 1) for name in labelled}

    def watched(self, draws: Values) -> Values | None:
        if self.can_collapse:
            spikes.refuse_spikes(self.standard(draws), self.data, self.column)
        if self.k == 1 or not self.exchangeable:
            return None
        components = self.standard(draws)
        known = labels.identified(components, self.data)
        watched = {name: draws[name][:, known] for name in NAMES if draws[name].ndim == 2}
        watched |= {"sigma": draws["sigma"]} if self.shared else {}
        if not known.all():
            watched["the density"] = components.log_density(self.data.quantiles(_WATCHED_LEVELS))
        return watched

    def unidentified(self, values: Mapping[Any, Any]) -> list[int]:
        return np.flatnonzero(~labels.identified(self.standard(values), self.data)).tolist()

    def annotate(self, posterior: xr.Dataset) -> None:
        record_all(posterior, self._tails())
        present = [name for name in (*NAMES, "sigma2") if name in posterior]
        if self.can_collapse:
            for name in present:
                record_notes(posterior.variables[name], {EVERY_ELEMENT: spikes.NOTE})
        if samplers.UNIDENTIFIED in posterior.attrs:
            doubtful = json.loads(posterior.attrs.pop(samplers.UNIDENTIFIED))
        else:
            doubtful = self.unidentified(posterior) if set(NAMES) <= set(present) else []
        if doubtful:
            posterior.attrs["note"] = note = (
                f"components {doubtful} are not separately identified: rely on the "
                "predictive density, or try a smaller k"
            )
            for name in present:
                if posterior[name].ndim == 3:
                    notes = {f"{name}[{j}]": note for j in doubtful}
                    record_notes(posterior.variables[name], notes)

    def _tails(self) -> dict[str, Tails]:
        """A component may be empty, and then has its prior's tails."""
        priors, rows = self.priors, self.data.size
        pooled = rows if self.shared or self.k == 1 else 0
        if isinstance(joint := priors["mu"].parts[0], NormalInverseGamma):
            if np.ptp(joint.nu):
                return {}
            sigma = float(np.min(joint.nu)) + pooled
            own = {"mu": Tails(sigma, 0, 0), "sigma": Tails(sigma, math.inf, 0)}
        else:
            moments = priors["sigma"].tails.moments
            own = {"sigma": posterior_tails(priors["sigma"], moments and moments + pooled)}
            if self.k > 1 or priors["mu"].tails.moments == math.inf:
                own["mu"] = priors["mu"].tails
        return own | {"weights": LIGHT}

    def evidence(self, rng: np.random.Generator) -> tuple[float, float, str] | None:
        log = enumerated_evidence(self)
        return None if log is None else (log, 0.0, "exact")

    def labellings(self, job: Job) -> Labellings | None:
        return samplers.folded(job)

    def wider_evidence(
        self, names: Sequence[str], factor: float, rng: np.random.Generator
    ) -> float | None:
        """From the model built again: an edited one would lose its symmetry and its sampler."""
        if not self.gibbs_first:
            return None
        job = Job(self.widened(dict.fromkeys(names, factor)), rng, Progress(enabled=False))
        found = integrate(job, "auto", _WIDER_ERROR)
        return found.log if found.passes(_WIDER_ERROR) else None

    def predict(
        self, posterior: xr.Dataset, data: pd.DataFrame | None, rng: np.random.Generator
    ) -> xr.Dataset:
        return new_observations(self, posterior, data, rng)
