"""The neutrino detector, which lies when two dice show six, says that the sun has exploded.

The p-value is 1/36. With prior probability e, the posterior probability is 35 e / (35 e + 1 - e),
which exceeds one half only if e > 1/36. At one in a million it is 0.000034999.
"""

import pandas as pd
import pymc as pm

import bayeschoice as bc


def detector(exploded: bool) -> pm.Model:
    priors = {"theta": 35 / 36 if exploded else 1 / 36}
    return bc.conjugate(pd.DataFrame({"yes": [True]}), "yes", "bernoulli", priors=priors)


def probability_of_nova(prior: float = 1e-6) -> float:
    models = {"nova": detector(True), "calm": detector(False)}
    return bc.compare(models, prior={"nova": prior, "calm": 1 - prior}).loc["nova", "probability"]


def main() -> None:
    print(f"P(nova | yes) = {probability_of_nova():.9f}")


if __name__ == "__main__":
    main()
