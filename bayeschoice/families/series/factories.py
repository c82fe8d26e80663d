"""The time-series factories."""

from collections.abc import Hashable

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt

from bayeschoice.data import columns
from bayeschoice.families.series.autoregression import Autoregression, StationarySeries
from bayeschoice.families.series.durbin_levinson import coefficients
from bayeschoice.model import FactoryModel
from bayeschoice.priors import defaults
from bayeschoice.priors.declaration import Parameter, Priors, declare
from bayeschoice.priors.inspection import CORRELATION

MOST_LAGS = 100


def ar(data: pd.DataFrame, y: Hashable, p: int, *, priors: Priors = None) -> pm.Model:
    """A stationary autoregression of order p, with its exact likelihood.

    ::

        y[t] - mu = sum_i rho[i] (y[t - i] - mu) + Normal(0, sigma)

    With m and s the series' mean and sd, the defaults are ``mu ~ Normal(m, 2.5 s)``,
    ``sigma ~ HalfNormal(2.5 s)`` and ``pacf ~ Uniform(-1, 1)``, from which ``rho`` follows.

    Examples
    --------
    >>> import bayeschoice as bc
    >>> model = bc.ar(bc.datasets.load("lake_huron"), "level", p=2)
    """
    frame = columns.as_frame(data)
    series = columns.numbers(frame, y)
    p = columns.whole_number(p, "p", least=1, most=MOST_LAGS)
    if len(series) < p + 2:
        raise ValueError(
            f"Column {y!r} has {len(series)} rows, and p={p} needs at least {p + 2}: lower p, or "
            "give a longer series."
        )
    if np.all(series == series[0]):
        raise ValueError(f"Column {y!r} is {series[0]:g} in every row: give a series that varies.")

    with FactoryModel() as model:
        model.label("lag", range(1, p + 1))
        model.label("time", pd.RangeIndex(len(series)))
        mu, sigma, pacf = declare(
            model,
            priors,
            defaults.location("mu", series.mean(), series.std()),
            defaults.scale("sigma", series.std()),
            Parameter("pacf", lambda: pm.Uniform.dist(-1, 1), CORRELATION, ("lag",)),
        )
        pm.Deterministic("rho", coefficients(pacf), dims="lag")
        observed = pm.Data("observed_values", series, dims="time")
        name = model.observed_name(y)
        _, variable = StationarySeries()(
            mu,
            sigma,
            pacf,
            observed.shape[0],
            rng=pt.random.shared_rng(seed=None),
            return_next_rng=True,
        )
        model.register_rv(variable, name, observed=observed, dims=("time",))
    return model.attach(Autoregression(series, p, name, model.priors_in_force))
