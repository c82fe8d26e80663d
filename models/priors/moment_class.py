"""Example 6: x ~ N(theta, 1), over all priors with mean 0 and a given variance.

Two moments say little. At x = 2 and variance 3 the posterior mean can be anything from -0.51 to
2.85, where the normal prior gives 1.5, and the posterior variance can reach 5.78.
"""

import pandas as pd
import pymc as pm

import bayeschoice as bc


def least_informative_member(x: float = 2.0, variance: float = 3.0) -> pm.Model:
    priors = {"theta": bc.priors.maximum_entropy(mean=0, variance=variance)}
    return bc.conjugate(pd.DataFrame({"x": [x]}), "x", "normal", sigma=1, priors=priors)


def bounds(x: float, variance: float) -> dict[str, float]:
    return vars(bc.priors.posterior_bounds(lambda theta: -((x - theta) ** 2) / 2, 0, variance))


def main() -> None:
    table = pd.DataFrame({(v, x): bounds(x, v) for v in (3, 1.5) for x in (0, 1, 2)}).T
    print(table.rename_axis(["prior variance", "x"]).round(2))
    print(bc.exact.posterior(least_informative_member()).summary)


if __name__ == "__main__":
    main()
