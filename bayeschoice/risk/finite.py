"""Problems with finitely many states and rules: minimax, Bayes and admissible rules."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import OptimizeResult, linprog
from scipy.special import softmax

from ..blocks import blocks
from ..data.columns import choices, column, numbers
from ..records import Record
from .curves import RiskCurves
from .laws import probabilities

type Table = pd.DataFrame | RiskCurves

#: Risks that differ by less than this share are equal but for rounding.
TIE = 1e-12
MOST_RULES = 20_000
#: States times rules times the fewer of the two. The solver cannot be interrupted.
MOST_WORK = 15 * 10**7
_SOLVER = {"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10}
#: An improvement by a mixture, in units of the rules' differences, that is more than solver noise.
_GAIN = 1e-7
_TURNS, _CLEAR = 1000, 1e-4


@dataclass(frozen=True, repr=False, eq=False)
class Minimax(Record):
    """The minimax ``value``, and the ``weights`` on the rules that attain it.

    ``risk`` is that randomised rule's risk in each state, ``least_favourable`` a prior whose Bayes
    risk is the value, and ``table`` the problem's risks.
    """

    value: float
    weights: pd.Series
    least_favourable: pd.Series
    risk: pd.Series
    table: pd.DataFrame = field(repr=False)


@dataclass(frozen=True, repr=False, eq=False)
class BayesRule(Record):
    """The Bayes ``rule``, its Bayes risk ``value``, and the Bayes ``risks`` of all the rules."""

    rule: Hashable
    value: float
    risks: pd.Series


def as_table(
    table: Table, name: str = "The table of risks", infinite: bool = False
) -> pd.DataFrame:
    """A copy in floats, with no missing entry."""
    frame = table.risk if isinstance(table, RiskCurves) else table
    if not isinstance(frame, pd.DataFrame) or not frame.size:
        raise ValueError(
            f"{name} must be a DataFrame that is not empty, with a row for each state, such as "
            "pd.DataFrame({'first': [0, 1], 'second': [2, 0]})."
        )
    if frame.columns.has_duplicates:
        column(frame, frame.columns[frame.columns.duplicated()][0])
    if all(dtype.kind in "biuf" for dtype in frame.dtypes):
        values = frame.to_numpy(dtype=float, na_value=np.nan, copy=True)
    else:
        values = np.column_stack([numbers(frame, label, missing=True) for label in frame.columns])
    if (bad := np.isnan(values) if infinite else ~np.isfinite(values)).any():
        row, position = np.argwhere(bad)[0]
        raise ValueError(
            f"{name} has {'NaN' if np.isnan(values[row, position]) else 'an infinite value'} in "
            f"column {frame.columns.tolist()[position]!r}, row {frame.index.tolist()[row]!r}. "
            "Give a finite number, or drop that row or column."
        )
    return pd.DataFrame(values, frame.index, frame.columns)


def minimax(table: Table) -> Minimax:
    """The randomised rule whose largest risk is least, and a least favourable prior.

    Solves min v subject to R w <= v, with w a distribution over the rules; the prior is the dual
    solution. Where several rules are minimax, the one returned is admissible.

    Parameters
    ----------
    table
        Risks, with a row per state and a column per rule, or the result of `curve`.

    Examples
    --------
    >>> import pandas as pd, bayeschoice as bc
    >>> result = bc.risk.minimax(pd.DataFrame({"left": [0, 3], "right": [1, 0]}))
    >>> round(result.value, 4), result.weights.round(4).tolist()
    (0.75, [0.25, 0.75])
    """
    frame = as_table(table)
    risks = frame.to_numpy()
    states, rules = risks.shape
    _refuse_large(states, rules)
    # The value lies between these two, so the solver's tolerances are set against their gap.
    least, most = risks.min(axis=1).max(), risks.max(axis=0).min()
    gap = most - least
    if gap <= TIE * abs(most):
        gap = np.median(np.abs(risks - least)) or np.ptp(risks) or 1.0
    scaled = (risks - least) / gap
    game = _solve(
        np.r_[np.zeros(rules), 1],
        A_ub=np.c_[scaled, -np.ones(states)],
        b_ub=np.zeros(states),
        A_eq=[np.r_[np.ones(rules), 0]],
        b_eq=[1],
        bounds=[(0, None)] * rules + [(None, None)],
    )
    weights, prior = _normalised(game.x[:-1]), _normalised(-game.ineqlin.marginals)
    lowest = linprog(
        scaled.sum(axis=0), scaled, scaled @ weights, np.ones((1, rules)), [1], options=_SOLVER
    )
    if lowest.success:  # if not, the feasible set is the one point, to rounding
        weights = _normalised(lowest.x)
    risk = risks @ weights
    return Minimax(
        float(risk.max()),
        pd.Series(weights, frame.columns, name="weight"),
        pd.Series(prior, frame.index, name="probability"),
        pd.Series(risk, frame.index, name="risk"),
        frame,
    )


def admissible(table: Table) -> pd.Series:
    """For each rule, whether no other rule, and no mixture of rules, dominates it.

    Examples
    --------
    No single rule beats ``middle``, but a coin toss between the other two does:

    >>> import pandas as pd, bayeschoice as bc
    >>> table = pd.DataFrame({"left": [0, 4], "middle": [3, 3], "right": [4, 0]})
    >>> bc.risk.admissible(table).tolist()
    [True, False, True]
    """
    frame = as_table(table)
    if frame.shape[1] > MOST_RULES:
        raise ValueError(
            f"The table has {frame.shape[1]:,} rules, over the limit of {MOST_RULES:,}. "
            "Keep the rules that are monotone in a sufficient statistic."
        )
    risks = frame.to_numpy()
    _refuse_large(len(risks), len(np.unique(risks.argmin(axis=1))))  # these will surely stand
    standing = np.ones(risks.shape[1], bool)
    # A dominated rule is never needed to dominate another, so each one found shortens the search.
    for rule in range(len(standing)):
        if standing[rule]:
            excess = _excess(risks, rule, standing)
            standing[standing] = ~((excess >= 0).all(axis=0) & excess.any(axis=0))
    _refuse_large(len(risks), standing.sum())
    places = np.flatnonzero(standing)
    bayes, beaten = _clear_cases(risks[:, standing].T)
    standing[places[beaten]] = False
    for rule in places[~(bayes | beaten)].tolist():
        standing[rule] = not _beaten_by_mixture(_excess(risks, rule, standing))
    return pd.Series(standing, frame.columns, name="admissible")


def _clear_cases(rules: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which rows are clearly Bayes under a positive prior, and which clearly beaten by a mixture.

    Each rule's prior leans towards the states where it beats its best rival, and the rivals met on
    the way make the mixture. Either finding is a proof, so only the rest need a linear programme.
    """
    bayes, beaten = np.zeros((2, len(rules)), bool)
    units = np.maximum(rules.std(axis=0), 1e-3 * np.abs(rules).max(axis=0)) + 1e-300
    rules = rules / units
    for block in blocks(len(rules), len(rules), 2**20):
        open_ = np.arange(block.start, block.stop)
        lean = np.zeros(rules[open_].shape)
        for turn in range(_TURNS):
            prior = softmax(lean * 3 / np.sqrt(turn + 1), axis=1).clip(_CLEAR)
            averages, own = prior @ rules.T, (np.arange(len(open_)), open_)
            mine, averages[own] = averages[own], np.inf
            rival = averages.argmin(axis=1)
            lean += rules[rival] - rules[open_]
            bayes[open_] = mine < averages[own[0], rival] - _CLEAR
            beaten[open_] = lean.max(axis=1) < -_CLEAR
            if not (left := ~(bayes[open_] | beaten[open_])).any():
                break
            open_, lean = open_[left], lean[left]
    return bayes, beaten


