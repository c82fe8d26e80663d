"""When a regression's posterior is proper, and how heavy its tails are."""

import math
from collections.abc import Mapping

import numpy as np

from bayeschoice.families.regression.recipes import HyperGPrior, ScaledNormal
from bayeschoice.families.regression.table import Table
from bayeschoice.least_squares import is_rounding
from bayeschoice.priors.declaration import Prior
from bayeschoice.priors.inspection import is_distribution, is_proper
from bayeschoice.priors.propriety import vanishes_at_zero
from bayeschoice.priors.tails import posterior_tails
from bayeschoice.trace import LIGHT, Tails


def tails_of(table: Table, priors: Mapping[str, Prior]) -> dict[str, Tails]:
    """The tails of each variable and of a "prediction". An improper posterior is a ValueError."""
    sigma, beta, intercept = priors["sigma"], priors.get("beta"), priors.get("intercept")
    scaled = bool(beta and isinstance(beta.parts[0], ScaledNormal))
    if not scaled or "g" in priors:
        _refuse_exact_fit(table, sigma, beta)
    coefficients = {"intercept": (intercept, 1), "beta": (beta, len(table.means))}
    flats = sum(_improper(prior, size) for prior, size in coefficients.values() if prior)
    moments = sigma.tails.moments
    index = None if moments is None else table.rows - flats + moments
    if index is not None and index <= 0:
        raise ValueError(
            f"The posterior is improper: {table.rows} rows are too few for {flats} coefficients "
            "with improper priors and this prior on sigma. Use proper priors, or add rows."
        )
    found = {"sigma": posterior_tails(sigma, index)}
    if index is None:
        return found
    # A normal whose scale is sigma has sigma's moments, and is light only if sigma is fixed.
    mixed = LIGHT if sigma.fixed else Tails(index, 0, 0) if index < math.inf else Tails(index)
    for name, (prior, _) in coefficients.items():
        if prior is None:
            continue
        if isinstance(prior.parts[0], ScaledNormal):
            plain = "g" not in priors or index < math.inf or sigma.fixed
            found[name] = mixed if plain else Tails()
        elif prior.tails == LIGHT:
            found[name] = LIGHT
        elif not prior.given or prior.kind == "flat":
            found[name] = mixed
    if intercept and beta and found.get("beta") in (LIGHT, mixed):
        found["alpha"] = mixed if mixed in (found.get("intercept"), found["beta"]) else Tails()
    elif intercept and not beta:
        found["alpha"] = found.get("intercept", Tails())
    if "g" in priors and isinstance(priors["g"].parts[0], HyperGPrior):
        found["g"] = Tails((len(table.means) + len(beta.names if beta else ())) / 2, math.inf, 0)
    return found | {"prediction": mixed}


def _improper(prior: Prior, size: int) -> int:
    if len(prior.parts) == 1:
        return 0 if prior.proper else size
    return sum(is_distribution(part) and not is_proper(part) for part in prior.parts)


def _refuse_exact_fit(table: Table, sigma: Prior, beta: Prior | None) -> None:
    """The likelihood then does not vanish as sigma goes to 0."""
    fixed = [isinstance(part, float) for part in (beta.parts if beta else ())]
    free = ~np.resize(np.array(fixed, bool), len(table.means))
    if sigma.fixed or not is_rounding(table.least_squares(free)[1], table.values):
        return
    saturated = free.sum() >= table.freedom
    if not (vanishes_at_zero(sigma) or (saturated and (sigma.power or 0) < 1)):
        raise ValueError(
            f"The terms fit {table.response!r} exactly, so the posterior of sigma piles up at 0 "
            "and is improper. Remove a term that was computed from the response, add rows, or give "
            "sigma2 an inverse gamma prior."
        )
