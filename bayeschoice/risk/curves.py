"""Risk and coverage as functions of the true state."""

from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ..decisions.expectation import LossFunction
from ..decisions.losses import as_loss
from ..limits import refuse_huge
from ..records import Record
from .experiment import DRAWS, Experiment, Sampling, Target, as_states, remarks
from .rules import Rule, RuleLike, Rules, as_rules, losses
from .simulation import Seed


@dataclass(frozen=True, repr=False, eq=False)
class RiskCurves(Record):
    """``risk`` and its ``error``, with a row per state and a column per rule.

    The error is a standard error under simulation, and an estimated bound otherwise.
    ``covariance``, shaped (state, rule, rule), gives the errors of differences between rules.
    """

    risk: pd.DataFrame
    error: pd.DataFrame
    method: str
    covariance: np.ndarray = field(repr=False)
    note: str = ""


def curve(
    rules: Rules,
    sampling: Sampling,
    theta: Any,
    loss: str | LossFunction = "squared",
    *,
    target: Target = None,
    n: int | None = None,
    method: str = "auto",
    draws: int = DRAWS,
    error: float | None = None,
    random_seed: Seed = None,
) -> RiskCurves:
    """The risk function R(theta, rule) = E[loss(theta, rule(X)) | theta] on a grid.

    Parameters
    ----------
    rules
        A rule, or a dict of rules by name. A rule is a constant, or a function that takes many
        data sets along the first axis and returns a decision for each.
    sampling
        A function from theta to the distribution of the data: one of SciPy's, or a dict from
        value to probability. Or a `Simulator`.
    theta
        The states: numbers, an array with a vector in each row, or a dict from label to state.
    loss
        As in `bayeschoice.estimate`. The losses of a vector's elements are added.
    target
        A function of theta that gives the quantity to estimate; by default theta itself.
    n
        Make the data n independent observations, along the second axis.
    method
        "auto" sums or integrates where the data are one number, and simulates otherwise.
        "exact" and "simulation" insist. All rules and states share their random numbers.
    draws
        Simulated data sets for each state.
    error
        In place of ``draws``: simulate until every standard error is below this.
    random_seed
        The same seed gives the same result.

    Returns
    -------
    RiskCurves
        A risk that diverges is ``inf``. One that cannot be estimated is NaN, with a warning.

    Examples
    --------
    >>> from scipy import stats
    >>> import bayeschoice as bc
    >>> rules = {"mle": lambda x: x / 16, "minimax": lambda x: (x + 2) / 20}
    >>> bc.risk.curve(rules, lambda p: stats.binom(16, p), [0.1, 0.5]).risk.round(4).to_dict()
    {'mle': {0.1: 0.0056, 0.5: 0.0156}, 'minimax': {0.1: 0.01, 0.5: 0.01}}
    """
    named, (index, states) = as_rules(rules), as_states(theta)
    experiment = Experiment(sampling, target, n, method, draws, error, random_seed)
    refuse_huge(
        2 * len(states) * len(named) ** 2,
        "The covariances of the rules' errors",
        "Give fewer rules at a time, with the same random_seed.",
    )
    means = experiment.means(partial(losses, named, as_loss(loss)), states)
    columns = pd.Index([rule.name for rule in named], tupleize_cols=False)
    risk, errors = (pd.DataFrame(x, index, columns) for x in (means.value, means.error))
    return RiskCurves(risk, errors, means.method, means.covariance, remarks(risk))


def coverage(
    sampling: Sampling,
    theta: Any,
    *,
    lower: RuleLike = -np.inf,
    upper: RuleLike = np.inf,
    target: Target = None,
    n: int | None = None,
    method: str = "auto",
    draws: int = DRAWS,
    error: float | None = None,
    random_seed: Seed = None,
) -> pd.DataFrame:
    """The frequentist coverage P(lower(X) <= theta <= upper(X) | theta) of a bound or interval.

    ``lower`` and ``upper`` are rules; leave one out for a one-sided bound. A vector is covered when
    all its elements are. The other parameters are those of `curve`.

    Returns
    -------
    DataFrame
        A row per state: ``coverage`` and its ``error``.

    Examples
    --------
    The 95% upper credible bound on a rate, from the total of five exponentials and a flat prior:

    >>> from scipy import stats
    >>> import bayeschoice as bc
    >>> table = bc.risk.coverage(
    ...     lambda rate: stats.gamma(5, scale=1 / rate),
    ...     [2.0],
    ...     upper=lambda total: stats.gamma.ppf(0.95, 6) / total,
    ... )
    >>> print(table["coverage"].iloc[0].round(4))
    0.9791
    """
    below, above = Rule("lower", lower), Rule("upper", upper)
    if not any(callable(bound) or np.isfinite(bound).any() for bound in (lower, upper)):
        raise ValueError("Give lower, upper or both: the bounds, as functions of the data.")

    def covered(truth: np.ndarray, x: np.ndarray) -> np.ndarray:
        inside = (below(x, truth.shape) <= truth) & (truth <= above(x, truth.shape))
        return inside.reshape(len(x), -1).all(axis=1, keepdims=True).astype(float)

    index, states = as_states(theta)
    experiment = Experiment(sampling, target, n, method, draws, error, random_seed)
    means = experiment.means(covered, states)
    # A miss that no draw shows may still have a probability of the order of one draw's.
    errors = np.where(
        means.error[:, 0] > 0, means.error[:, 0], (means.method == "simulation") / draws
    )
    return pd.DataFrame({"coverage": means.value[:, 0].clip(0, 1), "error": errors}, index)
