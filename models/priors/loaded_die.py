"""Maximum entropy: all that is known of a die is that its mean is 4.5.

The probabilities are proportional to exp(0.3710 face), from 0.0544 to 0.3475. On the half line a
mean gives an exponential, and on the whole line a mean and a variance give a normal.
"""

import numpy as np
import pymc as pm

import bayeschoice as bc

FACES = range(1, 7)


def loaded_die(mean: float = 4.5) -> pm.Model:
    with pm.Model() as model:
        bc.priors.variable("face", bc.priors.maximum_entropy(FACES, mean=mean))
    return model


def main() -> None:
    probabilities = bc.priors.density(loaded_die()["face"], FACES)
    print(probabilities.round(4), f"lambda = {np.log(probabilities[1] / probabilities[0]):.4f}")
    print(bc.priors.text(bc.priors.maximum_entropy((0, np.inf), mean=2)))
    print(bc.priors.text(bc.priors.maximum_entropy(mean=0, variance=3)))


if __name__ == "__main__":
    main()
