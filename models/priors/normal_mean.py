"""Examples 1 to 3: one observation x ~ N(theta, 1), under a normal, a flat and a vague prior.

Under N(0, 10) the posterior is N(10 x / 11, 10 / 11): at x = 2 the 95% HPD interval is
(-0.0506, 3.6869) and the marginal density is 0.10029. Under a flat prior it is N(x, 1), the limit
of ever wider normal priors. Those are not neutral: with a standard deviation of 100, the prior
probability that |theta| < 1 is 0.007979.
"""

import math

import pandas as pd
import pymc as pm
from scipy import integrate

import bayeschoice as bc


def normal_mean(x: float = 2.0, variance: float = 10.0) -> pm.Model:
    """The prior is flat if its variance is infinite."""
    prior = pm.Flat.dist() if math.isinf(variance) else pm.Normal.dist(0, math.sqrt(variance))
    return bc.conjugate(pd.DataFrame({"x": [x]}), "x", "normal", sigma=1, priors={"theta": prior})


def prior_mass_near_zero(sd: float = 100.0) -> float:
    prior = pm.Normal.dist(0, sd)
    return integrate.fixed_quad(lambda theta: bc.priors.density(prior, theta), -1, 1, n=40)[0]


def main() -> None:
    for variance in (10, 100**2, math.inf):
        posterior = bc.exact.posterior(normal_mean(variance=variance))
        print(f"prior variance {variance}: 95% HPD {posterior.quantile([0.025, 0.975]).round(4)}")
    print(f"marginal density under N(0, 10): {math.exp(bc.evidence(normal_mean()).log):.5f}")
    print(f"prior P(|theta| < 1) at sd 100: {prior_mass_near_zero():.6f}")


if __name__ == "__main__":
    main()
