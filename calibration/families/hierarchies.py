"""Hierarchies. The log likelihood is conditional on the effects, which are ranked too."""

from functools import partial

import numpy as np
import pandas as pd
from scipy.special import expit, logit, xlog1py, xlogy

from calibration.design import (
    LOG_LIKELIHOOD,
    SCATTER,
    Design,
    Simulation,
    normal_log_density,
    pick,
)
from calibration.laws import Law

PHASES = np.array(["control", "intoxication", "treatment"])


def _summary(v, truth, scores, log_likelihood):
    return pick(v, truth) | {
        "first theta": v["theta"][:, 0],
        "largest theta": v["theta"].max(axis=1),
        SCATTER: (scores**2).sum(axis=1),
        LOG_LIKELIHOOD: log_likelihood,
    }


def known_errors(rng, truth, groups):
    se = rng.uniform(0.3, 1.5, groups)
    theta = rng.normal(truth["mu"], truth["tau"], groups)
    y = rng.normal(theta, se)

    def quantities(v):
        scores = (v["theta"] - v["mu"][:, None]) / v["tau"][:, None]
        return _summary(v, truth, scores, normal_log_density(y, v["theta"], se))

    frame = pd.DataFrame({"y": y, "se": se})
    return Simulation(frame, {"y": "y", "se": "se"}, quantities, {"theta": theta})


def raw_observations(rng, truth, groups):
    """Groups of one to four rows, with a covariate of the group and one of the row."""
    group = np.repeat(np.arange(groups), 4 - np.arange(groups) % 4)
    of_group, of_row = rng.normal(3, 1, groups), rng.normal(-2, 1, len(group))
    between, within = of_group - of_group[group].mean(), of_row - of_row.mean()
    theta = rng.normal(truth["mu"] + truth["beta"][0] * between, truth["tau"])
    y = rng.normal(theta[group] + truth["beta"][1] * within, truth["sigma"])

    def quantities(v):
        scores = (v["theta"] - v["mu"][:, None] - v["beta"][:, :1] * between) / v["tau"][:, None]
        means = v["theta"][:, group] + v["beta"][:, 1:] * within
        return _summary(v, truth, scores, normal_log_density(y, means, v["sigma"][:, None]))

    frame = pd.DataFrame({"y": y, "group": group, "a": of_group[group], "b": of_row})
    arguments = {"y": "y", "group": "group", "covariates": "a + b"}
    return Simulation(frame, arguments, quantities, {"theta": theta})


def counts(binomial, rng, truth, groups):
    """With ``beta``, each group has a covariate and two rows; otherwise one row."""
    x = rng.normal(1, 1, groups)
    group = np.repeat(np.arange(groups), 2 if "beta" in truth else 1)
    n = rng.integers(1, 40, len(group)) if binomial else rng.uniform(0.2, 5, len(group))

    def population(v):
        mu, shift = v["mu"][..., None], v.get("beta", 0) * (x - x.mean())
        mean = expit(logit(mu) + shift) if binomial else mu * np.exp(shift)
        return mean, v["concentration"][..., None]

    mean, c = population(truth)
    theta = rng.beta(c * mean, c * (1 - mean)) if binomial else rng.gamma(c * mean, 1 / c)
    y = rng.binomial(n, theta[group]) if binomial else rng.poisson(n * theta[group])

    def quantities(v):
        (mean, c), rate = population(v), v["theta"][:, group]
        variance = mean * (1 - mean) / (c + 1) if binomial else mean / c
        terms = xlogy(y, rate) + (xlog1py(n - y, -rate) if binomial else -n * rate)
        return _summary(v, truth, (v["theta"] - mean) / np.sqrt(variance), terms.sum(axis=1))

    frame = pd.DataFrame({"y": y, "n": n, "group": group, "x": x[group]})
    arguments = {"y": "y", "trials" if binomial else "exposure": "n"}
    if "beta" in truth:
        arguments |= {"group": "group", "covariates": "x"}
    return Simulation(frame, arguments, quantities, {"theta": theta})


