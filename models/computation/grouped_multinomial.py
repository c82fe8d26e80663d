"""Example 39: Gibbs sampling by completing the data.

Counts y are multinomial with cells (a1 mu + b1, a2 mu + b2, a3 eta + b3, a4 eta + b4,
c (1 - mu - eta)), and (mu, eta, 1 - mu - eta) is Dirichlet(1/2, 1/2, 1/2). Splitting each of the
first four counts into its two terms makes the posterior Dirichlet again. For y = (9, 15, 12, 7, 8)
the means of mu and eta are 0.1661 and 0.1229.
"""

import numpy as np
import pymc as pm
import xarray as xr

import bayeschoice as bc

A, B = np.array([0.06, 0.14, 0.11, 0.09]), np.array([0.17, 0.24, 0.19, 0.20])
Y, ALPHA = np.array([9, 15, 12, 7, 8]), 0.5
#: Which of mu and eta each of the first four cells holds.
HOLDS = np.array([0, 0, 1, 1])


def grouped_multinomial(y=Y):
    with pm.Model() as model:
        shares = pm.Dirichlet("shares", np.full(3, ALPHA))
        pm.Deterministic("mu", shares[0])
        pm.Deterministic("eta", shares[1])
        cells = pm.math.concatenate([A * shares[HOLDS] + B, (1 - B.sum()) * shares[2:]])
        pm.Multinomial("y", y.sum(), cells, observed=y)
    return model


def gibbs(rng, y=Y, draws=1000, chains=20, warm_up=100):
    shares, kept = np.full((chains, 3), 1 / 3), []
    for _ in range(warm_up + draws):
        varying = A * shares[:, HOLDS]
        z = rng.binomial(y[:4], varying / (varying + B))
        gammas = rng.gamma(ALPHA + np.c_[z[:, :2].sum(1), z[:, 2:].sum(1), np.full(chains, y[4])])
        shares = gammas / gammas.sum(axis=1, keepdims=True)
        kept.append(shares)
    mu, eta, _ = np.array(kept[warm_up:]).T
    return xr.Dataset({"mu": (("chain", "draw"), mu), "eta": (("chain", "draw"), eta)})


def main():
    print("Exact means: 0.1661, 0.1229")
    print("Gibbs", bc.estimate(gibbs(np.random.default_rng(1))), sep="\n")
    idata = bc.sample(grouped_multinomial(), random_seed=1)
    print("bc.sample", bc.estimate(idata, ["mu", "eta"]), sep="\n")


if __name__ == "__main__":
    main()
