"""Read a DataFrame's columns as arrays and labels, or say which row is at fault and what to do.

Nothing here changes the frame, and every array returned is the caller's own.
"""

import difflib
import re
from collections.abc import Hashable, Iterable
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from pandas.api.types import infer_dtype, is_bool, is_hashable

from .cells import NUMBER, is_label, shown, why_not_a_number
from .coordinates import plain_labels, storable

_NAMES_SHOWN = 30
_LARGEST_EXACT_COUNT = 2**53 - 1
_REAL_KINDS = {"boolean", "decimal", "floating", "integer", "integer-na", "mixed-integer-float"}


def as_frame(data: object) -> pd.DataFrame:
    """Return ``data`` as a DataFrame with at least one row. A Series becomes one column."""
    if isinstance(data, pd.Series):
        data = data.to_frame()
    if not isinstance(data, pd.DataFrame):
        kind = f"{type(data).__module__.partition('.')[0]}.{type(data).__name__}"
        remedy = (
            "Convert it with data.to_pandas()"
            if hasattr(data, "to_pandas")
            else "Build one with pd.DataFrame({'y': values}) or pd.read_csv(path)"
        )
        raise ValueError(
            f"data must be a pandas DataFrame or Series, not {kind.removeprefix('builtins.')}. "
            f"{remedy}."
        )
    if len(data) == 0:
        raise ValueError("data has no rows. Check the file or the filter that produced it.")
    return data


def choices(name: object, valid: Iterable[Hashable]) -> str:
    """End a message about an unknown name: the valid ones, and the nearest if one is close."""
    valid = list(valid)
    listed = ", ".join(map(repr, valid[:_NAMES_SHOWN]))
    if len(valid) > _NAMES_SHOWN:
        listed += f" and {len(valid) - _NAMES_SHOWN} more"
    by_text = {str(each).strip().casefold(): each for each in valid}
    near = difflib.get_close_matches(str(name).strip().casefold(), by_text, n=1)
    return f"Choose from {listed}." + (f" Did you mean {by_text[near[0]]!r}?" if near else "")


def column(frame: pd.DataFrame, name: Hashable) -> pd.Series:
    """Return the column called ``name``, or else the index level of that name."""
    if not is_hashable(name):
        raise ValueError(
            f"Expected the name of one column, not a {type(name).__name__}. "
            "Put the values in the DataFrame and pass their column's name."
        )
    if name in frame.columns:
        found = frame[name]
        if isinstance(found, pd.Series):
            return found
        if frame.columns.nlevels > 1 and not isinstance(name, tuple):
            raise ValueError(
                f"{name!r} heads several columns. Pass a full name, such as "
                f"{next(full for full in frame.columns if full[0] == name)!r}."
            )
        raise ValueError(f"{found.shape[1]} columns are named {name!r}. Rename or drop the others.")
    levels = [level for level in frame.index.names if level is not None]
    if levels.count(name) > 1:
        raise ValueError(f"Several index levels are named {name!r}. Rename or drop the others.")
    if name in levels:
        return pd.Series(frame.index.get_level_values(name), index=frame.index, name=name)
    message = f"There is no column {name!r}. {choices(name, [*frame.columns, *levels])}"
    if list(frame.columns) == [0]:
        message += f" A Series takes a name with series.rename({name!r})."
    elif frame.shape[1] == 1 and (mark := re.search(r"[;\t|]", str(frame.columns[0]))):
        message += f" To split this one, use pd.read_csv(..., sep={mark[0]!r})."
    raise ValueError(message)


def refuse_rows(
    frame: pd.DataFrame, name: Hashable, bad_mask: ArrayLike, problem: str, remedy: str
) -> None:
    """Raise a ValueError about the first row set in ``bad_mask``, if there is one.

    The message reads "Column 'se', row 3: -1.0 <problem>. <remedy>.", so ``problem`` is a
    predicate, such as "is not positive", and ``remedy`` a sentence.
    """
    bad = np.asarray(bad_mask)
    if bad.any():
        raise _row_error(frame, name, bad, problem, remedy)


def _row_error(
    frame: pd.DataFrame, name: Hashable, bad: NDArray[np.bool_], problem: str, remedy: str
) -> ValueError:
    first, others = int(bad.argmax()), np.count_nonzero(bad) - 1
    row = shown(frame.index[first])
    if not frame.index.is_unique:
        row += f" (position {first})"
    value = shown(column(frame, name).iloc[first])
    more = f" ({others:,} more {'row fails' if others == 1 else 'rows fail'} too)" if others else ""
    return ValueError(
        f"Column {name!r}, row {row}: {value} {problem}{more}. {remedy.removesuffix('.')}."
    )


def numbers(
    frame: pd.DataFrame, name: Hashable, *, missing: bool = False, positive: bool = False
) -> NDArray[np.float64]:
    """Return a column as finite floats.

    Parameters
    ----------
    missing
        Return NaN for a missing value or blank text, instead of refusing it.
    positive
        Refuse zero and negative values.
    """
    series = column(frame, name)
    if series.dtype.kind in "biuf":
        values = series.array.to_numpy(dtype=np.float64, na_value=np.nan, copy=True)
    else:
        values = _parse(frame, name, series.to_numpy(dtype=object))
    if not np.isfinite(values).all():
        remedy = "Correct it (a log of zero or a division by zero?) or drop the row"
        refuse_rows(frame, name, np.isinf(values), "is infinite", remedy)
        if not missing:
            _refuse_missing(frame, name, np.isnan(values))
    if positive:
        remedy = "Correct it or drop the row: every value must be greater than 0"
        refuse_rows(frame, name, values <= 0, "is not positive", remedy)
    return values


