"""Read capture histories from a text column, or from a column for each occasion."""

import re
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_bool, is_hashable, is_number

from . import columns
from .coordinates import storable

#: Codes for an occasion. Sites are coded from 1.
UNSAMPLED, UNSEEN = -1, 0
MOST_OCCASIONS, MOST_SITES = 300, 30
#: In order of precedence, so that a site's name may hold a space or a hyphen.
_SEPARATORS = (r"[,;|]", r"\s+", r"[-_/:]")
#: Labels that cannot be several occasions run together, such as "101" or "A0B".
_LABEL = re.compile(r"[0.]|[1-9][0-9]?|[^\W\d_][^0]*")
_WHOLE = re.compile(r"[0-9]+")


@dataclass(frozen=True, eq=False)
class Histories:
    """The distinct ``patterns`` of codes, and each row's pattern, count of animals and fate."""

    patterns: np.ndarray
    pattern_of_row: np.ndarray
    counts: np.ndarray
    lost: np.ndarray
    occasions: pd.Index
    sites: pd.Index


def split_history(text: str) -> list[str]:
    """The code for each occasion.

    Examples
    --------
    >>> split_history("A0B"), split_history("A, 0, B")
    (['A', '0', 'B'], ['A', '0', 'B'])
    """
    text = text.strip()
    for separator in _SEPARATORS:
        if re.search(separator, text):
            return [code.strip() for code in re.split(separator, text)]
    return list(text)


def history_fault(codes: Sequence[str], length: int, one_site: bool) -> tuple[str, str] | None:
    """What is wrong with a history, as a predicate, and the remedy."""
    for code in codes:
        if not _LABEL.fullmatch(code):
            return f"has the stray code {code!r}", (
                "Write 0 for not seen, . for not sampled, and 1 or a site's code for seen"
            )
    if len(codes) != length:
        return f"has {len(codes)} occasions, where the others have {length}", (
            "Give every history the same length, with 0 for the occasions before marking"
        )
    return _content_fault(codes, one_site)


def _content_fault(codes: Sequence[str], one_site: bool) -> tuple[str, str] | None:
    seen = [code for code in codes if code not in ("0", ".")]
    if not seen:
        return "belongs to a history with no capture", (
            "Drop the row: animals that were never caught are not part of the data"
        )
    if one_site and (site := next((code for code in seen if code != "1"), None)):
        return f"belongs to a history with the site code {site!r}, but this model has one site", (
            "Recode every capture as 1, or use arnason_schwarz"
        )
    return None


def read_histories(
    frame: pd.DataFrame, history: Any, count: Hashable | None, *, one_site: bool
) -> Histories:
    """Check and encode the histories. A negative count marks animals lost at their last capture."""
    several = not is_hashable(history) or isinstance(history, range | tuple)
    if several and not (isinstance(history, tuple) and history in frame.columns):
        names = list(history)
        rows, distinct = _from_columns(frame, names, one_site)
        occasions = storable(pd.Index(names, tupleize_cols=False))
    else:
        rows, distinct = _from_text(frame, history, one_site)
        labels = frame.attrs.get("occasions", ())
        length = len(distinct[0])
        occasions = pd.Index(labels if len(labels) == length else range(1, length + 1))
    if not 2 <= len(occasions) <= MOST_OCCASIONS:
        raise ValueError(
            f"The histories have {len(occasions)} occasion(s), and need 2 to {MOST_OCCASIONS}. "
            "Name one column of whole histories or a list of columns, or pool occasions."
        )
    sites = sorted({code for codes in distinct for code in codes} - {"0", "."})
    if numbered := all(map(_WHOLE.fullmatch, sites)):
        sites.sort(key=int)
    if len(sites) > MOST_SITES:
        raise ValueError(
            f"The histories name {len(sites)} sites, more than the limit of {MOST_SITES}. Check "
            "that only occasions are among the history columns, or pool neighbouring sites."
        )
    number = {".": UNSAMPLED, "0": UNSEEN} | {site: i + 1 for i, site in enumerate(sites)}
    patterns = np.array([[number[code] for code in codes] for codes in distinct], np.int8)
    signed = _signed_counts(frame, count)
    labels = pd.Index([int(site) for site in sites] if numbered else sites)
    return Histories(patterns, rows, np.abs(signed), signed < 0, occasions, labels)


