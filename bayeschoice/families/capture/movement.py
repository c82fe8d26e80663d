"""The prior on movement, row by row, where some moves are forbidden or rows differ."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt

from bayeschoice.data.columns import choices
from bayeschoice.model import FactoryModel
from bayeschoice.priors.declaration import Parameter, Recipe, build, parts_of
from bayeschoice.priors.inspection import text_of


def allowed_moves(sites: pd.Index, forbidden: Sequence[Any]) -> np.ndarray:
    allowed, names = np.ones((len(sites), len(sites)), bool), [str(site) for site in sites]
    for move in forbidden:
        if not isinstance(move, list | tuple) or len(move) != 2:
            raise ValueError(f"forbidden lists (origin, destination) pairs, not {move!r}.")
        for site in move:
            if str(site) not in names:
                raise ValueError(f"No animal was seen at site {site!r}. {choices(site, sites)}")
        allowed[names.index(str(move[0])), names.index(str(move[1]))] = False
    if not allowed.any(axis=1).all():
        site = sites[allowed.any(axis=1).argmin()]
        raise ValueError(f"Every move from {site} is forbidden: let its animals stay or leave.")
    return allowed


def movement_prior(given: Any, allowed: np.ndarray, sites: pd.Index) -> Any:
    """The user's prior or the default, in a form that `declare` takes."""
    if isinstance(given, Mapping):
        by_text = {str(site): prior for site, prior in given.items()}
        if unknown := set(by_text) - set(map(str, sites)):
            site = unknown.pop()
            raise ValueError(
                f"The priors for 'psi' name the origin {site!r}. {choices(site, sites)}"
            )
        return ByOrigin(allowed, sites, [by_text.get(str(site)) for site in sites])
    if isinstance(given, list | tuple) and any(isinstance(x, pt.TensorVariable) for x in given):
        if len(given) != len(sites):
            raise ValueError(f"Give 'psi' a Dirichlet for each of the {len(sites)} origins.")
        return ByOrigin(allowed, sites, given)
    if allowed.all() and len(sites) > 1:
        return pm.Dirichlet.dist(np.ones(len(sites))) if given is None else given
    if given is not None:
        raise ValueError(
            "With forbidden moves, give 'psi' a dict from each origin to a Dirichlet over the "
            "destinations that are left to it."
        )
    return ByOrigin(allowed, sites, [None] * len(sites))


class ByOrigin(Recipe):
    """Each origin has a variable ``psi_from_<position>`` over the destinations open to it."""

    def __init__(self, allowed: np.ndarray, sites: pd.Index, priors: Sequence[Any]) -> None:
        self._allowed, self._sites = allowed, sites
        uniform = [pm.Dirichlet.dist(np.ones(n)) if n > 1 else 1.0 for n in allowed.sum(axis=1)]
        self._parts = [
            parts_of(default if prior is None else prior, ("psi",))
            for prior, default in zip(priors, uniform, strict=True)
        ]

    def build(self, model: FactoryModel, parameters: Sequence[Parameter]) -> None:
        [whole] = parameters
        rows = []
        for i, (allowed, parts) in enumerate(zip(self._allowed, self._parts, strict=True)):
            name, destinations = f"psi_from_{i}", f"destination_from_{i}"
            model.label(destinations, self._sites[allowed])
            dims = (*whole.dims[:-2], destinations)
            build(
                model,
                [Parameter(name, whole.default, whole.support, dims, closed=True)],
                parts,
                True,
            )
            rows.append(model[name][..., np.cumsum(allowed) - 1] * allowed)
        pm.Deterministic(whole.name, pt.stack(rows, axis=-2), model, whole.dims)

    def free_values(self, values: Mapping[str, np.ndarray]) -> Mapping[str, np.ndarray]:
        rows = (values["psi"][..., i, allowed] for i, allowed in enumerate(self._allowed))
        return {f"psi_from_{i}": x / x.sum(axis=-1, keepdims=True) for i, x in enumerate(rows)}

    def __str__(self) -> str:
        pairs = zip(self._sites, self._parts, strict=True)
        return "; ".join(f"from {site}: {', '.join(map(text_of, parts))}" for site, parts in pairs)
