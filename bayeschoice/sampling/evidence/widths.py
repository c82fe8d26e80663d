"""How the evidence changes when default priors that the models do not share are made wider."""

import math
import pickle
from collections.abc import Sequence

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.distribution import support_point
from pytensor.graph import Variable

from bayeschoice.graphs.batches import UnbatchableError
from bayeschoice.priors import inspection
from bayeschoice.sampling import importance
from bayeschoice.sampling.draws import Draws
from bayeschoice.sampling.evidence.marginal import Evidence, integrate
from bayeschoice.sampling.evidence.normalisation import PriorForm, elements_of
from bayeschoice.sampling.job import MOST_BATCH_DIMENSIONS, Job

FACTOR = 10.0
#: These vanish at zero, so that stretching them would move them: their logarithm is stretched.
_ON_LOG_SCALE = ("lognormal", "invgamma", "gamma")
_MOST_ERROR, _MOST_ROUGH_ERROR = 0.03, 0.3


def unshared_defaults(models: Sequence[pm.Model]) -> list[list[str]]:
    """For each model, the parameters whose default prior is not in all the models."""
    forms = [
        {
            name: PriorForm(prior.text, elements_of(model, name))
            for name, prior in getattr(model, "priors_in_force", {}).items()
        }
        for model in models
    ]
    return [
        [
            name
            for name, form in own.items()
            if any(other.get(name) != form for other in forms) and _is_default(model, name)
        ]
        for model, own in zip(models, forms, strict=True)
    ]


def _is_default(model: pm.Model, name: str) -> bool:
    prior = model.priors_in_force[name]
    return prior.proper and not (prior.given or prior.fixed)


def can_be_wider(model: pm.Model, name: str) -> bool:
    """Not if the prior is on a bounded range."""
    if (variable := _free_variable(model, name)) is None:
        return True
    support = inspection.support_of(variable)
    return not support or math.isinf(support.upper - support.lower)


def _free_variable(model: pm.Model, name: str) -> Variable | None:
    variable = model.named_vars.get(model.priors_in_force[name].key)
    return variable if variable in model.free_RVs else None


def change(job: Job, names: Sequence[str], found: Evidence) -> tuple[float, float]:
    """The change in the log evidence and its error, or NaN if it cannot be had without NUTS."""
    unknown, log_evidence = (math.nan, math.nan), found.log
    if not math.isfinite(log_evidence):
        return unknown
    standing = job.standing
    own = standing.family.wider_evidence(names, FACTOR, job.rng) if standing.unchanged else None
    if own is not None:
        return own - log_evidence, _MOST_ERROR if found.error else 0.0
    variables = [_free_variable(job.model, name) for name in names]
    if any(x is None or not x.dtype.startswith("float") for x in variables):
        return unknown
    try:
        return _by_reweighting(job, names) or _by_integration(job, names, log_evidence) or unknown
    except UnbatchableError:
        return unknown


def _log_ratio(model: pm.Model, names: Sequence[str]) -> Variable:
    """The log of the wider priors' density over that of the priors in force."""
    total = pt.zeros(())
    for prior in map(model.priors_in_force.get, names):
        x = model[prior.key]
        wider = _wider_density(x, FACTOR**2 if prior.squared else FACTOR)
        total += (wider - pm.logp(x, x, warn_rvs=False)).sum()
    return total


def _wider_density(x: Variable, factor: float) -> Variable:
    """The log density at x of its prior, stretched."""
    op, kind = x.owner.op, inspection.kind_of(x)
    if kind in _ON_LOG_SCALE:
        centre = support_point(x)
        narrow = centre * (x / centre) ** (1 / FACTOR)
        return pm.logp(x, narrow, warn_rvs=False) + pt.log(narrow / x / FACTOR)
    if kind in inspection.KINDS and inspection.KINDS[kind].parameters.endswith("scale"):
        *others, scale = op.dist_params(x.owner)  # the others, such as a floor, stay as they are
        wider = inspection.rebuilt(op, [*others, factor * scale], x.type.shape)
        return pm.logp(wider, x, warn_rvs=False)
    support = inspection.support_of(x)
    centre = support.lower if support else support_point(x)
    density = pm.logp(x, centre + (x - centre) / factor, warn_rvs=False)
    return density - x.size / density.size * np.log(factor)


def _by_reweighting(job: Job, names: Sequence[str]) -> tuple[float, float] | None:
    """The posterior mean of the ratio, if the data confine the parameters enough to trust it."""
    own = job.standing.own_methods()
    job.can_hand_over = True
    runs = (method(job) for method in [*own.values(), importance.run])
    if not (run := next((run for run in runs if run and not run.problems), None)):
        return None
    draws = Draws(job.model, run.values, job.chains * job.draws, job.rng)
    logs = draws.evaluate(_log_ratio(job.model, names))
    ratios = np.exp(logs - logs.max())
    error = ratios.std() / ratios.mean() / math.sqrt(min(run.least_ess, len(ratios)))
    if not (error <= _MOST_ERROR / 3 and importance.weights_pareto_k(ratios) <= 0.5):
        return None
    return logs.max() + math.log(ratios.mean()), error


def _by_integration(
    job: Job, names: Sequence[str], log_evidence: float
) -> tuple[float, float] | None:
    model = pickle.loads(pickle.dumps(job.model))
    pm.Potential("log ratio of the wider priors", _log_ratio(model, names), model)
    wider = Job(model, job.rng, job.progress)
    if wider.target.size > MOST_BATCH_DIMENSIONS:
        return None
    found = integrate(wider, "importance", _MOST_ERROR)
    if not found.error <= _MOST_ROUGH_ERROR:
        return None
    return found.log - log_evidence, _MOST_ROUGH_ERROR if found.problems else found.error
