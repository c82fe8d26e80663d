"""Examples 26 and 27: the maximum a posteriori estimate.

26. For x ~ Bin(n, p) the mode is (x - 1/2) / (n - 1) under Jeffreys's prior, x / n under the
uniform and (x - 1) / (n - 2) under Haldane's, each cut to [0, 1]. For 3 in 10 they are 0.2778, 0.3
and 0.25.

27. For one x ~ Cauchy(theta, 1) and the prior exp(-|theta|) / 2, the mode is 0 whatever x is: the
log likelihood is never steeper than the log prior. At x = 3 the mean is 1.1607, and doubling the
prior's scale moves the mode to 2.732.
"""

import pymc as pm

import bayeschoice as bc

#: Each is Be(a, a).
PRIORS = {"Jeffreys": 0.5, "uniform": 1.0, "Haldane": 0.0}


def binomial(a, x=3, n=10):
    if a == 0 and x in (0, n):
        raise ValueError("Haldane's prior gives no posterior unless 0 < x < n.")
    with pm.Model() as model:
        p = pm.Uniform("p")
        pm.Potential("prior", (a - 1) * pm.math.log(p * (1 - p)))
        pm.Binomial("x", n, p, observed=x)
    return model


def cauchy_laplace(x=3.0, scale=1.0):
    with pm.Model() as model:
        pm.Cauchy("x", pm.Laplace("theta", 0, scale), 1, observed=x)
    return model


def main():
    for name, a in PRIORS.items():
        print(f"3 in 10, {name} prior: mode {bc.map_estimate(binomial(a))['p']:.4f}")
    for scale in 1, 2:
        mode = bc.map_estimate(cauchy_laplace(scale=scale))["theta"]
        print(f"Cauchy, x = 3, prior scale {scale}: mode {mode:.3f}")
    print(bc.estimate(bc.sample(cauchy_laplace(), random_seed=1)))


if __name__ == "__main__":
    main()
