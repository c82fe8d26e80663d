"""The directions in which the parts of the library may depend on each other."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "bayeschoice"
PYMC = ("pymc", "pytensor", "nutpie")
FAMILIES = "bayeschoice.families"
FORBIDDEN = {
    "decisions": (*PYMC, FAMILIES, "bayeschoice.sampling"),
    "risk": (*PYMC, FAMILIES),
    "data": (*PYMC, FAMILIES),
    "graphs": (FAMILIES, "bayeschoice.sampling"),
    "priors": (FAMILIES,),
    "sampling": (FAMILIES,),
}


def imported_by(folder):
    for path in folder.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("part", FORBIDDEN)
def test_shared_code_keeps_to_its_layer(part):
    assert [name for name in imported_by(PACKAGE / part) if name.startswith(FORBIDDEN[part])] == []


@pytest.mark.parametrize(
    "family", sorted(p.parent.name for p in PACKAGE.glob("families/*/__init__.py"))
)
def test_no_family_imports_another(family):
    families = {name for name in imported_by(PACKAGE / "families" / family) if FAMILIES in name}
    assert [name for name in families if name.split(".")[2] != family] == []


@pytest.mark.parametrize("name", ["losses", "capture", "exact", "mixtures", "regression", "series"])
def test_a_namespace_can_be_the_first_thing_used(name):
    program = f"import bayeschoice as bc; print(bc.{name}.__name__)"
    assert name in subprocess.check_output([sys.executable, "-c", program], text=True)


def test_deciding_loads_no_pymc():
    program = """
import sys, numpy as np, xarray as xr, bayeschoice as bc
draws = xr.Dataset({"x": (("chain", "draw"), np.random.default_rng(1).normal(size=(2, 200)))})
idata = xr.DataTree.from_dict({"posterior": draws})
bc.estimate(idata, loss=bc.losses.Linex(0.1)), bc.hpd(idata, "x"), bc.datasets.load("lh")
bc.hypothesis, bc.decide, bc.value_of_information, bc.shrink, bc.risk.minimax, bc.read_mark
print(sorted({"pymc", "pytensor", "arviz", "matplotlib"} & set(sys.modules)))
"""
    run = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=True
    )
    assert run.stdout.strip() == "[]"
