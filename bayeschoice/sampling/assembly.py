"""Put draws, data and statistics together as the DataTree that ArviZ reads."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
import xarray as xr
from pymc.backends.arviz import find_constants

import bayeschoice
from bayeschoice.graphs.tape import value_of
from bayeschoice.model import Standing
from bayeschoice.sampling.draws import Draws
from bayeschoice.sampling.job import Run
from bayeschoice.trace import WARNING, sign_records


class Labeller:
    """Makes datasets with a model's dimensions, building each index once."""

    def __init__(self, model: pm.Model, chains: int, draws: int) -> None:
        self._model, self._sample_shape = model, (chains, draws)
        self._indexes: dict[tuple[str, int], xr.indexes.PandasIndex] = {}

    def dataset(self, arrays: Mapping[str, Any], sampled: bool = True) -> xr.Dataset:
        """Arrays lead with one axis of draws if ``sampled``. A DataArray keeps its own labels."""
        variables: dict[str, xr.Variable] = {}
        indexes: dict[Any, xr.indexes.PandasIndex] = {}
        for name, array in arrays.items():
            shape = array.shape[sampled:]
            if isinstance(array, xr.DataArray):
                named, labels, array = array.dims[sampled:], array.indexes, array.values
            else:
                named, labels = self._model.named_vars_to_dims.get(name, ()), self._model.coords
            dims = [
                dim or f"{name}_dim_{i}"
                for i, dim in enumerate([*named, *[None] * len(shape)][: len(shape)])
            ]
            if sampled:
                dims, shape = ["chain", "draw", *dims], (*self._sample_shape, *shape)
            variables[name] = xr.Variable(dims, array.reshape(shape))
            indexes |= {
                d: self._index(d, n, labels.get(d)) for d, n in zip(dims, shape, strict=True)
            }
        coords = {dim: index.create_variables()[dim] for dim, index in indexes.items()}
        return xr.Dataset(variables, xr.Coordinates(coords, indexes))

    def _index(self, dim: Any, length: int, labels: Any) -> xr.indexes.PandasIndex:
        if (dim, length) not in self._indexes:
            usable = labels is not None and len(labels) == length
            index = pd.Index(labels, tupleize_cols=False) if usable else pd.Index(np.arange(length))
            if pd.api.types.is_string_dtype(index.dtype):
                index = index.astype(object)
            self._indexes[dim, length] = xr.indexes.PandasIndex(index, dim)
        return self._indexes[dim, length]


def assemble(
    standing: Standing,
    run: Run,
    draws: Draws,
    chains: int,
    names: Sequence[str],
    log_likelihood: bool,
) -> xr.DataTree:
    model = draws.model
    labeller = Labeller(model, chains, draws.count // chains)
    posterior = labeller.dataset({name: draws[name] for name in names})
    posterior.attrs = {
        "method": run.method,
        "inference_library": "bayeschoice",
        "inference_library_version": bayeschoice.__version__,
        **run.attrs,
    }
    for dim, column in getattr(model, "label_columns", {}).items():
        if dim in posterior.coords:
            posterior.variables[dim].attrs["column"] = column
    if run.problems:
        posterior.attrs[WARNING] = f"sampling failed its checks: {'; '.join(run.problems)}"
    if standing.unchanged:
        standing.family.annotate(posterior)
        sign_records(posterior)

    observed = {x.name: value_of(model.rvs_to_values[x]).copy() for x in model.observed_RVs}
    groups = {
        "posterior": posterior,
        "sample_stats": labeller.dataset(run.stats),
        "observed_data": labeller.dataset(observed, sampled=False),
        "constant_data": labeller.dataset(find_constants(model), sampled=False),
    }
    for name, column in getattr(model, "observed_columns", {}).items():
        groups["observed_data"][name].attrs["column"] = column
    if log_likelihood:
        groups["log_likelihood"] = labeller.dataset(_pointwise(standing, draws))
    children = {name: xr.DataTree(group) for name, group in groups.items() if group.data_vars}
    return xr.DataTree(children=children)


def _pointwise(standing: Standing, draws: Draws) -> dict[str, Any]:
    model = draws.model
    own = (
        standing.family.log_likelihood(draws) if standing.reduction or standing.unchanged else None
    )
    return {
        variable.name: own[variable.name]
        if own and variable.name in own
        else draws.evaluate(pm.logp(variable, model.rvs_to_values[variable], warn_rvs=False))
        for variable in model.observed_RVs
    }
