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
from bayeschoice.families.series.observations import Observations
from bayeschoice.families.series.propriety import posterior_tails_of, refuse_flat_mean
from bayeschoice.families.series.recursions import GAP, GIVEN, SCORED
from bayeschoice.families.series.reduction import has_no_noise, reduction_of
from bayeschoice.families.series.starts import starts
from bayeschoice.family import Family
from bayeschoice.priors.declaration import Prior
from bayeschoice.priors.tails import record_all
from bayeschoice.sampling import ensemble
from bayeschoice.sampling.driver import MOST_VALUES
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
        found = _room(posterior, len(times))
        for lanes, partials, departures in self._departures(posterior, kalman):
            errors, variances = kalman.innovations(partials, departures)
            found[lanes] = (errors / np.sqrt(variances)).T
        return self._labelled(posterior, found, times)

    def predict(
        self, posterior: xr.Dataset, data: pd.DataFrame | None, rng: np.random.Generator
    ) -> xr.Dataset:
        series = self.series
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
        kalman, found = filter_for(series.orders, series.steps), _room(posterior, len(gaps))
        stored = 2 * series.orders.state_size
        for lanes, partials, departures in self._departures(posterior, kalman, stored=stored):
            found[lanes] = kalman.fill(partials, departures, rng).T
        return self._in_units(posterior, found, gaps, covariates)

    def forecast(
        self, posterior: xr.Dataset, steps: int, data: pd.DataFrame | None, rng: np.random.Generator
    ) -> xr.Dataset:
        series, orders = self.series, self.series.orders
        count, kinds = len(series.steps), series.steps
        times = count + np.arange(steps)
        covariates = self._covariates_at(times, data, "step")
        # An autoregression's future depends on its last values alone, if they are all there.
        memory = orders.ar_degree + orders.differencing_degree + 1
        if not orders.ma_degree and memory < count and (kinds[-memory:] != GAP).all():
            kinds = np.where(np.arange(memory) < orders.given, GIVEN, SCORED)
        kalman = filter_for(orders, np.append(kinds, np.full(steps, SCORED)))
        drawn, found = np.arange(len(kalman.steps)) >= len(kinds), _room(posterior, steps)
        for lanes, partials, past in self._departures(posterior, kalman, count - len(kinds)):
            whole = np.concatenate([past, np.zeros((steps, past.shape[1]))])
            found[lanes] = kalman.draw(partials, whole, drawn, rng).T
        return self._in_units(posterior, found, times, covariates)

    def _departures(
        self, posterior: xr.Dataset, kalman: Filter, start: int = 0, stored: int = 1
    ) -> Iterator[tuple[slice, np.ndarray, np.ndarray]]:
        """For groups of draws, their coefficients and the series less its level, over sigma."""
        values, design = self.series.values[start:], self.series.design()[start:]
        present = (self.series.steps[start:] != GAP)[:, None]
        partials, location = self.partials(posterior), self._location(posterior)
        [sigma] = _rows(posterior, ["sigma"])
        for lanes in kalman.lanes(len(sigma), stored * len(kalman.steps)):
            departures = present * (values[:, None] - design @ location[:, lanes])
            yield lanes, partials[:, lanes], departures / sigma[lanes]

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
        drawn = self._labelled(posterior, found, times)
        names = ["mu", "sigma", *self._tails]
        if all(self._tails.get(name, Tails()).moments == math.inf for name in names):
            record_tails(drawn, Tails(math.inf))
        return drawn.to_dataset(name=self.name)

    def _labelled(
        self, posterior: xr.Dataset, found: np.ndarray, times: np.ndarray
    ) -> xr.DataArray:
        shape = (posterior.sizes["chain"], posterior.sizes["draw"], len(times))
        labels = {"time": self.series.axis.labels(times)}
        return xr.DataArray(found.reshape(shape), labels, ("chain", "draw", "time"))


def _rows(posterior: xr.Dataset, names: Sequence[str]) -> np.ndarray:
    count = posterior.sizes["chain"] * posterior.sizes["draw"]
    parts = [posterior[name].to_numpy().reshape(count, -1).T for name in names]
    return np.ascontiguousarray(np.concatenate([np.empty((0, count)), *parts]))


def _room(posterior: xr.Dataset, length: int) -> np.ndarray:
    """An empty array with ``length`` numbers for each draw."""
    count = posterior.sizes["chain"] * posterior.sizes["draw"]
    refuse_huge(count * length)
    return np.empty((count, length))


def refuse_huge(size: int) -> None:
    if size > MOST_VALUES:
        raise ValueError(
            f"The result would take {size * 8e-9:,.0f} GB, over the limit of "
            f"{MOST_VALUES * 8e-9:.0f} GB. Pass fewer draws, such as idata.isel(draw=slice(50))."
        )
