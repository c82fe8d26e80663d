"""A posterior with its estimates, and the expected loss that an estimate minimises."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from ..decisions import estimates
from ..decisions.arguments import require_probability
from ..decisions.draws import Trace, What
from ..decisions.expectation import LossFunction, typical_spread
from ..decisions.losses import Loss, ZeroOne, as_loss
from ..decisions.regions import pieces
from .canvas import axes, legend, number, percent, plain
from .marginal import GRID, Element, Outline, window

type Losses = str | LossFunction | Sequence[str | LossFunction] | Mapping[Any, str | LossFunction]

_ESTIMATES = {"squared": "mean", "absolute": "median", "zero-one": "mode"}


def posterior(
    idata: Trace,
    what: What,
    losses: Losses = ("squared", "absolute", "zero-one"),
    *,
    prob: float = 0.95,
    group: str = "posterior",
    ax: Axes | None = None,
) -> Axes:
    """A posterior, its highest-density region, and its Bayes estimates under several losses.

    Parameters
    ----------
    idata
        A trace from any sampler.
    what
        One number: a name, a row label such as ``"theta[A]"``, or a function of the posterior.
    losses
        A loss, a list of them, or a dict of them by the name to show.
    prob
        The probability of the shaded region, which is that of `bayeschoice.hpd`.
    group
        The group of the trace, such as ``"predictions"``.
    ax
        Where to draw; by default, on a new figure.

    Examples
    --------
    >>> import numpy as np, xarray as xr, bayeschoice as bc
    >>> draws = np.random.default_rng(1).gamma(3, size=(4, 1000))
    >>> bc.plot.posterior(xr.Dataset({"rate": (("chain", "draw"), draws)}), "rate").get_xlabel()
    'rate'
    """
    require_probability(prob)
    element = Element.of(idata, what, group)
    best = {
        _ESTIMATES.get(name, name): estimates.estimate(idata, what, loss, group)["estimate"].item()
        for name, loss in _by_name(losses).items()
    }
    region = pieces(element.found, prob)
    view = window(element.found, list(best.values()), prob)
    outline = Outline.of(element.found, view, np.ravel(region).tolist())

    ax = axes(ax, element.warning)
    outline.draw(ax, "C0", "")
    outline.shade(ax, region, "C0", f"{percent(prob)} HPD region")
    spread = typical_spread(element.found.draws)
    for i, ((name, value), style) in enumerate(zip(best.items(), cycle(["-", "--", "-.", ":"]))):
        if np.isnan(value):
            ax.plot([], [], " ", label=plain(f"{name}: no estimate"))
        else:
            label = plain(f"{name}: {number(value, spread)}")
            ax.axvline(value, 0, 0.76, color=f"C{i + 1}", linestyle=style, label=label)
    outline.label_axes(ax, element.title)
    legend(ax)
    return ax


def expected_loss(
    idata: Trace,
    what: What,
    losses: Losses = "squared",
    *,
    decisions: ArrayLike | None = None,
    group: str = "posterior",
    ax: Axes | None = None,
) -> Axes:
    """The posterior expected loss against the decision, with a dot at the Bayes estimate.

    Parameters
    ----------
    idata, what, losses, group, ax
        As in `posterior`.
    decisions
        The decisions to show; by default, a grid over the bulk of the posterior.

    Raises
    ------
    ValueError
        If the expected loss is infinite, or these draws cannot estimate it.

    Examples
    --------
    >>> import numpy as np, xarray as xr, bayeschoice as bc
    >>> draws = np.random.default_rng(1).gamma(3, size=(4, 1000))
    >>> trace = xr.Dataset({"rate": (("chain", "draw"), draws)})
    >>> bc.plot.expected_loss(trace, "rate", bc.losses.Asymmetric(3, 1)).get_ylabel()
    'posterior expected loss'
    """
    element, named = Element.of(idata, what, group), _by_name(losses)
    found = element.found
    best = {}
    for name, loss in named.items():
        if loss == ZeroOne() and found.steps is None:
            raise ValueError(
                f"{element.label} is continuous, so every decision has zero-one loss 1. Give the "
                "error that counts as none, with bc.losses.ZeroOne(tolerance)."
            )
        best[name] = row = estimates.estimate(idata, what, loss, group).iloc[0]
        if not np.isfinite(row["expected_loss"]):
            raise ValueError(f"No curve for {element.label} under {name!r}: {row['note']}.")
    if decisions is None:
        minima = [row["estimate"] for row in best.values()]
        low, high = window(element.found, minima)
        # A minimum at the edge of the figure would not look like one.
        margin = typical_spread(element.found.draws)
        low = min(low, max(min(minima) - margin, element.found.draws.min()))
        high = max(high, min(max(minima) + margin, element.found.draws.max()))
        values = found.values[(low <= found.values) & (found.values <= high)]
        counted = found.steps is not None and len(values) <= GRID
        decisions = np.r_[values if counted else np.linspace(low, high, GRID), minima]
    grid = np.unique(np.asarray(decisions, dtype=float))
    if not grid.size or not np.isfinite(grid).all():
        raise ValueError("decisions must be finite numbers, such as np.linspace(0, 10).")

    ax = axes(ax, element.warning)
    spread = typical_spread(element.found.draws)
    for name, row in best.items():
        label = plain(f"{name}: least at {number(row['estimate'], spread)}")
        curve = estimates.expected_loss(element.found.draws, named[name], grid)
        [line] = ax.plot(grid, curve, ".:" if named[name] == ZeroOne() else "-", label=label)
        ax.plot(row["estimate"], row["expected_loss"], "o", color=line.get_color())
    if found.integer and np.ptp(grid) >= 2:
        ax.locator_params("x", integer=True)
    ax.set(xlabel=plain(f"decision on {element.title}"), ylabel="posterior expected loss")
    legend(ax)
    return ax


def _by_name(losses: Losses) -> dict[str, Loss]:
    if isinstance(losses, Mapping):
        return {str(name): as_loss(loss) for name, loss in losses.items()}
    named: dict[str, Loss] = {}
    for loss in losses if isinstance(losses, list | tuple) else [losses]:
        name = str(loss) if isinstance(loss, str | Loss) else getattr(loss, "__name__", "")
        if not name or "<" in name or name in named:  # an anonymous function, or a repeat
            name = f"loss {len(named) + 1}"
        named[name] = as_loss(loss)  # type: ignore[arg-type]
    return named
