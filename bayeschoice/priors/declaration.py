"""Turn a factory's ``priors=`` argument into the variables of its model."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph import Variable

from bayeschoice.model import FactoryModel
from bayeschoice.priors import inspection
from bayeschoice.priors.inspection import REAL, Support
from bayeschoice.priors.variables import fixed_value, random_variable, stacked
from bayeschoice.trace import LIGHT, Tails

#: What users pass, by name or tuple of names: a distribution, a number, a recipe or a list.
type Priors = Mapping[Any, Any] | None


@dataclass(frozen=True)
class Parameter:
    """A parameter that a factory lets its user put a prior on.

    Attributes
    ----------
    default
        Returns the prior, in any form that a user could give. It is called only when needed.
    dims
        Dimensions that the model already has.
    scale
        Whether the prior may be on the square, under the name with ``2`` appended.
    closed
        Whether the parameter may be fixed at an end of its support.
    """

    name: str
    default: Callable[[], Any]
    support: Support = REAL
    dims: tuple[str, ...] = ()
    scale: bool = False
    closed: bool = False


class Recipe(ABC):
    """A prior that is more than one distribution, and builds its own variables."""

    proper = True
    #: Whether it applies to each element by itself, and so may be one entry of a list.
    elementwise = False

    @abstractmethod
    def build(self, model: FactoryModel, parameters: Sequence[Parameter]) -> None:
        """Add a variable to the model under the name of each parameter."""

    def free_values(self, values: Mapping[str, np.ndarray]) -> Mapping[str, np.ndarray]:
        """Values of the free variables that ``build`` made, from those of the parameters."""
        return values

    def parameter_tails(self) -> Tails:
        """The prior's tails, if they are known and the same for all that it covers."""
        return Tails()


@dataclass(frozen=True)
class Prior:
    """The prior in force on one parameter.

    Attributes
    ----------
    names
        The variables that it is on: one, or several if it is joint. A square has its ``2``.
    parts
        One distribution, number or recipe for the whole; or one for each element.
    given
        Whether the user chose it.
    """

    name: str
    names: tuple[str, ...]
    parts: tuple[Any, ...]
    given: bool

    @property
    def key(self) -> str:
        return ", ".join(self.names)

    @property
    def squared(self) -> bool:
        return self.name not in self.names

    @property
    def fixed(self) -> bool:
        return all(isinstance(part, float) for part in self.parts)

    @property
    def distribution(self) -> Variable | None:
        """The distribution, if there is just one and it is on this parameter or its square."""
        single = len(self.parts) == len(self.names) == 1
        return self.parts[0] if single and isinstance(self.parts[0], Variable) else None

    @property
    def kind(self) -> str | None:
        """The name of that distribution's Op."""
        return None if self.distribution is None else inspection.kind_of(self.distribution)

    def element(self, position: int) -> "Prior":
        """The prior on one element of a vector."""
        return replace(self, parts=(self.parts[position],)) if len(self.parts) > 1 else self

    @property
    def proper(self) -> bool:
        return all(
            inspection.is_proper(p) if isinstance(p, Variable) else getattr(p, "proper", True)
            for p in self.parts
        )

    @cached_property
    def element_tails(self) -> list[Tails]:
        """For each part, the tails of the parameter itself, also if the prior is on its square.

        An improper density x^-a has the formal index ``moments = a - 1``.
        """
        return [self._tails(part) for part in self.parts]

    @property
    def tails(self) -> Tails:
        """The tails, if they are the same for every element."""
        first, *others = self.element_tails
        return first if all(other == first for other in others) else Tails()

    @property
    def power(self) -> float | None:
        """The largest a, if an element has an improper density x^-a in the parameter itself."""
        powers = [
            inspection.power_of(part)
            for part in self.parts
            if isinstance(part, Variable) and not inspection.is_proper(part)
        ]
        largest = max((a for a in powers if a is not None), default=None)
        return 2 * largest - 1 if self.squared and largest is not None else largest

    @property
    def text(self) -> str:
        return "; ".join(
            str(part) if isinstance(part, Recipe) else inspection.text_of(part)
            for part in self.parts
        )

    def _tails(self, part: Any) -> Tails:
        if isinstance(part, float):
            return LIGHT
        tails = part.parameter_tails() if isinstance(part, Recipe) else inspection.tails_of(part)
        if not self.squared or tails.moments is None:
            return tails
        return Tails(2 * tails.moments, math.inf, math.inf if tails.upper_rate else 0)


