"""Example 21: a proper prior whose Bayes rule is inadmissible.

Take x ~ N(theta, 1), theta ~ N(0, s2) and the loss exp(theta^2 / 2a) (theta - d)^2. With
r = s2 / (1 + s2) < a, the Bayes rule is c x for c = a r / (a - r). If a < s2 then c > 1, and x is
better for every theta; there is no contradiction, since the Bayes risk is then infinite. For
s2 = 1, a = 0.75 gives c = 1.5, and a = 2 gives c = 2/3 with Bayes risk 0.9428.
"""

import numpy as np
import pymc as pm
from scipy import stats

import bayeschoice as bc


def normal_mean(x=1.0, s2=1.0):
    with pm.Model() as model:
        pm.Normal("x", pm.Normal("theta", 0, np.sqrt(s2)), 1, observed=x)
    return model


def loss(a):
    return bc.losses.Squared(weight=lambda theta: np.exp(theta**2 / (2 * a)))


def slope(a, s2=1.0):
    r = s2 / (1 + s2)
    return a * r / (a - r)


def rules(a, s2=1.0):
    return {"Bayes": lambda x: slope(a, s2) * x, "x": lambda x: x}


def main():
    print(
        "a = 2, x = 1", bc.estimate(bc.sample(normal_mean(), random_seed=1), loss=loss(2)), sep="\n"
    )
    for a in 2, 0.75:
        average = bc.risk.bayes_risk(rules(a), stats.norm, stats.norm(), loss(a))["risk"]["Bayes"]
        risks = bc.risk.curve(rules(a), stats.norm, np.linspace(-4, 4, 9), loss(a))
        beaten = bc.risk.dominates(risks, "x", "Bayes").dominates
        print(f"a = {a}: c = {slope(a):.4f}, Bayes risk {average:.4f}, dominated by x: {beaten}")


if __name__ == "__main__":
    main()
