import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import bayeschoice as bc

NORMAL_METHODS = ["james-stein", "james-stein-plain", "marginal-likelihood", "morris"]


@pytest.fixture
def uneven():
    rng = np.random.default_rng(3)
    se, x = rng.uniform(0.3, 3, 25), rng.normal(size=25)
    y = rng.normal(2 + x, np.hypot(se, 1.5))
    return pd.DataFrame({"y": y, "se": se, "x": x}, index=[f"site {i}" for i in range(25)])


@pytest.mark.parametrize("scale", ["raw", "arcsine"])
def test_efron_morris(references, scale):
    expected = references["efron_morris_james_stein"]["values"][scale]
    players = bc.datasets.load("efron_morris")
    average = players["hits"] / players["at_bats"]
    if scale == "raw":
        x, se = average, np.sqrt(average.mean() * (1 - average.mean()) / 45)
        truth = players["rest_average"]
    else:
        x, truth = (np.sqrt(45) * np.arcsin(2 * v - 1) for v in (average, players["rest_average"]))
        se = 1
    result = bc.shrink(players.assign(x=x), "x", se)
    estimate = result["estimate"]
    averages = estimate if scale == "raw" else (np.sin(estimate / np.sqrt(45)) + 1) / 2
    assert_allclose(averages, expected["estimates"], atol=1e-6)
    assert_allclose(1 - result["shrinkage"], expected["c"], atol=1e-6)
    assert ((estimate - truth) ** 2).sum() == pytest.approx(expected["sse_js"], abs=1e-6)


def test_the_default_stops_at_the_target_and_the_plain_rule_overshoots():
    data = pd.DataFrame({"y": [0.5, -0.5, 0.5, -0.5]})
    assert_allclose(bc.shrink(data, "y", 1, toward="zero")["estimate"], 0, atol=1e-15)
    assert_allclose(bc.shrink(data, "y", 1, "james-stein-plain", 0)["estimate"], -data["y"])


@pytest.mark.parametrize("method", NORMAL_METHODS)
@pytest.mark.parametrize(("scale", "shift"), [(1e-6, 0), (1e6, 0), (1, 1e9)])
def test_units_and_row_order_do_not_matter(uneven, method, scale, shift):
    plain = bc.shrink(uneven, "y", "se", method, "~ x")
    moved = uneven.assign(y=uneven["y"] * scale + shift, se=uneven["se"] * scale)
    moved = moved.assign(x=moved["x"] * scale + shift).iloc[::-1]
    result = bc.shrink(moved, "y", "se", method, "~ x")
    assert result.index.equals(moved.index)
    result = result.iloc[::-1]
    assert_allclose((result["estimate"] - shift) / scale, plain["estimate"], atol=1e-5)
    assert_allclose(result["sd"] / scale, plain["sd"], atol=1e-5)


def test_marginal_likelihood_finds_the_higher_of_two_peaks():
    y, se = np.array([0, 0.01, -0.01, 0, 40, -40, 35]), np.array([0.1, 0.1, 0.1, 0.1, 4, 4, 4])
    taus = np.linspace(0, 60, 60_001)
    heights = stats.norm(0, np.hypot(se, taus[:, None])).logpdf(y).sum(axis=1)
    assert heights[0] > heights[10]
    result = bc.shrink(pd.DataFrame({"y": y, "se": se}), "y", "se", "marginal-likelihood", "zero")
    assert result.attrs["tau"] == pytest.approx(taus[heights.argmax()], abs=1e-3)


def test_morris_with_unequal_errors_is_his_fixed_point(uneven):
    y, v, z = uneven["y"].to_numpy(), uneven["se"].to_numpy() ** 2, np.c_[np.ones(25), uneven["x"]]
    between = 1.0
    for _ in range(200):
        w = 1 / (v + between)
        inverse = np.linalg.inv(z.T * w @ z)
        residuals = y - z @ inverse @ z.T @ (w * y)
        between = max(0, np.average(25 / 23 * residuals**2 - v, weights=w))
    b = 21 / 23 * v * w
    variance = v * (1 - b * (1 - w * np.diag(z @ inverse @ z.T)))
    variance += 2 / 21 * b**2 * (np.average(v, weights=w) + between) * w * residuals**2
    result = bc.shrink(uneven, "y", "se", "morris", "x")
    assert_allclose(result["estimate"], y - b * residuals)
    assert_allclose(result["sd"] ** 2, variance)


