"""The mean of an unknown distribution, under a Dirichlet process with concentration a and base P0.

With Pn = (a P0 + the n data) / (a + n), the mean has the posterior mean of Pn, and the variance of
Pn over a + n + 1. For (1, 2, 4, 5, 8) these are 4 and 1 at a = 0, the Bayesian bootstrap; with
a = 2 and P0 = N(0, 1) they are 2.8571 and 0.9796.
"""

import numpy as np
import pandas as pd
import pymc as pm

import bayeschoice as bc

DATA = pd.DataFrame({"x": [1, 2, 4, 5, 8]})


def bayesian_bootstrap() -> pm.Model:
    """Haldane's prior on the observed values leaves flat Dirichlet weights."""
    with pm.Model() as model:
        weights = pm.Dirichlet("weights", np.ones(len(DATA)))
        pm.Deterministic("theta", weights @ DATA["x"].to_numpy())
    return model


def main() -> None:
    for a, base in ((0, None), (2, pm.Normal.dist(0, 1))):
        idata = bc.exact.dirichlet_process(DATA, "x", a, base, draws=10_000, random_seed=1)
        print(f"a = {a}", bc.estimate(idata, "theta"), sep="\n")


if __name__ == "__main__":
    main()
