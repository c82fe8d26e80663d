import numpy as np
import pandas as pd
import pymc as pm
import pytensor
import pytest
from scipy import linalg, stats

import bayeschoice as bc
from bayeschoice.graphs.tape import Tape
from bayeschoice.model import standing_of
from bayeschoice.sampling.target import Target
from tests.series import oracles
from tests.series.oracles import Dense, frame, pointwise

TS = np.array([0.5, 1, 0.2, -0.4, 0.3, 0.9])
MLE_ROWS = [
    "lh_ar1",
    "lh_ar3",
    "lh_arma11",
    "lh_ma1",
    "lh_ma2",
    "lake_huron_ar2",
    "lake_huron_arma11",
    "presidents_ar1",
    "presidents_ar3",
    "lynx_ar2",
    "nile_arma11",
    "nile_diff_ma1",
    "sunspots_ar2",
    "sunspots_ar9",
]


def reduced(model):
    """The reduction's log likelihood, for a model whose parameters are all fixed."""
    return Target(model, standing_of(model).reduction).log_density(np.empty((1, 0)))[0]


def at_the_mle(row, reference_data):
    name, column = row["file"].removesuffix(".csv"), row["series"]
    data = reference_data(name) if name == "presidents" else bc.datasets.load(name)
    d = int(column == "diff(flow)")
    y = np.log10(data["trappings"]) if name == "lynx" else data["flow" if d else column]
    priors = {"mu": row["mean"], "sigma2": row["sigma2"]}
    if row["p"]:
        priors["pacf"] = row["pacf"]
    if row["q"]:
        priors["ma_pacf"] = [-each for each in oracles.to_partials(-np.array(row["ma"]))]
    return bc.arma(frame(y), "y", row["p"], row["q"], d=d, priors=priors)


@pytest.mark.parametrize("name", MLE_ROWS)
def test_likelihood_and_forecasts_match_r(name, references, reference_data):
    rows = references["arma_mle"]["values"]
    assert set(rows) == set(MLE_ROWS)
    row = rows[name]
    model = at_the_mle(row, reference_data)
    assert reduced(model) == pytest.approx(row["loglik"], abs=1e-5)
    assert float(pointwise(model).sum()) == pytest.approx(row["loglik"], abs=1e-5)
    idata = bc.sample(model, random_seed=1)
    for variable, key in (("rho", "ar"), ("theta", "ma")):
        if row[key]:
            np.testing.assert_allclose(idata["posterior"][variable][0, 0], row[key], atol=1e-7)
    drawn = bc.forecast(model, idata, 3, random_seed=1)["predictions"]["y"].values.reshape(-1, 3)
    if name == "nile_diff_ma1":
        drawn = np.diff(drawn, prepend=bc.datasets.load("nile")["flow"].iloc[-1])
    scores = (drawn - row["forecast_mean"]) / row["forecast_se"]
    assert np.abs(scores.mean(axis=0)).max() < 4.5 / np.sqrt(4000)
    assert np.abs(scores.std(axis=0) - 1).max() < 4.5 / np.sqrt(8000)


def random_case(seed, count=60):
    """A model with fixed parameters, its series, and the dense form of its distribution."""
    rng = np.random.default_rng(seed)
    p, q, d, terms = rng.integers([4, 4, 3, 3]) * [1, seed % 3 > 0, seed % 2, 1]
    P, D, Q = rng.integers([3, 2, 2]) * (seed % 4 > 1) * np.array([1, 1, seed % 3 > 0])
    s, names = int(rng.integers(2, 6)), ("pacf", "ma_pacf", "seasonal_pacf", "seasonal_ma_pacf")
    values = {"mu": rng.normal(), "sigma": rng.uniform(0.5, 2)}
    values |= {k: rng.uniform(-0.8, 0.8, n) for k, n in zip(names, (p, q, P, Q), strict=True) if n}
    y, x = 3 * rng.standard_normal(count), rng.standard_normal((count, terms))
    y[rng.random(count) < rng.choice([0, 0, 0.1, 0.3])] = np.nan
    level = 0.0
    if terms:
        values["beta"] = rng.standard_normal(terms)
        level = (x - x[~np.isnan(y)].mean(axis=0)) @ values["beta"]
    data = pd.DataFrame(x).add_prefix("x")
    options = {"d": d, "seasonal": (P, D, Q, s), "covariates": list(data) or None}
    model = bc.arma(data.assign(y=y), "y", p, q, priors=values, **options)
    return model, y, Dense.arima(values, count, d, D, s, level)


