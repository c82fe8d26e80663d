"""One-sample models: each sampling model under its conjugate prior, and two other priors."""

from functools import partial

import numpy as np
import pandas as pd
from scipy import stats

from calibration.design import LOG_LIKELIHOOD, Design, Simulation, normal_log_density
from calibration.laws import Law, Mixture, NormalInverseGamma

COVARIANCE = np.array([[1.0, 0.6], [0.6, 2.0]])
CATEGORIES = ["a", "b", "c"]

#: By label: the family, its known quantities, and SciPy's distribution with its arguments.
_SCALARS = {
    "bernoulli": ("bernoulli", {}, stats.bernoulli, lambda theta: (theta,)),
    "binomial": ("binomial", {"trials": 7}, stats.binom, lambda theta: (7, theta)),
    "negative binomial": ("negative_binomial", {"successes": 3}, stats.nbinom, lambda p: (3, p)),
    "Poisson": ("poisson", {"exposure": 2.5}, stats.poisson, lambda theta: (2.5 * theta,)),
    "exponential": ("exponential", {}, stats.expon, lambda theta: (0, 1 / theta)),
    "gamma": ("gamma", {"shape": 2.5}, stats.gamma, lambda theta: (2.5, 0, 1 / theta)),
    "uniform": ("uniform", {}, stats.uniform, lambda theta: (0, theta)),
    "normal mean": ("normal", {"sigma": 2.0}, stats.norm, lambda theta: (theta, 2.0)),
    "normal precision": ("normal", {"mu": 1.0}, stats.norm, lambda theta: (1.0, theta**-0.5)),
}


def scalar(label, rng, truth, size):
    family, known, law, arguments = _SCALARS[label]
    y = law.rvs(*arguments(truth["theta"]), size=size, random_state=rng)
    log_density = law.logpmf if isinstance(law, stats.rv_discrete) else law.logpdf

    def quantities(v):
        return v | {LOG_LIKELIHOOD: log_density(y, *arguments(v["theta"][:, None])).sum(axis=1)}

    return Simulation(pd.DataFrame({"y": y}), {"y": "y", "family": family, **known}, quantities)


def normal(rng, truth, size):
    y = rng.normal(truth["theta"], truth["sigma"], size)

    def quantities(v):
        return v | {LOG_LIKELIHOOD: normal_log_density(y, v["theta"][:, None], v["sigma"][:, None])}

    return Simulation(pd.DataFrame({"y": y}), {"y": "y", "family": "normal"}, quantities)


def multivariate_normal(rng, truth, size):
    y = rng.multivariate_normal(truth["theta"], COVARIANCE, size)

    def quantities(v):
        errors = y - v["theta"][:, None]
        squares = (errors @ np.linalg.inv(COVARIANCE) * errors).sum(axis=(1, 2))
        return v | {LOG_LIKELIHOOD: -squares / 2}

    arguments = {"y": ["u", "v"], "family": "multivariate_normal", "cov": COVARIANCE}
    return Simulation(pd.DataFrame(y, columns=["u", "v"]), arguments, quantities)


def multinomial(rng, truth, size):
    counts = rng.multinomial(6, truth["theta"], size)
    frame, arguments = pd.DataFrame(counts, columns=CATEGORIES), {"family": "multinomial"}
    return Simulation(frame, {"y": CATEGORIES, **arguments}, partial(_shares, counts.sum(axis=0)))


def categorical(rng, truth, size):
    codes = rng.choice(len(CATEGORIES), size, p=truth["theta"])
    frame = pd.DataFrame({"y": pd.Categorical.from_codes(codes, CATEGORIES)})
    totals = np.bincount(codes, minlength=len(CATEGORIES))
    return Simulation(frame, {"y": "y", "family": "categorical"}, partial(_shares, totals))


def _shares(totals, v):
    return v | {LOG_LIKELIHOOD: np.log(v["theta"]) @ totals}


def _design(label, prior, simulate=None, name="theta", fixed=None):
    simulate = simulate or partial(scalar, label)
    return Design("conjugate", label, {name: prior}, simulate, (1, 10, 200), fixed)


_BETA, _GAMMA = Law("Beta", alpha=2, beta=3), Law("Gamma", alpha=3, beta=2)
_DIRICHLET = Law("Dirichlet", a=[1.0, 2.0, 3.0])
_TWO_BETAS = Mixture([Law("Beta", alpha=2, beta=12), Law("Beta", alpha=9, beta=3)], [0.3, 0.7])

DESIGNS = [
    _design("bernoulli", _BETA),
    _design("binomial", _BETA, fixed={"theta": 0.2}),
    _design("negative binomial", _BETA),
    _design("Poisson", _GAMMA, fixed={"theta": 1.5}),
    _design("exponential", _GAMMA, fixed={"theta": 0.01}),
    _design("gamma", _GAMMA),
    _design("uniform", Law("Pareto", alpha=3, m=2), fixed={"theta": 7.0}),
    _design("normal mean", Law("Normal", mu=1, sigma=3)),
    _design("normal precision", _GAMMA),
    _design(
        "normal",
        NormalInverseGamma(1, 0.5, 6, 8),
        normal,
        ("theta", "sigma2"),
        fixed={"theta": 100.0, "sigma": 15.0},
    ),
    _design(
        "multivariate normal", Law("MvNormal", mu=[0.0, 2.0], cov=np.eye(2)), multivariate_normal
    ),
    _design("multinomial", _DIRICHLET, multinomial),
    _design("categorical", _DIRICHLET, categorical),
    _design("mixture of betas", _TWO_BETAS, partial(scalar, "binomial")),
    _design("log-normal prior", Law("LogNormal", mu=0, sigma=1), partial(scalar, "Poisson")),
]
