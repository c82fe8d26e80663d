"""Survival, or capture, over time."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ..decisions.draws import Draws, Trace
from .canvas import INK, axes, legend, percent, plain, tail_levels

_TIMES = {"interval": "start of the interval", "recapture": "occasion"}
_RATES = {"phi": "apparent survival", "p": "capture probability"}
_MOST_LINES, _MOST_TICKS = 20, 12


def survival(
    idata: Trace, what: str = "phi", *, prob: float = 0.95, ax: Axes | None = None
) -> Axes:
    """Survival in each interval: medians and equal-tailed intervals, a line for each group.

    A rate that the trace notes as not identified is hollow. One that does not vary with time is
    drawn by its levels, and a constant as a band across the figure.

    Parameters
    ----------
    idata
        A trace of `bayeschoice.cormack_jolly_seber` or `bayeschoice.arnason_schwarz`.
    what
        The variable; ``"p"`` shows capture instead.
    prob
        The intervals' probability.
    ax
        Where to draw; by default, on a new figure.

    Examples
    --------
    >>> import bayeschoice as bc
    >>> dippers = bc.capture.from_m_array(bc.datasets.load("dipper_m_array"), "release_year")
    >>> model = bc.cormack_jolly_seber(dippers, "history", "count", survival="~time")
    >>> bc.plot.survival(bc.sample(model, random_seed=1)).get_xticklabels()[0].get_text()
    '1981'
    """
    low, high = tail_levels(prob)
    source = Draws(idata)
    quantity = source.select(what)[0]
    if not isinstance(what, str) or what not in source.names:
        raise ValueError(f"what must name a whole variable, such as 'phi', not {what!r}.")
    variable = source.dataset[what]
    dims = [dim for dim in variable.dims if dim not in ("chain", "draw")]
    ends = np.quantile(quantity.draws, [low, 0.5, high], axis=(0, 1))
    title, key = plain(_RATES.get(what, what)), f"median and {percent(prob)} interval"
    if not dims:
        ax = axes(ax, source.warning)
        ax.axhline(ends[1, 0], color=INK, linewidth=1, label="constant")
        ax.axhspan(ends[0, 0], ends[2, 0], color=INK, alpha=0.12, linewidth=0)
        ax.set(ylabel=title, ylim=(0, 1))
        if not ax.get_xlabel():
            ax.set_xticks([])
        legend(ax, key)
        return ax

    along = next((dim for dim in dims if dim in _TIMES), dims[0])
    others = [dim for dim in dims if dim != along]
    labels = variable.get_index(along)
    cells = np.arange(len(quantity.labels)).reshape([variable.sizes[dim] for dim in dims])
    lines = np.moveaxis(cells, dims.index(along), -1).reshape(-1, len(labels))
    if len(lines) > _MOST_LINES:
        raise ValueError(
            f"{what} has {len(lines)} groups, over the limit of {_MOST_LINES} lines. Choose some, "
            f"with idata.sel({others[0]}=[...])."
        )
    names = [what]
    if others:
        levels = pd.MultiIndex.from_product([variable.get_index(dim) for dim in others])
        names = [", ".join(f"{d} {x}" for d, x in zip(others, row, strict=True)) for row in levels]
    x = labels.to_numpy(float) if labels.dtype.kind in "iuf" else np.arange(float(len(labels)))
    gap = np.diff(np.sort(x)).min() if len(x) > 1 else 1
    doubtful = np.array(["not identified" in note for note in quantity.notes])

    ax = axes(ax, source.warning)
    style = "o-" if along in _TIMES else "o"
    for i, (name, line) in enumerate(zip(names, lines, strict=True)):
        places = x + gap * 0.3 * (i - (len(lines) - 1) / 2) / len(lines)
        (lower, median, upper), hollow = ends[:, line], doubtful[line]
        colour = ax.plot(places, median, style, linewidth=1, label=plain(name))[0].get_color()
        ax.plot([places, places], [lower, upper], color=colour)
        ax.plot(places[hollow], median[hollow], "o", color=colour, markerfacecolor="white")
    if doubtful.any():
        ax.plot([], [], "o", color=INK, markerfacecolor="white", label="not identified")
    ticks = slice(None, None, -(-len(x) // _MOST_TICKS))
    ax.set_xticks(x[ticks], [plain(label) for label in labels[ticks].astype(str)])
    ax.set(xlabel=plain(_TIMES.get(str(along), along)), ylabel=title, ylim=(0, 1))
    ax.set_xlim(x.min() - gap / 2, x.max() + gap / 2)
    legend(ax, key)
    return ax
