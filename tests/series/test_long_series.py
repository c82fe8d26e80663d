"""Long series, of which the likelihood, forecasts and gaps read only a part."""

import numpy as np
import pytest
from scipy import signal

import bayeschoice as bc
from bayeschoice.families.series.abridged import Abridged
from bayeschoice.families.series.kalman import Filter, filter_for
from bayeschoice.families.series.memory import by_memory, memories
from bayeschoice.families.series.observations import Observations
from bayeschoice.families.series.process import BLOCKS, Orders
from tests.series import oracles
from tests.series.oracles import Dense, frame
from tests.series.test_forecasts import assert_normal
from tests.series.test_likelihood import reduced


@pytest.fixture
def filtered(monkeypatch):
    """The length of each series that the filter is asked for, once for each lane."""
    lengths, moments = [], Filter.moments

    def recorded(self, partials, columns):
        lengths.extend([len(columns)] * partials.shape[1])
        return moments(self, partials, columns)

    monkeypatch.setattr(Filter, "moments", recorded)
    return lengths


def fixed_model(partials, d, D, gaps, future=0):
    rng, count = np.random.default_rng(1), 1000
    values = {"mu": 0.04, "sigma": 1.3, "beta": [2.0], **partials}
    x = rng.standard_normal(count + future)
    y = 2 * x + signal.lfilter([1], oracles.differencing(d, D, 3), rng.standard_normal(len(x)))
    y[gaps], y[count:] = np.nan, np.nan
    p, q, P, Q = (len(values.get(block.partials, ())) for block in BLOCKS)
    data, options = frame(y).assign(x=x), {"d": d, "seasonal": (P, D, Q, 3), "covariates": "x"}
    model = bc.arma(data[:count], "y", p, q, priors=values, **options)
    return model, data, Dense.arima(values, len(y), d, D, 3, 2 * (x - x[~np.isnan(y)].mean()))


CASES = pytest.mark.parametrize(
    ("partials", "d", "D", "gaps"),
    [
        ({"pacf": [0.9, -0.4], "ma_pacf": [0.4, -0.2]}, 0, 0, []),
        ({"pacf": [0.6, -0.4]}, 0, 0, [0, 300, 301, 303, 650, 998]),
        ({"pacf": [0.5], "ma_pacf": [-0.3]}, 1, 0, [1, 500, 501, 990]),
        ({"pacf": [0.6], "seasonal_pacf": [0.5]}, 1, 1, [2, 5, 400, 402, 800]),
        ({"seasonal_ma_pacf": [-0.1]}, 0, 1, [600]),
    ],
)


@CASES
def test_the_likelihood_matches_a_dense_normal(partials, d, D, gaps, filtered):
    model, data, dense = fixed_model(partials, d, D, gaps)
    expected = dense.log_likelihood(data["y"].to_numpy(), model.coords.get("initial_time", ()))
    assert reduced(model) == pytest.approx(expected, abs=1e-7)
    assert max(filtered) <= 333


@CASES
def test_forecasts_and_gaps_have_their_exact_distribution(partials, d, D, gaps):
    model, data, dense = fixed_model(partials, d, D, gaps, future=4)
    idata, (mean, covariance) = bc.sample(model, random_seed=1), dense.gaps(data["y"].to_numpy())
    future = bc.forecast(model, idata, 4, data[-4:], random_seed=1)["predictions"]["y"]
    assert_normal(future, mean[-4:], covariance[-4:, -4:])
    if gaps:
        filled = bc.predict(model, idata, random_seed=1)["predictions"]["y"]
        assert_normal(filled, mean[:-4], covariance[:-4, :-4])


