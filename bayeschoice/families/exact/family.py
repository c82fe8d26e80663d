"""What the shared code can ask of a conjugate model: exact draws, evidence, tails, prediction."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from bayeschoice.blocks import blocks
from bayeschoice.data import columns
from bayeschoice.families.exact.layout import Layout
from bayeschoice.families.exact.statistics import Moments, Statistic
from bayeschoice.families.exact.tails import predictive_tails, tails_in_general, tails_of
from bayeschoice.families.exact.updating import Blend, conjugate_prior
from bayeschoice.family import Family, Reduction
from bayeschoice.limits import refuse_huge
from bayeschoice.model import FactoryModel
from bayeschoice.priors.sparse import SpikeAndSlab
from bayeschoice.priors.tails import record_all
from bayeschoice.trace import record_tails

if TYPE_CHECKING:
    from bayeschoice.sampling.job import Job, Method, Run


class Conjugate(Family):
    """``posterior`` and ``log_marginal`` are the closed forms, where the prior allows them."""

    handles_spikes = True

    def __init__(
        self,
        model: FactoryModel,
        layout: Layout,
        statistic: Statistic,
        known: Mapping[str, Any],
        observed: str,
    ) -> None:
        self.layout, self._statistic, self._known = layout, statistic, known
        self._observed, self._rows = observed, model.coords["row"]
        self._priors = priors = model.priors_in_force
        self.posterior: Blend | None = None
        self.log_marginal = math.nan
        if prior := conjugate_prior(model, statistic):
            self._update(prior)
        self._tails = (
            tails_of(self.posterior) if self.posterior else tails_in_general(statistic, priors)
        )
        self.proves_propriety = prior is not None
        self.reduction = Reduction(
            replaces=[observed],
            parameters=list(priors),
            data={name: np.asarray(value, float) for name, value in vars(statistic).items()},
            log_likelihood=statistic.log_likelihood,
            conditionals=_mean_given_sigma if "sigma" in priors else None,
        )

    def _update(self, prior: Blend) -> None:
        posterior, log_marginal = prior.update(self._statistic)
        texts = " and ".join(dict.fromkeys(each.text for each in self._priors.values()))
        if not all(part.proper for part in posterior.parts):
            raise ValueError(
                f"The posterior is improper: the data in {self.layout.y!r} do not make up for the "
                f"improper prior, {texts}. Use a proper prior, such as the default."
            )
        if log_marginal == -math.inf:
            raise ValueError(f"The data in {self.layout.y!r} are impossible with theta {texts}.")
        possible = np.flatnonzero(posterior.log_weights > -math.inf).tolist()
        self.posterior = Blend(
            posterior.log_weights[possible], [posterior.parts[i] for i in possible]
        )
        self.log_marginal = float(log_marginal)
        sigma = self._priors.get("sigma")
        if sigma and not sigma.proper and not sigma.squared:
            # sigma^-a d sigma is half of the law's power of sigma2.
            self.log_marginal -= math.log(2)

    def starts(self, rng: np.random.Generator) -> Sequence[Mapping[str, Any]]:
        blend = self.posterior
        if not blend:
            if not (default := self._statistic.default()).proper:
                return []
            blend = Blend(np.zeros(1), [self._statistic.update(default)[0]])
        return [{k: v[0] for k, v in part.values(1, rng).items()} for part in blend.parts]

    def methods(self) -> Mapping[str, "Method"]:
        return {"exact": self._draw} if self.posterior else {}

    def _draw(self, job: "Job") -> "Run":
        assert self.posterior
        count, posterior = job.chains * job.draws, self.posterior
        width = math.prod(job.model["theta"].type.shape)
        values = _in_blocks(count, width, lambda b: posterior.values(b.stop - b.start, job.rng))
        if isinstance(recipe := self._priors["theta"].parts[0], SpikeAndSlab):
            values |= recipe.free_values(values, job.rng)
        # Independent draws have no convergence to check.
        run = job.checked("exact", {}, {"diverging": np.zeros(count, bool)})
        kept = {name: value for name, value in values.items() if name in job.model.named_vars}
        return replace(run, values=kept, attrs=run.attrs | {"ess_bulk": count, "ess_tail": count})

    def evidence(self, rng: np.random.Generator) -> tuple[float, float, str] | None:
        return (self.log_marginal, 0.0, "exact") if self.posterior else None

    def wider_evidence(
        self, names: Sequence[str], factor: float, rng: np.random.Generator
    ) -> float | None:
        """For the joint default on the mean and sigma; the general route covers the others."""
        if len(self._priors["theta"].names) == 1 or not isinstance(self._statistic, Moments):
            return None
        return self._statistic.log_marginal_if_wider(
            *(factor if name in names else 1 for name in ("theta", "sigma"))
        )

    def annotate(self, posterior: xr.Dataset) -> None:
        record_all(posterior, self._tails)

    def predict(
        self, posterior: xr.Dataset, data: pd.DataFrame | None, rng: np.random.Generator
    ) -> xr.Dataset:
        """One value for each new row; without rows, for each fitted set of known quantities."""
        layout, dimension = self.layout, self.layout.likelihood.dimension
        known = self._known if data is None else layout.known(data, new=True)
        by_row = data is not None or any(np.ndim(value) == 1 for value in known.values())
        rows = list(self._rows) if data is None else columns.row_labels(data)
        count, (chains, draws, *core) = len(rows) if by_row else 1, posterior["theta"].shape
        width = 1 if layout.family == "categorical" else math.prod(core)
        remedy = "Pass fewer rows as data."
        refuse_huge(chains * draws * count * width, "The predictions", remedy)
        parameters = {
            name: np.broadcast_to(
                posterior[name].values.reshape(-1, 1, *core), (chains * draws, count, *core)
            )
            for name in self._priors
        }

        def simulate(block: slice) -> dict[str, np.ndarray]:
            some = {name: values[block] for name, values in parameters.items()}
            with np.errstate(divide="ignore"):
                return {"drawn": layout.likelihood.simulate(rng, **some, **known)}

        drawn = _in_blocks(chains * draws, count * width, simulate)["drawn"]
        dims = ("chain", "draw", "row", dimension)[: drawn.ndim + 1]
        variable = xr.DataArray(drawn.reshape(chains, draws, *drawn.shape[1:]), dims=dims)
        if drawn.ndim > 2:
            variable = variable.assign_coords({dimension: posterior[dimension]})
        variable = variable.assign_coords(row=rows) if by_row else variable.isel(row=0)
        record_tails(variable, predictive_tails(layout, self.posterior, self._tails))
        return xr.Dataset({self._observed: variable})


def _in_blocks(
    count: int, width: int, draw: Callable[[slice], Mapping[str, np.ndarray]]
) -> dict[str, np.ndarray]:
    """Arrays of ``count`` draws, made a few million numbers at a time so that Ctrl-C is heard."""
    found: dict[str, np.ndarray] = {}
    for block in blocks(count, width, 2**22):
        for name, part in draw(block).items():
            if name not in found:
                found[name] = np.empty((count, *part.shape[1:]), part.dtype)
            found[name][block] = part
    return found


def _mean_given_sigma(sigma: Any, count: Any, mean: Any, **_: Any) -> dict[str, tuple[Any, Any]]:
    return {"theta": (mean, count / sigma**2)}
