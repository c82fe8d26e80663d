"""Read the numbers back from a figure."""

import numpy as np
import xarray as xr


def trace(draws, name="x", **attrs):
    return xr.Dataset({name: (("chain", "draw"), np.reshape(draws, (4, -1)))}, attrs=attrs)


def line(ax, start):
    """The x and y of the one line whose label starts so."""
    [found] = [each for each in ax.lines if each.get_label().startswith(start)]
    return np.asarray(found.get_xdata()), np.asarray(found.get_ydata())


def shapes(ax, start):
    """The vertices of each piece of a shaded region."""
    [found] = [each for each in ax.collections if each.get_label().startswith(start)]
    return [path.vertices for path in found.get_paths()]


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def rows(ax):
    return [text.get_text() for text in ax.get_yticklabels()]
