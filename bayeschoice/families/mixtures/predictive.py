"""What a fitted mixture says about new values: their density, their component, and draws."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import pymc as pm
import xarray as xr
from numpy.typing import ArrayLike

from bayeschoice.blocks import blocks
from bayeschoice.data import columns
from bayeschoice.decisions.arguments import require_probability
from bayeschoice.families.mixtures.access import mixture_of
from bayeschoice.families.mixtures.components import Components
from bayeschoice.families.mixtures.labels import observed_values, read_components
from bayeschoice.labels import SAMPLE_DIMS
from bayeschoice.limits import refuse_huge
from bayeschoice.prediction import posterior_for

if TYPE_CHECKING:
    from bayeschoice.families.mixtures.family import NormalMixture

MOST_POINTS = 100_000
_GRID_POINTS, _GRID_MARGIN = 400, 0.15
#: Averages for many rows use fewer draws: about this many pairs of a row and a draw.
_PAIRS, _LEAST_DRAWS = 4e7, 200


def density(idata: xr.DataTree, at: ArrayLike | None = None, prob: float = 0.95) -> pd.DataFrame:
    """The predictive density of a normal mixture, with a pointwise credible band.

    It does not depend on the labels, so it is sound even where components are not identified.

    Parameters
    ----------
    idata
        A trace with ``weights``, ``mu`` and ``sigma``.
    at
        At most 100,000 points; by default an even grid over the data and a margin.
    prob
        The mass of the equal-tailed band.

    Returns
    -------
    DataFrame
        Indexed by point: the posterior mean ``density``, and the band's ``lower`` and ``upper``.

    Examples
    --------
    >>> import bayeschoice as bc
    >>> model = bc.normal_mixture(bc.datasets.load("faithful"), "waiting", k=2)
    >>> density(bc.sample(model, random_seed=1), at=[80])["density"].round(2).tolist()
    [0.04]
    """
    require_probability(prob)
    _, components = read_components(idata)
    if at is None:
        y = observed_values(idata)
        margin = _GRID_MARGIN * np.ptp(y)
        at = np.linspace(y.min() - margin, y.max() + margin, _GRID_POINTS)
    points = columns.numbers(columns.as_frame(pd.DataFrame({"at": np.ravel(at)})), "at")
    if len(points) > MOST_POINTS:
        raise ValueError(
            f"at has {len(points):,} points, over the limit of {MOST_POINTS:,}: evaluate the "
            "density on a grid, and interpolate."
        )
    table = np.empty((len(points), 3))
    for part in blocks(len(points), components.draws // 16):
        heights = np.exp(components.log_density(points[part]))
        table[part, 0] = heights.mean(axis=0)
        table[part, 1:] = np.quantile(heights, [(1 - prob) / 2, (1 + prob) / 2], axis=0).T
    return pd.DataFrame(table, pd.Index(points, name="at"), ["density", "lower", "upper"])


def membership(
    model: pm.Model, idata: xr.DataTree, data: pd.DataFrame | None = None
) -> pd.DataFrame:
    """The posterior probability that each row belongs to each component.

    Parameters
    ----------
    model, idata
        A model from `normal_mixture`, and its trace with the labels resolved.
    data
        New rows, with the model's column. By default the rows that were fitted. Beyond 10,000
        distinct values the average is over evenly spaced draws, at least 200.

    Returns
    -------
    DataFrame
        On the rows' index, with a column for each component.

    Examples
    --------
    >>> import bayeschoice as bc, pandas as pd
    >>> model = bc.normal_mixture(bc.datasets.load("faithful"), "waiting", k=2)
    >>> new = pd.DataFrame({"waiting": [50, 85]})
    >>> membership(model, bc.sample(model, random_seed=1), new).round(2).values.tolist()
    [[1.0, 0.0], [0.0, 1.0]]
    """
    family = mixture_of(model)
    components = Components.of(posterior_for(model, idata))
    if data is None:
        y, index = model["observed_values"].get_value(), family.index
    else:
        frame = columns.as_frame(data)
        y, index = columns.numbers(frame, family.column), frame.index
    distinct, places = np.unique(y, return_inverse=True)
    components = affordable(components, len(distinct))
    table = np.empty((len(distinct), family.k))
    for part in blocks(len(distinct), components.draws):
        table[part] = components.densities(distinct[part])[0].mean(axis=1).T
    return pd.DataFrame(table[places], index, pd.RangeIndex(family.k, name="component"))


def affordable(components: Components, rows: int) -> Components:
    return components.thinned(max(_LEAST_DRAWS, int(_PAIRS / rows)))


def new_observations(
    family: "NormalMixture",
    posterior: xr.Dataset,
    data: pd.DataFrame | None,
    rng: np.random.Generator,
) -> xr.Dataset:
    """One new value for each draw and row, and the memberships of any values that the rows hold."""
    components = Components.of(posterior)
    shape = posterior["mu"].shape[:2]
    rows = 1 if data is None else len(data)
    known = data is not None and family.column in [*data.columns, *data.index.names]
    refuse_huge(
        components.draws * rows * (1 + known * family.k),
        f"Predictions for {rows:,} rows",
        "Pass fewer rows or draws, or use bc.mixtures.membership for the mean probabilities.",
    )
    drawn = np.empty((components.draws, rows))
    for part in blocks(components.draws, rows):
        weights, mu, sigma = components.take(part)
        levels = rng.random((len(mu), rows, 1))
        owners = (weights.cumsum(axis=1)[:, None, :-1] < levels).sum(axis=2)
        drawn[part] = rng.normal(*(np.take_along_axis(x, owners, 1) for x in (mu, sigma)))
    if data is None:
        return xr.Dataset({family.observed: (SAMPLE_DIMS, drawn.reshape(shape))})
    result = xr.Dataset(
        {family.observed: ((*SAMPLE_DIMS, "row"), drawn.reshape(*shape, rows))},
        {"row": columns.row_labels(data).to_numpy()},
    )
    if known:
        shares = components.densities(columns.numbers(data, family.column))[0].transpose(1, 2, 0)
        name = "membership" + "_probability" * (family.observed == "membership")
        result[name] = (*SAMPLE_DIMS, "row", "component"), shares.reshape(*shape, rows, -1)
        result = result.assign_coords(component=np.arange(family.k))
    return result