def declare(
    model: FactoryModel, priors: Priors, *parameters: Parameter, given: bool = True
) -> list[Variable]:
    """Add the parameters to the model, each under the user's prior or its default.

    Call it once, with every name that ``priors`` may use. It fills ``model.priors_in_force``.
    A factory whose default is joint passes it as ``priors``, with ``given=False``.
    """
    chosen = _by_parameter(priors, parameters)
    by_name = {parameter.name: parameter for parameter in parameters}
    for parameter in parameters:
        name = parameter.name
        names, choice = chosen.get(name) or ((name,), parameter.default())
        own = given and name in chosen
        parts = parts_of(_in_label_order(model, parameter, choice), names)
        model.priors_in_force[name] = Prior(name, names, parts, own)
        if names[0] not in model.named_vars:
            covered = [by_name.get(n) or replace(by_name[n[:-1]], name=n) for n in names]
            build(model, covered, parts, check=own)
        if name not in names:
            pm.Deterministic(name, pt.sqrt(model[f"{name}2"]), model, parameter.dims or None)
    return [model[parameter.name] for parameter in parameters]


def free_values(model: FactoryModel, values: Mapping[str, Any]) -> dict[str, np.ndarray]:
    """Translate one value of some parameters into values of the model's free variables."""
    found = {name: np.asarray(value) for name, value in values.items()}
    priors = [prior for name, prior in model.priors_in_force.items() if name in found]
    found |= {f"{prior.name}2": found[prior.name] ** 2 for prior in priors if prior.squared}
    for prior in priors:
        if not all(name in found for name in prior.names):
            continue
        own = {name: np.broadcast_to(found[name], model[name].type.shape) for name in prior.names}
        joined = np.concatenate([value.ravel() for value in own.values()])
        if len(prior.parts) == 1 and isinstance(prior.parts[0], Recipe):
            found |= prior.parts[0].free_values(own)
        elif len(prior.names) > 1:
            found["_".join(prior.names)] = joined
        elif len(prior.parts) > 1:
            for i, (part, value) in enumerate(zip(prior.parts, joined, strict=True)):
                element = {f"{prior.key}_{i}": value}
                found |= part.free_values(element) if isinstance(part, Recipe) else element
    return found


def _by_parameter(
    priors: Priors, parameters: Sequence[Parameter]
) -> dict[str, tuple[tuple[str, ...], Any]]:
    if not isinstance(priors, Mapping | None):
        raise ValueError(
            "priors must be a dict from names to priors, such as {'mu': pm.Normal.dist(0, 5)}, "
            f"not a {type(priors).__name__}."
        )
    valid = {parameter.name: parameter.name for parameter in parameters}
    valid |= {f"{parameter.name}2": parameter.name for parameter in parameters if parameter.scale}
    chosen: dict[str, tuple[tuple[str, ...], Any]] = {}
    for key, choice in (priors or {}).items():
        names = key if isinstance(key, tuple) else (key,)
        for name in names:
            if name not in valid:
                raise ValueError(
                    f"This model takes no prior under the name {name!r}. "
                    f"The valid names are {', '.join(valid)}."
                )
            if valid[name] in chosen:
                raise ValueError(f"{valid[name]!r} has two priors: keep one of them.")
            chosen[valid[name]] = (names, choice)
    return chosen


def _in_label_order(model: FactoryModel, parameter: Parameter, choice: Any) -> Any:
    """A dict or a Series by label, as a list."""
    positional = isinstance(choice, pd.Series) and isinstance(choice.index, pd.RangeIndex)
    if positional or not isinstance(choice, Mapping | pd.Series):
        return choice
    labels = list(model.coords[parameter.dims[0]]) if parameter.dims else []
    if set(choice.keys()) != set(labels) or len(choice) != len(labels) or not labels:
        raise ValueError(
            f"The priors for {parameter.name!r} are labelled {list(choice.keys())}, but its "
            f"elements are labelled {labels}: give one for each label, or a single prior."
        )
    return [choice[label] for label in labels]


