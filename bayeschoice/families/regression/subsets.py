"""What the two searches over subsets of terms are given, and what they return."""

from dataclasses import dataclass

import numpy as np

from bayeschoice.families.regression.shrinkage import FixedG, HyperG


@dataclass(frozen=True, eq=False)
class Problem:
    """A selection, with every column and the response scaled to length one.

    Attributes
    ----------
    triangle
        R of (X, y). Each term's columns are adjacent, and ``widths`` counts them.
    log_prior
        The log prior of one model, by its number of terms, up to a constant.
    """

    triangle: np.ndarray
    widths: np.ndarray
    freedom: int
    shrinkage: FixedG | HyperG
    log_prior: np.ndarray

    def factors(self, z: np.ndarray, k: np.ndarray) -> tuple[np.ndarray, ...]:
        """Given a model, the posterior means of s, s^2, s sigma^2 and sigma^2, for s = g/(1+g)."""
        first, second = self.shrinkage.weight_moments(z, k, self.freedom)
        explained, divisor = 1 - z, self.freedom - 2
        return (
            1 - first,
            1 - 2 * first + second,
            (z * (1 - first) + explained * (first - second)) / divisor,
            (z + explained * first) / divisor,
        )


@dataclass(frozen=True, eq=False)
class Found:
    """Averages over models, the best models and a sample of them, as rows of booleans."""

    inclusion: np.ndarray
    error: np.ndarray
    mean: np.ndarray
    square: np.ndarray
    variance: float
    best: np.ndarray
    log_bayes_factors: np.ndarray
    probabilities: np.ndarray
    drawn: np.ndarray
    note: str = ""
