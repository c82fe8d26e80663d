"""The convergence checks that every method's draws must pass."""

import math
from typing import NamedTuple

import numpy as np

from bayeschoice.convergence import diagnose
from bayeschoice.family import Values

MOST_RHAT = 1.01
LEAST_ESS = 1000
_MOST_THINNING, _MOST_STORED_VALUES = 40, 10**8


class Verdict(NamedTuple):
    problems: list[str]
    rhat: float
    ess_bulk: float
    ess_tail: float


def judge(watched: Values, chains: int) -> Verdict:
    """Check quantities whose leading axis runs through the chains in turn."""
    names = [name for name, value in watched.items() for _ in range(math.prod(value.shape[1:]))]
    if not names:
        return Verdict([], 1.0, math.inf, math.inf)
    columns = np.concatenate([value.reshape(len(value), -1) for value in watched.values()], axis=1)
    if np.isnan(columns).any():
        name = names[np.isnan(columns).any(axis=0).argmax()]
        return Verdict([f"{name} has NaN draws"], math.inf, 0.0, 0.0)
    rhat, bulk, tail = diagnose(columns.reshape(chains, -1, len(names)))
    # NaN marks a constant, which needs no mixing.
    rhat = np.where(np.isnan(rhat), 1.0, rhat)
    bulk, tail = (np.where(np.isnan(ess), len(columns), ess) for ess in (bulk, tail))
    problems = []
    if rhat.max() > MOST_RHAT:
        problems.append(f"R-hat is {rhat.max():.3f} for {names[rhat.argmax()]}")
    for kind, ess in (("bulk", bulk), ("tail", tail)):
        if ess.min() < LEAST_ESS:
            problems.append(f"the {kind} ESS is {int(ess.min())} for {names[ess.argmin()]}")
    return Verdict(problems, float(rhat.max()), float(bulk.min()), float(tail.min()))


def next_thinning(thin: int, least_ess: float, kept_values: int) -> int:
    """The thinning that a Markov chain needs to pass, as far as memory allows."""
    wanted = math.ceil(thin * min(10, max(1, 1.6 * LEAST_ESS / max(least_ess, 1))))
    return max(thin, min(wanted, _MOST_THINNING, _MOST_STORED_VALUES // kept_values))
