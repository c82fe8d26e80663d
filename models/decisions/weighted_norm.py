"""Example 30: the squared norm eta of a normal mean, under the loss (d - eta)^2 / (2 eta + p).

For x ~ N_p(theta, I), the unbiased rule |x|^2 - p has constant risk 2. Under a N(0, tau^2 I) prior
the Bayes estimate is (1 / E[1 / (2 eta + p)] - p) / 2: with p = 5, tau = 1 and |x|^2 = 9 it is
3.8945, below the posterior mean of 4.75.
"""

import numpy as np
import pymc as pm
from scipy import stats

import bayeschoice as bc


def normal_norm(x=(3.0, 0.0, 0.0, 0.0, 0.0), tau=1.0):
    with pm.Model() as model:
        theta = pm.Normal("theta", 0, tau, shape=len(x))
        pm.Deterministic("eta", (theta**2).sum())
        pm.Normal("x", theta, 1, observed=np.asarray(x))
    return model


def weighted_loss(p=5):
    return bc.losses.Squared(weight=lambda eta: 1 / (2 * eta + p))


def unbiased_risk(p=5, etas=(0.5, 4, 100)):
    """The data are |x|^2, which is noncentral chi-squared."""
    rules = {"unbiased": lambda t: t - p}
    return bc.risk.curve(rules, lambda eta: stats.ncx2(p, eta), etas, weighted_loss(p))


def main():
    print(bc.estimate(bc.sample(normal_norm(), random_seed=1), "eta", weighted_loss()))
    print(unbiased_risk().risk)


if __name__ == "__main__":
    main()
