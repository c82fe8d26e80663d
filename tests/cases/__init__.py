"""A small example of each factory, for the contract test. Each module here lists its `CASES`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Case:
    """The call `factory(data(), *columns, **options)`.

    watch
        A free continuous variable of the model under its default priors, whose mean exists.
    required
        Columns that must be present. By default `columns`.
    units
        The columns in the response's units, the response first. Empty if it has no units.
    locations, scales
        Variables that follow a shift and a rescaling of the response, or a rescaling alone.
        All others must not move.
    ordered
        Whether row order is part of the data.
    proper
        Priors for the prior predictive, if some defaults are improper.
    """

    factory: str
    data: Callable
    columns: tuple
    variables: tuple
    watch: str
    options: Mapping = field(default_factory=dict)
    label: str = ""
    required: tuple | None = None
    units: tuple = ()
    locations: tuple = ()
    scales: tuple = ()
    ordered: bool = False
    proper: Callable | None = None

    def build(self, frame=None, **options):
        import bayeschoice as bc

        frame = self.data() if frame is None else frame
        return getattr(bc, self.factory)(frame, *self.columns, **{**self.options, **options})

    def __str__(self):
        return f"{self.factory}-{self.label}" if self.label else self.factory
