"""Example 4: Haldane's prior 1 / (p (1 - p)) for x successes in n trials.

The posterior is Beta(x, n - x), whose mean is the maximum-likelihood estimate. The formal marginal
is n / (x (n - x)), or 0.4762 for 3 in 10. At x = 0 or n it is infinite, and there is no posterior.
"""

import math

import pandas as pd
import pymc as pm

import bayeschoice as bc


def haldane(successes: int = 3, trials: int = 10) -> pm.Model:
    data = pd.DataFrame({"x": [successes]})
    return bc.conjugate(data, "x", "binomial", trials=trials, priors={"theta": bc.priors.haldane()})


def main() -> None:
    posterior = bc.exact.posterior(haldane())
    print(bc.priors.text(posterior.distribution))
    print(f"formal marginal: {math.exp(posterior.log_marginal):.4f}")
    try:
        haldane(successes=0)
    except ValueError as error:
        print(error)


if __name__ == "__main__":
    main()
