import bayeschoice as bc
from tests.cases import Case

CASES = [
    Case(
        "normal_mixture",
        lambda: bc.datasets.load("faithful"),
        ("waiting",),
        options={"k": 2},
        variables=("weights", "mu", "sigma"),
        watch="mu",
        units=("waiting",),
        locations=("mu",),
        scales=("sigma",),
    ),
]
