"""A mixture's own methods: Gibbs sampling, and importance sampling over one labelling."""

import json
import math
from dataclasses import replace
from typing import TYPE_CHECKING, cast

import numpy as np

from bayeschoice.families.mixtures.components import Components
from bayeschoice.families.mixtures.conjugacy import KernelPrior
from bayeschoice.families.mixtures.folding import Folded, can_fold
from bayeschoice.families.mixtures.gibbs import Chains
from bayeschoice.families.mixtures.starts import RoughFit
from bayeschoice.families.mixtures.tabulated import PriorTable
from bayeschoice.family import Values
from bayeschoice.sampling import importance
from bayeschoice.sampling.checks import LEAST_ESS
from bayeschoice.sampling.draws import Draws
from bayeschoice.sampling.job import MOST_BATCH_DIMENSIONS, Job, Run

if TYPE_CHECKING:
    from bayeschoice.families.mixtures.family import NormalMixture

#: Terms of the likelihood that Gibbs sampling may spend on 4,000 draws.
_MOST_TERMS = 8e9
#: Small samples start with this many terms between draws, since that costs less than a check.
_TERMS_PER_DRAW, _MOST_FIRST_THINNING = 6500, 10
_WARM_UP, _MOST_GROWTH, _MARGIN = 60, 8, 1.5
#: Chains start in the modes whose rough mass is within this many logs of the best.
_RIVAL = 7.0
#: R-hat above which chains are taken to be stuck apart, once they have run this much longer.
_STUCK, _PATIENCE = 1.2, 8
_PILOT_DRAWS, _PILOT_THINNING, _PILOT_TERMS = 2000, 10, 3e8
#: Chains that seldom cross between modes would need more terms than this: importance sampling,
#: which crosses freely, then gets a short try.
_DETOUR_TERMS, _DETOUR_EFFORT = 1.5e8, 0.1
#: An sd this far below the data's resolution marks a spike on tied values.
_SPIKE = 1e-3
#: Attribute of a run. It is judged there, since the trace may keep only some draws and variables.
UNIDENTIFIED = "unidentified"


def _family(job: Job) -> "NormalMixture":
    return cast("NormalMixture", job.standing.family)


def gibbs(job: Job) -> Run | None:
    """Run on until the checks pass. Chains start in rival modes, so R-hat tells if they cross."""
    family = _family(job)
    if not (prior := family.kernel_prior or family.table):
        return None
    job.progress.stage("Gibbs sampling", "sweeps")
    modes, masses, _ = family.rough_fit(job.rng)
    starts = modes.take(np.arange(job.chains) % (masses > -_RIVAL).sum())
    chains = _chains(job, prior, starts)
    first = thin = min(max(_TERMS_PER_DRAW // chains.cost, 1), _MOST_FIRST_THINNING)
    chains.advance(_WARM_UP, thin)
    kept = chains.advance(job.draws, thin)
    may_detour = job.can_hand_over and family.gibbs_first and len(masses) > 1
    while True:
        components = _pooled(kept)
        if family.table and not family.table.serves(components):
            return None
        values = family.values_of(components)
        free = {variable.name: values[variable.name] for variable in job.model.free_RVs}
        run = job.checked("gibbs", free, {"diverging": np.zeros(components.draws, bool)})
        wanted = max(2, math.ceil(_MARGIN * LEAST_ESS / max(run.least_ess, 1)))
        growth = min(wanted, _MOST_GROWTH, int(_MOST_TERMS / (4000 * thin * chains.cost)))
        stuck = run.attrs["r_hat"] > _STUCK and thin >= _PATIENCE * first
        if not run.problems or growth < 2 or stuck:
            return _with_doubts(job, run)
        if may_detour and 4000 * thin * wanted * chains.cost > _DETOUR_TERMS:
            may_detour = False
            if (other := folded_importance(job, _DETOUR_EFFORT)) and not other.problems:
                return other
        more = chains.advance((growth - 1) * job.draws, thin)
        kept = np.concatenate([kept, more], axis=1)[:, growth - 1 :: growth]
        thin *= growth


def folded_importance(job: Job, effort: float = 1.0) -> Run | None:
    view = folded(job)
    run = importance.run(job, view.modes, view, effort) if view else importance.run(job)
    return _with_doubts(job, run) if run and job.standing.unchanged else run


def _with_doubts(job: Job, run: Run) -> Run:
    doubtful = _family(job).unidentified(Draws(job.model, run.values, job.chains * job.draws))
    return replace(run, attrs=run.attrs | {UNIDENTIFIED: json.dumps(doubtful)})


def _chains(job: Job, prior: KernelPrior | PriorTable, starts: Components) -> Chains:
    family = _family(job)
    options = family.shared, family.exchangeable, job.rng, job.progress
    return Chains(family.data, prior, starts, *options)


def _pilot(job: Job, rough: RoughFit) -> Values:
    """Short Gibbs runs from the modes and the reduced fits. They only shape a proposal."""
    family = _family(job)
    chosen = zip(rough.modes.thinned(job.chains), rough.reduced.thinned(job.chains), strict=True)
    starts = Components(*map(np.concatenate, chosen))
    chains = _chains(job, family.table or family.rough_prior, starts)
    sweeps = np.clip(_PILOT_TERMS / chains.cost, _PILOT_DRAWS / 10, _PILOT_DRAWS * _PILOT_THINNING)
    thin = math.ceil(sweeps / _PILOT_DRAWS)
    return family.values_of(_pooled(chains.advance(int(sweeps / thin / starts.draws), thin)))


def _pooled(kept: np.ndarray) -> Components:
    return Components(*kept.reshape(-1, *kept.shape[2:]).transpose(1, 0, 2))


def folded(job: Job) -> Folded | None:
    """The folded posterior with its modes, if the priors have a form that folds."""
    family, model = _family(job), job.model
    symmetric = family.exchangeable and job.standing.unchanged
    if job.target.size > MOST_BATCH_DIMENSIONS or not can_fold(job, family.k, symmetric):
        return None

    def complete(values: Values) -> Draws:
        return Draws(model, values, len(next(iter(values.values()))))

    def resolve(values: Values) -> Values:
        new = family.relabel(complete(values))
        return {name: new.get(name, value) for name, value in values.items()}

    def sound(values: Values) -> np.ndarray:
        narrowest = family.standard(complete(values)).sigma.min(axis=1)
        return (narrowest > _SPIKE * family.floor) | (not family.can_collapse)

    view = Folded(job, family.k, symmetric, resolve)
    rough = family.rough_fit(job.rng)
    view.diffuse = job.standing.unchanged and (family.gibbs_first or rough.reduced.draws > 0)
    if job.standing.unchanged and family.kernel_prior:
        starts = job.target.unconstrain(family.values_of(rough.modes))
    else:
        starts = job.starts(job.target)
    view.search(starts, sound)
    if view.modes and rough.reduced.draws:
        view.cover(_pilot(job, rough))
    return view if view.modes else None
