"""Time the fits that are known to be slow.

Run ``python -m benchmarks.hard [--seed N] [NAME ...]``. Times are CPU seconds on one thread, of one
call each, so they include whatever that call compiles. All data are simulated.
"""

import argparse
import re

import numpy as np
import pandas as pd
import pymc as pm
from scipy.signal import lfilter
from threadpoolctl import threadpool_limits

import bayeschoice as bc
from benchmarks.calls.data import table
from benchmarks.clock import TIMES, timed


def series(rng, length, moving_average):
    return pd.DataFrame({"y": lfilter(moving_average, [1], rng.normal(size=length))})


def animals(rng, occasions, count=600):
    """Each has a weight of its own, and is first caught on any occasion but the last."""
    since = np.arange(occasions) - rng.integers(occasions - 1, size=(count, 1))
    alive = (since >= 0) & (since < rng.geometric(0.2, (count, 1)))
    caught = alive & ((since == 0) | (rng.random(since.shape) < 0.6))
    histories = ["".join(row) for row in caught.astype(int).astype(str)]
    return pd.DataFrame({"history": histories, "weight": rng.normal(size=count)})


def wide_regression(rng, rows=40, columns=80):
    x = rng.normal(size=(rows, columns))
    data = pd.DataFrame(x).add_prefix("x").assign(y=x[:, :3].sum(axis=1) + rng.normal(size=rows))
    priors = {"beta": pm.Laplace.dist(0, 0.3), "sigma": pm.HalfNormal.dist(2)}
    return bc.linear_regression(data, "y ~ .", priors=priors)


CASES = {
    "MA(2), a million points": lambda rng: bc.ma(series(rng, 10**6, [1, 0.5, 0.3]), "y", 2),
    "MA(1) with a unit root, 10,000 points": lambda rng: bc.ma(series(rng, 10**4, [1, -1]), "y", 1),
    "ARMA(3, 3) on 300 points of noise": lambda rng: bc.arma(series(rng, 300, [1]), "y", 3, 3),
    "Two levels of intoxication where there is one, 50 rats": lambda rng: bc.rat_hierarchy(
        table(600, rng.integers(10**6)), "level", intoxication_levels=2
    ),
    "Both rates by time, 25 occasions": lambda rng: bc.cormack_jolly_seber(
        animals(rng, 25), "history", survival="~time", capture="~time"
    ),
    "Survival by time and weight, 25 occasions, 600 animals": lambda rng: bc.cormack_jolly_seber(
        animals(rng, 25), "history", survival="~time + weight"
    ),
    "Laplace priors on 80 columns, 40 rows": wide_regression,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="only cases that match one of these patterns")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    print("| Case | Time, s | Method |\n|---|--:|---|")
    for label, build in CASES.items():
        if options.names and not any(re.search(name, label) for name in options.names):
            continue
        with timed(label):
            model = build(np.random.default_rng(options.seed))
            idata = bc.sample(model, random_seed=options.seed, progressbar=False)
        seconds, method = TIMES[label][0], idata["posterior"].attrs["method"]
        print(f"| {label} | {seconds:.1f} | `{method}` |", flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
