"""An ARMA process at many values of its parameters: polynomials, weights and autocovariances.

Arrays end in an axis of lanes, one for each value, and the noise has variance 1. Everything here
also takes complex values, which is how gradients are found.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bayeschoice.families.series import durbin_levinson


class Block(NamedTuple):
    """One polynomial's variables. A moving average is an autoregression with its signs changed."""

    partials: str
    coefficients: str
    dimension: str
    sign: int


BLOCKS = (
    Block("pacf", "rho", "lag", 1),
    Block("ma_pacf", "theta", "ma_lag", -1),
    Block("seasonal_pacf", "seasonal_rho", "seasonal_lag", 1),
    Block("seasonal_ma_pacf", "seasonal_theta", "seasonal_ma_lag", -1),
)


class Orders(NamedTuple):
    """ARIMA(p, d, q)(P, D, Q) of period s. If not ``stationary``, any AR(p)."""

    p: int = 0
    q: int = 0
    P: int = 0
    Q: int = 0
    d: int = 0
    D: int = 0
    s: int = 1
    stationary: int = True

    @property
    def blocks(self) -> dict[Block, int]:
        """The polynomials that are present, with their orders."""
        return {block: size for block, size in zip(BLOCKS, self[:4], strict=True) if size}

    @property
    def free(self) -> list[str]:
        """The variables that make up the rows of ``partials``."""
        return [block.partials if self.stationary else block.coefficients for block in self.blocks]

    @property
    def ar_degree(self) -> int:
        return self.p + self.s * self.P

    @property
    def ma_degree(self) -> int:
        return self.q + self.s * self.Q

    @property
    def differencing_degree(self) -> int:
        return self.d + self.s * self.D

    @property
    def given(self) -> int:
        """How many values the likelihood conditions on."""
        return self.differencing_degree if self.stationary else self.p

    @property
    def state_size(self) -> int:
        return max(self.ar_degree + self.differencing_degree, self.ma_degree + 1)

    @property
    def differencing_lags(self) -> list[int]:
        return [1] * self.d + [self.s] * self.D

    def differencing(self) -> np.ndarray:
        """The polynomial (1 - B)^d (1 - B^s)^D, in one lane."""
        found, minus_one = np.ones((1, 1)), -np.ones((1, 1))
        for lag in self.differencing_lags:
            found = multiply(_polynomial(minus_one, lag), found)
        return found

    def difference(self, series: np.ndarray) -> np.ndarray:
        for lag in self.differencing_lags:
            series = series[lag:] - series[:-lag]
        return series

    def integrate(self, before: np.ndarray, differences: np.ndarray) -> np.ndarray:
        """The values that follow those ``before`` and have these differences."""
        starts, count = [], len(differences)
        for lag in self.differencing_lags:
            starts.append(before[-lag:])
            before = before[lag:] - before[:-lag]
        for start in reversed(starts):
            lag, columns = start.shape
            sums = padded(np.concatenate([start, differences]), lag + count + -count % lag)
            differences = sums.reshape(-1, lag, columns).cumsum(axis=0).reshape(-1, columns)[lag:]
            differences = differences[:count]
        return differences

    def design(self, times: np.ndarray, covariates: np.ndarray) -> np.ndarray:
        """What (mu, beta) multiply. The differences of the first column are all 1."""
        degree = self.d + self.D
        trend = times.astype(float) ** degree / (math.factorial(degree) * self.s**self.D)
        return np.column_stack([trend, covariates]) if covariates.shape[1] else trend[:, None]


