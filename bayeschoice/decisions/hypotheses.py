"""Tests of hypotheses as decisions between two actions."""

from dataclasses import dataclass

import numpy as np

from ..records import Record
from .arguments import require_positive
from .draws import Draws, Function, Trace, join_notes, listing
from .montecarlo import mean_and_error


@dataclass(frozen=True, repr=False, eq=False)
class Hypothesis(Record):
    """The posterior ``probability`` of a hypothesis, with its ``mcse``, and the Bayes verdict."""

    probability: float
    accept: bool
    expected_loss: float
    mcse: float
    note: str = ""


def hypothesis(
    idata: Trace,
    event: Function | str,
    wrong_rejection: float = 1,
    wrong_acceptance: float = 1,
    group: str = "posterior",
) -> Hypothesis:
    """Accept a hypothesis if its probability exceeds a1 / (a0 + a1).

    Parameters
    ----------
    idata
        A trace from any sampler.
    event
        A function of the posterior dataset that is True in the draws where the hypothesis holds,
        or the name of a boolean variable.
    wrong_rejection, wrong_acceptance
        The costs a0 of rejecting it when it is true, and a1 of accepting it when it is false.
    group
        The group of the trace, such as ``"predictions"``.

    Examples
    --------
    >>> import numpy as np, xarray as xr, bayeschoice as bc
    >>> draws = np.random.default_rng(1).gamma(3, size=(4, 10_000))
    >>> posterior = xr.Dataset({"theta": (("chain", "draw"), draws)})
    >>> result = bc.hypothesis(posterior, lambda p: p["theta"] <= 2)
    >>> round(result.probability, 1), result.accept
    (0.3, False)
    """
    require_positive(wrong_rejection=wrong_rejection, wrong_acceptance=wrong_acceptance)
    source = Draws(idata, group)
    named = isinstance(event, str)
    quantities = source.select(event) if isinstance(event, str) else source.derive(event, "event")
    labels = [label for quantity in quantities for label in quantity.labels]
    if len(labels) != 1:
        raise ValueError(
            f"The event must be one True or False per draw, but it has the elements "
            f"{listing(labels, 5)}. Choose one with .sel, or combine them with .all or .any."
        )
    holds = quantities[0].draws[..., 0]
    if holds.dtype != bool and not (named and np.isin(holds, (0, 1)).all()):
        raise ValueError(
            f"The event must be boolean, not {holds.dtype}. Write a comparison, such as "
            "lambda p: p['theta'] > 0."
        )
    probability, mcse = float(holds.mean(dtype=float)), mean_and_error(holds)[1]
    # An event that no draw shows may still have a probability of the order of one draw's.
    mcse = mcse or 1 / holds.size
    threshold = wrong_acceptance / (wrong_rejection + wrong_acceptance)
    accept = bool(probability > threshold)
    loss = wrong_acceptance * (1 - probability) if accept else wrong_rejection * probability
    close = abs(probability - threshold) < 2 * mcse
    doubt = f"the probability is within Monte Carlo error of the threshold {threshold:.4g}"
    note = join_notes(source.warning, quantities[0].notes[0], doubt if close else "")
    return Hypothesis(probability, accept, float(loss), mcse, note)
