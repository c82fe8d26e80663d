"""Metropolis-Hastings, and Example 36: a prior that repels.

A random walk with steps of sd s on a N(0, 1) target accepts a share (2 / pi) atan(2 / s) of its
moves: 0.4423 for s = 2.4. An independent proposal is accepted by the ratio of importance weights,
which is what bc.sample does by default. With method="metropolis" it tunes a random walk, and runs
it until the checks pass.

36. In the plane, the posterior density is c exp(-|theta - x|^2 / 2 - sum 1 / |theta - mu_j|^2).
For x = 0 and the points (1, 0) and (0, 0.5), the mean is (-0.353, -0.236), and that of |theta|^2
is 3.363.
"""

import numpy as np
import pymc as pm

import bayeschoice as bc


def repulsive(x=(0.0, 0.0), points=((1.0, 0.0), (0.0, 0.5))):
    with pm.Model() as model:
        theta = pm.Flat("theta", shape=2)
        pm.Potential("repulsion", -(1 / ((theta - np.array(points)) ** 2).sum(axis=1)).sum())
        pm.Deterministic("squared_norm", (theta**2).sum())
        pm.Normal("x", theta, 1, observed=np.array(x))
    return model


def standard_normal():
    with pm.Model() as model:
        pm.Normal("theta")
    return model


def random_walk(model, step_sd=2.4, draws=1500, random_seed=1):
    """A short run with a fixed step."""
    with model:
        # An interval longer than the run keeps PyMC from tuning the step.
        step = pm.Metropolis(scaling=step_sd, tune_interval=10**9)
        options = {"cores": 1, "quiet": True, "compute_convergence_checks": False}
        return pm.sample(draws, tune=100, chains=2, step=step, random_seed=random_seed, **options)


def main():
    accepted = random_walk(standard_normal()).sample_stats["accepted"].mean().item()
    print(f"Accepted with steps of 2.4: {accepted:.3f}, exactly 0.442")
    print("Exact means: -0.353, -0.236, 3.363")
    print("Random walk", bc.estimate(random_walk(repulsive())), sep="\n")
    print("Independent", bc.estimate(bc.sample(repulsive(), random_seed=1)), sep="\n")


if __name__ == "__main__":
    main()