@pytest.mark.parametrize("seed", range(48))
def test_likelihood_matches_a_dense_normal(seed):
    model, y, dense = random_case(seed, 60 if seed < 40 else 400)
    expected = dense.log_likelihood(y, model.coords.get("initial_time", ()))
    assert float(pointwise(model).sum()) == pytest.approx(expected, rel=1e-7)
    assert reduced(model) == pytest.approx(expected, rel=1e-7)


@pytest.mark.parametrize("gaps", [[], [7, 8, 30, 39]])
@pytest.mark.parametrize("rho", [[1.0], [1.2], [0.3, -1.4, 0.5]])
def test_conditional_likelihood_matches_a_dense_normal(rho, gaps):
    y = np.random.default_rng(1).standard_normal(40)
    y[gaps] = np.nan
    values = {"mu": 0.3, "sigma": 1.5, "rho": rho}
    model = bc.ar(frame(y), "y", len(rho), stationary=False, priors=values)
    expected = Dense.conditional(values, 40).log_likelihood(y, range(len(rho)))
    assert float(pointwise(model).sum()) == pytest.approx(expected, rel=1e-9)
    assert reduced(model) == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("gaps", [[], [0, 3, 700, 701, 1400]])
@pytest.mark.parametrize("theta", [0.5, -0.999])
def test_a_batch_agrees_with_a_dense_normal_after_the_gain_settles(theta, gaps):
    y = oracles.simulate(1500, np.random.default_rng(2), [1, -0.6], [1, theta])
    y[gaps] = np.nan
    values = {"mu": 0.1, "sigma": 1.1, "pacf": [0.6], "ma_pacf": [theta]}
    priors = {"mu": 0.1, "sigma": 1.1, "pacf": 0.6}
    model = bc.arma(frame(y), "y", 1, 1, priors=priors)
    target = Target(model, standing_of(model).reduction, jacobian=False)
    found = target.log_density(np.full((300, 1), 2 * np.arctanh(theta))) + np.log(2)
    np.testing.assert_allclose(found, Dense.arima(values, 1500).log_likelihood(y), rtol=1e-9)


def test_pointwise_terms_are_one_step_ahead():
    y = np.random.default_rng(3).standard_normal(12)
    y[4] = np.nan
    values = {"mu": 0.2, "sigma": 0.7, "pacf": [0.5], "ma_pacf": [0.4, -0.3]}
    terms = pointwise(bc.arma(frame(y), "y", 1, 2, d=1, priors=values))
    assert terms["time"].values.tolist() == [1, 2, 3, *range(5, 12)]
    for end in (3, 6, 12):
        expected = Dense.arima(values, end, d=1).log_likelihood(y[:end], [0])
        assert float(terms.sel(time=slice(end - 1)).sum()) == pytest.approx(expected)


