"""The tails of a conjugate model's posterior and predictive, and whether it is proper."""

import math
from collections.abc import Mapping

from bayeschoice.families.exact import laws, statistics
from bayeschoice.families.exact.layout import Layout
from bayeschoice.families.exact.updating import Blend
from bayeschoice.priors.declaration import Prior
from bayeschoice.priors.inspection import heaviest
from bayeschoice.priors.normal_inverse_gamma import NormalInverseGamma
from bayeschoice.priors.propriety import vanishes_at_zero
from bayeschoice.priors.tails import posterior_tails
from bayeschoice.trace import LIGHT, Tails

INF = math.inf


def tails_of(posterior: Blend) -> dict[str, Tails]:
    tails = {"theta": heaviest([part.tails() for part in posterior.parts])}
    if isinstance(law := posterior.parts[0], laws.MeanAndVariance):
        tails["sigma"] = Tails(float(law.nu), INF, 0)
    return tails


def tails_in_general(
    statistic: statistics.Statistic, priors: Mapping[str, Prior]
) -> dict[str, Tails]:
    """Under a prior that is not conjugate. Raises a ValueError if the posterior is improper."""
    theta = priors["theta"]
    if isinstance(statistic, statistics.Mean | statistics.MeanVector | statistics.Moments):
        # A computed prior is left to the numerical test.
        _refuse(theta, (theta.power or 0) >= 1 and theta.kind != "tabulated", "near 0")
    if isinstance(statistic, statistics.Moments):
        return _mean_and_sigma(statistic, theta, priors["sigma"])
    if isinstance(statistic, statistics.Events):
        rate = theta.tails.upper_rate
        _refuse(theta, not statistic.exposure and not rate, "far out")
        return {
            "theta": Tails(INF, INF, None if rate is None else rate + float(statistic.exposure))
        }
    if isinstance(statistic, statistics.Maximum):
        _refuse(theta, not statistic.largest and not _vanishes_at_zero(theta), "near 0")
        return {"theta": posterior_tails(theta, _plus(theta, statistic.count))}
    return {"theta": LIGHT}


def _mean_and_sigma(statistic: statistics.Moments, theta: Prior, sigma: Prior) -> dict[str, Tails]:
    if sigma.fixed:
        return {"theta": LIGHT, "sigma": LIGHT}
    if not statistic.squares and not (theta.fixed and theta.parts[0] != statistic.mean):
        # The likelihood grows like sigma^-(n - 1) at 0, or like sigma^-n if theta is fixed.
        bounded = statistic.count == 1 and not theta.fixed and (sigma.power or 0) < 1
        _refuse(sigma, not (bounded or _vanishes_at_zero(sigma)), "near 0, as the data do not vary")
    # sigma can grow by itself, or together with theta; the likelihood then falls like sigma^-n.
    alone = _plus(sigma, statistic.count)
    both = None if alone is None else _plus(theta, alone)
    least = None if alone is None or both is None else min(alone, both)
    _refuse(sigma, least is not None and least <= 0, "far out")
    if theta.tails == LIGHT:
        return {"theta": LIGHT, "sigma": posterior_tails(sigma, least)}
    rates = (0, 0) if both is not None and both < INF else (None, None)
    lower, upper = (INF if own == INF else r for own, r in zip(_rates(theta), rates, strict=True))
    return {"theta": Tails(both, lower, upper), "sigma": posterior_tails(sigma, least)}


def _rates(prior: Prior) -> tuple[float | None, float | None]:
    return prior.tails.lower_rate, prior.tails.upper_rate


def _vanishes_at_zero(prior: Prior) -> bool:
    return isinstance(prior.parts[0], NormalInverseGamma) or vanishes_at_zero(prior)


def _plus(prior: Prior, decay: float) -> float | None:
    return None if prior.tails.moments is None else prior.tails.moments + float(decay)


def _refuse(prior: Prior, improper: bool, where: str) -> None:
    if improper:
        raise ValueError(
            f"The posterior is improper: under the prior {prior.text} it has infinite mass with "
            f"{prior.key!r} {where}. Use a proper prior, such as the default, or more data."
        )


def predictive_tails(layout: Layout, posterior: Blend | None, tails: Mapping[str, Tails]) -> Tails:
    """The tails of a new observation."""
    theta, likelihood = tails["theta"], layout.likelihood
    if likelihood.inverse:
        if not posterior:
            return Tails()
        index = min(getattr(part, "alpha", INF) for part in posterior.parts) / likelihood.inverse
        if index == INF:
            return Tails(INF)
        return Tails(float(index), 0 if layout.family == "normal_precision" else INF, 0)
    if likelihood.support.upper == 1:
        return LIGHT
    if layout.family == "poisson":
        return Tails(theta.moments, INF)
    if (sigma := tails.get("sigma", LIGHT)) != LIGHT:
        if sigma.moments is None or theta.moments is None:
            return Tails()
        moments = min(theta.moments, sigma.moments)
        return Tails(moments, 0, 0) if moments < INF else Tails(moments)
    return Tails(theta.moments) if "sigma" in tails and theta != LIGHT else theta
