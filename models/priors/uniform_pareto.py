"""Example 29: x ~ Uniform(0, theta), which has a conjugate prior outside the exponential families.

Pareto(a, m) becomes Pareto(a + n, max(m, x)). For a = m = 2 and data (1, 3, 2) the mean is 3.75.
"""

import pandas as pd
import pymc as pm

import bayeschoice as bc


def uniform_pareto(x: tuple[float, ...] = (1, 3, 2), a: float = 2, m: float = 2) -> pm.Model:
    priors = {"theta": pm.Pareto.dist(a, m)}
    return bc.conjugate(pd.DataFrame({"x": x}), "x", "uniform", priors=priors)


def main() -> None:
    print(bc.exact.posterior(uniform_pareto()))


if __name__ == "__main__":
    main()
