import numpy as np

import bayeschoice as bc
from tests.cases import Case


def hormone():
    return bc.datasets.load("lh")


def nile_with_gaps():
    nile = bc.datasets.load("nile").drop(index=[20, 21, 60]).astype({"flow": float})
    nile.loc[40, "flow"] = np.nan
    return nile.assign(dam=nile["year"] >= 1899)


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
        nile_with_gaps,
        ("flow",),
        options={"p": 1, "q": 1, "d": 1, "time": "year", "covariates": "dam"},
        variables=("mu", "sigma", "beta", "rho", "pacf", "theta", "ma_pacf"),
        watch="beta",
        required=("flow", "year", "dam"),
        units=("flow",),
        scales=("mu", "sigma", "beta"),
    ),
]
