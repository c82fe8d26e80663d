"""What the rat hierarchy knows beyond its graph: its reduction, labels and predictions."""

import itertools
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayeschoice.blocks import blocks
from bayeschoice.families.hierarchies import effects, rat_algebra, rat_propriety, rat_sampling
from bayeschoice.families.hierarchies.layout import positions_among
from bayeschoice.families.hierarchies.pooling import Pooled, by_design, pool
from bayeschoice.families.hierarchies.rat_data import POPULATIONS, RatColumns, RatRows, RatSummary
from bayeschoice.family import Family, Reduction, Values
from bayeschoice.model import FactoryModel
from bayeschoice.priors import inspection
from bayeschoice.priors.declaration import Prior
from bayeschoice.priors.tails import record_all
from bayeschoice.sampling.job import Method

EFFECTS = ("theta", "delta", "xi")
_OF_LEVELS = ("mu_delta", "tau_delta", "weights")


class RatHierarchy(Family):
    def __init__(
        self,
        model: FactoryModel,
        observed: str,
        names: RatColumns,
        rows: RatRows,
        summary: RatSummary,
    ) -> None:
        self._observed, self._names, self._rows, self._summary = observed, names, rows, summary
        self._priors = priors = model.priors_in_force
        self._tails = rat_propriety.tails(model, summary)
        self._levels = len(model.coords.get("level", [0]))
        shared = (_is_shared(model, priors[name]) for name in _OF_LEVELS)
        self._exchangeable = self._levels > 1 and all(shared)
        self._designs = np.vstack([summary.treated, summary.replicates]).T
        self._latent = effects.latent_names(model, EFFECTS)

        count = len(rows.rats)
        table = np.vstack([np.ones(count), summary.means]).T
        unpooled = Pooled(table, np.arange(count), np.ones(count))
        pooled = unpooled if self._levels > 1 else pool(table, self._designs)
        rough_means = np.array([steps.mean() for steps in summary.steps])
        self.reduction = Reduction(
            replaces=[observed, *self._latent],
            parameters=list(priors),
            data={
                "centre": summary.centre,
                "treated": summary.treated[pooled.members],
                "ones": pooled.rows[:, 0].copy(),
                "counts": pooled.counts,
                "replicates": summary.replicates.take(pooled.members, axis=1),
                "means": pooled.rows[:, 1:].T.copy(),
                "within": summary.within,
                "measurements": summary.replicates.sum(axis=1),
                "rough_means": rough_means + np.array([summary.centre, 0, 0, 0]),
                "seen": np.array([len(steps) for steps in summary.steps], float),
                "noise": summary.noise,
            },
            log_likelihood=rat_algebra.log_likelihood,
            conditionals=rat_algebra.conditionals,
        )

    def starts(self, rng: np.random.Generator) -> Sequence[Mapping[str, Any]]:
        summary = self._summary
        sigma, mu = summary.rough_sigma(), np.array([steps.mean() for steps in summary.steps])
        tau = np.array([summary.rough_tau(j, steps) for j, steps in enumerate(summary.steps)])
        populations: list[Any] = [0, 1, 2 + summary.treated]
        means = np.zeros_like(summary.means)  # scores of 0 give the conditional means
        rat_algebra.draw_effects(
            list(summary.means),
            list(summary.replicates / sigma[:, None] ** 2),
            [mu[j] for j in populations],
            [tau[j] ** 2 for j in populations],
            means,
        )
        mu[0] += summary.centre
        means[0] += summary.centre
        guess: dict[str, Any] = dict(zip(EFFECTS, means, strict=True), sigma=sigma)
        for j, name in enumerate(POPULATIONS):
            guess |= {f"mu_{name}": mu[j], f"tau_{name}": tau[j]}
        return [guess | levels for levels in self._rough_levels()] or [guess]

    def _rough_levels(self) -> list[dict[str, np.ndarray]]:
        """Cut the raw effects into equal parts and at their widest gaps, under every labelling."""
        if self._levels == 1:
            return []
        steps = np.sort(self._summary.steps[1])
        steps = np.repeat(steps, self._levels if len(steps) < self._levels else 1)
        gaps = np.sort(np.argsort(np.diff(steps))[1 - self._levels :]) + 1
        found = []
        for parts in (np.array_split(steps, self._levels), np.split(steps, gaps)):
            table = np.array(
                [[p.mean(), self._summary.rough_tau(1, p), len(p) / len(steps)] for p in parts]
            )
            for order in itertools.permutations(range(self._levels)):
                found.append(dict(zip(_OF_LEVELS, table[list(order)].T, strict=True)))
        return found

    def methods(self) -> Mapping[str, Method]:
        found = {"importance": rat_sampling.by_importance}
        if self._levels > 1:
            found["ensemble"] = rat_sampling.by_ensemble
        return {name: partial(run, exchangeable=self._exchangeable) for name, run in found.items()}

    def relabel(self, draws: Values) -> Values:
        if not self._exchangeable:
            return {}
        order = draws["mu_delta"].argsort(axis=1)
        free = [self._priors[name].key for name in _OF_LEVELS if not self._priors[name].fixed]
        return {name: np.take_along_axis(draws[name], order, axis=1) for name in free}

    def restore(self, draws: Values, rng: np.random.Generator) -> Values:
        # Draws run along the last axis, so that a rat's are contiguous and a design's numbers are
        # worked out once.
        summary, count, rng = self._summary, len(draws["sigma"]), effects.quick(rng)
        mu, tau = ([draws[f"{k}_{name}"].T.copy() for name in POPULATIONS] for k in ("mu", "tau"))
        mu[0] -= summary.centre
        variance, sharpness = [each**2 for each in tau], draws["sigma"].T.copy() ** -2.0
        found = np.empty((3, len(self._designs), count))
        order, bounds = by_design(self._designs)
        for start, end in itertools.pairwise(bounds):
            treated, *replicates = self._designs[order[start]]
            populations = [0, 1, 2 + int(treated)]
            precisions = [n * each for n, each in zip(replicates, sharpness, strict=True)]
            for block in blocks(end - start, count):
                rats = order[start:end][block]
                steps, variances = ([x[j] for j in populations] for x in (mu, variance))
                known = summary.means[:, rats, None], precisions, steps, variances
                if self._levels > 1:
                    level = _draw_levels(draws["weights"].T, *known, rng), np.arange(count)
                    steps[1], variances[1] = steps[1][level], variances[1][level]
                scores = rng.standard_normal((3, len(rats), count))
                rat_algebra.draw_effects(*known, scores)
                scores[0] += summary.centre
                found[:, rats] = scores
        restored = {name: values.T for name, values in zip(EFFECTS, found, strict=True)}
        for name in EFFECTS:
            if f"{name}_score" in self._latent:
                mean, sd = (
                    _by_arm(draws, kind, summary.treated)
                    if name == "xi"
                    else draws[f"{kind}_{name}"][:, None]
                    for kind in ("mu", "tau")
                )
                restored[f"{name}_score"] = effects.scores_of(restored[name], mean, sd, rng)
        return restored

    def annotate(self, posterior: xr.Dataset) -> None:
        record_all(posterior, self._tails)

    def predict(
        self, posterior: xr.Dataset, data: pd.DataFrame | None, rng: np.random.Generator
    ) -> xr.Dataset:
        rows = self._rows if data is None else self._names.read(data)
        fitted = positions_among(self._rows.rats, rows.rats)
        known = fitted >= 0
        if data is not None:
            switched = known & (self._rows.treated[fitted] != rows.treated)
            self._names.refuse_other_arm(data, switched[rows.rat])
        draws = effects.flat_draws(posterior, self._priors, len(rows.rat))
        count = len(draws["sigma"])
        stored = [np.empty((count, 0))] * 3
        if known.any():
            stored = [effects.stored_effects(posterior, name, self._rows.rats) for name in EFFECTS]
        measured = np.empty((count, len(rows.rat)))
        for block in blocks(*measured.shape):
            some = {name: values[block] for name, values in draws.items()}
            steps = np.empty((3, len(some["sigma"]), len(known)))
            steps[..., known] = [values[block, fitted[known]] for values in stored]
            steps[..., ~known] = _new_effects(some, rows.treated[~known], rng)
            level = steps.cumsum(axis=0)[rows.phase, :, rows.rat].T
            measured[block] = rng.normal(level, some["sigma"][:, rows.phase])
        drawn = {self._observed: measured}
        tails = effects.predictive_tails(self._priors)
        return effects.predictions(drawn, posterior, "row", rows.labels, tails)


