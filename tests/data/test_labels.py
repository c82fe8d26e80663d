import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pymc as pm
import pytest
import xarray as xr

from bayeschoice.data import columns

DAYS = pd.to_datetime(["2020-01-02", "2020-01-10"])
# Two values in their sorted order, and the labels that they should get.
CASES = {
    "integers": (pd.Series([2, 10]), [2, 10]),
    "nullable": (pd.Series([2, 10], dtype="Int8"), [2, 10]),
    "arrow": (pd.Series([2, 10], dtype="int64[pyarrow]"), [2, 10]),
    "huge": (pd.Series([2**70, 10**30]), [str(2**70), str(10**30)]),
    "float32": (pd.Series([0.1, 0.2], dtype="float32"), [0.1, 0.2]),
    "float32 levels": (pd.Series([0.1, 0.2], dtype="float32").astype("category"), [0.1, 0.2]),
    "decimals": (pd.Series([Decimal("2.50"), Decimal("10.0")]), ["2.5", "10"]),
    "booleans": (pd.Series([False, True], dtype="boolean"), [False, True]),
    "text": (pd.Series(["a[1], b/c", "Été"]), ["a[1], b/c", "Été"]),
    "unstorable": (pd.Series(["a\0", "b"], dtype=object), [r"a\x00", "b"]),
    "mixed": (pd.Series([1.0, "a"]), ["1", "a"]),
    "tuples": (pd.Series([("a", 1), ("b", 1)]), ["a, 1", "b, 1"]),
    "days": (pd.Series(DAYS), list(DAYS)),
    "old days": (
        pd.Series(np.array(["1500-01-01", "2000-01-01"], "M8[s]")),
        ["1500-01-01", "2000-01-01"],
    ),
    "dates": (
        pd.Series([datetime.date(2020, 1, d) for d in (2, 10)]),
        ["2020-01-02", "2020-01-10"],
    ),
    "clock change": (
        pd.Series(pd.date_range("2020-10-25 00:00Z", periods=2, freq="h")).dt.tz_convert("CET"),
        ["2020-10-25 02:00:00+02:00", "2020-10-25 02:00:00+01:00"],
    ),
    "periods": (pd.Series(pd.period_range("2020Q4", periods=2, freq="Q")), ["2020Q4", "2021Q1"]),
    "durations": (
        pd.Series(pd.to_timedelta([2, 10], "D")),
        ["2 days 00:00:00", "10 days 00:00:00"],
    ),
    "bins": (pd.Series(pd.cut([3, 11], [2, 10, 20])), ["(2, 10]", "(10, 20]"]),
    "categories": (
        pd.Series(["low", "high"], dtype=pd.CategoricalDtype(["low", "mid", "high"])),
        ["low", "high"],
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_groups_ignore_row_order(case):
    values, expected = CASES[case]
    for rows in ([0, 1, 0], [1, 1, 0]):
        codes, labels = columns.groups(values.iloc[rows].to_frame("g"), "g")
        assert codes.tolist() == rows
        assert labels.tolist() == expected


@pytest.mark.parametrize("case", CASES)
def test_labels_survive_pymc_and_netcdf(case, tmp_path):
    values, expected = CASES[case]
    coords = {
        "group": columns.groups(values.to_frame("g"), "g")[1],
        "row": columns.row_labels(pd.DataFrame(index=pd.Index(values, name="g"))),
    }
    through_pymc, _ = pm.backends.arviz.coords_and_dims_for_inferencedata(pm.Model(coords=coords))
    for saved in (xr.Dataset(coords=coords), xr.Dataset(coords=through_pymc)):
        saved.to_netcdf(tmp_path / "labels.nc")
        reopened = xr.load_dataset(tmp_path / "labels.nc")
        xr.testing.assert_equal(reopened, saved)
        assert [reopened.indexes[dim].tolist() for dim in coords] == [expected, expected]


@pytest.mark.parametrize(
    ("values", "words"),
    [
        (["a", None], "missing"),
        (["a", " "], "missing"),
        (pd.Categorical(["a", None]), "missing"),
        ([DAYS[0], pd.NaT], "missing"),
        ([1, "1"], "cannot be told from"),
        ([1, True], "cannot be told from"),
        (["a", ["b"]], "not a single label"),
    ],
)
def test_bad_labels_are_refused(values, words):
    with pytest.raises(ValueError, match=f"Column 'g', row 1: .*{words}"):
        columns.groups(pd.DataFrame({"g": values}), "g")


@pytest.mark.parametrize(
    ("index", "expected"),
    [
        (pd.Index([9, 4]), [9, 4]),
        (pd.MultiIndex.from_tuples([("b", 1), ("a", 2)]), ["b, 1", "a, 2"]),
        (pd.Index([9, 9]), [0, 1]),
        (pd.Index([9, np.nan]), [0, 1]),
        (pd.Index([9, "9"]), [0, 1]),
    ],
)
def test_rows_are_labelled_by_the_index_or_else_by_position(index, expected):
    assert columns.row_labels(pd.DataFrame(index=index)).tolist() == expected
