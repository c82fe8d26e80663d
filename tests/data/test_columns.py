import io
import re
import subprocess
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bayeschoice.data import columns


def frame_of(values, dtype=None):
    frame = pd.DataFrame({"y": pd.Series(values, dtype=dtype)})
    return frame.set_axis(list("abcdef")[: len(frame)])


def message_of(function, *args, **options):
    with pytest.raises(ValueError) as caught:
        function(*args, **options)
    return str(caught.value)


def test_the_checks_and_data_sets_load_without_pymc():
    code = "import sys, bayeschoice.datasets; sys.exit('pymc' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_series_becomes_a_frame():
    series = pd.Series([1.0, 2.0], name="y")
    assert columns.numbers(columns.as_frame(series), "y").tolist() == [1, 2]
    unnamed = columns.as_frame(series.rename(None))
    assert "series.rename('y')" in message_of(columns.column, unnamed, "y")


@pytest.mark.parametrize(
    ("data", "words"),
    [
        ([1, 2], "not list"),
        (np.ones(2), "not numpy.ndarray"),
        (pa.table({"y": [1]}), "to_pandas"),
        (pd.DataFrame({"y": []}), "no rows"),
    ],
)
def test_other_data_is_refused(data, words):
    assert words in message_of(columns.as_frame, data)


@pytest.mark.parametrize(
    ("names", "asked", "words"),
    [
        (["Weight ", "age"], "weight", "'Weight ', 'age'. Did you mean 'Weight '?"),
        (["y", "y"], "y", "2 columns are named 'y'"),
        (["x;y"], "y", "sep=';'"),
        (["x", "y"], ["x", "y"], "name of one column"),
        (pd.MultiIndex.from_tuples([("y", "a"), ("y", "b")]), "y", "('y', 'a')"),
        (range(100), "y", "29 and 70 more"),
    ],
)
def test_a_bad_name_is_explained(names, asked, words):
    frame = pd.DataFrame(np.ones((2, len(names))), columns=names)
    assert words in message_of(columns.column, frame, asked)


def test_an_index_level_serves_as_a_column():
    frame = pd.DataFrame({"site": ["b", "a"], "year": [1, 2], "y": 0}).set_index(["site", "year"])
    assert columns.numbers(frame, "year").tolist() == [1, 2]
    assert columns.groups(frame, "site")[0].tolist() == [1, 0]
    assert "row ('b', 1): 0 is not" in message_of(columns.numbers, frame, "y", positive=True)


NULLABLE = [
    "float64", "float32", "Int8", "UInt64", "Float32", "boolean", "object", "category", "str",
    "string[python]", "int64[pyarrow]", "double[pyarrow]", "bool[pyarrow]", "Sparse[float]",
]  # fmt: skip


@pytest.mark.parametrize("dtype", [*NULLABLE, "int16", "bool"])
def test_every_dtype_gives_the_same_numbers(dtype):
    frame = frame_of([1, 0, 1]).astype(dtype)
    before = frame.copy()
    for read, kind in [(columns.numbers, float), (columns.counts, np.int64), (columns.flags, bool)]:
        values = read(frame, "y")
        assert values.dtype == kind
        assert values.tolist() == [1, 0, 1]
        values[:] = 0
    pd.testing.assert_frame_equal(frame, before)


@pytest.mark.parametrize("dtype", NULLABLE)
def test_missing_values_are_refused_unless_allowed(dtype):
    frame = frame_of([1, None, 0], "float64").astype(dtype)
    np.testing.assert_array_equal(columns.numbers(frame, "y", missing=True), [1, np.nan, 0])
    assert re.match(
        "Column 'y', row 'b': .* missing.*dropna", message_of(columns.numbers, frame, "y")
    )


