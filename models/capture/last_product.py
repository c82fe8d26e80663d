"""Survival and capture by time, from an m-array of three occasions.

Of 100 animals released first, 30 are next seen at time 2 and 10 at time 3; of 80 released at time
2, 32 are seen again. Under uniform priors the means of phi[1], p[2] and the product phi[2] p[3] are
0.568, 0.534 and 0.391. That of phi[2], 0.647, comes from how the prior splits the product.
"""

import pandas as pd
import pymc as pm

import bayeschoice as bc

M_ARRAY = pd.DataFrame({"released": [100, 80], 2: [30, 0], 3: [10, 32]}, index=[1, 2])


def last_product(**options) -> pm.Model:
    data = bc.capture.from_m_array(M_ARRAY, released="released")
    return bc.cormack_jolly_seber(data, "history", "count", "~time", "~time", **options)


def main() -> None:
    print(bc.estimate(bc.sample(last_product(), random_seed=1)).round(3).to_string())


if __name__ == "__main__":
    main()
