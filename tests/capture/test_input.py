import re
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bayeschoice as bc
from bayeschoice.data.histories import read_histories

seeded = settings(derandomize=True, deadline=None, max_examples=60, database=None)


def histories(alphabet):
    def of_length(n):
        one = st.text("0." + alphabet, min_size=n, max_size=n).filter(lambda h: h.strip("0."))
        return st.lists(one, min_size=1, max_size=6)

    return st.integers(2, 7).flatmap(of_length)


def decoded(frame, history="history"):
    found = read_histories(frame, history, None, one_site=False)
    codes = np.array(["0", *map(str, found.sites), "."])
    return ["".join(row) for row in codes[found.patterns[found.pattern_of_row]]]


def mark(text, *names, **options):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "study.inp")
        path.write_bytes(text.encode() if isinstance(text, str) else text)
        return bc.read_mark(path, *names, **options)


@seeded
@given(histories("12AB"), st.sampled_from(["", " ", ",", ", ", "\t", "-", ";", "|", "_"]))
def test_every_layout_gives_the_same_histories(texts, separator):
    assert decoded(pd.DataFrame({"history": [f" {separator.join(h)} " for h in texts]})) == texts
    wide = pd.DataFrame(map(list, texts))
    assert decoded(wide, wide.columns) == texts


@seeded
@given(histories("1"), st.data())
def test_a_stray_character_names_its_row(texts, data):
    row = data.draw(st.integers(0, len(texts) - 1))
    texts[row] = texts[row][:-1] + data.draw(st.sampled_from("?*x2#é"))
    with pytest.raises(ValueError, match=f"row {row}:"):
        bc.cormack_jolly_seber(pd.DataFrame({"history": texts}), "history")


@pytest.mark.parametrize("dtype", [int, float, bool, "Int8", "category", str, "float32[pyarrow]"])
def test_columns_of_any_type(dtype):
    wide = pd.DataFrame([[1, 0, 1], [0, 1, 0]]).astype(dtype)
    assert decoded(wide, [0, 1, 2]) == ["101", "010"]


@pytest.mark.parametrize(
    ("history", "count", "message"),
    [
        ("10", 1, "2 occasions"),
        ("000", 1, "no capture"),
        ("1?0", 1, "stray"),
        ("120", 1, "site code"),
        (None, 1, "missing"),
        (11, 1, "dtype=str"),
        ("101", 1.5, "whole number"),
        ("101", np.nan, "missing"),
    ],
)
@pytest.mark.parametrize("factory", ["closed_population", "cormack_jolly_seber"])
def test_a_bad_row_is_named(factory, history, count, message):
    frame = pd.DataFrame({"h": ["110", history, "011"], "n": [1, count, 2]}, index=list("abc"))
    with pytest.raises(ValueError, match=f"row 'b'.*{message}"):
        getattr(bc, factory)(frame, "h", "n")


def test_records():
    log = pd.DataFrame(
        {
            "ring": ["b", "a", "a", "a"],
            "year": [2002, 2001, 2004, 2004],
            "site": ["North Bay", "Isle", "North Bay", "North Bay"],
            "sex": ["m", "f", "f", "f"],
        }
    )
    years = range(2001, 2005)
    data = bc.capture.from_records(log, "ring", "year", "site", occasions=years, keep=["sex"])
    found = read_histories(data, "history", None, one_site=False)
    assert found.patterns.tolist() == [[1, 0, 0, 2], [0, 2, 0, 0]]
    assert (found.sites.tolist(), found.occasions.tolist()) == (["Isle", "North Bay"], [*years])
    assert data["sex"].to_dict() == {"a": "f", "b": "m"}
    with pytest.raises(ValueError, match="gaps"):
        bc.capture.from_records(log, "ring", "year")
    with pytest.raises(ValueError, match=r"row 2.*two sites"):
        bc.capture.from_records(
            log.assign(site=list("AAAB")), "ring", "year", "site", occasions=years
        )


def test_an_m_array_of_two_sites():
    rows = [[5, 1, 2, 0, 7], [0, 3, 0, 1, 4], [None, None, 6, 0, 2], [None, None, 0, 0, 9]]
    data = bc.capture.from_m_array(pd.DataFrame(rows), sites="AB")
    observed = bc.arnason_schwarz(data, "history", "count").family.m_array().observed
    np.testing.assert_array_equal(observed, np.nan_to_num(np.array(rows, float)))
    with pytest.raises(ValueError, match="occasion="):
        bc.capture.from_m_array(bc.datasets.load("dipper_m_array"))


