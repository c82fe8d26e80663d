"""Hierarchies for counts: successes in trials, and events in an exposure."""

import math
from collections.abc import Hashable, Mapping

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph import Variable
from scipy.special import logit

from bayeschoice.data import columns
from bayeschoice.families.hierarchies import propriety, rates
from bayeschoice.families.hierarchies.layout import Covariates, Layout
from bayeschoice.families.hierarchies.logit_normal import LogitNormal
from bayeschoice.families.hierarchies.rates import Totals
from bayeschoice.model import FactoryModel
from bayeschoice.priors.declaration import Parameter, Prior, Priors, declare
from bayeschoice.priors.defaults import WIDTH
from bayeschoice.priors.inspection import POSITIVE, UNIT
from bayeschoice.trace import LIGHT, Tails


def hierarchical_binomial(
    data: pd.DataFrame,
    y: Hashable,
    trials: Hashable,
    group: Hashable | None = None,
    covariates: Covariates = None,
    *,
    priors: Priors = None,
) -> pm.Model:
    """Success probabilities drawn from a common beta distribution.

    ::

        logit(m[g]) = logit(mu) + x[g] @ beta
        theta[g]    ~ Beta(concentration * m[g], concentration * (1 - m[g]))
        y[i]        ~ Binomial(trials[i], theta[group[i]])

    x holds the covariates, less their means or reference levels. By default ``logit(mu)`` and
    ``log(concentration)`` are normal with sd 2.5, around the pooled rate and the concentration that
    matches the scatter of the raw rates, and ``beta ~ Normal(0, 2.5 / sd(x))``.

    Parameters
    ----------
    data, y, trials
        The table, and its columns of successes and of trials.
    group
        The column of group labels. Without it each row is a group, labelled by the index.
    covariates
        A right-hand-side formula. Each covariate must be constant within a group.
    priors
        For ``mu``, ``concentration`` and ``beta``.

    Examples
    --------
    >>> import pandas as pd, bayeschoice as bc
    >>> wards = pd.DataFrame({"infections": [0, 3, 9, 4], "patients": [12, 40, 51, 95]})
    >>> model = bc.hierarchical_binomial(wards, "infections", "patients")
    """
    frame = columns.as_frame(data)
    values, sizes = columns.counts(frame, y), columns.counts(frame, trials)
    problem = f"is more than the trials in column {trials!r}"
    columns.refuse_rows(frame, y, values > sizes, problem, "Correct one of the two counts")
    if not sizes.any():
        raise ValueError(f"Column {trials!r} is 0 in every row: give data with some trials.")
    layout = Layout(frame, y, group, covariates)
    layout.refuse_varying(frame)
    totals = Totals(values, sizes, layout, bounded=True)

    with FactoryModel() as model:
        mu = Parameter("mu", lambda: LogitNormal.dist(logit(totals.rate), WIDTH), UNIT)
        shapes = rates.beta_shapes(*_declare(model, priors, mu, layout, totals))
        theta = pm.Beta("theta", *shapes, shape=len(totals.sizes), dims="group")
        rows, p = layout.dimension, layout.by_row(theta)
        n = _counts("trials", sizes, rows).astype("int64")
        observed = _counts("observed_values", values, rows)
        name = model.observed_name(y)
        pm.Binomial(name, n, p, observed=observed, dims=rows)

    in_force = model.priors_in_force
    some, not_all = totals.events > 0, totals.events < totals.sizes
    _refuse_improper(in_force, layout, some, not_all, "with both successes and failures")
    family = rates.BetaBinomial(model, layout, name, values, sizes, trials, totals)
    family.tails = _tails(in_force) | {"mu": LIGHT, "theta": LIGHT}
    return model.attach(family)


def hierarchical_poisson(
    data: pd.DataFrame,
    y: Hashable,
    exposure: Hashable | None = None,
    group: Hashable | None = None,
    covariates: Covariates = None,
    *,
    priors: Priors = None,
) -> pm.Model:
    """Event rates drawn from a common gamma distribution.

    ::

        log(m[g]) = log(mu) + x[g] @ beta
        theta[g]  ~ Gamma(concentration * m[g], rate=concentration)
        y[i]      ~ Poisson(exposure[i] * theta[group[i]])

    x holds the covariates, less their means or reference levels. By default ``log(mu)`` and
    ``log(concentration)`` are normal with sd 2.5, around the pooled rate and the concentration that
    matches the scatter of the raw rates, and ``beta ~ Normal(0, 2.5 / sd(x))``.

    Parameters
    ----------
    data, y
        The table, and its column of counts.
    exposure
        The column of times, areas or populations at risk; by default 1. ``mu`` and ``theta`` are
        per unit of it, and ``concentration`` is in its units.
    group
        The column of group labels. Without it each row is a group, labelled by the index.
    covariates
        A right-hand-side formula. Each covariate must be constant within a group.
    priors
        For ``mu``, ``concentration`` and ``beta``.

    Examples
    --------
    >>> import pandas as pd, bayeschoice as bc
    >>> machines = pd.DataFrame({"faults": [4, 0, 11, 2], "years": [3.5, 0.8, 4.0, 6.2]})
    >>> model = bc.hierarchical_poisson(machines, "faults", exposure="years")
    """
    frame = columns.as_frame(data)
    values, sizes = columns.counts(frame, y), rates.exposures_of(frame, exposure)
    layout = Layout(frame, y, group, covariates)
    layout.refuse_varying(frame)
    totals = Totals(values, sizes, layout, bounded=False)

    with FactoryModel() as model:
        mu = Parameter("mu", lambda: pm.LogNormal.dist(np.log(totals.rate), WIDTH), POSITIVE)
        shapes = rates.gamma_shapes(*_declare(model, priors, mu, layout, totals))
        theta = pm.Gamma("theta", *shapes, shape=len(totals.sizes), dims="group")
        rows, mean = layout.dimension, layout.by_row(theta)
        if exposure is not None:
            mean = mean * pm.Data("exposure", sizes, dims=rows)
        observed = _counts("observed_values", values, rows)
        name = model.observed_name(y)
        pm.Poisson(name, mean, observed=observed, dims=rows)

    in_force, some = model.priors_in_force, totals.events > 0
    _refuse_improper(in_force, layout, some, np.ones_like(some), "with events")
    family = rates.GammaPoisson(model, layout, name, values, sizes, exposure, totals)
    mean_tails = _mean_rate_tails(in_force, int(some.sum()))
    family.tails = _tails(in_force) | {"mu": mean_tails, "theta": Tails(math.inf, math.inf)}
    return model.attach(family)


