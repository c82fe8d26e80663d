"""New and future observations, drawn by the model's family."""

import numpy as np
import pandas as pd
import pymc as pm
import xarray as xr

from bayeschoice.data.columns import as_frame, whole_number
from bayeschoice.family import Family
from bayeschoice.model import standing_of
from bayeschoice.trace import WARNING, sign_records

MOST_STEPS = 100_000


def predict(
    model: pm.Model,
    idata: xr.DataTree,
    data: pd.DataFrame | None = None,
    *,
    random_seed: int | np.random.Generator | None = None,
) -> xr.DataTree:
    """Draw from the posterior predictive distribution.

    Parameters
    ----------
    model
        A factory's model, which may have been built again or unpickled.
    idata
        Its trace.
    data
        New rows, with the columns that the factory was given except the response. Each family's
        page of the manual says what is drawn without them.
    random_seed
        Makes the draws repeatable.

    Returns
    -------
    DataTree
        With the group ``predictions``, for ``estimate(..., group="predictions")``.
    """
    posterior = posterior_for(model, idata)
    rows = None if data is None else as_frame(data)
    drawn = _family(model).predict(posterior, rows, np.random.default_rng(random_seed))
    return _as_tree(drawn, model, posterior)


def forecast(
    model: pm.Model,
    idata: xr.DataTree,
    steps: int,
    data: pd.DataFrame | None = None,
    *,
    random_seed: int | np.random.Generator | None = None,
) -> xr.DataTree:
    """Draw the next values of a series, with the uncertainty of its parameters.

    Parameters
    ----------
    model
        A time-series model, which may have been built again or unpickled.
    idata
        Its trace.
    steps
        How far to go, at most 100,000.
    data
        The future values of the covariates, a row for each step.
    random_seed
        Makes the draws repeatable.

    Returns
    -------
    DataTree
        With the group ``predictions``: the series' variable over the future time labels.
    """
    steps = whole_number(steps, "steps", least=1, most=MOST_STEPS)
    posterior = posterior_for(model, idata)
    rows = None if data is None else as_frame(data)
    drawn = _family(model).forecast(posterior, steps, rows, np.random.default_rng(random_seed))
    return _as_tree(drawn, model, posterior)


def posterior_for(model: pm.Model, idata: xr.DataTree) -> xr.Dataset:
    """The posterior group of a trace, once it is seen to fit the model."""
    standing_of(model)
    if not isinstance(idata, xr.DataTree) or "posterior" not in idata.children:
        raise ValueError("idata must be a trace with a posterior group, as bc.sample returns.")
    posterior = idata["posterior"].to_dataset()
    for name in getattr(model, "priors_in_force", ()):
        if name not in posterior:
            raise ValueError(
                f"The trace has no variable {name!r}: pass the trace of this model, sampled with "
                f"{name!r} among var_names."
            )
        shape = model[name].type.shape
        if None not in shape and posterior[name].shape[2:] != shape:
            raise ValueError(
                f"{name!r} has shape {posterior[name].shape[2:]} in the trace and {shape} in the "
                "model: pass the trace of this model."
            )
    return posterior.transpose("chain", "draw", ...)


def _family(model: pm.Model) -> Family:
    standing = standing_of(model)
    if not standing.same_data:
        raise ValueError(
            "This model is not a factory's, or its data were changed: build it again from the "
            "DataFrame, or use pm.sample_posterior_predictive."
        )
    return standing.family


def _as_tree(drawn: xr.Dataset, model: pm.Model, posterior: xr.Dataset) -> xr.DataTree:
    drawn = drawn.assign_coords(chain=posterior["chain"], draw=posterior["draw"])
    for name, column in model.observed_columns.items():
        if name in drawn:
            drawn[name].attrs["column"] = column
    sign_records(drawn)
    if WARNING in posterior.attrs:
        drawn.attrs[WARNING] = posterior.attrs[WARNING]
    return xr.DataTree.from_dict({"predictions": drawn})
