"""A conjugate model's posterior and predictive, without sampling."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
from numpy.typing import ArrayLike

from bayeschoice.data import columns
from bayeschoice.families.exact import laws
from bayeschoice.families.exact.family import Conjugate
from bayeschoice.families.exact.updating import Blend
from bayeschoice.labels import element_labels
from bayeschoice.model import standing_of
from bayeschoice.priors.sparse import mixture
from bayeschoice.records import Record


@dataclass(frozen=True, repr=False, eq=False)
class ExactPosterior(Record):
    """A posterior in closed form.

    Attributes
    ----------
    log_marginal
        The log evidence. Under an improper prior it depends on that prior's arbitrary constant.
    components
        A row for each part of a mixture, often just one: its ``law``, ``weight`` and parameters.
    summary
        The ``mean`` and ``sd`` of each element. A mean that does not exist is NaN.
    """

    log_marginal: float
    components: pd.DataFrame
    summary: pd.DataFrame
    blend: Blend = field(repr=False)

    @property
    def priors(self) -> dict[Any, Any]:
        """The posterior as ``priors=`` for the next batch of data."""
        parts, weights = self.blend.parts, self.blend.weights
        if isinstance(parts[0], laws.MeanAndVariance):
            return parts[0].as_prior()
        kept = np.flatnonzero(weights > 0).tolist()
        if len(kept) == 1:
            return {"theta": parts[kept[0]].as_prior()}
        return {"theta": mixture([parts[i].as_prior() for i in kept], weights[kept])}

    @property
    def distribution(self) -> Any:
        """The posterior of theta, as an unnamed PyMC distribution or another form of prior."""
        law = self.blend.parts[0]
        if isinstance(law, laws.MeanAndVariance) and law.n0 < np.inf:
            return pm.StudentT.dist(law.nu, mu=law.mean, sigma=np.sqrt(law.s2 / law.nu / law.n0))
        return self.priors["theta"]

    def pdf(self, x: ArrayLike, name: str = "theta") -> Any:
        """The marginal density of each element. A point mass adds nothing to it."""
        return _averaged(self.blend, [part.pdf(np.asarray(x)) for part in self._marginals(name)])

    def cdf(self, x: ArrayLike, name: str = "theta") -> Any:
        """The probability that each element is at most x."""
        return _averaged(self.blend, [part.cdf(np.asarray(x)) for part in self._marginals(name)])

    def quantile(self, level: ArrayLike, name: str = "theta") -> Any:
        """The marginal quantiles of each element."""
        level = np.asarray(level, float)
        if not ((level > 0) & (level < 1)).all():
            raise ValueError(f"A quantile's level must lie between 0 and 1, not {level}.")
        marginals = self._marginals(name)
        own = np.array([part.ppf(level) for part in marginals])
        lower, upper = np.nextafter(own.min(axis=0), -np.inf), own.max(axis=0)
        for _ in range(100 * (len(own) > 1)):
            middle = (lower + upper) / 2
            reached = _averaged(self.blend, [part.cdf(middle) for part in marginals]) >= level
            lower, upper = np.where(reached, lower, middle), np.where(reached, middle, upper)
        for atom in (part.at for part in marginals if isinstance(part, laws.Atom)):
            upper = np.where((lower < atom) & (atom <= upper), atom, upper)
        return upper[()]

    def _marginals(self, name: str) -> list[Any]:
        found = [part.marginals() for part in self.blend.parts]
        if name not in found[0]:
            raise ValueError(f"There is no marginal of {name!r}. {columns.choices(name, found[0])}")
        return [each[name] for each in found]


def _averaged(blend: Blend, terms: list[Any]) -> Any:
    return sum(w * term for w, term in zip(blend.weights, terms, strict=True) if w)


def posterior(model: pm.Model) -> ExactPosterior:
    """The closed-form posterior of a `conjugate` model.

    Examples
    --------
    >>> import bayeschoice as bc, pandas as pd
    >>> first = bc.conjugate(pd.DataFrame({"x": [3]}), "x", "binomial", trials=10)
    >>> so_far = bc.exact.posterior(first)
    >>> print(round(so_far.cdf(0.5) - so_far.cdf(0.2), 4))
    0.7256
    >>> more = pd.DataFrame({"x": [1]})
    >>> second = bc.conjugate(more, "x", "binomial", trials=5, priors=so_far.priors)
    >>> bc.priors.text(bc.exact.posterior(second).distribution)
    'Beta(alpha=5, beta=12)'
    """
    family, blend = _closed(model)
    components = pd.DataFrame(
        {"law": type(part).__name__, "weight": weight, **vars(part)}
        for weight, part in zip(blend.weights, blend.parts, strict=True)
    )
    marginals, tables = [part.marginals() for part in blend.parts], []
    for name in marginals[0]:
        means, variances = ([getattr(m[name], f)() for m in marginals] for f in ("mean", "var"))
        mean = _averaged(blend, means)
        with np.errstate(invalid="ignore"):
            squares = [v + (m - mean) ** 2 for m, v in zip(means, variances, strict=True)]
        labels = element_labels(
            name, [] if family.layout.labels is None else [family.layout.labels]
        )
        mean, sd = np.where(np.isfinite(mean), mean, np.nan), np.sqrt(_averaged(blend, squares))
        tables.append(pd.DataFrame({"mean": mean.ravel(), "sd": np.ravel(sd)}, labels))
    return ExactPosterior(family.log_marginal, components, pd.concat(tables), blend)


def predictive(model: pm.Model, data: pd.DataFrame, *, log: bool = False) -> pd.Series:
    """The posterior predictive probability, or density, of each new row of a `conjugate` model.

    Parameters
    ----------
    data
        New rows, with the response and any columns of known quantities. A column named as the
        keyword, such as ``trials``, replaces a number that the model was given.
    log
        Return logarithms.

    Examples
    --------
    >>> import bayeschoice as bc, pandas as pd
    >>> model = bc.conjugate(pd.DataFrame({"x": [3]}), "x", "binomial", trials=10)
    >>> bc.exact.predictive(model, pd.DataFrame({"x": [2], "trials": [5]})).round(4).tolist()
    [0.2747]
    """
    family, blend = _closed(model)
    frame, layout = columns.as_frame(data), family.layout
    known = layout.known(frame, new=True)
    response = layout.response(frame, known)
    if layout.family == "categorical":
        with np.errstate(divide="ignore"):
            logs = np.log(posterior(model).summary["mean"].to_numpy()[response])
    else:
        logs = blend.update(layout.statistic(response, known))[1]
    return pd.Series(logs if log else np.exp(logs), frame.index, name="predictive")


def _closed(model: pm.Model) -> tuple[Conjugate, Blend]:
    standing = standing_of(model)
    family = standing.family
    if not (isinstance(family, Conjugate) and standing.unchanged):
        raise ValueError(
            "A closed form needs a model from bc.conjugate that has not been changed since: "
            "for any other, use bc.sample."
        )
    if not family.posterior:
        raise ValueError(
            "This prior is not conjugate to the family, so there is no closed form: use bc.sample."
        )
    return family, family.posterior
