"""python -m calibration: fit simulated data, save each result, and print the table."""

import argparse
import json
import os
import sys
from concurrent.futures import ProcessPoolExecutor, as_completed
from multiprocessing import get_context
from pathlib import Path

for _library in ("OMP", "OPENBLAS", "MKL"):  # the workers already fill the cores
    os.environ.setdefault(f"{_library}_NUM_THREADS", "1")

from benchmarks.machine import hardware  # noqa: E402
from calibration import fitting, report  # noqa: E402
from calibration.families import FAMILIES, by_factory  # noqa: E402
from calibration.faults import FAULTS  # noqa: E402


def parse(arguments):
    names = [*FAMILIES, *by_factory(d for designs in FAMILIES.values() for d in designs)]
    parser = argparse.ArgumentParser(prog="python -m calibration", description=__doc__)
    add = parser.add_argument
    add("check", nargs="?", default="ranks", choices=["ranks", "coverage", "faults"])
    add("--only", nargs="+", choices=names, metavar="NAME", help="families or factories")
    add("--fits", type=int, default=1000, help="for each factory or fault (default: 1000)")
    add("--workers", type=int, default=1, help="processes; the results do not depend on it")
    add("--output", type=Path, default=Path("build/calibration"), help="folder of saved fits")
    add("--resume", action="store_true", help="keep the saved fits, and run only the missing ones")
    options = parser.parse_args(arguments)
    if options.fits < 0 or options.workers < 1:
        parser.error("--fits must be at least 0, and --workers at least 1")
    for family in selected(options):
        if (path := file_of(options, family)).exists() and not options.resume:
            parser.error(f"{path} holds earlier fits: add --resume, or choose another --output")
    return options


def selected(options):
    """By family, the designs of each row of the table."""
    if options.check == "faults":
        return {"planted": {design.label: [design] for design in FAULTS}}
    families = {
        family: {
            factory: own
            for factory, own in by_factory(designs).items()
            if not options.only or {family, factory} & set(options.only)
        }
        for family, designs in FAMILIES.items()
    }
    return {family: rows for family, rows in families.items() if rows}


def file_of(options, family):
    return options.output / f"{options.check}-{family}.jsonl"


def saved(path):
    lines = path.read_text().splitlines() if path.exists() else []
    return [fitting.Fit(**json.loads(line)) for line in lines]


def finished(tasks, workers):
    if workers == 1:
        yield from (fitting.fit(*task) for task in tasks)
        return
    pool = ProcessPoolExecutor(workers, get_context("spawn"))
    try:
        for future in as_completed([pool.submit(fitting.fit, *task) for task in tasks]):
            yield future.result()
    finally:
        pool.shutdown(cancel_futures=True)


def complete(path, rows, check, options):
    """Run the fits that the file lacks, and return all that it then holds for each row."""
    done = {(fit.factory, fit.label, fit.index) for fit in saved(path)}
    tasks = [
        (design, check, index)
        for designs in rows.values()
        for design, index in fitting.schedule(designs, check, options.fits)
        if (design.factory, design.label, index) not in done
    ]
    print(f"{path}: {len(done):,} fits saved, {len(tasks):,} to run", file=sys.stderr)
    for fit in finished(tasks, options.workers):
        with path.open("a") as file:
            print(json.dumps(vars(fit)), file=file)
    fits, found = saved(path), {}
    for name, designs in rows.items():
        keys = {(design.factory, design.label) for design in designs}
        if own := [fit for fit in fits if (fit.factory, fit.label) in keys]:
            found[name] = own
    return found


def main(arguments=None):
    """The exit status is 1 if a factory fails, or if a planted fault goes unnoticed."""
    options = parse(arguments)
    planted = options.check == "faults"
    check = fitting.RANKS if planted else options.check
    options.output.mkdir(parents=True, exist_ok=True)
    rows, incidents = {}, []
    for family, designs in selected(options).items():
        own = complete(file_of(options, family), designs, check, options)
        together = [fit for fits in own.values() for fit in fits]
        rows |= {name if planted else f"`{name}`": fits for name, fits in own.items()}
        if len(own) > 1 and options.check == fitting.RANKS:
            rows[f"**all {family}**"] = together
        incidents += [f"- {line}" for fit in together if (line := report.incident(fit))]
    print(report.table(check, rows), "", *incidents, "", hardware(), sep="\n")
    return int(any(report.passed(check, fits) == planted for fits in rows.values()))


if __name__ == "__main__":
    sys.exit(main())
