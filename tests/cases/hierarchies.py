import numpy as np
import pandas as pd

import bayeschoice as bc
from tests.cases import Case


def simulated_groups():
    rng = np.random.default_rng(1)
    codes = np.repeat(np.arange(6), [1, 3, 3, 4, 6, 9])
    y = 10 + rng.normal(0, 2, 6)[codes] + rng.normal(size=len(codes))
    return pd.DataFrame({"site": np.array(list("abcdef"))[codes], "y": y})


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
        label="raw",
        variables=("mu", "tau", "sigma", "theta"),
        watch="mu",
        units=("y",),
        locations=("mu", "theta"),
        scales=("tau", "sigma"),
    ),
]
