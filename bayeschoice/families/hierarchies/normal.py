"""The normal hierarchy: a meta-analysis, or raw observations in groups."""

import math
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm

from bayeschoice.blocks import blocks
from bayeschoice.data import columns
from bayeschoice.families.hierarchies import effects, normal_summary, propriety
from bayeschoice.families.hierarchies.effects import Hierarchy, is_zero, shift
from bayeschoice.families.hierarchies.layout import Covariates, Layout
from bayeschoice.families.hierarchies.normal_summary import GroupSummary
from bayeschoice.family import Reduction, Values
from bayeschoice.least_squares import is_rounding, least_squares
from bayeschoice.model import FactoryModel
from bayeschoice.priors import defaults
from bayeschoice.priors.declaration import Priors, declare
from bayeschoice.priors.propriety import order_at_zero
from bayeschoice.trace import LIGHT, Tails


def hierarchical_normal(
    data: pd.DataFrame,
    y: Hashable,
    group: Hashable | None = None,
    se: Hashable | None = None,
    covariates: Covariates = None,
    *,
    priors: Priors = None,
) -> pm.Model:
    """Group effects drawn from a common normal distribution.

    ::

        theta[g] ~ Normal(mu + z[g] @ beta, tau)
        y[i]     ~ Normal(theta[group[i]] + w[i] @ beta, se[i] or sigma)

    z holds the covariates that are constant within every group and w the others, each less its
    mean or reference level. With m the mean of the group means and s the data's spread, the
    defaults are ``mu ~ Normal(m, 2.5 s)``, ``tau, sigma ~ HalfNormal(2.5 s)`` and
    ``beta ~ Normal(0, 2.5 s / sd(x))``, where sd(x) is what the other covariates leave.

    Parameters
    ----------
    data, y
        The table, and its column of estimates or observations.
    group
        The column of group labels. Without it each row is a group, labelled by the index.
    se
        The column of known standard errors. Without it they are one unknown ``sigma``.
    covariates
        A right-hand-side formula, such as ``"dose + C(region)"``.
    priors
        For ``mu``, ``tau`` (or ``tau2``), ``sigma`` (or ``sigma2``) and ``beta``.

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
    layout = Layout(frame, y, group, covariates)
    summary = GroupSummary(values, layout, errors)
    if not summary.spread:
        raise ValueError(f"Column {y!r} is {values[0]:g} in every row: give data that vary.")

    with FactoryModel() as model:
        layout.label(model)
        rows = layout.dimension
        mean, *_ = declare(
            model,
            priors,
            defaults.location("mu", summary.centre, summary.spread * layout.widths[0]),
            defaults.scale("tau", summary.spread, closed=True),
            *([defaults.scale("sigma", summary.spread)] if errors is None else []),
            *layout.coefficients(summary.spread),
        )
        if not layout.varies.all():
            z = pm.Data("group_covariates", layout.group_x, dims=("group", "term"))
            mean = mean + z @ model["beta"]
        theta = effects.normal_effects(model, "theta", mean, model["tau"], ["tau"], "group")
        mean = layout.by_row(theta)
        if layout.varies.any():
            w = pm.Data("row_covariates", layout.rows.x * layout.varies, dims=(rows, "term"))
            mean = mean + w @ model["beta"]
        noise = model["sigma"] if errors is None else pm.Data("standard_errors", errors, dims=rows)
        observed = pm.Data("observed_values", values, dims=rows)
        name = model.observed_name(y)
        pm.Normal(name, mean, noise, observed=observed, dims=rows)
    _refuse_mass_at_zero(model, summary, values)
    return model.attach(NormalHierarchy(model, layout, name, summary, se, errors))


def _refuse_mass_at_zero(model: FactoryModel, summary: GroupSummary, values: np.ndarray) -> None:
    tau, sigma = model.priors_in_force["tau"], model.priors_in_force.get("sigma")
    propriety.refuse_pole_at_zero(tau, "the groups could all be alike")
    if sigma is None:
        return
    pooled = is_zero(model, "tau")
    if not pooled and not summary.within_df:
        propriety.refuse_pole_at_zero(sigma, "no observation repeats another")
    elif not pooled and is_rounding(summary.within_squares, values):
        propriety.refuse_exact_fit(
            order_at_zero(sigma),
            summary.within_df,
            sigma.key,
            "the observations within each group are identical, or fit the covariates exactly",
            "Remove repeated rows, give standard errors with se=",
        )
    _, squares, rank = least_squares(summary.weighted(0) * np.sqrt(summary.noise))
    if is_rounding(squares, values):
        propriety.refuse_exact_fit(
            order_at_zero(sigma) + (0 if pooled else order_at_zero(tau)),
            summary.rows - rank,
            sigma.key,
            "the covariates fit the observations exactly",
            "Remove the covariate that repeats the response",
        )


class NormalHierarchy(Hierarchy):
    spread = "tau"

    def __init__(
        self,
        model: FactoryModel,
        layout: Layout,
        observed: str,
        summary: GroupSummary,
        se: Hashable | None,
        errors: np.ndarray | None,
    ) -> None:
        sizes = np.ones(summary.rows) if errors is None else errors
        super().__init__(model, layout, observed, sizes)
        self._summary, self._se = summary, se
        self._latent = effects.latent_names(model, ["theta"])
        self._guesses = summary.guesses()
        self.tails = self._tails()
        self.reduction = Reduction(
            replaces=[observed, *self._latent],
            parameters=list(self.priors),
            data=summary.data(self._guesses[0]["beta"]),
            log_likelihood=normal_summary.log_likelihood,
            conditionals=normal_summary.conditionals,
        )

    def starts(self, rng: np.random.Generator) -> Sequence[Mapping[str, Any]]:
        found = []
        for guess in self._guesses:
            own = {name: guess[name] for name in self.priors}
            mean, _ = self._theta_given({name: np.array([own[name]]) for name in own})
            found.append(own | {"theta": mean[0]})
        return found

    def restore(self, draws: Values, rng: np.random.Generator) -> Values:
        parameters, rng = {name: draws[name] for name in self.priors}, effects.quick(rng)
        theta = np.empty((len(draws["mu"]), len(self._summary.means)))
        for block in blocks(*theta.shape):
            mean, variance = self._theta_given({k: v[block] for k, v in parameters.items()})
            scores = rng.standard_normal(out=theta[block])
            scores *= np.sqrt(variance, out=variance)
            scores += mean
        if "theta_score" not in self._latent:
            return {"theta": theta}
        mean = draws["mu"][:, None] + shift(parameters, self.layout.group_x)
        scores = effects.scores_of(theta, mean, draws["tau"][:, None], rng)
        return {"theta": theta, "theta_score": scores}

    def log_likelihood(self, draws: Values) -> Values | None:
        """With one row per group, leaving a row out leaves its effect out, so integrate it."""
        if not self.layout.one_row_each:
            return None
        gaps, between, noise = self._marginal({name: draws[name] for name in self.priors})
        total = between + noise
        terms = -(np.log(2 * np.pi * total) + gaps**2 / total) / 2
        return {self.observed: terms[:, self.layout.rows.codes]}

    def read_sizes(self, frame: pd.DataFrame) -> np.ndarray | None:
        if self._se is None:
            return np.ones(len(frame))
        if self._se not in frame and self._se not in frame.index.names:
            return None  # a study's true effect needs no standard error
        return columns.numbers(frame, self._se, positive=True)

    def new_effects(self, draws: Values, x: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        mean = draws["mu"][:, None] + shift(draws, x)
        return rng.normal(mean, draws["tau"][:, None], (len(mean), len(x)))

    def moved(
        self, theta: np.ndarray, draws: Values, source: np.ndarray, target: np.ndarray
    ) -> np.ndarray:
        return theta + shift(draws, target - source)

    def observations(
        self, theta: np.ndarray, draws: Values, sizes: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        return rng.normal(theta, sizes * _sigma(draws))

    def _marginal(self, draws: Values) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each group's departure from its expected mean, and the two variances that explain it."""
        summary = self._summary
        gaps = summary.means[:, -1] - (draws["mu"][:, None] - summary.centre)
        if self.layout.terms:
            gaps -= shift(draws, summary.means[:, 1:-1])
        return gaps, draws["tau"][:, None] ** 2, _sigma(draws) ** 2 * summary.variances

    def _theta_given(self, draws: Values) -> tuple[np.ndarray, np.ndarray]:
        """The mean and variance of each effect, given the other parameters."""
        mean, between, noise = self._marginal(draws)
        kept = between / (between + noise)
        mean *= kept
        mean += draws["mu"][:, None] + shift(draws, self.layout.group_x)
        kept *= noise
        return mean, kept

    def _tails(self) -> dict[str, Tails]:
        priors, summary, layout = self.priors, self._summary, self.layout

        def growth(growing: np.ndarray) -> tuple[float, np.ndarray]:
            if growing[1:].any():
                return summary.rows, summary.within[:0, :-1]
            if growing[0]:
                return len(summary.means), summary.within[:, :-1]
            return 0, np.linalg.qr(summary.weighted(0)[:, :-1], mode="r")

        far = propriety.FarField(
            [priors[name] for name in ("tau", "sigma") if name in priors],
            [priors["mu"], *(priors["beta"].element(j) for j in range(layout.terms))],
            growth,
            "add groups",
        )
        # An effect leaves its data behind if the noise grows, or if w @ beta makes up for it.
        of_rows = np.array([False, *layout.varies])
        orders: list[float] = []
        for route in far.routes:
            if route.scales[1:].any():
                orders += [route.order] if route.scales[0] else [*route.contrasts[~of_rows]]
            else:
                orders += [*route.contrasts[of_rows]]
        pinned = "sigma" not in priors or priors["sigma"].fixed
        if pinned and not layout.varies.any():
            return far.tails(priors) | {"theta": LIGHT}
        moments = far.least(orders)
        rate = None if moments in (None, math.inf) else 0
        return far.tails(priors) | {"theta": Tails(moments, rate, rate)}


def _sigma(draws: Values) -> Any:
    return draws["sigma"][:, None] if "sigma" in draws else 1.0