@pytest.mark.parametrize(
    ("values", "dtype"),
    [
        ([Decimal("1.5"), Decimal(-2), None], object),
        ([Decimal("1.5"), Decimal(-2), None], pd.ArrowDtype(pa.decimal128(5, 2))),
        ([" +1.5 ", "-.2e1", " "], "str"),
        (["1.5", "-2", None], pd.ArrowDtype(pa.dictionary(pa.int8(), pa.string()))),
        (["1.5", -2, pd.NA], object),
    ],
)
def test_objects_and_text_that_are_numbers(values, dtype):
    found = columns.numbers(frame_of(values, dtype), "y", missing=True)
    np.testing.assert_array_equal(found, [1.5, -2, np.nan])


@settings(derandomize=True, max_examples=30, deadline=None, database=None)
@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=6))
def test_text_is_read_to_the_last_bit(values):
    assert columns.numbers(frame_of([repr(v) for v in values]), "y").tolist() == values


@pytest.mark.parametrize(
    ("cell", "words"),
    [
        ("1,234", "decimals or thousands"),
        ("0,234", "decimal comma"),
        ("n.d.", "na_values=['n.d.']"),
        ("1_000", "is text"),
        ("yes", "true_values"),
        ("inf", "infinite"),
        (-np.inf, "infinite"),
        (1j, "complex"),
        (pd.Timestamp("2020-01-01"), "date"),
        ([1, 2], "list"),
    ],
)
def test_a_bad_cell_is_named(cell, words):
    message = message_of(columns.numbers, frame_of([1.0, cell, 2.0], object), "y", missing=True)
    assert message.startswith("Column 'y', row 'b': ")
    assert str(cell) in message
    assert words in message


@pytest.mark.parametrize(
    "values", [pd.date_range("2020", periods=2), pd.to_timedelta([1, 2], "D"), np.array([1j, 2])]
)
def test_typed_columns_that_are_not_real_numbers(values):
    assert "row 'a'" in message_of(columns.numbers, frame_of(values), "y")


@pytest.mark.parametrize(
    ("text", "number"),
    [
        ("1,5", 1.5),
        ("1,234.5", 1234.5),
        ("1,234,567", 1234567),
        ("1.234,5", 1234.5),
        ("1.234.567", 1234567),
        ("1 234,5", 1234.5),
        ("1'234.5", 1234.5),
    ],
)
def test_the_suggested_option_mends_the_file(text, number):
    def read(**options):
        return pd.read_csv(io.StringIO(f"x;y\n0;{text}\n"), sep=";", **options)

    message = message_of(columns.numbers, read(), "y")
    options = dict(re.findall(r"(decimal|thousands)=.(.)", message))
    assert columns.numbers(read(**options), "y").tolist() == [number]


@pytest.mark.parametrize(
    ("read", "cell", "words"),
    [
        (columns.counts, -1, "negative"),
        (columns.counts, 0.5, "whole"),
        (columns.counts, 2**53 + 1, "too large"),
        (columns.flags, 2, "neither 0 nor 1"),
    ],
)
def test_counts_and_flags_refuse_other_numbers(read, cell, words):
    assert re.search(f"row 'b'.*{words}", message_of(read, frame_of([1, cell]), "y"))


def test_labels_in_place_of_flags_are_not_taken_for_missing_values():
    message = message_of(columns.flags, pd.DataFrame({"arm": ["drug", "placebo"]}), "arm")
    assert re.search(r"row 0: 'drug' is a label.*Recode", message)


def test_the_standard_message():
    frame = pd.DataFrame({"se": [1.0, -1.0, 0.0]}, index=[7, 7, 8])
    columns.refuse_rows(frame, "se", [False] * 3, "is odd", "Mend it")
    assert message_of(columns.refuse_rows, frame, "se", frame["se"] <= 0, "is odd", "Mend it") == (
        "Column 'se', row 7 (position 1): -1.0 is odd (1 more row fails too). Mend it."
    )


def test_whole_numbers():
    for value in (3, 3.0, np.int8(3)):
        found = columns.whole_number(value, "p", least=3, most=3)
        assert (found, type(found)) == (3, int)
    for value in (0, 6, 1.5, True, "2", None, float("nan"), float("inf")):
        message = message_of(columns.whole_number, value, "p", least=1, most=5)
        assert message == f"p must be a whole number from 1 to 5, not {value!r}."
