"""Use any of these priors in a model of your own."""

from typing import Any

import pymc as pm
from pytensor.graph import Variable

from bayeschoice.priors import inspection
from bayeschoice.priors.declaration import Parameter, build, parts_of


def variable(name: str, prior: Any, dims: str | tuple[str, ...] = ()) -> Variable:
    """Add a variable to the current PyMC model, under a prior in any form that ``priors=`` takes.

    Parameters
    ----------
    dims
        For a vector, dimensions that the model has coordinates for.

    Examples
    --------
    >>> import bayeschoice as bc, pymc as pm
    >>> with pm.Model() as model:
    ...     theta = bc.priors.variable("theta", bc.priors.spike_and_slab(pm.Normal.dist(0, 2)))
    ...     x = pm.Normal("x", theta, 1, observed=2.0)
    """
    model = pm.modelcontext(None)
    dims = (dims,) if isinstance(dims, str) else tuple(dims)
    for dim in dims:
        if model.coords.get(dim) is None:
            raise ValueError(f"The model has no labels for {dim!r}: give them in its coords.")
    parts = parts_of(prior, (name,))
    whole = any(inspection.is_distribution(x) and not x.dtype.startswith("float") for x in parts)
    support = inspection.Support(integer=whole)
    build(model, [Parameter(name, lambda: prior, support, dims)], parts, check=True)
    return model[name]
