"""Describe the hardware, and find which programs are installed."""

import os
import platform
import re
import subprocess
import sys
from pathlib import Path


def _python(*packages):
    code = f"from importlib.metadata import version\nfor p in {packages}: print(p, version(p))"
    return [sys.executable, "-c", code]


def _r(package, more=""):
    code = (
        f"library({package}); library(jsonlite); writeLines(c(paste('R', getRversion()), "
        f"paste('{package}', packageVersion('{package}')){more}))"
    )
    return ["Rscript", "-e", code]


_STAN = [
    sys.executable,
    "-c",
    "import cmdstanpy as c; print('CmdStan %d.%d' % c.cmdstan_version()[:2]); "
    "print('CmdStanPy', c.__version__)",
]
#: Each command prints versions, one to a line, and fails if the program is not installed.
PROBES = {
    "bayeschoice": _python("bayeschoice", "pymc", "pytensor", "numba", "numpy", "scipy", "pandas"),
    "pymc": _python("pymc", "nutpie", "numba", "arviz"),
    "stan": _STAN,
    "jags": _r("rjags", ", paste('JAGS', jags.version())"),
    "bayesm": _r("bayesm"),
    "stan-expert": _STAN,
}


def versions(program):
    """The versions of a program's parts, or None if it is not installed."""
    try:
        probe = subprocess.run(PROBES[program], capture_output=True, text=True, check=True)
    except (FileNotFoundError, subprocess.CalledProcessError):
        return None
    return probe.stdout.splitlines()


def hardware():
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    return (
        f"{model[1] if model else platform.machine()}, {os.cpu_count()} cores, {memory:.0f} GB, "
        f"{platform.system()}, Python {platform.python_version()}"
    )
