"""Example 34: the posterior of a normal mixture is a sum over all k^n allocations.

Seven observations come from two components with normal-inverse-gamma priors centred on -1 and 3.
The 128 allocations give a log marginal likelihood of -14.8439, posterior means (-0.5986, 2.8230)
for mu, and probability 0.8862 that the observation 0.4 is in the first component. Gibbs sampling
gives the same answers without the sum, whose length doubles with each observation.
"""

import pandas as pd

import bayeschoice as bc

DATA = pd.DataFrame({"x": [-1.5, -0.8, -0.2, 0.4, 2.1, 2.9, 3.6]})


def conjugate_mixture(centres=(-1, 3)):
    prior = bc.priors.normal_inverse_gamma(mean=list(centres), n0=1, nu=4, s2=2)
    return bc.normal_mixture(DATA, "x", k=len(centres), priors={("mu", "sigma2"): prior})


def main():
    model = conjugate_mixture()
    print(bc.mixtures.exact_posterior(model))
    print(bc.estimate(bc.sample(model, random_seed=1), ["weights", "mu", "sigma2"]))


if __name__ == "__main__":
    main()
