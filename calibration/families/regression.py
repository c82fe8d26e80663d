"""Linear regression on three correlated columns.

The default priors on the intercept and sigma are improper, but they are the right Haar measure of
shifts and rescalings. So, with beta from its prior, ranks are uniform at any values of the two.
"""

from functools import partial

import numpy as np
import pandas as pd

from calibration.design import LOG_LIKELIHOOD, Design, Simulation, normal_log_density
from calibration.laws import Coefficients, Law, SpikeAndSlab

COLUMNS = ["a", "b", "c"]
_MIXING = np.array([[1.0, 0.6, 0.3], [0.0, 0.8, -0.4], [0.0, 0.0, 0.7]])
_G, _MEAN, _VARIANCES = 4.0, 0.5, np.array([4.0, 1.0, 0.5, 2.0])


def regression(coefficients, arguments, rng, truth, rows):
    """``coefficients`` draws whatever the truth lacks, given the columns."""
    x = rng.normal(size=(rows, len(COLUMNS))) @ _MIXING + [1.0, -2.0, 0.0]
    latent = {} if "beta" in truth else coefficients(rng, truth, x)
    true = truth | latent
    y = rng.normal(true["intercept"] + x @ true["beta"], true["sigma"])

    def quantities(v):
        means = v["intercept"][:, None] + v["beta"] @ x.T
        return v | {LOG_LIKELIHOOD: normal_log_density(y, means, v["sigma"][:, None])}

    frame = pd.DataFrame(x, columns=COLUMNS).assign(y=y)
    return Simulation(frame, {"formula": "y ~ a + b + c", **arguments}, quantities, latent)


def _zellner(rng, x, g, sigma):
    """The least-squares coefficients of pure noise have the covariance (X'X)^-1."""
    return np.sqrt(g) * sigma * np.linalg.lstsq(x, rng.normal(size=len(x)))[0]


def centred_g(rng, truth, x):
    true = {"intercept": 30.0, "sigma": 2.0} | truth
    return true | {"beta": _zellner(rng, x - x.mean(axis=0), len(x), true["sigma"])}


def hyper_g(rng, truth, x):
    g = rng.random() ** -2 - 1
    beta = _zellner(rng, x - x.mean(axis=0), g, 2.0)
    return {"intercept": 30.0, "sigma": 2.0, "g": g, "beta": beta}


def joint_g(rng, truth, x):
    drawn = _MEAN + _zellner(rng, np.column_stack([np.ones(len(x)), x]), _G, truth["sigma"])
    return {"intercept": drawn[0], "beta": drawn[1:]}


def conjugate_normal(rng, truth, x):
    drawn = rng.normal(_MEAN, truth["sigma"] * np.sqrt(_VARIANCES))
    return {"intercept": drawn[0], "beta": drawn[1:]}


def _design(label, priors, coefficients=None, fixed=None, share=4, **arguments):
    simulate = partial(regression, coefficients, arguments)
    return Design("linear_regression", label, priors, simulate, (5, 30, 200), fixed, share)


_VARIANCE, _BOTH = {"sigma2": Law("InverseGamma", alpha=3, beta=4)}, ("intercept", "beta")
_OTHERS = {"intercept": Law("Normal", mu=1, sigma=3), "sigma": Law("Gamma", alpha=4, beta=3)}

DESIGNS = [
    _design("default", {}, centred_g, {"intercept": 30.0, "sigma": 2.0, "beta": [1.0, -0.5, 0.0]}),
    _design("hyper-g", {}, hyper_g, g="hyper-g"),
    _design("joint g-prior", _VARIANCE | {_BOTH: Coefficients("g_prior", _MEAN)}, joint_g, g=_G),
    _design(
        "conjugate normal",
        _VARIANCE | {_BOTH: Coefficients("conjugate_normal", _MEAN, _VARIANCES)},
        conjugate_normal,
    ),
    _design("g-prior, others proper", _OTHERS, centred_g),
    _design("Laplace", _OTHERS | {"beta": Law("Laplace", 3, mu=0, b=1)}),
    _design(
        "spike and slab", _OTHERS | {"beta": SpikeAndSlab(Law("Normal", 3, mu=0, sigma=1))}, share=1
    ),
]
