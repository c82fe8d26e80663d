"""Effective sample sizes, R-hat and Pareto k, for many variables at once.

The definitions are those of Vehtari et al. (2021), "Rank-normalization, folding, and
localization", and agree with ArviZ to rounding. They are computed here because ArviZ is slow to
import and takes one variable at a time.
"""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import fft, special

#: Values handled at a time: few enough for the working copies to stay in the processor's cache.
BLOCK_VALUES = 2**18
#: Split chains need two draws each.
MIN_DRAWS = 4
#: Autocovariances are summed directly up to each of these lags; beyond, an FFT is cheaper.
_DIRECT_LAGS = (4, 8, 16, 32, 64)
_MIN_TAIL = 5


class Diagnostics(NamedTuple):
    """One value per variable; NaN for a constant, or with fewer than four draws a chain."""

    rhat: np.ndarray
    ess_bulk: np.ndarray
    ess_tail: np.ndarray


def blocks(draws: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
    """Cut (chain, draw, variable) into contiguous float copies shaped (variable, chain, draw)."""
    chains, length, variables = draws.shape
    step = max(1, BLOCK_VALUES // max(1, chains * length))
    for start in range(0, variables, step):
        part = slice(start, min(start + step, variables))
        yield part, np.array(np.moveaxis(draws[:, :, part], 2, 0), dtype=float, order="C")


def ess(draws: ArrayLike) -> np.ndarray:
    """Effective sample size of each mean, from draws shaped (chain, draw, variable).

    A constant counts every draw. Chains shorter than four draws give NaN.
    """
    draws = np.asarray(draws)
    sizes = np.empty(draws.shape[2])
    for part, block in blocks(draws):
        sizes[part] = ess_of_block(block)
    return sizes


def ess_of_block(block: np.ndarray) -> np.ndarray:
    """`ess` for draws shaped (variable, chain, draw)."""
    if block.shape[2] < MIN_DRAWS:
        return np.full(len(block), np.nan)
    halves = _split(block)
    # After this shift a constant is exactly zero, however its mean would have been rounded.
    return _ess(np.subtract(halves, halves[:, :1, :1], dtype=float))


def diagnose(draws: ArrayLike) -> Diagnostics:
    """Rank-normalised R-hat and bulk and tail ESS, from draws shaped (chain, draw, variable).

    R-hat is the larger of those of the draws and of their distances from the median; a single
    chain is compared with itself, half against half. The tails are those beyond 5% and 95%.
    """
    draws = np.asarray(draws)
    found = np.full((3, draws.shape[2]), np.nan)
    if draws.shape[1] >= MIN_DRAWS:
        for part, block in blocks(draws):
            with np.errstate(divide="ignore", invalid="ignore"):
                found[:, part] = _diagnose(block)
    return Diagnostics(*found)


def pareto_k(values: ArrayLike) -> np.ndarray:
    """Shape k of the upper tail of values shaped (sample,) or (sample, variable).

    Moments of order 1/k and above are infinite; above 0.7 an average is unreliable. Values that
    are flat at the top give -inf. An infinite or NaN value gives inf, and so do fewer than five
    values that tower over a flat remainder, as importance weights that underflow do.
    """
    values = np.asarray(values)
    columns = values.reshape(1, len(values), -1)
    shapes = np.empty(columns.shape[2])
    for part, block in blocks(columns):
        top = np.sort(block[:, 0])[:, -tail_length(len(values)) - 1 :]
        with np.errstate(invalid="ignore"):
            flat = top[:, -1] - top[:, 0] <= np.abs(top[:, 0])
        fitted = tail_shape(top)
        shapes[part] = np.where(np.isnan(fitted), np.where(flat, -np.inf, np.inf), fitted)
    return shapes.reshape(values.shape[1:])[()]


def tail_length(samples: int) -> int:
    """How many of the largest values make the tail (Vehtari et al. 2024)."""
    return int(min(samples / 5, 3 * samples**0.5))


def tail_shape(top: np.ndarray) -> np.ndarray:
    """Pareto k of each ascending row's excesses over its first value (Zhang and Stephens 2009).

    Values tied with the first are not excesses. A row with fewer than five gives NaN.
    """
    shapes = np.where(np.isfinite(top[:, -1]), np.nan, np.inf)
    counts = (top > top[:, :1]).sum(axis=1)
    rows = np.flatnonzero((counts >= _MIN_TAIL) & np.isfinite(top[:, [0, -1]]).all(axis=1))
    excess, count = top[rows, 1:] - top[rows, :1], counts[rows, None]
    length = excess.shape[1]
    points = 30 + int(length**0.5)
    grid = (1 - np.sqrt(points / (np.arange(points) + 0.5))) / 3
    with np.errstate(all="ignore"):
        excess /= np.take_along_axis(excess, length - count + (count + 2) // 4 - 1, axis=1)
        rates = grid + 1 / excess[:, -1:]
        k = np.log1p(-rates[:, :, None] * excess[:, None, :]).sum(axis=2) / count
        profile = np.nan_to_num(count * (np.log(-rates / k) - k - 1), nan=-np.inf)
        rate = (rates * special.softmax(profile, axis=1)).sum(axis=1, keepdims=True)
        total = np.log1p(-rate * excess).sum(axis=1)
    # The usual weak prior: ten observations at 0.5. Overflow means a tail beyond all measure.
    shapes[rows] = np.where(np.isnan(total), np.inf, (total + 5) / (counts[rows] + 10))
    return shapes


def _split(block: np.ndarray) -> np.ndarray:
    variables, chains, length = block.shape
    if length % 2:
        block = np.delete(block, length // 2, axis=2)
    return block.reshape(variables, 2 * chains, length // 2)


def _diagnose(block: np.ndarray) -> np.ndarray:
    halves = _split(block)
    scores, ordered = _normal_scores(halves)
    middle = ordered.shape[1] // 2
    median = (ordered[:, middle - 1] + ordered[:, middle]) / 2
    folded, _ = _normal_scores(np.abs(halves - median[:, None, None]))
    rhat = np.fmax(_rhat(scores), _rhat(folded))

    if halves.size < block.size:
        ordered = np.sort(block.reshape(len(block), -1))
    # No draw lies between an interpolated quantile and the order statistic below it.
    cuts = ordered[:, (np.array([0.05, 0.95]) * (ordered.shape[1] - 1)).astype(int), None, None]
    sizes = _ess(np.concatenate([scores, halves <= cuts[:, 0], halves <= cuts[:, 1]]))
    bulk, lower, upper = sizes.reshape(3, -1)
    varies = ordered[:, 0] < ordered[:, -1]  # false with a NaN too, which sorts last
    return np.where(varies, [rhat, bulk, np.minimum(lower, upper)], np.nan)


@lru_cache(maxsize=4)
def _score_table(size: int) -> np.ndarray:
    """Normal scores of the ranks 1, 1.5, 2, ..., size."""
    return special.ndtri((np.arange(2 * size - 1) / 2 + 1 - 3 / 8) / (size + 1 / 4))


def _normal_scores(halves: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The normal score of each draw's average rank, and each variable's draws in order."""
    rows = halves.reshape(len(halves), -1)
    size = rows.shape[1]
    order = np.argsort(rows)
    order += np.arange(0, rows.size, size)[:, None]
    ordered = rows.take(order)
    opens_run = np.ones(rows.shape, dtype=bool)
    np.not_equal(ordered[:, 1:], ordered[:, :-1], out=opens_run[:, 1:])
    starts = np.flatnonzero(opens_run)
    lengths = np.diff(starts, append=rows.size)
    within = starts - starts // size * size
    scores = np.empty(rows.size)
    scores[order.ravel()] = _score_table(size)[2 * within + lengths - 1].repeat(lengths)
    return scores.reshape(halves.shape), ordered


def _rhat(scores: np.ndarray) -> np.ndarray:
    length = scores.shape[2]
    means = scores.mean(axis=2)
    centred = scores - means[..., None]
    within = np.vecdot(centred, centred).mean(axis=1) / (length - 1)
    return np.sqrt(means.var(axis=1, ddof=1) / within + (length - 1) / length)


def _ess(halves: np.ndarray) -> np.ndarray:
    """ESS from split chains, which are overwritten. Each variable stops at the lags it needs."""
    _, chains, length = halves.shape
    size = chains * length
    means = halves.mean(axis=2)
    halves -= means[..., None]
    covariances = _autocovariances(halves, range(1))
    within = covariances * length / (length - 1)
    pooled = covariances + means.var(axis=1, ddof=1, keepdims=True)
    times = np.where(pooled[:, 0] == 0, 1.0, np.nan)

    usable = (pooled[:, 0] > 0) & np.isfinite(pooled[:, 0])
    rows, keep = np.arange(len(halves)), usable
    most = 2 * max(1, (length - 1) // 2)
    for lags in (*(lags for lags in _DIRECT_LAGS if lags < most), most):
        if not keep.any():
            break
        if not keep.all():
            rows, halves, covariances = rows[keep], halves[keep], covariances[keep]
        if lags <= _DIRECT_LAGS[-1]:
            further = _autocovariances(halves, range(covariances.shape[1], lags))
            covariances = np.hstack([covariances, further])
        else:
            padded = fft.next_fast_len(2 * length, real=True)
            power = (np.abs(fft.rfft(halves, padded)) ** 2).sum(axis=1)
            covariances = fft.irfft(power, padded)[:, :lags] / size
        times[rows], keep = _geyer(1 - (within[rows] - covariances) / pooled[rows])
    return size / np.where(usable, np.maximum(times, 1 / np.log10(size)), times)


def _autocovariances(centred: np.ndarray, lags: range) -> np.ndarray:
    variables, chains, length = centred.shape
    sums = np.empty((len(lags), variables, chains))
    for out, lag in zip(sums, lags, strict=True):
        np.vecdot(centred[..., lag:], centred[..., : length - lag], out=out)
    return sums.sum(axis=2).T / (chains * length)


def _geyer(correlations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Autocorrelation times by the initial monotone sequence, and which need further lags."""
    correlations[:, 0] = 1
    pairs = correlations[:, ::2] + correlations[:, 1::2]
    running = np.logical_and.accumulate(pairs > 0, axis=1)
    summed = running[:, :-1]
    rows, last = np.arange(len(pairs)), summed.sum(axis=1)
    even = correlations[rows, 2 * last]
    remainder = np.where(pairs[rows, last] >= 0, even, np.maximum(even, 0))
    monotone = np.minimum.accumulate(pairs[:, :-1], axis=1)
    return 2 * (monotone * summed).sum(axis=1) - 1 + remainder, running[:, -1]
