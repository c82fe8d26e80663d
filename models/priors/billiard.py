"""Bayes' billiard table.

A ball stops at a uniform place p, and x of n further balls stop to its left. The posterior is
Beta(x + 1, n - x + 1). For 3 balls in 10, P(0.2 < p < 0.5) = 0.7256.
"""

import pandas as pd
import pymc as pm

import bayeschoice as bc


def billiard(left: int = 3, balls: int = 10) -> pm.Model:
    return bc.conjugate(pd.DataFrame({"left": [left]}), "left", "binomial", trials=balls)


def main() -> None:
    posterior = bc.exact.posterior(billiard())
    print(bc.priors.text(posterior.distribution))
    print(f"P(0.2 < p < 0.5) = {posterior.cdf(0.5) - posterior.cdf(0.2):.4f}")


if __name__ == "__main__":
    main()
