"""Whether one rule is at least as good as another everywhere on a grid, and better somewhere."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import ndtri

from ..data.columns import choices
from ..decisions.draws import listing
from ..records import Record
from .curves import RiskCurves
from .finite import TIE, Table, as_table

#: The chance that noise alone shows a difference somewhere on the grid.
_FALSE_ALARM = 1e-3


@dataclass(frozen=True, repr=False, eq=False)
class Dominance(Record):
    """The verdict, ``dominates``, which is also the record's truth value, and its ``table``.

    The table has a row per state: the ``difference`` in risk (the first rule's less the other's),
    its ``error``, and a ``verdict`` of "better", "worse" or "tied".
    """

    dominates: bool
    table: pd.DataFrame
    note: str = ""

    def __bool__(self) -> bool:
        return self.dominates


def dominates(risks: Table, rule: Hashable, other: Hashable) -> Dominance:
    """Whether ``rule`` is better than ``other`` at some state of the grid, and worse at none.

    A simulated difference counts when it is beyond its paired standard error by a factor that keeps
    the chance of any false difference on the grid at 0.001. ``note`` lists the states left open.

    Parameters
    ----------
    risks
        The result of `curve`, or a DataFrame with a row per state and a column per rule.
    rule, other
        The names of two rules.

    Examples
    --------
    >>> from scipy import stats
    >>> import bayeschoice as bc
    >>> rules = {"x": lambda x: x, "stretched": lambda x: 1.5 * x}
    >>> risks = bc.risk.curve(rules, stats.norm, [-2, 0, 2])
    >>> bc.risk.dominates(risks, "x", "stretched").dominates
    True
    """
    frame = risks.risk if isinstance(risks, RiskCurves) else risks
    names = list(frame.columns) if isinstance(frame, pd.DataFrame) else list(as_table(frame))
    for name in rule, other:
        if name not in names:
            raise ValueError(f"There is no rule {name!r}. {choices(name, names)}")
    i, j = names.index(rule), names.index(other)
    first, second = (as_table(frame.iloc[:, [k]], infinite=True).to_numpy()[:, 0] for k in (i, j))
    with np.errstate(invalid="ignore"):
        difference = np.where(first == second, 0, first - second)
    error, factor, simulated = np.zeros(len(frame)), 1.0, False
    if isinstance(risks, RiskCurves):
        c = risks.covariance
        error = np.sqrt(np.nan_to_num(c[:, i, i] + c[:, j, j] - 2 * c[:, i, j]).clip(0))
        simulated = "simulation" in risks.method
        factor = -ndtri(_FALSE_ALARM / (2 * len(frame))) if simulated else 2.0
    rounding = TIE * np.nan_to_num(np.minimum(np.abs(first), np.abs(second)), posinf=0)
    margin = factor * error + rounding
    better, worse = difference < -margin, difference > margin
    verdict = np.select([better, worse], ["better", "worse"], "tied")
    table = pd.DataFrame(
        {"difference": difference, "error": error, "verdict": verdict}, frame.index
    )
    unsure = ~better & ~worse & (error > rounding) & simulated
    note = f"within Monte Carlo error of each other at: {listing(frame.index[unsure], 10)}"
    return Dominance(bool(better.any() and not worse.any()), table, note if unsure.any() else "")