@dataclass(frozen=True)
class Process:
    """ar(B) w = ma(B) e, with the seasonal factors multiplied in. Both polynomials start with 1."""

    ar: np.ndarray
    ma: np.ndarray
    pacf: np.ndarray

    @classmethod
    def of(cls, orders: Orders, partials: np.ndarray) -> "Process":
        """From the rows that ``orders.free`` names."""
        one = np.ones((1, partials.shape[1]), partials.dtype)
        if not orders.stationary:
            return cls(_polynomial(-partials), one, partials[:0])
        sides, start = {1: one, -1: one}, 0
        for block, size in orders.blocks.items():
            own = block.sign * partials[start : (start := start + size)]
            lag = 1 if block in BLOCKS[:2] else orders.s
            factor = _polynomial(-durbin_levinson.coefficients(own), lag)
            so_far = sides[block.sign]
            sides[block.sign] = factor if so_far is one else multiply(so_far, factor)
        pacf = durbin_levinson.partials(-sides[1][1:]) if orders.P else partials[: orders.p]
        return cls(sides[1], sides[-1], pacf)

    def weights(self, count: int) -> np.ndarray:
        """The first ``count`` responses to one shock; ``count`` exceeds the MA degree."""
        return divide(padded(self.ma, count), self.ar)

    def autocovariances(self, count: int) -> np.ndarray:
        """At lags 0 to ``count - 1``."""
        p, q, pacf = len(self.pacf), len(self.ma) - 1, self.pacf
        own = np.zeros((max(count + q, p + 1), pacf.shape[1]), self.ar.dtype)
        own[0] = 1 / ((1 - pacf) * (1 + pacf)).prod(axis=0)
        for k, rho in enumerate(durbin_levinson.stages(pacf), 1):
            own[k] = (rho[::-1] * own[:k]).sum(axis=0)
        own = divide(own, self.ar, start=p + 1)[: count + q]
        if not q:
            return own
        both_sides = np.concatenate([own[q:0:-1], own])
        return multiply(self.ma[::-1], multiply(self.ma, both_sides))[2 * q : 2 * q + count]

    def spectrum(self, frequencies: np.ndarray, inverse: bool = False) -> np.ndarray:
        """The spectral density, or its reciprocal, at frequencies in cycles per step."""
        above, below = (_power(side, frequencies) for side in (self.ma, self.ar))
        return below / above if inverse else above / below


def _lags(polynomial: np.ndarray) -> list[int]:
    """Those with a term in any lane: a seasonal polynomial has few."""
    return polynomial.any(axis=1).nonzero()[0].tolist()


def _power(polynomial: np.ndarray, frequencies: np.ndarray) -> np.ndarray:
    lags = _lags(polynomial)
    angles = 2 * np.pi * (np.outer(frequencies, lags) % 1)
    return (np.cos(angles) @ polynomial[lags]) ** 2 + (np.sin(angles) @ polynomial[lags]) ** 2


def multiply(polynomial: np.ndarray, series: np.ndarray) -> np.ndarray:
    """The convolution along the first axis."""
    lanes = max(polynomial.shape[1], series.shape[1])
    found = np.zeros((len(polynomial) + len(series) - 1, lanes), np.result_type(polynomial, series))
    for lag in _lags(polynomial):
        found[lag : lag + len(series)] += polynomial[lag] * series
    return found


def divide(series: np.ndarray, polynomial: np.ndarray, start: int = 1) -> np.ndarray:
    """Solve polynomial(B) x = series from ``start`` on; before it, x is the series."""
    found, degree = series.copy(), len(polynomial) - 1
    backward = polynomial[:0:-1] if series.ndim == 2 else polynomial[:0:-1, None]
    for t in range(start, len(found) if degree else 0):
        found[t] -= (backward[-t:] * found[max(t - degree, 0) : t]).sum(axis=0)
    return found


def padded(rows: np.ndarray, count: int) -> np.ndarray:
    found = np.zeros((count, *rows.shape[1:]), rows.dtype)
    found[: len(rows)] = rows
    return found


def _polynomial(coefficients: np.ndarray, lag: int = 1) -> np.ndarray:
    found = np.zeros((1 + lag * len(coefficients), coefficients.shape[1]), coefficients.dtype)
    found[0], found[lag::lag] = 1, coefficients
    return found
