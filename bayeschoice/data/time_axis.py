"""Place a DataFrame's rows on a regular grid of times, and label its steps, past and future."""

import datetime
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype, is_bool
from pandas.tseries import offsets
from pandas.tseries.frequencies import to_offset

from . import columns

#: The step of time: a number for times that are numbers, otherwise a pandas frequency.
type Frequency = str | float | offsets.BaseOffset | datetime.timedelta | None

MOST_STEPS = 10_000_000
#: Decimal times, such as 1990.083 for February, may be this share of a step off the grid.
_ROUNDING = 0.05
_UTC_OFFSET = r"(?<=:\d\d)(\.\d+)?\s*(?:Z|[+-]\d\d(?::?\d\d)?)$"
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
        return columns.storable(times)

    def rows_at(self, frame: pd.DataFrame, positions: np.ndarray) -> np.ndarray:
        """The rows of further data that hold these steps: by their times, or else in order."""
        named = self.name in (*frame.columns, *frame.index.names)
        name = self.name if named and not (self.from_index and _is_dated(frame.index)) else None
        times = None if self.step is None else _Times.of(frame, name)
        if times is None:
            if len(frame) != len(positions):
                raise ValueError(
                    f"data has {len(frame):,} rows, and {len(positions):,} are needed: give one "
                    f"for each time, the first being {self.labels(positions[:1])[0]}."
                )
            return np.arange(len(frame))
        found = pd.Index(times.locate(replace(self, length=int(positions.max()) + 1)))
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
    times = _Times.of(frame, time)
    if times is None:
        if freq is not None:
            raise ValueError(
                "freq needs times: name their column with time=, or give the DataFrame a "
                "DatetimeIndex or a PeriodIndex."
            )
        return TimeAxis(len(frame)), np.arange(len(frame))
    times.refuse_repeats()
    misfits = []
    for axis in times.grids(freq):
        positions = times.locate(axis)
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
        order = positions.argsort()
        times.refuse(
            np.arange(len(frame)) == order[np.diff(positions[order]).argmax() + 1],
            f"follows a long gap, and at a step of {_text(axis.step)} only {len(frame):,} of "
            f"{axis.length:,} times have a row",
            "If that is so, confirm the step with freq=. Numbers such as 202401 must first become "
            "dates, through pd.to_datetime(..., format=...)",
        )
    return axis, positions


