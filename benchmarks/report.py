"""Turn measured rows into Markdown: the times, and the ratios against their targets."""

from .measure import OURS, TARGET_ESS
from .peers.jobs import PEERS
from .workloads import SIZES

PROGRAMS = (OURS, *PEERS)
LARGEST_RHAT = 1.01


def targets(workload, size):
    """Each target's title, its figure, the peers whose best counts, and the least ratio."""
    first = 10 if workload in ("ar", "cjs", "hierarchy") else 5
    repeat = 2 if size == "small" or workload == "cjs" else 10
    every = [
        ("First answer", "first_answer_s", ("pymc", "stan"), first),
        ("Repeat", "repeat_s", ("pymc", "stan", "jags", "bayesm"), repeat),
        ("Repeat, reduced Stan", "repeat_s", ("stan-expert",), 2),
        ("Peak memory", "peak_mb", ("pymc",), 1),
    ]
    for title, figure, peers, least in every:
        if peers := [peer for peer in peers if workload in PEERS[peer]]:
            yield title, figure, peers, least


def latest(rows):
    """The last row of each program, by workload and size. A skip replaces no measurement."""
    cases = {(workload, size): {} for workload in SIZES for size in SIZES[workload]}
    for row in rows:
        case = cases[row["workload"], row["size"]]
        if "skipped" not in row or row["program"] not in case:
            case[row["program"]] = row
    return {key: case for key, case in cases.items() if case}


def _marks(row):
    return (
        "e" * (row["ess"] < TARGET_ESS)
        + "r" * (not row["rhat"] <= LARGEST_RHAT)
        + "w" * bool(row.get("warnings"))
    )


def _number(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _with_unit(row, figure):
    return f"{_number(row[figure])} {'MB' if figure == 'peak_mb' else 's'}"


def times_cell(row):
    if "skipped" in row:
        return "not installed"
    if "error" in row:
        return "failed"
    if "stopped_at_s" in row:
        return f"stopped at {row['stopped_at_s']} s"
    return f"{_number(row['first_answer_s'])} / {_number(row['repeat_s'])} {_marks(row)}".strip()


def judge(case, figure, peers, least):
    """The cells of one target: ours, the best peer's, their ratio, the target and the verdict."""
    ours = case.get(OURS, {})
    measured = [peer for peer in peers if figure in case.get(peer, {})]
    best = min((case[peer] for peer in measured), key=lambda row: row[figure], default=None)
    shown = [
        _with_unit(ours, figure) if figure in ours else "",
        f"{_with_unit(best, figure)} ({best['program']})" if best else "",
    ]
    if "error" in ours or "stopped_at_s" in ours:
        return [*shown, "", f"{least}x", f"**not met**: {times_cell(ours)}"]
    if figure not in ours or best is None:
        return [*shown, "", f"{least}x", "not measured"]
    ratio = best[figure] / ours[figure]
    if _marks(ours):
        verdict = "**not met**: the draws failed their checks"
    elif ratio < least:
        verdict = "**not met**"
    else:
        absent = [peer for peer in peers if peer not in measured]
        verdict = f"met, without {', '.join(absent)}" if absent else "met"
    return [*shown, f"{_number(ratio)}x", f"{least}x", verdict]


def _table(header, rows):
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


def _times(cases):
    rows = [
        [*key, *(times_cell(case[name]) if name in case else "" for name in PROGRAMS)]
        for key, case in cases.items()
    ]
    return [
        "## Times",
        "CPU seconds on one thread: first answer / repeat.",
        _table(["Workload", "Size", *PROGRAMS], rows),
        f"e: least bulk ESS under {TARGET_ESS}, so a peer's time is extrapolated. "
        f"r: R-hat over {LARGEST_RHAT}. w: bayeschoice warned about its draws.",
    ]


def _ratios(cases):
    rows = [
        [*key, title, *judge(case, *target)]
        for key, case in cases.items()
        for title, *target in targets(*key)
    ]
    header = ["Workload", "Size", "Figure", OURS, "Best peer", "Ratio", "Target", "Verdict"]
    return ["## Targets", _table(header, rows)]


def _our_fits(cases):
    rows = [
        [
            *key,
            ", ".join(row["methods"]),
            _number(row["ess"]),
            f"{_number(min(row['repeats_s']))} to {_number(max(row['repeats_s']))}",
            _number(row["import_s"]),
        ]
        for key, case in cases.items()
        if "ess" in (row := case.get(OURS, {}))
    ]
    header = ["Workload", "Size", "Method", "Least bulk ESS", "Repeats (s)", "Imports (s)"]
    return ["## The bayeschoice fits", _table(header, rows)] if rows else []


def _runs(cases):
    rows = [row for case in cases.values() for row in case.values()]
    lines = []
    for run in sorted({row["run"] for row in rows}):
        own = [row for row in rows if row["run"] == run]
        programs = ", ".join(dict.fromkeys(row["program"] for row in own))
        parts = ", ".join(dict.fromkeys(part for row in own for part in row["versions"] or ()))
        load = max(row["load"] for row in own)
        lines.append(
            f"- {run}, seed {own[0]['seed']}: {programs}. {own[0]['hardware']}; "
            f"load average up to {load:.1f}. {parts}"
        )
    blocks = ["## Hardware and versions", "\n".join(lines)]
    if len(lines) > 1:
        blocks.append(f"The rows come from {len(lines)} different runs, so ratios may span runs.")
    if skipped := dict.fromkeys(row["program"] for row in rows if "skipped" in row):
        blocks.append(f"Skipped because not installed: {', '.join(skipped)}.")
    return blocks


def markdown(rows):
    cases = latest(rows)
    return "\n\n".join([*_times(cases), *_ratios(cases), *_our_fits(cases), *_runs(cases)])
