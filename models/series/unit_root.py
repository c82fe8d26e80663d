"""Priors for an AR(1): how probable is a unit or explosive root?

The level of Lake Huron is fitted given its first value, with rho free on the whole line, under a
flat prior, the Berger-Yang prior and the Jeffreys prior. The last grows like |rho|^(T - 2), and so
puts far more mass beyond 1 than the others do.
"""

import pymc as pm

import bayeschoice as bc

PRIORS = {"flat": pm.Flat.dist(), "Berger-Yang": "berger_yang", "Jeffreys": "jeffreys"}


def build(prior: str) -> pm.Model:
    priors = {"rho": PRIORS[prior], "sigma": bc.priors.reciprocal()}
    huron = bc.datasets.load("lake_huron")
    return bc.ar(huron, "level", p=1, time="year", stationary=False, priors=priors)


def main() -> None:
    for prior in PRIORS:
        idata = bc.sample(build(prior), random_seed=1)
        found = bc.hypothesis(idata, lambda p: abs(p["rho"].sel(lag=1)) >= 1)
        print(f"{prior}: P(|rho| >= 1) = {found.probability:.3f}")


if __name__ == "__main__":
    main()
