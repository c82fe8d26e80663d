"""Frames as people have them give the clean frame's draws, and the trace saves and reopens."""

import inspect
import re
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import bayeschoice as bc
from tests.test_contract import CASES, every_case

FORMULAS = ("formula", "covariates", "survival", "capture")
# Each maps the numbers 0, 1, ... to labels that sort in the same order.
AWKWARD_LABELS = {
    "floats": lambda n: (n / 4 - 1).astype("float32"),
    "dates": lambda n: pd.Timestamp("2020-01-01") + pd.to_timedelta(n, unit="D"),
    "text": lambda n: pd.Index([f"Zürich [{i:02}], a/b {{1 / 0}}" for i in n]),
}


def arguments(case):
    """The case's arguments after the frame, by name."""
    names = list(inspect.signature(getattr(bc, case.factory)).parameters)[1:]
    return {**dict(zip(names, case.columns, strict=False)), **case.options}


def used_columns(case):
    words = re.findall(r"\w+", " ".join(map(str, arguments(case).values())))
    return [word for word in dict.fromkeys(words) if word in case.data().columns]


def label_column(case):
    return arguments(case).get("group") or arguments(case).get("rat")


def clean_frame(case):
    """The columns that the case uses, with numbers that float32 holds exactly."""
    frame = case.data()[used_columns(case)]
    floats = frame.select_dtypes(float).columns
    return frame.astype(dict.fromkeys(floats, "float32")).astype(dict.fromkeys(floats, float))


def fit(case, frame):
    return bc.sample(case.build(frame), draws=50, chains=2, random_seed=1, log_likelihood=True)


@cache
def clean_trace(name):
    return fit(CASES[name], clean_frame(CASES[name]))


def assert_clean_answer(name, trace, path=None):
    for variable in CASES[name].variables:
        expected = clean_trace(name)["posterior"][variable].values
        np.testing.assert_allclose(trace["posterior"][variable].values, expected, rtol=1e-6)
    if path is not None:
        trace.to_netcdf(path / "trace.nc")
        with xr.open_datatree(path / "trace.nc") as reopened:
            xr.testing.assert_equal(reopened, trace)
            pd.testing.assert_frame_equal(
                bc.estimate(reopened, loss="absolute"), bc.estimate(trace, loss="absolute")
            )


def narrow(column):
    if column.isin([0, 1]).all() and column.name != "So":  # C(So) would name its level True
        return column.astype("boolean")
    if column.dtype.kind in "if":
        return pd.to_numeric(column, downcast="float" if column.dtype.kind == "f" else "integer")
    return column.astype("string[pyarrow]")


def with_unused_category(column):
    spare = {"i": [9999], "f": [9999.5], "b": []}.get(column.dtype.kind, ["unused"])
    return column.astype("category").cat.add_categories(spare)


def fit_renamed(case, frame, names):
    """Fit with the columns given these names, in the order in which the case uses them."""
    new = dict(zip(used_columns(case), names, strict=False))

    def quoted(word):
        return f"`{new[word[0]]}`" if word[0] in new else word[0]

    options = {
        key: re.sub(r"\w+", quoted, value) if key in FORMULAS else new.get(value, value)
        for key, value in arguments(case).items()
    }
    return fit(replace(case, columns=(), options=options), frame.rename(columns=new))


@every_case
def test_narrow_columns_named_as_our_variables_on_a_duplicated_index(name, tmp_path):
    frame = clean_frame(CASES[name]).apply(narrow)
    frame.index = pd.Index(np.arange(len(frame))[::-1] // 2, name="draw")
    trace = fit_renamed(CASES[name], frame, ("mu", "group", "theta", "sigma"))
    assert_clean_answer(name, trace, tmp_path)


@every_case
def test_categorical_columns_with_spaces_in_their_names_on_a_multi_level_index(name, tmp_path):
    case, frame = CASES[name], clean_frame(CASES[name])
    # In a formula a categorical column is a factor, so those keep their type.
    terms = " ".join(arguments(case).get(key, "").split("~")[-1] for key in FORMULAS)
    for column in set(frame) - set(re.findall(r"\w+", terms)):
        frame[column] = with_unused_category(frame[column])
    rows = np.random.default_rng(1).permutation(len(frame))
    frame.index = pd.MultiIndex.from_arrays([np.where(rows % 2, "é/1", "b, [2]"), rows])
    trace = fit_renamed(case, frame, ("rate (m/s), été", "my site", "a.b [2]", "2nd dose"))
    assert_clean_answer(name, trace, tmp_path)


@every_case
def test_columns_named_as_our_dimensions(name):
    case, names = CASES[name], ("chain", "draw", "row", "time")
    assert_clean_answer(name, fit_renamed(case, clean_frame(case), names))


@pytest.mark.parametrize("kind", AWKWARD_LABELS)
@pytest.mark.parametrize("name", [name for name in CASES if label_column(CASES[name])])
def test_awkward_group_labels(name, kind, tmp_path):
    case, frame = CASES[name], clean_frame(CASES[name])
    column = label_column(case)
    frame[column] = AWKWARD_LABELS[kind](pd.factorize(frame[column], sort=True)[0])
    trace = fit(case, frame)
    assert_clean_answer(name, trace, tmp_path)

    table = bc.estimate(trace, "theta", "absolute")
    pd.testing.assert_frame_equal(bc.estimate(trace, table.index[1], "absolute"), table.iloc[[1]])
    with xr.open_datatree(tmp_path / "trace.nc") as reopened:
        drawn = bc.predict(case.build(frame), reopened, frame, random_seed=1)["predictions"]
    clean = clean_frame(case)
    expected = bc.predict(case.build(clean), clean_trace(name), clean, random_seed=1)["predictions"]
    np.testing.assert_allclose(drawn[case.columns[0]], expected[case.columns[0]], rtol=1e-6)


@pytest.mark.parametrize("name", [name for name in CASES if len(used_columns(CASES[name])) == 1])
def test_a_series_serves_as_a_frame(name):
    assert_clean_answer(name, fit(CASES[name], clean_frame(CASES[name]).squeeze()))


@pytest.mark.parametrize("name", [name for name in CASES if CASES[name].units])
def test_decimal_commas_name_the_option_that_reads_them(name):
    case, frame = CASES[name], CASES[name].data()
    column = case.units[0]
    frame[column] = [f"{value:.2f}".replace(".", ",") for value in frame[column].fillna(0)]
    with pytest.raises(ValueError, match=rf"'{column}'.*decimal=.,."):
        case.build(frame)
