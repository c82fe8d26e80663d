"""Gibbs sampling over allocations and parameters, compiled once and kept on disk."""

import math
from typing import Any

import numpy as np
from numba.extending import register_jitable

from bayeschoice.families.mixtures.components import Components, Observations
from bayeschoice.families.mixtures.conjugacy import KernelPrior
from bayeschoice.families.mixtures.tabulated import KNEE, REACH, PriorTable
from bayeschoice.graphs.ops import compiled
from bayeschoice.sampling.progress import Progress

#: Terms of the likelihood in one call of the kernel, which cannot be interrupted.
_TERMS_PER_CALL = 2e7
_SLICE_STEPS, _TILE = 50, 256


class Chains:
    """Markov chains in standard units, which go on from where they stopped."""

    def __init__(
        self,
        data: Observations,
        prior: KernelPrior | PriorTable,
        starts: Components,
        shared: bool,
        exchangeable: bool,
        rng: np.random.Generator,
        progress: Progress,
    ) -> None:
        self._states = np.ascontiguousarray(np.stack(starts, axis=1))
        rows = np.repeat(data.values, data.counts)
        table = None
        if isinstance(prior, PriorTable):
            table = prior.arrays
            for row, (lower, upper) in enumerate(table[1], start=1):
                margin = min((upper - lower) / 100, 1e-6)
                self._states[:, row] = self._states[:, row].clip(lower + margin, upper - margin)
            prior = prior.remainder
        self._arguments = rows, np.array(prior), table, shared, not exchangeable, rng
        self._progress = progress
        #: The work of one sweep of one chain, in terms of the likelihood.
        self.cost = (data.size + 30) * starts.k + data.size

    def advance(self, draws: int, thin: int) -> np.ndarray:
        """Further draws, shaped (chain, draw, parameter, component)."""
        kept = np.empty((len(self._states), draws, *self._states.shape[1:]))
        step = max(1, int(_TERMS_PER_CALL / (self.cost * thin)))
        for state, chain in zip(self._states, kept, strict=True):
            for start in range(0, draws, step):
                compiled(_sweeps)(state, chain[start : start + step], thin, *self._arguments)
                self._progress.advance(thin * min(step, draws - start))
        return kept


@register_jitable
def _height(table: Any, parameter: int, component: int, x: float) -> float:
    """The log prior density of a mean (parameter 0), or of the log of an sd (1)."""
    heights, bounds, _ = table
    if not bounds[parameter, 0] < x < bounds[parameter, 1]:
        return -math.inf
    cells = heights.shape[2] - 1
    place = ((math.log(x) if parameter else math.asinh(x / KNEE)) / REACH + 1) / 2 * cells
    cell = min(max(int(place), 0), cells - 1)
    below, above = heights[parameter, component, cell], heights[parameter, component, cell + 1]
    return below + (place - cell) * (above - below)


@register_jitable
def _mean_step(
    table: Any, j: int, mu: float, pull: float, precision: float, rng: np.random.Generator
) -> float:
    """One step of slice sampling, where the log likelihood has this slope and curvature."""
    level = math.log(1 - rng.random()) + _height(table, 0, j, mu)
    width = 8 / math.sqrt(precision + 1 / table[2][j] ** 2)
    low = -width * rng.random()
    high = low + width
    for _ in range(_SLICE_STEPS):
        step = low + (high - low) * rng.random()
        if step * (pull - precision * step / 2) + _height(table, 0, j, mu + step) >= level:
            return step
        low, high = (step, high) if step < 0 else (low, step)
    return 0.0


