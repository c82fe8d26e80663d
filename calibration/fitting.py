"""Simulate one data set, fit it at the default settings, and place the truth among the draws."""

import time
import warnings
import zlib
from dataclasses import dataclass, field
from itertools import cycle, islice

import numpy as np

import bayeschoice as bc
from calibration import laws
from calibration.design import LOG_LIKELIHOOD, SCATTER

#: Of 4,000 draws with an effective size of 1,000 or more, every 40th is as good as independent.
THINNING = 40
INTERVAL = 0.9
RANKS, COVERAGE = "ranks", "coverage"


@dataclass
class Fit:
    """What became of one simulated data set.

    values
        By quantity: the truth's rank on (0, 1), or whether the interval held the truth.
    """

    check: str
    factory: str
    label: str
    index: int
    tiny: bool
    method: str = ""
    mark: str = ""
    error: str = ""
    seconds: float = 0.0
    values: dict = field(default_factory=dict)


def schedule(designs, check, count):
    """``count`` pairs of a design and an index. A longer schedule extends a shorter one."""
    designs = [design for design in designs if check == RANKS or design.fixed]
    rounds = range(max(design.share for design in designs))
    turns = [design for turn in rounds for design in designs if turn < design.share]
    taken = dict.fromkeys(map(str, turns), 0)
    for design in islice(cycle(turns), count):
        yield design, taken[str(design)]
        taken[str(design)] += 1


def simulate(design, check, index):
    """The truth, the data, and the generator that goes on to fit them."""
    rng = np.random.default_rng([zlib.crc32(f"{check} {design}".encode()), index])
    if check == RANKS:
        truth, size = laws.draw(design.priors, rng), design.sizes[index % len(design.sizes)]
    else:
        truth, size = {name: np.asarray(x) for name, x in design.fixed.items()}, design.sizes[1]
    simulation = design.simulate(rng, truth, size)
    return truth | dict(simulation.latent), simulation, rng


def build(design, check, simulation):
    priors = {key: law.declared() for key, law in design.priors.items()} if check == RANKS else None
    model = getattr(bc, design.factory)(simulation.frame, **simulation.arguments, priors=priors)
    if design.fault:
        design.fault(model)
    return model


def fit(design, check, index):
    """A fit that raises an error or is marked is returned as such, and never tried again."""
    truth, simulation, rng = simulate(design, check, index)
    tiny = check == RANKS and len(design.sizes) > 1 and index % len(design.sizes) == 0
    result, start = Fit(check, design.factory, design.label, index, tiny), time.process_time()
    try:
        with warnings.catch_warnings(action="ignore", category=bc.SamplingWarning):
            trace = bc.sample(build(design, check, simulation), random_seed=rng, progressbar=False)
    except Exception as error:
        result.error = f"{type(error).__name__}: {error}"
        return result
    finally:
        result.seconds = time.process_time() - start
    posterior = trace["posterior"]
    result.method, result.mark = posterior.attrs["method"], posterior.attrs.get("warning", "")
    # The truth goes through the same arithmetic as the draws, so that ties stay ties.
    step = THINNING if check == RANKS else THINNING // 10
    values = {
        name: np.concatenate([[value], _pooled(posterior[name].values)[::step]])
        for name, value in truth.items()
    }
    for name, column in _columns(simulation.quantities(values)):
        if check == RANKS:
            result.values[name] = rank(column[0], column[1:], rng)
        elif name not in (LOG_LIKELIHOOD, SCATTER):
            lower, upper = np.quantile(column[1:], [(1 - INTERVAL) / 2, (1 + INTERVAL) / 2])
            result.values[name] = bool(lower <= column[0] <= upper)
    return result


def rank(truth, draws, rng):
    """The truth's place among the draws, uniform on (0, 1) if they are exchangeable with it.

    It is spread at random over its own slot and those of the draws that tie with it.
    """
    if np.isnan(truth) or np.isnan(draws).any():
        return float("nan")
    below, tied = np.sum(draws < truth), np.sum(draws == truth)
    return float((below + rng.random() * (tied + 1)) / (len(draws) + 1))


def _pooled(chains):
    return chains.reshape(-1, *chains.shape[2:])


def _columns(quantities):
    for name, array in quantities.items():
        for position in np.ndindex(array.shape[1:]):
            yield f"{name}{list(position) or ''}", array[:, *position]
