"""The Durbin-Levinson map between partial autocorrelations and stationary coefficients.

Arrays are shaped (lag, lane): a lane is one value of the parameters.
"""

from collections.abc import Iterator

import numpy as np


def stages(pacf: np.ndarray) -> Iterator[np.ndarray]:
    """The coefficients of the best linear predictors of orders 1 to p. Each spoils the last."""
    found = pacf.copy()
    for k in range(len(pacf)):
        if k:
            found[:k] -= pacf[k] * found[k - 1 :: -1]
        yield found[: k + 1]


def coefficients(pacf: np.ndarray) -> np.ndarray:
    *_, last = pacf, *stages(pacf)
    return last


def partials(rho: np.ndarray) -> np.ndarray:
    """The inverse of ``coefficients``. A lane is stationary if all its results are in (-1, 1)."""
    found = rho.copy()
    for k in range(len(rho) - 1, 0, -1):
        found[:k] = (found[:k] + found[k] * found[:k][::-1]) / ((1 - found[k]) * (1 + found[k]))
    return found


def jacobian_powers(p: int) -> tuple[np.ndarray, np.ndarray]:
    """The powers of 1 + pacf and of 1 - pacf whose product is |d rho / d pacf|."""
    lag = np.arange(1, p + 1)
    return (lag - 1) // 2, lag // 2
