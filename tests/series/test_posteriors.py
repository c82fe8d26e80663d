import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import special

import bayeschoice as bc
from bayeschoice.sampling import importance
from bayeschoice.sampling.job import Job
from bayeschoice.sampling.progress import Progress
from tests.series import oracles
from tests.series.oracles import frame
from tests.support import assert_mean, assert_passed, assert_same_distribution, mean_and_error

ROWS = {
    "lh_ar1": ("lh", "lh", 1, 0),
    "lh_ma1": ("lh", "lh", 0, 1),
    "presidents_ar1": ("presidents", "approval", 1, 0),
    "lake_huron_ar2": ("lake_huron", "level", 2, 0),
    "lh_arma11": ("lh", "lh", 1, 1),
}


def reference_model(name, reference_data):
    source, column, p, q = ROWS[name]
    data = reference_data(source) if source == "presidents" else bc.datasets.load(source)
    priors = {"mu": pm.Flat.dist(), "sigma": bc.priors.reciprocal()}
    if q:
        return bc.arma(data, column, p, q, priors=priors)
    return bc.ar(data, column, p, priors=priors)


def assert_reference(posterior, row):
    for key, expected in row.items():
        name = {"ar": "rho", "ma": "theta"}.get(key[:2])
        draws = posterior[name][..., int(key[2]) - 1] if name else posterior[key]
        assert_mean(draws, expected["mean"])
        assert float(draws.mean()) == pytest.approx(expected["mean"], abs=0.15 * expected["sd"])
        assert float(draws.std()) == pytest.approx(expected["sd"], rel=0.15)
        for level in {"q05", "q50", "q95"} & set(expected):
            found = np.quantile(draws, int(level[1:]) / 100)
            assert found == pytest.approx(expected[level], abs=0.3 * expected["sd"])


@pytest.mark.parametrize("name", ROWS)
def test_reference_posteriors(name, references, reference_data):
    rows = references["arma_posterior"]["values"]
    assert set(rows) == set(ROWS)
    idata = bc.sample(reference_model(name, reference_data), random_seed=1)
    assert idata["posterior"].attrs["method"] == "importance"
    assert_reference(idata["posterior"], rows[name])


@pytest.mark.slow
@pytest.mark.parametrize("name", ["lh_ar1", "lake_huron_ar2"])
def test_reference_posteriors_by_plain_pymc(name, references, reference_data):
    model = reference_model(name, reference_data)
    idata = pm.sample(model=model, chains=4, cores=1, random_seed=1, progressbar=False)
    assert "diverging" in idata["sample_stats"]
    assert_reference(idata["posterior"], references["arma_posterior"]["values"][name])


def assert_matches_quadrature(y, p, q, method="auto"):
    nodes, log_weights = oracles.interval_nodes(160 if p and q else 2000)
    rho, theta = nodes[:, None] if p else np.zeros((1, 1)), nodes if q else np.zeros(1)
    heights, sigma, squared_mean = oracles.arma11_by_quadrature(y, rho, theta)
    mass = special.softmax(heights + (log_weights[:, None] if p else 0) + (log_weights if q else 0))
    idata = bc.sample(bc.arma(frame(y), "y", p, q), method=method, random_seed=1)
    posterior = idata["posterior"]
    assert posterior.attrs["method"] == ("importance" if method == "auto" else method)
    assert_mean(posterior["sigma"], (mass * sigma).sum())
    assert_mean((posterior["mu"] - y.mean()) ** 2, (mass * squared_mean).sum())
    for name, axis in [("rho", 1)] * p + [("theta", 0)] * q:
        draws, margin = posterior[name][..., 0], mass.sum(axis=axis)
        assert_mean(draws, margin @ nodes)
        for level in (0.03, 0.25, 0.5, 0.75, 0.97):
            cell = min(np.searchsorted(margin.cumsum(), level), len(nodes) - 2)
            assert_mean(draws < nodes[cell : cell + 2].mean(), margin[: cell + 1].sum(), 0.001)
    return idata


@pytest.mark.parametrize("seed", [1, 2])
def test_ar1_on_a_random_walk(seed):
    y = np.random.default_rng(seed).standard_normal(200).cumsum()
    assert_passed(assert_matches_quadrature(y, 1, 0))


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_arma11_on_white_noise(seed):
    assert_passed(assert_matches_quadrature(np.random.default_rng(seed).standard_normal(200), 1, 1))


def test_the_ensemble_sampler_on_the_ridge():
    y = np.random.default_rng(1).standard_normal(200)
    assert_passed(assert_matches_quadrature(y, 1, 1, "ensemble"))


