"""Example 28: predict the next value of an autoregression.

x[t] = rho x[t - 1] + Normal(0, sigma), given the first value, under the prior 1 / sigma with rho
unrestricted. With m pairs, Q the sum of x[t - 1]^2 and r the least-squares slope, the next value is
Student t with m - 1 degrees of freedom, location r x[last] and scale^2 = RSS / (m - 1) (1 +
x[last]^2 / Q). For the six values below that is t(4, 0.45, 0.8089).
"""

import pandas as pd
import pymc as pm

import bayeschoice as bc

SERIES = pd.DataFrame({"x": [0.5, 1, 0.2, -0.4, 0.3, 0.9]})


def build() -> pm.Model:
    priors = {"mu": 0, "rho": pm.Flat.dist(), "sigma": bc.priors.reciprocal()}
    return bc.ar(SERIES, "x", p=1, stationary=False, priors=priors)


def main() -> None:
    model = build()
    future = bc.forecast(model, bc.sample(model, random_seed=1), steps=1, random_seed=1)
    print(bc.estimate(future, loss="absolute", group="predictions"))
    print(bc.hpd(future, "x", prob=0.9, group="predictions"))


if __name__ == "__main__":
    main()
