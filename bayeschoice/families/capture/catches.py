"""The catches from a closed population: their distribution, and their summary for each kind."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pymc.logprob.abstract import _logprob

from bayeschoice.graphs.ops import SimulatedVariable, subgraph

#: NumPy's hypergeometric sampler stops here.
_LARGEST_URN = 10**9


@dataclass(frozen=True)
class Trials:
    """Each element of a probability had ``successes`` in ``per_animal * N + offset`` trials."""

    successes: np.ndarray
    per_animal: np.ndarray
    offset: np.ndarray

    def failures(self, size: Any) -> Any:
        return self.per_animal * size + self.offset - self.successes


def trials_of(catches: np.ndarray, kind: str) -> dict[str, Trials]:
    """By parameter. ``catches`` has the new and the marked animals of each occasion."""
    new, again = catches.T.astype(float)
    occasions, exposed = len(new), (np.cumsum(new) - new).sum()
    tables = {
        "M0": {"p": (catches.sum(), occasions, 0)},
        "Mt": {"p": (new + again, 1, 0)},
        "Mb": {"p": (new.sum(), occasions, -exposed), "c": (again.sum(), 0, exposed)},
        "Darroch": {},
    }
    return {
        name: Trials(*np.broadcast_arrays(*(np.array(x, float, ndmin=1) for x in table)))
        for name, table in tables[kind].items()
    }


def draw_catches(
    size: np.ndarray, p: np.ndarray, c: np.ndarray, fixed: bool, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """For each draw, the catches and how many animals were caught 0, 1, 2, ... times.

    ``p`` and ``c`` are shaped (draw, occasion). With ``fixed``, each catch is exactly N p.
    """
    draws, occasions = p.shape
    times = np.zeros((draws, occasions + 1), np.int64)
    times[:, 0] = size
    catches = np.empty((draws, occasions, 2), np.int64)
    for t in range(occasions):
        pools = times[:, : t + 1]
        if fixed:
            caught = _without_replacement(pools, np.rint(size * p[:, t]).astype(np.int64), rng)
        else:
            caught = rng.binomial(pools, np.where(np.arange(t + 1), c[:, [t]], p[:, [t]]))
        times[:, : t + 1] -= caught
        times[:, 1 : t + 2] += caught
        catches[:, t] = np.column_stack([caught[:, 0], caught[:, 1:].sum(axis=1)])
    return catches, times


def _without_replacement(pools: np.ndarray, take: np.ndarray, rng: np.random.Generator) -> Any:
    caught, rest = np.zeros_like(pools), pools.sum(axis=1)
    take = np.minimum(take, rest)
    for k in range(pools.shape[1] - 1, 0, -1):
        pool, huge = pools[:, k], rest >= _LARGEST_URN
        exact = rng.hypergeometric(pool * ~huge, (rest - pool) * ~huge, take * ~huge)
        caught[:, k] = np.where(huge, rng.binomial(pool, take / np.maximum(rest, 1)), exact)
        caught[:, k] = np.minimum(caught[:, k], take)
        rest, take = rest - pool, take - caught[:, k]
    caught[:, 0] = take
    return caught


class CatchesRV(SimulatedVariable):
    """New and marked animals at each occasion, when each is caught independently."""

    name = "catches"
    signature = "(),(t,k)->(t,k)"
    dtype = "int64"
    _print_name = ("Catches", "\\operatorname{Catches}")
    fixed_sizes = False

    def simulate(self, rng: np.random.Generator, *parameters: np.ndarray) -> np.ndarray:
        size, chances = parameters
        p, c = chances.T[:, None]
        return draw_catches(size[None], p, c, self.fixed_sizes, rng)[0][0]


class FixedCatchesRV(CatchesRV):
    """The same when the size of each catch is set in advance."""

    name = "fixed_catches"
    fixed_sizes = True


def weighted_log(count: Any, logarithm: Any) -> Any:
    return pt.switch(pt.eq(count, 0), 0, count * logarithm)


@_logprob.register(CatchesRV)
def _catches_logp(op: CatchesRV, values: Any, rng: Any, _: Any, *parameters: Any, **__: Any) -> Any:
    return _log_likelihood(values[0], *parameters, fixed=op.fixed_sizes)


@subgraph
def _log_likelihood(catches: Any, size: Any, chances: Any, fixed: bool) -> Any:
    """That of the histories in their order, which leaves out a constant common to all kinds."""
    catches, size = catches.astype("float64"), size.astype("float64")
    new = catches[:, 0]
    marked, seen = pt.cumsum(new) - new, new.sum()
    if fixed:
        total = catches.sum(axis=1)
        terms = pt.gammaln(total + 1) + pt.gammaln(size - total + 1) - pt.gammaln(size + 1)
    else:
        missed = pt.stack([size - marked, marked], axis=1) - catches
        terms = weighted_log(catches, pt.log(chances)) + weighted_log(missed, pt.log1p(-chances))
    ways = pt.gammaln(size + 1) - pt.gammaln(size - seen + 1)
    return pt.switch(size >= seen, ways + terms.sum(), -np.inf)
