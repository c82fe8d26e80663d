"""Hierarchies for counts: successes in trials, and events in an exposure."""

import math
from collections.abc import Hashable

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph import Variable
from scipy.special import logit

from bayeschoice.data import columns
from bayeschoice.families.hierarchies import count_propriety, rates
from bayeschoice.families.hierarchies.layout import Covariates, Layout
from bayeschoice.families.hierarchies.logit_normal import LogitNormal
from bayeschoice.families.hierarchies.rates import Totals
from bayeschoice.model import FactoryModel
from bayeschoice.priors.declaration import Parameter, Priors, declare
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
    count_propriety.refuse_improper(
        in_force, layout, some, not_all, "with both successes and failures"
    )
    family = rates.BetaBinomial(model, layout, name, values, sizes, trials, totals)
    family.tails = count_propriety.tails(in_force) | {"mu": LIGHT, "theta": LIGHT}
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
    count_propriety.refuse_improper(in_force, layout, some, np.ones_like(some), "with events")
    family = rates.GammaPoisson(model, layout, name, values, sizes, exposure, totals)
    mean_tails = count_propriety.mean_rate_tails(in_force, int(some.sum()))
    family.tails = count_propriety.tails(in_force)
    family.tails |= {"mu": mean_tails, "theta": Tails(math.inf, math.inf)}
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
