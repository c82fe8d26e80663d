"""Least squares in any units, and the test for a fit that is exact."""

import numpy as np
from scipy.linalg.lapack import dtpqrt

#: Rows factored in one call: about what the cache holds, and quick enough for Ctrl-C at any width.
_ROWS_AT_ONCE = 2048


def triangle_of(*parts: np.ndarray, centres: np.ndarray | float = 0.0) -> np.ndarray:
    """The square R with R'R the Gram matrix of the parts side by side, less their ``centres``."""
    width = np.column_stack([part[:1] for part in parts]).shape[1]
    triangle = np.zeros((width, width), order="F")
    for start in range(0, len(parts[0]), _ROWS_AT_ONCE):
        block = np.column_stack([part[start : start + _ROWS_AT_ONCE] for part in parts]) - centres
        triangle = dtpqrt(0, min(width, 32), triangle, block, overwrite_a=True)[0]
    return triangle


def least_squares(table: np.ndarray, rcond: float = 1e-9) -> tuple[np.ndarray, float, int]:
    """Regress the last column on the others: coefficients, residual sum of squares and rank."""
    if len(table) > _ROWS_AT_ONCE:
        table = triangle_of(table)
    x, y = table[:, :-1], table[:, -1]
    lengths = np.linalg.norm(x, axis=0)
    lengths[lengths == 0] = 1
    fit, _, rank, _ = np.linalg.lstsq(x / lengths, y, rcond=rcond)
    fit /= lengths
    return fit, float(((y - x @ fit) ** 2).sum()), int(rank)


def is_rounding(squares: float, values: np.ndarray) -> bool:
    """Whether a residual sum of squares is no more than rounding would leave of an exact fit."""
    return bool(np.sqrt(squares) <= 16 * np.finfo(float).eps * np.linalg.norm(values))
