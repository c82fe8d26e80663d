"""The choice among a finite set of actions."""

import math
import warnings
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ..records import Record
from ..trace import SamplingWarning
from .draws import Draws, Function, Trace, join_notes, listing, one_batch
from .montecarlo import MAX_K, UNESTIMABLE, average, heaviness, mean_and_error

type Losses = Mapping[Any, Function | float]

#: Actions times draws.
MOST_LOSSES = 10**8


@dataclass(frozen=True, repr=False, eq=False)
class Decision(Record):
    """The Bayes ``action``, the expected value of perfect information, and a ``table``.

    The table has a row per action: ``expected_loss``, its ``mcse``, the ``regret`` (its excess over
    the Bayes action's) and ``probability_best``, in which ties are shared.
    """

    action: Hashable | None
    evpi: float
    evpi_mcse: float
    table: pd.DataFrame
    note: str = ""


def decide(idata: Trace, losses: Losses, group: str = "posterior") -> Decision:
    """Choose the action with the least posterior expected loss.

    ``evpi`` is min_a E[L_a] - E[min_a L_a]: the most that any further information can be worth.
    Where heavy tails leave the best action unknown, ``action`` is None, with a warning.

    Parameters
    ----------
    idata
        A trace from any sampler.
    losses
        For each action, a function of the posterior dataset that gives its loss in every draw, or
        a number. A gain is a negative loss.
    group
        The group of the trace, such as ``"predictions"``.

    Examples
    --------
    >>> import numpy as np, xarray as xr, bayeschoice as bc
    >>> flood = np.random.default_rng(1).random((4, 10_000)) < 0.2
    >>> posterior = xr.Dataset({"flood": (("chain", "draw"), flood)})
    >>> result = bc.decide(posterior, {"act": 1, "wait": lambda p: 10 * p["flood"]})
    >>> result.action, round(result.evpi, 1)
    ('act', 0.8)
    """
    source = Draws(idata, group)
    costs, actions = loss_draws(source, losses), list(losses)
    best, regrets, doubt = compare(costs, actions)
    own, relative = average(costs), average(regrets)
    heavy = heaviness(costs, own.time).k > MAX_K
    wins = regrets == regrets.min(axis=0)
    shares = 1 / wins.sum(axis=0) / wins[0].size
    table = pd.DataFrame(
        {
            "expected_loss": np.where(heavy, np.nan, own.mean),
            "mcse": np.where(heavy, np.nan, own.mcse),
            "regret": np.where(heaviness(regrets, relative.time).k > MAX_K, np.nan, relative.mean),
            "probability_best": [shares[won].sum() for won in wins],
        },
        index=pd.Index(actions, name="action", tupleize_cols=False),
    )
    if doubt:
        table["regret"] = np.nan
        return Decision(None, np.nan, np.nan, table, join_notes(source.warning, doubt))

    close = relative.mean < 2 * relative.mcse
    note = join_notes(
        source.warning,
        f"within Monte Carlo error of the best: {listing(table.index[close])}" * bool(close.any()),
        f"the expected loss of {listing(table.index[heavy])} {UNESTIMABLE}" * bool(heavy.any()),
    )
    evpi, error = mean_and_error(-regrets.min(axis=0))
    return Decision(actions[best], abs(evpi), error, table, note)


def loss_draws(source: Draws, losses: Losses) -> np.ndarray:
    """The loss of each action in each draw, shaped (action, chain, draw)."""
    if not isinstance(losses, Mapping) or not losses:
        raise ValueError(
            "losses must map each action to its loss, such as "
            "{'act': 1, 'wait': lambda p: 10 * p['theta']}."
        )
    if (count := len(losses) * math.prod(source.shape)) > MOST_LOSSES:
        raise ValueError(
            f"{len(losses):,} actions in every draw make {count:,} losses, over the limit of "
            f"{MOST_LOSSES:,}. Thin the draws. If the actions are values of one number, use "
            "bc.estimate with a function loss(theta, d)."
        )
    quantities = []
    for action, loss in losses.items():
        function = loss if callable(loss) else lambda _, loss=loss: loss
        found = source.derive(function, str(action), constant=True)
        labels = [label for quantity in found for label in quantity.labels]
        if len(labels) != 1:
            raise ValueError(
                f"The loss of {action!r} has the wrong shape: it must be one number per draw, but "
                f"it has the elements {listing(labels, 5)}. Choose one with .sel, or .sum them."
            )
        quantities.append(replace(found[0], labels=[f"The loss of {action!r}"]))
    return one_batch(quantities).draws


def compare(costs: np.ndarray, actions: list[Hashable]) -> tuple[int, np.ndarray, str]:
    """The best action, every action's loss less its loss, and why it is unknown if it is."""
    best = int(costs.mean(axis=(1, 2)).argmin())
    regrets = costs - costs[best]
    # A heavy upper tail only makes a rival worse than it looks, unless the lower is nearly so too.
    tails = heaviness(regrets)
    k = np.where(tails.lower > 0.5, tails.k, 0)
    if k.max() <= MAX_K:
        return best, regrets, ""
    doubt = (
        f"the difference in expected loss between {actions[best]!r} and "
        f"{actions[k.argmax()]!r} {UNESTIMABLE} (Pareto k = {k.max():.2f}); "
        "a bounded loss works: cap it with .clip"
    )
    warnings.warn(f"No best action: {doubt}.", SamplingWarning, stacklevel=3)
    return best, regrets, doubt
