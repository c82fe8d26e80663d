"""Shrinkage when the scale is unknown: x ~ N_q(theta, sigma^2 I) and u ~ sigma^2 chi2(m).

With t = |x|^2, the rule (1 - k u / t) x beats x for 0 < k <= 2 (q - 2) / (m + 2), and the usual k
is half that bound. A misprinted bound admits k = 1, which for q = 5 and m = 10 has risk 25 at
theta = 0, against 5 for x and 2.5 for the usual rule.
"""

import numpy as np
import pandas as pd

import bayeschoice as bc


def problem(q=5, m=10):
    """The rules and the sampling model, for sigma = 1. A data set is x followed by u."""

    def simulate(theta, rng, size):
        return np.c_[rng.normal(theta, 1, (size, q)), rng.chisquare(m, size)]

    def rule(k):
        def estimate(data):
            x, u = data[:, :q], data[:, q:]
            return (1 - k * u / (x**2).sum(axis=1, keepdims=True)) * x

        return estimate

    rules = {"x": rule(0), "usual": rule((q - 2) / (m + 2)), "k = 1": rule(1)}
    return rules, bc.risk.Simulator(simulate)


def main():
    states = {norm: norm * np.eye(5)[0] for norm in (0, 2, 5)}
    print(
        "Risk by |theta|", bc.risk.curve(*problem(), states, random_seed=1).risk.round(1), sep="\n"
    )
    data = pd.DataFrame({"x": [1, -2, 3, 0.5, -1.5]})
    print(bc.shrink(data, "x", se=1.0, toward="zero", df=10))


if __name__ == "__main__":
    main()
