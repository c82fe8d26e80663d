import pickle

import numpy as np
import pandas as pd
import pymc as pm
import pytest
import xarray as xr
from scipy import signal, stats

import bayeschoice as bc
from bayeschoice.graphs.tape import Tape
from tests.series import oracles
from tests.series.oracles import Dense, frame
from tests.series.test_likelihood import random_case
from tests.support import assert_mean


def assert_normal(draws, mean, covariance):
    """Once whitened, the draws have mean 0 and unit covariance."""
    rows = np.asarray(draws).reshape(-1, len(mean))
    scores = np.linalg.solve(np.linalg.cholesky(covariance), (rows - mean).T)
    error = 1 / np.sqrt(len(rows))
    assert np.abs(scores.mean(axis=1)).max() < 4.5 * error
    departures = (np.cov(scores) - np.eye(len(mean))) / np.sqrt(1 + np.eye(len(mean)))
    assert np.abs(departures).max() < 5 * error


@pytest.mark.parametrize("seed", range(32))
def test_gaps_have_their_exact_posterior(seed):
    model, y, dense = random_case(seed)
    idata = bc.sample(model, random_seed=1)
    if not np.isnan(y).any():
        with pytest.raises(ValueError, match="has none"):
            bc.predict(model, idata)
        return
    drawn = bc.predict(model, idata, random_seed=1)["predictions"]["y"]
    assert drawn["time"].values.tolist() == np.flatnonzero(np.isnan(y)).tolist()
    assert_normal(drawn, *dense.gaps(y))


@pytest.mark.parametrize("gaps", [[], [0, 2, 20], [27, 29]])
@pytest.mark.parametrize(
    ("partials", "d", "D"),
    [
        ({"pacf": [0.6, -0.4]}, 0, 0),
        ({"pacf": [0.6], "seasonal_pacf": [0.5]}, 2, 0),
        ({"ma_pacf": [-0.97]}, 1, 0),
        ({"pacf": [0.5], "ma_pacf": [0.4], "seasonal_ma_pacf": [-0.9]}, 1, 1),
        ({}, 1, 0),
    ],
)
def test_forecasts_have_their_exact_distribution(partials, d, D, gaps):
    rng = np.random.default_rng(1)
    x, y = rng.standard_normal(36), np.append(rng.standard_normal(30).cumsum(), [np.nan] * 6)
    y[gaps] = np.nan
    values = {"mu": 0.4, "sigma": 1.3, "beta": [2.0], **partials}
    p, q, P, Q = (
        len(values.get(name, ()))
        for name in ("pacf", "ma_pacf", "seasonal_pacf", "seasonal_ma_pacf")
    )
    data = pd.DataFrame({"x": x, "y": y})
    model = bc.arma(data[:30], "y", p, q, d=d, seasonal=(P, D, Q, 4), covariates="x", priors=values)
    future = bc.forecast(model, bc.sample(model, random_seed=1), 6, data[30:], random_seed=2)
    level = 2 * (x - x[~np.isnan(y)].mean())
    mean, covariance = Dense.arima(values, 36, d, D, 4, level).gaps(y)
    assert_normal(future["predictions"]["y"], mean[-6:], covariance[-6:, -6:])


@pytest.mark.parametrize("rho", [[2.0], [0.5, 0.6]])
def test_gaps_and_forecasts_of_an_explosive_autoregression(rho):
    y = np.append(np.random.default_rng(2).standard_normal(120), [np.nan] * 3)
    y[[2, 50, 51, 110, 118]] = np.nan
    values = {"mu": 0.4, "sigma": 1.3, "rho": rho}
    model = bc.ar(frame(y[:120]), "y", len(rho), stationary=False, priors=values)
    idata = bc.sample(model, random_seed=1)
    mean, covariance = Dense.conditional(values, 123).gaps(y)
    filled = bc.predict(model, idata, random_seed=1)["predictions"]["y"]
    assert_normal(filled, mean[:5], covariance[:5, :5])
    future = bc.forecast(model, idata, 3, random_seed=1)["predictions"]["y"]
    assert_normal(future, mean[5:], covariance[5:, 5:])


