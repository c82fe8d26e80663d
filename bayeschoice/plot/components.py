"""A fitted mixture over its data."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from ..data.columns import whole_number
from ..decisions.draws import Draws
from ..families.mixtures.labels import observed_values, read_components
from ..families.mixtures.predictive import density
from .canvas import FAINT, axes, legend, percent, plain

_COMPONENT_DRAWS, _MOST_BINS, _MOST_NAMED = 1000, 100, 6


def mixture(
    idata: xr.DataTree,
    *,
    prob: float = 0.95,
    bins: int | ArrayLike | None = None,
    components: bool = True,
    ax: Axes | None = None,
) -> Axes:
    """A normal mixture's density, its band and its components, over a histogram of the data.

    Parameters
    ----------
    idata
        A trace of `bayeschoice.normal_mixture`.
    prob
        The mass of the pointwise band, which is that of `bayeschoice.mixtures.density`.
    bins
        As in Matplotlib's ``hist``. By default, three times the root of the number of rows, up to
        100.
    components
        Whether to add the posterior mean of each component's weighted density, from up to 1,000
        draws. After ``pm.sample``, first use `bayeschoice.mixtures.relabel`.
    ax
        Where to draw; by default, on a new figure.

    Examples
    --------
    >>> import bayeschoice as bc
    >>> model = bc.normal_mixture(bc.datasets.load("faithful"), "waiting", k=2)
    >>> bc.plot.mixture(bc.sample(model, random_seed=1)).get_xlabel()
    'waiting'
    """
    if isinstance(bins, int):
        whole_number(bins, "bins", least=1, most=10_000)
    band, y = density(idata, prob=prob), observed_values(idata)
    x = band.index.to_numpy()
    [(name, observed)] = idata["observed_data"].data_vars.items()

    ax = axes(ax, Draws(idata).warning)
    edges = _edges(y) if bins is None else bins
    ax.hist(y, edges, density=True, color=FAINT, label="data")  # type: ignore[arg-type]
    ax.plot(x, band["density"], color="C0", label="predictive density")
    label = f"{percent(prob)} band"
    ax.fill_between(x, band["lower"], band["upper"], color="C0", alpha=0.25, lw=0, label=label)
    drawn = read_components(idata)[1].thinned(_COMPONENT_DRAWS)
    if components and drawn.k > 1:
        shares, log_density = drawn.densities(x)
        for j, curve in enumerate((shares * np.exp(log_density)).mean(axis=1)):
            label = f"component {j}" if drawn.k <= _MOST_NAMED else ""
            ax.plot(x, curve, "--", color=f"C{j % 9 + 1}", linewidth=1.2, label=label)
    ax.set(xlabel=plain(observed.attrs.get("column", name)), ylabel="density")
    legend(ax)
    return ax


def _edges(y: np.ndarray) -> np.ndarray:
    """Bins that each hold equally many of the values to which the data were rounded."""
    width = np.ptp(y) / min(3 * np.sqrt(len(y)), _MOST_BINS)
    step = np.diff(np.unique(y)).min()
    width = step * np.ceil(width / step)
    return y.min() - step / 2 + width * np.arange(np.ceil((np.ptp(y) + step) / width) + 1)
