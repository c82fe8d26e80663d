"""Example 5: beta priors from a biologist's means and 95% intervals.

Beta(m s, (1 - m) s) has mean m, and s is chosen to put 95% on the interval: a mean of 0.3 and
(0.1, 0.5) give Beta(5.45, 12.72). The published betas are rounded fits, and the stated intervals
are not their equal-tailed ones.
"""

import pandas as pd
import pymc as pm

import bayeschoice as bc

#: The mean, the interval and the published beta.
OPINIONS = {
    "capture, time 2": (0.3, (0.1, 0.5), (6, 14)),
    "capture, time 3": (0.4, (0.2, 0.6), (8, 12)),
    "capture, time 4": (0.5, (0.3, 0.7), (12, 12)),
    "capture, times 5 and 6": (0.2, (0.05, 0.4), (3.5, 14)),
    "other survivals": (0.7, (0.4, 0.95), (6, 2.5)),
    "survival at A, times 2 and 4": (0.65, (0.35, 0.9), (6.5, 3.5)),
}


def before_any_trial(prior: object) -> pm.Model:
    """With no animal released yet, the posterior is the prior."""
    data = pd.DataFrame({"caught": [0]})
    return bc.conjugate(data, "caught", "binomial", trials=0, priors={"theta": prior})


def comparison() -> pd.DataFrame:
    """The exact fits; and each published beta's mass on the interval, and its own quantiles."""
    rows = {}
    for name, (mean, interval, rounded) in OPINIONS.items():
        fit, published = (
            bc.exact.posterior(before_any_trial(prior))
            for prior in (bc.priors.elicit("beta", mean, interval), pm.Beta.dist(*rounded))
        )
        lower, upper = published.cdf(interval)
        alpha, beta = fit.components.loc[0, ["alpha", "beta"]]
        rows[name] = [alpha, beta, upper - lower, *published.quantile([0.025, 0.975])]
    return pd.DataFrame(rows, ["alpha", "beta", "published mass", "2.5%", "97.5%"]).T


def main() -> None:
    print(comparison().round(3))
    print(bc.priors.text(bc.priors.elicit("gamma", mean=2, interval=(1, 3.5))))


if __name__ == "__main__":
    main()
