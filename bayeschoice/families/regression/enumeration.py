"""Every subset of the terms, at a few dozen operations each.

The subsets form a binary tree whose nodes hold the triangle of the columns still undecided. Taking
a term in strikes off its rows and columns; leaving it out strikes off its columns, and rotations
restore the triangle. Nothing is squared, so nearly collinear columns lose no digits. On the way
back up, back-substitution carries the weighted moments of the coefficients to the root. Arrays
have the nodes on their last axis.
"""

from typing import NamedTuple

import numpy as np

from bayeschoice.families.regression.subsets import Found, Problem

MOST_TERMS = 25
_MOST_OPERATIONS = 3e9
_ELEMENTS_AT_ONCE, _ROTATED_NODES = 2**16, 64


class Sums(NamedTuple):
    """Sums over the models under each node, weighted by their probability times exp(-level).

    ``mean`` and ``square`` are moments of (beta, -s). ``scalars`` holds 1, s sigma^2 and sigma^2.
    ``inclusion`` is summed over the nodes as well.
    """

    level: float
    mean: np.ndarray
    square: np.ndarray
    scalars: np.ndarray
    inclusion: np.ndarray

    def at(self, level: float) -> "Sums":
        factor = np.exp(self.level - level)
        return self if factor == 1 else Sums(level, *(factor * part for part in self[1:]))


def is_affordable(widths: np.ndarray) -> bool:
    if len(widths) > MOST_TERMS:
        return False
    left = np.cumsum(widths[::-1])[::-1] + 1.0
    return bool(2.0 ** np.arange(len(widths)) @ (widths * left**2) <= _MOST_OPERATIONS)


class Enumeration:
    """Keeps the ``keep`` best models, and ``draws`` independent ones from the posterior."""

    def __init__(self, problem: Problem, keep: int, draws: int, rng: np.random.Generator) -> None:
        self._problem, self._keep, self._rng = problem, keep, rng
        self._drawn, self._log_total = np.zeros(draws, np.int32), -np.inf
        self._best: list[tuple[np.ndarray, np.ndarray]] = []
        self._bar, self._held = -np.inf, 0

    def run(self) -> Found:
        problem, root = self._problem, np.zeros(1, np.int32)
        sums = self._descend(problem.triangle[..., None], 0, root, root)
        total, _, variance = sums.scalars[:, 0]
        self._trim()
        [(logs, codes)] = self._best
        bits = 1 << np.arange(len(problem.widths), dtype=np.int32)
        return Found(
            inclusion=np.minimum(sums.inclusion / total, 1),
            error=np.zeros(len(bits)),
            mean=sums.mean[:-1, 0] / total,
            square=sums.square[:-1, :-1, 0] / total,
            variance=variance / total,
            best=(codes[:, None] & bits) > 0,
            log_bayes_factors=logs - problem.log_prior[np.bitwise_count(codes)],
            probabilities=np.exp(logs - sums.level) / total,
            drawn=(self._drawn[:, None] & bits) > 0,
        )

    def _descend(self, nodes: np.ndarray, term: int, codes: np.ndarray, sizes: np.ndarray) -> Sums:
        if term == len(self._problem.widths):
            return self._leaves(nodes[0, 0] ** 2, codes, sizes)
        width, count = int(self._problem.widths[term]), len(codes)
        sides = (
            (_without_columns(nodes, width), codes, sizes),
            (nodes[width:, width:], codes | (1 << term), sizes + width),
        )
        if nodes.size > _ELEMENTS_AT_ONCE:
            out, within = (self._descend(part, term + 1, *rest) for part, *rest in sides)
            level = max(out.level, within.level)
            out, within = out.at(level), within.at(level)
            later = out.inclusion + within.inclusion
        else:
            joined, *rest = (np.concatenate(pair, axis=-1) for pair in zip(*sides, strict=True))
            level, *parts, later = self._descend(joined, term + 1, *rest)
            out, within = (
                Sums._make([level, *(part[..., half] for part in parts), later])
                for half in (slice(count), slice(count, None))
            )
        mean, square = np.empty(nodes.shape[1:]), np.empty(nodes.shape)
        mean[width:], square[width:, width:] = within.mean, within.square
        for j in reversed(range(width)):
            inverse = -1 / nodes[j, j]
            row, after = nodes[j, j + 1 :] * inverse, slice(j + 1, None)
            mean[j] = np.einsum("in,in->n", row, mean[after])
            cross = np.einsum("in,ikn->kn", row, square[after, after])
            square[j, after] = square[after, j] = cross
            square[j, j] = np.einsum("in,in->n", row, cross) + within.scalars[1] * inverse**2
        mean[width:] += out.mean
        square[width:, width:] += out.square
        inclusion = np.append(within.scalars[0].sum(), later)
        return Sums(level, mean, square, out.scalars + within.scalars, inclusion)

    def _leaves(self, z: np.ndarray, codes: np.ndarray, sizes: np.ndarray) -> Sums:
        problem = self._problem
        logs = problem.shrinkage.log_bayes_factor(z, sizes, problem.freedom)
        logs += problem.log_prior.take(np.bitwise_count(codes))
        level = float(logs.max())
        # The floor keeps the sums out of the subnormal numbers, on which processors are slow.
        weights = np.exp(np.maximum(logs - level, -300))

        log_mass = level + np.log(weights.sum())
        self._log_total = np.logaddexp(self._log_total, log_mass)
        replaced = self._rng.random(len(self._drawn)) < np.exp(log_mass - self._log_total)
        if replaced.any():
            ends = np.cumsum(weights)
            picks = np.searchsorted(ends, ends[-1] * self._rng.random(replaced.sum()))
            self._drawn[replaced] = codes[picks]
        good = np.flatnonzero(logs > self._bar)
        self._best.append((logs[good], codes[good]))
        self._held += len(good)
        if self._held > 3 * self._keep:
            self._trim()

        first, second, scaled, variance = (weights * each for each in problem.factors(z, sizes))
        scalars = np.stack([weights, scaled, variance])
        return Sums(level, -first[None], second[None, None], scalars, np.empty(0))

    def _trim(self) -> None:
        logs, codes = map(np.concatenate, zip(*self._best, strict=True))
        if len(logs) > self._keep:
            kept = np.argpartition(logs, -self._keep)[-self._keep :]
            logs, codes, self._bar = logs[kept], codes[kept], logs[kept].min()
        self._best, self._held = [(logs, codes)], len(logs)


def _without_columns(nodes: np.ndarray, width: int) -> np.ndarray:
    """The triangles that are left without their first ``width`` columns."""
    if nodes.shape[2] < _ROTATED_NODES:
        return np.linalg.qr(nodes[:, width:].transpose(2, 0, 1), mode="r").transpose(1, 2, 0)
    for _ in range(width):
        size = len(nodes) - 1
        rotated, carried = np.zeros((size, size, nodes.shape[2])), nodes[0, 1:]
        for i in range(size):
            row = nodes[i + 1, i + 1 :]
            rotated[i, i] = length = np.sqrt(carried[0] ** 2 + row[0] ** 2)
            if i < size - 1:
                cos, sin = carried[0] / length, row[0] / length
                rotated[i, i + 1 :] = cos * carried[1:] + sin * row[1:]
                carried = cos * row[1:] - sin * carried[1:]
        nodes = rotated
    return nodes