def _refuse_missing(frame: pd.DataFrame, name: Hashable, absent: ArrayLike) -> None:
    remedy = f"Fill it in, or drop such rows, as data.dropna(subset=[{name!r}]) does for NaN"
    refuse_rows(frame, name, absent, "is a missing value", remedy)


def _parse(frame: pd.DataFrame, name: Hashable, cells: NDArray[np.object_]) -> NDArray[np.float64]:
    """Floats from Python objects, with NaN for the missing ones."""
    values = np.full(len(cells), np.nan)
    present = ~pd.isna(cells)
    given = cells[present]
    kind = infer_dtype(given)
    if kind in _REAL_KINDS:
        values[present] = given.astype(np.float64)
        return values
    if kind != "string":
        given = [str(int(cell) if is_bool(cell) else cell) for cell in given]
    text = pd.Series(given, dtype="str").str.strip()
    plain = text.str.fullmatch(NUMBER).to_numpy(dtype=bool)
    bad = np.zeros(len(cells), dtype=bool)
    bad[present] = ~plain & (text != "").to_numpy()
    if bad.any():
        raise _row_error(frame, name, bad, *why_not_a_number(cells[bad.argmax()]))
    values[np.flatnonzero(present)[plain]] = text[plain].to_numpy(dtype=object).astype(np.float64)
    return values


def counts(frame: pd.DataFrame, name: Hashable) -> NDArray[np.int64]:
    """Return a column of whole numbers that are not negative."""
    values = numbers(frame, name)
    refuse_rows(frame, name, values < 0, "is negative", "Correct it: a count is 0 or more")
    remedy = "Give counts, not rates or proportions"
    refuse_rows(frame, name, values != np.floor(values), "is not a whole number", remedy)
    remedy = f"Correct it: a count is at most {_LARGEST_EXACT_COUNT:,}"
    refuse_rows(frame, name, values > _LARGEST_EXACT_COUNT, "is too large", remedy)
    return values.astype(np.int64)


def flags(frame: pd.DataFrame, name: Hashable) -> NDArray[np.bool_]:
    """Return a column of booleans, or of 0 and 1, as booleans."""
    remedy = f"Recode the column as True and False, for example with data[{name!r}] == value"
    cells = column(frame, name).dropna().to_numpy(dtype=object)
    if infer_dtype(cells) == "string" and all(map(is_label, set(cells))):
        refuse_rows(frame, name, column(frame, name).notna(), "is a label", remedy)
    values = numbers(frame, name)
    refuse_rows(frame, name, (values != 0) & (values != 1), "is neither 0 nor 1", remedy)
    return values == 1


def groups(frame: pd.DataFrame, name: Hashable) -> tuple[NDArray[np.intp], pd.Index]:
    """Return each row's position among the column's distinct labels, and those labels.

    The labels are sorted, so row order does not matter; a categorical keeps its own order and
    loses its unused levels. They are in the form that `storable` gives.
    """
    series = column(frame, name)
    try:
        codes, distinct = pd.factorize(series)
    except (TypeError, NotImplementedError):  # the second is Arrow's, for nested types
        nested = [not is_hashable(cell) for cell in series]
        refuse_rows(frame, name, nested, "is not a single label", "Put one label in each row")
        raise
    _refuse_missing(frame, name, codes < 0)
    values = plain_labels(distinct)
    labels = storable(values)
    if labels.dtype == object:
        blank = np.array([not label.strip() for label in labels])
        _refuse_missing(frame, name, blank[codes])
    confused = labels.duplicated()[codes]
    if series.dtype == object and infer_dtype(series).startswith("mixed"):
        # pandas counts True and 1 as one label.
        boolean = np.array([is_bool(label) for label in distinct])
        confused |= boolean[codes] != [is_bool(cell) for cell in series]
    remedy = "Give the labels one type, or rename one of the two"
    refuse_rows(frame, name, confused, "cannot be told from a label of another type", remedy)
    if isinstance(series.dtype, pd.CategoricalDtype):
        order = distinct.argsort()
    else:
        comparable = values.dtype != object or infer_dtype(values) in _REAL_KINDS
        order = (values if comparable else labels).argsort()
    return order.argsort()[codes], labels[order]


def row_labels(frame: pd.DataFrame) -> pd.Index:
    """Return a distinct, `storable` label for each row: the index if it serves, else positions."""
    index = frame.index
    if index.is_unique and (index.nlevels > 1 or not index.hasnans):
        labels = storable(index)
        if labels.is_unique:
            return labels
    return pd.RangeIndex(len(frame))


def whole_number(value: Any, name: str, *, least: int, most: int | None = None) -> int:
    """Return an option such as ``p`` or ``k`` as an int from ``least`` to ``most``."""
    whole = isinstance(value, Real) and not is_bool(value) and value % 1 == 0
    if whole and least <= value and (most is None or value <= most):
        return int(value)
    allowed = f"of at least {least:,}" if most is None else f"from {least:,} to {most:,}"
    raise ValueError(f"{name} must be a whole number {allowed}, not {shown(value)}.")
