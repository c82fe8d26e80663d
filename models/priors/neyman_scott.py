"""Example 11 (Neyman and Scott): n pairs, each with its own mean, share one variance.

With S the sum of squares within pairs, Jeffreys' prior sigma^-(n + 1) gives the posterior mean
S / (2 n - 2), which tends to half the true variance. The reference prior 1 / sigma gives
S / (n - 2), which is consistent. For the pairs below these are 0.9375 and 2.5.
"""

import numpy as np
import pandas as pd
import pymc as pm

import bayeschoice as bc

PAIRS = np.array([(1, 2), (3, 5), (0, 3), (4, 4), (2, 1)], float)


def _prior(kind: str, pairs: np.ndarray) -> object:
    return bc.priors.power({"jeffreys": len(pairs) + 1, "reference": 1}[kind])


def neyman_scott(prior: str = "reference", pairs: np.ndarray = PAIRS) -> pm.Model:
    with pm.Model(coords={"pair": range(len(pairs))}) as model:
        mu = pm.Flat("mu", dims="pair")
        sigma = bc.priors.variable("sigma", _prior(prior, pairs))
        pm.Normal("x", mu[:, None], sigma, observed=pairs)
    return model


def differences(prior: str = "reference", pairs: np.ndarray = PAIRS) -> pm.Model:
    """The same posterior of sigma: integrating the flat means out leaves the differences."""
    data = pd.DataFrame({"d": (pairs[:, 0] - pairs[:, 1]) / np.sqrt(2)})
    return bc.conjugate(data, "d", "normal", priors={"theta": 0, "sigma": _prior(prior, pairs)})


def main() -> None:
    for prior in ("jeffreys", "reference"):
        mean = bc.exact.posterior(differences(prior)).summary.loc["sigma2", "mean"]
        print(f"{prior}: E[sigma^2] = {mean:.4f}")


if __name__ == "__main__":
    main()