@dataclass(frozen=True)
class _Times:
    """The times of a frame's rows: numbers or instants, and for instants the local clock."""

    frame: pd.DataFrame
    name: Hashable | None
    values: pd.Index
    clock: pd.DatetimeIndex | None = None
    period: Any = None

    @classmethod
    def of(cls, frame: pd.DataFrame, name: Hashable | None) -> "_Times | None":
        source = frame.index if name is None else pd.Index(columns.column(frame, name))
        if name is None and not _is_dated(source):
            return None
        times = cls(frame, name, source)
        times.refuse(source.isna(), "is not a time", "Fill it in, or drop the row")
        if isinstance(source, pd.CategoricalIndex):
            source = source.astype(source.categories.dtype)
        kind = infer_dtype(source)
        if kind == "period":
            try:
                periods = pd.PeriodIndex(source)
            except (TypeError, ValueError) as error:
                raise ValueError(f"Give {name!r} periods of one length: {error}.") from None
            starts = periods.to_timestamp(how="start")
            return replace(times, values=starts, clock=starts, period=periods.freq)
        if source.dtype.kind == "M":
            return times._dated(pd.DatetimeIndex(source))
        if kind in ("date", "datetime", "datetime64"):
            return times._from_text(source.map(str))
        if kind == "string" and pd.to_numeric(source, errors="coerce").isna().any():
            return times._from_text(source)
        if source.dtype.kind in "iu":
            return replace(times, values=pd.Index(source.to_numpy(np.int64)))
        numbers = columns.numbers(frame, name)
        whole = np.all(numbers % 1 == 0) and np.abs(numbers).max() < 2**53
        return replace(times, values=pd.Index(numbers.astype(np.int64) if whole else numbers))

    def _dated(self, instants: pd.DatetimeIndex) -> "_Times":
        return replace(self, values=instants, clock=instants.tz_localize(None))

    def _from_text(self, source: pd.Index) -> "_Times":
        text = source.astype("str").str.strip()
        local = pd.Index(text.to_numpy(object), dtype=object).str.replace(
            _UTC_OFFSET, r"\1", regex=True
        )
        instants = pd.to_datetime(text, format="ISO8601", utc=True, errors="coerce")
        remedy = (
            "Write it as 2024-01-31, or say how to read it: 01/02/2024 could have the day or the "
            f"month first. For example, pd.read_csv(..., parse_dates=[{self.name!r}], "
            "date_format='%d/%m/%Y'), or pd.PeriodIndex(..., freq='Q') for quarters"
        )
        self.refuse(instants.isna(), "is not a date in ISO form", remedy)
        zoned = np.asarray(local != text)
        if not zoned.any():
            return self._dated(instants.tz_localize(None))
        self.refuse(~zoned, "has no UTC offset, unlike other rows", "Give all rows one, or none")
        return replace(self, values=instants, clock=pd.to_datetime(local, format="ISO8601"))

    def refuse(self, bad: np.ndarray, problem: str, remedy: str) -> None:
        if self.name is not None:
            columns.refuse_rows(self.frame, self.name, bad, problem, remedy)
        elif bad.any():
            row = int(bad.argmax())
            raise ValueError(f"The index, row {row}: {self.frame.index[row]} {problem}. {remedy}.")

    def refuse_repeats(self) -> None:
        if not self.values.is_unique:
            repeated = self.values.duplicated()
            first = int((self.values == self.values[repeated.argmax()]).argmax())
            row = first if self.name is None else self.frame.index[first]
            self.refuse(
                repeated,
                f"repeats the time of row {row}",
                "Keep one row for each time, or fit several series one by one with bc.sample_by",
            )

    def grids(self, freq: Frequency) -> Iterator[TimeAxis]:
        """The grids that the times may lie on, the likeliest first."""
        if self.clock is None:
            yield self._number_grid(freq)
            return
        instants, clock = self.values.sort_values(), self.clock.sort_values()
        # Text with several UTC offsets shows the local clock, but not the name of its zone.
        zone = instants.tz if instants.tz_localize(None).sort_values().equals(clock) else None
        for step in self._steps(instants, clock, freq):
            # Hours pass evenly when the clocks change; days and months follow the clock.
            even = [(instants, None)] * isinstance(step, offsets.Tick)
            for times, own_zone in [*even, (clock, zone)]:
                typical = ((times[0] + 4 * step) - (times[0] + step)) / 3
                length = self._refuse_long((times[-1] - times[0]) / typical, step)
                yield TimeAxis(length, times[0], step, self.name, own_zone, self.period)

    def _steps(
        self, instants: pd.DatetimeIndex, clock: pd.DatetimeIndex, freq: Frequency
    ) -> list[offsets.BaseOffset]:
        if freq is None:
            stated = [self.values.freq] if self.values.freq and self.values.freq.n > 0 else []
            return stated + _date_steps(instants, clock)
        if self.period is not None:
            periods = pd.period_range(clock[0], periods=3, freq=self.period)
            if freq in (periods.freqstr, periods.freqstr.partition("-")[0]):
                return _date_steps(periods.to_timestamp(), periods.to_timestamp())
        return [_offset(freq)]

    def _number_grid(self, freq: Frequency) -> TimeAxis:
        times = np.sort(self.values.to_numpy())
        if freq is not None and (
            not isinstance(freq, Real) or is_bool(freq) or not 0 < float(freq) < np.inf
        ):
            raise ValueError(
                f"Column {self.name!r} holds numbers, so freq must be a positive number, not "
                f"{freq!r}. For a calendar, convert the column with pd.to_datetime."
            )
        spacings, span = np.diff(times), times[-1] - times[0]
        step: Any = freq
        if step is None and times.dtype.kind == "i":
            step = _commonest(spacings)
        elif step is None:  # rounded times show their step best over the whole span
            rough = np.quantile(spacings, 0.5, method="lower") if len(spacings) else 1
            rough = spacings[np.abs(spacings / rough - 1) < 4 * _ROUNDING].mean() if span else 1
            count = np.rint(spacings / rough).sum()
            step = span / count if span else 1
            # Months rounded to 1990.083, 1990.167 are still twelfths, also in a forecast's labels.
            parts, rounding = round(1 / step), np.abs((times - times[0]) / step % 1 - 0.5)
            if rounding.min() < 0.5 - 1e-6 and abs(span * parts - count) < _ROUNDING / 4:
                step = 1 / parts
        step = int(step) if step % 1 == 0 and times.dtype.kind == "i" else float(step)
        return TimeAxis(self._refuse_long(span / step, step), times[0].item(), step, self.name)

    def _refuse_long(self, steps: float, step: Any) -> int:
        if steps > MOST_STEPS:
            first, last = self.values.min(), self.values.max()
            middle = self.values.sort_values()[len(self.values) // 2]
            self.refuse(
                np.asarray(self.values == (first if middle - first > last - middle else last)),
                f"stretches the grid, at a step of {_text(step)}, over the limit of "
                f"{MOST_STEPS:,} steps",
                "Correct the time if it is mistyped, or resample",
            )
        return int(steps) + 1

    def locate(self, axis: TimeAxis) -> np.ndarray:
        """Each row's position on a grid, or -1."""
        if isinstance(axis.first, pd.Timestamp) != (self.clock is not None):
            raise ValueError(f"Give times of the kind that the series has, such as {axis.first}.")
        if self.clock is None:
            exact = (self.values.to_numpy() - axis.first) / axis.step
            slack = 0 if isinstance(axis.step, int) else _ROUNDING
            return np.where(np.abs(exact - exact.round()) <= slack, exact.round(), -1).astype(int)
        times = self.values if axis.first.tz is not None else self.clock
        if times.tz is None and axis.first.tz is not None:
            raise ValueError(f"Give times with a time zone, as the series has: {axis.first}.")
        if times.tz is not None:
            times = times.tz_convert(axis.first.tz)
        elif axis.zone is not None and self.values.tz is not None:
            times = self.values.tz_convert(axis.zone).tz_localize(None)
        last = max(times.max(), axis.first)
        self._refuse_long(
            (last - axis.first) / (axis.first + 2 * axis.step - axis.first), axis.step
        )
        grid = pd.date_range(axis.first, last, freq=axis.step)
        return (
            grid.get_indexer(times)
            if len(grid) and grid[0] == axis.first
            else np.full(len(times), -1)
        )


def _is_dated(index: pd.Index) -> bool:
    return isinstance(index, pd.PeriodIndex) or index.dtype.kind == "M"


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
