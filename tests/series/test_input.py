import numpy as np
import pandas as pd
import pytest
import xarray as xr

import bayeschoice as bc
from bayeschoice.data.time_axis import time_axis
from tests.series.oracles import frame

Y = np.random.default_rng(0).standard_normal(40)
PARIS = "Europe/Paris"
GRIDS = {
    **{
        freq: pd.date_range("2019-11-20", periods=43, freq=freq)
        for freq in [
            "ms",
            "15min",
            "h",
            "D",
            "2D",
            "B",
            "W-WED",
            "28D",
            "MS",
            "ME",
            "BME",
            "BMS",
            "QS",
            "QE-NOV",
            "YS",
            "YE-JUN",
        ]
    },
    "mid-month": pd.date_range("2020-01-15 09:00", periods=43, freq=pd.DateOffset(months=1)),
    "hours over spring": pd.date_range("2024-03-30", periods=43, freq="h", tz=PARIS),
    "hours over autumn": pd.date_range("2024-10-26", periods=43, freq="h", tz=PARIS),
    "local days": pd.date_range("2024-03-10", periods=43, freq="D", tz=PARIS),
    "change in the future": pd.date_range("2024-02-20", periods=43, freq="D", tz=PARIS),
    "UTC days": pd.date_range("2024-03-10", periods=43, freq="D", tz="UTC").tz_convert(PARIS),
    "local six-hours": pd.date_range("2024-03-28", periods=43, freq="6h").tz_localize(PARIS),
    **{
        f"periods {freq}": pd.period_range("1650-03-01", periods=43, freq=freq)
        for freq in ["h", "D", "W", "M", "Q-NOV", "Y"]
    },
    "years": pd.Index(np.arange(1900, 1943)),
    "decades": pd.Index(np.arange(1500, 1930, 10)),
    "quarters as numbers": pd.Index(1990 + np.arange(43) / 4),
}
KEPT = np.random.default_rng(1).permutation(np.delete(np.arange(40), [1, 7, 8, 20]))


@pytest.mark.parametrize("name", GRIDS)
def test_shuffled_rows_with_gaps_find_their_grid(name):
    grid = GRIDS[name]
    frames = [(pd.DataFrame({"when": grid[KEPT]}), "when")]
    if isinstance(grid, pd.DatetimeIndex | pd.PeriodIndex):
        frames.append((pd.DataFrame({"y": 0}, index=grid[KEPT]), None))
    for data, time in frames:
        axis, positions = time_axis(data, time)
        assert positions.tolist() == KEPT.tolist()
        assert axis.length == 40
        assert list(map(str, axis.labels(np.arange(43)))) == list(map(str, grid))
        later = pd.DataFrame({"when": grid[::-1]}, index=None if time else grid[::-1])
        assert axis.rows_at(later, np.arange(40, 43)).tolist() == [2, 1, 0]


@pytest.mark.parametrize(
    "convert",
    [
        lambda dates: dates.dt.strftime("%Y-%m-%d"),
        lambda dates: dates.dt.strftime("%Y-%m"),
        lambda dates: dates.dt.strftime(" %Y-%m-%dT%H:%M:%SZ"),
        lambda dates: dates.dt.tz_localize(PARIS).map(pd.Timestamp.isoformat),
        lambda dates: dates.dt.date,
        lambda dates: dates.astype("category"),
        lambda dates: dates.astype("datetime64[s]"),
        lambda dates: dates.astype("timestamp[us][pyarrow]"),
        lambda dates: dates.dt.date.astype("date32[pyarrow]"),
        lambda dates: dates.dt.to_period("M").astype(object),
        lambda dates: (dates.dt.year + (dates.dt.month - 1) / 12).round(3),
        lambda dates: (dates.dt.year + (dates.dt.month - 1) / 12).astype("float32"),
        lambda dates: (12 * dates.dt.year + dates.dt.month).astype("Int64"),
        lambda dates: (12 * dates.dt.year + dates.dt.month).astype(str),
    ],
)
def test_ways_of_storing_months(convert):
    data = pd.DataFrame({"when": convert(pd.Series(GRIDS["MS"][KEPT]))})
    assert time_axis(data, "when")[1].tolist() == KEPT.tolist()


