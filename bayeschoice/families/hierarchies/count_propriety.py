"""When the posterior of a hierarchy for counts is proper, and how heavy its tails are."""

import math
from collections.abc import Mapping

import numpy as np

from bayeschoice.families.hierarchies.layout import Layout
from bayeschoice.priors.declaration import Prior
from bayeschoice.priors.propriety import order_at_zero
from bayeschoice.trace import LIGHT, Tails


def refuse_improper(
    priors: Mapping[str, Prior], layout: Layout, floor: np.ndarray, ceiling: np.ndarray, kind: str
) -> None:
    """``floor`` and ``ceiling`` mark the groups whose data rule out a rate at that end."""
    informative = int((floor & ceiling).sum())
    if (power := priors["concentration"].power) is not None and power <= 1:
        raise ValueError(
            "The posterior is improper: the prior on 'concentration' has infinite mass far out, "
            "and the likelihood does not vanish there, because the groups could all be alike. Use "
            "a proper prior, such as the default, or bc.priors.power(a) with a > 1."
        )
    for name in ("concentration", "mu"):
        # Near 0 the likelihood has one power of either for each informative group.
        if (power := priors[name].power) is not None and informative + 1 <= power:
            raise ValueError(
                f"The posterior is improper: the prior on {name!r} has infinite mass near 0, and "
                f"{informative} group(s) {kind} cannot make up for it. Use a proper prior, such "
                "as the default."
            )
    flat = [j for j in range(layout.terms) if not priors["beta"].element(j).proper]
    intercept = [np.ones(len(floor))] * ((priors["mu"].power or 0) >= 1)
    if flat and _separable(np.column_stack([layout.group_x[:, flat], *intercept]), floor, ceiling):
        raise ValueError(
            f"The posterior is improper: the covariates set the groups {kind} apart from the "
            "others, so under a flat prior 'beta' runs to infinity. Use a proper prior, such as "
            "the default, or merge the levels concerned."
        )


def _separable(x: np.ndarray, floor: np.ndarray, ceiling: np.ndarray) -> bool:
    """Whether coefficients can grow without pushing any rate to an end that its data rule out."""
    from scipy.optimize import linprog

    x = x / abs(x).max(axis=0)
    walls = np.unique(np.vstack([-x[floor], x[ceiling]]), axis=0)
    if np.linalg.matrix_rank(walls) < x.shape[1]:
        return True
    found = linprog(walls.sum(axis=0), walls, np.zeros(len(walls)), bounds=(-1, 1))
    return bool(found.fun < -1e-6)


def tails(priors: Mapping[str, Prior]) -> dict[str, Tails]:
    """The likelihood levels off as the concentration grows, which so keeps its prior's tail."""
    found = {"concentration": priors["concentration"].tails}
    if "beta" in priors and priors["beta"].tails == LIGHT:
        found["beta"] = LIGHT
    return found


def mean_rate_tails(priors: Mapping[str, Prior], informative: int) -> Tails:
    """The likelihood falls only like a power of log(mu) if the concentration falls like 1 / mu."""
    mu, concentration = priors["mu"], priors["concentration"]
    if mu.tails == LIGHT or not (mu.given or concentration.given):
        return mu.tails
    if mu.tails.moments is None:
        return Tails()
    if mu.tails.moments == math.inf:
        return Tails(math.inf, math.inf)
    near_zero = order_at_zero(concentration)
    order = mu.tails.moments + near_zero
    if order < 0 or (order == 0 and informative + near_zero <= 1):
        raise ValueError(
            "The posterior is improper: the data do not rule out a huge 'mu' with a tiny "
            "'concentration', and the two priors put infinite mass there. Use the default for one "
            "of them."
        )
    # At a whole order the logarithm decides, and the draws are left to speak.
    return Tails() if order in (0, 1, 2) else Tails(order, math.inf)