def rats(rng, truth, count):
    """Two to four measurements in each phase, and none of the last rat's intoxication."""
    treated = np.arange(count) % 2 == 1
    repeats = 2 + (np.arange(count)[:, None] + np.arange(3)) % 3
    repeats[-1, 1] = 0
    rat, phase = np.divmod(np.repeat(np.arange(3 * count), repeats.ravel()), 3)
    mixed = "weights" in truth
    level = rng.choice(2, count, p=truth["weights"]) if mixed else ()

    def arm(v, prefix):
        return np.where(treated, v[f"{prefix}_drug"][..., None], v[f"{prefix}_placebo"][..., None])

    def means(v):
        theta, delta, xi = (v[name][..., rat] for name in ("theta", "delta", "xi"))
        return theta + (phase >= 1) * delta + (phase == 2) * xi

    effects = {
        "theta": rng.normal(truth["mu_theta"], truth["tau_theta"], count),
        "delta": rng.normal(truth["mu_delta"][level], truth["tau_delta"][level], count),
        "xi": rng.normal(arm(truth, "mu"), arm(truth, "tau")),
    }
    y = rng.normal(means(effects), truth["sigma"][phase])

    def quantities(v):
        scores = (v["xi"] - arm(v, "mu")) / arm(v, "tau")
        found = _summary(v, truth, scores, normal_log_density(y, means(v), v["sigma"][:, phase]))
        found |= {"last delta": v["delta"][:, -1], "last xi": v["xi"][:, -1]}
        found["drug_effect"] = v["drug_effect"]
        if mixed:
            order = v["mu_delta"].argsort(axis=1)
            for name in ("mu_delta", "tau_delta", "weights"):
                found[name] = np.take_along_axis(v[name], order, axis=1)
        return found

    frame = pd.DataFrame({"y": y, "rat": rat, "phase": PHASES[phase], "treated": treated[rat]})
    latent = effects | {"drug_effect": truth["mu_drug"] - truth["mu_placebo"]}
    return Simulation(frame, {"y": "y", "intoxication_levels": 1 + mixed}, quantities, latent)


_MEAN, _SPREAD = Law("Normal", mu=1, sigma=3), Law("HalfNormal", sigma=2)
_SLOPE = {"beta": Law("Normal", 1, mu=0, sigma=0.5)}
_BINOMIAL = {"mu": Law("Beta", alpha=4, beta=6), "concentration": Law("LogNormal", mu=3, sigma=1)}
_POISSON = {"mu": Law("Gamma", alpha=6, beta=2), "concentration": Law("LogNormal", mu=1, sigma=1)}
_POPULATIONS = ("theta", "delta", "placebo", "drug")
_RATS = {
    **{f"mu_{name}": _MEAN for name in _POPULATIONS},
    **{f"tau_{name}": _SPREAD for name in _POPULATIONS},
    "sigma": Law("LogNormal", 3, mu=0, sigma=0.4),
}
_LEVELS = {
    "mu_delta": Law("Normal", 2, mu=0, sigma=6),
    "tau_delta": Law("LogNormal", 2, mu=0, sigma=0.3),
    "weights": Law("Dirichlet", a=[4.0, 4.0]),
}

KNOWN_ERRORS = Design(
    "hierarchical_normal",
    "known errors",
    {"mu": _MEAN, "tau": _SPREAD},
    known_errors,
    (2, 8, 100),
    fixed={"mu": 8.0, "tau": 1.0},
)

DESIGNS = [
    KNOWN_ERRORS,
    Design(
        "hierarchical_normal",
        "raw with covariates",
        {
            "mu": Law("StudentT", nu=5, mu=0, sigma=2),
            "tau": _SPREAD,
            "sigma2": Law("InverseGamma", alpha=3, beta=3),
            "beta": Law("Normal", 2, mu=0, sigma=1),
        },
        raw_observations,
        (2, 10, 40),
    ),
    Design(
        "hierarchical_binomial",
        "plain",
        _BINOMIAL,
        partial(counts, True),
        (2, 12, 60),
        fixed={"mu": 0.15, "concentration": 15.0},
    ),
    Design(
        "hierarchical_binomial", "covariate", _BINOMIAL | _SLOPE, partial(counts, True), (3, 12, 40)
    ),
    Design(
        "hierarchical_poisson",
        "plain",
        _POISSON,
        partial(counts, False),
        (2, 12, 60),
        fixed={"mu": 3.0, "concentration": 1.5},
    ),
    Design(
        "hierarchical_poisson", "covariate", _POISSON | _SLOPE, partial(counts, False), (3, 12, 40)
    ),
    Design(
        "rat_hierarchy",
        "one level",
        _RATS,
        rats,
        (4, 16, 40),
        fixed={
            **{"mu_theta": 20.0, "mu_delta": -5.0, "mu_placebo": 1.0, "mu_drug": 3.0},
            **{"tau_theta": 2.0, "tau_delta": 1.5, "tau_placebo": 1.0, "tau_drug": 1.0},
            "sigma": [1.0, 1.2, 0.8],
        },
        share=7,
    ),
    Design("rat_hierarchy", "two levels", _RATS | _LEVELS, rats, (6, 16, 40)),
]
