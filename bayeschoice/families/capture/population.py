"""The posterior of a closed population: when it exists, and exact draws from it."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
import xarray as xr
from pytensor.graph import Variable
from scipy.special import betaln, gammaln, xlog1py, xlogy

from bayeschoice.data.histories import Histories
from bayeschoice.family import Family, Reduction, Values
from bayeschoice.graphs.tape import Tape, value_of
from bayeschoice.priors import inspection
from bayeschoice.priors.declaration import Prior
from bayeschoice.priors.tails import record_all
from bayeschoice.sampling.job import Job, Method, Run
from bayeschoice.trace import LIGHT, Tails

from .abundance import IntegerLaw, centre_of, log_rising
from .catches import draw_catches, trials_of, weighted_log
from .draws import by_animal, flat_draws, refuse_new_rows


class ClosedPopulation(Family):
    def __init__(
        self,
        histories: Histories,
        catches: np.ndarray,
        kind: str,
        priors: Mapping[str, Prior],
        observed: str,
    ) -> None:
        self.histories, self._catches, self._kind = histories, catches, kind
        self._priors, self._observed = priors, observed
        self._seen = int(catches[:, 0].sum())
        self._trials = trials_of(catches, kind)
        self._betas = {
            name: _beta_parameters(priors[name], len(trials.successes))
            for name, trials in self._trials.items()
        }
        self.conditioning = "given the catch sizes" if kind == "Darroch" else ""
        self._size_prior = priors["N"].distribution
        self._tails = self._size_tails()
        self.reduction = self._reduction()
        if self._is_conjugate:
            _ = self._law  # a prior that rules the data out fails here

    @property
    def _is_conjugate(self) -> bool:
        return self._size_prior is not None and all(x is not None for x in self._betas.values())

    def _size_tails(self) -> Tails:
        """The marginal likelihood falls like N^-(R + sum of a), for priors like p^(a - 1) at 0."""
        prior = self._priors["N"]
        if prior.fixed and prior.parts[0] < self._seen:
            raise ValueError(f"N cannot be {prior.parts[0]:g}: {self._seen:,} animals were seen.")
        if prior.tails == LIGHT or prior.tails.moments is None:
            return prior.tails
        recaptures = 0 if self._kind == "Mb" else self._catches[:, 1].sum()
        shapes = 0.0
        if self._trials:
            shapes = _shapes_at_zero(self._priors["p"], len(self._trials["p"].successes))
        moments = float(prior.tails.moments + recaptures + np.nan_to_num(shapes, posinf=np.inf))
        if moments <= 0:
            cause = "recaptures say nothing about N" if self._kind == "Mb" else "too few recaptures"
            raise ValueError(
                f"The posterior of N is improper: {cause} under kind {self._kind!r}, for the "
                f"prior {prior.text}. Give N a proper prior, such as pm.Poisson.dist(500) or "
                "pm.DiscreteUniform.dist(1, 10_000)."
            )
        if math.isnan(shapes):
            return Tails()
        return Tails(moments, math.inf, 0 if moments < math.inf else None)

    def _reduction(self) -> Reduction | None:
        if self._size_prior is None or not self._trials:
            return None
        kind, own = inspection.kind_of(self._size_prior), inspection.parameters_of(self._size_prior)
        if not (kind == "poisson" or (kind == "power" and own["a"] in (0, 1))):
            return None
        trials = self._trials.values()
        return Reduction(
            replaces=[self._observed, "N"],
            parameters=list(self._trials),
            data={
                "successes": np.concatenate([each.successes for each in trials]),
                "failures": np.concatenate([each.failures(self._seen) for each in trials]),
                "per_animal": np.concatenate([each.per_animal for each in trials]),
                "seen": float(self._seen),
                "prior": float(*own.values()),
            },
            log_likelihood=partial(_summed_over_size, poisson=kind == "poisson"),
        )

    @cached_property
    def _law(self) -> IntegerLaw:
        """The marginal posterior of N."""
        sizes = pt.lvector()
        log_prior = Tape([sizes], [pm.logp(self._size_prior, sizes)])
        return IntegerLaw.of(
            lambda n: log_prior(n)[0] + self._log_marginal(n.astype(float)),
            self._seen,
            centre_of(self._size_prior),
        )

    def _log_marginal(self, sizes: np.ndarray) -> np.ndarray:
        total = log_rising(sizes - self._seen + 1, self._seen)
        if self._kind == "Darroch":
            for catch in self._catches.sum(axis=1).tolist():
                total += gammaln(catch + 1) - log_rising(sizes - catch + 1, catch)
        for name, trials in self._trials.items():
            rows = zip(trials.successes, trials.failures(sizes[:, None]).T, strict=True)
            for (hits, misses), (a, b, fixed) in zip(rows, self._betas[name], strict=True):
                if np.isnan(fixed):
                    total += gammaln(a + hits) - log_rising(b + misses, a + hits) - betaln(a, b)
                else:
                    total += xlogy(hits, fixed) + xlog1py(misses, -fixed)
        return total

    def methods(self) -> Mapping[str, Method]:
        return {"exact": self._exact} if self._is_conjugate else {}

    def _exact(self, job: Job) -> Run:
        sizes = self._law.draw(job.chains * job.draws, job.rng)
        values = {"N": sizes}
        for name, trials in self._trials.items():
            a, b, _ = self._betas[name].T
            drawn = job.rng.beta(a + trials.successes, b + trials.failures(sizes[:, None]))
            values[name] = drawn.reshape(len(sizes), *job.model[name].type.shape)
            values |= {f"{name}_{i}": column for i, column in enumerate(drawn.T)}
        free = {variable.name: values[variable.name] for variable in job.model.free_RVs}
        return job.checked("exact", free, {"diverging": np.zeros(len(sizes), bool)})

    def evidence(self, rng: np.random.Generator) -> tuple[float, float, str] | None:
        return (self._law.log_total, 0.0, "exact") if self._is_conjugate else None

    def starts(self, rng: np.random.Generator) -> Sequence[Mapping[str, Any]]:
        size = self._law.draw(1, rng)[0] if self._is_conjugate else self._seen
        guess: dict[str, Any] = {"N": size}
        for name, trials in self._trials.items():
            share = (trials.successes + 1) / (trials.successes + trials.failures(size) + 2)
            guess[name] = share if self._kind == "Mt" else share[0]
        return [guess]

    def restore(self, draws: Values, rng: np.random.Generator) -> Values:
        with np.errstate(divide="ignore"):
            log_missed = np.log1p(-self._chances(draws)[0]).sum(axis=1)
        own = inspection.parameters_of(self._size_prior)
        if "mu" in own:
            return {"N": self._seen + rng.poisson(own["mu"] * np.exp(log_missed))}
        unseen = rng.negative_binomial(self._seen + 1 - own["a"], -np.expm1(log_missed))
        return {"N": self._seen + unseen}

    def _chances(self, draws: Values) -> list[np.ndarray]:
        """Of first capture and of recapture, shaped (draw, occasion)."""
        both = draws["p"], draws["c" if self._kind == "Mb" else "p"]
        return [x.reshape(len(x), -1) * np.ones(len(self._catches)) for x in both]

    def log_likelihood(self, draws: Values) -> Mapping[str, xr.DataArray]:
        """Each animal's history, given that it was seen."""
        p, c = (x[:, None] for x in self._chances(draws))
        caught = self.histories.patterns
        marked = caught.cumsum(axis=1) > caught
        terms = np.zeros((len(p), len(caught)))
        for t in range(caught.shape[1]):
            chance = np.where(marked[:, t], c[..., t], p[..., t])
            terms += xlogy(caught[:, t], chance) + xlog1py(1 - caught[:, t], -chance)
        terms -= np.log(-np.expm1(xlog1py(1, -p).sum(axis=2)))
        rows = self.histories.pattern_of_row
        return {self._observed: by_animal(terms, rows, self.histories.counts)}

    def annotate(self, posterior: xr.Dataset) -> None:
        record_all(posterior, {"N": self._tails, "p": LIGHT, "c": LIGHT})

    def replicates(self, draws: Values, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Catches, and the numbers of animals caught 1, 2, ... times."""
        p, c = self._chances(draws)
        catches, times = draw_catches(draws["N"], p, c, self._kind == "Darroch", rng)
        return catches, times[:, 1:]

    def expected_frequencies(self, draws: Values) -> np.ndarray:
        p, c = self._chances(draws)
        times = np.zeros((len(p), p.shape[1] + 1))
        times[:, 0] = draws["N"]
        for t in range(p.shape[1]):
            caught = times * np.where(np.arange(times.shape[1]), c[:, [t]], p[:, [t]])
            times += np.roll(caught, 1, axis=1) - caught
        return times[:, 1:]

    def predict(
        self, posterior: xr.Dataset, data: pd.DataFrame | None, rng: np.random.Generator
    ) -> xr.Dataset:
        refuse_new_rows(data)
        shape, occasions = posterior["N"].shape, len(self._catches)
        catches, times = self.replicates(flat_draws(posterior), rng)
        lead = ("chain", "draw")
        return xr.Dataset(
            {
                self._observed: ((*lead, "occasion", "catch"), catches.reshape(*shape, -1, 2)),
                "frequencies": ((*lead, "captures"), times.reshape(*shape, -1)),
            },
            {
                "occasion": self.histories.occasions.to_numpy(),
                "catch": ["new", "marked"],
                "captures": np.arange(1, occasions + 1),
            },
        )


def _summed_over_size(
    p: Any, successes: Any, failures: Any, per_animal: Any, seen: Any, prior: Any,
    poisson: bool, c: Any = None,
) -> Any:  # fmt: skip
    """Given p, the number never seen is Poisson or negative binomial, so its sum is known."""
    chances = p.flatten() if c is None else pt.stack([p, c])
    log_miss = pt.log1p(-chances)
    of_seen = (weighted_log(successes, pt.log(chances)) + weighted_log(failures, log_miss)).sum()
    detected = -pt.expm1(weighted_log(per_animal, log_miss).sum())
    if poisson:
        return of_seen + seen * pt.log(prior) - prior * detected
    return of_seen + pt.gammaln(seen + 1 - prior) - (seen + 1 - prior) * pt.log(detected)


def _beta_parameters(prior: Prior, count: int) -> Any:
    """For each element (a, b, NaN) or (1, 1, its fixed value). None if one is neither."""
    rows = []
    for part in prior.parts:
        kind = inspection.kind_of(part) if isinstance(part, Variable) else ""
        own = list(inspection.parameters_of(part).values()) if kind in ("beta", "uniform") else []
        if isinstance(part, float):
            rows.append([[1, 1, part]])
        elif kind == "beta":
            rows.append(np.column_stack(np.broadcast_arrays(*own, np.nan)).tolist())
        elif kind == "uniform" and np.all(own[0] == 0) and np.all(own[1] == 1):
            rows.append([[1, 1, np.nan]])
        else:
            return None
    return np.broadcast_to(np.concatenate(rows), (count, 3))


def _shapes_at_zero(prior: Prior, count: int) -> float:
    """The sum of a, where each element's density goes like p^(a - 1) at 0. NaN if unknown."""
    if (betas := _beta_parameters(prior, count)) is not None:
        a, _, fixed = betas.T
        return float(np.where(np.isnan(fixed), a, np.where(fixed > 0, np.inf, 0)).sum())
    shapes = []
    for part in prior.parts:
        if isinstance(part, float):
            shapes.append([math.inf if part else 0.0])
        elif not isinstance(part, Variable) or part.owner.op.ndim_supp:
            return math.nan
        else:
            heights = value_of(pm.logp(part, np.exp([[-200.0], [-400.0], [-600.0]])))
            with np.errstate(invalid="ignore"):
                near, far = -np.diff(heights, axis=0) / 200
            shapes.append(np.where(np.isclose(near, far), 1 + far.round(9), np.inf).tolist())
    return float(np.broadcast_to(np.concatenate(shapes), count).sum())
