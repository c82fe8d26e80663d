"""Example 10: Jeffreys' prior depends on the stopping rule.

A fixed number of trials gives Beta(1/2, 1/2). Trials that run until a given success give
1 / (theta sqrt(1 - theta)). The likelihoods are proportional, but after 3 successes in 12 trials
the posterior means are 0.2692 and 0.2400. Both priors are computed here from the information.
"""

import pandas as pd
import pymc as pm

import bayeschoice as bc


def fixed_trials(successes: int = 3, trials: int = 12) -> pm.Model:
    prior = bc.priors.jeffreys(lambda p: pm.Binomial.dist(trials, p), support=(0, 1))
    data = pd.DataFrame({"successes": [successes]})
    return bc.conjugate(data, "successes", "binomial", trials=trials, priors={"theta": prior})


def fixed_successes(successes: int = 3, trials: int = 12) -> pm.Model:
    prior = bc.priors.jeffreys(lambda p: pm.NegativeBinomial.dist(n=successes, p=p), support=(0, 1))
    data = pd.DataFrame({"failures": [trials - successes]})
    return bc.conjugate(
        data, "failures", "negative_binomial", successes=successes, priors={"theta": prior}
    )


def main() -> None:
    for build in (fixed_trials, fixed_successes):
        model = build()
        prior = bc.priors.describe(model).loc["theta", "prior"]
        mean = bc.exact.posterior(model).summary.loc["theta", "mean"]
        print(f"{build.__name__}: {prior}, posterior mean {mean:.4f}")


if __name__ == "__main__":
    main()
