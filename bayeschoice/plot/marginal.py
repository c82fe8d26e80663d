"""One element of a trace, and the outline of its distribution."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Self

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from ..decisions.density import density, density_of_steps, smoothed_counts, without_atoms
from ..decisions.draws import Draws, Trace, What, listing, one_batch
from ..decisions.regions import Piece, pieces
from ..decisions.support import Support, support
from .canvas import plain

GRID = 400
#: With more values than this in view, a discrete variable is drawn as a curve.
_MOST_BARS = 80


@dataclass(frozen=True)
class Element:
    """A single quantity: its row ``label``, axis ``title``, stored ``variable`` and draws."""

    label: str
    title: str
    variable: Hashable | None
    found: Support
    warning: str

    @classmethod
    def of(cls, idata: Trace, what: What, group: str = "posterior") -> Self:
        source = Draws(idata, group)
        quantities = source.select(what)
        labels = [label for quantity in quantities for label in quantity.labels]
        if len(labels) != 1:
            raise ValueError(
                f"This figure shows one number, and {len(labels)} were selected. Name one of: "
                f"{listing(map(repr, labels), 8)}. For many at once, use az.plot_forest."
            )
        [label] = labels
        title, name = label, quantities[0].variable
        if name is not None:
            column = source.dataset.variables[name].attrs.get("column", name)
            title = f"{column}{label.removeprefix(str(name))}"
        found = support(one_batch(quantities).draws[0])
        return cls(label, title, name, found, source.warning)


def window(found: Support, include: list[float], prob: float = 0.95) -> Piece:
    """The stretch worth showing: the bulk of the draws, but not the far end of a heavy tail."""
    draws, region = found.draws, pieces(found, max(prob, 0.95))
    low, high = region[0][0], region[-1][1]
    margin = 0.5 * (high - low or np.ptp(draws))
    ends = [max(low - margin, draws.min()), min(high + margin, draws.max()), *include]
    ends += np.quantile(draws, [0.01, 0.99], method="nearest").tolist()  # a small, distant mode
    return float(np.nanmin(ends)), float(np.nanmax(ends))


@dataclass(frozen=True)
class Outline:
    """Heights over ``x``: probabilities if ``discrete``, or else a density beside ``atoms``."""

    x: np.ndarray
    heights: np.ndarray
    discrete: bool
    atoms: dict[float, float]
    #: The height that sets the scale. A pole at an end of the range runs out of the frame.
    peak: float = np.inf

    @classmethod
    def of(cls, found: Support, view: Piece, through: list[float] | None = None) -> Self:
        """A curve has points at ``through``, so that a shaded region can end exactly there."""
        draws = found.draws
        if found.steps is not None:
            shown = (view[0] <= found.values) & (found.values <= view[1])
            counts = found.counts
            if shown.sum() > _MOST_BARS and (smooth := density_of_steps(found)) is not None:
                counts = smoothed_counts(found, smooth)[0]
            return cls(found.values[shown], counts[shown] / draws.size, True, {})
        masses = found.counts[found.atoms] / draws.size
        atoms = dict(zip(found.values[found.atoms].tolist(), masses.tolist(), strict=True))
        if len(found.values) - len(atoms) < 2:
            return cls(np.empty(0), np.empty(0), False, atoms)
        rest = without_atoms(found)
        # Quantiles resolve narrow modes that an even grid would step over.
        quantiles = np.quantile(rest.draws, np.linspace(0, 1, GRID), method="nearest")
        x = np.unique(np.r_[np.linspace(*view, GRID), quantiles, through or []])
        x = x[(view[0] <= x) & (x <= view[1])]
        heights = density(rest)(x) * rest.draws.size / draws.size
        inner = (quantiles[2] <= x) & (x <= quantiles[-3])
        return cls(x, heights, False, atoms, heights[inner].max() if inner.any() else np.inf)

    @property
    def as_bars(self) -> bool:
        return self.discrete and len(self.x) <= _MOST_BARS

    def draw(self, ax: Axes, color: str, name: str, dashed: bool = False) -> None:
        style = "--" if dashed else "-"
        if self.as_bars and not dashed:
            self._bars(ax, np.ones(len(self.x), bool), fill=False, edgecolor=color, label=name)
        else:
            marker = "." if self.as_bars else ""
            ax.plot(self.x, self.heights, color=color, linestyle=style, marker=marker, label=name)
        for place, mass in self.atoms.items():
            # A probability has no height on a density's axis, so it takes that share of the frame.
            label = f"{name} probability {mass:.2f} at {place:g}".strip()
            ax.axvline(
                place, 0, mass, color=color, linestyle=style, marker="^", markevery=[1], label=label
            )
        if self.as_bars and (self.x == np.rint(self.x)).all():
            ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))

    def shade(self, ax: Axes, region: list[Piece], color: str, label: str) -> None:
        inside = np.logical_or.reduce([(low <= self.x) & (self.x <= high) for low, high in region])
        style = {"color": color, "alpha": 0.25, "linewidth": 0, "label": label}
        if self.as_bars:
            self._bars(ax, inside, **style)
        else:
            ax.fill_between(self.x, self.heights, where=inside, **style)  # type: ignore[arg-type]

    def label_axes(self, ax: Axes, title: str) -> None:
        """Name the axes, and leave room above the curves for a legend."""
        ax.set(xlabel=plain(title), ylabel="probability" if self.discrete else "density")
        # Axes that already show another curve keep room for it.
        earlier = 0 if ax.get_autoscaley_on() else ax.get_ylim()[1]
        ax.set_ylim(0, max(1.4 * min(self.peak, self.heights.max(initial=0)), earlier) or 1)

    def _bars(self, ax: Axes, chosen: np.ndarray, **style: object) -> None:
        width = 0.8 * (np.diff(self.x).min() if len(self.x) > 1 else 1)
        ax.bar(self.x[chosen], self.heights[chosen], width, **style)  # type: ignore[arg-type]
