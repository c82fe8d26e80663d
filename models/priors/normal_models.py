"""The normal model with a known covariance, and with an unknown variance.

A mean vector is shrunk to x - S (S + A)^-1 (x - m), here (0.4571, 0.6286). Under the prior
1 / sigma, the data (1, 2, 4, 5, 8) give Student's interval (0.5996, 7.4004). Under the
normal-inverse-gamma prior the posterior mean is 3.3333 and the log evidence is -17.0809.
"""

import numpy as np
import pandas as pd
import pymc as pm

import bayeschoice as bc

DATA = pd.DataFrame({"x": [1, 2, 4, 5, 8]})


def known_covariance() -> pm.Model:
    data = pd.DataFrame({"first": [1], "second": [2]})
    priors = {"theta": pm.MvNormal.dist(np.zeros(2), np.diag([2.0, 1.0]))}
    cov = [[1, 0.5], [0.5, 2]]
    return bc.conjugate(data, list(data), "multivariate_normal", cov=cov, priors=priors)


def unknown_variance(a: float = 1) -> pm.Model:
    """Under sigma^-a, which is Jeffreys' prior at a = 2."""
    priors = {"theta": pm.Flat.dist(), "sigma": bc.priors.power(a)}
    return bc.conjugate(DATA, "x", "normal", priors=priors)


def normal_inverse_gamma() -> pm.Model:
    prior = bc.priors.normal_inverse_gamma(mean=0, n0=1, nu=4, s2=2)
    return bc.conjugate(DATA, "x", "normal", priors={("theta", "sigma2"): prior})


def main() -> None:
    print(bc.exact.posterior(known_covariance()).summary)
    print(bc.exact.posterior(unknown_variance()).quantile([0.025, 0.975]).round(4))
    print(bc.exact.posterior(normal_inverse_gamma()))


if __name__ == "__main__":
    main()
