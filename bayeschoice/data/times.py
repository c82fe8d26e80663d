"""Read the times of a DataFrame's rows: dates, periods, ISO text or numbers."""

import re
from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from . import columns

_UTC_OFFSET = r"(?<=:\d\d)(\.\d+)?\s*(?:Z|[+-]\d\d(?::?\d\d)?)$"


@dataclass(frozen=True)
class Times:
    """The times of a frame's rows: numbers or instants, and for instants the local clock."""

    frame: pd.DataFrame
    name: Hashable | None
    values: pd.Index
    clock: pd.DatetimeIndex | None = None
    period: Any = None

    @classmethod
    def of(cls, frame: pd.DataFrame, name: Hashable | None) -> "Times | None":
        source = frame.index if name is None else pd.Index(columns.column(frame, name))
        if name is None and not is_dated(source):
            _refuse_shuffled_dates(source)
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
        # Numbers with decimal commas get the message of numbers, below.
        if kind == "string" and pd.to_numeric(source.str.replace(",", "."), "coerce").hasnans:
            return times._from_text(source)
        if source.dtype.kind in "iu":
            return replace(times, values=pd.Index(source.to_numpy(np.int64)))
        numbers = columns.numbers(frame, name)
        whole = np.all(numbers % 1 == 0) and np.abs(numbers).max() < 2**53
        return replace(times, values=pd.Index(numbers.astype(np.int64) if whole else numbers))

    def _dated(self, instants: pd.DatetimeIndex) -> "Times":
        return replace(self, values=instants, clock=instants.tz_localize(None))

    def _from_text(self, source: pd.Index) -> "Times":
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


def _refuse_shuffled_dates(index: pd.Index) -> None:
    """Dates that pandas has not parsed leave the rows in their order, which must then be right."""
    if not len(index) or not re.match(r"\d{4}-\d\d(?!\d)", str(index[0])):
        return
    dates = pd.to_datetime(index.map(str), format="ISO8601", utc=True, errors="coerce")
    if not dates.hasnans and not dates.is_monotonic_increasing:
        raise ValueError(
            "The index holds dates that are out of order, but it is not a DatetimeIndex, so the "
            "rows would be taken as they stand. Convert it: data.set_axis(pd.to_datetime("
            "data.index)), or pd.read_csv(..., parse_dates=True). To keep the rows' order, use "
            "data.reset_index()."
        )


def is_dated(index: pd.Index) -> bool:
    return isinstance(index, pd.PeriodIndex) or index.dtype.kind == "M"
