"""When a normal hierarchy's posterior is proper, and how heavy its tails are."""

import math
from collections.abc import Mapping

from bayeschoice.priors.declaration import Prior

#: For each set of parameters that can grow together like s, the d with a likelihood like s^-d.
type Decays = Mapping[tuple[str, ...], float]


def refuse_pole_at_zero(prior: Prior, reason: str) -> None:
    """Refuse a prior with infinite mass near zero, for a scale whose likelihood is positive there."""
    if prior.power is not None and prior.power >= 1:
        raise ValueError(
            f"The posterior is improper: the prior on {prior.key!r} has infinite mass near 0, and "
            f"the likelihood does not vanish there, because {reason}. A sampler would not notice. "
            "Use a proper prior, such as the default, or bc.priors.power(a) with a < 1 on the scale."
        )


def tail_indices(
    priors: Mapping[str, Prior], decays: Decays, remedy: str
) -> dict[str, float | None]:
    """The order at which each parameter's posterior moments end, or None if it is unknown.

    Raises a ValueError if the posterior has infinite mass far out.
    """
    found: dict[str, float | None] = {name: math.inf for names in decays for name in names}
    for names, decay in decays.items():
        known = [priors[name].tails.moments for name in names]
        index = decay + sum(moments or 0 for moments in known)
        if index <= 0 and None not in known:
            improper = " and ".join(repr(priors[n].key) for n in names if not priors[n].proper)
            raise ValueError(
                f"The posterior is improper: the data are too few to make up for the improper "
                f"prior on {improper}. Use a proper prior, such as the default, or {remedy}."
            )
        for name in names:
            so_far = found[name]
            unknown = so_far is None or (None in known and index < math.inf)
            found[name] = None if unknown or so_far is None else min(so_far, index)
    return found
