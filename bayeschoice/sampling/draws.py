"""Every variable of a model, computed on demand from draws of the sampled ones."""

from collections.abc import Iterator, Mapping

import numpy as np
import pymc as pm
from pytensor.graph import Variable
from pytensor.graph.traversal import ancestors

from bayeschoice.family import Values
from bayeschoice.graphs.batches import BatchFunction, Program, UnbatchableError
from bayeschoice.graphs.structure import Structure, remembered
from bayeschoice.graphs.tape import value_of
from bayeschoice.model import standing_of


class Draws(Mapping[str, np.ndarray]):
    """Arrays with one leading axis of ``count`` draws, by name.

    Deterministic variables are evaluated, and latent ones drawn back, when first asked for.
    Iteration covers what is known so far.
    """

    def __init__(
        self, model: pm.Model, known: Values, count: int, rng: np.random.Generator | None = None
    ) -> None:
        self.model, self.count = model, count
        self._known, self._rng = dict(known), rng

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self._known:
            variable = self.model.named_vars[name]
            if variable not in self.model.free_RVs:
                self._known[name] = self.evaluate(variable)
            elif self._rng is not None:
                rng, self._rng = self._rng, None
                self._known |= standing_of(self.model).family.restore(self, rng)
        return self._known[name]

    def __contains__(self, name: object) -> bool:
        return name in self._known

    def __iter__(self) -> Iterator[str]:
        return iter(self._known)

    def __len__(self) -> int:
        return len(self._known)

    def evaluate(self, graph: Variable) -> np.ndarray:
        """The value at each draw of an expression in the model's variables."""
        model = self.model
        basic = model.basic_RVs
        sources = [x for x in ancestors([graph], blockers=basic) if x in basic]
        free = [x for x in sources if x in model.free_RVs]
        observed = [x for x in sources if x not in free]
        inputs = [*free, *observed]
        structure = Structure([graph], inputs)

        def prepare() -> Program:
            copy, data = structure.clone()
            fixed = [*(copy[x] for x in observed), *data]
            return Program([copy[x] for x in free], fixed, [copy[graph]])

        batches = [self[x.name] for x in free]
        data = [value_of(model.rvs_to_values[x]) for x in observed]
        try:
            program = remembered((len(free), structure.key), prepare)
        except UnbatchableError:
            function = pm.compile(inputs, graph, random_seed=0, on_unused_input="ignore")
            return np.array([function(*(b[i] for b in batches), *data) for i in range(self.count)])
        return BatchFunction(program, [*data, *structure.data])(self.count, *batches)[0]
