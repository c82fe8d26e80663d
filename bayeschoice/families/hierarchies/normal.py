"""The normal hierarchy: a meta-analysis, or raw observations in groups."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
import xarray as xr

from bayeschoice.data import columns
from bayeschoice.families.hierarchies.propriety import refuse_pole_at_zero, tail_indices
from bayeschoice.family import Family, Reduction, Values
from bayeschoice.graphs.ops import NonCentred
from bayeschoice.graphs.tape import value_of
from bayeschoice.model import FactoryModel
from bayeschoice.priors import defaults
from bayeschoice.priors.declaration import Prior, Priors, declare
from bayeschoice.priors.tails import posterior_tails, record_all
from bayeschoice.trace import LIGHT, Tails

_RESTORED_AT_ONCE = 2**16


def hierarchical_normal(
    data: pd.DataFrame,
    y: Hashable,
    group: Hashable | None = None,
    se: Hashable | None = None,
    *,
    priors: Priors = None,
) -> pm.Model:
    """Group effects drawn from a common normal distribution.

    ::

        theta[g] ~ Normal(mu, tau)
        y[i]     ~ Normal(theta[group[i]], se[i] or sigma)

    With m the mean of the group means and s the data's spread, the defaults are
    ``mu ~ Normal(m, 2.5 s)`` and ``tau, sigma ~ HalfNormal(2.5 s)``.

    Parameters
    ----------
    data, y
        The table, and its column of estimates or observations.
    group
        The column of group labels. Without it each row is a group, labelled by the index.
    se
        The column of known standard errors. Without it they are one unknown ``sigma``.
    priors
        For ``mu``, ``tau`` (or ``tau2``) and ``sigma`` (or ``sigma2``).

    Examples
    --------
    >>> import bayeschoice as bc
    >>> schools = bc.datasets.load("eight_schools")
    >>> model = bc.hierarchical_normal(schools, "effect", group="school", se="se")
    """
    frame = columns.as_frame(data)
    values = columns.numbers(frame, y)
    if group is None and se is None:
        raise ValueError(
            "Name a group column (for raw observations) or an se column (for estimates with "
            "standard errors): with neither, tau cannot be told from sigma."
        )
    errors = None if se is None else columns.numbers(frame, se, positive=True)
    if group is None:
        codes, labels = np.arange(len(frame)), columns.row_labels(frame)
    else:
        codes, labels = columns.groups(frame, group)
    summary = GroupSummary.of(values, codes, errors)
    if not summary.spread:
        raise ValueError(f"Column {y!r} is {values[0]:g} in every row: give data that vary.")

    with FactoryModel() as model:
        model.label("group", labels)
        rows = "group" if group is None else "row"
        if group is not None:
            model.label("row", columns.row_labels(frame))
        mu, tau, *sigma = declare(
            model,
            priors,
            defaults.location("mu", summary.centre, summary.spread),
            defaults.scale("tau", summary.spread, closed=True),
            *([defaults.scale("sigma", summary.spread)] if errors is None else []),
        )
        if pooled := model.priors_in_force["tau"].fixed and not value_of(tau):
            theta = pm.Deterministic("theta", pt.full(len(labels), mu), dims="group")
        else:
            theta = pm.Normal(
                "theta", mu, tau, shape=len(labels), dims="group", transform=NonCentred()
            )
        mean = theta if group is None else theta[pm.Data("group_index", codes, dims=rows)]
        noise = sigma[0] if sigma else pm.Data("standard_errors", errors, dims=rows)
        observed = pm.Data("observed_values", values, dims=rows)
        name = model.observed_name(y)
        pm.Normal(name, mean, noise, observed=observed, dims=rows)
    replaces = [name] if pooled else [name, "theta"]
    return model.attach(NormalHierarchy(summary, model.priors_in_force, replaces, codes))


@dataclass(frozen=True)
class GroupSummary:
    """Each group's weighted mean, less ``centre``, and the variance of that mean.

    Where the noise is unknown, ``variances`` and ``within`` are in units of sigma^2.
    """

    centre: float
    spread: float
    means: np.ndarray
    variances: np.ndarray
    within: float
    rows: int
    log_errors: float

    @classmethod
    def of(cls, values: np.ndarray, codes: np.ndarray, errors: np.ndarray | None) -> "GroupSummary":
        middle = float(np.median(values))
        shifted = values - middle
        weights = np.ones(len(values)) if errors is None else errors**-2.0
        variances = 1 / np.bincount(codes, weights)
        means = np.bincount(codes, weights * shifted) * variances
        within = float(weights @ (shifted - means[codes]) ** 2)
        noise = (
            within / max(len(values) - len(means), 1) if errors is None else np.median(errors) ** 2
        )
        return cls(
            centre=middle + float(means.mean()),
            spread=float(np.sqrt(means.var() + noise)),
            means=means - ((middle + means.mean()) - middle),
            variances=variances,
            within=within,
            rows=len(values),
            log_errors=0.0 if errors is None else float(np.log(errors).sum()),
        )


class NormalHierarchy(Family):
    def __init__(
        self,
        summary: GroupSummary,
        priors: Mapping[str, Prior],
        replaces: list[str],
        codes: np.ndarray,
    ) -> None:
        self._summary, self._observed, self._codes = summary, replaces[0], codes
        self._has_sigma = "sigma" in priors
        self._tails = _tails(summary, priors)
        # Groups measured equally well enter the likelihood only through their mean and scatter.
        variances, design, counts = np.unique(
            summary.variances, return_inverse=True, return_counts=True
        )
        means = np.bincount(design, summary.means) / counts
        constant = summary.rows * np.log(2 * np.pi) - np.log(summary.variances).sum()
        self.reduction = Reduction(
            replaces=replaces,
            parameters=list(priors),
            data={
                "centre": summary.centre,
                "variances": variances,
                "counts": counts.astype(float),
                "means": means,
                "scatters": np.bincount(design, (summary.means - means[design]) ** 2),
                "within": summary.within,
                "within_df": float(summary.rows - len(summary.means)),
                "constant": -constant / 2 - summary.log_errors,
            },
            log_likelihood=_marginal_log_likelihood,
            conditionals=_mean_given_scales,
        )

    def starts(self, rng: np.random.Generator) -> Sequence[Mapping[str, Any]]:
        summary = self._summary
        df = summary.rows - len(summary.means)
        noise = summary.within / df if df and summary.within else summary.spread**2 / 2
        error = np.median(summary.variances) * (noise if self._has_sigma else 1)
        between = max(summary.means.var() - error, error / np.sqrt(len(summary.means)))
        theta = summary.centre + summary.means * between / (between + error)
        return [{"mu": summary.centre, "tau": between**0.5, "sigma": noise**0.5, "theta": theta}]

    def restore(self, draws: Values, rng: np.random.Generator) -> Values:
        summary, mu = self._summary, draws["mu"]
        theta = np.empty((len(mu), len(summary.means)))
        step = max(1, _RESTORED_AT_ONCE // theta.shape[1])
        for start in range(0, len(mu), step):
            rows = slice(start, start + step)
            between, noise = self._variances(draws, rows)
            kept = between / (between + noise)
            block = rng.standard_normal(out=theta[rows])
            block *= np.sqrt(kept * noise)
            block += kept * (summary.means - (mu[rows, None] - summary.centre))
            block += mu[rows, None]
        return {"theta": theta}

    def log_likelihood(self, draws: Values) -> Values | None:
        """With one row per group, leaving a row out leaves its effect out, so integrate it."""
        summary = self._summary
        if summary.rows > len(summary.means):
            return None
        total = np.add(*self._variances(draws, slice(None)))
        gaps = summary.means - (draws["mu"][:, None] - summary.centre)
        return {self._observed: -(np.log(2 * np.pi * total) + gaps**2 / total)[:, self._codes] / 2}

    def annotate(self, posterior: xr.Dataset) -> None:
        record_all(posterior, self._tails)

    def _variances(self, draws: Values, rows: slice) -> tuple[np.ndarray, np.ndarray]:
        scale = draws["sigma"][rows, None] ** 2 if self._has_sigma else 1
        return draws["tau"][rows, None] ** 2, scale * self._summary.variances


def _marginal_log_likelihood(
    mu: Any, tau: Any, centre: Any, variances: Any, counts: Any, means: Any, scatters: Any,
    within: Any, within_df: Any, constant: Any, sigma: Any = 1.0,
) -> Any:  # fmt: skip
    total = tau**2 + sigma**2 * variances
    squares = scatters + counts * (means - (mu - centre)) ** 2
    between = (counts * pt.log(total) + squares / total).sum()
    return constant - (between + within / sigma**2) / 2 - within_df * pt.log(sigma)


def _mean_given_scales(
    tau: Any, centre: Any, variances: Any, counts: Any, means: Any, sigma: Any = 1.0, **_: Any
) -> dict[str, tuple[Any, Any]]:
    weights = counts / (tau**2 + sigma**2 * variances)
    return {"mu": (centre + (weights * means).sum() / weights.sum(), weights.sum())}


def _tails(summary: GroupSummary, priors: Mapping[str, Prior]) -> dict[str, Tails]:
    groups, rows = len(summary.means), summary.rows
    refuse_pole_at_zero(priors["tau"], "the groups could all be alike")
    decays: dict[tuple[str, ...], float] = {("tau",): groups, ("mu", "tau"): groups}
    if "sigma" in priors:
        if rows == groups:
            refuse_pole_at_zero(priors["sigma"], "no group has two observations")
        elif not summary.within and not priors["sigma"].given:
            raise ValueError(
                "The observations within each group are identical, so the posterior of sigma piles "
                "up at 0 and is improper. Remove repeated rows, or give standard errors with se=."
            )
        decays |= {("sigma", *others): rows for others in [(), ("mu",), ("tau",), ("mu", "tau")]}
    indices = tail_indices(priors, decays, "add groups")
    tails = {name: posterior_tails(prior, indices[name]) for name, prior in priors.items()}
    light = all(tails[name] == LIGHT for name in tails if name == "sigma")
    return tails | {"theta": LIGHT if light else Tails()}
