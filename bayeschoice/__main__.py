"""A demonstration: two real data sets, each from a DataFrame to estimates under three losses."""

import numpy as np
import pandas as pd

import bayeschoice as bc


def main() -> None:
    schools = bc.datasets.load("eight_schools")
    lynx = bc.datasets.load("lynx").assign(log_lynx=lambda data: np.log10(data["trappings"]))
    models = {
        "Eight schools: effects of coaching": bc.hierarchical_normal(
            schools, "effect", group="school", se="se"
        ),
        "Canadian lynx: AR(2) for log10 of the trappings": bc.ar(
            lynx, "log_lynx", p=2, time="year"
        ),
    }
    losses = {
        "squared": bc.losses.Squared(),
        "absolute": bc.losses.Absolute(),
        "asymmetric (under 3, over 1)": bc.losses.Asymmetric(under=3, over=1),
    }
    for title, model in models.items():
        idata = bc.sample(model, random_seed=1)
        tables = {name: bc.estimate(idata, loss=loss) for name, loss in losses.items()}
        table = pd.concat({name: t[["estimate", "mcse"]] for name, t in tables.items()}, axis=1)
        checks = idata["posterior"].attrs
        print(title)
        print(f"R-hat {checks['r_hat']:.3f}, least bulk ESS {checks['ess_bulk']:.0f}")
        print(table.to_string(float_format="{:.3f}".format), end="\n\n")


if __name__ == "__main__":
    main()