@pytest.mark.parametrize(("gaps", "d"), [([], 0), ([], 2), ([1, 5], 2)])
def test_the_model_simulates_from_its_own_density(gaps, d):
    y = np.random.default_rng(3).standard_normal(10)
    y[gaps] = np.nan
    values = {"mu": 0.4, "sigma": 1.3, "pacf": [0.8], "ma_pacf": [0.5]}
    model = bc.arma(frame(y), "y", 1, 1, d=d, priors=values)
    tape, rng = Tape([], [model["y"]]), np.random.default_rng(1)
    given = list(model.coords.get("initial_time", ()))
    mean, covariance = Dense.arima(values, 10, d).gaps(
        np.where(np.isin(range(10), given), y, np.nan)
    )
    scored = ~np.isnan(np.delete(y, given))
    draws = [tape(rng=rng)[0] for _ in range(1000)]
    assert_normal(draws, mean[scored], covariance[scored][:, scored])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("orders", "options", "names"),
    [
        ((1, 1), {}, ("pacf", "ma_pacf")),
        ((0, 1), {"d": 1}, ("ma_pacf",)),
        ((1, 0), {"seasonal": (0, 1, 1, 4)}, ("pacf", "seasonal_ma_pacf")),
    ],
    ids=["stationary", "differenced", "seasonal"],
)
def test_intervals_cover_on_series_simulated_from_the_prior(orders, options, names):
    rng, count, ranks = np.random.default_rng(4), 200, []
    priors = {"mu": pm.Normal.dist(0, 1), "sigma": pm.Gamma.dist(4, 4)}
    summing = oracles.differencing(options.get("d", 0), "seasonal" in options, 4)
    for _ in range(count):
        ar, ma = oracles.polynomials({name: rng.uniform(-1, 1, 1) for name in names}, 4)
        shocks = rng.standard_normal(20 + len(ma))
        shocks[0] /= np.sqrt(1 - ar[1:] @ ar[1:])  # the stationary start of an AR(1)
        w = np.convolve(signal.lfilter([1], ar, shocks), ma, "valid")[:20]
        y = signal.lfilter([1], summing, rng.normal() + rng.gamma(4, 1 / 4) * w)
        model = bc.arma(frame(y[:15]), "y", *orders, priors=priors, **options)
        future = bc.forecast(model, bc.sample(model, random_seed=rng), 5, random_seed=rng)
        ranks.append((future["predictions"]["y"].values < y[15:]).mean(axis=(0, 1)))
    covered = np.mean(abs(np.array(ranks) - 0.5) < 0.45, axis=0)
    assert np.abs(covered - 0.9).max() < 3 * np.sqrt(0.9 * 0.1 / count)
    assert stats.kstest(np.array(ranks)[:, 0], "uniform").pvalue > 1e-3


def monthly():
    rng = np.random.default_rng(5)
    months = pd.date_range("2020-01-31", periods=43, freq="ME")
    data = pd.DataFrame({"month": months, "x": rng.standard_normal(43)})
    return data.assign(y=3 * data["x"] + oracles.simulate(43, rng, [1, -0.5]))


def test_forecasts_are_labelled_and_feed_the_decision_functions(tmp_path):
    data = monthly()
    model = bc.arma(data[:40], "y", 1, 0, time="month", covariates="x")
    idata = bc.sample(model, random_seed=1)
    future = bc.forecast(model, idata, 3, data[40:], random_seed=1)
    assert future["predictions"].indexes["time"].tolist() == data["month"][40:].tolist()
    table = bc.estimate(future, group="predictions")
    assert (abs(table["estimate"] - data["y"][40:].to_numpy()) < 4).all()
    assert bc.hpd(future, "y", group="predictions").index.unique().equals(table.index)

    idata.to_netcdf(tmp_path / "trace.nc")
    reopened, again = xr.load_datatree(tmp_path / "trace.nc"), pickle.loads(pickle.dumps(model))
    for rows in (data[::-1], data[40:][["x"]]):  # found by their dates, or taken in order
        xr.testing.assert_equal(bc.forecast(again, reopened, 3, rows, random_seed=1), future)
    for rows, message in (
        (None, r"pass data= with \['x'\].*2023-05-31"),
        (data[:42], "no row for time 2023-07-31"),
        (data[41:][["x"]], "2 rows, and 3 are needed"),
        (data[40:][["month"]], "no column 'x'"),
    ):
        with pytest.raises(ValueError, match=message):
            bc.forecast(model, idata, 3, rows)