@pytest.mark.slow
def test_an_arma_with_far_too_many_terms_passes_without_compiling():
    model = bc.arma(frame(np.random.default_rng(1).standard_normal(200)), "y", 3, 3)
    idata = bc.sample(model, random_seed=1)
    assert idata["posterior"].attrs["method"] in ("importance", "ensemble")
    assert_passed(idata)


@pytest.mark.parametrize("seed", [1, 2])
def test_ma1_on_over_differenced_data(seed):
    y = np.diff(np.random.default_rng(seed).standard_normal(200))
    assert_passed(assert_matches_quadrature(y, 0, 1))


@pytest.mark.parametrize("theta", [0.4, -0.8])
def test_arma11_near_a_unit_root(theta):
    y = oracles.simulate(200, np.random.default_rng(1), [1, -0.99], [1, theta])
    assert_passed(assert_matches_quadrature(y, 1, 1))


def test_white_noise_has_its_student_posterior():
    priors = {"mu": pm.Flat.dist(), "sigma": bc.priors.reciprocal()}
    idata = bc.sample(bc.ar(frame([1, 2, 4, 5, 8]), "y", 0, priors=priors), random_seed=1)
    assert set(idata["posterior"]) == {"mu", "sigma"}
    assert_mean(abs(idata["posterior"]["mu"] - 4) < 3.4004, 0.95)


def sunspots():
    return bc.ar(bc.datasets.load("sunspots_yearly"), "sunspots", 12)


def test_ar12_on_the_sunspots_needs_no_compiling():
    idata = bc.sample(sunspots(), random_seed=1)
    assert idata["posterior"].attrs["method"] == "importance"
    assert_passed(idata)


@pytest.mark.slow
def test_ar12_on_the_sunspots_agrees_with_a_long_nuts_run():
    """NUTS on a plain regression, weighted by the first values' density and the prior of rho."""
    y = bc.datasets.load("sunspots_yearly")["sunspots"].to_numpy()
    windows = np.lib.stride_tricks.sliding_window_view(y - y.mean(), 13)[:, ::-1].copy()
    with pm.Model():
        mean = pm.Flat("intercept") + windows[:, 1:] @ pm.Flat("rho", shape=12)
        pm.Normal("y", mean, pm.HalfNormal("sigma", 2.5 * y.std()), observed=windows[:, 0])
        long = pm.sample(15_000, chains=4, cores=1, random_seed=1, progressbar=False)["posterior"]
    intercept, sigma, rho = (long[name].values for name in ("intercept", "sigma", "rho"))
    slack = 1 - rho.sum(axis=-1)
    shift = intercept / slack
    log_weights = oracles.stationary_start(y[:12] - y.mean() - shift[..., None], sigma, rho)
    # In terms of the mean the regression has a funnel, so its prior and Jacobian are weights too.
    log_weights -= (shift / (10 * y.std())) ** 2 / 2 + np.log(np.abs(slack))
    weights = np.exp(log_weights - log_weights.max())[..., None]
    weights /= weights.mean()

    posterior = bc.sample(sunspots(), random_seed=1)["posterior"]
    ours = np.dstack([posterior["mu"] - y.mean(), posterior["sigma"], posterior["rho"]])
    theirs = np.dstack([shift, sigma, rho])
    for cut in np.quantile(ours, [0.05, 0.25, 0.5, 0.75, 0.95], axis=(0, 1)):
        share = (weights * (theirs < cut)).mean(axis=(0, 1))
        error = mean_and_error(weights * ((theirs < cut) - share))[1]
        assert error.max() < 0.015
        assert_mean(ours < cut, share, error)


@pytest.mark.parametrize("orders", [(3, 0), (0, 3), (2, 1)])
def test_sampling_on_coefficients_keeps_the_posterior(orders):
    """On a short series the prior, and so the Jacobian, matters."""
    model = bc.arma(frame(oracles.simulate(14, np.random.default_rng(1), [1, -0.5])), "y", *orders)
    ours = bc.sample(model, random_seed=1)["posterior"]
    plain = importance.run(Job(model, np.random.default_rng(2), Progress(False)))
    for variable in model.free_RVs:
        draws = ours[variable.name]
        assert_same_distribution(draws, plain.values[variable.name].reshape(draws.shape))


