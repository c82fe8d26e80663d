"""Risk averaged over a prior."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ..decisions.expectation import LossFunction
from ..decisions.losses import as_loss
from .experiment import DRAWS, Experiment, Sampling, Score, Target, remarks
from .integration import INNER, OUTER, Integral, expectation
from .laws import Finite, Law, as_distribution, draw
from .rules import Rules, as_rules, losses
from .simulation import Seed, datasets, refuse_long_simulation, summarise

#: Building a state's distribution costs far more than drawing from it.
_DRAWS_PER_STATE, _LEAST_STATES = 50, 500


def bayes_risk(
    rules: Rules,
    sampling: Sampling,
    prior: Any,
    loss: str | LossFunction = "squared",
    *,
    target: Target = None,
    n: int | None = None,
    method: str = "auto",
    draws: int = DRAWS,
    random_seed: Seed = None,
) -> pd.DataFrame:
    """The Bayes risk r(prior, rule) = E R(theta, rule), with theta drawn from the prior.

    ``prior`` is a SciPy distribution, or a dict from state to probability. The answer is exact
    where theta and the data are each one number. The other parameters are those of `curve`; for a
    table of risks, see `bayes_rule`.

    Returns
    -------
    DataFrame
        A row per rule: ``risk``, its ``error`` and a ``note``.

    Examples
    --------
    >>> from scipy import stats
    >>> import bayeschoice as bc
    >>> table = bc.risk.bayes_risk(lambda x: 0.9 * x, stats.norm, stats.norm(0, 3))
    >>> print(table.loc["rule", "risk"].round(4))
    0.9
    """
    named, rng = as_rules(rules), np.random.default_rng(random_seed)
    score = partial(losses, named, as_loss(loss))
    experiment = Experiment(sampling, target, n, method, draws, None, rng)
    prior = as_distribution(prior, "prior")
    if isinstance(prior, Finite):
        possible = prior.probabilities > 0
        means = experiment.means(score, prior.values[possible])
        # States share their random numbers, so their errors add, rather than their squares.
        value, error = (prior.probabilities[possible] @ x for x in (means.value, means.error))
    else:
        typical = experiment.distribution(draw(prior, (2,), rng)[0])
        law = experiment.law(prior) if experiment.law(typical) else None
        if law is None:
            value, error = _simulated(score, experiment, prior, rng)
        else:
            value, error = _nested(score, experiment, law)
    index = pd.Index([rule.name for rule in named], name="rule", tupleize_cols=False)
    row = pd.DataFrame([value], columns=index)
    notes = [remarks(row.iloc[:, [position]]) for position in range(len(index))]
    return pd.DataFrame({"risk": value, "error": error, "note": notes}, index)


def _nested(score: Score, experiment: Experiment, prior: Law) -> tuple[np.ndarray, np.ndarray]:
    """Integrate each risk and its upper bound, so that a state's error counts by its weight."""

    def risk_and_bound(theta: Any) -> np.ndarray:
        law = experiment.law(experiment.distribution(theta))
        assert law is not None
        found = expectation(partial(score, experiment.truth(theta)), law, INNER)
        return np.r_[found.value, found.value + np.nan_to_num(found.error, posinf=0)]

    both = expectation(lambda states: np.array(list(map(risk_and_bound, states))), prior, OUTER)
    (value, bound), (size, _), (error, _) = (np.split(part, 2) for part in both)
    with np.errstate(invalid="ignore"):
        return Integral(value, size, error + np.abs(bound - value)).settled()


def _simulated(
    score: Score, experiment: Experiment, prior: Any, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    averages, states = [], max(_LEAST_STATES, experiment.draws // _DRAWS_PER_STATE)
    for theta in draw(prior, (states,), rng):
        x = datasets(experiment.distribution(theta), _DRAWS_PER_STATE, experiment.n, rng)
        refuse_long_simulation(states * _DRAWS_PER_STATE, x[0].size, rules=1)
        averages.append(score(experiment.truth(theta), x).mean(axis=0))
    value, covariance = summarise(np.array(averages).T)
    return value, np.sqrt(covariance.diagonal())
