"""Models that are wrong on purpose, to show what the ranks can detect."""

from dataclasses import replace

import numpy as np
import pymc as pm

from calibration.families.hierarchies import KNOWN_ERRORS
from calibration.laws import Law


def drop_jacobian(model):
    """The sampler works on log tau, whose Jacobian is tau: this potential cancels it."""
    with model:
        pm.Potential("dropped_jacobian", -pm.math.log(model["tau"]))


def with_inflated_variances(rng, truth, size):
    """The likelihood takes each variance to be 10% more than it is."""
    simulation = KNOWN_ERRORS.simulate(rng, truth, size)
    frame = simulation.frame
    return replace(simulation, frame=frame.assign(se=frame["se"] * np.sqrt(1.1)))


# Without its Jacobian a half-normal prior would be improper, which is too easy to notice.
_PRIORS = {**KNOWN_ERRORS.priors, "tau": Law("Gamma", alpha=4, beta=2)}

FAULTS = [
    replace(KNOWN_ERRORS, label="dropped Jacobian", priors=_PRIORS, fault=drop_jacobian),
    replace(
        KNOWN_ERRORS, label="variance off by 10%", priors=_PRIORS, simulate=with_inflated_variances
    ),
]
