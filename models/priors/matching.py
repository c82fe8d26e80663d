"""Matching priors: in one dimension, Jeffreys' credible bounds are also confidence bounds.

For 5 exponential observations, the 95% upper bound on the rate covers the true rate with
probability exactly 0.95 under 1 / theta, and 0.9791 under a flat prior.
"""

import pandas as pd
import pymc as pm
from scipy import special

import bayeschoice as bc


def exponential_rate(prior: object, x: tuple[float, ...] = (0.2,) * 5) -> pm.Model:
    return bc.conjugate(pd.DataFrame({"x": x}), "x", "exponential", priors={"theta": prior})


def coverage(prior: object, n: int = 5, level: float = 0.95) -> float:
    """Under a power prior the bound is q / sum x, and theta sum x is Gamma(n, 1) at every theta."""
    q = bc.exact.posterior(exponential_rate(prior, (1 / n,) * n)).quantile(level)
    return special.gammainc(n, q)


def main() -> None:
    for prior in (bc.priors.jeffreys("exponential"), pm.HalfFlat.dist()):
        print(f"{bc.priors.text(prior)}: coverage {coverage(prior):.4f}")


if __name__ == "__main__":
    main()
