"""Metropolis-Hastings, and Example 36: a prior that repels.

A random walk with steps of sd s on a N(0, 1) target accepts a share (2 / pi) atan(2 / s) of its
moves: 0.4423 for s = 2.4. An independent proposal is accepted by the ratio of importance weights,
which is what bc.sample does by default.

36. In the plane, the posterior density is c exp(-|theta - x|^2 / 2 - sum 1 / |theta - mu_j|^2).
For x = 0 and the points (1, 0) and (0, 0.5), the mean is (-0.353, -0.236), and that of |theta|^2
is 3.363.
"""

import numpy as np
import pandas as pd
import pymc as pm

import bayeschoice as bc

METHODS = {"independent": "importance", "random walk": "metropolis"}


def repulsive(x=(0.0, 0.0), points=((1.0, 0.0), (0.0, 0.5))):
    with pm.Model() as model:
        theta = pm.Flat("theta", shape=2)
        pm.Potential("repulsion", -(1 / ((theta - np.array(points)) ** 2).sum(axis=1)).sum())
        pm.Deterministic("squared_norm", (theta**2).sum())
        pm.Normal("x", theta, 1, observed=np.array(x))
    return model


def accepted(step_sd=2.4, draws=5000, random_seed=1):
    """Whether each move of a random walk on N(0, 1) was accepted, by chain and draw."""
    with pm.Model():
        pm.Normal("theta")
        # An interval longer than the run keeps PyMC from tuning the step.
        step = pm.Metropolis(scaling=step_sd, tune_interval=10**9)
        options = {"cores": 1, "quiet": True, "compute_convergence_checks": False}
        trace = pm.sample(draws, tune=100, chains=2, step=step, random_seed=random_seed, **options)
    return trace.sample_stats["accepted"].to_numpy()


def main():
    print(f"Accepted with steps of 2.4: {accepted().mean():.3f}, exactly 0.442")
    table = pd.DataFrame(
        {"exact": [-0.353, -0.236, 3.363]}, ["theta[0]", "theta[1]", "squared_norm"]
    )
    for name, method in METHODS.items():
        table[name] = bc.estimate(bc.sample(repulsive(), method=method, random_seed=1))["estimate"]
    print(table.round(3))


if __name__ == "__main__":
    main()