@seeded
@given(histories("1AB"), st.data())
def test_a_mark_file_reads_the_same_however_it_is_laid_out(texts, data):
    gaps = st.sampled_from([" ", "\t", "   ", " /* 1; */ ", "/* two\r\nlines */"])
    ends = st.sampled_from([";\n", " ;\r\n", ";\r", "; ", ";\n\n/**/\n"])
    text, expected = data.draw(st.sampled_from(["", "\ufeff", "/* é */"])), []
    for history in texts:
        counts = data.draw(st.tuples(st.integers(-9, 9), st.integers(-9, 9)).filter(any))
        mass = data.draw(st.floats(-1e6, 1e6))
        text += "".join(data.draw(gaps) + str(x) for x in (history, *counts, mass)) + data.draw(
            ends
        )
        expected += [[history, n, sex, mass] for n, sex in zip(counts, "fm", strict=True) if n]
    assert mark(text, ["f", "m"], ["mass"]).to_numpy().tolist() == expected


@seeded
@given(
    st.lists(
        st.sampled_from(["101", "1", "-2", ".5", ";", "\n", "/*", "*/", " ", "x"]), max_size=14
    )
)
def test_any_text_is_read_or_refused_with_a_reason(pieces):
    try:
        assert mark("".join(pieces))["count"].dtype == np.int64
    except ValueError as error:
        assert re.match(r"Line \d|The file", str(error))


@pytest.mark.parametrize(
    "line",
    ["110 1", "11 1;", "000 1;", "1?0 1;", "110 x;", "110;", "110 1 2;", "110 1.5;", "/* 110 1;"],
)
def test_a_malformed_line_is_named(line):
    with pytest.raises(ValueError, match="Line 4"):
        mark(f"/* two\nlines */\n101 3;\n{line}\n011 2; /* last */\n111 1;\n")


def test_number_columns_are_never_guessed():
    with pytest.raises(ValueError, match="groups or covariates"):
        mark("101 1 0;")
    with pytest.raises(ValueError, match="Name each column"):
        mark("101 1 0 4;", ["f", "m"])
    assert mark("101 1 0 4;", covariates=["mass"]).iloc[0].tolist() == ["101", 1, 1, 4]
    assert mark("101 2 0.5;").iloc[0].tolist() == ["101", 2, 1, 0.5]


def test_encodings():
    assert len(mark("/* Cévennes */ 101 2;".encode("cp1252"))) == 1
    assert len(mark("101 2;".encode("utf-16"), encoding="utf-16")) == 1
    with pytest.raises(ValueError, match="utf-16"):
        mark("101 2;\r\n".encode("utf-16"))


def test_a_mark_file_needs_names_for_its_groups_not_their_number():
    with pytest.raises(ValueError, match="groups must list a name"):
        mark("011 1 0;", 2, None)


@pytest.mark.parametrize("name", ["p", "chain", "interval"])
def test_a_group_may_have_one_of_our_names(name):
    birds = pd.DataFrame({"h": ["111", "101", "110", "100"] * 5, "sex": list("fffmm") * 4})
    clean, clashing = (
        bc.sample(
            bc.cormack_jolly_seber(birds.rename(columns={"sex": x}), "h", survival=f"~{x} * time"),
            random_seed=1,
        ).posterior["phi"]
        for x in ("sex", name)
    )
    assert clashing.dims == ("chain", "draw", f"{name}_group", "interval")
    np.testing.assert_allclose(clashing, clean)


def test_a_column_named_time_matters_only_where_it_could_be_meant():
    birds = pd.DataFrame({"h": ["1110", "1011", "0110"], "time": [3, 1, 2]})
    counted = bc.cormack_jolly_seber(birds, "h", "time", survival="~time")
    unused = bc.cormack_jolly_seber(birds, "h", survival="~trend")
    for model in (counted, unused):
        assert model.named_vars_to_dims["phi"] == ("interval",)
    with pytest.raises(ValueError, match="'time', which is both a built-in name and a column"):
        bc.cormack_jolly_seber(birds, "h", survival="~time")