@pytest.mark.parametrize("whole", [True, False], ids=["full", "reduced"])
@pytest.mark.parametrize(
    ("gaps", "orders", "options"),
    [
        ([], (3, 0), {}),
        ([], (1, 2), {"covariates": "x"}),
        ([], (1, 0), {"seasonal": (1, 1, 0, 3)}),
        ([1, 9, 10], (1, 1), {"d": 1, "seasonal": (1, 1, 1, 3), "covariates": "x"}),
    ],
)
@pytest.mark.parametrize("length", [40, 400])  # the longer lets the filter's gains settle
def test_gradient_matches_finite_differences(gaps, orders, options, whole, length):
    rng = np.random.default_rng(4)
    data = pd.DataFrame(rng.standard_normal((length, 2)), columns=["x", "y"])
    data.loc[gaps, "y"] = np.nan
    model = bc.arma(data, "y", *orders, **options)
    target = Target(model, None if whole else standing_of(model).reduction)
    graph, point = target.graph, 0.5 * rng.standard_normal(target.size)
    density = pm.pytensorf.rewrite_pregrad(graph.log_density)
    tape = Tape([*graph.inputs, *graph.data], pytensor.grad(density, graph.inputs))
    blocks = [block[0, ...] for block in target.split(point[None])]
    gradient = np.concatenate([np.ravel(each) for each in tape(*blocks, *target.data)])
    steps = 1e-5 * np.eye(target.size)
    expected = (target.log_density(point + steps) - target.log_density(point - steps)) / 2e-5
    np.testing.assert_allclose(gradient, expected, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize(("orders", "gaps"), [((3, 0), []), ((2, 2), []), ((2, 2), [5, 6])])
def test_extreme_points_never_beat_the_mode(orders, gaps):
    rng = np.random.default_rng(5)
    y = rng.standard_normal(50).cumsum()
    y[gaps] = np.nan
    model = bc.arma(frame(y), "y", *orders)
    top = float(bc.sample(bc.ar(frame(y), "y", 1), random_seed=1)["sample_stats"]["lp"].max())
    target = Target(model, standing_of(model).reduction)
    points = rng.standard_normal((4000, target.size)) * rng.choice([3, 30, 300], (4000, 1))
    assert target.log_density(points).max() < top + 5


def test_course_values_of_an_ar1():
    fixed = {"mu": 0, "sigma": 1}
    given_first = bc.ar(frame(TS), "y", 1, stationary=False, priors=fixed | {"rho": 0.5})
    assert float(pointwise(given_first).sum()) == pytest.approx(-5.4522, abs=5e-5)
    exact = bc.ar(frame(TS), "y", 1, priors=fixed | {"pacf": 0.5})
    assert float(pointwise(exact).sum()) == pytest.approx(-6.6087, abs=5e-5)


def test_course_values_of_durbin_levinson():
    model = bc.ar(frame(TS), "y", 3, priors={"mu": 0, "sigma": 1, "pacf": [0.5, -0.3, 0.2]})
    idata = bc.sample(model, draws=1, chains=1)
    np.testing.assert_allclose(idata["posterior"]["rho"][0, 0], [0.71, -0.43, 0.2])
    first = float(bc.series.residuals(model, idata)["posterior"]["residual"][0, 0, 0])
    assert (TS[0] / first) ** 2 == pytest.approx(1.5263, abs=5e-5)


def test_course_values_of_an_ma2():
    # The course's (0.5, -0.3) is theta = (-0.5, 0.3).
    model = bc.ma(frame(TS), "y", 2, priors={"mu": 0, "sigma": 1, "ma_pacf": [-0.5 / 1.3, 0.3]})
    idata = bc.sample(model, draws=1, chains=1)
    np.testing.assert_allclose(idata["posterior"]["theta"][0, 0], [-0.5, 0.3])
    gamma = 1.34 * bc.series.acf(model, idata, 5)["posterior"]["acf"].values[0, 0]
    np.testing.assert_allclose(gamma, [1.34, -0.65, 0.3, 0, 0, 0], atol=1e-12)
    assert float(pointwise(model).sum()) == pytest.approx(-7.3362, abs=5e-5)
    dense = stats.multivariate_normal(cov=linalg.toeplitz(gamma))
    assert dense.logpdf(TS) == pytest.approx(-7.3362, abs=5e-5)
