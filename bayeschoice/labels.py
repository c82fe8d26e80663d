"""Row labels for the elements of a variable, as ``az.summary`` writes them."""

from collections.abc import Hashable, Iterable
from itertools import product

import xarray as xr

SAMPLE_DIMS = ("chain", "draw")


def element_labels(name: Hashable, axes: Iterable[Iterable[object]]) -> list[str]:
    """One label per element, the last axis varying fastest.

    Examples
    --------
    >>> element_labels("mu", [])
    ['mu']
    >>> element_labels("psi", [["A", "B"], [1, 2]])
    ['psi[A, 1]', 'psi[A, 2]', 'psi[B, 1]', 'psi[B, 2]']
    """
    texts = [[f"{value}" for value in axis] for axis in axes]
    if not texts:
        return [str(name)]
    return [f"{name}[{', '.join(element)}]" for element in product(*texts)]


def variable_labels(variable: xr.DataArray) -> list[str]:
    """Labels over every dimension but chain and draw; one without coordinates counts from 0."""
    axes = [variable[dim].to_numpy() for dim in variable.dims if dim not in SAMPLE_DIMS]
    return element_labels(variable.name, axes)
