"""The size of a closed population, from catches of 20, 25 and 18 that held 48 animals.

Under the prior 1/N and uniform capture probabilities, the posterior mean and median of N are
82.0 and 79 for M0, 77.7 and 76 for Mt, and 84.8 and 82 for Darroch's model.
"""

import pandas as pd
import pymc as pm

import bayeschoice as bc

#: These kinds depend on the histories only through the catches and the number of animals.
CATCHES = pd.DataFrame(
    {"history": ["100", "010", "001", "110", "101", "011"], "count": [10, 15, 8, 5, 5, 5]}
)


def population_size(kind: str) -> pm.Model:
    return bc.closed_population(CATCHES, "history", "count", kind)


def main() -> None:
    for kind in ("M0", "Mt", "Darroch"):
        idata = bc.sample(population_size(kind), random_seed=1)
        mean, median = (
            bc.estimate(idata, "N", loss=loss).loc["N", "estimate"]
            for loss in ("squared", "absolute")
        )
        print(f"{kind:8} mean {mean:.1f}, median {median:.0f}")


if __name__ == "__main__":
    main()
