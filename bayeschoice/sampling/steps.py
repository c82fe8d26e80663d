"""PyMC's own samplers on the full model: for discrete variables, and on request."""

import itertools
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import pymc as pm
from pymc.sampling.mcmc import assign_step_methods

from bayeschoice.graphs.tape import Tape
from bayeschoice.sampling.checks import next_thinning
from bayeschoice.sampling.job import Job, Run


def automatic(job: Job) -> Run:
    """With the step method that PyMC assigns to each variable."""
    return _run(job, "pymc", None)


def metropolis(job: Job) -> Run:
    return _run(job, "metropolis", pm.Metropolis)


def slice_sampler(job: Job) -> Run:
    return _run(job, "slice", pm.Slice)


def _run(job: Job, method: str, step: Callable[[], Any] | None) -> Run:
    model, thin = job.model, 1
    names = [variable.name for variable in model.free_RVs]
    starts = _starts(job)
    options: dict[str, Any] = {}
    by_nutpie = not step and set(assign_step_methods(model)[1]) == {pm.NUTS}
    for attempt in range(3):
        tune = 1000 * (1 + attempt)
        job.progress.stage("Sampling with PyMC", slow=True)
        with model, _quiet(), _interruptible():
            trace = pm.sample(
                job.draws * thin,
                tune=tune,
                chains=job.chains,
                cores=1,
                step=step and step(),
                initvals=starts,
                var_names=names,
                random_seed=int(job.rng.integers(2**31)),
                progressbar=False,
                compute_convergence_checks=False,
                callback=None if by_nutpie else _interrupter(tune + job.draws * thin),
                **options,
            )
        if (
            trace["posterior"].sizes["draw"] < job.draws * thin
            or trace["posterior"].sizes["chain"] < job.chains
        ):
            raise KeyboardInterrupt  # PyMC caught it and returned what it had
        values = {name: _thinned(trace["posterior"][name].values, thin) for name in names}
        stats = {}
        for name, stat in trace["sample_stats"].data_vars.items():
            if name == "diverging":  # thinning must not hide one
                stats[name] = stat.values.reshape(job.chains * job.draws, -1).any(axis=1)
            elif stat.ndim == 2 and not name.startswith(("perf_", "process_")):
                stats[name] = _thinned(stat.values, thin)
        result = job.checked(method, values, stats)
        stuck = [k for k, v in values.items() if v.dtype.kind == "f" and np.all(v == v[0])]
        if stuck:
            result = replace(result, problems=[*result.problems, f"{stuck[0]} never moved"])
        if not result.problems or (attempt and result.attrs["r_hat"] > 1.2):
            break
        thin = next_thinning(thin, result.least_ess, sum(v.size for v in values.values()))
        if np.any(stats.get("diverging", False)):
            options = {"nuts": {"target_accept": 0.97}}
    return result


class _InterruptedError(Exception):
    """Passes through PyMC, which answers Ctrl-C by going on to its next chain."""


def _interrupter(length: int) -> Callable[..., None]:
    """A callback for each draw, which raises if an earlier chain was cut short."""
    seen = itertools.count()

    def check(trace: Any, draw: Any) -> None:
        if next(seen) != draw.chain * length + draw.draw_idx:
            raise _InterruptedError

    return check


@contextmanager
def _interruptible() -> Iterator[None]:
    try:
        yield
    except _InterruptedError:
        raise KeyboardInterrupt from None


def _thinned(values: np.ndarray, thin: int) -> np.ndarray:
    kept = values[:, thin - 1 :: thin]
    return kept.reshape(kept.shape[0] * kept.shape[1], *kept.shape[2:])


def _starts(job: Job) -> dict[str, np.ndarray] | None:
    """The family's first guess, for the variables whose prior allows it."""
    guesses = job.guesses() if job.standing.same_data else []
    starts = {}
    for variable in job.model.free_RVs:
        if guesses and (value := guesses[0].get(variable.name)) is not None:
            value = np.asarray(value, variable.dtype)
            density = Tape([], [pm.logp(variable, value)])(rng=job.rng)[0]
            if np.isfinite(density).all():
                starts[variable.name] = value
    return starts or None


@contextmanager
def _quiet() -> Iterator[None]:
    logger = logging.getLogger("pymc")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(level)
