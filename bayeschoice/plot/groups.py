"""Figures with a row for each group or term."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from scipy.special import ndtri

from ..data import columns
from ..data.coordinates import storable
from ..decisions.draws import Draws
from ..decisions.estimates import estimate
from ..decisions.expectation import LossFunction
from .canvas import INK, axes, legend, percent, plain, tail_levels

#: More rows than this cannot all be named.
MOST_ROWS = 40


def shrinkage(
    fit: xr.DataTree | pd.DataFrame,
    raw: pd.Series | None = None,
    *,
    what: str = "theta",
    loss: str | LossFunction = "squared",
    prob: float = 0.95,
    ax: Axes | None = None,
) -> Axes:
    """How far each group moves from its raw value to its estimate.

    Up to 40 groups get a row each, with an equal-tailed interval. More are drawn as a scatter of
    the estimates against the raw values.

    Parameters
    ----------
    fit
        A hierarchy's trace, or the result of `bayeschoice.shrink`.
    raw
        The raw values, by group label. The trace of a normal, binomial or Poisson hierarchy gives
        them by default: each group's weighted mean, proportion or rate.
    what, loss
        The variable of a trace that holds the groups' effects, and the loss for its estimates.
    prob
        The intervals' probability. For `bayeschoice.shrink` they are normal, with its ``sd``.
    ax
        Where to draw; by default, on a new figure.

    Examples
    --------
    >>> import bayeschoice as bc
    >>> schools = bc.datasets.load("eight_schools").set_index("school")
    >>> bc.plot.shrinkage(bc.shrink(schools, "effect", "se"), schools["effect"]).get_xlabel()
    'effect'
    """
    levels, warning = tail_levels(prob), ""
    if isinstance(fit, pd.DataFrame):
        centre = columns.numbers(fit, "estimate")
        ends = centre + np.outer(ndtri(levels), columns.column(fit, "sd"))
        groups = fit.index
    else:
        source = Draws(fit)
        centre, warning = estimate(fit, what, loss)["estimate"].to_numpy(), source.warning
        if what not in source.names or source.dataset[what].ndim != 3:
            raise ValueError(f"what must name a variable with one value per group, not {what!r}.")
        effects = source.dataset[what].transpose("chain", "draw", ...)
        ends, groups = np.quantile(effects, levels, axis=(0, 1)), effects.get_index(effects.dims[2])
        if raw is None and what == "theta" and groups.name == "group":
            raw = _raw_values(fit, groups)
        groups = groups.rename(effects[groups.name].attrs.get("column", groups.name))
    values = _aligned(raw, groups)
    title = plain("raw value" if raw is None or raw.name is None else raw.name)

    ax = axes(ax, warning)
    if len(groups) > MOST_ROWS:
        ax.plot(values, centre, ".", color="C0", alpha=0.5, label="groups")
        span = [values.min(), values.max()]
        ax.plot(span, span, "--", color=INK, linewidth=1, label="no shrinkage")
        ax.set(xlabel=title, ylabel="estimate")
        legend(ax)
        return ax
    order = np.argsort(values, kind="stable")
    rows = np.argsort(order)
    ax.plot(values, rows, "o", color="C1", markerfacecolor="none", label="raw")
    ax.plot(centre, rows, "o", color="C0", label="estimate")
    ax.hlines(rows, *ends, color="C0", alpha=0.25, linewidth=5, label=f"{percent(prob)} interval")
    ax.hlines(rows, values, centre, color="C1", linewidth=1, zorder=1.9)
    _name_rows(ax, groups[order])
    ax.set(xlabel=title, ylabel=plain(groups.name or "") if groups.name != "group" else "")
    legend(ax)
    return ax


def _raw_values(idata: xr.DataTree, groups: pd.Index) -> pd.Series | None:
    children = getattr(idata, "children", {})
    if "observed_data" not in children or len(children["observed_data"].data_vars) != 1:
        return None
    [(name, observed)] = children["observed_data"].data_vars.items()
    known = children["constant_data"].data_vars if "constant_data" in children else {}
    if "group_index" not in known and observed.dims != ("group",):
        return None
    y, title = observed.to_numpy(), observed.attrs.get("column", name)
    codes = known["group_index"].to_numpy() if "group_index" in known else np.arange(len(y))
    weights = np.ones(len(y))
    if "standard_errors" in known:
        weights = known["standard_errors"].to_numpy() ** -2.0
        y = y * weights
    for sizes, unit in ("trials", "trial"), ("exposure", "unit of exposure"):
        if sizes in known:
            weights, title = known[sizes].to_numpy(), f"{title} per {unit}"
    totals = pd.DataFrame({"y": y, "weights": weights}, dtype=float).groupby(codes).sum()
    return (totals["y"] / totals["weights"]).set_axis(groups).rename(title)


def _aligned(raw: pd.Series | None, groups: pd.Index) -> np.ndarray:
    if not isinstance(raw, pd.Series):
        raise ValueError(
            "Give raw, a Series of the groups' own values indexed by their labels, such as "
            "data.groupby('group')['y'].mean()."
        )
    values = columns.numbers(raw.to_frame("raw"), "raw", missing=True)
    if raw.index.equals(groups):
        return values
    labels = columns.row_labels(raw.to_frame())
    places = labels.get_indexer(storable(groups))
    if (places < 0).any() or not raw.index.is_unique:
        lacking = groups.tolist()[places.argmin()]
        raise ValueError(f"raw needs one value for each group's label, such as {lacking!r}.")
    return values[places]


def inclusion(selection: Any, *, ax: Axes | None = None) -> Axes:
    """The posterior probability that each term is in the model, for the 40 likeliest at most.

    Parameters
    ----------
    selection
        The result of `bayeschoice.select_variables`, or a Series of probabilities by term.
    ax
        Where to draw; by default, on a new figure.

    Examples
    --------
    >>> import bayeschoice as bc
    >>> selection = bc.select_variables(bc.datasets.load("uscrime"), "y ~ Po1 + Ed + Time")
    >>> bc.plot.inclusion(selection).get_yticklabels()[-1].get_text()
    'Po1'
    """
    series = selection if isinstance(selection, pd.Series) else getattr(selection, "inclusion", 0)
    if not isinstance(series, pd.Series):
        raise ValueError("Give the result of bc.select_variables, or a Series of probabilities.")
    frame = series.to_frame("inclusion")
    values = columns.numbers(frame, "inclusion")
    outside = (values < 0) | (values > 1 + 1e-9)
    columns.refuse_rows(frame, "inclusion", outside, "is not a probability", "Keep within 0 and 1")
    order = np.argsort(values, kind="stable")[-MOST_ROWS:]

    ax = axes(ax, "" if series is selection else selection.note)
    ax.barh(range(len(order)), values[order], color="C0")
    ax.axvline(0.5, color=INK, linestyle="--", linewidth=1)
    _name_rows(ax, series.index[order])
    ax.set(xlabel="posterior probability of inclusion", xlim=(0, 1))
    if len(order) < len(values):
        ax.set_ylabel(f"the likeliest {len(order)} of {len(values):,} terms")
    return ax


def _name_rows(ax: Axes, labels: pd.Index) -> None:
    size = "medium" if len(labels) <= 12 else "small" if len(labels) <= 24 else "x-small"
    ax.set_yticks(range(len(labels)), [plain(label) for label in labels], fontsize=size)
    ax.set_ylim(-0.7, len(labels) - 0.3)
