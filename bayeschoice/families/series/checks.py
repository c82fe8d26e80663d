"""What to look at after fitting a series: its residuals, autocorrelations and spectrum.

Each function returns a DataTree with a ``posterior`` group, for ``estimate`` and ``hpd``.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
import pymc as pm
import xarray as xr
from numpy.typing import ArrayLike

from bayeschoice.blocks import blocks
from bayeschoice.data.columns import whole_number
from bayeschoice.families.series.family import TimeSeries, labelled, room
from bayeschoice.families.series.process import Process
from bayeschoice.model import standing_of
from bayeschoice.prediction import posterior_for
from bayeschoice.trace import LIGHT, WARNING, record_tails, sign_records

MOST_LAGS = 10_000
_FREQUENCIES = 200
#: Numbers of a result that are worked on together.
_AT_ONCE = 2**22


def residuals(model: pm.Model, idata: xr.DataTree) -> xr.DataTree:
    """The one-step prediction errors, each over its standard deviation, at every draw.

    If the model is right they are independent standard normals. The variable is ``residual``,
    over ``time``.

    Examples
    --------
    >>> import bayeschoice as bc
    >>> model = bc.ar(bc.datasets.load("lh"), "lh", p=1)
    >>> found = bc.series.residuals(model, bc.sample(model, random_seed=1))
    >>> len(bc.estimate(found))
    48
    """
    family, posterior = _fitted(model, idata)
    return _as_tree(family.residuals(posterior).rename("residual"), posterior)


def acf(model: pm.Model, idata: xr.DataTree, lags: int = 20) -> xr.DataTree:
    """The autocorrelations of the ARMA process at lags 0 to ``lags``, at every draw.

    They are those of the series after differencing, less its covariates. The variable is ``acf``,
    over ``lag``.

    Examples
    --------
    >>> import bayeschoice as bc
    >>> model = bc.ar(bc.datasets.load("lh"), "lh", p=1, priors={"pacf": 0.5})
    >>> found = bc.series.acf(model, bc.sample(model, random_seed=1), lags=2)
    >>> found["posterior"]["acf"][0, 0].values.round(2).tolist()
    [1.0, 0.5, 0.25]
    """
    lags = whole_number(lags, "lags", least=1, most=MOST_LAGS)

    def correlations(process: Process) -> np.ndarray:
        covariances = process.autocovariances(lags + 1)
        return covariances / covariances[0]

    found, posterior = _at_each_draw(model, idata, correlations, "lag", np.arange(lags + 1))
    record_tails(found, LIGHT)
    return _as_tree(found.rename("acf"), posterior)


def spectrum(
    model: pm.Model, idata: xr.DataTree, frequencies: ArrayLike | None = None
) -> xr.DataTree:
    """The spectral density of the ARMA process, at every draw.

    ::

        S(f) = sigma^2 |theta(z)|^2 / |rho(z)|^2,  z = exp(-2 pi i f)

    ``frequencies`` are in cycles per step: by default 200 of them, evenly up to 0.5. The integral
    of S from -0.5 to 0.5 is the variance. The variable is ``spectrum``, over ``frequency``.

    Examples
    --------
    >>> import bayeschoice as bc
    >>> model = bc.ar(bc.datasets.load("lynx"), "trappings", p=2)
    >>> found = bc.series.spectrum(model, bc.sample(model, random_seed=1))
    >>> median = found["posterior"]["spectrum"].median(("chain", "draw"))
    >>> 7 < 1 / float(median.idxmax()) < 11  # the period of the cycle, in years
    True
    """
    if frequencies is None:
        frequencies = np.arange(1, _FREQUENCIES + 1) / (2 * _FREQUENCIES)
    cycles = np.atleast_1d(np.asarray(frequencies, float))
    if cycles.ndim > 1 or not cycles.size or not np.all((cycles >= 0) & (cycles <= 0.5)):
        raise ValueError(
            "frequencies must be a list of numbers from 0 to 0.5, in cycles per step: a period of "
            "12 steps is 1 / 12."
        )
    density = partial(Process.spectrum, frequencies=cycles)
    found, posterior = _at_each_draw(model, idata, density, "frequency", cycles)
    found *= posterior["sigma"].to_numpy()[..., None] ** 2
    return _as_tree(found.rename("spectrum"), posterior)


def _fitted(model: pm.Model, idata: xr.DataTree) -> tuple[TimeSeries, xr.Dataset]:
    standing = standing_of(model)
    if not isinstance(standing.family, TimeSeries) or not standing.same_data:
        raise ValueError(
            "This needs a model from bc.ar, bc.ma or bc.arma, with the data that it was built on."
        )
    return standing.family, posterior_for(model, idata)


def _at_each_draw(
    model: pm.Model,
    idata: xr.DataTree,
    function: Callable[[Process], np.ndarray],
    dim: str,
    labels: np.ndarray,
) -> tuple[xr.DataArray, xr.Dataset]:
    """A function of the stationary process, with a row for each label; and the posterior."""
    family, posterior = _fitted(model, idata)
    orders = family.series.orders
    if not orders.stationary:
        raise ValueError(
            "Only a stationary process has autocorrelations and a spectrum: fit the model with "
            "stationary=True."
        )
    partials, found = family.partials(posterior), room(posterior, len(labels))
    for lanes in blocks(len(found), len(labels) + orders.state_size, _AT_ONCE):
        found[lanes] = function(Process.of(orders, partials[:, lanes])).T
    return labelled(posterior, found, dim, labels), posterior


def _as_tree(found: xr.DataArray, posterior: xr.Dataset) -> xr.DataTree:
    group = found.to_dataset().assign_coords(chain=posterior["chain"], draw=posterior["draw"])
    sign_records(group)
    if WARNING in posterior.attrs:
        group.attrs[WARNING] = posterior.attrs[WARNING]
    return xr.DataTree.from_dict({"posterior": group})
