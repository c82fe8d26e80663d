"""Rough values of a series' parameters, near each mode that its posterior is apt to have."""

from typing import Any

import numpy as np

from bayeschoice.families.series.observations import Observations
from bayeschoice.families.series.process import BLOCKS

_NEAR_ROOT = 0.93
_SCATTERED = 6


def starts(series: Observations, rng: np.random.Generator) -> list[dict[str, Any]]:
    orders, residuals = series.orders, series.residuals
    locations = {"mu": series.centre[0], "beta": series.centre[1:]}
    if not orders.stationary:
        return [locations | guess for guess in _unrestricted(residuals, orders.p)]
    plain = {block.partials: np.zeros(size) for block, size in orders.blocks.items()}
    fitted, left = dict(plain), residuals
    for block, lag in ((BLOCKS[0], 1), (BLOCKS[2], orders.s)):
        if block in orders.blocks:
            fitted[block.partials], left = _burg(left, orders.blocks[block], lag)
    found = [fitted | {"sigma": left.std() or residuals.std()}]
    if not orders.ma_degree:
        return [locations | found[0]]

    # A moving average often has a second mode on the unit circle, most of all where a root of
    # the autoregression cancels it.
    for own, other in ((BLOCKS[1], BLOCKS[0]), (BLOCKS[3], BLOCKS[2])):
        for root in (_NEAR_ROOT, -_NEAR_ROOT) if own in orders.blocks else ():
            guess = found[0] | {own.partials: np.append(-root, plain[own.partials][1:])}
            if other in orders.blocks:
                guess[other.partials] = np.append(root, fitted[other.partials][:-1])
            found.append(guess)
    for _ in range(_SCATTERED * (min(orders.p, orders.q) > 1)):
        scattered = {name: rng.uniform(-0.9, 0.9, len(zeros)) for name, zeros in plain.items()}
        found.append(found[0] | scattered)
    return [locations | guess for guess in found]


def _burg(series: np.ndarray, order: int, lag: int) -> tuple[np.ndarray, np.ndarray]:
    """Burg's partial autocorrelations, which are always stationary, and what they leave."""
    forward, backward, pacf = series, series, np.zeros(order)
    for k in range(min(order, (len(series) - 2) // lag)):
        forward, backward = forward[lag:], backward[:-lag]
        energy = forward @ forward + backward @ backward or 1.0
        pacf[k] = np.clip(2 * forward @ backward / energy, -1 + 1e-9, 1 - 1e-9)
        forward, backward = forward - pacf[k] * backward, backward - pacf[k] * forward
    return pacf, forward


def _unrestricted(series: np.ndarray, p: int) -> list[dict[str, Any]]:
    lags = np.column_stack([series[p - k : -k] for k in range(1, p + 1)])
    design = np.column_stack([lags, np.ones(len(lags))])
    fit = np.linalg.lstsq(design / np.append([series.std()] * p, 1), series[p:])[0]
    guesses = [fit[:p] / series.std()]
    if p == 1:  # a Jeffreys prior adds modes near the reciprocal of the estimate
        far = 1 / np.clip(abs(guesses[0]), len(series) ** -0.5, 0.999)
        guesses += [far, -far]
    return [{"rho": rho, "sigma": (series[p:] - lags @ rho).std() or 1.0} for rho in guesses]