def _is_shared(model: FactoryModel, prior: Prior) -> bool:
    """Whether a prior treats all levels alike."""
    if prior.fixed:
        return len(set(prior.parts)) == 1 and prior.name != "mu_delta"
    if prior.distribution is not None and prior.distribution.ndim == 0:
        return True
    if (variable := model.named_vars.get(prior.key)) not in model.free_RVs:
        return False
    parameters = inspection.parameters_of(variable).values()
    return bool(parameters) and not any(map(np.ptp, parameters))


def _by_arm(draws: Values, kind: str, treated: np.ndarray) -> np.ndarray:
    return np.where(treated, draws[f"{kind}_drug"][:, None], draws[f"{kind}_placebo"][:, None])


def _draw_levels(
    weights: np.ndarray,
    observed: np.ndarray,
    precisions: list[np.ndarray],
    steps: list[np.ndarray],
    variances: list[np.ndarray],
    rng: np.random.Generator,
) -> np.ndarray:
    """Each rat's level of intoxication, shaped (rats, draws)."""
    steps, variances = ([x[0], x[1][:, None], x[2]] for x in (steps, variances))
    determinant, squares = rat_algebra.misfit(list(observed), precisions, steps, variances)
    odds = np.log(weights)[:, None] - (np.log(determinant) + squares) / 2
    return (odds + rng.gumbel(size=odds.shape)).argmax(axis=0)


def _new_effects(draws: Values, treated: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
    shape = len(draws["sigma"]), len(treated)
    mu, tau = (draws[f"{kind}_delta"].reshape(shape[0], -1) for kind in ("mu", "tau"))
    if "weights" in draws:
        odds = np.log(draws["weights"])[:, None]
        level = (odds + rng.gumbel(size=(*shape, mu.shape[1]))).argmax(axis=2)
        mu, tau = (np.take_along_axis(values, level, axis=1) for values in (mu, tau))
    return [
        rng.normal(draws["mu_theta"][:, None], draws["tau_theta"][:, None], shape),
        rng.normal(mu, tau, shape),
        rng.normal(_by_arm(draws, "mu", treated), _by_arm(draws, "tau", treated)),
    ]
