"""Tied values under a prior that lets a component's sd reach 0.

With its mean integrated out, a component on t tied rows has a likelihood like sigma^(1 - t).
Under a prior like sigma^(a - 1) the mass at 0 is infinite once t >= a + 1. Well above the data's
rounding step the posterior is that of the rounded values, so draws that stay there are of use.
"""

from collections.abc import Hashable

import numpy as np

from bayeschoice.families.mixtures.components import Components, Observations
from bayeschoice.priors.declaration import Prior
from bayeschoice.priors.propriety import order_at_zero

#: A spike is narrower than this share of the rounding step; this share of draws makes it count.
_NARROW, _OFTEN = 0.01, 0.005
#: On the scale of square roots, where a count's standard error is 1/2.
_HEAP = 3

NOTE = (
    "with tied values this prior leaves an infinite mass at sigma = 0, which the draws stay away "
    "from; the default prior and an inverse gamma have none"
)


def has_infinite_spike(prior: Prior, data: Observations, components: int) -> bool:
    """Whether a component with a mean and an sd of its own can put infinite mass on a tie."""
    ties = data.counts.max()
    if ties < 2 or not prior.given or len(prior.names) > 1:
        return False
    return any(order_at_zero(prior, j) + 1 <= ties for j in range(components))


def refuse_heap(data: Observations, column: Hashable) -> None:
    """Raise if the commonest value outnumbers its neighbours by more than rounding explains."""
    place = int(data.counts.argmax())
    before, own, after = np.sqrt(np.pad(data.counts, 1)[place : place + 3])
    if own - max(before, after) > _HEAP:
        raise _improper(data, column, place)


def refuse_spikes(components: Components, data: Observations, column: Hashable) -> None:
    """Raise if the draws, in standard units, have fallen into such a spike."""
    narrow = _NARROW * np.median(np.diff(data.values))
    centres = components.mu[np.broadcast_to(components.sigma < narrow, components.mu.shape)]
    tied = np.flatnonzero(data.counts > 1)
    below = np.searchsorted(data.values[tied], centres - 5 * narrow)
    hits = below[np.searchsorted(data.values[tied], centres + 5 * narrow) > below]
    if len(hits) > _OFTEN * components.draws:
        raise _improper(data, column, tied[np.bincount(hits).argmax()])


def _improper(data: Observations, column: Hashable, place: int) -> ValueError:
    value = data.centre + data.spread * data.values[place]
    value = round(value, 9 - int(np.log10(data.spread))) + 0.0  # undoes rounding error at 0
    return ValueError(
        f"The posterior is improper: {data.counts[place]} rows of column {column!r} tie at "
        f"{value:.10g}, and the prior on sigma lets a component collapse on them. Leave it out "
        "for the default, or give one that vanishes at 0, such as an inverse gamma."
    )
