"""Example 20: losses that compare distributions, not parameters.

For x ~ N(theta, 1) the entropy loss is (d - theta)^2 / 2, and the Hellinger loss is
1 - exp(-(d - theta)^2 / 8), which is 0.1175 at a distance of 1. A normal posterior gives its mean
under both. Unlike the mean, both estimates follow a change of parameter: that of exp(theta) is the
exponential of that of theta.
"""

import numpy as np
import pymc as pm

import bayeschoice as bc

LOSSES = {"entropy": bc.losses.Entropy("normal"), "Hellinger": bc.losses.Hellinger("normal")}


def normal_mean(x=2.0, prior_variance=10.0):
    with pm.Model() as model:
        theta = pm.Normal("theta", 0, np.sqrt(prior_variance))
        pm.Deterministic("psi", pm.math.exp(theta))
        pm.Normal("x", theta, 1, observed=x)
    return model


def in_terms_of_psi(loss):
    """The same loss when the distributions are indexed by psi = exp(theta)."""
    return lambda psi, d: loss(np.log(psi), np.log(np.maximum(d, 1e-300)))


def main():
    idata = bc.sample(normal_mean(), random_seed=1)
    print(f"Posterior mean of theta: {20 / 11:.3f}")
    for name, loss in LOSSES.items():
        theta = bc.estimate(idata, "theta", loss)["estimate"].item()
        psi = bc.estimate(idata, "psi", in_terms_of_psi(loss))["estimate"].item()
        print(f"{name}: theta {theta:.3f}, log of the estimate of psi {np.log(psi):.3f}")


if __name__ == "__main__":
    main()
