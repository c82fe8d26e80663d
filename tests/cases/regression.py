import pymc as pm

import bayeschoice as bc
from tests.cases import Case

CASES = [
    Case(
        "linear_regression",
        lambda: bc.datasets.load("uscrime"),
        ("y ~ Ed + Po1 + C(So)",),
        variables=("intercept", "alpha", "beta", "sigma"),
        watch="beta",
        required=("y", "Ed", "So"),
        units=("y",),
        locations=("intercept", "alpha"),
        scales=("beta", "sigma"),
        proper=lambda: {"intercept": pm.Normal.dist(0, 1000), "sigma": pm.HalfNormal.dist(500)},
    ),
]
