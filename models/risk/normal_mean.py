"""Examples 16, 18 and 24: x ~ N(theta, 1) as an estimate of theta. Its risk is 1.

16. Under a N(0, n) prior the Bayes rule n x / (n + 1) has Bayes risk n / (n + 1). That tends to 1,
so x is minimax.

18. x is the Bayes rule of the flat prior, but its Bayes risk there, the integral of 1, is infinite.
That route does not prove it admissible.

24. Blyth's method does. Against the measure exp(-theta^2 / 2n), which grows to the flat prior, x
exceeds the Bayes rule by sqrt(2 pi n) / (n + 1), which tends to 0. For n = 9 the Bayes risk is 0.9
and the excess 0.7520.
"""

import numpy as np
import pandas as pd
import pymc as pm
from scipy import stats

import bayeschoice as bc


def normal_mean(x=2.0, n=9):
    with pm.Model() as model:
        pm.Normal("x", pm.Normal("theta", 0, np.sqrt(n)), 1, observed=x)
    return model


def blyth(n=9):
    """Bayes risks under N(0, n), and under the same density without its constant."""
    rules = {"x": lambda x: x, "Bayes": lambda x: n * x / (n + 1)}
    risk = bc.risk.bayes_risk(rules, stats.norm, stats.norm(0, np.sqrt(n)))["risk"]
    mass = np.sqrt(2 * np.pi * n)
    return {
        "Bayes risk": risk["Bayes"],
        "x, unnormalised": mass * risk["x"],
        "excess": mass * (risk["x"] - risk["Bayes"]),
    }


def main():
    print(bc.estimate(bc.sample(normal_mean(), random_seed=1)))
    print(pd.DataFrame({f"n = {n}": blyth(n) for n in (9, 100, 10_000)}).round(4))


if __name__ == "__main__":
    main()
