"""The sweep operator, which moves columns in and out of a regression held as a Gram matrix."""

import numpy as np
from scipy.linalg.blas import dgemm

#: Each chain of a sampler holds a square matrix of this order.
MOST_COLUMNS = 500


def sweep(matrices: np.ndarray, chains: np.ndarray, columns: np.ndarray, signs: np.ndarray) -> None:
    """Sweep columns in (sign 1) or out (sign -1) of those chains' symmetric matrices, in place."""
    rows = matrices[chains[:, None], columns]
    pivot = rows[:, :, columns]
    inverse = 1 / pivot if len(columns) == 1 else np.linalg.inv(pivot)
    solved = inverse @ rows
    for chain, left, right in zip(chains.tolist(), rows, solved, strict=True):
        dgemm(-1.0, left.T, right, 1.0, matrices[chain].T, overwrite_c=True)
    solved *= signs[:, :, None]
    solved[:, :, columns] = -inverse * signs[:, :, None] * signs[:, None]
    matrices[chains[:, None], columns] = solved
    matrices[chains[:, None], :, columns] = solved


def sweep_in(matrices: np.ndarray, inside: np.ndarray) -> None:
    """Sweep each chain's own columns into a matrix that has none swept."""
    for chain, own in enumerate(inside):
        if (columns := np.flatnonzero(own)).size:
            sweep(matrices, np.array([chain]), columns, np.ones((1, len(columns))))
