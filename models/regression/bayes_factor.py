"""A vague prior does not make a Bayes factor objective.

With x = 1.96 from N(theta, 1), test theta = 0 against theta ~ N(0, tau^2). The factor in favour of
the null is 0.541, 1.500 and 14.653 for tau = 1, 10 and 100: it grows without bound with tau.
"""

import numpy as np
import pymc as pm

import bayeschoice as bc


def normal_mean(tau, x=1.96):
    """The null model if tau is zero."""
    with pm.Model() as model:
        pm.Normal("x", pm.Normal("theta", 0, tau) if tau else 0, 1, observed=x)
    return model


def factor_for_null(tau, x=1.96, random_seed=1):
    models = {"null": normal_mean(0, x), "alternative": normal_mean(tau, x)}
    logs = bc.compare(models, random_seed=random_seed)["log_evidence"]
    return np.exp(logs["null"] - logs["alternative"])


def main():
    for tau in (1, 10, 100):
        print(f"tau = {tau}: B01 = {factor_for_null(tau):.2f}")


if __name__ == "__main__":
    main()
