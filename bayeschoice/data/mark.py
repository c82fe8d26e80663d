"""Read the encounter histories of program MARK."""

import os
import re
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from .histories import history_fault

_COMMENT = re.compile(r"/\*.*?(\*/|\Z)", re.DOTALL)
_NUMBER = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?")
_DOS_END = "\x1a"
_REMARKS = "End each record with ';', and put remarks between /* and */."
_OWN_COLUMNS = ("history", "count", "group")


class _Record(NamedTuple):
    line: int
    history: str
    numbers: list[str]
    last_line: int


def read_mark(
    path: str | os.PathLike[str],
    groups: Sequence[Hashable] | None = None,
    covariates: Sequence[str] | None = None,
    *,
    encoding: str = "utf-8-sig",
) -> pd.DataFrame:
    """Read a MARK ``.inp`` file of live recaptures.

    Each record is a history, a count for each group, the covariates and a semicolon. Comments
    stand between ``/*`` and ``*/``.

    Parameters
    ----------
    path
        The file.
    groups, covariates
        Names for the file's number columns, in order. They are needed where whole numbers could
        be either. Unnamed groups are numbered from 1.
    encoding
        The default also reads Windows code pages, in which only comments differ.

    Returns
    -------
    DataFrame
        With ``history``, ``count``, ``group`` and the covariates: a row for each record and group
        that has animals. A negative count means losses on capture, as the factories expect.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import bayeschoice as bc
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "birds.inp")
    ...     _ = path.write_text("/* females, males */ 0110 3 -1;")
    ...     bc.read_mark(path, groups=["female", "male"])
      history  count   group
    0    0110      3  female
    1    0110     -1    male
    """
    text = Path(path).read_text(encoding=encoding, errors="replace")
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise ValueError(
            f"Line {line} has a null byte. Remove it or, if the file is UTF-16, pass "
            "encoding='utf-16'."
        )
    records = list(_records(_without_comments(text.removesuffix(_DOS_END))))
    if not records:
        raise ValueError("The file has no records. Each looks like '0110 3;'.")
    table = _numbers(records)
    groups, covariates = _column_names(table, groups, covariates)
    counts = table[:, : len(groups)]
    if (bad := np.argwhere((counts % 1 != 0) | (np.abs(counts) > 1e12))).size:
        record = records[bad[0, 0]]
        raise ValueError(
            f"Line {record.line}: the count {record.numbers[bad[0, 1]]} is not a whole number of "
            "animals. Correct it, or name its column in covariates=."
        )
    kept = counts != 0
    kept[:, 0] |= ~kept.any(axis=1)
    row, group = np.nonzero(kept)
    return pd.DataFrame(
        {
            "history": [records[i].history for i in row],
            "count": counts[row, group].astype(np.int64),
            "group": pd.Categorical.from_codes(group, groups),
            **dict(zip(covariates, table[row, len(groups) :].T, strict=True)),
        }
    )


def _without_comments(text: str) -> str:
    def blank(comment: re.Match[str]) -> str:
        if not comment[1] or "/*" in comment[0][2:-3]:
            line = text.count("\n", 0, comment.start()) + 1
            raise ValueError(f"Line {line}: this comment is not closed. End it with */.")
        return " " + "\n" * comment[0].count("\n")

    return _COMMENT.sub(blank, text)


def _records(text: str) -> Iterator[_Record]:
    start, fields = 0, list[str]()
    for line, content in enumerate(text.split("\n"), start=1):
        found = content.replace(";", " ; ").split()
        # A record may run over several lines, but not into a line that has its own layout.
        repeats = len(fields) > 1 and found[len(fields) : len(fields) + 1] == [";"]
        if repeats and len(found[0]) == len(fields[0]) and found[0].isalnum():
            break
        for field in found:
            if field != ";":
                start = start if fields else line
                fields.append(field)
            elif fields:
                yield _Record(start, fields[0], fields[1:], line)
                fields = []
    if fields:
        raise ValueError(f"Line {start}: {fields[0][:80]!r} has no semicolon after it. {_REMARKS}")


def _numbers(records: list[_Record]) -> np.ndarray:
    """The number columns, once every record is seen to be well formed."""
    [(length, _)] = Counter(len(record.history) for record in records).most_common(1)
    widths = Counter(len(record.numbers) for record in records)
    width = max(widths, key=lambda each: (widths[each], bool(each), -each))
    histories = {record.history for record in records}
    faults = {history: history_fault(history, length, one_site=False) for history in histories}
    for line, history, numbers, last_line in records:
        if last_line > line and len(numbers) > width:
            raise ValueError(
                f"Line {line}: {history[:80]!r} runs on into line {last_line}. {_REMARKS}"
            )
        if fault := faults[history]:
            raise ValueError(f"Line {line}: {history[:80]!r} {fault[0]}. {fault[1]}.")
        for number in numbers:
            if not (_NUMBER.fullmatch(number) and np.isfinite(float(number))):
                raise ValueError(
                    f"Line {line}: {number[:80]!r} is not a number. Write decimals with a point, "
                    "and remarks between /* and */."
                )
        if not numbers:
            raise ValueError(f"Line {line}: the history has no count. Write '{history} 1;'.")
        if len(numbers) != width:
            raise ValueError(
                f"Line {line}: the record has {len(numbers)} number(s), where the others have "
                f"{width}. Look for a missing value or semicolon."
            )
    return np.array([record.numbers for record in records], dtype=float)


def _column_names(
    table: np.ndarray, groups: Sequence[Hashable] | None, covariates: Sequence[str] | None
) -> tuple[list[Hashable], list[str]]:
    width = table.shape[1]
    for option, given in {"groups": groups, "covariates": covariates}.items():
        if not isinstance(given, Iterable | None):
            raise ValueError(f"{option} must list a name for each such column, not {given!r}.")
    if groups is None and covariates is None:
        if width > 1 and not (table[:, 1] % 1).any():
            raise ValueError(
                f"The file has {width} number columns, which could be counts for groups or "
                "covariates. Say which, as in groups=['female', 'male'], covariates=['weight']."
            )
        covariates = [f"covariate_{i}" for i in range(1, width)]
    measured = [covariates] if isinstance(covariates, str) else list(covariates or ())
    if groups is None:
        groups = range(1, max(width - len(measured), 1) + 1)
    named: list[Hashable] = [groups] if isinstance(groups, str) else list(groups)
    if not named or len(named) + len(measured) != width:
        raise ValueError(
            f"The file has {width} number column(s), but there are {len(named)} groups and "
            f"{len(measured)} covariates. Name each column once; the first is always a group."
        )
    for names in (named, [*_OWN_COLUMNS, *measured]):
        [(name, times)] = Counter(names).most_common(1)
        if times > 1:
            raise ValueError(f"The name {name!r} would be used twice. Choose another.")
    return named, measured
