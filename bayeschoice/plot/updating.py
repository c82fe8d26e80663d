"""A parameter's prior against its posterior."""

import numpy as np
import pymc as pm
from matplotlib.axes import Axes
from pytensor.graph import Variable
from pytensor.graph.traversal import ancestors

from ..decisions.draws import Draws, Trace, listing
from ..decisions.regions import Piece, pieces
from ..decisions.support import support
from ..model import standing_of
from ..priors.description import density
from ..priors.inspection import is_proper
from .canvas import INK, axes, legend
from .marginal import GRID, Element, Outline, window

_PRIOR_DRAWS = 10_000
#: The view widens towards the prior by at most this many widths of the posterior on each side.
_REACH = 1.0


def prior_posterior(
    model: pm.Model,
    idata: Trace,
    what: str,
    *,
    random_seed: int | np.random.Generator | None = 0,
    ax: Axes | None = None,
) -> Axes:
    """What the data changed: the prior and the posterior of one parameter.

    A prior that the model states for the parameter is drawn exactly, and an improper one at an
    arbitrary height. An implied prior, such as that of ``theta`` in a hierarchy, is estimated from
    10,000 draws. Potentials count as data.

    Parameters
    ----------
    model, idata
        Any PyMC model, and its trace.
    what
        A name, or a row label such as ``"theta[A]"``.
    random_seed
        For the draws of an implied prior.
    ax
        Where to draw; by default, on a new figure.

    Examples
    --------
    >>> import bayeschoice as bc
    >>> model = bc.hierarchical_normal(bc.datasets.load("eight_schools"), "effect", se="se")
    >>> bc.plot.prior_posterior(model, bc.sample(model, random_seed=1), "tau").get_xlabel()
    'tau'
    """
    standing_of(model)
    if not isinstance(what, str):
        raise ValueError("what must be the name of one of the model's variables, as text.")
    element = Element.of(idata, what)
    name = str(element.variable)
    if name not in model.named_vars:
        raise ValueError(f"The model has no {name!r}. It has: {listing(model.named_vars)}.")
    variable = model[name]
    position = Draws(idata).select(name)[0].labels.index(element.label)
    low, high = window(element.found, [])
    reach = _REACH * (high - low)
    view = low - reach, high + reach
    random = [each for each in ancestors([variable]) if each in model.basic_RVs]

    label = "prior"
    if random == [variable] and getattr(variable.owner.op, "ndim_supp", 0) == 0:
        shape = Draws(idata).dataset[name].shape[2:]
        prior = _stated(variable, shape, position, view)
        if not is_proper(variable):
            label = "prior (improper, at any height)"
    elif improper := [each.name for each in random if not is_proper(each)]:
        raise ValueError(
            f"{what} has no prior to draw, since it depends on the improper prior of "
            f"{listing(improper)}. Plot that variable, or give it a proper prior."
        )
    else:
        chosen = variable.ravel()[position].astype("float64")
        draws = pm.draw(chosen, _PRIOR_DRAWS, random_seed=random_seed, mode="FAST_COMPILE")
        prior = Outline.of(support(draws[np.isfinite(draws)][None]), view)
    prior = _trimmed(prior, (low, high))

    outline = Outline.of(element.found, (low, high))
    ax = axes(ax, element.warning)
    outline.draw(ax, "C0", "posterior")
    outline.shade(ax, [(low, high)], "C0", "")
    outline.label_axes(ax, element.title)
    top = ax.get_ylim()[1]
    if label != "prior":
        middle = np.interp(np.mean(pieces(element.found, 0.5)), prior.x, prior.heights)
        prior = Outline(prior.x, prior.heights * top / (6 * middle), prior.discrete, {})
    prior.draw(ax, INK, label, dashed=True)
    # A pole of the prior must not flatten the posterior.
    ax.set_ylim(0, np.clip(1.1 * prior.heights.max(initial=0), top, 2 * top))
    legend(ax)
    return ax


def _stated(variable: Variable, shape: tuple[int, ...], position: int, view: Piece) -> Outline:
    discrete = np.dtype(variable.dtype).kind != "f"
    x = np.linspace(view[0] - discrete, view[1] + discrete, 2 * GRID)
    x = np.unique(np.rint(x)) if discrete else x
    with np.errstate(all="ignore"):
        heights = density(variable, np.multiply.outer(x, np.ones(shape)))
    return Outline(x, heights.reshape(len(x), -1)[:, position], discrete, {})


def _trimmed(prior: Outline, posterior: Piece) -> Outline:
    """Without the ends where neither distribution has anything to show."""
    finite = np.isfinite(prior.heights)
    x, heights = prior.x[finite], prior.heights[finite]
    seen = x[heights > 1e-3 * np.median(heights[heights > 0])] if heights.any() else []
    ends = np.r_[seen, posterior]
    kept = (ends.min() <= x) & (x <= ends.max())
    return Outline(x[kept], heights[kept], prior.discrete, prior.atoms)
