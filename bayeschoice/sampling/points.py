"""Points from which to start: the centre of the prior, draws from it, and a family's guesses."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.distribution import support_point
from pytensor.graph import Variable
from pytensor.scan.op import Scan

from bayeschoice.graphs.tape import Tape
from bayeschoice.priors.inspection import is_proper


class PriorPoints:
    """Values of a model's free variables, each found given those before it."""

    def __init__(self, model: pm.Model, variables: Sequence[Variable]) -> None:
        self._model, self._variables = model, variables
        self._tapes: dict[tuple[int, bool], Tape | None] = {}

    def complete(
        self, guess: Mapping[str, Any], rng: np.random.Generator, draw: bool = False
    ) -> dict[str, np.ndarray]:
        """Fill in what the guess lacks, with the prior's centre or with a draw from it."""
        values: list[np.ndarray] = []
        for i, variable in enumerate(self._variables):
            if variable.name in guess:
                value = guess[variable.name]
            else:
                tape = (draw and self._tape(i, draw=True)) or self._tape(i, draw=False)
                assert tape
                try:
                    [value] = tape(*values, rng=rng)
                except NotImplementedError:  # a density with no way to draw from it
                    self._tapes[i, True] = None
                    return self.complete(guess, rng, draw) if draw else _no_centre(variable)
            values.append(np.asarray(value, variable.dtype))
        return {x.name: value for x, value in zip(self._variables, values, strict=True)}

    def unconstrained_shapes(self) -> list[tuple[int, ...]]:
        model = self._model
        centre: list[np.ndarray] = []
        shapes = [model.rvs_to_values[variable].type.shape for variable in self._variables]
        for i, variable in enumerate(self._variables):
            if None in shapes[i]:
                centre = centre or list(self.complete({}, np.random.default_rng(0)).values())
                transform = model.rvs_to_transforms[variable]
                value = (
                    transform.forward(variable, *variable.owner.inputs) if transform else variable
                )
                shapes[i] = Tape(self._variables, [value])(*centre)[0].shape
        return shapes

    def _tape(self, index: int, draw: bool) -> Tape | None:
        if (index, draw) not in self._tapes:
            variable = self._variables[index]
            tape = Tape(self._variables[:index], [variable if draw else self._centre(variable)])
            slow = any(isinstance(node.op, Scan) for node in tape.nodes)
            self._tapes[index, draw] = None if draw and (slow or not is_proper(variable)) else tape
        return self._tapes[index, draw]

    def _centre(self, variable: Variable) -> Variable:
        initial = self._model.rvs_to_initial_values.get(variable)
        if not isinstance(initial, str | None):
            return pt.as_tensor(initial)
        try:
            return support_point(variable)
        except NotImplementedError:
            return variable


def _no_centre(variable: Variable) -> dict[str, np.ndarray]:
    raise ValueError(f"{variable.name!r} has no starting value: give it one with initval=.")