@pytest.mark.parametrize("d", [0, 1])
def test_regression_with_known_errors_is_the_conjugate_linear_model(d):
    rng = np.random.default_rng(2)
    x = np.column_stack([np.arange(50.0) + rng.standard_normal(50), rng.standard_normal(50)])
    y = x @ [0.3, -1] + oracles.simulate(50, rng, [1, -0.7])
    values = {"sigma": 1.0, "pacf": [0.7], "ma_pacf": [0.2]}
    priors = values | {"mu": pm.Normal.dist(0, 10), "beta": pm.Normal.dist(0, 0.5)}
    data = pd.DataFrame({"y": y, "a": x[:, 0], "b": x[:, 1]})
    model = bc.arma(data, "y", 1, 1, d=d, covariates="a + b", priors=priors)
    posterior = bc.sample(model, random_seed=1)["posterior"]
    whiten = oracles.Dense.arima(values | {"mu": 0.0}, 50, d).whiten
    design = whiten @ np.column_stack([np.arange(50.0) ** d, x - x.mean(axis=0)])
    covariance = np.linalg.inv(design.T @ design + np.diag([0.01, 4, 4]))
    mean = covariance @ design.T @ whiten @ y
    draws = np.concatenate([posterior["mu"].values[..., None], posterior["beta"]], axis=2)
    assert posterior["term"].values.tolist() == ["a", "b"]
    assert_mean(draws, mean)
    assert_mean((draws - mean) ** 2, np.diag(covariance))


def test_airline_model_agrees_with_statsmodels():
    from statsmodels.tsa.arima.model import ARIMA

    ma = np.convolve([1, -0.4], [1, *[0] * 11, -0.6])
    y = oracles.simulate(240, np.random.default_rng(3), oracles.differencing(1, 1, 12), ma)
    y[[30, 31, 100]] = np.nan
    model = bc.arma(frame(y), "y", 0, 1, d=1, seasonal=(0, 1, 1, 12), priors={"mu": 0})
    posterior = bc.sample(model, random_seed=1)["posterior"]
    fit = ARIMA(y - y[0], order=(0, 1, 1), seasonal_order=(0, 1, 1, 12)).fit()
    for name, estimate in zip(("theta", "seasonal_theta"), fit.params, strict=False):
        assert float(posterior[name].mean()) == pytest.approx(
            estimate, abs=float(posterior[name].std()) / 2
        )


def test_new_data_give_the_new_posterior():
    rng = np.random.default_rng(4)
    priors = {"mu": pm.Normal.dist(0, 3), "sigma": pm.HalfNormal.dist(3)}
    old, new = rng.standard_normal(30), oracles.simulate(45, rng, ma=[1, 0.7])
    model = bc.ma(frame(old), "y", 1, priors=priors)
    pm.set_data({"observed_values": new}, model, coords={"time": range(45)})
    changed = bc.sample(model, random_seed=1)["posterior"]
    fresh = bc.sample(bc.ma(frame(new), "y", 1, priors=priors), random_seed=2)["posterior"]
    for name in ("mu", "sigma", "theta"):
        assert_same_distribution(changed[name], fresh[name])


def test_evidence_compares_orders_down_to_white_noise():
    data = bc.datasets.load("lh")
    y, (nodes, log_weights) = data["lh"].to_numpy(), oracles.interval_nodes(400)
    log_prior = log_weights - special.logsumexp(log_weights)
    expected = {
        "noise": oracles.arma11_by_quadrature(y, np.zeros(1), 0)[0][0],
        "ar": special.logsumexp(oracles.arma11_by_quadrature(y, nodes, 0)[0] + log_prior),
        "ma": special.logsumexp(oracles.arma11_by_quadrature(y, 0, nodes)[0] + log_prior),
    }
    models = {"noise": bc.ar(data, "lh", 0), "ar": bc.ar(data, "lh", 1), "ma": bc.ma(data, "lh", 1)}
    table = bc.compare(models, random_seed=1)
    found = table["log_evidence"] - table.loc["noise", "log_evidence"]
    for name in ("ar", "ma"):
        allowed = 4.5 * np.hypot(*table.loc[["noise", name], "error"]) + 1e-4
        assert found[name] == pytest.approx(expected[name] - expected["noise"], abs=allowed)
    with pytest.raises(ValueError, match="given the first"):
        bc.compare(models | {"walk": bc.arma(data, "lh", 0, 0, d=1)})


def test_a_shift_of_1e9_leaves_a_differenced_series_with_gaps_alone():
    nile = bc.datasets.load("nile").drop(index=[1, 20, 21, 60])
    plain, shifted = (
        bc.sample(bc.arma(data, "flow", 0, 1, d=1, time="year"), random_seed=seed)["posterior"]
        for seed, data in enumerate([nile, nile.assign(flow=nile["flow"] + 1e9)])
    )
    for name in ("mu", "sigma", "theta"):
        assert_same_distribution(shifted[name], plain[name])
