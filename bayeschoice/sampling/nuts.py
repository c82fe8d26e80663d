"""NUTS through nutpie, on the same reduced density as the compile-free method."""

import contextlib
import dataclasses
from collections.abc import Iterator
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pytensor.gradient import NullTypeGradError
from pytensor.graph import graph_replace
from pytensor.graph.traversal import toposort

from bayeschoice.graphs.batches import UnbatchableError
from bayeschoice.sampling import steps
from bayeschoice.sampling.checks import next_thinning
from bayeschoice.sampling.job import Job, Run
from bayeschoice.sampling.target import Target

_ACCEPTANCE = (0.8, 0.95, 0.99, 0.999)
#: A further attempt must fit within these: gradients, and operations for them.
_MOST_GRADIENTS, _MOST_OPERATIONS = 3e7, 2e11
_LOW_RANK_DIMENSIONS = 200
_STATS = {
    "diverging": "diverging",
    "energy": "energy",
    "logp": "lp",
    "depth": "tree_depth",
    "n_steps": "n_steps",
    "step_size": "step_size",
    "mean_tree_accept": "acceptance_rate",
}


def run(job: Job) -> Run | None:
    """Sample, with smaller steps and more thinning for as long as the checks ask for them."""
    try:
        target = job.target
        compiled = _compiled(target, job)
    except (UnbatchableError, NullTypeGradError, NotImplementedError):
        return steps.automatic(job)
    centre, scale, starts = _frame(job)
    values = {f"data{i}": value for i, value in enumerate(target.data)}
    used = {variable.name for variable in compiled.shared_var_keys}
    compiled = compiled.with_data(
        centre=centre, scale=scale, **{name: values[name] for name in used & set(values)}
    )
    level, thin = 0, 1
    for attempt in range(4):
        points, stats = _chains(job, compiled, starts, _ACCEPTANCE[level], thin, attempt)
        result = job.checked("nuts", target.constrain(centre + scale * points), stats)
        if not result.problems or (attempt and result.attrs["r_hat"] > 1.2):
            break
        diverged = bool(stats["diverging"].any())
        level += diverged
        previous, thin = thin, next_thinning(thin, result.least_ess, points.size)
        gradients = stats["n_steps"].sum() / previous * thin * (1 + diverged)
        if gradients > _affordable_gradients(target):
            break
    return result


def _affordable_gradients(target: Target) -> float:
    nodes = toposort([target.graph.log_density])
    interpreted = any(getattr(node.op, "calls_python", False) for node in nodes)
    return min(_MOST_GRADIENTS / (100 if interpreted else 1), _MOST_OPERATIONS / target.cost)


def _compiled(target: Target, job: Job) -> Any:
    """A sampler for every model of this structure: data and scaling are its inputs."""
    import nutpie

    graph = target.graph
    key = f"nuts {[np.shape(value) for value in target.data]}"
    if key not in graph.compiled:
        pytensor.grad(graph.log_density, graph.inputs, disconnected_inputs="ignore")
        job.progress.stage("Compiling NUTS", slow=True)
        with pm.Model(model=None) as model:
            centre = pytensor.shared(np.zeros(target.size), "centre", shape=(target.size,))
            scale = pytensor.shared(np.ones(target.size), "scale", shape=(target.size,))
            blocks = target.split((centre + scale * pm.Flat("point", shape=target.size))[None])
            given = {
                x: x.type.filter_variable(b[0].astype(x.dtype))
                for x, b in zip(graph.inputs, blocks, strict=True)
            }
            for i, (variable, value) in enumerate(zip(graph.data, target.data, strict=True)):
                given[variable] = pytensor.shared(value, f"data{i}", shape=variable.type.shape)
            density = graph_replace(graph.log_density, given, strict=False)
            pm.Potential("density", pt.as_tensor(density))
        graph.compiled = {key: nutpie.compile_pymc_model(model, var_names=["point"])}
    return graph.compiled[key]


def _frame(job: Job) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A centre and scale for the coordinates, and each chain's start in those coordinates.

    Chains start in different modes, so that R-hat tells if they cannot cross between them.
    """
    target, rng = job.target, job.rng
    if job.modes:
        modes = [mode for mode in job.modes if mode.log_mass > job.modes[0].log_mass - 7]
        anchors = np.array([modes[chain % len(modes)].point for chain in range(job.chains)])
        centre, scale = modes[0].point, 1 / np.sqrt(np.diag(np.linalg.inv(modes[0].covariance)))
    else:
        starts = job.starts(target)
        spread = np.median(np.abs(starts - starts[0]), axis=0)
        centre, scale = starts[0], np.where(spread > 0, np.minimum(spread, 1), 1)
        anchors = np.tile(centre, (job.chains, 1))
    anchors = (anchors - centre) / scale
    jittered = anchors + rng.uniform(-1, 1, anchors.shape)
    possible = np.isfinite(target.log_density(centre + scale * jittered))
    return (
        centre,
        scale,
        np.where(possible[:, None], jittered, anchors + 1e-6 * (jittered - anchors)),
    )


def _chains(
    job: Job, compiled: Any, starts: np.ndarray, acceptance: float, thin: int, attempt: int
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    import nutpie

    tune, draws = 500 * (1 + attempt), job.draws * thin
    low_rank = attempt % 2 == 0 and 1 < starts.shape[1] <= _LOW_RANK_DIMENSIONS
    job.progress.stage("NUTS", "draws", total=job.chains * (tune + draws), slow=True)
    done = [0] * job.chains
    with contextlib.ExitStack() as stack:
        running = []
        for chain, start in enumerate(starts):
            sampler = nutpie.sample(
                dataclasses.replace(compiled, initial_point_func=lambda _, at=start: at.copy()),
                chains=1,
                tune=tune,
                draws=draws,
                target_accept=acceptance,
                adaptation="low_rank" if low_rank else "diag",
                seed=int(job.rng.integers(2**62)),
                save_warmup=False,
                progress_bar=False,
                progress_callback=lambda state, i=chain: done.__setitem__(
                    i, state[0].finished_draws
                ),
                blocking=False,
            )
            running.append(stack.enter_context(_cancelled_on_error(sampler)))
        traces = [_finished(sampler, job, done) for sampler in running]
    points = np.concatenate([t["posterior"]["point"].values[0, thin - 1 :: thin] for t in traces])
    stats = {}
    for theirs, ours in _STATS.items():
        blocks = np.concatenate([t["sample_stats"][theirs].values[0] for t in traces]).reshape(
            -1, thin
        )
        # Thinning must not hide a divergence, nor the work done.
        summed = ours in ("diverging", "n_steps")
        stats[ours] = blocks.sum(axis=1).astype(blocks.dtype) if summed else blocks[:, -1]
    return points, stats


@contextlib.contextmanager
def _cancelled_on_error(sampler: Any) -> Iterator[Any]:
    try:
        yield sampler
    except BaseException:
        with contextlib.suppress(Exception):  # it may have finished already
            sampler.cancel()
        raise


def _finished(sampler: Any, job: Job, done: list[int]) -> Any:
    while True:
        job.progress.reach(sum(done))
        with contextlib.suppress(TimeoutError):
            return sampler.wait(timeout=0.2)
