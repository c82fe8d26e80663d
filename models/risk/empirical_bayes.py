"""Examples 48 and 49, shrinking to a regression, and Morris's variances.

Empirical Bayes estimates the prior's parameters from the data's marginal distribution.

48. Counts with exponential means: the estimate is (x + 1) xbar / (xbar + 1). Among (0, 1, 2, 3, 4)
a count of 3 becomes 2.6667.

49. x_i ~ N(theta_i, 1) and theta_i ~ N(0, tau^2): the likeliest tau^2 is (|x|^2 / p - 1)+, and the
estimate (1 - p / |x|^2)+ x. For (1, -2, 3, 0.5, -1.5), tau^2 is 2.3 and the factor 0.6970.

Toward the mean or a line, James and Stein's constant loses one for each coefficient. The plug-in
variance se^2 (1 - B) forgets that the prior was estimated, and Morris's adds that back.
"""

import numpy as np
import pandas as pd
import pymc as pm

import bayeschoice as bc

COUNTS = pd.DataFrame({"x": [0, 1, 2, 3, 4]})
MEANS = pd.DataFrame({"x": [1, -2, 3, 0.5, -1.5]})
TREND = pd.DataFrame({"x": [1, 2, 4, 5, 8], "time": range(5)})


def poisson_marginal(counts=COUNTS["x"]):
    """Example 48 with the means integrated out. Its mode is the likeliest rate, 1 / xbar."""
    with pm.Model() as model:
        rate = pm.HalfFlat("rate")
        pm.NegativeBinomial("x", mu=1 / rate, alpha=1, observed=np.asarray(counts))
    return model


def estimates():
    return {
        "Example 48": bc.shrink(COUNTS, "x", method="poisson"),
        "Example 49": bc.shrink(MEANS, "x", 1, "marginal-likelihood", toward="zero"),
        "Toward the mean": bc.shrink(TREND, "x", 1),
        "Toward a line": bc.shrink(TREND, "x", 0.5, toward="~ time"),
        "Morris": bc.shrink(TREND, "x", 2, "morris"),
    }


def main():
    print(f"Likeliest rate in Example 48: {bc.map_estimate(poisson_marginal())['rate']:.4f}")
    for name, table in estimates().items():
        print(name, table.T.round(4), sep="\n")


if __name__ == "__main__":
    main()
