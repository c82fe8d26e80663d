"""When the posterior of a series is proper, and how heavy its tails are."""

import math
from collections.abc import Mapping

from bayeschoice.families.series.objective import NamedPrior
from bayeschoice.families.series.observations import Observations
from bayeschoice.priors import inspection
from bayeschoice.priors.declaration import Prior
from bayeschoice.priors.tails import posterior_tails
from bayeschoice.trace import LIGHT, Tails

#: Near a unit root, the likelihood of the mean falls off like this power of it.
_MEAN_DECAY = 3


def refuse_flat_mean(priors: Mapping[str, Prior], p: int) -> None:
    """Under the conditional likelihood a flat mu leaves the factor 1 / |1 - sum(rho)|."""
    if priors["mu"].proper:
        return
    rho, lowest, highest = priors["rho"], 0.0, 0.0
    for part in rho.parts * (p // len(rho.parts)):
        known = inspection.is_distribution(part) and inspection.support_of(part)
        bounds = (part, part) if isinstance(part, float) else known or inspection.REAL
        lowest, highest = lowest + bounds[0], highest + bounds[1]
    if lowest <= 1 <= highest:
        raise ValueError(
            "The posterior is improper: with stationary=False the data say nothing about 'mu' "
            "where the rho sum to 1, and its prior is improper. Give 'mu' a proper prior, such as "
            "the default, fix it, or use stationary=True."
        )


def posterior_tails_of(series: Observations, priors: Mapping[str, Prior]) -> dict[str, Tails]:
    """Raises a ValueError if the posterior has infinite mass far out."""
    orders = series.orders
    tails = {name: LIGHT for block in orders.blocks for name in block[:2] if orders.stationary}
    sizes = {"mu": 1, "beta": len(series.terms), "rho": orders.p * (not orders.stationary)}
    found = {name: _index(priors[name]) for name in ("sigma", *sizes) if sizes.get(name, 1)}
    indices = {name: index for name, index in found.items() if index is not None}
    if len(indices) < len(found):
        return tails
    # The likelihood falls like sigma^-n, and any of the others can grow in step with sigma.
    wide = series.scored.sum() + indices.pop("sigma")
    wide += sum(sizes[name] * min(index, 0) for name, index in indices.items())
    if wide <= 0:
        improper = " and ".join(repr(prior.key) for prior in priors.values() if not prior.proper)
        raise ValueError(
            "The posterior is improper: the data do not make up for the improper prior on "
            f"{improper}. Use a proper prior, such as the default, or bc.priors.reciprocal() on "
            "'sigma'."
        )
    tails["sigma"] = posterior_tails(priors["sigma"], float(wide))
    for name, index in indices.items():
        moments = float(wide + max(index, 0))
        if isinstance(priors[name].parts[0], NamedPrior):
            tails[name] = Tails(moments, 0, 0) if moments < math.inf else Tails(moments)
        elif name != "mu" or index == math.inf:
            tails[name] = posterior_tails(priors[name], moments)
        elif orders.stationary and not orders.P and not (orders.p and priors["pacf"].given):
            moments = min(moments, index + _MEAN_DECAY) if orders.p else moments
            tails[name] = posterior_tails(priors[name], moments)
    return tails


def _index(prior: Prior) -> float | None:
    first = prior.parts[0]
    return first.moments if isinstance(first, NamedPrior) else prior.tails.moments