def _from_text(
    frame: pd.DataFrame, name: Hashable, one_site: bool
) -> tuple[np.ndarray, list[list[str]]]:
    rows, found = pd.factorize(columns.column(frame, name))
    columns.refuse_rows(frame, name, rows < 0, "is a missing value", "Fill it in or drop the row")
    texts = found.tolist()
    columns.refuse_rows(
        frame,
        name,
        np.array([not isinstance(text, str) for text in texts])[rows],
        "is not text, and a history read as a number has lost its leading zeros",
        "Read the file with pd.read_csv(..., dtype=str) or, for this column alone, "
        f"dtype={{{name!r}: str}}",
    )
    distinct = [split_history(text) for text in texts]
    length = int(np.bincount([len(codes) for codes in distinct], np.bincount(rows)).argmax())
    faults = [history_fault(codes, length, one_site) for codes in distinct]
    if fault := next(filter(None, faults), None):
        columns.refuse_rows(frame, name, np.array([f == fault for f in faults])[rows], *fault)
    return rows, distinct


def _from_columns(
    frame: pd.DataFrame, names: list[Hashable], one_site: bool
) -> tuple[np.ndarray, list[list[str]]]:
    if not names or max(Counter(names).values()) > 1:
        raise ValueError(f"history must list each occasion's column once, not {names!r}.")
    rows, cells = np.zeros(len(frame), np.intp), []
    for name in names:
        own, found = pd.factorize(columns.column(frame, name))
        remedy = "Write 0 if the animal was not seen, or '.' if the occasion was not sampled"
        columns.refuse_rows(frame, name, own < 0, "is a missing value", remedy)
        codes = np.array([code_of(cell) for cell in found.tolist()], object)
        stray = np.array([not (code == "." or code[:1].isalnum()) for code in codes])
        columns.refuse_rows(frame, name, stray[own], "is a stray code", remedy)
        if one_site:
            sited = ~np.isin(codes, ["0", "1", "."])[own]
            remedy = "Recode every capture as 1, or use arnason_schwarz"
            problem = "is a site code, but this model has one site"
            columns.refuse_rows(frame, name, sited, problem, remedy)
        rows = pd.factorize(rows * len(codes) + own)[0]
        cells.append((codes, own))
    firsts = np.unique(rows, return_index=True)[1]
    distinct = np.column_stack([codes[own[firsts]] for codes, own in cells]).tolist()
    faults = [_content_fault(codes, one_site) for codes in distinct]
    if fault := next(filter(None, faults), None):
        columns.refuse_rows(frame, names[0], np.array([f == fault for f in faults])[rows], *fault)
    return rows, distinct


def code_of(cell: Any) -> str:
    """The text of one occasion's cell; empty if it is a number that no code could be."""
    if is_bool(cell) or is_number(cell):
        return str(int(cell)) if cell >= 0 and cell % 1 == 0 else ""
    text = str(cell).strip()
    return str(int(whole[1])) if (whole := re.fullmatch(r"([0-9]+)(\.0*)?", text)) else text


def _signed_counts(frame: pd.DataFrame, name: Hashable | None) -> np.ndarray:
    if name is None:
        return np.ones(len(frame), np.int64)
    values = columns.numbers(frame, name)
    remedy = "Give the number of animals with this history, negative if they were lost on capture"
    columns.refuse_rows(frame, name, values % 1 != 0, "is not a whole number", remedy)
    columns.refuse_rows(frame, name, np.abs(values) > 1e12, "is over the limit of 1e12", remedy)
    if not values.any():
        raise ValueError(f"Column {name!r} is 0 in every row, so there are no animals.")
    return values.astype(np.int64)


def distinct_rows(table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The position of one row of each kind in a table of codes, and each row's kind."""
    kinds = np.zeros(len(table), np.int64)
    for codes in table.T:
        kinds = pd.factorize(kinds * (int(codes.max()) + 2) + codes + 1, sort=True)[0]
    examples = np.empty(kinds.max() + 1, np.intp)
    examples[kinds] = np.arange(len(table))
    return examples, kinds
