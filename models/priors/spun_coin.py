"""Example 8: a spun coin, under 0.5 Beta(10, 20) + 0.2 Beta(15, 15) + 0.3 Beta(20, 10).

Each component is updated, and reweighted by its marginal likelihood. After 3 heads in 10 the
weights are (0.7742, 0.1692, 0.0566) and the mean is 0.3603; after 14 in 50 they are
(0.9367, 0.0615, 0.0018) and the mean is 0.3041.
"""

import pandas as pd
import pymc as pm

import bayeschoice as bc


def spun_coin(heads: int = 3, spins: int = 10) -> pm.Model:
    betas = [pm.Beta.dist(10, 20), pm.Beta.dist(15, 15), pm.Beta.dist(20, 10)]
    priors = {"theta": bc.priors.mixture(betas, [0.5, 0.2, 0.3])}
    data = pd.DataFrame({"heads": [heads]})
    return bc.conjugate(data, "heads", "binomial", trials=spins, priors=priors)


def main() -> None:
    print(bc.exact.posterior(spun_coin(3, 10)))
    print(bc.exact.posterior(spun_coin(14, 50)))


if __name__ == "__main__":
    main()
