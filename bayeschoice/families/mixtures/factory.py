"""The model of a finite mixture of normal distributions."""

from collections.abc import Hashable, Mapping
from functools import cache, partial

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph import Op, Variable

from bayeschoice.data import columns
from bayeschoice.families.mixtures.components import Observations
from bayeschoice.families.mixtures.family import NormalMixture
from bayeschoice.families.mixtures.scale_prior import FlooredHalfNormal, resolution
from bayeschoice.model import FactoryModel
from bayeschoice.priors import defaults
from bayeschoice.priors.declaration import Parameter, Prior, Priors, declare
from bayeschoice.priors.inspection import POSITIVE, SIMPLEX, kind_of, parameters_of

MOST_COMPONENTS = 50


def normal_mixture(
    data: pd.DataFrame,
    y: Hashable,
    k: int,
    *,
    equal_variances: bool = False,
    priors: Priors = None,
) -> pm.Model:
    """A mixture of ``k`` normal distributions, with the allocations summed out.

    ::

        y[i] ~ sum_j weights[j] Normal(mu[j], sigma[j])

    With m the data's mean and s their spread, the defaults are ``weights ~ Dirichlet(1)``,
    ``mu ~ Normal(m, 2.5 s)``, and for ``sigma`` a HalfNormal(s) whose density is multiplied by
    ``exp(-floor^2 / (2 sigma^2))``. The floor is the finest detail that the data can show, so no
    component collapses on tied or rounded values.

    If all components have the same prior, ``bc.sample`` resolves their labels and puts them in
    order of mean.

    Parameters
    ----------
    data, y
        The table, and its column of observations.
    k
        The number of components, from 1 to 50.
    equal_variances
        Whether the components share one ``sigma``, which is then a scalar.
    priors
        Proper priors for ``weights`` (a Dirichlet, or for two components a Beta on the first),
        ``mu`` and ``sigma`` (or ``sigma2``). The conjugate prior is
        ``{("mu", "sigma2"): bc.priors.normal_inverse_gamma(...)}``.

    Examples
    --------
    >>> import bayeschoice as bc
    >>> model = bc.normal_mixture(bc.datasets.load("faithful"), "waiting", k=2)
    >>> bc.estimate(bc.sample(model, random_seed=1), "mu")["estimate"].round().tolist()
    [55.0, 80.0]
    """
    frame = columns.as_frame(data)
    values = columns.numbers(frame, y)
    k = columns.whole_number(k, "k", least=1, most=MOST_COMPONENTS)
    if not isinstance(equal_variances, bool | np.bool_):
        raise ValueError(f"equal_variances must be True or False, not {equal_variances!r}.")
    observations = Observations.of(values)
    if (distinct := len(observations.values)) == 1:
        raise ValueError(
            f"Column {y!r} has one distinct value, {values[0]:g}: give data that vary."
        )
    if distinct < k:
        raise ValueError(
            f"Column {y!r} has only {distinct} distinct values, fewer than the {k} components: "
            f"choose k of at most {distinct}."
        )
    table = pd.DataFrame({"values": values}, frame.index.copy(deep=True))
    return _build(table, y, observations, k, bool(equal_variances), priors, {})


def _build(
    table: pd.DataFrame,
    y: Hashable,
    observations: Observations,
    k: int,
    equal_variances: bool,
    priors: Priors,
    wider: Mapping[str, float],
) -> pm.Model:
    """The model of checked input, with default priors made ``wider`` by these factors."""
    spread, floor = observations.spread, resolution(observations)
    with FactoryModel() as model:
        model.label("component", range(k))
        model.label("row", columns.row_labels(table))
        each = ("component",)
        weights, mu, sigma = declare(
            model,
            _with_dirichlet(priors, k),
            Parameter(
                "weights",
                lambda: pm.Dirichlet.dist(np.ones(k)) if k > 1 else 1.0,
                SIMPLEX,
                each,
                closed=k == 1,
            ),
            defaults.location("mu", observations.centre, spread * wider.get("mu", 1), each),
            Parameter(
                "sigma",
                lambda: FlooredHalfNormal.dist(floor * spread, spread * wider.get("sigma", 1)),
                POSITIVE,
                () if equal_variances else each,
                scale=True,
            ),
        )
        for prior in model.priors_in_force.values():
            _refuse_improper(prior, shared=k == 1 or (equal_variances and prior.name == "sigma"))
        observed = pm.Data("observed_values", table["values"].to_numpy(copy=True), dims="row")
        name = model.observed_name(y)
        if k == 1:
            pm.Normal(name, mu[0], pt.atleast_1d(sigma)[0], observed=observed, dims="row")
        else:
            components = pm.Normal.dist(mu, sigma, shape=(model.dim_lengths["row"], k))
            mixed = _mixing_op(k)(pt.random.shared_rng(seed=None), weights, components)
            model.register_rv(mixed, name, observed=observed, dims=("row",))
    widened = partial(_build, table, y, observations, k, equal_variances, dict(priors or {}))
    family = NormalMixture(
        observations,
        floor,
        k,
        equal_variances,
        model.priors_in_force,
        y,
        name,
        table.index,
        widened,
    )
    return model.attach(family)


@cache
def _mixing_op(k: int) -> Op:
    """The Op of ``pm.NormalMixture``, whose inner graph takes a third of a small fit to build."""
    components = pm.Normal.dist(shape=(pt.lscalar(), k))
    return pm.Mixture.dist(pt.tensor(shape=(k,)), components).owner.op


def _with_dirichlet(priors: Priors, k: int) -> Priors:
    """Restate a prior on the weights of one or two components as PyMC needs it."""
    if not isinstance(priors, Mapping) or not isinstance(given := priors.get("weights"), Variable):
        return priors
    kind = kind_of(given) if given.owner and given.name is None else ""
    if k == 2 and kind == "beta" and given.ndim == 0:
        shapes = np.array(list(parameters_of(given).values()), float)
        return {**priors, "weights": pm.Dirichlet.dist(shapes)}
    return {**priors, "weights": 1.0} if k == 1 and kind == "dirichlet" else priors


def _refuse_improper(prior: Prior, shared: bool) -> None:
    if prior.proper:
        return
    cause = (
        "normal_mixture takes proper priors only"
        if shared
        else "so is the posterior, always: any component may be empty, and then keeps its prior"
    )
    raise ValueError(
        f"The prior for {prior.key!r} is improper, and {cause}. Give a proper one, or leave it "
        "out for the default."
    )
