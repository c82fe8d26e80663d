"""Run bayeschoice on one job: python -m benchmarks.fit_bayeschoice JOB.json RESULT.json."""

import gc
import sys

from .clock import TIMES, read_json, timed, write_json


def _packages():
    return {name.partition(".")[0] for name in sys.modules} - sys.stdlib_module_names


def main(job_path, result_path):
    job = read_json(job_path)
    with timed("import"):
        import pymc  # noqa: F401

        import bayeschoice as bc
        from bayeschoice.trace import WARNING

        from .workloads import CALLS, WATCHED, make

        name, arguments = CALLS[job["workload"]]
        factory, sample = getattr(bc, name), bc.sample

    def fit(seed):
        data = make(job["workload"], job["size"], seed)
        with timed("fit"):
            trace = sample(factory(data, **arguments), random_seed=seed)
        posterior = trace["posterior"]
        return {
            "seconds": TIMES.pop("fit"),
            "method": posterior.attrs["method"],
            "warning": posterior.attrs.get(WARNING),
            "draws": {name: posterior[name].to_numpy().copy() for name in WATCHED[job["workload"]]},
        }

    fits, before = [], _packages()
    for seed in range(job["seed"], job["seed"] + 1 + job["repeats"]):
        fits.append(fit(seed))
        gc.collect()  # a trace refers to itself, and would count in the next one's peak memory
    late = sorted(name for name in _packages() - before if not name.startswith("_"))
    write_json(result_path, {"times": TIMES, "fits": fits, "imported_on_the_clock": late})


if __name__ == "__main__":
    main(*sys.argv[1:])
