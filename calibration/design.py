"""What a family must say to be calibrated."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

#: Quantities that are ranked, but are no parameters, so that their coverage means nothing.
LOG_LIKELIHOOD, SCATTER = "log likelihood", "scatter of effects"


@dataclass(frozen=True)
class Simulation:
    """One simulated data set.

    arguments
        The factory's arguments after the frame.
    quantities
        From variables with a leading axis of draws, the arrays to rank, with that axis.
    latent
        True values beyond those that the prior gave, such as the effects of groups.
    """

    frame: pd.DataFrame
    arguments: Mapping
    quantities: Callable
    latent: Mapping = field(default_factory=dict)


@dataclass(frozen=True)
class Design:
    """One structure of model.

    simulate
        From a generator, the true parameters and a size, a `Simulation`.
    sizes
        Taken in turn. If there are several, the first is the tiny one.
    fixed
        Parameters at which to measure the coverage of the default priors, at the second size.
    share
        Its weight among the designs of its factory.
    fault
        A change to the model before it is sampled.
    """

    factory: str
    label: str
    priors: Mapping
    simulate: Callable
    sizes: tuple
    fixed: Mapping | None = None
    share: int = 1
    fault: Callable | None = None

    def __str__(self):
        return f"{self.factory}: {self.label}"


def pick(values, names):
    return {name: values[name] for name in names}


def normal_log_density(x, mean, sd):
    """Summed over the last axis, without its constant."""
    return -(np.log(sd) + ((x - mean) / sd) ** 2 / 2).sum(axis=-1)