@pytest.mark.parametrize("method", ["james-stein", "marginal-likelihood", "morris"])
def test_with_many_rows_the_answer_is_the_true_posterior(method):
    rng = np.random.default_rng(0)
    se = rng.uniform(0.5, 3, 20_000)
    theta = rng.normal(5, 2, len(se))
    result = bc.shrink(pd.DataFrame({"y": rng.normal(theta, se), "se": se}), "y", "se", method)
    # tau has a standard error of about 0.02.
    assert result.attrs["tau"] == pytest.approx(2, abs=0.09)
    covered = np.abs(result["estimate"] - theta) < 1.96 * result["sd"]
    assert covered.mean() == pytest.approx(0.95, abs=4.5 * np.sqrt(0.05 * 0.95 / len(se)))


def test_an_unknown_scale_uses_the_usual_constant():
    y, residual_squares = np.array([3.0, -4, 2, 5, 1]), 20.0
    result = bc.shrink(pd.Series(y, name="y"), "y", np.sqrt(2), toward="zero", df=10)
    assert_allclose(result["shrinkage"], (5 - 2) * residual_squares / ((10 + 2) * (y @ y)))


@pytest.mark.parametrize("method", ["james-stein", "marginal-likelihood", "morris"])
def test_identical_values_stay_and_keep_an_uncertainty(method):
    result = bc.shrink(pd.DataFrame({"y": [7.0] * 9}), "y", 3, method)
    assert_allclose(result["estimate"], 7)
    assert (result["sd"] >= 3 / np.sqrt(9) - 1e-12).all()


def test_odd_frames_give_the_clean_answer(uneven):
    odd = uneven.convert_dtypes().rename(columns={"y": "estimate", "se": 1, "x": "dose (mg)"})
    odd.index = [0] * 25
    before = odd.copy()
    result = bc.shrink(odd, "estimate", 1, toward="dose (mg)")
    assert_allclose(result, bc.shrink(uneven, "y", "se", toward="~ x"))
    pd.testing.assert_frame_equal(odd, before)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda d: d.assign(se=d["se"].mask(d.index == "site 3", 0)), {}, "'se', row 'site 3'"),
        (lambda d: d.assign(y=d["y"].mask(d.index == "site 4")), {}, "'y', row 'site 4'"),
        (lambda d: d.head(3), {}, "at least 4 rows"),
        (lambda d: d, {"se": None}, "Give se"),
        (lambda d: d, {"se": -1.0}, "se must be a positive"),
        (lambda d: d, {"method": "moris"}, "Did you mean 'morris'"),
        (lambda d: d, {"method": "morris", "df": 5}, "known scale"),
        (lambda d: d, {"method": "poisson"}, "omit se"),
        (lambda d: d.abs(), {"method": "poisson", "se": None}, "not a whole number"),
        (lambda d: d, {"toward": "median"}, "toward must be"),
        (lambda d: d.assign(w=2 * d["x"]), {"toward": "x + w"}, "collinear"),
        (lambda d: d.assign(y=1), {"method": "james-stein-plain"}, "divides by zero"),
    ],
)
def test_bad_input_names_the_cause(uneven, change, options, message):
    with pytest.raises(ValueError, match=message):
        bc.shrink(change(uneven), "y", **{"se": "se", **options})


def test_the_namespace_loads_no_pymc():
    code = (
        "import sys, bayeschoice as bc; [getattr(bc.risk, name) for name in bc.risk.__all__];"
        "assert not {'pymc', 'pytensor'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
