"""The time-series factories."""

from collections.abc import Hashable, Mapping, Sequence

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt

from bayeschoice.data.columns import whole_number
from bayeschoice.data.time_axis import Frequency
from bayeschoice.families.series.family import TimeSeries
from bayeschoice.families.series.objective import named_prior
from bayeschoice.families.series.observations import Observations
from bayeschoice.families.series.process import Orders
from bayeschoice.families.series.recursions import GAP, GIVEN
from bayeschoice.families.series.variable import ArmaSeries, coefficients, joined
from bayeschoice.model import FactoryModel
from bayeschoice.priors import defaults
from bayeschoice.priors.declaration import Parameter, Priors, declare
from bayeschoice.priors.inspection import CORRELATION

MOST_LAGS, MOST_DIFFERENCES = 100, 3
#: The furthest lag, with seasonal terms and differences multiplied in.
MOST_REACH = 1100
#: A short stretch of a persistent series understates how far off its mean may lie, so the prior of
#: mu is this much wider than usual. Not so under the conditional likelihood, where widening it
#: piles the posterior up at a unit root.
_WANDER = 4


def ar(
    data: pd.DataFrame,
    y: Hashable,
    p: int,
    *,
    time: Hashable | None = None,
    stationary: bool = True,
    freq: Frequency = None,
    priors: Priors = None,
) -> pm.Model:
    """An autoregression of order p.

    ::

        y[t] - mu = sum_i rho[i] (y[t - i] - mu) + Normal(0, sigma)

    With m and s the series' mean and sd, the defaults are ``mu ~ Normal(m, 10 s)``,
    ``sigma ~ HalfNormal(2.5 s)`` and ``pacf ~ Uniform(-1, 1)``, from which ``rho`` follows.

    Parameters
    ----------
    data, y, time, freq
        As for `arma`.
    p
        The order, from 0 (white noise) to 100.
    stationary
        If True the likelihood is exact. If False it conditions on the first p values, there is no
        ``pacf``, and the defaults are ``rho ~ Normal(0, 1)`` and ``mu ~ Normal(m, 2.5 s)``.
    priors
        Besides distributions, ``pacf`` takes "uniform_coefficients" and "jeffreys"; the ``rho`` of
        an AR(1) that need not be stationary takes "jeffreys" and "berger_yang".

    Examples
    --------
    >>> import bayeschoice as bc
    >>> huron = bc.datasets.load("lake_huron")
    >>> model = bc.ar(huron, "level", p=2, time="year")
    >>> unit_root = bc.ar(huron, "level", p=1, stationary=False, priors={"rho": "berger_yang"})
    """
    if not isinstance(stationary, bool | np.bool_):
        raise ValueError(f"stationary must be True or False, not {stationary!r}.")
    orders = Orders(p=_order(p, "p"), stationary=bool(stationary or not p))
    return _build(Observations(data, y, orders, time, freq, None), y, priors)


def ma(
    data: pd.DataFrame,
    y: Hashable,
    q: int,
    *,
    time: Hashable | None = None,
    freq: Frequency = None,
    priors: Priors = None,
) -> pm.Model:
    """An invertible moving average of order q, with its exact likelihood.

    ::

        y[t] = mu + e[t] + sum_j theta[j] e[t - j],  e[t] ~ Normal(0, sigma)

    The signs are those of R and statsmodels; Robert's course writes ``-theta``. The arguments and
    the defaults are those of `arma`: ``theta`` follows from ``ma_pacf ~ Uniform(-1, 1)``.

    Examples
    --------
    >>> import bayeschoice as bc
    >>> model = bc.ma(bc.datasets.load("lh"), "lh", q=2)
    """
    return arma(data, y, 0, q, time=time, freq=freq, priors=priors)


