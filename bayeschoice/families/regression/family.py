"""What a regression knows beyond its graph: reductions, exact draws, evidence and tails."""

import math
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pytensor.tensor as pt
import xarray as xr

from bayeschoice.families.regression import gaussian, sparse_gibbs
from bayeschoice.families.regression.gaussian import LOG_2PI, Block, Gaussian, VariancePrior
from bayeschoice.families.regression.propriety import tails_of
from bayeschoice.families.regression.recipes import HyperGPrior, ScaledNormal
from bayeschoice.families.regression.scale_mixtures import ScaleMixtures
from bayeschoice.families.regression.shrinkage import HyperG
from bayeschoice.families.regression.sweeps import MOST_COLUMNS
from bayeschoice.families.regression.table import Table
from bayeschoice.family import Family, Reduction, Values
from bayeschoice.model import FactoryModel
from bayeschoice.priors.tails import record_all
from bayeschoice.sampling import importance
from bayeschoice.sampling.job import Job, Method, Run
from bayeschoice.trace import Tails

#: A search for the joint mode costs about the fifth power of the number of columns.
_MOST_MODE_COLUMNS = 50
#: Up to this many columns with no spikes, importance sampling is quicker than Gibbs sampling.
_FEW_COLUMNS = 10


class Regression(Family):
    """Under any priors, the rows are reduced to their triangle."""

    def __init__(self, table: Table, model: FactoryModel, observed: str) -> None:
        self.table, self._observed = table, observed
        self._priors = model.priors_in_force
        self._tails = tails_of(table, self._priors)
        self.proves_propriety = self._tails["sigma"].moments is not None
        self.reduction = Reduction(
            replaces=[observed],
            parameters=[name for name in ("alpha", "beta", "sigma") if name in model.named_vars],
            data={"triangle": table.triangle, "mean": table.mean, "rows": float(table.rows)},
            log_likelihood=_log_likelihood,
        )

    def starts(self, rng: np.random.Generator) -> Sequence[Mapping[str, Any]]:
        table = self.table
        beta, squares = table.least_squares()
        total = np.linalg.norm(table.triangle[:, -1])
        sigma = math.sqrt((squares + total**2 / table.rows) / table.rows)
        guess = {"beta": beta, "sigma": sigma, "g": float(table.rows), "alpha": table.mean}
        return [guess | {"intercept": table.mean - table.means @ beta}]

    def annotate(self, posterior: xr.Dataset) -> None:
        record_all(posterior, self._tails)

    def predict(
        self, posterior: xr.Dataset, data: pd.DataFrame | None, rng: np.random.Generator
    ) -> xr.Dataset:
        drawn = xr.Dataset({self._observed: self.table.predictions(posterior, data, rng)})
        record_all(drawn, {self._observed: self._tails.get("prediction", Tails())})
        return drawn


def _log_likelihood(
    sigma: Any, triangle: Any, mean: Any, rows: Any, alpha: Any = 0.0, beta: Any = None
) -> Any:
    errors = triangle[:, -1] - (0 if beta is None else pt.dot(beta, triangle[:, :-1].T))
    squares = (errors**2).sum() + rows * (alpha - mean) ** 2
    return -rows * (LOG_2PI / 2 + pt.log(sigma)) - squares / sigma**2 / 2


class SparseRegression(Regression):
    """The coefficients' priors are mixtures of normals, which Gibbs sampling can use."""

    handles_spikes = True

    def __init__(
        self, table: Table, model: FactoryModel, observed: str, mixtures: ScaleMixtures
    ) -> None:
        super().__init__(table, model, observed)
        self._mixtures = mixtures

    def methods(self) -> Mapping[str, Method]:
        mixtures = self._mixtures
        gibbs = partial(sparse_gibbs.run, table=self.table, priors=self._priors, mixtures=mixtures)
        if mixtures.spiked.size or len(self.table.means) > _FEW_COLUMNS:
            return {"gibbs": gibbs}
        return {"importance": importance.run, "gibbs": gibbs}


