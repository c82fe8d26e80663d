"""The base of result records, which print as short tables in a terminal and in Jupyter."""

from dataclasses import dataclass, fields
from html import escape

import numpy as np
import pandas as pd

_MAX_ROWS = 20


@dataclass(frozen=True, repr=False, eq=False)
class Record:
    """Subclass under ``@dataclass(frozen=True, repr=False, eq=False)``.

    Scalar fields print as one table, and each Series or DataFrame below it. Empty text, None and
    fields with ``repr=False`` are left out. Numbers are rounded for display only.
    """

    def _shown(self) -> tuple[dict[str, str], dict[str, pd.DataFrame]]:
        scalars, tables = {}, {}
        for field in fields(self):
            value = getattr(self, field.name)
            if not field.repr or value is None or (isinstance(value, str) and not value):
                continue
            if isinstance(value, pd.Series):
                tables[field.name] = value.to_frame(name="")
            elif isinstance(value, pd.DataFrame):
                tables[field.name] = value
            else:
                is_real = isinstance(value, float | np.floating)
                scalars[field.name] = _rounded(value) if is_real else str(value)
        return scalars, tables

    def __repr__(self) -> str:
        scalars, tables = self._shown()
        width = max(map(len, scalars), default=0)
        lines = [type(self).__name__]
        lines += [f"  {name:<{width}}  {text}" for name, text in scalars.items()]
        for name, table in tables.items():
            text = table.to_string(max_rows=_MAX_ROWS, float_format=_rounded)
            lines += [f"  {name}", *(f"    {row}" for row in text.splitlines() if row.strip())]
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        scalars, tables = self._shown()
        rows = "".join(
            f"<tr><th>{name}</th><td style='text-align: left'>{escape(text)}</td></tr>"
            for name, text in scalars.items()
        )
        below = "".join(
            f"<p><b>{name}</b></p>{table.to_html(max_rows=_MAX_ROWS, float_format=_rounded)}"
            for name, table in tables.items()
        )
        return f"<div><p><b>{type(self).__name__}</b></p><table>{rows}</table>{below}</div>"


def _rounded(value: float) -> str:
    """Four significant digits, but at least two decimals: log evidences differ in those."""
    return f"{value:.2f}" if 100 <= abs(value) < 1e15 else f"{value:.4g}"
