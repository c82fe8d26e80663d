"""Decisions about a whole vector: ranks, and the minimum of an arbitrary joint loss."""

import numpy as np

from ..convergence import BLOCK_VALUES
from ..trace import Tails
from .draws import Batch
from .expectation import ExpectedLoss, LossFunction, call_loss, typical_spread
from .minimise import NO_MINIMUM, judge
from .montecarlo import Answer, Answers, average

#: A joint loss costs evaluations in proportion to the square of this, or more.
MAX_JOINT = 200
_STARTS = 4
_ROUNDS = 10
_REPLICATES = 200
#: Of finite differences, in standard deviations: wide enough to average over a kink.
_STEP = 0.1


def ranks_along(values: np.ndarray, axis: int, descending: bool) -> np.ndarray:
    """Ranks from 1; ties share their average."""
    from scipy.stats import rankdata

    return rankdata(-values if descending else values, axis=axis)


def league_table(batch: Batch, integer: bool, descending: bool) -> Answers:
    """Expected ranks or, with ``integer``, the permutation nearest to them (Laird and Louis)."""
    elements, size = batch.rows.shape
    ranks = np.empty((elements, size), dtype=np.float32)  # exact for halves up to eight million
    step = max(1, BLOCK_VALUES // elements)
    for start in range(0, size, step):
        part = slice(start, start + step)
        ranks[:, part] = ranks_along(batch.rows[:, part].T, 1, descending).T
    mean, variance, mcse, _ = average(ranks.reshape(batch.draws.shape))
    if not integer:
        return Answers.of(mean, variance, mcse)
    places = np.argsort(np.argsort(mean, kind="stable")) + 1.0
    # Neighbours' errors are negatively correlated, at worst perfectly. The seed is fixed so that
    # the answer is a function of the draws.
    noise = np.random.default_rng(0).standard_normal((_REPLICATES, elements))
    shaken = np.argsort(np.argsort(mean + np.sqrt(2) * mcse * noise, kind="stable")) + 1
    error = np.quantile(np.abs(shaken - places), 0.95, axis=0, method="higher") / 2
    return Answers.of(places, variance + (mean - places) ** 2, error)


class _JointRisk:
    def __init__(self, batch: Batch, loss: LossFunction) -> None:
        self.batch, self.loss, self.theta = batch, loss, batch.rows.T
        self.scale = np.array([typical_spread(row) for row in batch.rows])

    def losses(self, d: np.ndarray) -> np.ndarray:
        return call_loss(self.loss, self.theta, d.copy(), self.theta.shape[:1])

    def __call__(self, d: np.ndarray) -> float:
        with np.errstate(all="ignore"):
            value = self.losses(d).mean()
        return np.inf if np.isnan(value) else float(value)

    def along(self, d: np.ndarray, element: int) -> ExpectedLoss:
        """The risk in one element's decision, with the others held."""
        chosen = np.arange(len(d)) == element
        return ExpectedLoss(
            self.batch.draws[element], lambda _, x: self.losses(np.where(chosen, x, d))
        )


def minimise_jointly(batch: Batch, loss: LossFunction) -> Answers:
    """Local searches from the best of many starts, each escaping by scans of single elements."""
    elements = len(batch.labels)
    if elements > MAX_JOINT:
        raise ValueError(
            f"A joint loss takes at most {MAX_JOINT} elements, not {elements}. Select fewer; a "
            "loss that is a sum over elements can be given as a plain function instead."
        )
    risk = _JointRisk(batch, loss)
    median = np.quantile(risk.theta, 0.5, axis=0, method="lower")
    if np.isnan(risk.losses(median)).any():
        raise ValueError(f"The loss returned NaN at d = {median}; it must be defined there.")
    drawn = np.unique(risk.theta[np.linspace(0, len(risk.theta) - 1, 128).astype(int)], axis=0)
    starts = sorted([median, risk.theta.mean(axis=0), *drawn], key=risk)
    with np.errstate(all="ignore"):
        found = sorted(
            (_search(risk, d) for d in starts[: _STARTS if elements <= 20 else 1]), key=risk
        )
    best, lowest = found[0], risk(found[0])
    if not np.isfinite(lowest) or (np.abs(best - median) > 1e9 * (risk.scale + abs(median))).any():
        return Answers.collect([Answer.refused(NO_MINIMUM)] * elements)

    errors = _sandwich(risk, best)
    answers = []
    for element in range(elements):
        line, place = risk.along(best, element), best[element]
        rough, error, note = line.is_rough(place), errors[element], ""
        values = np.unique(line.draws)
        on_atom = np.mean(line.draws == place) > 0.01
        if rough or on_atom or not np.isfinite(error):
            rivals = values[np.argsort(np.abs(values - place))[1:3]]
            error, note = line.error(place, rivals, rough)
        answers.append(judge(Answer(place, lowest, error, note), line, Tails()))
    # The elements are one decision: if one of them does not exist, none does.
    refusal = next((answer for answer in answers if np.isnan(answer.estimate)), None)
    table = Answers.collect(answers if refusal is None else [refusal] * elements)
    table.expected_loss[:] = table.expected_loss.min()
    for rival in found[1:]:
        gap = average((risk.losses(rival) - risk.losses(best)).reshape(batch.draws[:1].shape))
        apart = np.abs(rival - best) > np.maximum(4 * table.mcse, risk.scale / 2)
        if gap.mean[0] <= 2 * gap.mcse[0]:
            rows = table.remark(apart, "a distant decision is about as good")
            table.mcse[rows] += np.abs(rival - best)[rows] / 2
    return table


def _search(risk: _JointRisk, start: np.ndarray) -> np.ndarray:
    best = start
    for _ in range(_ROUNDS):
        polished = _polish(risk, best)
        best = _scan(risk, polished)
        if (np.abs(best - polished) <= 0.01 * risk.scale).all():
            break
    return best


def _polish(risk: _JointRisk, start: np.ndarray) -> np.ndarray:
    from scipy.optimize import minimize

    level = risk(start)
    unit = np.median([abs(risk(start + step) - level) for step in np.diag(risk.scale)])
    unit = unit if 0 < unit < np.inf else abs(level) or 1.0

    def standardised(z: np.ndarray) -> float:
        return (risk(start + z * risk.scale) - level) / unit

    # The step is wide enough to survive rounding where the draws are far from zero.
    options = {"ftol": 1e-10, "gtol": 1e-5, "eps": 1e-4, "maxiter": 200, "maxfun": 10**5}
    z = minimize(standardised, np.zeros(len(start)), method="L-BFGS-B", options=options).x
    if len(z) <= 10:  # a simplex follows the creases and steps that stop a gradient method
        simplex = {"initial_simplex": np.vstack([z, z + 0.3 * np.eye(len(z))]), "fatol": 1e-8}
        z = minimize(standardised, z, method="Nelder-Mead", options=simplex).x
    return min(start, start + z * risk.scale, key=risk)


def _scan(risk: _JointRisk, start: np.ndarray) -> np.ndarray:
    best, lowest = start, risk(start)
    for element, row in enumerate(risk.batch.rows):
        quantiles = np.quantile(row, np.linspace(0, 1, 25), method="lower")
        for value in (*np.unique(quantiles), row[np.abs(row - start[element]).argmin()]):
            trial = best.copy()
            trial[element] = value
            if (level := risk(trial)) < lowest:
                best, lowest = trial, level
    return best


def _sandwich(risk: _JointRisk, best: np.ndarray) -> np.ndarray:
    """Errors of a smooth minimum: each draw moves it by its gradient over the curvature."""
    steps = np.diag(_STEP * risk.scale)
    ahead, behind = (np.array([risk.losses(best + s * step) for step in steps]) for s in (1, -1))
    lowest = risk(best)
    with np.errstate(all="ignore"):
        own = (ahead + behind).mean(axis=1) - 2 * lowest
        curvature = np.diag(own)
        for i, j in zip(*np.triu_indices(len(best), 1), strict=True):
            both = risk(best + steps[i] + steps[j]) + risk(best - steps[i] - steps[j]) - 2 * lowest
            curvature[i, j] = curvature[j, i] = (both - own[i] - own[j]) / 2
    if not np.isfinite(curvature).all() or np.linalg.eigvalsh(curvature)[0] <= 0:
        return np.full(len(best), np.nan)
    influence = np.linalg.solve(curvature, (ahead - behind) / 2)
    return average(influence.reshape(risk.batch.draws.shape)).mcse * _STEP * risk.scale