def _counts(name: str, values: np.ndarray, dim: str) -> Variable:
    # pm.Data stores integers in 32 bits, and wraps larger ones around.
    return pm.Data(name, values if values.max() < 2**31 else values.astype(float), dims=dim)


def _declare(
    model: FactoryModel, priors: Priors, mu: Parameter, layout: Layout, totals: Totals
) -> list[Variable]:
    """``mu``, the concentration and, with covariates, each group's odds or rate ratio."""
    layout.label(model)
    centre = np.log(totals.concentration)
    concentration = Parameter("concentration", lambda: pm.LogNormal.dist(centre, WIDTH), POSITIVE)
    found = declare(model, priors, mu, concentration, *layout.coefficients(1.0))
    if layout.terms:
        x = pm.Data("group_covariates", layout.group_x, dims=("group", "term"))
        found[-1] = pt.exp(x @ found[-1])
    return found


def _refuse_improper(
    priors: Mapping[str, Prior], layout: Layout, floor: np.ndarray, ceiling: np.ndarray, kind: str
) -> None:
    """``floor`` and ``ceiling`` mark the groups whose data rule out a rate at that end."""
    informative = int((floor & ceiling).sum())
    if (power := priors["concentration"].power) is not None and power <= 1:
        raise ValueError(
            "The posterior is improper: the prior on 'concentration' has infinite mass far out, "
            "and the likelihood does not vanish there, because the groups could all be alike. Use "
            "a proper prior, such as the default, or bc.priors.power(a) with a > 1."
        )
    for name in ("concentration", "mu"):
        # Near 0 the likelihood has one power of either for each informative group.
        if (power := priors[name].power) is not None and informative + 1 <= power:
            raise ValueError(
                f"The posterior is improper: the prior on {name!r} has infinite mass near 0, and "
                f"{informative} group(s) {kind} cannot make up for it. Use a proper prior, such "
                "as the default."
            )
    flat = [j for j in range(layout.terms) if not propriety.element(priors["beta"], j).proper]
    intercept = [np.ones(len(floor))] * ((priors["mu"].power or 0) >= 1)
    if flat and _separable(np.column_stack([layout.group_x[:, flat], *intercept]), floor, ceiling):
        raise ValueError(
            f"The posterior is improper: the covariates set the groups {kind} apart from the "
            "others, so under a flat prior 'beta' runs to infinity. Use a proper prior, such as "
            "the default, or merge the levels concerned."
        )


def _separable(x: np.ndarray, floor: np.ndarray, ceiling: np.ndarray) -> bool:
    """Whether coefficients can grow without pushing any rate to an end that its data rule out."""
    from scipy.optimize import linprog

    x = x / abs(x).max(axis=0)
    walls = np.unique(np.vstack([-x[floor], x[ceiling]]), axis=0)
    if np.linalg.matrix_rank(walls) < x.shape[1]:
        return True
    found = linprog(walls.sum(axis=0), walls, np.zeros(len(walls)), bounds=(-1, 1))
    return bool(found.fun < -1e-6)


def _tails(priors: Mapping[str, Prior]) -> dict[str, Tails]:
    """The likelihood levels off as the concentration grows, which so keeps its prior's tail."""
    found = {"concentration": priors["concentration"].tails}
    if "beta" in priors and priors["beta"].tails == LIGHT:
        found["beta"] = LIGHT
    return found


def _mean_rate_tails(priors: Mapping[str, Prior], informative: int) -> Tails:
    """The likelihood falls only like a power of log(mu) if the concentration falls like 1 / mu."""
    mu, concentration = priors["mu"], priors["concentration"]
    if mu.tails == LIGHT or not (mu.given or concentration.given):
        return mu.tails
    if mu.tails.moments is None:
        return Tails()
    if mu.tails.moments == math.inf:
        return Tails(math.inf, math.inf)
    near_zero = propriety.order_at_zero(concentration)
    order = mu.tails.moments + near_zero
    if order < 0 or (order == 0 and informative + near_zero <= 1):
        raise ValueError(
            "The posterior is improper: the data do not rule out a huge 'mu' with a tiny "
            "'concentration', and the two priors put infinite mass there. Use the default for one "
            "of them."
        )
    # At a whole order the logarithm decides, and the draws are left to speak.
    return Tails() if order in (0, 1, 2) else Tails(order, math.inf)
