"""Place a DataFrame's rows on a regular grid of times, and label its steps, past and future."""

import datetime
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_bool
from pandas.tseries import offsets
from pandas.tseries.frequencies import to_offset

from .coordinates import storable
from .times import Times, is_dated

#: The step of time: a number for times that are numbers, otherwise a pandas frequency.
type Frequency = str | float | offsets.BaseOffset | datetime.timedelta | None

MOST_STEPS = 10_000_000
#: Even ``freq`` does not confirm a grid that is mostly one gap, if it is longer than both of these.
_STEPS_A_ROW, _SHORT_GRID = 100, 10_000
_CONFIRM = (
    "confirm the step with freq=. Numbers such as 202401 must first become dates, through "
    "pd.to_datetime(..., format=...)"
)
#: Decimal times, such as 1990.083 for February, may be this share of a step off the grid.
_ROUNDING = 0.05
_MONTHLY = (
    offsets.MonthBegin,
    offsets.MonthEnd,
    offsets.BusinessMonthBegin,
    offsets.BusinessMonthEnd,
)


@dataclass(frozen=True)
class TimeAxis:
    """``length`` times, from ``first`` in steps of ``step``, read from the column ``name``.

    Attributes
    ----------
    first, step
        Numbers, or a Timestamp and an offset. A step of None stands for the order of the rows.
    zone
        The time zone of a grid that follows the local clock, and so has a naive ``first``.
    period
        The frequency of the labels, if they are periods.
    from_index
        Whether the times are the frame's index, whose name ``name`` then is.
    """

    length: int
    first: Any = 0
    step: Any = None
    name: Hashable | None = None
    zone: datetime.tzinfo | None = None
    period: Any = None
    from_index: bool = False

    def labels(self, positions: np.ndarray) -> pd.Index:
        """The `storable` labels of some steps, which may lie beyond the end."""
        if not isinstance(self.first, pd.Timestamp):
            times = self.first + (self.step or 1) * positions
            if times.dtype.kind == "f":  # so that 1990.1 is not 1990.1000000001
                times = times.round(6 - int(np.floor(np.log10(self.step))))
            return pd.Index(times)
        try:
            grid = pd.date_range(self.first, periods=positions.max() + 1, freq=self.step)
        except (ValueError, OverflowError) as error:
            raise ValueError(f"The dates go too far ({error}): ask for fewer steps.") from None
        times = grid[positions]
        if self.period is not None:
            times = times.to_period(self.period)
        elif self.zone is not None:
            summer = np.ones(len(times), bool)
            times = times.tz_localize(self.zone, ambiguous=summer, nonexistent="shift_forward")
        return storable(times)

    def rows_at(self, frame: pd.DataFrame, positions: np.ndarray) -> np.ndarray:
        """The rows of further data that hold these steps: by their times, or else in order."""
        named = self.name in (*frame.columns, *frame.index.names)
        name = self.name if named and not (self.from_index and is_dated(frame.index)) else None
        times = None if self.step is None else Times.of(frame, name)
        if times is None:
            if len(frame) != len(positions):
                raise ValueError(
                    f"data has {len(frame):,} rows, and {len(positions):,} are needed: give one "
                    f"for each time, the first being {self.labels(positions[:1])[0]}."
                )
            return np.arange(len(frame))
        found = pd.Index(_locate(times, replace(self, length=int(positions.max()) + 1)))
        wanted = found.isin(positions)
        times.refuse(found.duplicated() & wanted, "is a repeated time", "Keep one row for each")
        absent = positions[~np.isin(positions, found)]
        if len(absent):
            raise ValueError(
                f"data has no row for time {self.labels(absent[:1])[0]}: give one for each of "
                f"the {len(positions):,} times from {self.labels(positions[:1])[0]} on."
            )
        return np.flatnonzero(wanted)[found[wanted].get_indexer(positions)]