class NormalRegression(Regression):
    """The coefficients of ``block`` are integrated out, and drawn back exactly."""

    def __init__(self, table: Table, model: FactoryModel, observed: str, block: Block) -> None:
        super().__init__(table, model, observed)
        priors = self._priors
        self.gaussian = Gaussian.of(table, block)
        self._keeps_intercept = len(block.mean) < len(table.uncentred) - 1
        recipe = priors["beta"].parts[0] if "beta" in priors else None
        self._scaled = isinstance(recipe, ScaledNormal) or not block.factor.size
        self.g = recipe.g if isinstance(recipe, ScaledNormal) else 1.0
        # With g free, the joint density is unbounded at g = 0, beta = 0.
        if self.g is not None and len(table.means) <= _MOST_MODE_COLUMNS:
            self.mode_reduction = self.reduction
        integrated = ["beta", *([] if self._keeps_intercept else ["alpha", "intercept"])]
        self._removed = [x.name for x in model.free_RVs if x.name.split("_")[0] in integrated]
        kept = ["sigma", *["g"] * (self.g is None), *["intercept"] * self._keeps_intercept]
        standardised = self._keeps_intercept and not block.flat.any()
        self.reduction = Reduction(
            replaces=[observed, *self._removed],
            parameters=kept,
            data=self.gaussian.data | ({} if self.g is None else {"g": self.g}),
            log_likelihood=partial(gaussian.log_likelihood, scaled=self._scaled),
            conditionals=partial(gaussian.intercept_given_scales, scaled=self._scaled)
            if standardised
            else None,
        )
        known = not self._keeps_intercept or priors["intercept"].fixed
        self.intercept = priors["intercept"].parts[0] if self._keeps_intercept and known else 0.0
        solvable = self.g is not None or isinstance(priors["g"].parts[0], HyperGPrior)
        #: Set if sigma can be integrated out too.
        self.variance = (
            gaussian.variance_prior(priors["sigma"])
            if self._scaled and known and solvable
            else None
        )

    def restore(self, draws: Values, rng: np.random.Generator) -> Values:
        sigma = draws["sigma"][:, None]
        g = draws["g"][:, None] if self.g is None else self.g
        scale = sigma * np.sqrt(g) if self._scaled else np.ones_like(sigma)
        intercept = draws["intercept"][:, None] if self._keeps_intercept else np.zeros_like(sigma)
        noise = rng.standard_normal((len(sigma), self.gaussian.noise_size))
        values = self.gaussian.coefficients(sigma, scale, intercept, noise)
        beta = values[:, values.shape[1] - len(self.table.means) :]
        named = {f"beta_{i}": column for i, column in enumerate(beta.T)} | {
            "beta": beta,
            "intercept": values[:, 0],
            "intercept_beta": values,
            "alpha": values[:, 0] + beta @ self.table.means,
        }
        return {name: named[name] for name in self._removed}

    def methods(self) -> Mapping[str, Method]:
        return {"exact": self._exact} if self.variance else {}

    def _exact(self, job: Job) -> Run:
        count, values = job.chains * job.draws, {}
        shape, scale, _ = self.posterior(self.g or 0.0)
        if self.g is None:
            z, k = self._unexplained()
            weight = HyperG().draw_weight(np.full(count, z), k, 2 * shape, job.rng)
            values["prior_weight"], scale = weight, scale * (z + (1 - z) * weight)
        variance = scale / job.rng.standard_gamma(shape, count)
        sigma = self._priors["sigma"]
        values[sigma.key] = variance if sigma.squared else np.sqrt(variance)
        return job.checked("exact", values, {"diverging": np.zeros(count, bool)})

    def posterior(self, g: float) -> VariancePrior:
        assert self.variance
        return self.gaussian.given_g(self.variance, g, self.intercept)

    def _unexplained(self) -> tuple[float, int]:
        """Under a g-prior, the share of sigma's posterior scale that no g removes; and the rank."""
        assert self.variance
        rank = len(self.gaussian.axes)
        rest = self.gaussian.gaps[rank:] - self.intercept * self.gaussian.ones[rank:]
        return (self.variance.scale + rest @ rest / 2) / self.posterior(0.0).scale, rank

    def evidence(self, rng: np.random.Generator) -> tuple[float, float, str] | None:
        if not self.variance:
            return None
        shape, _, log_evidence = self.posterior(self.g or 0.0)
        if self.g is None:
            log_evidence += float(HyperG().log_bayes_factor(*self._unexplained(), 2 * shape))
        return log_evidence, 0.0, "exact"

    def wider_evidence(
        self, names: Sequence[str], factor: float, rng: np.random.Generator
    ) -> float | None:
        if not self.variance or self.g is None:
            return None
        return self.posterior(self.g * factor**2).log_constant


def family_of(table: Table, model: FactoryModel, observed: str) -> Regression:
    """The family that integrates out the most that the priors allow."""
    priors, size = model.priors_in_force, len(table.means)
    beta, intercept = priors.get("beta"), priors.get("intercept")
    block: Block | None = Block(np.empty(0), np.empty((0, 0)), np.empty(0, bool))
    if any(len(p.names) > 1 and p.names != ("intercept", "beta") for p in priors.values()):
        block = None
    elif beta:
        block = gaussian.block_of(beta, size + len(beta.names) - 1)
    if block and intercept and len(intercept.names) == 1:
        own = gaussian.block_of(intercept, 1)
        if own and own.flat[0]:
            factor = np.pad(block.factor, ((1, 0), (0, 0)))
            block = Block(np.append(0, block.mean), factor, np.append(True, block.flat))
    if block and len(block.mean):
        return NormalRegression(table, model, observed, block)
    plain_sigma = priors["sigma"].fixed or priors["sigma"].distribution is not None
    sizes = {name: n for name, n in (("intercept", 1), ("beta", size)) if name in priors}
    if plain_sigma and 0 < size <= MOST_COLUMNS and (mixtures := ScaleMixtures.of(priors, sizes)):
        return SparseRegression(table, model, observed, mixtures)
    return Regression(table, model, observed)
