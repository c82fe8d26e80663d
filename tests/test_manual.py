"""The code in the README, the manual, the docstrings and the course examples runs."""

import doctest
import importlib
import re
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), ROOT / "models" / "README.md"]
PYTHON_BLOCK = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)
EXAMPLES = sorted(ROOT.glob("models/*/*.py"))


def short(path):
    return str(path.relative_to(ROOT))


@pytest.mark.slow
@pytest.mark.parametrize("page", [p for p in PAGES if "```python" in p.read_text()], ids=short)
def test_code_in_the_manual_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "manual"}
    for block in PYTHON_BLOCK.findall(page.read_text()):
        exec(compile(block, short(page), "exec"), namespace)
    assert len(namespace) > 2


@pytest.mark.parametrize("page", PAGES, ids=short)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.slow
@pytest.mark.parametrize(
    "source",
    [p for p in sorted(ROOT.glob("bayeschoice/**/*.py")) if ">>>" in p.read_text()],
    ids=short,
)
def test_docstring_examples(source, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    name = ".".join(source.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    assert doctest.testmod(importlib.import_module(name), optionflags=flags).failed == 0


def test_the_table_lists_every_course_example_and_every_file():
    text = (ROOT / "models" / "README.md").read_text()
    listed = set()
    for cell in re.findall(r"^\| ([\d, -]+) \|", text, re.MULTILINE):
        for first, last in re.findall(r"(\d+)(?:-(\d+))?", cell):
            listed.update(range(int(first), int(last or first) + 1))
    assert listed == set(range(1, 50))
    assert [short(p) for p in EXAMPLES if f"({p.parent.name}/{p.name})" not in text] == []


@pytest.mark.slow
@pytest.mark.parametrize("example", EXAMPLES, ids=short)
def test_course_example_prints_its_result(example, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.argv", [str(example)])
    runpy.run_path(str(example), run_name="__main__")
    assert re.search(r"\d", capsys.readouterr().out)


@pytest.mark.slow
def test_the_reference_documents_the_public_functions(tmp_path):
    runpy.run_path(str(ROOT / "docs" / "reference.py"))["build"](tmp_path)
    top = (tmp_path / "bayeschoice.html").read_text(encoding="utf-8")
    assert 'id="sample"' in top
    assert "Any PyMC model" in top
    assert 'id="elicit"' in (tmp_path / "bayeschoice" / "priors.html").read_text(encoding="utf-8")
