"""The likelihood of an open population: animal by animal, and on the m-array."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pymc.logprob.abstract import _logprob
from pytensor.graph import Apply
from pytensor.tensor.type_other import NoneConst

from bayeschoice.graphs.ops import SimulatedVariable, subgraph

from .effects import logistic


def step_rates(values: Mapping[str, Any], timed: bool = True) -> tuple[Any, Any, Any]:
    """Survival, movement and capture for each kind of step, from parameters and a design."""
    phi, p = (
        logistic(name, values, values[f"{name}_matrix"])
        if f"{name}_matrix" in values
        else values[name].flatten()
        for name in ("phi", "p")
    )
    survival = phi[values["phi_index"]]
    if timed:
        survival **= values["length"][:, None]
    movement = pt.ones((1, 1, 1))
    if "psi" in values:
        movement = values["psi"].reshape((-1, values["psi"].type.shape[-1]))[values["psi_index"]]
    return survival, movement, p[values["p_index"]] * values["sampled"][:, None]


def m_array_log_likelihood(levels: int, sites: int, timed: bool, **values: Any) -> Any:
    """See `m_array_plan`. A stretch is its chance of ending at each site, and of ending in death.

    No term is subtracted from another, so small probabilities keep their precision.
    """
    survival, movement, capture = step_rates(values, timed)
    if sites == 1:
        survival, capture = survival[:, 0], capture[:, 0]
        arrival, identity = survival, pt.ones(1)
    else:
        arrival, identity = survival[..., None] * movement, pt.as_tensor(np.eye(sites)[None])
        capture = capture[:, None, :]
    alive = pt.concatenate([arrival * (1 - capture), arrival * capture, identity])
    dead = pt.concatenate(
        [1 - survival, 1 - survival, 0 * identity.sum(axis=-1, keepdims=sites == 1)]
    )
    for level in range(levels):
        left, right = values[f"left{level}"], values[f"right{level}"]
        first = alive[left]
        if sites == 1:
            alive, dead = first * alive[right], dead[left] + first * dead[right]
        else:
            dead = dead[left] + (first * dead[right][:, None]).sum(axis=-1)
            alive = (first[..., None] * alive[right][:, None]).sum(axis=2)
    unseen = dead + (alive if sites == 1 else alive.sum(axis=-1))
    seen, never = alive.flatten()[values["seen"]], unseen.flatten()[values["never"]]
    of_seen = (values["seen_counts"] * pt.log(seen)).sum()
    return of_seen + (values["never_counts"] * pt.log(never)).sum()


@subgraph
def history_log_probability(
    codes: Any, survival: Any, movement: Any, capture: Any, steps: Any, lost_at: Any,
    occasions: int, sites: int,
) -> Any:  # fmt: skip
    """For each animal, given its first capture, by the forward recursion over sites and death."""
    movement = movement + pt.zeros_like(survival)[..., None]
    at_site = pt.eq(codes[..., None], np.arange(1, sites + 1)).astype("float64")
    captures = at_site.sum(axis=2).cumsum(axis=1)
    removed = (lost_at[:, None] > 0) & (captures >= lost_at[:, None])
    alive, dead = at_site[:, 0], pt.zeros_like(at_site[:, 0, 0])
    for t in range(occasions - 1):
        f, psi, p = (rate[steps[:, t]] for rate in (survival, movement, capture))
        arrived = ((alive * f)[..., None] * psi).sum(axis=1)
        missed = codes[:, t + 1] <= 0
        died = missed * (dead + (alive * (1 - f)).sum(axis=1))
        arrived *= pt.switch(missed[:, None], 1 - p, p * at_site[:, t + 1])
        arrived = pt.switch(captures[:, t, None] > 0, arrived, at_site[:, t + 1])
        alive = pt.switch(removed[:, t, None], alive, arrived)
        dead = pt.switch(removed[:, t], dead, died)
    return pt.log(alive.sum(axis=1) + dead)


def draw_histories(
    rng: np.random.Generator, template: np.ndarray, survival: np.ndarray, movement: np.ndarray,
    capture: np.ndarray, steps: np.ndarray, lost_at: np.ndarray,
) -> np.ndarray:  # fmt: skip
    """Histories with the first captures of ``template``. The rates lead with an axis of draws."""
    shape = (len(survival), len(template))
    codes = np.broadcast_to(np.minimum(template, 0), (shape[0], *template.shape)).copy()
    first, draw = (template > 0).argmax(axis=1), np.arange(shape[0])[:, None]
    site = np.broadcast_to(template[np.arange(shape[1]), first] - 1, shape)
    alive, captures = np.zeros(shape, bool), np.zeros(shape, np.int16)
    bounds = np.broadcast_to(movement, (*survival.shape, survival.shape[-1])).cumsum(axis=-1)
    for t in range(template.shape[1]):
        seen = np.zeros(shape, bool)
        if t:
            kind = steps[:, t - 1]
            alive &= rng.random(shape) < survival[draw, kind, site]
            if survival.shape[-1] > 1:
                moved = (rng.random((*shape, 1)) > bounds[draw, kind, site, :-1]).sum(axis=-1)
                site = np.where(alive, moved, site)
            seen = alive & (rng.random(shape) < capture[draw, kind, site])
        seen |= first == t
        captures += seen
        alive = (alive | seen) & (captures != lost_at)
        codes[..., t] = np.where(seen, site + 1, codes[..., t])
    return codes


class HistoriesRV(SimulatedVariable):
    """Histories given their first captures. An animal is removed at capture number ``lost_at``."""

    name = "histories"
    signature = "(a,t),(k,s),(m,o,d),(k,s),(a,u),(a),(w)->(a,t)"
    dtype = "int8"
    _print_name = ("Histories", "\\operatorname{Histories}")

    def make_node(self, rng: Any, size: Any, *parameters: Any) -> Apply:
        """Without a batch the shape is the template's, and inferring it would be slow."""
        if not (size is None or NoneConst.equals(size)) or rng is None:
            return super().make_node(rng, size, *parameters)
        tensors = [pt.as_tensor(parameter) for parameter in parameters]
        if [x.ndim for x in tensors] != list(self.ndims_params):
            return super().make_node(rng, size, *parameters)
        rng.tag.used = True
        drawn = pt.tensor(dtype=self.dtype, shape=tensors[0].type.shape)
        return Apply(self, [rng, NoneConst, *tensors], [rng.type(), drawn])

    def simulate(self, rng: np.random.Generator, *parameters: np.ndarray) -> np.ndarray:
        template, survival, movement, capture, steps, lost_at, _ = parameters
        rates = survival[None], movement[None], capture[None]
        return draw_histories(rng, template, *rates, steps, lost_at)[0]


@_logprob.register(HistoriesRV)
def _histories_logp(op: Any, values: Any, rng: Any, size: Any, *parameters: Any, **_: Any) -> Any:
    _template, survival, movement, capture, steps, lost_at, weights = parameters
    shape = {"occasions": steps.type.shape[1] + 1, "sites": movement.type.shape[-1]}
    terms = history_log_probability(values[0], survival, movement, capture, steps, lost_at, **shape)
    return pt.switch(weights > 0, weights * terms, 0)