def test_an_absent_row_is_a_gap_whose_covariates_predict_asks_for():
    data = monthly()
    blank = data.assign(y=data["y"].mask(data.index == 7))
    drawn = []
    for rows, extra in ((blank, None), (data.drop(index=7).sample(frac=1, random_state=1), data)):
        model = bc.arma(rows, "y", 1, 0, time="month", covariates="x")
        idata = bc.sample(model, random_seed=1)
        drawn.append(bc.predict(model, idata, extra, random_seed=1)["predictions"]["y"])
    xr.testing.assert_allclose(*drawn)
    with pytest.raises(ValueError, match=r"each gap.*2020-08-31"):
        bc.predict(model, idata)


def test_a_forecast_too_large_for_memory_is_refused():
    model = bc.ar(monthly(), "y", 1)
    idata = bc.sample(model, draws=6000, random_seed=1)
    with pytest.raises(ValueError, match="fewer draws"):
        bc.forecast(model, idata, 100_000)


def test_steps_and_lags_have_limits():
    model = bc.ar(monthly(), "y", 1)
    idata = bc.sample(model, random_seed=1)
    with pytest.raises(ValueError, match=r"steps.*100,?000"):
        bc.forecast(model, idata, 100_001)
    with pytest.raises(ValueError, match=r"lags.*10,?000"):
        bc.series.acf(model, idata, 10_001)
    with pytest.raises(ValueError, match="fewer draws"):
        bc.series.spectrum(model, idata, np.linspace(0, 0.5, 10**6))


def test_residuals_acf_and_spectrum():
    y = np.random.default_rng(6).standard_normal(30)
    values = {"mu": 0.2, "sigma": 1.5, "pacf": [0.6], "ma_pacf": [0.3], "seasonal_pacf": [-0.5]}
    model = bc.arma(frame(y), "y", 1, 1, d=1, seasonal=(1, 0, 0, 4), priors=values)
    idata, dense = bc.sample(model, draws=2, random_seed=1), Dense.arima(values, 30, 1, 0, 4)
    found = bc.series.residuals(model, idata)["posterior"]["residual"]
    np.testing.assert_allclose(found[3, 1], dense.whiten @ y - dense.target)
    gamma = oracles.autocovariances(*oracles.polynomials(values, 4), 400)
    found = bc.series.acf(model, idata, 12)["posterior"]["acf"]
    np.testing.assert_allclose(found[3, 1], gamma[:13] / gamma[0])
    found = bc.series.spectrum(model, idata)["posterior"]["spectrum"]
    waves = np.cos(2 * np.pi * np.outer(found["frequency"], np.arange(400)))
    np.testing.assert_allclose(found[3, 1], 1.5**2 * (2 * waves @ gamma - gamma[0]))
    with pytest.raises(ValueError, match="cycles per step"):
        bc.series.spectrum(model, idata, [12])


def test_acf_follows_each_draw():
    model = bc.ar(bc.datasets.load("lh"), "lh", 1)
    idata = bc.sample(model, random_seed=1)
    found = bc.series.acf(model, idata, 2)["posterior"]["acf"]
    np.testing.assert_allclose(found.sel(lag=2), idata["posterior"]["rho"][..., 0] ** 2)
    assert_mean(
        (bc.series.residuals(model, idata)["posterior"]["residual"] ** 2).mean("time"),
        47 / 48,
        0.004,
    )
