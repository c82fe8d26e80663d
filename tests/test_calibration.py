"""A short, seeded run of the calibration, and checks of its own arithmetic."""

import ast
import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import bayeschoice as bc
from calibration import fitting, report, verdicts
from calibration.__main__ import main
from calibration.families import FAMILIES, by_factory
from calibration.faults import FAULTS
from tests.test_contract import CASES

DESIGNS = [design for designs in FAMILIES.values() for design in designs]


def run(designs, count):
    plan = fitting.schedule(designs, fitting.RANKS, count)
    return [fitting.fit(design, fitting.RANKS, index) for design, index in plan]


def fits_with(ranks, **fields):
    return [
        fitting.Fit(fitting.RANKS, "ar", "made up", i, False, values={"x": rank}, **fields)
        for i, rank in enumerate(ranks)
    ]


def test_every_factory_has_designs_for_both_checks():
    factories = {case.factory for case in CASES.values()}
    assert {design.factory for design in DESIGNS if design.fixed} == factories
    assert len(set(map(str, DESIGNS))) == len(DESIGNS)


def test_simulators_import_nothing_from_the_library():
    imported = set()
    for path in (Path(fitting.__file__).parent / "families").glob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                imported.add(getattr(node, "module", node.names[0].name).split(".")[0])
    assert imported == {"calibration", "dataclasses", "functools", "numpy", "pandas", "scipy"}


def test_ranks_are_uniform_although_most_values_tie():
    rng = np.random.default_rng(1)
    ranks = [fitting.rank(row[0], row[1:], rng) for row in rng.poisson(0.7, (5000, 10))]
    assert stats.kstest(ranks, "uniform").pvalue > 0.001


def test_uniform_ranks_are_rejected_no_more_often_than_the_level():
    rows = np.random.default_rng(1).random((400, 30))
    rejected = sum(verdicts.uniformity(row) < 0.1 for row in rows)
    assert 0 < rejected <= stats.binom.ppf(0.999, len(rows), 0.1)


@pytest.mark.parametrize(("shift", "width"), [(0.25, 1), (0, 1.2), (0, 0.8), (np.nan, 1)])
def test_shifted_narrow_wide_and_undefined_posteriors_fail(shift, width):
    scores = np.random.default_rng(1).normal(size=1000)
    assert report.passed(fitting.RANKS, fits_with(stats.norm.cdf(scores)))
    assert not report.passed(fitting.RANKS, fits_with(stats.norm.cdf(shift + width * scores)))


@pytest.mark.parametrize("trouble", [{"mark": "R-hat is 1.2"}, {"error": "ValueError: no"}])
def test_one_unusable_fit_in_a_hundred_is_too_many(trouble):
    sound, bad = fits_with(np.random.default_rng(1).random(199)), fits_with([0.5], **trouble)
    assert report.passed(fitting.RANKS, sound + bad)
    assert not report.passed(fitting.RANKS, sound[:99] + bad)


def test_poor_coverage_fails():
    assert report.passed(fitting.COVERAGE, fits_with(np.arange(100) < 85))
    assert not report.passed(fitting.COVERAGE, fits_with(np.arange(100) < 60))


def test_a_fit_that_raises_is_counted(monkeypatch):
    monkeypatch.setattr(bc, "sample", lambda *_, **__: 1 / 0)
    fits = run(FAMILIES["exact"], 2)
    assert "| 2 | 2 | 0 | 0 | 2 |" in report.table(fitting.RANKS, {"conjugate": fits})
    assert "ZeroDivisionError" in report.incident(fits[0])


def test_the_command_resumes_to_the_same_results_and_overwrites_none(tmp_path, capsys):
    def command(folder, fits, *more):
        output = tmp_path / folder
        assert main(["--only", "conjugate", "--fits", fits, "--output", str(output), *more]) == 0
        lines = (output / "ranks-exact.jsonl").read_text().splitlines()
        return [json.loads(line)["values"] for line in lines]

    command("twice", "2")
    with pytest.raises(SystemExit):
        command("twice", "5")
    assert "add --resume" in capsys.readouterr().err
    assert command("twice", "5", "--resume") == command("once", "5")
    assert "| `conjugate` | 5 |" in capsys.readouterr().out


@pytest.mark.slow
def test_two_workers_give_the_ranks_of_one(tmp_path):
    command = [sys.executable, "-m", "calibration", "--only", "conjugate", "--fits", "4"]
    root = Path(__file__).parents[1]
    subprocess.run([*command, "--workers", "2", "--output", tmp_path], cwd=root, check=True)
    lines = (tmp_path / "ranks-exact.jsonl").read_text().splitlines()
    found = {fit["label"]: fit["values"] for fit in map(json.loads, lines)}
    assert found == {fit.label: fit.values for fit in run(FAMILIES["exact"], 4)}


@pytest.mark.slow
@pytest.mark.parametrize("family", FAMILIES)
def test_ranks_are_uniform(family):
    factories = by_factory(FAMILIES[family]).values()
    count = 150 if family == "exact" else 36 // len(factories)
    fits = [fit for designs in factories for fit in run(designs, count)]
    assert [report.incident(fit) for fit in fits if fit.error or fit.mark] == []
    verdict = verdicts.judge_ranks(fits)
    assert verdict.passed, verdict


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "groups", "count"), [(FAULTS[0], 2, 250), (FAULTS[1], 300, 50)], ids=str
)
def test_a_planted_fault_is_caught(fault, groups, count):
    """Few fits suffice where each shows most: a prior's fault in little data, the other in much."""
    fits = run([replace(fault, sizes=(groups,))], count)
    assert not any(fit.error or fit.mark for fit in fits)
    assert not verdicts.judge_ranks(fits).passed
