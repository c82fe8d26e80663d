"""Example 17: a p-value that is a Bayes estimate.

For x ~ N(theta, 1) and a flat prior, P(theta <= 0 | x) = 1 - Phi(x): 0.05 at x = 1.645. It is the
Bayes estimate of the indicator of theta <= 0 under squared loss. Its Bayes risk, 1 / sqrt(pi), is
finite although the prior is improper, so it is admissible.
"""

import numpy as np
import pymc as pm
from scipy import integrate, special, stats

import bayeschoice as bc


def flat_mean(x=1.645):
    with pm.Model() as model:
        pm.Normal("x", pm.Flat("theta"), 1, observed=x)
    return model


def flat_bayes_risk():
    def risk(thetas):
        found = bc.risk.curve(
            lambda x: special.ndtr(-x), stats.norm, thetas, target=lambda t: t <= 0
        )
        return np.ravel(found.risk)

    # The risk is symmetric about 0, and negligible beyond 10.
    return 2 * integrate.fixed_quad(risk, 0, 10, n=24)[0]


def main():
    print(bc.hypothesis(bc.sample(flat_mean(), random_seed=1), lambda p: p["theta"] <= 0))
    print(f"Bayes risk under the flat prior: {flat_bayes_risk():.4f}")


if __name__ == "__main__":
    main()
