"""Bayes estimates: the decisions that minimise posterior expected loss."""

import warnings

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..trace import SamplingWarning
from .draws import Draws, Trace, What, batches, join_notes, listing, one_batch
from .expectation import ExpectedLoss, LossFunction
from .losses import as_loss


def estimate(
    idata: Trace,
    what: What = None,
    loss: str | LossFunction = "squared",
    group: str = "posterior",
) -> pd.DataFrame:
    """The Bayes estimate, argmin over d of E[loss(theta, d) | data], of each element.

    Parameters
    ----------
    idata
        A trace from any sampler.
    what
        A variable's name, a row label such as ``"theta[A]"``, a list of these, a function of the
        posterior dataset, or a dict of such functions by name. By default, every variable.
    loss
        ``"squared"``, ``"absolute"``, ``"zero-one"``, one of `bayeschoice.losses`, or a function
        ``loss(theta, d)`` that broadcasts.
    group
        The group of the trace, such as ``"predictions"``.

    Returns
    -------
    DataFrame
        Indexed as ``az.summary`` is, with ``estimate``, ``expected_loss``, ``mcse`` (the Monte
        Carlo error of the estimate) and ``note``. An estimate that does not exist, or that these
        draws cannot give, is NaN, with a warning; its note has the cause and a loss that works.

    Examples
    --------
    >>> import numpy as np, xarray as xr, bayeschoice as bc
    >>> draws = np.random.default_rng(1).normal(2, 1, (4, 10_000))
    >>> posterior = xr.Dataset({"theta": (("chain", "draw"), draws)})
    >>> table = bc.estimate(posterior, loss=bc.losses.Asymmetric(under=3, over=1))
    >>> print(table.loc["theta", "estimate"].round(1))
    2.7
    """
    rule = as_loss(loss)
    source = Draws(idata, group)
    quantities = source.select(what)
    if rule.joint and what is None and len(quantities) > 1:
        raise ValueError(
            f"{type(rule).__name__} is a loss over one vector. Say which variables make it up, "
            f"from: {listing(source.names)}."
        )
    parts = [
        rule.solve(batch)
        for batch in ([one_batch(quantities)] if rule.joint else batches(quantities))
    ]
    labels = [label for quantity in quantities for label in quantity.labels]
    recorded = (note for quantity in quantities for note in quantity.notes)
    found = [note for part in parts for note in part.notes]
    columns = {
        name: np.concatenate([getattr(part, name) for part in parts])
        for name in ("estimate", "expected_loss", "mcse")
    }
    missing = np.flatnonzero(np.isnan(columns["estimate"]))
    if missing.size:
        warnings.warn(
            f"No estimate for {listing((labels[row] for row in missing), 5)}. "
            f"{labels[missing[0]]}: {found[missing[0]]}.",
            SamplingWarning,
            stacklevel=2,
        )
    notes = [join_notes(source.warning, *pair) for pair in zip(found, recorded, strict=True)]
    return pd.DataFrame({**columns, "note": notes}, index=labels)


def expected_loss(draws: ArrayLike, loss: str | LossFunction, decisions: ArrayLike) -> np.ndarray:
    """The average loss over one element's draws, at each of a sequence of decisions."""
    risk = ExpectedLoss(np.asarray(draws, dtype=float).reshape(1, -1), as_loss(loss))
    return risk.curve(np.ravel(decisions))
