"""Example 44: a generalised linear model whose means are only the centres of conjugate priors.

Each y has its own theta, with a conjugate prior of concentration lam around xi = h(x'b), where h is
the inverse link. Given b, a Poisson rate has posterior mean (y + lam xi) / (1 + lam), and y is
negative binomial. As lam grows the plain GLM returns.

With xi = 2, lam = 4 and y = 5 the mean is 2.6, and that y has marginal probability 0.04252.
"""

import numpy as np
import pandas as pd

import bayeschoice as bc


def one_count(y=5, xi=2.0, lam=4.0):
    priors = {"mu": xi, "concentration": lam}
    return bc.hierarchical_poisson(pd.DataFrame({"y": [y]}), "y", priors=priors)


def simulated_counts(rows=200, slope=0.5, lam=0.5):
    rng = np.random.default_rng(44)
    dose = np.linspace(0, 4, rows)
    rates = rng.gamma(lam * np.exp(0.5 + slope * dose), 1 / lam)
    return pd.DataFrame({"dose": dose, "y": rng.poisson(rates)})


def regression(priors=None):
    return bc.hierarchical_poisson(simulated_counts(), "y", covariates="dose", priors=priors)


def main():
    idata = bc.sample(one_count(), random_seed=1, log_likelihood=True)
    rate = bc.estimate(idata, "theta")["estimate"].item()
    marginal = np.exp(idata.log_likelihood["y"][0, 0, 0].item())
    print(f"One count of 5: rate {rate:.2f}, marginal probability {marginal:.5f}")
    print("Simulated counts with slope 0.5 and concentration 0.5")
    idata = bc.sample(regression(), random_seed=1)
    print(bc.estimate(idata, ["beta", "concentration"], loss="absolute").round(2))


if __name__ == "__main__":
    main()
