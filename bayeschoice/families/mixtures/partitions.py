"""The Bayes partition of a mixture's rows, found from contingency tables and not from pairs.

Both losses are sum f(n_c) + sum f(n_j) - 2 sum f(n_cj), over the sizes of the chosen clusters c,
the true components j, and their intersections: f(n) = n log n for the variation of information,
and n^2 for Binder's loss. The middle term does not depend on the choice.
"""

import warnings
from collections.abc import Callable

import numpy as np
import pandas as pd
import pymc as pm
import xarray as xr

from bayeschoice.blocks import blocks
from bayeschoice.data.columns import choices
from bayeschoice.families.mixtures.access import mixture_of
from bayeschoice.families.mixtures.components import Components, Observations
from bayeschoice.families.mixtures.predictive import affordable
from bayeschoice.prediction import posterior_for
from bayeschoice.trace import WARNING, SamplingWarning

type Term = Callable[[np.ndarray], np.ndarray]

_TERMS: dict[str, Term] = {"vi": lambda n: n * np.log(np.maximum(n, 1)), "binder": np.square}
#: The search moves at most this many groups of neighbouring rows, under this many allocations.
_GROUPS, _GROUP_DRAWS, _MOST_ALLOCATIONS = 400, 200_000, 20_000
_STARTS, _MOST_SWEEPS, _MOST_CLUSTERS = 3, 20, 100


