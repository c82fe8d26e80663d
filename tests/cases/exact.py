import numpy as np
import pandas as pd

from tests.cases import Case


def simulated_sample():
    return pd.DataFrame({"y": np.random.default_rng(1).normal(10, 2, 25)})


def simulated_trials():
    rng = np.random.default_rng(1)
    trials = rng.integers(5, 15, 20)
    return pd.DataFrame({"hits": rng.binomial(trials, 0.3), "shots": trials})


CASES = [
    Case(
        "conjugate",
        simulated_sample,
        ("y",),
        options={"family": "normal"},
        label="normal",
        variables=("theta", "sigma"),
        watch="theta",
        units=("y",),
        locations=("theta",),
        scales=("sigma",),
    ),
    Case(
        "conjugate",
        simulated_trials,
        ("hits",),
        options={"family": "binomial", "trials": "shots"},
        label="binomial",
        required=("hits", "shots"),
        variables=("theta",),
        watch="theta",
    ),
]
