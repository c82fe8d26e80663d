import numpy as np
import pandas as pd
import pymc as pm

import bayeschoice as bc
from tests.cases import Case

NIGHTS = [f"y{t}" for t in range(1, 7)]


def mice():
    frame = bc.datasets.load("deer_mice")
    return frame.assign(history=frame[NIGHTS].astype(str).sum(axis=1))


def birds():
    """Invented counts at two sites, one of them of losses."""
    histories = ["AAA", "AAB", "A0B", "AB0", "AA0", "A00", "BB0", "B0B", "BAA", "B00", "0AA", "0B0"]
    counts = np.array([14, 5, 4, 7, 16, 30, 12, 6, -3, 25, 9, 20])
    return pd.DataFrame({"history": histories, "count": counts})


CASES = [
    Case(
        "closed_population",
        mice,
        ("history",),
        variables=("N", "p"),
        watch="p",
        proper=lambda: {"N": pm.Poisson.dist(30)},
    ),
    Case(
        "cormack_jolly_seber",
        mice,
        ("history",),
        options={"survival": "~age", "capture": "~weight"},
        variables=("phi", "p"),
        watch="phi",
    ),
    Case(
        "arnason_schwarz", birds, ("history", "count"), variables=("phi", "p", "psi"), watch="phi"
    ),
]