def parts_of(choice: Any, names: tuple[str, ...]) -> tuple[Any, ...]:
    """The distributions, numbers and recipes in what a user gave, flattened."""
    if isinstance(choice, np.ndarray):
        choice = choice.tolist()
    if isinstance(choice, list | tuple) or (np.ndim(choice) and hasattr(choice, "tolist")):
        if len(choice) == 0:
            raise ValueError(f"The list of priors for {names[0]!r} is empty: give one per element.")
        return tuple(part for item in choice for part in parts_of(item, names))
    if isinstance(choice, Real):
        return (float(choice),)
    if isinstance(choice, Recipe) or (inspection.is_distribution(choice) and choice.name is None):
        return (choice,)
    raise ValueError(
        f"The prior for {', '.join(names)} must be an unnamed PyMC distribution such as "
        f"pm.Normal.dist(0, 5), a number, or a list of these, not {choice!r}."
    )


def build(
    model: pm.Model, parameters: Sequence[Parameter], parts: tuple[Any, ...], check: bool
) -> None:
    """Add the variables that one prior covers."""
    if len(parts) == 1 and isinstance(parts[0], Recipe):
        parts[0].build(model, parameters)
    elif len(parameters) > 1:
        _build_joint(model, parameters, parts)
    else:
        [parameter] = parameters
        name, dims, shape = parameter.name, parameter.dims or None, shape_in(model, parameter)
        whole = parts[0] if len(parts) == 1 else _whole(parts, shape, name)
        if isinstance(whole, Variable):
            random_variable(model, name, whole, [parameter.support], shape, dims, check)
            return
        if all(isinstance(part, float) for part in parts):
            values = [fixed_value(name, p, parameter.support, parameter.closed) for p in parts]
            tensor = pt.as_tensor(fixed := np.resize(values, shape))
            if parameter.support.simplex and not np.allclose(fixed.sum(axis=-1), 1, 0, 1e-9):
                raise ValueError(f"{name!r} cannot be fixed at {fixed.tolist()}: it must sum to 1.")
        else:
            elements = [_element(model, parameter, i, part, check) for i, part in enumerate(parts)]
            tensor = pt.specify_shape(pt.stack(elements).reshape(shape), shape)
        pm.Deterministic(name, tensor, model, dims)


def _element(model: pm.Model, parameter: Parameter, index: int, part: Any, check: bool) -> Any:
    if isinstance(part, float):
        return fixed_value(parameter.name, part, parameter.support, parameter.closed)
    element = replace(parameter, name=f"{parameter.name}_{index}", dims=())
    build(model, [element], (part,), check)
    return model[element.name]


def _whole(parts: tuple[Any, ...], shape: tuple[int, ...], name: str) -> Variable | None:
    if len(parts) != math.prod(shape):
        raise ValueError(
            f"{name!r} has {math.prod(shape)} element(s), but its list has {len(parts)} priors: "
            "give one prior for all of them, or one for each."
        )
    if any(isinstance(part, Recipe) and not part.elementwise for part in parts):
        raise ValueError(f"That prior applies to all of {name!r}: give it outside a list.")
    return stacked(parts, shape, name)


def _build_joint(
    model: FactoryModel, parameters: Sequence[Parameter], parts: tuple[Any, ...]
) -> None:
    names = [parameter.name for parameter in parameters]
    if len(parts) > 1 or not isinstance(parts[0], Variable):
        raise ValueError(
            f"The joint prior for {', '.join(names)} must be one distribution over all of their "
            "elements. For independent priors, give each under its own name."
        )
    shapes = [shape_in(model, parameter) for parameter in parameters]
    supports = [p.support for p, s in zip(parameters, shapes, strict=True) for _ in np.ndindex(s)]
    joint = random_variable(
        model, "_".join(names), parts[0], supports, (len(supports),), None, True
    )
    start = 0
    for parameter, shape in zip(parameters, shapes, strict=True):
        block = joint[start : (start := start + math.prod(shape))].reshape(shape)
        pm.Deterministic(parameter.name, block, model, parameter.dims or None)


def shape_in(model: FactoryModel, parameter: Parameter) -> tuple[int, ...]:
    return tuple(len(model.coords[dim]) for dim in parameter.dims)
