import numpy as np
import pandas as pd

import bayeschoice as bc
from tests.cases import Case


def simulated_groups():
    rng = np.random.default_rng(1)
    codes = np.repeat(np.arange(6), [1, 3, 3, 4, 6, 9])
    y = 10 + rng.normal(0, 2, 6)[codes] + rng.normal(size=len(codes))
    light = rng.normal(size=len(codes))
    return pd.DataFrame({"site": np.array(list("abcdef"))[codes], "light": light, "y": y + light})


def simulated_counts():
    rng = np.random.default_rng(2)
    trials, dose = rng.integers(10, 80, 12), np.repeat(np.arange(6.0), 2)
    events = rng.binomial(trials, rng.beta(2 + dose, 8))
    return pd.DataFrame({"ward": dose.astype(int), "dose": dose, "n": trials, "events": events})


RAT_SCALES = (
    *(f"mu_{name}" for name in ("delta", "placebo", "drug")),
    *(f"tau_{name}" for name in ("theta", "delta", "placebo", "drug")),
    *("sigma", "delta", "xi", "drug_effect"),
)

CASES = [
    Case(
        "hierarchical_normal",
        lambda: bc.datasets.load("eight_schools"),
        ("effect", "school", "se"),
        label="se",
        variables=("mu", "tau", "theta"),
        watch="mu",
        units=("effect", "se"),
        locations=("mu", "theta"),
        scales=("tau",),
    ),
    Case(
        "hierarchical_normal",
        simulated_groups,
        ("y", "site"),
        options={"covariates": "light"},
        label="raw",
        required=("y", "site", "light"),
        variables=("mu", "tau", "sigma", "theta", "beta"),
        watch="mu",
        units=("y",),
        locations=("mu", "theta"),
        scales=("tau", "sigma", "beta"),
    ),
    Case(
        "hierarchical_binomial",
        simulated_counts,
        ("events", "n"),
        variables=("mu", "concentration", "theta"),
        watch="mu",
    ),
    Case(
        "hierarchical_poisson",
        simulated_counts,
        ("events", "n", "ward", "dose"),
        variables=("mu", "concentration", "theta", "beta"),
        watch="beta",
    ),
    Case(
        "rat_hierarchy",
        lambda: bc.datasets.load("rats"),
        ("y", "rat", "phase", "treated"),
        variables=("mu_theta", "theta", *RAT_SCALES),
        watch="mu_drug",
        units=("y",),
        locations=("mu_theta", "theta"),
        scales=RAT_SCALES,
    ),
]
