"""Example 5: an expert's opinions as the priors of a two-site capture-recapture model.

The expert gives a mean and a 95% interval for capture at times 2 to 6, and for survival at each
site at times 1 to 5. Each becomes a beta prior; 0.3 in [0.1, 0.5] gives Be(5.45, 12.72). The
histories are simulated from the means, and cut the sd of each capture from about 0.1 to 0.05.
"""

import numpy as np
import pandas as pd
import pymc as pm

import bayeschoice as bc

#: By time: the mean and the interval.
CAPTURE = {
    2: (0.3, (0.1, 0.5)),
    3: (0.4, (0.2, 0.6)),
    4: (0.5, (0.3, 0.7)),
    5: (0.2, (0.05, 0.4)),
    6: (0.2, (0.05, 0.4)),
}
USUAL, POORER = (0.7, (0.4, 0.95)), (0.65, (0.35, 0.9))
SURVIVAL = {"A": [USUAL, POORER, USUAL, POORER, USUAL], "B": [USUAL] * 5}
STAYING = 0.8


def simulated_histories(marked: int = 60, seed: int = 5) -> pd.DataFrame:
    """``marked`` new animals at each site, at each of the first five times."""
    rng, histories = np.random.default_rng(seed), []
    for first in range(5):
        for site in "AB" * marked:
            history = "0" * first + site
            while len(history) < 6 and rng.random() < SURVIVAL[site][len(history) - 1][0]:
                site = site if rng.random() < STAYING else {"A": "B", "B": "A"}[site]
                history += site if rng.random() < CAPTURE[len(history) + 1][0] else "0"
            histories.append(history.ljust(6, "0"))
    return pd.DataFrame({"history": histories})


def expert_model(data: pd.DataFrame) -> pm.Model:
    def betas(opinions):
        return [bc.priors.elicit("beta", mean=mean, interval=ends) for mean, ends in opinions]

    priors = {
        "p": betas(CAPTURE.values()),
        "phi": {site: betas(opinions) for site, opinions in SURVIVAL.items()},
    }
    return bc.arnason_schwarz(
        data, "history", survival="~site * time", capture="~time", priors=priors
    )


def main() -> None:
    idata = bc.sample(expert_model(simulated_histories()), random_seed=1)
    print(bc.estimate(idata, ["p", "phi", "psi"]).round(3).to_string())


if __name__ == "__main__":
    main()
