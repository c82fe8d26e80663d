"""When a hierarchy's posterior is proper, and how heavy its tails are.

A posterior can hold infinite mass where scales shrink to zero or where they grow without bound.
At both ends likelihoods and priors behave like powers, so the answer comes from adding exponents.
"""

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import null_space

from bayeschoice.priors.declaration import Prior
from bayeschoice.priors.tails import posterior_tails
from bayeschoice.trace import LIGHT, Tails

#: From the scales that grow together like s, to the d of a likelihood that falls like s^-d, and
#: the combinations of the locations (as rows) that the data still pin down.
type Growth = Callable[[np.ndarray], tuple[float, np.ndarray]]

_NEGLIGIBLE = 1e-8


def refuse_pole_at_zero(prior: Prior, reason: str) -> None:
    """Refuse infinite prior mass near zero, for a scale whose likelihood is positive there."""
    if prior.power is not None and prior.power >= 1:
        raise ValueError(
            f"The posterior is improper: the prior on {prior.key!r} has infinite mass near 0, and "
            f"the likelihood does not vanish there, because {reason}. A sampler would not notice. "
            "Use a proper prior, such as the default, or bc.priors.power(a) with a < 1 on the "
            "scale."
        )


def refuse_exact_fit(order: float, df: int, key: str, reason: str, remedy: str) -> None:
    """Refuse a likelihood like s^-df near zero, unless the prior's ``order`` there outweighs it."""
    if order <= df:
        raise ValueError(
            f"The posterior is improper: {reason}, so it piles up where {key!r} is 0. {remedy}, "
            "or choose a prior that rules 0 out, such as pm.LogNormal.dist or a fixed number."
        )


class Route(NamedTuple):
    """A set of scales that grow together, and the orders at which moments end along it.

    ``contrasts`` is infinite for those that cannot follow, and NaN where the order is unknown.
    """

    scales: np.ndarray
    order: float
    contrasts: np.ndarray


class FarField:
    """The ways out to infinity of a normal hierarchy. Refuses any that holds infinite mass.

    Parameters
    ----------
    scales, locations
        The prior on each element, in the order in which ``growth`` takes them.
    contrasts
        Combinations of the locations to follow, after the locations themselves.
    """

    def __init__(
        self,
        scales: Sequence[Prior],
        locations: Sequence[Prior],
        growth: Growth,
        remedy: str,
        contrasts: Sequence[Sequence[float]] = (),
    ) -> None:
        self._priors = [*scales, *locations]
        found = [prior.tails.moments for prior in self._priors]
        self._known = None not in found
        moments = np.array([math.inf if each is None else each for each in found], float)
        of_scales, of_locations = np.split(moments, [len(scales)])
        followed = np.vstack([np.eye(len(locations)), *contrasts])
        self.routes: list[Route] = []
        if np.isinf(moments).all():
            return
        for choice in itertools.product(*([False, True][: 1 + (m < math.inf)] for m in of_scales)):
            growing = np.array(choice)
            decay, pinned = growth(growing)
            free, extra = _freedom(pinned, of_locations, followed)
            order = decay + of_scales[growing].sum() - free
            if order <= 0 and (growing.any() or free):
                loose = [*growing, *(extra[: len(locations)] == 0)]
                keys = (p.key for p in itertools.compress(self._priors, loose) if not p.proper)
                raise ValueError(
                    "The posterior is improper: the data are too few to make up for the improper "
                    f"prior on {' and '.join(map(repr, dict.fromkeys(keys)))}. Use a proper prior, "
                    f"such as the default, or {remedy}."
                )
            self.routes.append(Route(growing, order, order + extra))

    def least(self, orders: Sequence[float]) -> float | None:
        """Where the moments end for a quantity that has these orders along the routes."""
        least = float(np.min(orders, initial=math.inf))
        return least if self._known and not math.isnan(least) else None

    def tails(self, priors: Mapping[str, Prior]) -> dict[str, Tails]:
        """For each parameter, the tails if they are known and the same for every element."""
        found: dict[str, set[Tails]] = {}
        orders = [[*np.where(r.scales, r.order, math.inf), *r.contrasts] for r in self.routes]
        for i, prior in enumerate(self._priors):
            tails = posterior_tails(prior, self.least([order[i] for order in orders]))
            if prior.tails == LIGHT:
                tails = LIGHT
            elif tails.lower_rate not in (0, math.inf):
                # The likelihood of a location may fall exponentially too, and add to the rate.
                tails = Tails(tails.moments)
            found.setdefault(prior.name, set()).add(tails)
        return {n: found[n].pop() if len(found[n]) == 1 else Tails() for n in priors if n in found}


def _freedom(
    pinned: np.ndarray, moments: np.ndarray, followed: np.ndarray
) -> tuple[int, np.ndarray]:
    """How many directions of flat prior the data leave free, and what each contrast pays to grow.

    It pays nothing along those directions, and the prior's order if a location with a heavy-tailed
    prior has to grow too.
    """
    lengths = np.linalg.norm(pinned, axis=0)
    lengths[lengths == 0] = 1
    pinned = np.vstack([pinned / lengths, np.zeros(len(lengths))])
    followed = followed / lengths
    followed /= np.linalg.norm(followed, axis=1, keepdims=True)
    flat, heavy = moments < 0, (moments > 0) & (moments < math.inf)

    def free_among(columns: np.ndarray) -> tuple[int, np.ndarray]:
        directions = null_space(pinned[:, columns], rcond=_NEGLIGIBLE)
        moves = abs(followed[:, columns] @ directions) > _NEGLIGIBLE
        return directions.shape[1], moves.any(axis=1)

    offsets = np.linalg.lstsq(pinned[:, flat], pinned[:, heavy], rcond=_NEGLIGIBLE)[0]
    alone = np.linalg.norm(pinned[:, heavy] - pinned[:, flat] @ offsets, axis=0) < _NEGLIGIBLE
    moves = alone & (abs(followed[:, heavy] - followed[:, flat] @ offsets) > _NEGLIGIBLE)
    extra = np.where(moves, moments[heavy], math.inf).min(axis=1, initial=math.inf)
    extra[np.isinf(extra) & free_among(flat | heavy)[1]] = math.nan
    count, freely = free_among(flat)
    return count, np.where(freely, 0.0, extra)
