"""Describe one cell to its user: how it reads, and why it is not a number."""

import datetime
import re

import numpy as np
import pandas as pd
from pandas.api.types import is_complex

NUMBER = r"[+-]?(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?|[iI]nf(?:inity)?)"
_TIMES = (datetime.date, datetime.time, datetime.timedelta, np.datetime64, pd.Period)

#: Text that is not a plain number: a pattern, the problem and the remedy. The first match counts.
_TEXT_FAULTS = (
    (
        r"[+-]?[1-9]\d{0,2},\d{3}",
        "has a comma that could mark decimals or thousands",
        "Read the file with pd.read_csv(..., decimal=',') or pd.read_csv(..., thousands=',')",
    ),
    (
        r"[+-]?\d*,\d+([eE][+-]?\d+)?",
        "has a decimal comma",
        "Read the file with pd.read_csv(..., decimal=',')",
    ),
    (
        r"[+-]?\d{1,3}(?P<mark>[^\d\w/:+-])\d{3}((?P=mark)\d{3})*(?P<comma>,\d+)?(\.\d+)?",
        "has a thousands separator",
        "Read the file with pd.read_csv(..., thousands={mark!r}{decimal})",
    ),
    (
        r"(?i:true|false|yes|no|[tfyn])",
        "is text, not a number or a boolean",
        "Read the file with pd.read_csv(..., true_values=[...], false_values=[...])",
    ),
)


def shown(value: object) -> str:
    """A value as a message quotes it."""
    if isinstance(value, tuple):
        return f"({', '.join(map(shown, value))})"
    text = repr(str(value)) if isinstance(value, str) else str(value)
    return text if len(text) <= 80 else text[:77] + "..."


def why_not_a_number(cell: object) -> tuple[str, str]:
    """Why a cell is not a number, and the remedy."""
    if isinstance(cell, _TIMES):
        return "is a date or a time, not a number", (
            "Pass another column, or convert this one to a number of days or seconds"
        )
    if is_complex(cell):
        return "is complex", "Take the real part or the modulus"
    if not isinstance(cell, str):
        return f"is not a number (its type is {type(cell).__name__})", "Put one number in each row"
    for pattern, problem, remedy in _TEXT_FAULTS:
        if match := re.fullmatch(pattern, cell.strip()):
            parts = match.groupdict()
            comma = parts.get("comma") or parts.get("mark") == "."
            decimal = ", decimal=','" if comma else ""
            return problem, remedy.format(mark=parts.get("mark"), decimal=decimal)
    return "is text, not a number", (
        "Correct it or, if it marks a missing value, read the file with "
        f"pd.read_csv(..., na_values=[{shown(cell)}])"
    )


def is_label(text: str) -> bool:
    """Whether no option of read_csv would make a number or a boolean of this text."""
    patterns = (NUMBER, "", *(pattern for pattern, _, _ in _TEXT_FAULTS))
    return not any(re.fullmatch(pattern, text.strip()) for pattern in patterns)
