import numpy as np
import pytest
from scipy import stats

import bayeschoice as bc
from bayeschoice.trace import read_tails
from models.series import moving_average, next_value
from tests.support import assert_quantile


def test_example_28():
    model = next_value.build()
    idata = bc.sample(model, draws=4000, random_seed=1)
    drawn = bc.forecast(model, idata, 1, random_seed=1)["predictions"]["x"]
    for level in (0.01, 0.1, 0.5, 0.75, 0.975):
        assert_quantile(drawn, level, stats.t(4, 0.45, 0.8089).ppf(level))
    assert_quantile(idata["posterior"]["rho"], 0.5, 0.5)
    assert read_tails(idata["posterior"]["rho"]).moments == 4


@pytest.mark.parametrize(
    ("th", "sigma", "expected"), [(0.5, 1, -7.3257), (2, 0.5, -7.3257), (-0.5, 1, -6.4561)]
)
def test_examples_31_and_32(th, sigma, expected):
    ours = moving_average.log_likelihood(moving_average.build(th, sigma))
    found = [ours, moving_average.state_space_log_likelihood(th, sigma)]
    np.testing.assert_allclose(found, expected, atol=5e-5)


def test_errors_from_a_zero_start_are_another_likelihood():
    """Zeros before an MA(2) pin its starting errors at 0, if there are enough of them."""
    series = np.append(np.zeros(60), moving_average.SERIES["x"])
    priors = {"mu": 0, "sigma": 1, "ma_pacf": [-0.5 / 1.3, 0.3]}
    model = bc.ma(moving_average.SERIES.reindex(range(66)).assign(x=series), "x", 2, priors=priors)
    terms = bc.sample(model, draws=1, chains=1, log_likelihood=True)["log_likelihood"]["x"]
    assert float(terms[0, 0, -6:].sum()) == pytest.approx(-7.2218, abs=5e-5)
