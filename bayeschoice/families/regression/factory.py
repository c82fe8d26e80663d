"""The linear regression factory."""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt

from bayeschoice.families.regression.family import NormalRegression, family_of
from bayeschoice.families.regression.recipes import FlatIntercept, HyperGPrior, ScaledNormal
from bayeschoice.families.regression.shrinkage import FixedG, shrinkage_of
from bayeschoice.families.regression.table import Table
from bayeschoice.labels import element_labels
from bayeschoice.model import FactoryModel, standing_of
from bayeschoice.priors.declaration import Parameter, Priors, declare
from bayeschoice.priors.improper import reciprocal
from bayeschoice.priors.inspection import POSITIVE


def linear_regression(
    data: pd.DataFrame, formula: str, g: float | str | None = None, *, priors: Priors = None
) -> pm.Model:
    """A normal linear model, by default under Zellner's g-prior.

    ::

        y[i] ~ Normal(intercept + x[i] . beta, sigma)
        beta ~ Normal(0, g sigma^2 (X'X)^-1), for the centred columns X
        p(intercept, sigma) proportional to 1 / sigma

    ``intercept`` is the mean response where every column is zero, and ``alpha`` that at the
    columns' means. Under these priors the draws and the Bayes factors are exact.

    Parameters
    ----------
    data, formula
        The table, and a formula such as ``"log(y) ~ x + C(site)"``. A dot stands for all other
        columns, and ``- 1`` removes the intercept.
    g
        The prior is worth 1/g of the data. The default is the number of rows; ``"hyper-g"`` gives
        g the density (1 + g)^(-3/2) / 2.
    priors
        For ``intercept``, ``beta``, ``sigma`` (or ``sigma2``) and, under a g-prior, ``g``. See
        also ``bc.regression.conjugate_normal`` and ``bc.regression.g_prior``.

    Examples
    --------
    >>> import bayeschoice as bc
    >>> model = bc.linear_regression(bc.datasets.load("faithful"), "waiting ~ eruptions")
    >>> bc.sample(model, random_seed=1).posterior.attrs["method"]
    'exact'
    """
    table = Table.of(data, formula)
    design = table.design
    chosen, parameters = _parameters(table, g, priors)
    with FactoryModel() as model:
        model.label("row", table.labels)
        if design.names:
            model.label("term", design.names)
        declare(model, chosen, *parameters)
        in_force = model.priors_in_force
        if design.names and not in_force["beta"].proper:
            design.refuse_collinear()
        if g is not None:  # the user has chosen the width
            in_force |= {
                n: replace(in_force[n], given=True) for n in in_force.keys() & {"beta", "g"}
            }
        elif "g" in in_force:
            in_force["beta"] = replace(in_force["beta"], given=True)
        mean = pt.zeros(())
        if design.has_intercept:
            if "alpha" not in model.named_vars:
                shift = pt.dot(model["beta"], table.means) if design.names else 0.0
                pm.Deterministic("alpha", model["intercept"] + shift)
            mean = model["alpha"]
        if design.names:
            covariates = pm.Data("covariates", design.matrix, dims=("row", "term"))
            mean += pt.dot(model["beta"], (covariates - table.means).T)
        observed = pm.Data("observed_values", table.values, dims="row")
        name = model.observed_name(table.response)
        pm.Normal(name, mean, model["sigma"], observed=observed, dims="row")
    return model.attach(family_of(table, model, name))


def _parameters(
    table: Table, g: float | str | None, priors: Priors
) -> tuple[Priors, list[Parameter]]:
    """The user's priors, with ours fitted to the design, and the parameters in building order."""
    shrinkage = shrinkage_of(g, table.rows)
    chosen = dict(priors) if isinstance(priors, Mapping) else {}
    names = {key: key if isinstance(key, tuple) else (key,) for key in chosen}
    on_beta = next((chosen[key] for key in chosen if "beta" in names[key]), None)
    zellner = on_beta is None or (isinstance(on_beta, ScaledNormal) and on_beta.covariance is None)
    if g is not None and (not zellner or "g" in chosen):
        raise ValueError("Both g and priors set the width of beta's prior: keep one of them.")
    fixed_g = shrinkage.g if isinstance(shrinkage, FixedG) and "g" not in chosen else None
    parameters = [Parameter("sigma", reciprocal, POSITIVE, scale=True)]
    if table.design.names:
        if zellner:
            table.design.refuse_collinear()
        if zellner and fixed_g is None:
            parameters.append(Parameter("g", HyperGPrior, POSITIVE))
        default = ScaledNormal(np.zeros(()))
        parameters.append(
            Parameter("beta", lambda: default.fitted_to(table, ("beta",), fixed_g), dims=("term",))
        )
    if table.design.has_intercept:
        parameters.append(Parameter("intercept", lambda: FlatIntercept(table.means)))
    for key, prior in chosen.items():
        if isinstance(prior, ScaledNormal) and table.design.names:
            chosen[key] = prior.fitted_to(table, names[key], fixed_g)
    return chosen or priors, parameters


def exact_moments(model: pm.Model) -> pd.DataFrame:
    """The posterior ``mean`` and ``sd`` of the coefficients and of sigma^2, without sampling.

    The priors must be conjugate, with g fixed, as the defaults are. A moment that is infinite
    is given as inf, and one that does not exist as NaN.

    Examples
    --------
    >>> import bayeschoice as bc
    >>> model = bc.linear_regression(bc.datasets.load("faithful"), "waiting ~ eruptions")
    >>> bc.regression.exact_moments(model).loc["beta[eruptions]"].round(2).tolist()
    [10.69, 0.32]
    """
    standing = standing_of(model)
    family = standing.family
    if not (standing.unchanged and isinstance(family, NormalRegression)) or not (
        family.variance and family.g
    ):
        raise ValueError(
            "Exact moments need an unchanged linear_regression with conjugate priors and a fixed "
            "g. For any other model, use bc.sample and bc.estimate."
        )
    table, gaussian = family.table, family.gaussian
    shape, scale, _ = family.posterior(family.g)
    variance = scale / (shape - 1) if shape > 1 else math.inf
    # The coefficients are linear in the noise, so unit vectors of it trace out their covariance.
    one, noise = np.ones((1, 1)), np.eye(gaussian.noise_size + 1, gaussian.noise_size, -1)
    sigma = math.sqrt(scale / shape) * one
    values = gaussian.coefficients(sigma, sigma * family.g**0.5, family.intercept * one, noise)
    beta = values[:, values.shape[1] - len(table.means) :]
    rows = dict(zip(element_labels("beta", [table.design.names]), beta.T, strict=True))
    if table.design.has_intercept:
        intercept = (
            values[:, 0] if values.size > beta.size else np.full(len(beta), family.intercept)
        )
        rows = {"intercept": intercept, "alpha": intercept + beta @ table.means} | rows
    moments = {}
    for name, row in rows.items():
        spread = math.dist(row[1:], np.full(len(row) - 1, row[0])) / sigma.item()
        mean = row[0] if shape > 0.5 or not spread else math.nan
        moments[name] = (mean, spread and spread * math.sqrt(variance))
    moments["sigma2"] = (variance, variance / math.sqrt(shape - 2) if shape > 2 else math.inf)
    return pd.DataFrame.from_dict(moments, orient="index", columns=["mean", "sd"])
