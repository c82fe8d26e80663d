"""Examples 15 and 22: linear rules for x ~ Bin(n, theta) under squared loss.

15. The Bayes rule for Be(sqrt(n) / 2, sqrt(n) / 2) is (x + sqrt(n) / 2) / (n + sqrt(n)). Its risk
is the constant 1 / (4 (1 + sqrt(n))^2), so it is minimax: 0.01 for n = 16.

22. By Karlin's theorem a x / n + b is admissible when 0 <= a <= 1, b >= 0 and a + b <= 1. The
minimax rule for n = 16 has a = 0.8 and b = 0.1. With b = 0.3 the rule can exceed 1, and cutting it
off there gives a rule that dominates it.
"""

from functools import partial

import numpy as np
import pymc as pm
from scipy import stats

import bayeschoice as bc


def least_favourable(x=5, n=16):
    with pm.Model() as model:
        pm.Binomial("x", n, pm.Beta("theta", np.sqrt(n) / 2, np.sqrt(n) / 2), observed=x)
    return model


def problem(n=16):
    """The rules and the sampling model."""
    rules = {
        "x / n": lambda x: x / n,
        "minimax": lambda x: (x + np.sqrt(n) / 2) / (n + np.sqrt(n)),
        "b = 0.3": lambda x: 0.8 * x / n + 0.3,
        "cut at 1": lambda x: np.minimum(0.8 * x / n + 0.3, 1),
    }
    return rules, partial(stats.binom, n)


def main():
    print(bc.estimate(bc.sample(least_favourable(), random_seed=1)))
    risks = bc.risk.curve(*problem(), np.linspace(0, 1, 11))
    print(risks.risk.round(4), bc.risk.admissible(risks), sep="\n")
    print(bc.risk.bayes_risk(*problem(), stats.beta(2, 2))["risk"])


if __name__ == "__main__":
    main()
