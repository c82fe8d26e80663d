"""Markdown tables of the fits."""

import numpy as np

from calibration import verdicts
from calibration.fitting import COVERAGE, INTERVAL, RANKS

_COUNTS = ("Fits", "Tiny", "Fell back", "Marked", "Errors", "CPU s")
#: The last resorts, which compile the model.
_FALL_BACKS = ("nuts", "pymc")
_HEADINGS = {
    RANKS: ("Tests", "Corrected p", "Least uniform"),
    COVERAGE: (f"Mean coverage of {INTERVAL:.0%}", "Lowest", "Lowest for"),
}


def passed(check, fits):
    judge = verdicts.judge_ranks if check == RANKS else verdicts.judge_coverage
    unusable = sum(bool(fit.mark or fit.error) for fit in fits)
    return judge(fits).passed and unusable < verdicts.MOST_MARKED * len(fits)


def table(check, rows):
    """``rows`` maps the name of each row to its fits."""
    headings = ("", *_COUNTS, *_HEADINGS[check], "Result")
    lines = [headings, ["---"] * len(headings)]
    for name, fits in rows.items():
        findings = _ranks(fits) if check == RANKS else _coverage(fits)
        lines.append([name, *_counts(fits), *findings, "pass" if passed(check, fits) else "FAIL"])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def incident(fit):
    """One line on a fit that raised an error, was marked or fell back; else an empty string."""
    what = (
        fit.error or fit.mark or (f"fell back to {fit.method}" if fit.method in _FALL_BACKS else "")
    )
    return what and f"{fit.check}, {fit.factory}: {fit.label}, fit {fit.index}: {what}"


def _counts(fits):
    flags = [
        (1, fit.tiny, fit.method in _FALL_BACKS, bool(fit.mark), bool(fit.error)) for fit in fits
    ]
    seconds = np.median([fit.seconds for fit in fits])
    return [*(f"{count:,}" for count in np.sum(flags, axis=0)), f"{seconds:.2f}"]


def _ranks(fits):
    verdict = verdicts.judge_ranks(fits)
    return [str(verdict.tests), f"{verdict.p:.2g}", f"`{verdict.worst}`"]


def _coverage(fits):
    if not (found := verdicts.by_design(fits)):
        return ["", "", ""]
    shares = {name: held.mean() for name, held in found.items()}
    worst = min(shares, key=shares.get)
    lowest = f"{shares[worst]:.0%} of {len(found[worst]):,}"
    return [f"{np.mean(list(shares.values())):.0%}", lowest, f"`{worst}`"]
