"""The one interface between a family of models and the code that all families share."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

if TYPE_CHECKING:
    from bayeschoice.sampling.evidence.symmetry import Labellings
    from bayeschoice.sampling.job import Job, Method

#: Values of variables by name. Each array leads with one axis of draws.
type Values = Mapping[str, np.ndarray]


@dataclass(frozen=True)
class Reduction:
    """A model's likelihood with its latent variables integrated out and its data summarised.

    The two functions take ``parameters`` and ``data`` as tensors, by keyword, for one point. They
    run once for each structure of model, so they are module-level functions (or ``partial``s with
    plain options) and get every number that comes from the data through ``data``.

    Attributes
    ----------
    replaces
        The observed and latent variables, and potentials, whose factors it stands for.
    parameters
        The model variables that it is written on.
    data
        Arrays. Their lengths are not part of the structure, and are unknown in the graph.
    log_likelihood
        Returns a scalar, with all constants: the evidence is computed from it.
    conditionals
        Optional. Returns, for location parameters, the mean and precision of the likelihood given
        the other parameters. The samplers standardise them, which removes funnels. Any values are
        valid, provided that an entry depends neither on its own parameter nor on later entries.
    """

    replaces: Sequence[str]
    parameters: Sequence[str]
    data: Mapping[str, Any]
    log_likelihood: Callable[..., Any]
    conditionals: Callable[..., Mapping[str, tuple[Any, Any]]] | None = None


class Family:
    """What a factory knows about its model beyond the graph. Override what applies.

    A family is pickled with its model. Except where a method says otherwise, it is consulted only
    while the model is as the factory left it.
    """

    #: Used while the data are unchanged and no added factor depends on what it replaces.
    reduction: Reduction | None = None
    #: Replaces it in ``map_estimate``, if it integrates out parameters whose mode users expect.
    mode_reduction: Reduction | None = None
    #: What the likelihood is conditional on. Only models that agree on it can be compared.
    conditioning: str = ""
    #: Whether the factory has settled propriety for any prior, so that no numerical test is needed.
    proves_propriety: bool = False
    #: Whether its own methods are sure to visit the spike of a spike-and-slab prior.
    handles_spikes: bool = False

    def starts(self, rng: np.random.Generator) -> Sequence[Mapping[str, Any]]:
        """Rough values of the parameters, near each mode. Also used for a changed model."""
        return []

    def methods(self) -> Mapping[str, "Method"]:
        """The family's own samplers, by name, to be tried before the general ones."""
        return {}

    def edited_methods(self) -> Mapping[str, "Method"]:
        """Those that also serve a changed model, as long as the reduction holds."""
        return {}

    def restore(self, draws: Values, rng: np.random.Generator) -> Values:
        """Exact draws of the latent variables that the reduction removed, given the others."""
        return {}

    def relabel(self, draws: Values) -> Values:
        """New values for the free variables whose labels are arbitrary."""
        return {}

    def watched(self, draws: Values) -> Values | None:
        """The quantities on which convergence is judged, if not the sampled parameters."""
        return None

    def log_likelihood(self, draws: Values) -> Mapping[str, xr.DataArray | np.ndarray] | None:
        """The pointwise terms, if they are not those of the graph. Goes with the reduction.

        An array has the observed variable's dimensions; a DataArray brings its own.
        """
        return None

    def annotate(self, posterior: xr.Dataset) -> None:
        """Record tails and notes on the variables present; see ``bayeschoice.trace``."""

    def evidence(self, rng: np.random.Generator) -> tuple[float, float, str] | None:
        """The log evidence, its error and the method's name, if the family has its own way."""
        return None

    def labellings(self, job: "Job") -> "Labellings | None":
        """The job's target on one labelling, if its symmetry is known. Goes with the reduction."""
        return None

    def wider_evidence(
        self, names: Sequence[str], factor: float, rng: np.random.Generator
    ) -> float | None:
        """The log evidence with these default priors ``factor`` times as wide, to within 0.05."""
        return None

    def predict(
        self, posterior: xr.Dataset, data: pd.DataFrame | None, rng: np.random.Generator
    ) -> xr.Dataset:
        """New observations for each draw. Used while the data are unchanged."""
        raise ValueError("This model has no rule for new rows: use pm.sample_posterior_predictive.")

    def forecast(
        self, posterior: xr.Dataset, steps: int, data: pd.DataFrame | None, rng: np.random.Generator
    ) -> xr.Dataset:
        """Future observations for each draw. Used while the data are unchanged."""
        raise ValueError("forecast needs a time-series model; for other models use predict.")
