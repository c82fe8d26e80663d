"""Time every public call on a small and a large simulated input.

Run ``python -m benchmarks.calls [--times 10] [--seed N] [NAME ...]``. Times are CPU seconds on one
thread: of the first such call, on small data, and then of two more on other data. ``--memory`` adds
the most that the large call allocates. ``--times 10`` makes the large input ten times larger.
``--plain`` times ``pm.sample`` on each factory's model instead, and ``--process`` a whole program.
"""

import argparse
import re
import subprocess
import sys
import tracemalloc

from threadpoolctl import threadpool_limits

from benchmarks.calls import catalogue
from benchmarks.calls.data import table
from benchmarks.clock import cpu_and_wall

SMALL, LARGE = 300, 30_000
_PROGRAM = """
import sys, pandas as pd, bayeschoice as bc
model = bc.{}(pd.read_csv(sys.stdin, dtype={{c: str for c in {!r}}}), *{!r})
bc.estimate(bc.sample(model, random_seed=1, progressbar=False))
"""


def seconds(call):
    start = cpu_and_wall()
    call()
    return (cpu_and_wall() - start)[0]


def megabytes(call):
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def whole_process(factory):
    """From a CSV file to estimates in a new process, imports included."""
    program = _PROGRAM.format(factory, ["closed", "open", "sites"], catalogue.FACTORIES[factory][0])

    def prepare(data):
        text = data.to_csv(index=False)
        return lambda: subprocess.run(
            [sys.executable, "-c", program], input=text, text=True, check=True
        )

    return prepare


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="only calls that match one of these patterns")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--times", type=int, default=1)
    parser.add_argument("--memory", action="store_true", help="run the large call again, traced")
    parser.add_argument("--plain", action="store_true", help="one chain of pm.sample")
    parser.add_argument("--process", action="store_true", help="a new process for each fit")
    options = parser.parse_args()
    calls, large = catalogue.CALLS, LARGE * options.times
    if options.plain:
        calls, large = {name: catalogue.plain(name) for name in catalogue.FACTORIES}, large // 10
    elif options.process:
        calls = {name: whole_process(name) for name in catalogue.FACTORIES}
    print(f"| Call | First, s | {SMALL} rows, s | {large:,} rows, s |{' MB |' * options.memory}")
    print("|---|--:|--:|--:|" + "--:|" * options.memory)
    for label, prepare in calls.items():
        if options.names and not any(re.search(name, label) for name in options.names):
            continue
        cells = []
        for rows, seed in (SMALL, options.seed + 1), (SMALL, options.seed), (large, options.seed):
            call = prepare(table(rows, seed))
            cells.append(f"{seconds(call):.3f}")
        cells += [f"{megabytes(call):,.0f}"] if options.memory else []
        print("|", " | ".join([label, *cells]), "|", flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
