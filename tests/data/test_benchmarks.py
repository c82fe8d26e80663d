import json
import sys

import numpy as np
import pandas as pd
import pytest

from benchmarks import machine, measure, report, workloads
from benchmarks.__main__ import main
from benchmarks.peers.jobs import inputs


def row(program, first=1.0, repeat=1.0, peak=100, **more):
    return {
        "workload": "ar", "size": "large", "program": program, "seed": 1, "run": "Monday",
        "hardware": "abacus", "versions": [f"{program} 1"], "load": 0,
        "first_answer_s": first, "repeat_s": repeat, "peak_mb": peak, "ess": 2000, "rhat": 1.0,
        "methods": ["exact"], "repeats_s": [repeat], "import_s": 1.0,
    } | more  # fmt: skip


PEER_ROWS = [
    row("pymc", 20, 3, 400),
    row("stan", 15, 6),
    row("jags", 2, 1.8),
    row("stan-expert", 5, 0.5),
]


def verdicts(rows):
    lines = [line.strip("| ").split(" | ") for line in report.markdown(rows).splitlines()]
    return {cells[2]: cells[5:] for cells in lines if len(cells) == 8 and cells[6].endswith("x")}


def test_each_target_is_judged_against_its_own_peers():
    assert verdicts([row("bayeschoice", 1, 0.2, 500), *PEER_ROWS]) == {
        "First answer": ["15x", "10x", "met"],
        "Repeat": ["9x", "10x", "**not met**"],
        "Repeat, reduced Stan": ["2.5x", "2x", "met"],
        "Peak memory": ["0.8x", "1x", "**not met**"],
    }


@pytest.mark.parametrize("fault", [{"ess": 999}, {"rhat": 1.02}, {"warnings": ["two modes"]}])
def test_fast_but_bad_draws_meet_no_target(fault):
    found = verdicts([row("bayeschoice", 0.01, 0.01, **fault), *PEER_ROWS])
    assert [cells[2] for cells in found.values()] == [
        "**not met**: the draws failed their checks"
    ] * 4


def test_a_verdict_names_the_peers_that_it_lacks():
    found = verdicts([row("bayeschoice"), row("pymc", 20)])
    assert found["First answer"][2] == "met, without stan"
    assert found["Repeat, reduced Stan"][2] == "not measured"


def test_a_rerun_replaces_its_rows_and_the_report_says_so():
    rows = [row("bayeschoice", 3), *PEER_ROWS]
    assert "different runs" not in report.markdown(rows)
    rows += [row("bayeschoice", 0.5, run="Tuesday"), row("stan", skipped=True, run="Tuesday")]
    assert verdicts(rows)["First answer"] == ["30x", "10x", "met"]
    assert "2 different runs" in report.markdown(rows)


def test_a_missing_peer_is_skipped_and_named(monkeypatch, tmp_path, capsys):
    monkeypatch.setitem(machine.PROBES, "bayesm", [tmp_path / "absent"])
    output = tmp_path / "rows.jsonl"
    assert main(["--programs", "bayesm", "--output", str(output)]) == 0
    printed = capsys.readouterr().out
    assert "Skipped because not installed: bayesm." in printed
    main(["--report", str(output)])
    assert capsys.readouterr().out == printed


def test_only_peers_gain_from_a_high_ess():
    rng = np.random.default_rng(0)
    draws = {"phi": rng.random((4, 1000, 6)), "p": rng.random((4, 1000))}
    times = {"compile": [1, 1], "warmup": [2, 2], "draw": [8, 8]}
    cold = {"times": {"compile": [30, 30]}}
    peer = measure.summarise_peer("cjs", {"times": times, "draws": draws, "peak_mb": 1}, cold)
    assert 3000 < peer["ess"] < 4500
    assert peer["repeat_s"] == pytest.approx(2 + 8000 / peer["ess"], abs=1e-4)
    assert peer["first_answer_s"] == pytest.approx(30 + peer["repeat_s"])

    fits = [
        {"seconds": [s, s], "draws": draws, "method": "", "warning": None} for s in (9, 1, 2, 6)
    ]
    fits[-1]["draws"] = draws | {"p": draws["p"].cumsum(axis=1)}
    result = {"fits": fits, "times": {}, "peak_mb": 1, "imported_on_the_clock": []}
    ours = measure.summarise_ours("cjs", result)
    assert (ours["first_answer_s"], ours["repeat_s"], ours["slowest"]) == (9, 2, "p[0]")
    assert ours["ess"] < 100


def test_peak_memory_is_the_timed_process_s_own(tmp_path):
    code = "import sys; held = b'x' * (60 << 20); open(sys.argv[2], 'w').write('{}')"
    assert 60 < measure.launch([sys.executable, "-c", code], {}, tmp_path, 0)["peak_mb"] < 90


def test_a_crash_and_the_cap_are_told_apart(tmp_path):
    with pytest.raises(measure.Failed, match="ZeroDivisionError"):
        measure.launch([sys.executable, "-c", "1 / 0"], {}, tmp_path, 60)
    with pytest.raises(measure.Stopped):
        measure.launch([sys.executable, "-c", "while True: pass"], {}, tmp_path, 1)


def test_the_peers_m_array():
    m = inputs("cjs", pd.DataFrame({"history": ["1010000", "1010000", "0000011"]}))["m"]
    found = {(i, j): m[i, j] for i, j in np.argwhere(m)}
    assert found == {(0, 1): 2, (2, 6): 2, (5, 5): 1}


def test_the_hierarchy_has_its_stated_size():
    data = workloads.make("hierarchy", "large", 3)
    assert (len(data), data["group"].nunique()) == (100_000, 5_000)


@pytest.mark.slow
def test_bayeschoice_is_timed_from_end_to_end(tmp_path):
    output = tmp_path / "rows.jsonl"
    options = "--workloads ar --sizes small --programs bayeschoice --output"
    assert main([*options.split(), str(output)]) == 0
    found = json.loads(output.read_text())
    assert found["ess"] >= 1000
    assert len(found["repeats_s"]) == measure.REPEATS
    assert abs(found["means"]["mu[0]"] - 2) < 4 * found["sds"][0]
