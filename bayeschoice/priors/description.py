"""List the priors of a model, and look at one."""

from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
from numpy.typing import ArrayLike
from pymc.printing import str_for_dist

from bayeschoice.graphs.tape import value_of
from bayeschoice.model import standing_of
from bayeschoice.priors.declaration import Prior, parts_of
from bayeschoice.priors.inspection import is_distribution


def describe(model: pm.Model) -> pd.DataFrame:
    """The priors in force, in the data's units.

    Returns
    -------
    DataFrame
        A row for each parameter: its ``prior``, and its ``source``, which is "default", "given"
        (through ``priors=``) or "model" (written in PyMC).

    Examples
    --------
    >>> import bayeschoice as bc
    >>> model = bc.ar(bc.datasets.load("lh"), "lh", p=1, priors={"mu": 2.4})
    >>> bc.priors.describe(model).loc["mu"].tolist()
    ['fixed at 2.4', 'given']
    """
    standing_of(model)
    rows = {
        prior.key: (prior.text, "given" if prior.given else "default")
        for prior in getattr(model, "priors_in_force", {}).values()
    }
    for variable in model.free_RVs:
        if variable.name not in getattr(model, "factory_variables", ()):
            rows[variable.name] = (str_for_dist(variable).partition(" ~ ")[2], "model")
    return pd.DataFrame.from_dict(rows, orient="index", columns=["prior", "source"])


def text(prior: Any) -> str:
    """A prior in words, with its parameters.

    Examples
    --------
    >>> import bayeschoice as bc, pymc as pm
    >>> bc.priors.text(pm.Beta.dist(2, 3))
    'Beta(alpha=2, beta=3)'
    """
    return Prior("prior", ("prior",), parts_of(prior, ("prior",)), given=True).text


def density(prior: Any, x: ArrayLike) -> np.ndarray:
    """The density or probability of an unnamed PyMC distribution at x, with no compilation.

    Examples
    --------
    >>> import bayeschoice as bc, pymc as pm
    >>> print(bc.priors.density(pm.Beta.dist(2, 3), 0.5).round(6))
    1.5
    """
    if not is_distribution(prior):
        raise ValueError(f"Expected a distribution such as pm.Beta.dist(2, 3), not {prior}.")
    return np.exp(value_of(pm.logp(prior, np.asarray(x, prior.dtype))))
