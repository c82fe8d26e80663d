"""The factory of one-sample models with a conjugate prior."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm

from bayeschoice.data import columns
from bayeschoice.families.exact.family import Conjugate
from bayeschoice.families.exact.layout import Layout, layout_of
from bayeschoice.families.exact.likelihoods import UNKNOWN_VARIANCE
from bayeschoice.families.exact.statistics import Statistic
from bayeschoice.model import FactoryModel
from bayeschoice.priors import defaults
from bayeschoice.priors.declaration import Parameter, Priors, declare

_DATA_NAMES = {"sigma": "standard_errors", "mu": "known_mean", "shape": "known_shape"}


def conjugate(
    data: pd.DataFrame,
    y: Hashable | Sequence[Hashable],
    family: str,
    *,
    priors: Priors = None,
    **known: Any,
) -> pm.Model:
    """Independent observations with one unknown, ``theta``, and a posterior in closed form.

    ========================  ===============  =====================  =====================
    family                    known            theta                  conjugate prior
    ========================  ===============  =====================  =====================
    ``bernoulli``                              probability            beta
    ``binomial``              ``trials``       probability            beta
    ``negative_binomial``     ``successes``    probability            beta
    ``poisson``               ``exposure=1``   rate                   gamma
    ``exponential``                            rate                   gamma
    ``gamma``                 ``shape``        rate                   gamma
    ``uniform``                                upper end              Pareto
    ``normal``                ``sigma``        mean                   normal
    ``normal``                ``mu``           precision              gamma
    ``normal``                                 mean, with ``sigma``   normal-inverse-gamma
    ``multivariate_normal``   ``cov``          mean (coordinate)      multivariate normal
    ``multinomial``                            shares (category)      Dirichlet
    ``categorical``                            shares (category)      Dirichlet
    ========================  ===============  =====================  =====================

    The negative binomial counts failures. Defaults are uniform on a probability or on shares;
    exponential with 2.5 times the crude estimate as its mean on a rate or a precision;
    ``Normal(mean of y, 2.5 spread)`` on a mean; and ``Pareto(1, largest y)`` on the upper end.

    Under a conjugate prior, an improper limit of one or a mixture of them, draws are exact and
    independent, and ``bc.exact.posterior`` gives the closed form. Any other prior is sampled.

    Parameters
    ----------
    data, y
        The table and its column of observations. The multinomial and the multivariate normal take
        a list of columns.
    family
        A name from the table.
    priors
        For ``theta``, and ``sigma`` (or ``sigma2``) where it is unknown.
    **known
        Each is one number or the name of a column; ``cov`` is a matrix.

    Examples
    --------
    >>> import bayeschoice as bc, pandas as pd
    >>> model = bc.conjugate(pd.DataFrame({"heads": [7]}), "heads", "binomial", trials=20)
    >>> bc.priors.text(bc.exact.posterior(model).distribution)
    'Beta(alpha=8, beta=14)'
    """
    frame = columns.as_frame(data)
    layout = layout_of(frame, y, family, known)
    likelihood, quantities = layout.likelihood, layout.known(frame)
    response = layout.response(frame, quantities)
    statistic = layout.statistic(response, quantities).total()

    with FactoryModel() as model:
        model.label("row", columns.row_labels(frame))
        dims = (likelihood.dimension,) if likelihood.dimension else ()
        for dimension in dims:
            model.label(dimension, layout.labels)
        arguments = _declare(model, layout, statistic, priors, dims)
        for key, value in quantities.items():
            rows = "row" if np.ndim(value) == 1 else None
            arguments[key] = pm.Data(_DATA_NAMES.get(key, key), _stored(value), dims=rows)
        distribution, arguments = likelihood.distribution(**arguments)
        axes = ("row", *dims)[: response.ndim]
        observed = pm.Data("observed_values", _stored(response), dims=axes)
        name = model.observed_name("y" if response.ndim > 1 else y)
        distribution(name, **arguments, observed=observed, dims=axes)
    return model.attach(Conjugate(model, layout, statistic, quantities, name))


def _stored(values: Any) -> np.ndarray:
    """pm.Data would wrap large whole numbers into 32 bits."""
    values = np.asarray(values)
    return values.astype(float) if values.max() >= 2**31 else values


def _declare(
    model: FactoryModel, layout: Layout, statistic: Any, priors: Priors, dims: tuple[str, ...]
) -> dict[str, Any]:
    likelihood = layout.likelihood
    if layout.family != UNKNOWN_VARIANCE:
        theta = Parameter(
            "theta",
            lambda: _default(layout, statistic),
            likelihood.support,
            dims,
            closed=likelihood.closed,
        )
        return {"theta": declare(model, priors, theta)[0]}
    if priors is None or (isinstance(priors, Mapping) and not priors):
        priors, given = _default(layout, statistic), False
    else:
        given = True
    spread = float(np.sqrt(statistic.variance))
    parameters = [
        defaults.location("theta", statistic.mean, spread),
        defaults.scale("sigma", spread),
    ]
    theta, sigma = declare(model, priors, *parameters, given=given)
    if not spread and not all(prior.given for prior in model.priors_in_force.values()):
        _default(layout, statistic)
    return {"theta": theta, "sigma": sigma}


def _default(layout: Layout, statistic: Statistic) -> Any:
    if not (law := statistic.default()).proper:
        raise ValueError(
            f"Column {layout.y!r} has no spread for a default prior to be scaled to. Give data "
            "that vary, or a proper prior on every parameter through priors=."
        )
    return law.as_prior()
