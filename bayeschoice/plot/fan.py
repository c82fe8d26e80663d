"""A series and the fan of its forecast."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pymc as pm
import xarray as xr
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from ..data.columns import whole_number
from ..data.time_axis import TimeAxis
from ..decisions.draws import Draws
from ..families.series.family import TimeSeries
from ..families.series.recursions import GAP
from ..model import standing_of
from .canvas import INK, axes, legend, percent, plain, tail_levels

_LEAST_HISTORY, _HISTORY_PER_STEP = 100, 5


def forecast(
    model: pm.Model,
    future: xr.DataTree,
    *,
    prob: float | Sequence[float] = (0.5, 0.8, 0.95),
    history: int | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The end of a series, then the median and equal-tailed bands of its forecast.

    Parameters
    ----------
    model, future
        A time-series model, and the result of `bayeschoice.forecast` for it.
    prob
        The probability of each band, at each time by itself.
    history
        How many past steps to show: by default 100, or five for each step ahead if that is more.
    ax
        Where to draw; by default, on a new figure.

    Examples
    --------
    >>> import bayeschoice as bc
    >>> model = bc.ar(bc.datasets.load("lake_huron"), "level", p=2, time="year")
    >>> future = bc.forecast(model, bc.sample(model, random_seed=1), 10, random_seed=1)
    >>> bc.plot.forecast(model, future).get_xlabel()
    'year'
    """
    standing = standing_of(model)
    family = standing.family
    if not (isinstance(family, TimeSeries) and standing.same_data):
        raise ValueError(
            "This needs a model from bc.ar, bc.ma or bc.arma, with its data unchanged."
        )
    bands = {each: tail_levels(each) for each in np.sort(np.ravel(prob))[::-1].tolist()}
    series, source = family.series, Draws(future, "predictions")
    count, steps = len(series.steps), source.dataset.sizes.get("time", 0)
    ahead = count + np.arange(steps)
    if not (
        steps
        and family.name in source.dataset
        and series.axis.labels(ahead).equals(source.dataset.get_index("time"))
    ):
        raise ValueError(
            "future does not continue this model's series: pass bc.forecast(model, idata, steps)."
        )
    shown = max(_LEAST_HISTORY, _HISTORY_PER_STEP * steps)
    shown = shown if history is None else whole_number(history, "history", least=0)
    past = np.arange(max(count - shown, 0), count)
    values = np.where(series.steps[past] == GAP, np.nan, series.values[past])
    draws = source.dataset[family.name].transpose(..., "time").to_numpy().reshape(-1, steps)
    if len(past) and not np.isnan(values[-1]):  # the fan opens from the last value
        ahead, draws = np.r_[past[-1], ahead], np.c_[np.full(len(draws), values[-1]), draws]
    times = _times(series.axis, np.r_[past, ahead])
    before, after = times[: len(past)], times[len(past) :]

    ax = axes(ax, source.warning)
    if len(past):
        ax.plot(before, values, ".-", color=INK, linewidth=1, markersize=3, label="observed")
    ax.plot(after, np.median(draws, axis=0), color="C0", label="median")
    for i, (mass, levels) in enumerate(bands.items()):
        low, high = np.quantile(draws, levels, axis=0)
        shade = 0.15 + 0.25 * i / len(bands)
        ax.fill_between(after, low, high, color="C0", alpha=shade, lw=0, label=percent(mass))
    if isinstance(times, pd.DatetimeIndex):
        ax.xaxis.set_major_locator(locator := dates.AutoDateLocator(times.tz))
        ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator, times.tz))
    elif times.dtype.kind == "i":
        ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    unnamed = "step" if series.axis.step is None else "time"
    ax.set_xlabel(plain(unnamed if series.axis.name is None else series.axis.name))
    ax.set_ylabel(plain(source.dataset[family.name].attrs.get("column", family.name)))
    legend(ax)
    return ax


def _times(axis: TimeAxis, positions: np.ndarray) -> pd.Index:
    """Numbers or dates; a trace labels periods and zoned dates as text."""
    labels = axis.labels(positions)
    if axis.period is not None:
        return pd.PeriodIndex(labels, freq=axis.period).to_timestamp()
    if not isinstance(axis.first, pd.Timestamp):
        return labels
    times, zone = pd.to_datetime(labels, utc=True, format="ISO8601"), axis.zone or axis.first.tz
    return times.tz_convert(zone)
