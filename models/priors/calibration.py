"""Example 12: linear calibration. At which x0 were some new responses taken?

With y = a + b (x - mean x) + noise of variance v, s the sum of squares of the n known x, and k new
responses, let e = s (1 / n + 1 / k) + (x0 - mean x)^2. The matching priors for x0 are
e^((d - 1) / 2) |b|^d v^-c. Jeffreys' is d = 1, c = 5/2; the reference priors have d = 0 and c = 1,
3/2 or 2, by the order of the nuisance parameters.

The posterior of x0 has tails like x0^-2 and so no mean. For the data below and c = 1, its 2.5%,
50% and 97.5% quantiles are 3.2879, 3.5427 and 3.8075.
"""

import numpy as np
import pymc as pm

import bayeschoice as bc

X, Y, NEW = np.arange(1.0, 6), np.array([2.1, 3.9, 6.2, 7.8, 10.1]), np.array([6.9, 7.3])


def calibration(d: float = 0, c: float = 1) -> pm.Model:
    centred = X - X.mean()
    with pm.Model() as model:
        x0, a, b = pm.Flat("x0"), pm.Flat("a"), pm.Flat("b")
        sd = pm.math.sqrt(bc.priors.variable("v", bc.priors.power(c)))
        e = centred @ centred * (1 / len(X) + 1 / len(NEW)) + (x0 - X.mean()) ** 2
        pm.Potential("matching", pm.math.log(e ** ((d - 1) / 2) * abs(b) ** d))
        pm.Normal("y", a + b * centred, sd, observed=Y)
        pm.Normal("new", a + b * (x0 - X.mean()), sd, observed=NEW)
    return model


def main() -> None:
    for name, (d, c) in {"reference": (0, 1), "Jeffreys": (1, 2.5)}.items():
        x0 = bc.sample(calibration(d, c), random_seed=1).posterior["x0"]
        print(name, np.quantile(x0, [0.025, 0.5, 0.975]).round(2))


if __name__ == "__main__":
    main()
