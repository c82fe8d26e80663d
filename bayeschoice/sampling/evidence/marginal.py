"""``evidence``: the marginal likelihood of a model, with its Monte Carlo error."""

import math
import warnings
from dataclasses import dataclass, replace

import numpy as np
import pymc as pm

from bayeschoice.data.columns import choices
from bayeschoice.graphs.batches import UnbatchableError
from bayeschoice.records import Record
from bayeschoice.sampling.evidence import integrals, normalisation
from bayeschoice.sampling.evidence.compiled import CompiledTarget
from bayeschoice.sampling.evidence.integrals import MOST_ERROR, Integral
from bayeschoice.sampling.evidence.symmetry import labellings
from bayeschoice.sampling.importance import Density
from bayeschoice.sampling.job import MOST_BATCH_DIMENSIONS, Job
from bayeschoice.sampling.jumps import has_spikes
from bayeschoice.sampling.progress import Progress
from bayeschoice.trace import SamplingWarning

METHODS = ("auto", "exact", "importance", "bridge")


@dataclass(frozen=True, repr=False, eq=False)
class Evidence(Record):
    """A marginal likelihood.

    Attributes
    ----------
    log, error
        Its natural logarithm, and the Monte Carlo standard error of that: 0 if it is exact.
    method
        "exact", "importance", "bridge", or the name of a family's own.
    note
        Why the figure should not be trusted. Empty if it passed its checks.
    """

    log: float
    error: float
    method: str
    note: str = ""


def evidence(
    model: pm.Model,
    method: str = "auto",
    random_seed: int | np.random.Generator | np.random.SeedSequence | None = None,
    *,
    progressbar: bool = True,
) -> Evidence:
    """The marginal likelihood m(y), the integral of p(y | theta) p(theta) over theta.

    The call works until the standard error of log m(y) is at most 0.01, and raises a
    `SamplingWarning` if it cannot. All k! labellings of a mixture count. A potential counts as a
    factor of the likelihood, and a prior that a transform restricts (to ordered values, say) is
    normalised.

    Parameters
    ----------
    model
        A factory's model, or any PyMC model with continuous parameters. Its priors must be
        proper; `compare` accepts improper ones that all the models share.
    method
        "auto" takes a closed form if there is one, then "importance" (adaptive importance
        sampling), then "bridge" (bridge sampling from posterior draws). Naming a method uses
        that one alone.
    random_seed
        The same seed gives the same estimate.
    progressbar
        Show progress once the work has taken two seconds.

    Examples
    --------
    Seven successes in twenty trials, under a uniform prior, have evidence 1/21.

    >>> import bayeschoice as bc, numpy as np, pymc as pm
    >>> with pm.Model() as model:
    ...     successes = pm.Binomial("y", 20, pm.Uniform("p"), observed=7)
    >>> round(np.exp(-bc.evidence(model, random_seed=1).log))
    21
    """
    if improper := normalisation.improper_priors(model):
        listed = ", ".join(f"{name!r} ({prior.text})" for name, prior in improper.items())
        raise ValueError(
            f"The evidence does not exist: the prior is improper for {listed}, so it would carry "
            "an arbitrary constant. Give proper priors, or use bc.compare on models that all have "
            "these same improper ones."
        )
    with Progress(progressbar) as progress:
        found = log_marginal(Job(model, np.random.default_rng(random_seed), progress), method)
    if found.note:
        warnings.warn(f"The evidence is unreliable: {found.note}.", SamplingWarning, stacklevel=2)
    return found


def log_marginal(job: Job, method: str = "auto") -> Evidence:
    """The evidence, with each improper prior's density taken as it is written."""
    if method not in METHODS:
        raise ValueError(f"Unknown method {method!r}. {choices(method, METHODS)}")
    own = None
    if method in ("auto", "exact") and job.standing.unchanged:
        own = job.standing.family.evidence(job.rng)
    if own and (method == "auto" or not own[1]):
        found = Integral(*own)
    else:
        found = integrate(job, method)
        found = _normalised(found, job) if math.isfinite(found.log) else found
    problems = list(found.problems)
    if not found.error <= MOST_ERROR:
        problems.append(f"its error is {found.error:.2g}, over the aim of {MOST_ERROR}")
    return Evidence(float(found.log), float(found.error), found.method, "; ".join(problems))


def integrate(job: Job, method: str, most_error: float = MOST_ERROR) -> Integral:
    """The integral of the job's density, as PyMC writes it."""
    model, reduction = job.model, job.standing.reduction
    removed = reduction.replaces if reduction else ()
    for variable in model.free_RVs:
        if variable.name not in removed and not variable.dtype.startswith("float"):
            raise ValueError(
                f"The evidence needs continuous parameters, and {variable.name!r} is discrete. "
                "Sum it out (pm.Mixture does so for allocations), or compare one model for each "
                "of its values."
            )
    try:
        target: Density = job.target
    except UnbatchableError:
        job.progress.stage("Compiling the density", slow=True)
        target = vars(job)["target"] = CompiledTarget(model)
    if not target.size:
        return Integral(float(target.log_density(np.empty((1, 0)))[0]), 0.0, "exact")
    if method == "exact":
        raise ValueError("This model's evidence has no closed form: use method='auto'.")

    if method == "auto" and has_spikes(model):
        method = "bridge"  # a fitted proposal misses spikes, and its weights do not show it

    job.progress.stage("Finding the modes")
    view = labellings(job)
    estimators = {"importance": integrals.by_importance} if view.modes else {}
    estimators["bridge"] = integrals.by_bridge
    job.can_hand_over, tried = method == "auto", []
    for name in reversed(estimators) if view.diffuse else estimators:
        if method in ("auto", name):
            tried.append(estimators[name](job, view, most_error))
            if tried[-1].passes(most_error):
                break
    if not tried:
        many = target.size > MOST_BATCH_DIMENSIONS
        cause = f"{target.size} parameters are too many" if many else "No mode was found"
        raise ValueError(f"{cause} for importance sampling: use method='auto'.")
    best = min(tried, key=lambda each: (bool(each.problems), each.error))
    return replace(best, problems=(*best.problems, *view.problems))


def _normalised(found: Integral, job: Job) -> Integral:
    """Divide by the prior mass that the user's transforms leave."""
    log_mass, others = normalisation.restricted_mass(job.model)
    found = replace(found, log=found.log - log_mass)
    if not others:
        return found
    prior = Job(normalisation.prior_of(job.model, others), job.rng, job.progress)
    mass = integrate(prior, "auto")
    error = math.hypot(found.error, mass.error)
    return Integral(found.log - mass.log, error, found.method, (*found.problems, *mass.problems))