def _excess(risks: np.ndarray, rule: int, rivals: np.ndarray) -> np.ndarray:
    excess = risks[:, rivals] - risks[:, [rule]]
    return np.where(np.abs(excess) <= TIE * np.abs(risks[:, [rule]]), 0, excess)


def _beaten_by_mixture(excess: np.ndarray) -> bool:
    """Whether excess @ w <= 0, and not all 0, for some w >= 0."""
    excess = excess[excess.any(axis=1)][:, excess.any(axis=0)]
    if not excess.size:
        return False
    # Rescaling a state or a rival cannot change the answer, and keeps the solver accurate.
    excess = excess / np.nanmedian(np.where(excess == 0, np.nan, np.abs(excess)), axis=1)[:, None]
    excess /= np.abs(excess).max(axis=0)
    limits = np.r_[excess, np.ones((1, excess.shape[1]))]
    best = _solve(excess.sum(axis=0), A_ub=limits, b_ub=np.r_[np.zeros(len(excess)), 1])
    if best.fun > -_GAIN:
        return False
    # Where one state's gain is steep against another's loss, the solver's slack can buy it.
    weights = best.x.clip(0)
    return bool((excess @ weights <= 1e-9 * (np.abs(excess) @ weights) + 1e-15).all())


def bayes_rule(table: Table, prior: Any) -> BayesRule:
    """The rule whose risk, averaged over the prior, is least. The first wins a tie.

    ``prior`` gives the states' probabilities: by label in a dict or Series, or in order in a list.

    Examples
    --------
    >>> import pandas as pd, bayeschoice as bc
    >>> result = bc.risk.bayes_rule(pd.DataFrame({"left": [0, 3], "right": [1, 0]}), [0.5, 0.5])
    >>> result.rule, result.value
    ('right', 0.5)
    """
    frame = as_table(table)
    averages = _aligned(prior, frame.index, "prior", "state") @ frame.to_numpy()
    best = int(averages.argmin())
    risks = pd.Series(averages, frame.columns, name="risk")
    return BayesRule(frame.columns.tolist()[best], float(averages[best]), risks)