def test_freq_settles_doubt():
    weekdays = pd.DataFrame({"y": 0}, index=pd.DatetimeIndex(GRIDS["B"][:10].to_numpy()))
    assert time_axis(weekdays)[0].length == 10
    assert time_axis(weekdays, freq="D")[0].length == 14
    sparse = pd.DataFrame({"t": [0, 2, 4, 9]})
    assert time_axis(sparse, "t", freq=1)[1].tolist() == [0, 2, 4, 9]
    quarters = pd.DataFrame({"y": 0}, index=GRIDS["periods Q-NOV"][[0, 2, 4, 9]])
    assert time_axis(quarters, freq="Q-NOV")[1].tolist() == [0, 2, 4, 9]


@pytest.mark.parametrize(
    ("times", "freq", "message"),
    [
        ([1, 2, 3, 2], None, r"'t', row 3: 2 repeats the time of row 1"),
        ([0, 2, 4, 6, 9], None, r"'t', row 4: 9 is not on the grid.*step 2.*freq="),
        ([0.0, 1.0, 2.0, 3.37, 4.0], None, "row 3: 3.37 is not on the grid"),
        ([1, 2, None], None, "row 2: nan is not a time"),
        ([202311, 202312, 202401, 202402], None, r"row 2: 202401 follows a long gap"),
        ([0, 1, 2, 10**6], 1, "row 3: 1000000 follows a long gap.*mistyped.*rows of NaN"),
        (["2024-01-01", "2024-02-01", "2024-03-01", "9999-12-31"], None, "row 3.* follows a long"),
        (["2024-01-07", "2024-01-14", "2024-01-21", "9999-12-31"], "W", "row 3.* follows a long"),
        (["2024-01-01", "0224-02-01", "2024-03-01", "2024-04-01"], None, "row 1.* precedes a long"),
        ([0, 1, 2, 10**9], 1, "row 3: 1000000000 .*over the limit"),
        ([0, 1, -(10**9), 2], None, "row 2: -1000000000 .*over the limit"),
        (["01/02/2024", "01/03/2024"], None, r"month first.*read_csv.*parse_dates=\['t'\]"),
        ([1, 2, 3], "D", "freq must be a positive number"),
        (["2024-01-01", "2024-02-01", "2024-03-01", "2024-04-02"], None, "row 3.*not on the grid"),
        (["2024-01-01", "01/02/2024"], None, "row 1: '01/02/2024' is not a date in ISO form"),
        (["2024-01-01 00:00Z", "2024-01-02 00:00"], None, "row 1.*no UTC offset"),
        (["2024-01-01", "2024-02-01"], "monthly", "must be a pandas frequency"),
        (["2024-01-01", "2024-02-01"], "ME", "row 0.*not on the grid"),
        (["2024-01-01", "2024-02-01"], "ms", "over the limit"),
        (["2024-01-01"] * 2, None, "repeats the time"),
    ],
)
def test_bad_times(times, freq, message):
    with pytest.raises(ValueError, match=message):
        time_axis(pd.DataFrame({"t": times}), "t", freq)


def test_only_time_or_a_dated_index_defines_time():
    odd = frame(Y).set_axis([5] * 20 + [1] * 20)
    assert bc.ar(odd, "y", 1).coords["time"] == tuple(range(40))
    with pytest.raises(ValueError, match="freq needs times"):
        bc.ar(odd, "y", 1, freq="D")
    with pytest.raises(ValueError, match=r"The index, row 20: .* repeats the time of row 0"):
        bc.ar(odd.set_axis(GRIDS["D"][:20].append(GRIDS["D"][:20])), "y", 1)


@pytest.mark.parametrize("name", ["ME", "local days", "periods M"])
def test_absent_rows_and_nan_give_one_trace_that_saves(name, tmp_path):
    whole = pd.Series(Y, GRIDS[name][:40], name="time")
    blank = whole.where(np.isin(range(40), KEPT))
    first, second = (
        bc.sample(bc.ar(y, "time", 1), random_seed=1) for y in (blank, whole.iloc[KEPT])
    )
    xr.testing.assert_identical(first, second)
    first.to_netcdf(tmp_path / "trace.nc")
    xr.testing.assert_equal(xr.load_datatree(tmp_path / "trace.nc"), first)


