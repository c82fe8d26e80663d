import numpy as np

import bayeschoice as bc
from tests.cases import Case


def hormone():
    return bc.datasets.load("lh")


def huron_with_gaps():
    huron = bc.datasets.load("lake_huron").drop(index=[20, 21, 60])
    huron.loc[40, "level"] = np.nan
    return huron.assign(late=huron["year"] >= 1930)


CASES = [
    Case(
        "ar",
        hormone,
        ("lh",),
        options={"p": 2},
        variables=("mu", "sigma", "rho", "pacf"),
        watch="mu",
        units=("lh",),
        locations=("mu",),
        scales=("sigma",),
        ordered=True,
    ),
    Case(
        "ma",
        hormone,
        ("lh",),
        options={"q": 2},
        variables=("mu", "sigma", "theta", "ma_pacf"),
        watch="ma_pacf",
        units=("lh",),
        locations=("mu",),
        scales=("sigma",),
        ordered=True,
    ),
    Case(
        "arma",
        huron_with_gaps,
        ("level",),
        options={"p": 1, "q": 1, "time": "year", "covariates": "late"},
        variables=("mu", "sigma", "beta", "rho", "pacf", "theta", "ma_pacf"),
        watch="beta",
        required=("level", "year", "late"),
        units=("level",),
        locations=("mu",),
        scales=("sigma", "beta"),
    ),
]