def time_axis(
    frame: pd.DataFrame, time: Hashable | None = None, freq: Frequency = None
) -> tuple[TimeAxis, np.ndarray]:
    """The grid that the rows lie on, and each row's position on it.

    Without ``freq`` the step is the most common spacing, and over half the grid must have a row.

    Examples
    --------
    >>> frame = pd.DataFrame({"month": ["2024-04-30", "2024-01-31", "2024-02-29"]})
    >>> axis, positions = time_axis(frame, "month")
    >>> positions.tolist(), str(axis.labels(np.array([4]))[0].date())
    ([3, 0, 1], '2024-05-31')
    """
    times = Times.of(frame, time)
    if times is None:
        if freq is not None:
            raise ValueError(
                "freq needs times: name their column with time=, or give the DataFrame a "
                "DatetimeIndex or a PeriodIndex."
            )
        return TimeAxis(len(frame)), np.arange(len(frame))
    times.refuse_repeats()
    misfits = []
    for axis in _grids(times, freq):
        _refuse_far_off(times, axis, freq)
        positions = _locate(times, axis)
        if positions.min() >= 0 and pd.Index(positions).is_unique:
            break
        misfits.append(((positions < 0) | pd.Index(positions).duplicated(), axis))
    else:
        off, axis = min(misfits, key=lambda misfit: misfit[0].sum())
        times.refuse(
            off,
            f"is not on the grid that starts at {axis.first} with step {_text(axis.step)}",
            "Correct the time, set the step with freq=, or put the rows in periods, as "
            "dates.dt.to_period('M') does for months",
        )
    axis = replace(axis, length=int(positions.max()) + 1)
    if time is None:
        axis = replace(axis, name=frame.index.name, from_index=True)
    if freq is None and 2 * len(frame) < axis.length:
        _refuse_sparse(times, axis, _CONFIRM)
    return axis, positions


def _grids(times: Times, freq: Frequency) -> Iterator[TimeAxis]:
    """The grids that the times may lie on, the likeliest first."""
    if times.clock is None:
        yield _number_grid(times, freq)
        return
    instants, clock = times.values.sort_values(), times.clock.sort_values()
    # Text with several UTC offsets shows the local clock, but not the name of its zone.
    zone = instants.tz if instants.tz_localize(None).sort_values().equals(clock) else None
    for step in _steps(times, instants, clock, freq):
        # Hours pass evenly when the clocks change; days and months follow the clock.
        even = [(instants, None)] * isinstance(step, offsets.Tick)
        for ruler, own_zone in [*even, (clock, zone)]:
            typical = ((ruler[0] + 4 * step) - (ruler[0] + step)) / 3
            length = _refuse_long(times, (ruler[-1] - ruler[0]) / typical, step)
            yield TimeAxis(length, ruler[0], step, times.name, own_zone, times.period)


def _steps(
    times: Times, instants: pd.DatetimeIndex, clock: pd.DatetimeIndex, freq: Frequency
) -> list[offsets.BaseOffset]:
    if freq is None:
        stated = [times.values.freq] if times.values.freq and times.values.freq.n > 0 else []
        return stated + _date_steps(instants, clock)
    if times.period is not None:
        periods = pd.period_range(clock[0], periods=3, freq=times.period)
        if freq in (periods.freqstr, periods.freqstr.partition("-")[0]):
            return _date_steps(periods.to_timestamp(), periods.to_timestamp())
    return [_offset(freq)]


def _number_grid(times: Times, freq: Frequency) -> TimeAxis:
    numbers = np.sort(times.values.to_numpy())
    if freq is not None and (
        not isinstance(freq, Real) or is_bool(freq) or not 0 < float(freq) < np.inf
    ):
        raise ValueError(
            f"Column {times.name!r} holds numbers, so freq must be a positive number, not "
            f"{freq!r}. For a calendar, convert the column with pd.to_datetime."
        )
    spacings, span = np.diff(numbers), numbers[-1] - numbers[0]
    step: Any = freq
    if step is None and numbers.dtype.kind == "i":
        step = _commonest(spacings)
    elif step is None:  # rounded times show their step best over the whole span
        rough = np.quantile(spacings, 0.5, method="lower") if len(spacings) else 1
        rough = spacings[np.abs(spacings / rough - 1) < 4 * _ROUNDING].mean() if span else 1
        count = np.rint(spacings / rough).sum()
        step = span / count if span else 1
        # Months rounded to 1990.083, 1990.167 are still twelfths, also in a forecast's labels.
        parts, rounding = round(1 / step), np.abs((numbers - numbers[0]) / step % 1 - 0.5)
        if rounding.min() < 0.5 - 1e-6 and abs(span * parts - count) < _ROUNDING / 4:
            step = 1 / parts
    step = int(step) if step % 1 == 0 and numbers.dtype.kind == "i" else float(step)
    return TimeAxis(_refuse_long(times, span / step, step), numbers[0].item(), step, times.name)


