"""Time one program on one workload in a fresh process, and check its draws off the clock."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from .clock import read_json, write_json
from .peers.jobs import IN_R, SHORT, USUAL, inputs
from .workloads import EFFECTS, WATCHED, make

HOME = Path(__file__).resolve().parent
OURS = "bayeschoice"
TARGET_ESS = 1000
REPEATS = 5
THREADS = ("OMP", "OPENBLAS", "MKL", "NUMBA", "RAYON", "STAN")


class Stopped(Exception):
    """The timed process reached the cap."""


class Failed(Exception):
    """The timed process crashed. The argument is the end of its output."""


def launch(command, job, folder, cap):
    """Run a job on one thread, with its caches in ``folder``, and return its result."""
    job_path, result, usage, log = (folder / name for name in ("job", "result", "usage", "log"))
    write_json(job_path, job)
    env = os.environ | {f"{name}_NUM_THREADS": "1" for name in THREADS}
    env["PYTENSOR_FLAGS"] = f"base_compiledir={folder / 'pytensor'}"
    env["NUMBA_CACHE_DIR"] = str(folder / "numba")
    env["PYTHONPATH"] = os.pathsep.join(filter(None, [str(HOME.parent), env.get("PYTHONPATH")]))
    env.pop("PYTHONDONTWRITEBYTECODE", None)  # or every import would compile its source
    supervised = [
        sys.executable,
        HOME / "supervise.py",
        usage,
        str(cap),
        *command,
        job_path,
        result,
    ]
    with log.open("w") as output:
        subprocess.run(supervised, cwd=folder, env=env, stdout=output, stderr=output, check=True)
    used = read_json(usage)
    if not used["status"]:
        return read_json(result) | {"peak_mb": used["peak_mb"]}
    if cap and used["cpu_s"] > 0.9 * cap:  # the kernel enforces the cap with a coarser clock
        raise Stopped
    raise Failed(log.read_text(errors="replace").strip()[-2000:] or f"status {used['status']}")


def diagnose(workload, draws):
    """Least bulk ESS, worst R-hat, and the moments of the watched variables.

    ``draws`` maps each name to an array that starts with chain and draw.
    """
    import arviz as az

    draws = {name: np.atleast_3d(x) for name, x in draws.items()}
    if workload == "mixture":
        order = draws["mu"].argsort(axis=2)
        draws = {name: np.take_along_axis(x, order, 2) for name, x in draws.items()}
    if workload == "rats" and "tau" in draws:
        for kind in ("mu", "tau"):
            draws |= {f"{kind}_{e}": draws[kind][..., [k]] for k, e in enumerate(EFFECTS)}
    tree = az.from_dict({"posterior": {name: draws[name] for name in WATCHED[workload]}})
    table = az.summary(tree, round_to="none")
    ess = table["ess_bulk"].fillna(0)
    return {
        "ess": float(ess.min()),
        "rhat": float(table["r_hat"].max()),
        "slowest": ess.idxmin(),
        "means": table["mean"].round(5).to_dict(),
        "sds": table["sd"].round(5).to_list(),
        "mcses": table["mcse_mean"].round(6).to_list(),
    }


def _seconds(times):
    cpu = {f"{stage}_s": round(float(pair[0]), 4) for stage, pair in times.items()}
    return cpu | {"wall_s": {stage: round(float(pair[1]), 4) for stage, pair in times.items()}}


def summarise_ours(workload, result):
    """The whole of each fit counts, however far its ESS is above the target."""
    fits = result["fits"]
    found = [diagnose(workload, fit["draws"]) for fit in fits]
    seconds = np.array([fit["seconds"] for fit in fits])
    times = result["times"] | {"first_answer": seconds[0], "repeat": np.median(seconds[1:], axis=0)}
    least = min(found, key=lambda each: each["ess"])
    worst = {
        "ess": least["ess"],
        "slowest": least["slowest"],
        "rhat": max(each["rhat"] for each in found),
        "warnings": [fit["warning"] for fit in fits if fit["warning"]],
        "methods": sorted({fit["method"] for fit in fits}),
        "repeats_s": seconds[1:, 0].round(4).tolist(),
    }
    kept = {key: result[key] for key in ("peak_mb", "imported_on_the_clock")}
    return _seconds(times) | kept | found[0] | worst


def summarise_peer(workload, result, cold=None):
    """Only the draws needed for the target ESS count. ``cold`` compiled from an empty cache."""
    times = {stage: np.array(pair, float) for stage, pair in result["times"].items()}
    if cold:
        times |= {"warm_compile": times["compile"], "compile": np.array(cold["times"]["compile"])}
    found = diagnose(workload, result["draws"])
    times["repeat"] = times["warmup"] + times["draw"] * TARGET_ESS / max(found["ess"], 1)
    times["first_answer"] = times["compile"] + times["repeat"]
    kept = {"peak_mb": result["peak_mb"], "divergences": result.get("divergences")}
    return _seconds(times) | kept | found


def _time_ours(job, folder, cap):
    command = [sys.executable, "-m", "benchmarks.fit_bayeschoice"]
    return summarise_ours(job["workload"], launch(command, job | {"repeats": REPEATS}, folder, cap))


def _time_peer(job, folder, cap):
    workload, peer = job["workload"], job["program"]
    short = SHORT.get((workload, peer)) if job["size"] == "large" else None
    lengths = dict(zip(("chains", "warmup", "draws"), short or USUAL[peer], strict=True))
    job = job | lengths
    job["home"] = str(HOME / "peers")
    job["data"] = inputs(workload, make(workload, job["size"], job["seed"]))
    job["variables"] = ("mu", "tau", "sigma") if workload == "rats" else WATCHED[workload]
    if peer in IN_R:
        command, cold = ["Rscript", HOME / "peers" / "fit.R"], None
    else:
        command = [sys.executable, "-m", "benchmarks.peers.fit"]
        cold = launch(command, job | {"compile_only": True}, folder, cap=0)
    result = launch(command, job | {"compile_only": False}, folder, cap)
    return lengths | summarise_peer(workload, result, cold)


def measure(job, cap):
    """The figures for a job's ``workload``, ``size``, ``program`` and ``seed``, or why none."""
    time_it = _time_ours if job["program"] == OURS else _time_peer
    with tempfile.TemporaryDirectory() as folder:
        try:
            return time_it(job, Path(folder), cap)
        except Stopped:
            return {"stopped_at_s": cap}
        except Failed as failure:
            return {"error": str(failure)}
