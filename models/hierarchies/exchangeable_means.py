"""Example 47: the hierarchical Bayes estimate of p exchangeable normal means.

With x ~ N(theta, v1 I), theta ~ N(xi, v I) and xi ~ N(xi0, t^2), and u = v1 + v,

    E[theta | x, v] = x - v1 / u (x - xbar) - v1 / (u + p t^2) (xbar - xi0).

The course prints v1 + v in the last numerator. A flat prior on v is proper from p = 3, or from
p = 4 if xi is flat too; 1/v never is.

For x = (1, 2, 4, 5, 8), v1 = t = 1 and xi0 = 0, the estimate is (1.50, 2.17, 3.50, 4.17, 6.17) at
v = 2, and (1.00, 1.96, 3.89, 4.85, 7.74) under the flat prior.
"""

import pandas as pd
import pymc as pm

import bayeschoice as bc


def exchangeable_means(v, x=(1, 2, 4, 5, 8), xi=None):
    """``v`` and ``xi`` are priors or numbers."""
    priors = {"mu": pm.Normal.dist(0, 1) if xi is None else xi, "tau2": v}
    return bc.hierarchical_normal(pd.DataFrame({"x": x, "se": 1.0}), "x", se="se", priors=priors)


def main():
    for name, v in {"v = 2": 2, "flat v": pm.HalfFlat.dist()}.items():
        idata = bc.sample(exchangeable_means(v), random_seed=1)
        print(f"{name}:", bc.estimate(idata, "theta")["estimate"].round(2).tolist())


if __name__ == "__main__":
    main()
