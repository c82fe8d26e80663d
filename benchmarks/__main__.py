"""Time bayeschoice beside its peers, and print the times and ratios as Markdown."""

import argparse
import json
import os
import sys
from datetime import UTC, datetime
from pathlib import Path

from . import machine
from .measure import OURS, measure
from .peers.jobs import PEERS
from .report import PROGRAMS, markdown, times_cell
from .workloads import SIZES


def _parser():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    filters = {"workloads": tuple(SIZES), "sizes": ("small", "large"), "programs": PROGRAMS}
    for name, valid in filters.items():
        parser.add_argument(f"--{name}", nargs="+", choices=valid, default=valid)
    parser.add_argument("--seed", type=int, default=1, help="for the data and the samplers")
    parser.add_argument(
        "--cap", type=int, default=300, help="CPU seconds for a sampling process; 0 for no cap"
    )
    files = parser.add_mutually_exclusive_group()
    files.add_argument(
        "--output", type=Path, help="append each row to this JSON-lines file, and report all of it"
    )
    files.add_argument("--report", type=Path, help="report this file and run nothing")
    return parser


def _read(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def _run(jobs, cap, output):
    run = {"run": datetime.now(UTC).isoformat(timespec="seconds"), "hardware": machine.hardware()}
    versions = {name: machine.versions(name) for name in {job["program"] for job in jobs}}
    rows = []
    for job in jobs:
        installed = versions[job["program"]]
        row = job | (measure(job, cap) if installed else {"skipped": True})
        row |= run | {"versions": installed, "load": os.getloadavg()[0]}
        rows.append(row)
        if output:
            with output.open("a") as file:
                file.write(json.dumps(row) + "\n")
        print("{workload} {size} {program}:".format(**row), times_cell(row), file=sys.stderr)
        if "error" in row:
            print(row["error"], file=sys.stderr)
    return rows


def main(arguments=None):
    parser = _parser()
    options = parser.parse_args(arguments)
    if options.report:
        if not options.report.is_file():
            parser.error(f"there is no file {options.report}")
        print(markdown(_read(options.report)))
        return 0
    if options.seed < 0 or options.cap < 0:
        parser.error("--seed and --cap cannot be negative")
    jobs = [
        {"workload": workload, "size": size, "program": program, "seed": options.seed}
        for size in options.sizes
        for workload in options.workloads
        for program in options.programs
        if size in SIZES[workload] and (program == OURS or workload in PEERS[program])
    ]
    if not jobs:
        parser.error("none of these programs runs these workloads at these sizes")
    if options.output:
        options.output.parent.mkdir(parents=True, exist_ok=True)
        options.output.touch()
    rows = _run(jobs, options.cap, options.output)
    print(markdown(_read(options.output) if options.output else rows))
    return int(any("error" in row for row in rows))


if __name__ == "__main__":
    sys.exit(main())
