"""Example 43: two levels of intoxication.

The effect delta is drawn from p N(mu_1, s_1^2) + (1 - p) N(mu_2, s_2^2). A level may hold no rat,
so its mean and scale need proper priors at any sample size; the levels are told apart by ordering
their means. With equal levels the model is that of Example 42.

Here a third of the simulated rats are made 4 units more sensitive. The fit finds levels near -7
and -3, with weights near 1/3 and 2/3.
"""

import bayeschoice as bc


def sensitive_rats(extra=4.0):
    rats = bc.datasets.load("rats")
    affected = (rats["rat"] % 3 == 0) & (rats["phase"] != "control")
    return rats.assign(y=rats["y"] - extra * affected)


def two_levels(priors=None):
    return bc.rat_hierarchy(sensitive_rats(), "y", intoxication_levels=2, priors=priors)


def main():
    idata = bc.sample(two_levels(), random_seed=1)
    print("Simulated rats, a third of them more sensitive")
    print(bc.estimate(idata, ["weights", "mu_delta", "tau_delta", "drug_effect"]).round(2))


if __name__ == "__main__":
    main()
