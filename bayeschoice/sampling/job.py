"""What a sampling method is given, and what it returns."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pymc as pm

from bayeschoice.family import Values
from bayeschoice.model import FactoryModel, depends_on, standing_of
from bayeschoice.priors.declaration import free_values
from bayeschoice.sampling.checks import judge
from bayeschoice.sampling.draws import Draws
from bayeschoice.sampling.modes import Mode, far_peaks, find_modes, holds_mass, that_matter
from bayeschoice.sampling.progress import Progress
from bayeschoice.sampling.target import Target

#: The mode search takes size^2 evaluations a step, and importance weights degenerate beyond this.
MOST_BATCH_DIMENSIONS = 80
_SEARCH_OPERATIONS = 1.5e9
_PRIOR_STARTS = 12
_JITTERS = (1.0, 3.0, 10.0, 30.0, 100.0, 1000.0)
_MOST_MODES = 24
_WATCHED_ELEMENTS = 200


@dataclass(frozen=True)
class Run:
    """Checked draws. Arrays lead with one axis that runs through the chains in turn."""

    method: str
    values: Values
    stats: Values = field(default_factory=dict)
    problems: Sequence[str] = ()
    attrs: dict[str, Any] = field(default_factory=dict)

    @property
    def least_ess(self) -> float:
        return min(self.attrs["ess_bulk"], self.attrs["ess_tail"])


#: A method returns None where it does not apply, or cannot hope to pass the checks.
type Method = Callable[["Job"], Run | None]


class Job:
    """One model to sample: ``chains`` of ``draws`` each, with all randomness from ``rng``.

    Attributes
    ----------
    can_hand_over
        Whether another method follows if this one gives up.
    """

    def __init__(
        self,
        model: pm.Model,
        rng: np.random.Generator,
        progress: Progress,
        draws: int = 1000,
        chains: int = 4,
    ) -> None:
        self.model, self.rng, self.progress = model, rng, progress
        self.draws, self.chains = draws, chains
        self.standing = standing_of(model)
        self.can_hand_over = False

    @cached_property
    def target(self) -> Target:
        return Target(self.model, self.standing.reduction)

    @cached_property
    def modes(self) -> list[Mode]:
        """The modes that hold mass, the largest first. None are sought in many dimensions."""
        if self.target.size > MOST_BATCH_DIMENSIONS:
            return []
        starts = self.starts(self.target)
        found = find_modes(self.target.log_density, starts, _SEARCH_OPERATIONS / self.target.cost)
        found = [mode for mode in found if holds_mass(self.target.log_density, mode, self.rng)]
        top = max([self.target.log_density(starts).max(), *(mode.height for mode in found)])
        return that_matter(found, top - 100 - 5 * self.target.size)[:_MOST_MODES]

    def starts(self, target: Target) -> np.ndarray:
        """Unconstrained points of positive density: the family's guesses first, if it has any.

        A user's prior may bring modes of its own, so its centre and draws from it are added. A
        user's own factors may put one anywhere, so points and peaks far away are added too.
        """
        rng, points = self.rng, target.prior_points
        guesses = self.guesses() if self.standing.same_data else []
        starts = _unconstrained(target, [points.complete(guess, rng) for guess in guesses])
        priors = getattr(self.model, "priors_in_force", {}).values()
        trusted = self.standing.unchanged and not any(p.given and not p.fixed for p in priors)
        if trusted and len(starts) and np.isfinite(target.log_density(starts)).all():
            return starts
        others = [points.complete({}, rng, draw=i > 0) for i in range(1 + _PRIOR_STARTS)]
        centre, *drawn = _unconstrained(target, others)
        centre = np.where(np.isfinite(centre), centre, 0)
        starts = np.vstack([*starts, centre, *drawn])
        if not (self.standing.unchanged and np.isfinite(target.log_density(starts)).any()):
            starts = np.vstack([starts, _far_from(centre, target, rng)])
        starts = np.where(np.isfinite(starts), starts, centre)
        possible = np.isfinite(target.log_density(starts))
        if not possible.any():
            raise ValueError(
                "The model has zero or undefined density at every starting point. Look for data "
                "that its priors or potentials rule out; model.debug() shows each term."
            )
        return starts[possible]

    def guesses(self) -> list[Mapping[str, np.ndarray]]:
        """The family's rough values, as values of free variables."""
        if not isinstance(self.model, FactoryModel):
            return []
        return [free_values(self.model, guess) for guess in self.standing.family.starts(self.rng)]

    def checked(self, method: str, values: Values, stats: Values | None = None) -> Run:
        """Resolve labels and run the checks on draws of the free variables."""
        draws = self.completed(values, self.chains * self.draws)
        watched = self.standing.family.watched(draws) if self.standing.unchanged else None
        verdict = judge(self.sampled(draws) if watched is None else watched, self.chains)
        problems = verdict.problems
        if divergences := int(np.sum((stats or {}).get("diverging", 0))):
            problems.append(f"there were {divergences} divergences")
        attrs = {"r_hat": verdict.rhat, "ess_bulk": verdict.ess_bulk, "ess_tail": verdict.ess_tail}
        return Run(method, dict(draws), stats or {}, problems, attrs)

    def completed(self, values: Values, count: int, relabel: bool = True) -> Draws:
        """All that follows from values of the free variables, with arbitrary labels resolved."""
        draws = Draws(self.model, values, count)
        if relabel and self.standing.unchanged and (new := self.standing.family.relabel(draws)):
            return Draws(self.model, {**values, **new}, count)
        return draws

    def sampled(self, draws: Draws, most_elements: float = _WATCHED_ELEMENTS) -> Values:
        """The free variables that were sampled, and the factory's small functions of them."""
        model = self.model
        absent = [variable for variable in model.free_RVs if variable.name not in draws]
        derived = [
            variable
            for variable in model.deterministics
            if variable.name in getattr(model, "factory_variables", ())
            and None not in variable.type.shape
            and np.prod(variable.type.shape) <= most_elements
            and not depends_on([variable], absent)
        ]
        return {x.name: draws[x.name] for x in [*model.free_RVs, *derived] if x not in absent}


def _far_from(centre: np.ndarray, target: Target, rng: np.random.Generator) -> np.ndarray:
    jitters = np.array(_JITTERS)[:, None] * rng.standard_normal((len(_JITTERS), target.size))
    target.log_density(centre)  # measures the cost
    peaks = far_peaks(target.log_density, centre, rng, _SEARCH_OPERATIONS / 10 / target.cost)
    return np.vstack([centre + jitters, centre - jitters, peaks])


def _unconstrained(target: Target, points: Sequence[Values]) -> np.ndarray:
    if not points:
        return np.empty((0, target.size))
    return target.unconstrain({name: np.array([p[name] for p in points]) for name in points[0]})