def test_draws_with_different_memories_keep_their_own_forecasts_and_gaps():
    y = oracles.simulate(700, np.random.default_rng(2), ma=[1, -0.9])
    y[[350, 699]] = np.nan
    model = bc.ma(frame(y[:-1]), "y", 1, priors={"mu": 0, "sigma": 1})
    idata, thetas = bc.sample(model, random_seed=1), [-0.999, 0.2, -0.85, 0.5]
    idata["posterior"]["ma_pacf"].values[:] = np.reshape(thetas, (4, 1, 1))
    filled = bc.predict(model, idata, random_seed=1)["predictions"]["y"]
    future = bc.forecast(model, idata, 1, random_seed=1)["predictions"]["y"]
    for chain, theta in enumerate(thetas):
        mean, covariance = Dense.arima({"mu": 0, "sigma": 1, "ma_pacf": [theta]}, 700).gaps(y)
        assert_normal(filled[chain], mean[:1], covariance[:1, :1])
        assert_normal(future[chain], mean[1:], covariance[1:, 1:])


def both_moments(y, orders, partials):
    series = Observations(frame(y), "y", orders, None, None, None)
    columns = series.centred_columns()
    short = Abridged.of(orders, columns, series.steps).moments(orders, partials)
    return short, filter_for(orders, series.steps).moments(partials, columns)


@pytest.mark.parametrize("gaps", [[], [0, 4000, 4001, 9000]])
@pytest.mark.parametrize("orders", [Orders(2, 2), Orders(0, 1, 1, 1, d=1, s=4), Orders(3)])
def test_any_lane_agrees_with_the_whole_filter(orders, gaps, filtered):
    rng = np.random.default_rng(3)
    y = oracles.simulate(12_000, rng, [1, -0.9], [1, 0.4])
    y[gaps] = np.nan
    partials = np.tanh(1.5 * rng.standard_normal((sum(orders[:4]), 100)))
    (gram, log_determinant), expected = both_moments(y, orders, partials)
    np.testing.assert_allclose(gram[0, 0], expected[0][0, 0], rtol=1e-6 / len(y))
    sizes = np.sqrt(expected[0].diagonal().T)
    np.testing.assert_allclose((gram - expected[0]) / sizes / sizes[:, None], 0, atol=1e-7)
    np.testing.assert_allclose(log_determinant, expected[1], rtol=0, atol=1e-5)
    assert np.count_nonzero(np.array(filtered) < len(y)) > 10


def test_the_slopes_agree_with_the_whole_filter(filtered):
    y = oracles.simulate(3000, np.random.default_rng(4), [1, -0.7], [1, 0.4])
    partials = np.array([[0.6], [0.3]]) + 1e-40j * np.eye(2)
    for found, expected in zip(*both_moments(y, Orders(1, 1), partials), strict=True):
        np.testing.assert_allclose(found.imag / 1e-40, expected.imag / 1e-40, atol=1e-6)
    assert filtered[0] < 200


def test_a_lane_whose_sums_would_cancel_is_filtered_in_full(filtered):
    y = 1e6 * np.sin(np.arange(5000)) + np.random.default_rng(5).standard_normal(5000)
    partials = np.array([[np.cos(1), 0.1], [-1 + 1e-9, 0.1], [0.1, 0.1]])
    found, expected = both_moments(y, Orders(2, 1), partials)
    assert filtered[:3] == [64, 64, 5000]
    np.testing.assert_allclose(found[0][0, 0], expected[0][0, 0], rtol=1e-10)


def test_a_memory_leaves_out_no_more_than_rounding():
    orders, rng = Orders(2, 3), np.random.default_rng(6)
    partials, lengths = rng.uniform(-1, 1, (5, 200)), memories(orders, 2000)
    *groups, others = by_memory(orders, partials, lengths)
    assert sorted(np.concatenate([*groups, others])) == list(range(200))
    assert 0 < len(others) < 100
    for length, lanes in zip(lengths, groups, strict=True):
        for own in partials.T[lanes]:
            ar, ma = oracles.polynomials({"pacf": own[:2], "ma_pacf": own[2:]})
            dropped = signal.lfilter(ar, ma, np.eye(1, 4096)[0])[length + 1 :]
            change = np.fft.rfft(dropped, 4096) * np.fft.rfft(ma, 4096) / np.fft.rfft(ar, 4096)
            assert np.abs(change).max() < np.finfo(float).eps
