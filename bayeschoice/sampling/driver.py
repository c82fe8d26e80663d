"""``sample``: choose a method, insist on its checks, and return the trace."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pymc as pm
import xarray as xr

from bayeschoice.data.columns import choices, whole_number
from bayeschoice.graphs.batches import UnbatchableError
from bayeschoice.limits import refuse_huge
from bayeschoice.sampling import importance, jumps, nuts, steps
from bayeschoice.sampling.assembly import assemble
from bayeschoice.sampling.draws import Draws
from bayeschoice.sampling.job import MOST_BATCH_DIMENSIONS, Job, Method, Run
from bayeschoice.sampling.progress import Progress
from bayeschoice.sampling.spike_space import has_spikes
from bayeschoice.trace import WARNING, SamplingWarning

MOST_DRAWS, MOST_CHAINS = 10**7, 1000
#: The checks need this much, so a shorter run is cut from one of this size.
_CHECKED_DRAWS, _CHECKED_CHAINS = 1000, 4

_GENERAL: dict[str, Method] = {
    "importance": importance.run,
    "jumps": jumps.run,
    "nuts": nuts.run,
    "pymc": steps.automatic,
    "metropolis": steps.metropolis,
    "slice": steps.slice_sampler,
}


def sample(
    model: pm.Model,
    draws: int = 1000,
    chains: int = 4,
    random_seed: int | np.random.Generator | np.random.SeedSequence | None = None,
    method: str = "auto",
    var_names: Sequence[str] | str | None = None,
    log_likelihood: bool = False,
    progressbar: bool = True,
) -> xr.DataTree:
    """Draw from a model's posterior, and check the draws.

    The checks are R-hat <= 1.01, bulk and tail ESS >= 1000, no divergences, and importance weights
    with Pareto k <= 0.7. The call works harder, then changes method, until they hold. If they never
    do, it raises a `SamplingWarning` and marks the trace, and estimates from it carry the mark.

    Parameters
    ----------
    model
        Any PyMC model: a factory's, one that you have extended, or your own.
    draws, chains
        The size of the trace. A run smaller than the default is cut from a checked one.
    random_seed
        The same seed gives the same draws.
    method
        "auto" tries the family's own samplers, then "importance" (nothing is compiled), then
        "nuts". Discrete variables go to "pymc", PyMC's choice of step methods. Naming a method,
        "metropolis" and "slice" among them, uses that one alone.
    var_names
        The variables to return; by default all. Effects that are left out are never drawn.
    log_likelihood
        Add the pointwise log likelihood, for ``az.loo``.
    progressbar
        Show progress once the work has taken two seconds.

    Returns
    -------
    DataTree
        With groups ``posterior``, ``sample_stats`` and ``observed_data``. The posterior's
        attributes give the ``method`` and the worst ``r_hat``, ``ess_bulk`` and ``ess_tail``.

    Examples
    --------
    >>> import bayeschoice as bc
    >>> idata = bc.sample(bc.ar(bc.datasets.load("lh"), "lh", p=1), random_seed=1)
    >>> idata.posterior["rho"].shape
    (4, 1000, 1)
    """
    draws = whole_number(draws, "draws", least=1, most=MOST_DRAWS)
    chains = whole_number(chains, "chains", least=1, most=MOST_CHAINS)
    rng, restoring_rng = np.random.default_rng(random_seed).spawn(2)
    with Progress(progressbar) as progress:
        job = Job(model, rng, progress, max(draws, _CHECKED_DRAWS), max(chains, _CHECKED_CHAINS))
        names = _names(model, var_names)
        _check_size(model, names, chains * draws, log_likelihood)
        run = _cut(best_run(job, method), job, chains, draws)
        progress.stage("Completing the trace")
        values = Draws(model, run.values, chains * draws, restoring_rng)
        trace = assemble(job.standing, run, values, chains, names, log_likelihood)
    if run.problems:
        warnings.warn(
            f"With method {run.method!r}, {trace['posterior'].attrs[WARNING]}. Do not rely on "
            "these draws: look for separated modes, a funnel or an unidentified parameter.",
            SamplingWarning,
            stacklevel=2,
        )
    return trace


def best_run(job: Job, method: str) -> Run:
    """The first run that passes its checks, or else the one with the largest ESS."""
    standing = job.standing
    own = standing.own_methods()
    methods = _GENERAL | own
    if method != "auto" and method not in methods:
        raise ValueError(f"Unknown method {method!r}. {choices(method, ['auto', *methods])}")
    removed = standing.reduction.replaces if standing.reduction else ()
    if method not in own and all(variable.name in removed for variable in job.model.free_RVs):
        return job.checked("exact", {}, {"diverging": np.zeros(job.chains * job.draws, bool)})
    order = list(dict.fromkeys([*own, "importance", "nuts"])) if method == "auto" else [method]
    if has_spikes(job.model):
        # A sampler that only follows the density can miss a spike and still pass its checks.
        trusted = list(own) if standing.family.handles_spikes and standing.unchanged else []
        if method in (*own, "importance") and method not in trusted:
            raise ValueError(f"Method {method!r} can miss a prior's spike: use method='auto'.")
        order = [*trusted, "jumps", "nuts"] if method == "auto" else order
    runs = []
    for name in order:
        job.can_hand_over = name != order[-1]
        try:
            run = methods[name](job)
        except UnbatchableError:
            continue
        if run and not run.problems:
            return run
        runs += [run] if run else []
    if not runs:
        needs = (
            f" It needs a mode, no scan, and up to {MOST_BATCH_DIMENSIONS} continuous parameters."
        )
        raise ValueError(
            f"Method {method!r} cannot sample this model: use method='auto'."
            + needs * (method == "importance")
        )
    return max(runs, key=lambda run: run.least_ess)


def _cut(run: Run, job: Job, chains: int, draws: int) -> Run:
    if (chains, draws) == (job.chains, job.draws):
        return run
    kept = (np.arange(chains)[:, None] * job.draws + np.arange(draws) * job.draws // draws).ravel()
    values, stats = ({k: v[kept] for k, v in arrays.items()} for arrays in (run.values, run.stats))
    return replace(run, values=values, stats=stats)


def _names(model: pm.Model, var_names: Sequence[str] | str | None) -> list[str]:
    stored = {*model.free_RVs, *model.deterministics}
    valid = [name for name, variable in model.named_vars.items() if variable in stored]
    names = valid if var_names is None else [var_names] if isinstance(var_names, str) else var_names
    for name in names:
        if name not in valid:
            raise ValueError(
                f"The model has no variable {name!r} to return. {choices(name, valid)}"
            )
    if not len(names):
        raise ValueError("There is no variable to return: the model or var_names is empty.")
    return list(names)


def _check_size(model: pm.Model, names: Sequence[str], count: int, log_likelihood: bool) -> None:
    def elements(name: str) -> int:
        lengths = (model.coords.get(dim) for dim in model.named_vars_to_dims.get(name, ()))
        static = math.prod(length or 1 for length in model[name].type.shape)
        return max(static, math.prod(len(labels) for labels in lengths if labels is not None))

    groups = {"leave the largest variables out with var_names": names}
    if log_likelihood:
        groups["do without log_likelihood"] = [variable.name for variable in model.observed_RVs]
    for remedy, group in groups.items():
        size = count * sum(map(elements, group))
        refuse_huge(size, "The trace", f"Ask for fewer draws, or {remedy}.")
