"""Examples 37 and 38, and Rao-Blackwellisation: the Gibbs sampler on a beta-binomial.

theta | l ~ Bin(n, l) and l ~ Be(a, b), so l | theta ~ Be(a + theta, b + n - theta). Drawing each in
turn makes theta beta-binomial. For n = 54, a = 3.4 and b = 5.2, E theta is 21.3488 and
E[theta / (theta + 1)] is 0.9426. The chain's lag-1 autocorrelation is n / (n + a + b) = 0.8626.

Averaging E[theta / (theta + 1) | l] in place of the ratio itself cuts the variance of an
independent draw from 0.002009 to 0.001377.
"""

import numpy as np
import pymc as pm
import xarray as xr

import bayeschoice as bc

N, A, B = 54, 3.4, 5.2
QUANTITIES = {
    "theta": lambda p: p["theta"],
    "ratio": lambda p: p["theta"] / (p["theta"] + 1),
    "conditioned": lambda p: 1 - (1 - (1 - p["l"]) ** (N + 1)) / ((N + 1) * p["l"]),
}


def beta_binomial():
    with pm.Model() as model:
        pm.Binomial("theta", N, pm.Beta("l", A, B))
    return model


def gibbs(rng, draws=2000, chains=50):
    theta, rate = np.empty((2, chains, draws))
    current = rng.beta(A, B, chains)
    for draw in range(draws):
        theta[:, draw] = rng.binomial(N, current)
        rate[:, draw] = current = rng.beta(A + theta[:, draw], B + N - theta[:, draw])
    return xr.Dataset({"theta": (("chain", "draw"), theta), "l": (("chain", "draw"), rate)})


def main():
    chains = gibbs(np.random.default_rng(1))
    table = bc.estimate(chains, QUANTITIES).rename(columns={"expected_loss": "variance"})
    print(table.assign(exact=[21.3488, 0.9426, 0.9426]).drop(columns="note"))
    theta = chains["theta"]
    print(f"Autocorrelation {xr.corr(theta, theta.shift(draw=1)).item():.4f}, exactly 0.8626")


if __name__ == "__main__":
    main()