def with_value(row, value):
    data = frame(Y).astype(object)
    data.loc[row, "y"] = value
    return data


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (frame(Y).rename(columns={"y": "Y"}), {}, "no column 'y'.*Did you mean 'Y'"),
        (with_value(3, "high"), {}, "'y', row 3: 'high' is text.*Correct it"),
        (with_value(5, np.inf), {}, "'y', row 5: inf is infinite.*Correct it"),
        (frame([2.5] * 9), {}, "'y' is 2.5 in every row: give a series that varies"),
        (frame(Y[:3]), {}, "'y' has 3 rows.*p=2 needs at least 4: lower"),
        (frame([np.nan] * 9), {}, "'y' has 0 rows with a value"),
        (with_value(1, None), {"stationary": False}, "no value at time 1.*after that gap"),
        (frame(Y), {"p": -1}, "p must be a whole number"),
        (frame(Y), {"p": 101}, "from 0 to 100"),
        (frame(Y), {"stationary": "no"}, "True or False"),
    ],
)
def test_bad_input_to_ar(data, options, message):
    with pytest.raises(ValueError, match=message):
        bc.ar(data, "y", **{"p": 2, **options})


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        (0.1 * np.arange(40), {"d": 1}, "0.1 in every row after differencing"),
        (Y, {"seasonal": (1, 12)}, r"must be \(P, D, Q, s\)"),
        (Y, {"seasonal": (1, 0, 0, 1)}, "period s must be"),
        (Y, {"seasonal": (0, 0, 1, 8760)}, "over the limit.*sines and cosines"),
        (Y, {"seasonal": (0, 1, 0, 52)}, "needs at least 56"),
        (
            np.where(np.arange(40) % 4, Y, np.nan),
            {"seasonal": (0, 1, 0, 4)},
            "some of the 4 seasons",
        ),
        (Y, {"covariates": "t", "d": 1}, "'t after differencing' is determined by 'mu'"),
        (Y, {"covariates": "C(season)", "seasonal": (0, 1, 0, 4)}, "differencing' is constant"),
        (Y, {"covariates": "t + y"}, "the series itself"),
        (Y, {"covariates": "t - 1"}, "cannot remove the intercept"),
        (Y, {"covariates": "patchy"}, "'patchy', row 2: nan is a missing value"),
        (3.0 * np.arange(40), {"covariates": "t"}, "exactly"),
    ],
)
def test_bad_input_to_arma(y, options, message):
    data = frame(y).assign(t=np.arange(40), season=np.arange(40) % 4, patchy=Y**2)
    data.loc[2, "patchy"] = np.nan
    with pytest.raises(ValueError, match=message):
        bc.arma(data, "y", 1, 1, **options)


def test_too_much_work_is_refused_at_once():
    y = np.random.default_rng(1).standard_normal(20_000)
    y[5] = np.nan
    with pytest.raises(ValueError, match=r"operations.*shorter or coarser"):
        bc.arma(frame(y), "y", 0, 1, seasonal=(0, 0, 1, 365))


@pytest.mark.parametrize("grid", ["MS", "periods M"])
def test_an_index_keeps_its_name_and_still_matches_future_rows(grid):
    times = GRIDS[grid].rename("month")
    data = pd.DataFrame({"month": "unreadable"}, times)
    axis, _ = time_axis(data[:40])
    assert axis.name == "month"
    future = data[40:][::-1]
    for rows in (future, future.drop(columns="month").reset_index()):
        assert axis.rows_at(rows, np.arange(40, 43)).tolist() == [2, 1, 0]


def test_rounded_months_go_on_in_twelfths():
    months = 2020 + np.arange(48) / 12
    for times in (months.round(3), months.astype("float32")):
        axis, _ = time_axis(pd.DataFrame({"t": times}), "t")
        assert axis.labels(np.array([48, 54])).tolist() == [2024, 2024.5]
    assert time_axis(pd.DataFrame({"t": [0, 0.0101]}), "t")[0].step == 0.0101


@pytest.mark.parametrize("form", [lambda days: days.date, lambda days: days.strftime("%Y-%m-%d")])
def test_unparsed_dates_in_the_index_must_be_in_order(form):
    data = pd.DataFrame({"y": Y}, form(pd.date_range("2020", periods=len(Y))))
    assert time_axis(data)[1].tolist() == list(range(len(Y)))
    with pytest.raises(ValueError, match=r"out of order.*to_datetime"):
        bc.ar(data[::-1], "y", p=1)


def test_times_with_decimal_commas_name_the_option():
    data = pd.DataFrame({"y": Y, "t": [f"{950 + i},5" for i in range(len(Y))]})
    with pytest.raises(ValueError, match="decimal="):
        bc.ar(data, "y", p=1, time="t")
