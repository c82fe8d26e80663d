"""Each way of installing gives a package that runs the main job from elsewhere, read-only."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
pytestmark = pytest.mark.slow


def python(*arguments, **options):
    run = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, **options)
    assert run.returncode == 0, run.stdout + run.stderr
    return run.stdout


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sources")
    project = folder / "project"
    shutil.copytree(
        ROOT / "bayeschoice", project / "bayeschoice", ignore=lambda *_: ["__pycache__"]
    )
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, project)
    author = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for command in (["init", "-q"], ["add", "."], [*author, "commit", "-qm", "Package"]):
        subprocess.run(["git", *command], cwd=project, check=True)
    python("-m", "build", "--no-isolation", "--outdir", folder, project)
    return {
        "wheel": next(folder.glob("*.whl")),
        "archive": next(folder.glob("*.tar.gz")),
        "git": f"git+{project.as_uri()}",
    }


@pytest.mark.parametrize("kind", ["wheel", "archive", "git"])
def test_installed_package_runs_the_main_job(sources, kind, tmp_path):
    site = tmp_path / "site"
    offline = ["--no-deps", "--no-index", "--no-build-isolation"]
    python("-m", "pip", "install", *offline, "--target", site, sources[kind])
    files = sorted(site.rglob("*"))
    subprocess.run(["chmod", "-R", "a-w", site], check=True)
    environment = os.environ | {"PYTHONPATH": str(site), "PYTHONDONTWRITEBYTECODE": "1"}
    program = "import bayeschoice.__main__ as demo; print(demo.__file__); demo.main()"
    printed = python("-c", program, cwd=tmp_path, env=environment)
    subprocess.run(["chmod", "-R", "u+w", site], check=True)
    assert printed.startswith(str(site))
    assert all(text in printed for text in ("theta[A]", "rho[2]", "asymmetric"))
    assert (site / "bayeschoice" / "py.typed").exists()
    assert sorted(site.rglob("*")) == files  # a superuser could have written despite the mode