def _sweeps(
    state: np.ndarray, kept: np.ndarray, thin: int, values: np.ndarray,
    prior: np.ndarray, table: Any, shared: bool, shuffle: bool, rng: np.random.Generator,
) -> None:  # fmt: skip
    # Plain loops over scalars: every NumPy function used here would lengthen the compilation.
    k = state.shape[1]
    weights, mu, sigma = state[0], state[1], state[2]
    alpha, mean, precision, n0 = prior[0], prior[1], prior[2], prior[3]
    power, wall, slope, rate = prior[4], prior[5], prior[6], prior[7]
    work, odds, scratch = np.empty((6, k)), np.empty((k, _TILE)), np.empty((3, _TILE))
    heights, sharpness = work[0], work[1]
    tops, totals, taken = scratch[0], scratch[1], scratch[2]
    sizes, sums, squares = work[3], work[4], work[5]
    for sweep in range(kept.shape[0] * thin):
        for j in range(k):
            heights[j] = math.log(weights[j] / sigma[j])
            sharpness[j] = 0.5 / (sigma[j] * sigma[j])
            sizes[j] = sums[j] = squares[j] = 0.0

        # Allocations. Sums are taken about the old means, so that nothing cancels.
        for start in range(0, values.shape[0], _TILE):
            tile = values[start : start + _TILE]
            length = tile.shape[0]
            for i in range(length):
                tops[i], totals[i] = -math.inf, 0.0
            for j in range(k):
                height, sharp, centre = heights[j], sharpness[j], mu[j]
                for i in range(length):
                    gap = tile[i] - centre
                    odds[j, i] = term = height - sharp * gap * gap
                    tops[i] = term if term > tops[i] else tops[i]
            for j in range(k):
                for i in range(length):
                    # exp(256 x) to 1e-13, in a form that compiles to vector instructions.
                    x = (odds[j, i] - tops[i]) / 256
                    x = x if x > -0.25 else -0.25
                    e = 1 / 720 + x * (1 / 5040 + x * (1 / 40320 + x * (1 / 362880)))
                    e = 1 + x * (1 + x * (0.5 + x * (1 / 6 + x * (1 / 24 + x * (1 / 120 + x * e)))))
                    for _ in range(8):
                        e *= e
                    odds[j, i] = totals[i] = totals[i] + e
            for i in range(length):
                totals[i] *= rng.random()
                taken[i] = 0.0
            for j in range(k):
                size, first, second, centre = 0.0, 0.0, 0.0, mu[j]
                for i in range(length):
                    reached = 1.0 if totals[i] <= odds[j, i] else 0.0
                    owns, taken[i] = reached - taken[i], reached
                    gap = tile[i] - centre
                    size += owns
                    first += owns * gap
                    second += owns * gap * gap
                sizes[j] += size
                sums[j] += first
                squares[j] += second

        # Weights and means. Then squares and sizes become what bears on each sd.
        total = 0.0
        for j in range(k):
            weights[j] = rng.standard_gamma(alpha[j] + sizes[j]) + 1e-300
            total += weights[j]
            variance = sigma[j] * sigma[j]
            if table is None:
                pull = precision[j] + n0[j] / variance
                joint = pull + sizes[j] / variance
                move = (sums[j] / variance + pull * (mean[j] - mu[j])) / joint
                move += rng.standard_normal() / math.sqrt(joint)
            else:
                move = _mean_step(table, j, mu[j], sums[j] / variance, sizes[j] / variance, rng)
            mu[j] += move
            gap = mu[j] - mean[j]
            squares[j] += move * (sizes[j] * move - 2 * sums[j]) + n0[j] * gap * gap
            sizes[j] += 1.0 if n0[j] > 0 else 0.0
            if shared and j > 0:
                squares[0] += squares[j]
                sizes[0] += sizes[j]

        # Each log sd takes one step of slice sampling (Neal 2003).
        for j in range(k):
            weights[j] /= total
            if shared and j > 0:
                sigma[j] = sigma[0]
                continue
            a, b, old = power[j] - sizes[j], wall[j] + squares[j] / 2, sigma[j]
            level = math.log(1 - rng.random()) - b / (old * old) - old * (slope[j] + rate[j] * old)
            if table is not None:
                level += _height(table, 1, j, old)
            width = 8 / math.sqrt(abs(a) + 1)
            low = -width * rng.random()
            high = low + width
            for _ in range(_SLICE_STEPS):
                step = low + (high - low) * rng.random()
                new = old * math.exp(step)
                reached = a * step - b / (new * new) - new * (slope[j] + rate[j] * new)
                if table is not None:
                    reached += _height(table, 1, j, new)
                if reached >= level:
                    sigma[j] = new
                    break
                low, high = (step, high) if step < 0 else (low, step)

        # Unlike priors make each labelling a mode of its own: propose a random relabelling.
        if shuffle:
            for j in range(k):
                other = int(rng.random() * (j + 1))
                for row in range(3):
                    work[row, j] = work[row, other]
                    work[row, other] = state[row, j]
            gain = 0.0
            for sign in range(-1, 2, 2):
                point = work if sign > 0 else state
                for j in range(k):
                    sd, gap = point[2, j], point[1, j] - mean[j]
                    pull = precision[j] + n0[j] / (sd * sd)
                    term = alpha[j] * math.log(point[0, j]) - pull * gap * gap / 2
                    term += power[j] * math.log(sd) - wall[j] / (sd * sd)
                    if table is not None:
                        term += _height(table, 0, j, point[1, j])
                        term += _height(table, 1, j, sd)
                    gain += sign * (term - sd * (slope[j] + rate[j] * sd))
            if math.log(1 - rng.random()) < gain:
                for row in range(3):
                    for j in range(k):
                        state[row, j] = work[row, j]

        for row in range(3):
            for j in range(k):
                kept[sweep // thin, row, j] = state[row, j]
