"""Find the columns of a design matrix that the others determine."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

# A column that keeps less than this share of its length, once others are removed, is collinear.
_COLLINEAR = 1e-7


def collinear_columns(
    matrix: NDArray[np.float64], names: Sequence[str], *, intercept: bool = True
) -> dict[str, list[str]]:
    """Map each column that earlier ones determine to those columns, whatever their units.

    A column that is constant (or zero, without an intercept) maps to an empty list.

    Examples
    --------
    >>> x = np.array([[1.0, 0, 3], [2, 1, 7], [4, 0, 9], [0, 5, 11]])
    >>> collinear_columns(x, ["a", "b", "c"])
    {'c': ['a', 'b']}
    """
    size = abs(matrix).max(axis=0)
    unit = matrix / np.where(size > 0, size, 1)
    if intercept:
        unit -= unit.mean(axis=0)
    # Rounding blurs each entry in proportion to the column's size, not its spread.
    blur = 4 * np.finfo(float).eps * np.sqrt(len(unit))
    lengths = np.linalg.norm(unit, axis=0)
    lengths[lengths <= blur] = np.inf
    triangle = np.linalg.qr(unit / lengths, mode="r")
    tolerance = np.maximum(_COLLINEAR, blur / lengths)
    found = {}
    kept: list[int] = []
    basis = np.empty((len(names), len(triangle)))
    for position, name in enumerate(names):
        rest, known = triangle[:, position], basis[: len(kept)]
        for _ in range(2):
            rest = rest - (known @ rest) @ known
        if np.linalg.norm(rest) > tolerance[[*kept, position]].max():
            basis[len(kept)] = rest / np.linalg.norm(rest)
            kept.append(position)
            continue
        weights = np.linalg.solve(known @ triangle[:, kept], known @ triangle[:, position])
        found[name] = [names[kept[each]] for each in np.flatnonzero(abs(weights) > 1e-5)]
        if len(found) == 10:
            break
    return found


def refuse_collinear(
    matrix: NDArray[np.float64], names: Sequence[str], *, intercept: bool = True
) -> None:
    """Raise a ValueError that names the collinear columns, if there are any."""
    if len(names) + intercept > len(matrix):
        raise ValueError(
            f"The formula has {len(names) + intercept:,} coefficients, too many for "
            f"{len(matrix):,} rows. Use fewer terms, and no column that identifies the rows."
        )
    causes = [
        f"{name!r} is determined by {', '.join(map(repr, others))}"
        if others
        else f"{name!r} is constant"
        for name, others in collinear_columns(matrix, names, intercept=intercept).items()
    ]
    if causes:
        raise ValueError(
            f"The covariates are collinear: {'; '.join(causes)}. The data cannot tell their "
            "coefficients apart, so remove one column of each set from the formula."
        )