def cluster(model: pm.Model, idata: xr.DataTree, loss: str = "vi") -> pd.DataFrame:
    """The partition of the rows that has the least posterior expected loss.

    The loss ignores labels, so the trace may come from ``pm.sample``, and there may be fewer or
    more clusters than components. Equal values stay together. The search is local, from several
    starts, and the same trace always gives the same partition.

    Parameters
    ----------
    model, idata
        A model from `normal_mixture`, and its trace.
    loss
        "vi", the variation of information; or "binder", the number of pairs wrongly joined or
        parted, which tends to set doubtful rows apart in small clusters.

    Returns
    -------
    DataFrame
        On the data's index: ``cluster``, numbered from 0 in order of mean, and the
        ``probability`` that the row belongs to a component that its cluster stands for.

    Examples
    --------
    >>> import bayeschoice as bc
    >>> model = bc.normal_mixture(bc.datasets.load("faithful"), "waiting", k=2)
    >>> bc.cluster(model, bc.sample(model, random_seed=1))["cluster"].nunique()
    2
    """
    if not isinstance(loss, str) or loss not in _TERMS:
        raise ValueError(f"Unknown loss {loss!r}. {choices(loss, _TERMS)}")
    family = mixture_of(model)
    posterior = posterior_for(model, idata)
    if WARNING in posterior.attrs:
        warnings.warn(f"For this trace, {posterior.attrs[WARNING]}.", SamplingWarning, stacklevel=2)
    data, components = family.data, family.standard(posterior)
    points, counts = data.binned(_GROUPS)
    # A fixed stream serves as a quadrature rule over the allocations.
    rng = np.random.default_rng(0)
    draws = min(_GROUP_DRAWS // len(points), _MOST_ALLOCATIONS)
    used = components.take(np.arange(draws) * components.draws // draws)
    allocated = rng.multinomial(counts[:, None], used.densities(points)[0].T).astype(float)
    search = _Search(allocated.transpose(0, 2, 1).copy(), _TERMS[loss])
    groups = search.best(rng)

    clusters, probability = _rows(data, affordable(components, len(data.values)), groups, search)
    _, clusters = np.unique(clusters, return_inverse=True)
    means = np.bincount(clusters, data.values * data.counts) / np.bincount(clusters, data.counts)
    places = np.unique(model["observed_values"].get_value(), return_inverse=True)[1]
    table = {"cluster": means.argsort().argsort()[clusters], "probability": probability}
    return pd.DataFrame({name: column[places] for name, column in table.items()}, family.index)


class _Search:
    """Greedy moves and merges. ``allocated`` counts rows by (group, component, draw)."""

    def __init__(self, allocated: np.ndarray, term: Term) -> None:
        self._allocated, self.term = allocated, term
        self._sizes = allocated[:, :, 0].sum(axis=1)

    def best(self, rng: np.random.Generator) -> np.ndarray:
        """The cluster of each group."""
        count, _, draws = self._allocated.shape
        guesses = self._allocated[:, :, rng.choice(draws, 10 * _STARTS)].argmax(axis=1).T
        starts = [np.zeros(count, int), *sorted(guesses, key=self._loss)[:_STARTS]]
        return min((self._improved(start.copy(), rng) for start in starts), key=self._loss)

    def _tables(self, clusters: np.ndarray) -> np.ndarray:
        """Counts by (cluster, component, draw), with an empty cluster last."""
        return np.tensordot(np.eye(clusters.max() + 2)[clusters].T, self._allocated, 1)

    def _costs(self, tables: np.ndarray) -> np.ndarray:
        shared = self.term(tables).sum(axis=(1, 2)) / tables.shape[2]
        return self.term(tables[:, :, 0].sum(axis=1)) - 2 * shared

    def _loss(self, clusters: np.ndarray) -> float:
        return float(self._costs(self._tables(clusters)).sum())

    def _improved(self, clusters: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        for _ in range(_MOST_SWEEPS):
            clusters = np.unique(clusters, return_inverse=True)[1]
            if not (self._moved(clusters, rng) or self._merged(clusters)):
                break
        return np.unique(clusters, return_inverse=True)[1]

    def _moved(self, clusters: np.ndarray, rng: np.random.Generator) -> bool:
        tables, moved = self._tables(clusters), False
        costs = self._costs(tables)
        for group in rng.permutation(len(clusters)):
            own, rows = clusters[group], self._allocated[group]
            changed = tables + rows
            changed[own] -= 2 * rows
            new_costs = self._costs(changed)
            gains = costs - new_costs + (costs - new_costs)[own]
            gains[own] = 1e-9 * self._sizes[group]
            if (new := gains.argmax()) != own:
                tables[[own, new]], costs[[own, new]] = changed[[own, new]], new_costs[[own, new]]
                clusters[group], moved = new, True
                if new == len(tables) - 1 < _MOST_CLUSTERS:
                    tables, costs = np.append(tables, 0 * rows[None], 0), np.append(costs, 0)
        return moved

    def _merged(self, clusters: np.ndarray) -> bool:
        tables = self._tables(clusters)[:-1]
        costs = self._costs(tables)
        gains = np.array([costs - self._costs(tables + table) for table in tables]) + costs[:, None]
        np.fill_diagonal(gains, 0)
        kept, absorbed = np.unravel_index(gains.argmax(), gains.shape)
        if gains.max() > 1e-9:
            clusters[clusters == absorbed] = kept
        return bool(gains.max() > 1e-9)


def _rows(
    data: Observations, components: Components, groups: np.ndarray, search: _Search
) -> tuple[np.ndarray, np.ndarray]:
    """Each distinct value's cluster and probability, given the clusters of the groups.

    Where groups hold many values, each value goes to the cluster whose loss it raises least.
    """
    points, counts = data.binned(_GROUPS)
    sizes = np.eye(groups.max() + 1)[groups] * counts[:, None]
    tables = components.densities(points)[0] @ sizes  # (component, draw, cluster)
    stands_for = (tables == tables.max(axis=2, keepdims=True)) | (tables == tables.max(axis=0))
    width = tables.shape[2]

    def rise(n: np.ndarray) -> np.ndarray:
        return search.term(n + 1) - search.term(n)

    effects = np.concatenate([rise(tables), stands_for], axis=2).reshape(-1, 2 * width)
    clusters, probability = np.empty(len(data.values), int), np.empty(len(data.values))
    for part in blocks(len(data.values), components.draws):
        shares = components.densities(data.values[part])[0].reshape(len(effects), -1)
        rises, members = np.split(shares.T @ effects / components.draws, 2, axis=1)
        best = (rise(sizes.sum(axis=0)) - 2 * rises).argmin(axis=1)
        clusters[part] = groups[part] if len(points) == len(data.values) else best
        probability[part] = members[np.arange(len(members)), clusters[part]]
    return clusters, np.minimum(probability, 1)
