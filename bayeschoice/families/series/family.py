"""What the shared code may ask of a time-series model."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayeschoice.families.series import coordinates
from bayeschoice.families.series.kalman import Filter, filter_for
from bayeschoice.families.series.memory import by_memory, memories, runs, spliced, within_reach
from bayeschoice.families.series.observations import Observations
from bayeschoice.families.series.process import padded
from bayeschoice.families.series.propriety import posterior_tails_of, refuse_flat_mean
from bayeschoice.families.series.recursions import GAP, GIVEN, SCORED
from bayeschoice.families.series.reduction import has_no_noise, reduction_of
from bayeschoice.families.series.starts import starts
from bayeschoice.family import Family
from bayeschoice.limits import refuse_huge
from bayeschoice.priors.declaration import Prior
from bayeschoice.priors.tails import record_all
from bayeschoice.sampling import ensemble
from bayeschoice.sampling.job import Method
from bayeschoice.trace import Tails, record_tails


class TimeSeries(Family):
    def __init__(self, series: Observations, name: str, priors: Mapping[str, Prior]) -> None:
        self.series, self.name, orders = series, name, series.orders
        if not orders.stationary:
            refuse_flat_mean(priors, orders.p)
        self._tails = posterior_tails_of(series, priors)
        self._sampled = not all(priors[name].fixed for name in orders.free)
        self.reduction = reduction_of(series, name)
        sigma = priors["sigma"]
        if not (sigma.given and sigma.proper) and has_no_noise(self.reduction):
            raise ValueError(
                f"Column {name!r} follows an exact recursion, so the posterior of sigma piles up "
                "at 0 and is improper. Give a series with noise, or fix 'sigma' in priors."
            )
        if orders.given:
            self.conditioning = f"given the first {orders.given} value{'s' * (orders.given > 1)}"

    def starts(self, rng: np.random.Generator) -> Sequence[Mapping[str, Any]]:
        return starts(self.series, rng)

    def methods(self) -> Mapping[str, Method]:
        on_coefficients = partial(coordinates.run, orders=self.series.orders)
        return {"importance": on_coefficients, "ensemble": ensemble.run} if self._sampled else {}

    def edited_methods(self) -> Mapping[str, Method]:
        return self.methods()

    def annotate(self, posterior: xr.Dataset) -> None:
        record_all(posterior, self._tails)

    def partials(self, posterior: xr.Dataset) -> np.ndarray:
        """The coefficients' free variables, shaped (parameter, draw)."""
        return _rows(posterior, self.series.orders.free)

    def residuals(self, posterior: xr.Dataset) -> xr.DataArray:
        series = self.series
        kalman, times = filter_for(series.orders, series.steps), np.flatnonzero(series.scored)
        found = room(posterior, len(times))
        groups = self._departures(posterior, np.arange(len(found)), kalman, series.columns())
        for lanes, partials, departures in groups:
            found[lanes] = kalman.innovations(partials, departures)[0].T
        return labelled(posterior, found, "time", self.series.axis.labels(times))

    def predict(
        self, posterior: xr.Dataset, data: pd.DataFrame | None, rng: np.random.Generator
    ) -> xr.Dataset:
        series, orders = self.series, self.series.orders
        gaps = np.flatnonzero(series.steps == GAP)
        if not len(gaps):
            raise ValueError(
                "predict draws the gaps of a series, and this one has none. For future values use "
                "bc.forecast; for replicates of the series, pm.sample_posterior_predictive."
            )
        covariates = series.covariates[gaps]
        absent = np.isnan(covariates).any(axis=1)
        if absent.any() or not series.terms:
            covariates[absent] = self._covariates_at(gaps[absent], data, "gap without them")
        found, whole = room(posterior, len(gaps)), series.columns()
        for memory, group in self._by_memory(posterior):
            kept = within_reach(orders, series.steps, memory)
            kalman, columns = filter_for(orders, series.steps[kept]), spliced(orders, whole, kept)
            # Splicing a differenced series moves all that follows, gaps included.
            shifts = whole[gaps] - columns[kalman.steps == GAP]
            stored = 2 * orders.state_size
            parts = self._departures(posterior, group, kalman, np.vstack([columns, shifts]), stored)
            for lanes, partials, departures in parts:
                filled = kalman.fill(partials, departures[: len(columns)], rng)
                found[lanes] = (filled + departures[len(columns) :]).T
        return self._in_units(posterior, found, gaps, covariates)

    def forecast(
        self, posterior: xr.Dataset, steps: int, data: pd.DataFrame | None, rng: np.random.Generator
    ) -> xr.Dataset:
        series, orders = self.series, self.series.orders
        times = len(series.steps) + np.arange(steps)
        covariates = self._covariates_at(times, data, "step")
        found, whole, (starts, stops) = (
            room(posterior, steps),
            series.columns(),
            runs(series.steps),
        )
        for memory, group in self._by_memory(posterior):
            # Nothing before a stretch as long as the memory bears on what follows it.
            needed = memory + orders.differencing_degree
            start = (stops - needed)[stops - starts >= needed].max(initial=0)
            kinds = np.append(series.steps[start:], np.full(steps, SCORED, np.int8))
            if start:
                kinds[kinds == GIVEN], kinds[: orders.given] = SCORED, GIVEN
            kalman, drawn = filter_for(orders, kinds), np.arange(len(kinds)) >= len(kinds) - steps
            for lanes, partials, past in self._departures(posterior, group, kalman, whole[start:]):
                found[lanes] = kalman.draw(partials, padded(past, len(kinds)), drawn, rng).T
        return self._in_units(posterior, found, times, covariates)

    def _by_memory(self, posterior: xr.Dataset) -> Iterator[tuple[int, np.ndarray]]:
        """Memories, each with the draws for which it suffices. The last is the series' length."""
        orders, count = self.series.orders, len(self.series.steps)
        lengths = memories(orders, count // 2)
        groups = zip(
            [*lengths, count], by_memory(orders, self.partials(posterior), lengths), strict=True
        )
        return ((memory, group) for memory, group in groups if len(group))

    def _departures(
        self,
        posterior: xr.Dataset,
        draws: np.ndarray,
        kalman: Filter,
        columns: np.ndarray,
        stored: int = 1,
    ) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """For groups of ``draws``, their coefficients and the series less its level, over sigma."""
        partials, location = self.partials(posterior), self._location(posterior)
        [sigma] = _rows(posterior, ["sigma"])
        for group in kalman.lanes(len(draws), stored * len(kalman.steps)):
            lanes = draws[group]
            departures = columns[:, :1] - columns[:, 1:] @ location.take(lanes, axis=1)
            yield lanes, partials.take(lanes, axis=1), departures / sigma[lanes]

    def _location(self, posterior: xr.Dataset) -> np.ndarray:
        return _rows(posterior, ["mu", "beta"] if self.series.terms else ["mu"])

    def _covariates_at(self, times: np.ndarray, data: pd.DataFrame | None, each: str) -> np.ndarray:
        series = self.series
        if not series.formula:
            if data is not None:
                raise ValueError(
                    "This model has no covariates, so it takes no data here. To use further "
                    "values of the series, build the model again with them."
                )
            return np.empty((len(times), 0))
        if data is None:
            raise ValueError(
                f"The model has covariates: pass data= with {list(series.formula.variables)} and "
                f"a row for each {each}, the first at time {series.axis.labels(times[:1])[0]}."
            )
        return series.covariates_of(data.iloc[series.axis.rows_at(data, times)])

    def _in_units(
        self, posterior: xr.Dataset, found: np.ndarray, times: np.ndarray, covariates: np.ndarray
    ) -> xr.Dataset:
        found *= _rows(posterior, ["sigma"]).T
        design = self.series.orders.design(times, covariates)
        for path, location in zip(found, self._location(posterior).T, strict=True):
            path += design @ location  # draw by draw, so that the result is not held twice
        drawn = labelled(posterior, found, "time", self.series.axis.labels(times))
        names = ["mu", "sigma", *self._tails]
        if all(self._tails.get(name, Tails()).moments == math.inf for name in names):
            record_tails(drawn, Tails(math.inf))
        return drawn.to_dataset(name=self.name)


def _rows(posterior: xr.Dataset, names: Sequence[str]) -> np.ndarray:
    count = posterior.sizes["chain"] * posterior.sizes["draw"]
    parts = [posterior[name].to_numpy().reshape(count, -1).T for name in names]
    return np.ascontiguousarray(np.concatenate([np.empty((0, count)), *parts]))


def room(posterior: xr.Dataset, length: int) -> np.ndarray:
    """An empty array with ``length`` numbers for each draw."""
    count = posterior.sizes["chain"] * posterior.sizes["draw"]
    remedy = "Pass fewer draws, such as idata.isel(draw=slice(50))."
    refuse_huge(count * length, "The result", remedy)
    return np.empty((count, length))


def labelled(
    posterior: xr.Dataset, found: np.ndarray, dim: str, labels: np.ndarray | pd.Index
) -> xr.DataArray:
    """A filled `room`, over chain, draw and ``dim``."""
    shape = (posterior.sizes["chain"], posterior.sizes["draw"], len(labels))
    return xr.DataArray(found.reshape(shape), {dim: labels}, ("chain", "draw", dim))
