"""A sampler over subsets of terms, for when there are too many to list.

Each chain keeps the Gram matrix swept on its model, from which the fit after any move is read
off. A pass offers each term a move in or out, and then each a move together with a term that
resembles it, so that near-copies can change places. The chains are independent, and their
disagreement is the Monte Carlo error.
"""

from typing import Any

import numpy as np
from scipy.special import expit, logsumexp

from bayeschoice.families.regression.subsets import Found, Problem
from bayeschoice.families.regression.sweeps import sweep, sweep_in

MOST_ERROR = 0.005
_CHAINS, _PASSES_A_ROUND, _LEAST_ROUNDS, _LEAST_HITS = 32, 25, 6, 20
#: The effort allowed, counting a chain's look at a term and its sweeps alike.
_MOST_OPERATIONS = 1e11
_LOOK = 4000


class Chains:
    def __init__(self, problem: Problem, rng: np.random.Generator) -> None:
        self.problem, self.rng, self.operations = problem, rng, 0.0
        self.gram = problem.triangle.T @ problem.triangle
        self.floor = problem.triangle[-1, -1] ** 2
        terms = len(problem.widths)
        self.owner = np.repeat(np.arange(terms), problem.widths)
        self.columns = [np.flatnonzero(self.owner == term) for term in range(terms)]
        likeness = np.zeros((terms, terms))
        np.maximum.at(likeness, np.ix_(self.owner, self.owner), self.gram[:-1, :-1] ** 4 + 1e-12)
        np.fill_diagonal(likeness, 0)
        self.likeness = np.cumsum(likeness, axis=1)
        self.state = rng.random((_CHAINS, terms)) < np.linspace(0, 1, _CHAINS)[:, None]
        self.swept = np.empty((_CHAINS, *self.gram.shape))

    def refresh(self) -> None:
        """Sweep from the start, so that rounding does not build up."""
        self.swept[:] = self.gram
        sweep_in(self.swept, self.state[:, self.owner])
        self.operations += _CHAINS * self.gram.size
        self.log_factor = self._log_factor(self.swept[:, -1, -1], self.state)

    def _log_factor(self, z: np.ndarray, state: np.ndarray) -> np.ndarray:
        problem = self.problem
        size = state @ problem.widths
        return problem.shrinkage.log_bayes_factor(np.maximum(z, self.floor), size, problem.freedom)

    def offer(self, *terms: int) -> np.ndarray:
        """Flip the terms, or not, by Barker's rule. Returns the chance that the first is in."""
        columns = np.concatenate([self.columns[term] for term in terms])
        pull, pivot = self.swept[:, columns, -1], self.swept[:, columns[:, None], columns]
        gain = (pull * np.linalg.solve(pivot, pull[..., None])[..., 0]).sum(axis=1)
        offered = self.state.copy()
        offered[:, terms] ^= True
        log_factor = self._log_factor(self.swept[:, -1, -1] - gain, offered)
        log_prior = self.problem.log_prior
        prior_gain = log_prior[offered.sum(axis=1)] - log_prior[self.state.sum(axis=1)]
        chance = expit(log_factor - self.log_factor + prior_gain)
        if (moved := np.flatnonzero(self.rng.random(_CHAINS) < chance)).size:
            signs = 2.0 * offered[moved[:, None], self.owner[columns]] - 1
            sweep(self.swept, moved, columns, signs)
            self.state[moved], self.log_factor[moved] = offered[moved], log_factor[moved]
        self.operations += _CHAINS * _LOOK + len(moved) * self.gram.size
        return np.where(offered[:, terms[0]], chance, 1 - chance)

    def one_pass(self) -> np.ndarray:
        """Each chain's conditional probability of each term."""
        chances = np.transpose([self.offer(term) for term in range(len(self.columns))])
        for term, ends in enumerate(self.likeness):
            if ends[-1] and self.rng.random() < max(ends[-1], 0.2):
                self.offer(term, int(np.searchsorted(ends, ends[-1] * self.rng.random(), "right")))
        return chances

    def moments(self) -> tuple[np.ndarray, np.ndarray, float]:
        """The posterior means of beta, beta beta' and sigma^2, averaged over the chains' models."""
        inside = self.state[:, self.owner].astype(float)
        z = np.maximum(self.swept[:, -1, -1], self.floor)
        first, second, scaled, variance = self.problem.factors(z, self.state @ self.problem.widths)
        beta = self.swept[:, :-1, -1] * inside
        square = beta.T * second @ beta
        square -= np.einsum(
            "ci,cij,cj->ij", inside * scaled[:, None], self.swept[:, :-1, :-1], inside
        )
        return (beta.T * first).mean(axis=1), square / _CHAINS, variance.mean()


def search(problem: Problem, keep: int, draws: int, rng: np.random.Generator) -> Found:
    """Run until no inclusion probability has a standard error above ``MOST_ERROR``."""
    chains = Chains(problem, rng)
    rounds, states, log_factors = [], [], []
    while True:
        chains.refresh()
        sums: list[Any] = [0.0] * 4
        for _ in range(_PASSES_A_ROUND):
            parts: tuple[Any, ...] = (chains.one_pass(), *chains.moments())
            sums = [total + part / _PASSES_A_ROUND for total, part in zip(sums, parts, strict=True)]
            states.append(chains.state.copy())
            log_factors.append(chains.log_factor.copy())
        rounds.append(sums)
        warm_up = len(rounds) // 5 + (len(rounds) > 1)
        chances = np.mean([each[0] for each in rounds[warm_up:]], axis=0)
        error = chances.std(axis=0, ddof=1) / np.sqrt(_CHAINS)
        spent = chains.operations > _MOST_OPERATIONS
        if len(rounds) >= _LEAST_ROUNDS and (error.max() <= MOST_ERROR or spent):
            break
    _, mean, square, variance = (np.mean(x, axis=0) for x in zip(*rounds[warm_up:], strict=True))
    visited = np.array(states[warm_up * _PASSES_A_ROUND :])
    flat = visited.reshape(-1, visited.shape[2])
    packed = np.packbits(flat, axis=1)
    _, first, which = np.unique(
        packed.view(f"V{packed.shape[1]}")[:, 0], return_index=True, return_inverse=True
    )
    factors = np.ravel(log_factors[warm_up * _PASSES_A_ROUND :])[first]
    logs = factors + problem.log_prior[flat[first].sum(axis=1)]
    best = np.argsort(-logs)[:keep]
    by_chain = visited.transpose(1, 0, 2).reshape(flat.shape)
    note = f"an inclusion probability has error {error.max():.2g}, over the aim of {MOST_ERROR}"
    return Found(
        inclusion=np.minimum(chances.mean(axis=0), 1),
        error=error,
        mean=mean,
        square=square,
        variance=float(variance),
        best=flat[first[best]],
        log_bayes_factors=factors[best],
        probabilities=np.exp(logs[best] - _log_total(logs, which.reshape(-1, _CHAINS))),
        drawn=by_chain[np.arange(draws) * len(by_chain) // draws],
        note=note if error.max() > MOST_ERROR else "",
    )


def _log_total(logs: np.ndarray, visits: np.ndarray) -> float:
    """The sum over all models, by George and McCulloch's capture and recapture.

    The share of time that half of the chains spend in the models that the other half saw
    estimates those models' probability. NaN if the halves hardly meet.
    """
    marked = np.unique(visits[:, ::2])
    again = np.isin(visits[:, 1::2], marked)
    if again.sum() < _LEAST_HITS:
        return np.nan
    return max(logsumexp(logs[marked]) - np.log(again.mean()), logsumexp(logs))
