"""The PyMC model that factories return, and how to tell whether a user has changed it."""

import pickle
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import cloudpickle
import numpy as np
import pandas as pd
import pymc as pm
from pymc.util import UNSET
from pytensor.graph import Variable
from pytensor.graph.traversal import ancestors

from bayeschoice.family import Family, Reduction

if TYPE_CHECKING:
    from bayeschoice.priors.declaration import Prior
    from bayeschoice.sampling.job import Method

#: Up to this length labels are a tuple, as PyMC keeps them. Beyond it, boxing each one is slow.
_TUPLE_LABELS = 10_000


class FactoryModel(pm.Model):
    """An ordinary PyMC model that also carries its family, and pickles."""

    def __init__(self) -> None:
        super().__init__(model=None)
        self.family = Family()
        self.priors_in_force: dict[str, Prior] = {}
        self.observed_columns: dict[str, str] = {}
        self.label_columns: dict[str, str] = {}
        self.factory_variables: frozenset[str] = frozenset()
        self.factory_data: dict[str, np.ndarray] = {}

    def label(
        self, dimension: str, labels: Sequence[Any] | pd.Index, column: Hashable = None
    ) -> None:
        """Add a dimension with its labels, and the column that they come from, if any."""
        if column is not None:
            self.label_columns[dimension] = str(column)
        self.add_coord(dimension, length=len(labels))
        short = len(labels) <= _TUPLE_LABELS
        self.coords[dimension] = tuple(labels) if short else pd.Index(labels)

    def create_value_var(self, rv_var: Variable, **options: Any) -> Variable:
        # PyMC builds a transform's whole graph to learn a type that an elementwise one keeps.
        transform = options["default_transform"]
        plain = options["transform"] is UNSET and options.get("value_var") is None
        if plain and getattr(transform, "ndim_supp", None) == 0:
            options["value_var"] = value = rv_var.type(f"{rv_var.name}_{transform.name}__")
            value.tag.transform = transform
        return super().create_value_var(rv_var, **options)

    def observed_name(self, column: Hashable) -> str:
        """The name for the observed variable of a column. Ask once all other names are taken."""
        name = str(column).replace("/", "_").strip() or "y"
        while name in self.named_vars or name in self.coords or name in ("chain", "draw", "."):
            name += "_observed"
        self.observed_columns[name] = str(column)
        return name

    def attach(self, family: Family) -> "FactoryModel":
        """End a factory's work: from here on, any edit counts as the user's."""
        self.family = family
        self.factory_variables = frozenset(self.named_vars)
        self.factory_data = {data.name: data.get_value() for data in self.data_vars}
        if not family.proves_propriety:
            from bayeschoice.priors.propriety import refuse_flat_ends  # it needs this module

            refuse_flat_ends(self)
        return self

    def __reduce__(self) -> tuple[Callable[[bytes], "FactoryModel"], tuple[bytes]]:
        # PyMC's variables hold closures, which only cloudpickle can store.
        bound = ("str_repr", "_repr_latex_", "_cache")
        state = {name: value for name, value in vars(self).items() if name not in bound}
        return _unpickle, (cloudpickle.dumps(state),)


def _unpickle(state: bytes) -> FactoryModel:
    model = FactoryModel()
    model.__dict__.update(pickle.loads(state))
    return model


@dataclass(frozen=True)
class Standing:
    """How much of its family's knowledge still holds for a model.

    Attributes
    ----------
    family
        The family, or a blank one for a model that no factory made.
    same_data, unchanged
        Whether the data, and the whole posterior, are as the factory left them.
    reduction
        The family's reduction, if it still gives the posterior.
    """

    family: Family
    same_data: bool = False
    unchanged: bool = False
    reduction: Reduction | None = None

    def own_methods(self) -> dict[str, "Method"]:
        """The family's samplers that still apply."""
        if self.unchanged:
            return dict(self.family.methods())
        return dict(self.family.edited_methods()) if self.reduction else {}


def standing_of(model: pm.Model) -> Standing:
    if not isinstance(model, pm.model.core.BaseModel):
        raise ValueError(
            f"Expected a PyMC model, such as bc.ar(data, 'y', p=1), not a {type(model).__name__}."
        )
    if not isinstance(model, FactoryModel):
        return Standing(Family())
    family = model.family
    for name, original in model.factory_data.items():
        if not np.array_equal(model[name].get_value(borrow=True), original, equal_nan=True):
            return Standing(family)
    factors = [*model.basic_RVs, *model.potentials]
    added = [factor for factor in factors if factor.name not in model.factory_variables]
    reduction = family.reduction
    if reduction and depends_on(added, [model[name] for name in reduction.replaces]):
        reduction = None
    return Standing(family, same_data=True, unchanged=not added, reduction=reduction)


def depends_on(variables: Sequence[Variable], sources: Sequence[Variable]) -> bool:
    return not set(sources).isdisjoint(ancestors(variables))
