"""When the rat hierarchy's posterior is proper, and how heavy its tails are."""

import math
from dataclasses import replace

import numpy as np
from scipy.linalg import null_space

from bayeschoice.families.hierarchies import propriety
from bayeschoice.families.hierarchies.effects import is_zero
from bayeschoice.families.hierarchies.rat_data import POPULATIONS, RatSummary
from bayeschoice.least_squares import is_rounding
from bayeschoice.model import FactoryModel
from bayeschoice.priors.propriety import order_at_zero
from bayeschoice.trace import LIGHT, Tails

#: For each arm, the populations that add up to the level in each phase.
_LOADINGS = np.array(
    [[[1, 0, 0, 0], [1, 1, 0, 0], [1, 1, 1, 0]], [[1, 0, 0, 0], [1, 1, 0, 0], [1, 1, 0, 1]]], float
)


def refuse_mass_at_zero(model: FactoryModel, summary: RatSummary, values: np.ndarray) -> None:
    priors, sigma = model.priors_in_force, model.priors_in_force["sigma"]
    for name in POPULATIONS:
        propriety.refuse_pole_at_zero(priors[f"tau_{name}"], "the rats could all be alike")
    varying = np.array([not is_zero(model, f"tau_{name}") for name in POPULATIONS])
    for k, phase in enumerate(model.coords["phase"]):
        if not is_rounding(summary.within[k], values):
            continue
        # Rats that no effect sets apart are replicates of one another.
        alike = ~(_LOADINGS[:, k] @ varying).astype(bool)[summary.treated.astype(int)]
        means = summary.means[k, alike & (summary.replicates[k] > 0)]
        if len(means) > 2 and not is_rounding(means.var() * len(means), values):
            continue
        if summary.within_df[k]:
            propriety.refuse_exact_fit(
                order_at_zero(sigma, k),
                summary.within_df[k],
                sigma.key,
                f"each rat's measurements in phase {phase!r} are identical",
                "Remove repeated rows",
            )
        else:
            reason = f"no rat was measured twice in phase {phase!r}"
            propriety.refuse_pole_at_zero(sigma.element(k), reason)


def tails(model: FactoryModel, summary: RatSummary) -> dict[str, Tails]:
    """Also refuses a posterior with infinite mass far out."""
    priors, light_levels = dict(model.priors_in_force), True
    if mixed := "weights" in priors:
        # Once they are proper these two cannot make the posterior improper: count them as fixed.
        for name in ("mu_delta", "tau_delta"):
            if not priors[name].proper:
                raise ValueError(
                    "The posterior is improper: a level of intoxication may hold no rat, and then "
                    f"the data say nothing of its {name!r}. Give it a proper prior."
                )
            light_levels &= priors[name].tails == LIGHT
            priors[name] = replace(priors[name], names=(name,), parts=(1.0,))
    seen = summary.replicates > 0
    kinds = np.bincount(8 * summary.treated + np.array([1, 2, 4]) @ seen)

    def growth(growing: np.ndarray) -> tuple[float, np.ndarray]:
        decay, pinned = summary.within_df[growing[4:]].sum(), []
        for kind in np.flatnonzero(kinds):
            phases = (kind & np.array([1, 2, 4])) > 0
            loadings = _LOADINGS[kind // 8, phases]
            tight = null_space(np.hstack([loadings, np.eye(3)[phases]])[:, growing].T)
            decay += kinds[kind] * (len(loadings) - tight.shape[1])
            pinned.append(tight.T @ loadings)
        return decay, np.vstack(pinned).round(12)

    scales = [priors[f"tau_{name}"] for name in POPULATIONS]
    scales += [priors["sigma"].element(k) for k in range(3)]
    locations = [priors[f"mu_{name}"] for name in POPULATIONS]
    far = propriety.FarField(scales, locations, growth, "add rats", contrasts=[[0, 0, -1, 1]])
    if not light_levels:
        return {
            name: LIGHT for name, prior in model.priors_in_force.items() if prior.tails == LIGHT
        }
    found = far.tails(priors) | ({"weights": LIGHT} if mixed else {})

    moments = far.least([route.contrasts[-1] for route in far.routes])
    rate = None if moments in (None, math.inf) else 0
    light = found["mu_drug"] == found["mu_placebo"] == LIGHT
    found["drug_effect"] = LIGHT if light else Tails(moments, rate, rate)
    # A rat's effects leave its measurements behind only as the noise grows, or in a missed phase.
    loose = [r.order for r in far.routes if r.scales[4:].any() or not seen.all()]
    bounded = far.least(loose) == math.inf
    return found | dict.fromkeys(("theta", "delta", "xi"), Tails(math.inf) if bounded else Tails())
