"""The exact posterior under conjugate priors, as a sum over all k^n allocations."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd
import pymc as pm
from numpy.typing import ArrayLike
from scipy.special import gammaln, logsumexp

from bayeschoice.blocks import blocks
from bayeschoice.families.mixtures.access import mixture_of
from bayeschoice.model import standing_of
from bayeschoice.records import Record

if TYPE_CHECKING:
    from bayeschoice.families.mixtures.family import NormalMixture

MOST_ALLOCATIONS = 5_000_000
#: Up to here the sum is quicker than an estimate of the evidence.
_QUICK_ALLOCATIONS = 300_000


@dataclass(frozen=True, repr=False, eq=False)
class ExactPosterior(Record):
    """Exact summaries, for components as their priors label them.

    Attributes
    ----------
    log_evidence
        The log marginal likelihood.
    means
        The posterior means of ``weights``, ``mu`` and ``sigma2``, a row for each component.
    membership
        The probability that each row belongs to each component.
    density
        The predictive density at the points that were asked for.
    """

    log_evidence: float
    means: pd.DataFrame
    membership: pd.DataFrame
    density: pd.Series | None


class _Updated(NamedTuple):
    """The posterior given each of some allocations, in standard units: (allocation, component)."""

    owners: np.ndarray
    log_weight: np.ndarray
    weights: np.ndarray
    mean: np.ndarray
    n0: np.ndarray
    nu: np.ndarray
    s2: np.ndarray


def exact_posterior(model: pm.Model, at: ArrayLike | None = None) -> ExactPosterior:
    """Sum a small mixture's posterior over every allocation of rows to components.

    Parameters
    ----------
    model
        From `normal_mixture`, with Dirichlet weights and ``bc.priors.normal_inverse_gamma``. The
        number of allocations k^n may be at most 5,000,000: 22 rows for k = 2, and 14 for k = 3.
        Under identical priors all components have the same posterior.
    at
        Points at which to give the predictive density.

    Examples
    --------
    >>> import bayeschoice as bc, pandas as pd
    >>> data = pd.DataFrame({"x": [-1.5, -0.8, -0.2, 0.4, 2.1, 2.9, 3.6]})
    >>> prior = bc.priors.normal_inverse_gamma(mean=[-1, 3], n0=1, nu=4, s2=2)
    >>> model = bc.normal_mixture(data, "x", k=2, priors={("mu", "sigma2"): prior})
    >>> round(exact_posterior(model).log_evidence, 4)
    -14.8439
    """
    family = mixture_of(model)
    data, k = family.data, family.k
    if not _is_conjugate(family) or not standing_of(model).unchanged:
        raise ValueError(
            "The exact posterior needs an unedited model with Dirichlet weights and priors="
            "{('mu', 'sigma2'): bc.priors.normal_inverse_gamma(...)}. Otherwise use bc.sample."
        )
    if not _within(family, MOST_ALLOCATIONS):
        raise ValueError(
            f"There are {k}^{data.size} allocations, over the limit of {MOST_ALLOCATIONS:,}: "
            "use bc.sample."
        )
    y = (model["observed_values"].get_value() - data.centre) / data.spread
    points = np.ravel(np.asarray([] if at is None else at, float))
    log_total = _log_total(family, y)
    means, owners, density = np.zeros((3, k)), np.zeros((len(y), k)), np.zeros(len(points))
    for part in _updates(family, y):
        share = np.exp(part.log_weight - log_total)
        variances = np.divide(part.s2, part.nu - 2, np.zeros_like(part.s2), where=part.nu > 2)
        means += share @ np.array([part.weights, part.mean, variances])
        means[1:] += [np.where(part.nu.min(0) > r, 0, x) for r, x in ((1, np.nan), (2, np.inf))]
        owners += np.einsum("a,akn->nk", share, part.owners)
        squared = part.s2 * (1 + 1 / part.n0)
        heights = gammaln((part.nu + 1) / 2) - gammaln(part.nu / 2) - np.log(np.pi * squared) / 2
        for i, x in enumerate((points - data.centre) / data.spread):
            student = heights - (part.nu + 1) / 2 * np.log1p((x - part.mean) ** 2 / squared)
            density[i] += share @ (part.weights * np.exp(student)).sum(axis=1) / data.spread
    components = pd.RangeIndex(k, name="component")
    table = {
        "weights": means[0],
        "mu": data.centre + data.spread * means[1],
        "sigma2": data.spread**2 * means[2],
    }
    return ExactPosterior(
        float(log_total - data.size * np.log(data.spread)),
        pd.DataFrame(table, components),
        pd.DataFrame(owners, family.index, components),
        None if at is None else pd.Series(density, points),
    )


def enumerated_evidence(family: "NormalMixture") -> float | None:
    """The log evidence, where summing for it is possible and quick."""
    if not (_is_conjugate(family) and _within(family, _QUICK_ALLOCATIONS)):
        return None
    data = family.data
    y = np.repeat(data.values, data.counts)
    return float(_log_total(family, y) - data.size * np.log(data.spread))


def _is_conjugate(family: "NormalMixture") -> bool:
    return family.kernel_prior is not None and bool(family.kernel_prior.n0.all())


def _within(family: "NormalMixture", limit: int) -> bool:
    return bool(family.data.size * np.log(family.k) <= np.log(limit))


def _log_total(family: "NormalMixture", y: np.ndarray) -> float:
    return logsumexp([logsumexp(part.log_weight) for part in _updates(family, y)])


def _updates(family: "NormalMixture", y: np.ndarray) -> Iterator[_Updated]:
    prior, k, n = family.kernel_prior, family.k, len(y)
    assert prior
    count, total = k**n, prior.alpha.sum()
    nu, s2 = -prior.power, 2 * prior.wall
    for block in blocks(count, n * k):
        digits = np.arange(block.start, block.stop)[:, None] // k ** np.arange(n) % k
        owners = (digits[:, None] == np.arange(k)[:, None]).astype(float)
        sizes = owners.sum(axis=2)
        n0 = prior.n0 + sizes
        mean = (prior.n0 * prior.mean + owners @ y) / n0
        squares = (owners * (y - mean[..., None]) ** 2).sum(axis=2)
        squares += prior.n0 * (mean - prior.mean) ** 2
        log_weight = (gammaln(prior.alpha + sizes) + np.log(prior.n0 / n0) / 2).sum(axis=1)
        log_weight += gammaln(total) - gammaln(total + n) - gammaln(prior.alpha).sum()
        weights = (prior.alpha + sizes) / (total + n)
        if family.shared:
            sizes, squares = (x.sum(axis=1, keepdims=True) for x in (sizes, squares))
        new_nu, new_s2 = nu + sizes, s2 + squares
        scales = gammaln(new_nu / 2) - gammaln(nu / 2)
        scales += (nu * np.log(s2) - new_nu * np.log(new_s2)) / 2
        log_weight += scales[:, 0] if family.shared else scales.sum(axis=1)
        log_weight -= n / 2 * np.log(np.pi)
        yield _Updated(owners, log_weight, weights, mean, n0, new_nu, new_s2)
