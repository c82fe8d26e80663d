"""The recipe for the bundled ``rats``, which are simulated: the original data are not public.

Thirty rats, half of them on the drug, are measured three to five times in each phase. To write the
file again::

    simulate().to_csv("bayeschoice/data/sets/rats.csv", index=False)
"""

import numpy as np
import pandas as pd

PHASES = ("control", "intoxication", "treatment")
#: The mean and sd between rats of each effect.
POPULATIONS = {"theta": (5.0, 1.0), "delta": (-3.0, 0.8), "placebo": (0.5, 0.5), "drug": (2.0, 0.7)}
SIGMA = np.array([0.5, 0.6, 0.7])


def simulate(rats=30, replicates=(3, 5), seed=42):
    """A long table with ``rat``, ``treated``, ``phase`` and ``y``."""
    rng = np.random.default_rng(seed)
    treated = np.arange(rats) >= rats // 2
    theta, delta, placebo, drug = (rng.normal(*each, rats) for each in POPULATIONS.values())
    level = np.column_stack([theta, delta, np.where(treated, drug, placebo)]).cumsum(axis=1)
    counts = rng.integers(*replicates, size=3 * rats, endpoint=True)
    rat, phase = np.divmod(np.repeat(np.arange(3 * rats), counts), 3)
    y = rng.normal(level[rat, phase], SIGMA[phase]).round(2)
    return pd.DataFrame(
        {"rat": rat + 1, "treated": treated[rat], "phase": np.array(PHASES)[phase], "y": y}
    )


def main():
    print("Simulated rats: mean by arm and phase")
    print(simulate().pivot_table("y", "treated", "phase").round(2))


if __name__ == "__main__":
    main()
