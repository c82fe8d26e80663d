"""Examples 42, 45 and 46: does a drug undo an intoxication better than a placebo does?

Each rat has a resting level theta, an effect of intoxication delta and an effect of treatment xi,
drawn from normal populations. The course puts 1/s on the populations' scales. That posterior is
improper for all data, although every conditional of its Gibbs sampler is proper, so the factory
refuses it.

On the simulated rats, under the default priors, the intoxication is real, the drug works, and it
beats the placebo. For six rats with all scales known, the drug's advantage is 1.36 +- 0.66.
"""

import numpy as np
import pandas as pd
import pymc as pm

import bayeschoice as bc

PHASES = ["control", "intoxication", "treatment"]
POPULATIONS = ["theta", "delta", "placebo", "drug"]
QUESTIONS = {
    "The intoxication is real": lambda p: p["mu_delta"] < 0,
    "The drug works": lambda p: p["mu_drug"] > 0,
    "The placebo works": lambda p: p["mu_placebo"] > 0,
    "The drug beats the placebo": lambda p: p["drug_effect"] > 0,
}


def experiment(priors=None):
    return bc.rat_hierarchy(bc.datasets.load("rats"), "y", priors=priors)


def as_printed():
    """Raises a ValueError that says why."""
    return experiment({f"tau_{name}": bc.priors.reciprocal() for name in POPULATIONS})


def six_rats(tau_placebo=0.5, mean_prior=None):
    """One mean for each rat and phase, with known scales and flat priors on the four means."""
    placebo = [(5, 2, 2.5), (6, 3.5, 3.5), (4, 1.5, 2.5)]
    drug = [(5.5, 2, 4), (4.5, 2, 3.5), (6.5, 3, 5.5)]
    wide = pd.DataFrame(placebo + drug, columns=PHASES).assign(rat=range(6))
    data = wide.melt("rat", var_name="phase", value_name="y")
    data["treated"] = data["rat"] >= 3
    scales = zip(POPULATIONS, [1, 0.5, tau_placebo, 0.5], strict=True)
    priors = {"sigma": 0.5} | {f"tau_{name}": tau for name, tau in scales}
    mean_prior = pm.Flat.dist() if mean_prior is None else mean_prior
    priors |= {f"mu_{name}": mean_prior for name in POPULATIONS}
    return bc.rat_hierarchy(data, "y", priors=priors)


def one_level():
    """The same question of scale with one level of effects: flat priors on the eight schools."""
    priors = {"mu": pm.Flat.dist(), "tau": pm.HalfFlat.dist()}
    schools = bc.datasets.load("eight_schools")
    return bc.hierarchical_normal(schools, "effect", "school", "se", priors=priors)


def main():
    print("Simulated rats")
    idata = bc.sample(experiment(), random_seed=1)
    for question, event in QUESTIONS.items():
        print(f"  {question}: probability {bc.hypothesis(idata, event).probability:.3f}")
    print(bc.hpd(idata, ["mu_delta", "mu_placebo", "mu_drug", "drug_effect"]).round(2))

    advantage = bc.sample(six_rats(), random_seed=1).posterior["drug_effect"].to_numpy()
    print(f"Six rats: the drug's advantage is {advantage.mean():.2f} +- {np.std(advantage):.2f}")
    try:
        as_printed()
    except ValueError as refusal:
        print(f"With the printed priors: {refusal}")


if __name__ == "__main__":
    main()
