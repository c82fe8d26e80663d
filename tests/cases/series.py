import bayeschoice as bc
from tests.cases import Case

CASES = [
    Case(
        "ar",
        lambda: bc.datasets.load("lh"),
        ("lh",),
        options={"p": 2},
        variables=("mu", "sigma", "rho", "pacf"),
        watch="mu",
        units=("lh",),
        locations=("mu",),
        scales=("sigma",),
        ordered=True,
    ),
]
