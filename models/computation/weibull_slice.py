"""Example 40: the slice sampler on a Weibull.

The density is alpha eta x^(alpha - 1) exp(-eta x^alpha), with alpha ~ Exp(1) and eta ~ Ga(1, 1).
Given alpha, eta is gamma. Given eta, alpha's density is alpha^n times n + 1 monotone factors: a
uniform level under each confines alpha to an interval, on which alpha^n is drawn by inversion.
For x = (0.5, 1.2, 0.8, 2, 1.5) the means of alpha and eta are 1.9955 and 0.6315.

bc.sample(model, method="slice") runs PyMC's slice sampler, which steps out to find its interval.
"""

import numpy as np
import pymc as pm
import xarray as xr

import bayeschoice as bc

X = np.array([0.5, 1.2, 0.8, 2, 1.5])


def weibull(x=X):
    with pm.Model() as model:
        alpha, eta = pm.Exponential("alpha", 1), pm.Gamma("eta", 1, 1)
        pm.Weibull("x", alpha, eta ** (-1 / alpha), observed=x)
    return model


def slice_sampler(rng, x=X, draws=1000, chains=40, warm_up=200):
    n, alpha, kept = len(x), np.ones((chains, 1)), []
    # The -1 is the prior's. Each factor's slice is alpha * slope <= limit.
    slopes = np.r_[-(np.log(x).sum() - 1), np.log(x)]
    for _ in range(warm_up + draws):
        eta = rng.gamma(1 + n, 1 / (1 + (x**alpha).sum(axis=1, keepdims=True)))
        drops = rng.standard_exponential((chains, n + 1))  # minus the logs of uniforms
        limits = np.c_[alpha * slopes[0] + drops[:, :1], np.log(x**alpha + drops[:, 1:] / eta)]
        lower = (limits[:, slopes < 0] / slopes[slopes < 0]).max(axis=1, initial=0)
        upper = (limits[:, slopes > 0] / slopes[slopes > 0]).min(axis=1)
        alpha = rng.uniform(lower ** (n + 1), upper ** (n + 1))[:, None] ** (1 / (n + 1))
        kept.append(np.c_[alpha, eta])
    alpha, eta = np.array(kept[warm_up:]).T
    return xr.Dataset({"alpha": (("chain", "draw"), alpha), "eta": (("chain", "draw"), eta)})


def main():
    print("Exact means: 1.9955, 0.6315")
    print("Slice", bc.estimate(slice_sampler(np.random.default_rng(1))), sep="\n")
    print("bc.sample", bc.estimate(bc.sample(weibull(), random_seed=1)), sep="\n")


if __name__ == "__main__":
    main()