def arma(
    data: pd.DataFrame,
    y: Hashable,
    p: int,
    q: int,
    *,
    d: int = 0,
    seasonal: tuple[int, int, int, int] | None = None,
    time: Hashable | None = None,
    covariates: str | Sequence[str] | None = None,
    freq: Frequency = None,
    priors: Priors = None,
) -> pm.Model:
    """A stationary and invertible ARMA(p, q), with its exact likelihood.

    With w the series less ``covariates @ beta``, after any differencing::

        w[t] - mu = sum_i rho[i] (w[t - i] - mu) + e[t] + sum_j theta[j] e[t - j]
        e[t] ~ Normal(0, sigma)

    The signs are those of R and statsmodels; Robert's course writes ``-theta``. With m and s the
    mean and sd of the differenced series, the defaults are ``mu ~ Normal(m, 10 s)``,
    ``sigma ~ HalfNormal(2.5 s)``, ``beta ~ Normal(0, 2.5 s / sd(x))`` and Uniform(-1, 1) on
    ``pacf`` and ``ma_pacf``, from which ``rho`` and ``theta`` follow.

    Parameters
    ----------
    data, y
        The series is column ``y``. A NaN and an absent time are both gaps, which `predict` draws.
    p, q
        The orders, from 0 to 100.
    d
        How often to difference. Then ``mu`` is the drift; ``priors={"mu": 0}`` removes it.
    seasonal
        ``(P, D, Q, s)``: multiplicative terms of period s, named ``seasonal_rho``,
        ``seasonal_theta``, ``seasonal_pacf`` and ``seasonal_ma_pacf``.
    time
        A column of dates, periods or numbers. By default a DatetimeIndex or a PeriodIndex, and
        under any other index the order of the rows.
    covariates
        A right-hand-side formula. `forecast` then needs their future values.
    freq
        The step of time: a number, or a pandas frequency such as "B" or "MS". By default the most
        common spacing.
    priors
        Priors by name. Partial autocorrelations also take "uniform_coefficients".

    Examples
    --------
    >>> import bayeschoice as bc
    >>> model = bc.arma(bc.datasets.load("nile"), "flow", p=0, q=1, d=1, time="year")
    >>> future = bc.forecast(model, bc.sample(model, random_seed=1), steps=2, random_seed=1)
    >>> list(bc.estimate(future, group="predictions").index)
    ['flow[1971]', 'flow[1972]']
    """
    orders = Orders(p=_order(p, "p"), q=_order(q, "q"), d=_order(d, "d", MOST_DIFFERENCES))
    if seasonal is not None:
        if not isinstance(seasonal, tuple | list) or len(seasonal) != 4:
            raise ValueError(
                f"seasonal must be (P, D, Q, s), such as (0, 1, 1, 12), not {seasonal!r}."
            )
        P, D, Q, s = seasonal
        orders = orders._replace(
            P=_order(P, "The seasonal P"),
            D=_order(D, "The seasonal D", MOST_DIFFERENCES),
            Q=_order(Q, "The seasonal Q"),
            s=whole_number(s, "The seasonal period s", least=2) if P or D or Q else 1,
        )
    if orders.state_size > MOST_REACH:
        raise ValueError(
            f"These orders reach back {orders.state_size:,} steps, over the limit of "
            f"{MOST_REACH:,}. Model a long season by sines and cosines among the covariates."
        )
    return _build(Observations(data, y, orders, time, freq, covariates), y, priors)


def _order(value: int, name: str, most: int = MOST_LAGS) -> int:
    return whole_number(value, name, least=0, most=most)


def _build(series: Observations, y: Hashable, priors: Priors) -> pm.Model:
    orders, steps, nothing = series.orders, series.steps, np.empty(0)
    with FactoryModel() as model:
        for block, size in orders.blocks.items():
            model.label(block.dimension, range(1, size + 1))
        model.label("time", series.axis.labels(np.flatnonzero(series.scored)))
        if series.terms:
            model.label("term", series.terms)
        declare(model, _with_names_resolved(priors, series), *_parameters(series))
        for block in orders.blocks if orders.stationary else ():
            found = coefficients(model[block.partials], block.sign)
            pm.Deterministic(block.coefficients, found, dims=block.dimension)

        given, covariates = nothing, np.empty((0, 0))
        if orders.given:
            model.label("initial_time", series.axis.labels(np.flatnonzero(steps == GIVEN)))
            given = pm.Data("initial_values", series.values[steps == GIVEN], dims="initial_time")
        if series.terms:
            rows = "observed_time" if orders.given else "time"
            if orders.given:
                model.label(rows, series.axis.labels(np.flatnonzero(steps != GAP)))
            covariates = pm.Data("covariates", series.covariates[steps != GAP], dims=(rows, "term"))
        observed = pm.Data("observed_values", series.values[series.scored], dims="time")
        _, variable = ArmaSeries()(
            model["mu"],
            model["sigma"],
            model["beta"] if series.terms else nothing,
            joined([model[name] for name in orders.free]),
            given,
            steps if (steps == GAP).any() else steps[:0],
            covariates,
            np.array(orders, np.int64),
            observed.shape[0],
            rng=pt.random.shared_rng(seed=None),
            return_next_rng=True,
        )
        name = model.observed_name(y)
        model.register_rv(variable, name, observed=observed, dims=("time",))
    return model.attach(TimeSeries(series, name, model.priors_in_force))


def _parameters(series: Observations) -> list[Parameter]:
    spread, per_unit = series.spreads[0], series.spreads[0] / series.spreads[1:]
    # A covariate that drifts can account for some of the series' drift.
    mean_spread = np.linalg.norm([spread, *(per_unit * series.means[1:])])
    mean_spread *= _WANDER if series.orders.stationary else 1
    found = [defaults.location("mu", series.means[0], mean_spread), defaults.scale("sigma", spread)]
    if series.terms:
        found.append(defaults.location("beta", 0, per_unit, ("term",)))
    if not series.orders.stationary:
        return [*found, Parameter("rho", lambda: pm.Normal.dist(0, 1), dims=("lag",))]
    return found + [
        Parameter(block.partials, lambda: pm.Uniform.dist(-1, 1), CORRELATION, (block.dimension,))
        for block in series.orders.blocks
    ]


def _with_names_resolved(priors: Priors, series: Observations) -> Priors:
    if not isinstance(priors, Mapping):
        return priors
    sizes = dict(zip(series.orders.free, series.orders.blocks.values(), strict=True))
    return {
        name: named_prior(choice, name, sizes[name], int(series.scored.sum()))
        if isinstance(choice, str) and name in sizes
        else choice
        for name, choice in priors.items()
    }
