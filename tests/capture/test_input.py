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
@given(st.data(), st.sampled_from([",", ", ", ";", " | "]))
def test_sites_may_be_words_and_numbers(data, separator):
    sites = data.draw(st.sampled_from([["7", "12", "99"], ["North Bay", "Île-Verte", "b"]]))
    codes = st.lists(st.sampled_from(["0", ".", *sites]), min_size=4, max_size=4)
    rows = data.draw(st.lists(codes.filter(set(sites).intersection), min_size=1, max_size=6))
    frame = pd.DataFrame({"history": map(separator.join, rows)})
    assert decoded(frame) == decoded(pd.DataFrame(rows), range(4)) == list(map("".join, rows))


@seeded
@given(st.lists(st.text("001.AB ,;-_\t\n?é", max_size=7), min_size=1, max_size=4))
def test_any_history_keeps_its_codes_or_is_refused_with_a_reason(texts):
    try:
        found = decoded(pd.DataFrame({"history": texts}))
    except ValueError as error:
        assert re.match(r"Column 'history', row \d|The histories have 1 occ", str(error))
    else:
        between = r"[\s,;_-]"
        assert [re.sub(between, "", x) for x in found] == [re.sub(between, "", x) for x in texts]


@seeded
@given(histories("1"), st.data())
def test_a_stray_character_names_its_row(texts, data):
    row = data.draw(st.integers(0, len(texts) - 1))
    at = data.draw(st.integers(0, len(texts[row]) - 1))
    texts[row] = texts[row][:at] + data.draw(st.sampled_from("?*x2#é")) + texts[row][at + 1 :]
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
    gaps = st.sampled_from([" ", "\t", "   ", " /* 1; */ ", "/* two\r\nlines */", "\u00a0", "\n"])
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


@seeded
@given(histories("1AB"), st.data())
def test_damage_to_one_record_of_a_mark_file_names_its_line(texts, data):
    texts = texts * 3  # so that the sound records are the majority
    lines = [f"{history} {data.draw(st.integers(1, 99))} 0 2.5;" for history in texts]
    row = data.draw(st.integers(0, len(lines) - 1))
    history, rest = lines[row].split(" ", 1)
    lines[row] = data.draw(
        st.sampled_from(
            [
                f"{history}1 {rest}",
                f"{'0' * len(history)} {rest}",
                f"{history[1:]}? {rest}",
                f"{history} 1 {rest}",
                f"{history} 1 2.5;",
                f"{history} 1 0 2,5;",
                f"{history} 0.5 0 2.5;",
                f"{history} 1 0 1e999;",
                f"{history} {rest[:-1]}",
                f"{history} {rest} adult male",
                f"{history} {rest} /* open",
                f"ring7 {history} {rest}",
            ]
        )
    )
    with pytest.raises(ValueError, match=f"Line {row + 3}:"):
        mark("/* two\nlines */\n" + "\n".join(lines), ["f", "m"], ["mass"])


@pytest.mark.parametrize(
    "text", ["Dippers\n1010011 3;\n0110000 1;", "Old data\n101 3;\n110 1;", "101 3; end"]
)
def test_a_remark_outside_a_comment_is_called_one(text):
    with pytest.raises(ValueError, match=r"Line 1: .*remarks between"):
        mark(text, ["all"])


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
    assert len(mark("101 2;\r\n\x1a")) == 1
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


def test_a_column_named_site_is_refused_only_where_it_could_be_meant():
    birds = pd.DataFrame({"h": ["AAB", "B0B", "0AA"], "site": list("xyx")})
    by_default = bc.arnason_schwarz(birds, "h")
    constant = bc.arnason_schwarz(birds.assign(site="marsh"), "h", survival="~site")
    assert by_default.coords["site"] == constant.coords["site"] == ("A", "B")
    one_site = bc.cormack_jolly_seber(birds.assign(h="101"), "h", survival="~site")
    assert one_site.coords["site"] == ("x", "y")
    with pytest.raises(ValueError, match=r"data.drop\(columns='site'\).*data.rename.*'own_site'"):
        bc.arnason_schwarz(birds, "h", survival="~site")


def test_a_keyword_is_a_group_by_itself_and_is_named_inside_a_call():
    birds = pd.DataFrame({"h": ["111", "101", "011"], "class": list("aba")})
    assert bc.cormack_jolly_seber(birds, "h", survival="~class").coords["class"] == ("a", "b")
    with pytest.raises(ValueError, match="'class' is a Python keyword"):
        bc.cormack_jolly_seber(birds, "h", survival="~C(`class`)")


@pytest.mark.parametrize(
    ("history", "options", "message"),
    [
        (["1" * 301], {}, "2 to 300"),
        ([",".join(map(str, range(1, 32)))], {}, "limit of 30"),
        (["A" * 200] * 30, {"survival": "~time * ring"}, "limit of 5,000"),
        (["A" * 300] * 100_001, {"survival": "~mass"}, "limit is 30,000,000"),
    ],
)
def test_limits(history, options, message):
    rows = np.arange(len(history))
    birds = pd.DataFrame({"h": history, "mass": rows, "ring": pd.Categorical(rows)})
    with pytest.raises(ValueError, match=message):
        bc.arnason_schwarz(birds, "h", **options)