def randomised(table: Table, weights: Any) -> pd.Series:
    """The risk in each state of choosing a rule at random.

    ``weights`` gives the rules' probabilities: by name in a dict or Series, or in order in a list.

    Examples
    --------
    >>> import pandas as pd, bayeschoice as bc
    >>> bc.risk.randomised(pd.DataFrame({"left": [0, 3], "right": [1, 0]}), [0.5, 0.5]).tolist()
    [0.5, 1.5]
    """
    frame = as_table(table)
    risk = frame.to_numpy() @ _aligned(weights, frame.columns, "weights", "rule")
    return pd.Series(risk, frame.index, name="risk")


def tabulate(likelihood: pd.DataFrame, loss: pd.DataFrame) -> pd.DataFrame:
    """The risks of every rule that maps each outcome to one action.

    Parameters
    ----------
    likelihood
        P(outcome | state), with a row per state and a column per outcome.
    loss
        The loss, with the same rows and a column per action.

    Returns
    -------
    DataFrame
        A row per state and a column per rule, named by the tuple of its actions for the outcomes.

    Examples
    --------
    >>> import pandas as pd, bayeschoice as bc
    >>> test = pd.DataFrame({"negative": [0.75, 0.0], "positive": [0.25, 1.0]}, ["well", "ill"])
    >>> loss = pd.DataFrame({"wait": [0, 10], "treat": [1, 0]}, ["well", "ill"])
    >>> bc.risk.tabulate(test, loss)[("wait", "treat")].tolist()
    [0.25, 0.0]
    """
    chances, costs = as_table(likelihood, "likelihood"), as_table(loss, "loss")
    states = chances.index
    if states.has_duplicates or len(costs) != len(states) or set(costs.index) != set(states):
        raise ValueError("likelihood and loss must have the same states as rows, each once.")
    for state, row in chances.iterrows():
        probabilities(row, f"Row {state!r} of likelihood")
    outcomes, actions = chances.shape[1], costs.shape[1]
    if actions**outcomes > MOST_RULES:
        raise ValueError(
            f"{actions} actions and {outcomes} outcomes make over {MOST_RULES:,} rules. Merge "
            "outcomes, or pass the rules that matter to bc.risk.curve."
        )
    rules = np.array(list(product(range(actions), repeat=outcomes)))
    ordered = costs.reindex(states).to_numpy()
    risks = sum(
        p[:, None] * ordered[:, a] for p, a in zip(chances.to_numpy().T, rules.T, strict=True)
    )
    names = pd.Index(list(product(costs.columns.tolist(), repeat=outcomes)), tupleize_cols=False)
    return pd.DataFrame(risks, states, names)


def _aligned(weights: Any, labels: pd.Index, name: str, kind: str) -> np.ndarray:
    given = probabilities(weights, name)
    if isinstance(weights, Mapping | pd.Series) and not given.index.equals(labels):
        if labels.has_duplicates or given.index.has_duplicates:
            raise ValueError(f"A {kind}'s label is repeated. Give {name} as a list, in order.")
        by_label, valid = dict(given.items()), dict.fromkeys(labels.tolist())
        for label in by_label:
            if label not in valid:
                raise ValueError(f"{name} names no {kind} {label!r}. {choices(label, valid)}")
        return np.array([by_label.get(label, 0.0) for label in valid])
    if len(given) != len(labels):
        raise ValueError(f"{name} has {len(given)} entries, but there are {len(labels)} {kind}s.")
    return given.to_numpy()


def _refuse_large(states: int, rules: int) -> None:
    if states * rules * min(states, rules) > MOST_WORK:
        raise ValueError(
            f"{states:,} states and {rules:,} rules are too many: their product, times the fewer "
            f"of the two, is over the limit of {MOST_WORK:,}. Use a coarser grid of states."
        )


def _solve(costs: np.ndarray, **constraints: Any) -> OptimizeResult:
    result = linprog(costs, **constraints, options=_SOLVER)
    if not result.success:
        raise ValueError(
            f"The linear programme failed ({result.message}). Drop the rules whose risks are many "
            "orders of magnitude above the rest."
        )
    return result


def _normalised(weights: np.ndarray) -> np.ndarray:
    weights = np.where(weights > 0, weights, 0.0)
    return weights / weights.sum()
