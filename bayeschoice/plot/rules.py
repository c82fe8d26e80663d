"""The frequentist risk of rules."""

import numpy as np
from matplotlib.axes import Axes
from scipy.spatial import ConvexHull

from ..risk.curves import RiskCurves
from ..risk.finite import Minimax, Table, admissible, as_table, minimax
from .canvas import INK, axes, legend, plain

_MOST_NAMED = 16


def risk(curves: Table, *, ax: Axes | None = None) -> Axes:
    """Each rule's risk against the true state; if simulated, within two standard errors.

    Parameters
    ----------
    curves
        The result of `bayeschoice.risk.curve`, or a DataFrame with a row per state and a column
        per rule. An infinite risk leaves a gap.
    ax
        Where to draw; by default, on a new figure.

    Examples
    --------
    >>> import numpy as np, bayeschoice as bc
    >>> from scipy import stats
    >>> rules = {"x": lambda x: x, "half": lambda x: x / 2}
    >>> len(bc.plot.risk(bc.risk.curve(rules, stats.norm, np.linspace(-3, 3, 13))).lines)
    2
    """
    table = curves.risk if isinstance(curves, RiskCurves) else as_table(curves, infinite=True)
    numeric = table.index.dtype.kind in "iuf"
    x = table.index.to_numpy(float) if numeric else np.arange(float(len(table)))
    order = np.argsort(x, kind="stable")

    ax = axes(ax)
    for i, (rule, values) in enumerate(table.items()):
        y = np.where(np.isfinite(values), values, np.nan)[order]
        [line] = ax.plot(x[order], y, "-" if numeric and len(x) > 1 else "o-", label=plain(rule))
        if isinstance(curves, RiskCurves) and curves.method == "simulation":
            reach = 2 * curves.error.to_numpy()[order, i]
            ax.fill_between(x[order], y - reach, y + reach, color=line.get_color(), alpha=0.2, lw=0)
    if not numeric:
        ax.set_xticks(x, [plain(state) for state in table.index])
    ax.set(xlabel=plain(table.index.name or "state"), ylabel="risk")
    ax.update_datalim([(x[0], 0)])
    if table.shape[1] <= _MOST_NAMED:
        legend(ax)
    return ax


def risk_set(problem: Table | Minimax, *, ax: Axes | None = None) -> Axes:
    """The risks that rules and their mixtures can attain, in a problem with two states.

    The admissible boundary is drawn heavily, and a star marks the minimax rule. The dashed line
    through it holds the rules with that Bayes risk under the least favourable prior.

    Parameters
    ----------
    problem
        A table of risks with two rows, or the result of `bayeschoice.risk.minimax` for one.
    ax
        Where to draw; by default, on a new figure.

    Examples
    --------
    >>> import pandas as pd, bayeschoice as bc
    >>> table = pd.DataFrame({"wait": [0, 10], "test": [0.1, 2], "treat": [1, 0]}, ["well", "ill"])
    >>> bc.plot.risk_set(table).get_ylabel()
    'risk if ill'
    """
    table = problem.table if isinstance(problem, Minimax) else as_table(problem)
    if len(table) != 2:
        raise ValueError(
            f"A risk set is drawn for two states, and the table has {len(table)} rows. "
            "Choose two, or use bc.plot.risk."
        )
    solution = problem if isinstance(problem, Minimax) else minimax(table)
    points, sound = table.to_numpy().T, admissible(table).to_numpy()

    ax = axes(ax)
    if len(points) > 2:
        unit = (points - points.min(axis=0)) / np.where(np.ptp(points, 0), np.ptp(points, 0), 1)
        corners = ConvexHull(unit, qhull_options="QJ Qbb").vertices if unit.any() else [0]
        ax.fill(*points[corners].T, color="C0", alpha=0.15, linewidth=0, label="risk set")
    boundary = points[sound][np.argsort(points[sound, 0], kind="stable")]
    ax.plot(*boundary.T, "o-", color="C0", linewidth=2.5, label="admissible")
    if not sound.all():
        ax.plot(*points[~sound].T, "o", color=INK, markerfacecolor="none", label="inadmissible")
    best, (first, second) = solution.risk.to_numpy(), solution.least_favourable
    ax.plot(*best, "*", color="C1", markersize=14, label=f"minimax: {solution.value:.3g}")
    label = f"least favourable prior: {first:.2f}, {second:.2f}"
    slope = -first / second if second else np.inf
    ax.axline(tuple(best), slope=slope, color="C1", linestyle="--", linewidth=1, label=label)
    if len(points) <= _MOST_NAMED:
        for rule, point in zip(table.columns, points, strict=True):
            name = ", ".join(map(str, rule)) if isinstance(rule, tuple) else rule
            ax.annotate(plain(name), point, (6, 5), textcoords="offset points", fontsize="small")
    ax.margins(0.2, 0.15)
    ax.set(xlabel=plain(f"risk if {table.index[0]}"), ylabel=plain(f"risk if {table.index[1]}"))
    legend(ax)
    return ax
