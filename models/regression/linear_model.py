"""The normal linear model, and Zellner's g-prior.

With y ~ N(X b, S) and b ~ N(m, C), the posterior of b has precision P = X' S^-1 X + C^-1 and mean
P^-1 (X' S^-1 y + C^-1 m). The g-prior takes C = g sigma^2 (X'X)^-1, and the mean becomes
(m + g bhat) / (1 + g).

For y = (1, 2, 4, 5, 8) at x = 0, ..., 4, with m = 0, g = 5 and sigma^2 ~ InverseGamma(2, 1), the
posterior means are (0.5, 1.4167) and 3.0357 for sigma^2, and the log evidence is -14.5672.
"""

import pandas as pd
import pymc as pm

import bayeschoice as bc

DATA = pd.DataFrame({"x": range(5), "y": [1, 2, 4, 5, 8]})


def known_variance(sigma=1.0, mean=(0.0, 1.0), covariance=((4.0, 1.0), (1.0, 2.0))):
    coefficients = pm.MvNormal.dist(list(mean), cov=[list(row) for row in covariance])
    priors = {("intercept", "beta"): coefficients, "sigma": sigma}
    return bc.linear_regression(DATA, "y ~ x", priors=priors)


def zellner(g=5):
    priors = {
        ("intercept", "beta"): bc.regression.g_prior(),
        "sigma2": pm.InverseGamma.dist(2, 1),
    }
    return bc.linear_regression(DATA, "y ~ x", g=g, priors=priors)


def main():
    print(bc.estimate(bc.sample(known_variance(), random_seed=1), ["intercept", "beta"]))
    print(bc.regression.exact_moments(zellner()))
    print(bc.evidence(zellner()))


if __name__ == "__main__":
    main()
