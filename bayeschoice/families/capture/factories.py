"""The factories for survival and movement."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import pandas as pd
import pymc as pm

from bayeschoice.priors.declaration import Priors

from .builder import open_population
from .variables import DefaultFormula

type Occasions = pd.DataFrame | pd.Series | Mapping[str, Sequence[Any]] | None

_BY_SITE = DefaultFormula("~site")


def cormack_jolly_seber(
    data: pd.DataFrame,
    history: Hashable | Sequence[Hashable],
    count: Hashable | None = None,
    survival: str = "~1",
    capture: str = "~1",
    intervals: Sequence[float] | None = None,
    *,
    occasions: Occasions = None,
    marking_classes: int | None = None,
    priors: Priors = None,
) -> pm.Model:
    """Apparent survival in an open population, given each animal's first capture.

    ::

        alive[t + 1] ~ Bernoulli(alive[t] * phi[t] ** intervals[t])
        seen[t + 1]  ~ Bernoulli(alive[t + 1] * p[t + 1])

    A formula that is "~1" or crosses categories, such as "~time" or "~sex * time", gives each cell
    its own uniform probability. Any other is a logistic regression, with ``phi_intercept ~
    Logistic(0, 1)`` at the covariates' means and ``phi_beta ~ Normal(0, 1.5)`` per sd or per level.

    Parameters
    ----------
    data
        A row for each animal, or for each history.
    history
        A text column such as "0110", or a list of columns with one for each occasion. A "." marks
        an occasion that was not sampled.
    count
        The column of how many animals share the row: negative if lost at their last capture.
    survival, capture
        Formulas for ``phi`` and ``p``, in ``time``, ``trend``, ``since_marking``, and the columns
        of ``data`` and ``occasions``.
    intervals
        The time between successive occasions. ``phi`` is survival per unit of it.
    occasions
        Covariates, with a row for each occasion or for each interval.
    marking_classes
        The levels of ``since_marking``, the last for all later steps. 2 allows for transients.
    priors
        For ``phi`` and ``p``; in a regression for ``phi_intercept``, ``phi_beta`` and those of p.

    Examples
    --------
    >>> import bayeschoice as bc
    >>> dippers = bc.capture.from_m_array(bc.datasets.load("dipper_m_array"), "release_year")
    >>> floods = {"flood": [False, True, True, False, False, False]}
    >>> model = bc.cormack_jolly_seber(dippers, "history", "count", "~flood", occasions=floods)
    >>> bc.sample(model, random_seed=1).posterior["phi"].mean(["chain", "draw"]).values.round(1)
    array([0.6, 0.5])
    """
    formulas = {"phi": survival, "p": capture}
    return open_population(
        data, history, count, formulas, intervals, occasions, marking_classes, (), priors
    )


def arnason_schwarz(
    data: pd.DataFrame,
    history: Hashable | Sequence[Hashable],
    count: Hashable | None = None,
    survival: str = _BY_SITE,
    capture: str = _BY_SITE,
    movement: str = "~1",
    intervals: Sequence[float] | None = None,
    *,
    forbidden: Sequence[tuple[Hashable, Hashable]] = (),
    occasions: Occasions = None,
    marking_classes: int | None = None,
    priors: Priors = None,
) -> pm.Model:
    """Survival, and movement between sites, given each animal's first capture.

    An animal at site r survives with probability ``phi[r] ** interval``, moves to s with
    probability ``psi[r, s]``, and is caught there with probability ``p[s]``. By default each
    probability, and each row of ``psi``, is uniform.

    Parameters
    ----------
    data, history, count, intervals, occasions, marking_classes
        As in `cormack_jolly_seber`. A history holds sites' letters or digits, such as "A0B".
    survival, capture
        As in `cormack_jolly_seber`, and they may use ``site``.
    movement
        "~1", or crossed categories such as "~time": each cell has its own matrix.
    forbidden
        The (origin, destination) pairs of moves that cannot happen.
    priors
        As in `cormack_jolly_seber`. A table of them nests in the order of the formula's terms.
        ``psi`` takes a Dirichlet, a fixed matrix, or a dict with a Dirichlet for each origin.

    Examples
    --------
    >>> import bayeschoice as bc, pandas as pd
    >>> birds = pd.DataFrame({"history": ["AAB", "A0B", "BB0", "A00"], "n": [9, 4, 12, 20]})
    >>> model = bc.arnason_schwarz(birds, "history", "n", forbidden=[("B", "A")])
    >>> bc.sample(model, random_seed=1).posterior["psi"].dims
    ('chain', 'draw', 'origin', 'destination')
    """
    formulas = {"phi": survival, "p": capture, "psi": movement}
    return open_population(
        data, history, count, formulas, intervals, occasions, marking_classes, forbidden, priors
    )