def _refuse_long(times: Times, steps: float, step: Any) -> int:
    if steps > MOST_STEPS:
        first, last = times.values.min(), times.values.max()
        middle = times.values.sort_values()[len(times.values) // 2]
        times.refuse(
            np.asarray(times.values == (first if middle - first > last - middle else last)),
            f"stretches the grid, at a step of {_text(step)}, over the limit of "
            f"{MOST_STEPS:,} steps",
            "Correct the time if it is mistyped, or resample",
        )
    return int(steps) + 1


def _refuse_far_off(times: Times, axis: TimeAxis, freq: Frequency) -> None:
    """Refuse a grid that is mostly one gap before laying it out, which may take seconds."""
    rows = len(times.values)
    if axis.length <= (4 * rows if freq is None else max(_STEPS_A_ROW * rows, _SHORT_GRID)):
        return
    ordered = times.values.sort_values()
    if (ordered[1:] - ordered[:-1]).max() > (ordered[-1] - ordered[0]) / 2:
        _refuse_sparse(times, axis, _CONFIRM if freq is None else "add rows of NaN for the gap")


def _refuse_sparse(times: Times, axis: TimeAxis, remedy: str) -> None:
    """Show the row beside the longest gap, on the side that has fewer."""
    order, rows = times.values.argsort(), len(times.values)
    before = int((times.values[order[1:]] - times.values[order[:-1]]).argmax()) + 1
    early = 2 * before < rows
    times.refuse(
        np.arange(rows) == order[before - early],
        f"{'precedes' if early else 'follows'} a long gap, and at a step of {_text(axis.step)} "
        f"only {rows:,} of about {axis.length:,} times have a row",
        f"Correct the time if it is mistyped. If it is right, {remedy}",
    )


def _locate(times: Times, axis: TimeAxis) -> np.ndarray:
    """Each row's position on a grid, or -1."""
    if isinstance(axis.first, pd.Timestamp) != (times.clock is not None):
        raise ValueError(f"Give times of the kind that the series has, such as {axis.first}.")
    if times.clock is None:
        exact = (times.values.to_numpy() - axis.first) / axis.step
        slack = 0 if isinstance(axis.step, int) else _ROUNDING
        return np.where(np.abs(exact - exact.round()) <= slack, exact.round(), -1).astype(int)
    dates = times.values if axis.first.tz is not None else times.clock
    if dates.tz is None and axis.first.tz is not None:
        raise ValueError(f"Give times with a time zone, as the series has: {axis.first}.")
    if dates.tz is not None:
        dates = dates.tz_convert(axis.first.tz)
    elif axis.zone is not None and times.values.tz is not None:
        dates = times.values.tz_convert(axis.zone).tz_localize(None)
    last = max(dates.max(), axis.first)
    _refuse_long(times, (last - axis.first) / (axis.first + 2 * axis.step - axis.first), axis.step)
    grid = pd.date_range(axis.first, last, freq=axis.step)
    return (
        grid.get_indexer(dates) if len(grid) and grid[0] == axis.first else np.full(len(dates), -1)
    )


def _date_steps(instants: pd.DatetimeIndex, clock: pd.DatetimeIndex) -> list[offsets.BaseOffset]:
    spacing = pd.Timedelta(_commonest(np.diff(instants.asi8)), instants.unit)
    days = round(spacing / pd.Timedelta(days=1))
    if spacing < pd.Timedelta(hours=23):
        return [to_offset(spacing)]
    steps = [offsets.Day(days), to_offset(spacing)]
    if days > 25 and (months := _commonest(np.diff(12 * clock.year + clock.month))):
        same_day = [pd.DateOffset(months=months)] * (clock[0].day <= 28)
        steps = [*(kind(months) for kind in _MONTHLY), *same_day, *steps]
    elif days <= 3 and clock.day_of_week.max() < 5 and (np.diff(clock.day_of_week) < 0).any():
        steps.insert(0, offsets.BusinessDay())
    return steps


def _commonest(spacings: np.ndarray) -> int:
    """The most common spacing or, if it is a multiple of one nearly as common, that one."""
    distinct, counts = np.unique(spacings, return_counts=True)
    if not len(distinct):
        return 1
    best = distinct[counts.argmax()]
    rivals = distinct[(distinct > 0) & (2 * counts >= counts.max())]
    return int(next((rival for rival in rivals if best % rival == 0), best))


def _offset(freq: Frequency) -> offsets.BaseOffset:
    try:
        step = to_offset(freq)
    except (TypeError, ValueError):
        step = None
    if step is None or step.n < 1:
        raise ValueError(
            "The times are dates, so freq must be a pandas frequency such as 'D', 'B', 'h', 'MS' "
            f"(month starts) or 'ME' (month ends), not {freq!r}."
        )
    return step


def _text(step: Any) -> str:
    return repr(step.freqstr) if isinstance(step, offsets.BaseOffset) else f"{step:g}"
