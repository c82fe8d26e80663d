"""Shrink the data of a hierarchy to what its likelihood needs."""

from typing import NamedTuple

import numpy as np

#: Precisions this unequal can give the likelihood a second mode, set by the best groups alone.
UNEQUAL = 25


class Pooled(NamedTuple):
    """Rows with the same sums of squares and products, design by design, as the groups' own.

    Attributes
    ----------
    members
        For each row, one of the groups that has its design.
    counts
        The number of groups that a row answers for in a sum of log determinants.
    """

    rows: np.ndarray
    members: np.ndarray
    counts: np.ndarray


def by_design(designs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The order that brings equal rows together, and the bounds of each run in that order."""
    order = np.lexsort(designs.T)
    changes = np.flatnonzero(np.diff(designs[order], axis=0).any(axis=1)) + 1
    return order, np.concatenate([[0], changes, [len(order)]])


def pool(rows: np.ndarray, designs: np.ndarray) -> Pooled:
    """Replace the rows of each common design by the triangle of their QR decomposition."""
    order, bounds = by_design(designs)
    rows, width = rows[order], rows.shape[1]
    counts, kept = np.ones(len(rows)), np.ones(len(rows), bool)
    for run in np.flatnonzero(np.diff(bounds) > 2 * width):
        start, end = bounds[run : run + 2]
        rows[start : start + width] = np.linalg.qr(rows[start:end], mode="r")
        counts[start:end], kept[start + width : end] = 0, False
        counts[start] = end - start
    return Pooled(rows[kept], order[kept], counts[kept])
