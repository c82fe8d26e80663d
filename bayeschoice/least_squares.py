"""Least squares in any units, and the test for a fit that is exact."""

import numpy as np


def least_squares(table: np.ndarray, rcond: float = 1e-9) -> tuple[np.ndarray, float, int]:
    """Regress the last column on the others: coefficients, residual sum of squares and rank."""
    x, y = table[:, :-1], table[:, -1]
    lengths = np.linalg.norm(x, axis=0)
    lengths[lengths == 0] = 1
    fit, _, rank, _ = np.linalg.lstsq(x / lengths, y, rcond=rcond)
    fit /= lengths
    return fit, float(((y - x @ fit) ** 2).sum()), int(rank)


def is_rounding(squares: float, values: np.ndarray) -> bool:
    """Whether a residual sum of squares is no more than rounding would leave of an exact fit."""
    return bool(np.sqrt(squares) <= 16 * np.finfo(float).eps * np.linalg.norm(values))
