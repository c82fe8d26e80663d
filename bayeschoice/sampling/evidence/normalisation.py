"""Find the priors of a model that do not integrate to one: the improper and the restricted."""

import math
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np
import pymc as pm
from pymc.distributions.transforms import Ordered
from pymc.logprob.transforms import ChainedTransform, IntervalTransform
from pytensor.graph import Variable
from pytensor.graph.traversal import ancestors
from pytensor.tensor.random.op import RandomVariable

from bayeschoice.graphs.ops import NonCentred
from bayeschoice.graphs.structure import fingerprint
from bayeschoice.graphs.tape import value_of
from bayeschoice.model import standing_of
from bayeschoice.priors import inspection


class PriorForm(NamedTuple):
    """Enough of a prior to tell whether two models share it."""

    text: str
    elements: Hashable


def elements_of(model: pm.Model, name: str) -> Hashable:
    """A variable's shape and labels: ``beta`` on other terms is another variable."""
    dims = model.named_vars_to_dims.get(name, ())
    labels = (model.coords.get(dim) for dim in dims)
    return model[name].type.shape, tuple(tuple(each) for each in labels if each is not None)


def improper_priors(model: pm.Model) -> dict[str, PriorForm]:
    """By the name of the variable that each is on."""
    standing_of(model)
    found = {
        prior.key: PriorForm(prior.text, elements_of(model, name))
        for name, prior in getattr(model, "priors_in_force", {}).items()
        if not prior.proper
    }
    for variable in _users_variables(model):
        # The flat start of a random walk is an unnamed distribution among its inputs.
        others = [each for each in model.basic_RVs if each is not variable]
        for part in ancestors([variable], blockers=others):
            if part in others or not inspection.is_distribution(part):
                continue
            if inspection.kind_of(part) == "icar":
                found[variable.name] = PriorForm("ICAR", elements_of(model, variable.name))
            elif not inspection.is_proper(part):
                text = inspection.text_of(part)
                found[variable.name] = PriorForm(text, elements_of(model, variable.name))
    return found


def _users_variables(model: pm.Model) -> list[Variable]:
    return [x for x in model.free_RVs if x.name not in getattr(model, "factory_variables", ())]


def restricted_mass(model: pm.Model) -> tuple[float, list[Variable]]:
    """The log mass left by transforms where symmetry gives it, and the variables where it does not.

    PyMC does not normalise: two ordered standard normals have mass 1/2.
    """
    ordered, others = [], []
    for variable in _users_variables(model):
        transform = model.rvs_to_transforms[variable]
        if transform is None or not inspection.is_proper(variable):
            continue
        default = inspection.transform_of(variable)
        steps = transform.transform_list if isinstance(transform, ChainedTransform) else [transform]
        added = [s for s in steps if not _keeps_all(s, default)]
        if len(added) == 1 and _orders_exchangeable(added[0], variable, model):
            shape = variable.type.shape
            shape = model.eval_rv_shapes()[variable.name] if None in shape else shape
            ordered.append((variable, -math.prod(shape[:-1]) * math.lgamma(shape[-1] + 1)))
        elif added:
            others.append(variable)
    integrated = set(ancestors(others))
    log_mass = sum(mass for variable, mass in ordered if variable not in integrated)
    return log_mass, others


def _keeps_all(transform: object, default: object) -> bool:
    """Whether the transform is known to reach the whole support."""
    if isinstance(transform, IntervalTransform):
        return fingerprint(transform) == fingerprint(default)
    return isinstance(transform, NonCentred) or type(transform) is type(default)


def _orders_exchangeable(transform: object, variable: Variable, model: pm.Model) -> bool:
    op = variable.owner.op
    if not isinstance(transform, Ordered) or not isinstance(op, RandomVariable) or op.ndim_supp:
        return False
    if getattr(transform, "positive", False):
        return False
    for parameter in op.dist_params(variable.owner):
        if parameter.ndim == 0 or parameter.type.shape[-1] == 1:
            continue
        if not set(model.basic_RVs).isdisjoint(ancestors([parameter])):
            return False
        if np.ptp(value_of(parameter), axis=-1).any():
            return False
    return True


def prior_of(model: pm.Model, variables: Sequence[Variable]) -> pm.Model:
    """The model of these variables and those that they depend on, with their transforms."""
    above = set(ancestors(variables))
    for variable in model.basic_RVs:
        if variable in above and (
            variable in model.observed_RVs or not inspection.is_proper(variable)
        ):
            raise ValueError(
                f"The transform on {variables[0].name!r} restricts a prior that depends on "
                f"{variable.name!r}, which has no proper prior, so it cannot be normalised. Write "
                "the restriction as a distribution, such as pm.Truncated."
            )
    prior = pm.Model(model=None)
    for variable in model.free_RVs:
        if variable in above:
            prior.free_RVs.append(variable)
            prior.named_vars[variable.name] = variable
            prior.rvs_to_values[variable] = value = model.rvs_to_values[variable]
            prior.values_to_rvs[value] = variable
            prior.rvs_to_transforms[variable] = model.rvs_to_transforms[variable]
            prior.rvs_to_initial_values[variable] = model.rvs_to_initial_values[variable]
    return prior
