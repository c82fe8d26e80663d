"""What all the figures share: axes, text, and checks of their common arguments."""

import math

from matplotlib.axes import Axes

from ..decisions.arguments import require_probability

#: Colours are places in the user's own cycle. These are for what is not an estimate.
INK, FAINT = "0.25", "0.8"


def axes(ax: Axes | None, warning: str = "") -> Axes:
    """The given axes or a new figure's, stamped if the draws failed their checks."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(layout="constrained")[1]
    elif not isinstance(ax, Axes):
        raise ValueError(
            f"ax must be one Matplotlib Axes, not a {type(ax).__name__}. "
            "From an array of them, pass one, such as axes[0]."
        )
    if warning:
        ax.set_title("These draws failed their checks", loc="right", color="red", size="small")
    return ax


def plain(label: object) -> str:
    """Text that Matplotlib neither reads as mathematics nor hides from a legend."""
    text = str(label).replace("$", r"\$")
    return " " * text.startswith("_") + text


def legend(ax: Axes, title: str | None = None) -> None:
    ax.legend(loc="best", fontsize="small", frameon=False, title=title, title_fontsize="small")


def percent(prob: float) -> str:
    return f"{100 * prob:g}%"


def tail_levels(prob: float) -> list[float]:
    """The levels at the ends of an equal-tailed interval."""
    require_probability(prob)
    return [(1 - prob) / 2, (1 + prob) / 2]


def number(value: float, spread: float) -> str:
    """A value rounded at the second digit of a positive spread: the rest is Monte Carlo error."""
    return f"{round(float(value), 1 - math.floor(math.log10(spread))) + 0.0:,.15g}"
