"""Normal mixtures, by quantities that do not depend on how the components are numbered."""

from functools import partial

import numpy as np
import pandas as pd

from calibration.design import LOG_LIKELIHOOD, Design, Simulation
from calibration.laws import Law, NormalInverseGamma

_POINTS = np.array([-2.0, 0.0, 3.0])


def log_density(x, weights, mu, sigma):
    """By draw and point, without its constant."""
    weights, mu, sigma = (part.T[:, :, None] for part in (weights, mu, sigma))
    return np.logaddexp.reduce(np.log(weights / sigma) - ((x - mu) / sigma) ** 2 / 2)


def mixture(equal_variances, rng, truth, size):
    k = len(truth["mu"])
    component = rng.choice(k, size, p=truth["weights"])
    y = rng.normal(truth["mu"][component], np.broadcast_to(truth["sigma"], k)[component])

    def quantities(v):
        sigma = np.broadcast_to(v["sigma"].reshape(len(v["mu"]), -1), v["mu"].shape)
        parts, order = (v["weights"], v["mu"], sigma), v["mu"].argsort(axis=1)
        weights, mu, spreads = (np.take_along_axis(part, order, axis=1) for part in parts)
        return {
            "sorted mu": mu,
            "weights by mu": weights,
            "sigma by mu": spreads[:, 0] if equal_variances else spreads,
            "density": log_density(_POINTS, *parts),
            LOG_LIKELIHOOD: log_density(y, *parts).sum(axis=1),
        }

    arguments = {"y": "y", "k": k, "equal_variances": equal_variances}
    return Simulation(pd.DataFrame({"y": y}), arguments, quantities)


def _design(label, k, priors, sizes, equal_variances=False, **options):
    priors = {"weights": Law("Dirichlet", a=[3.0] * k), **priors}
    simulate = partial(mixture, equal_variances)
    return Design("normal_mixture", label, priors, simulate, sizes, **options)


DESIGNS = [
    _design(
        "two, normal-inverse-gamma",
        2,
        {("mu", "sigma2"): NormalInverseGamma(0, 0.1, 6, 5, size=2)},
        (4, 100, 30),
        fixed={"weights": [0.35, 0.65], "mu": [-2.0, 2.0], "sigma": [0.7, 1.2]},
        share=3,
    ),
    _design(
        "three, independent priors",
        3,
        {"mu": Law("Normal", 3, mu=0, sigma=4), "sigma2": Law("InverseGamma", 3, alpha=3, beta=2)},
        (5, 100, 30),
        share=3,
    ),
    _design(
        "two, equal variances, not conjugate",
        2,
        {"mu": Law("StudentT", 2, nu=5, mu=0, sigma=3), "sigma": Law("Gamma", alpha=6, beta=6)},
        (4, 100, 30),
        equal_variances=True,
        share=3,
    ),
    _design(
        "two, large samples",
        2,
        {"mu": Law("Normal", 2, mu=0, sigma=4), "sigma": Law("LogNormal", 2, mu=0, sigma=0.4)},
        (10, 500, 3000),
    ),
    _design(
        "four, some nearly empty",
        4,
        {
            "weights": Law("Dirichlet", a=[1.0] * 4),
            "mu": Law("Normal", 4, mu=0, sigma=6),
            "sigma2": Law("InverseGamma", 4, alpha=3, beta=2),
        },
        (6, 80, 30),
    ),
    _design(
        "three, not conjugate, some nearly empty",
        3,
        {
            "weights": Law("Dirichlet", a=[1.0] * 3),
            "mu": Law("StudentT", 3, nu=5, mu=0, sigma=6),
            "sigma": Law("LogNormal", 3, mu=0, sigma=0.4),
        },
        (6, 200, 50),
    ),
]
