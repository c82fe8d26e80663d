"""A Gibbs sampler for coefficients under Laplace, Student and spike-and-slab priors.

Given a precision for each coefficient the model is normal. So a pass draws the precisions; moves
each coefficient on or off its spike with all of them integrated out, which lets near-copies change
places; draws them together, whatever their correlation; and then moves sigma under its own prior.
"""

import math

import numpy as np
from scipy.linalg.lapack import dtpqrt, dtrtrs
from scipy.special import logit

from bayeschoice.families.regression.gaussian import LOG_2PI
from bayeschoice.families.regression.noise import Noise
from bayeschoice.families.regression.recipes import FlatIntercept
from bayeschoice.families.regression.scale_mixtures import ScaleMixtures, free_draws
from bayeschoice.families.regression.sweeps import sweep, sweep_in
from bayeschoice.families.regression.table import Table
from bayeschoice.priors.declaration import Prior
from bayeschoice.sampling.checks import LEAST_ESS
from bayeschoice.sampling.job import Job, Run

#: Each has a stretch of the trace, in which the ESS sees a walker that sticks.
_WALKERS = 40
_WARM_PASSES, _MOST_THINNING = 25, 64
_MOST_OPERATIONS = 5e11
#: An R-hat that more thinning would not mend: the walkers are in separate modes.
_STUCK = 1.1
#: The moves on and off spikes work on squares, so each pivot must keep this share of its size.
_LEAST_PIVOT = 1e-10
#: A Student prior narrower than this share of the standard error makes a mode of its own.
_PEAKED = 0.5


def run(job: Job, table: Table, priors: dict[str, Prior], mixtures: ScaleMixtures) -> Run | None:
    """Go on, with more thinning, until the checks pass. Each round is the next one's warm-up."""
    job.progress.stage("Gibbs sampling", "passes")
    walkers = _Walkers(job, table, priors, mixtures)
    total, thin = job.chains * job.draws, 1
    try:
        walkers.walk(1, _WARM_PASSES)
        while True:
            states = walkers.walk(math.ceil(total / _WALKERS), thin)[:total]
            values = _named(job, priors, states)
            result = job.checked("gibbs", values, {"diverging": np.zeros(total, bool)})
            stuck = thin > 1 and result.attrs["r_hat"] > _STUCK
            thin = math.ceil(thin * np.clip(1.6 * LEAST_ESS / max(result.least_ess, 1), 1.5, 8))
            affordable = min(_MOST_THINNING, max(4, _MOST_OPERATIONS / 4000 / walkers.cost))
            if not result.problems or stuck or thin > affordable:
                return result
    except np.linalg.LinAlgError:
        return None


def _named(job: Job, priors: dict[str, Prior], states: np.ndarray) -> dict[str, np.ndarray]:
    sigma, has_intercept = priors["sigma"], "intercept" in priors
    found = {sigma.key: states[:, -1] ** (1 + sigma.squared)}
    found |= free_draws(priors["beta"], states[:, has_intercept:-1], job.rng)
    if has_intercept:
        found |= free_draws(priors["intercept"], states[:, 0], job.rng)
    return {variable.name: found[variable.name] for variable in job.model.free_RVs}


class _Walkers:
    """Half start from the data and half from the prior, so that R-hat sees separate modes."""

    def __init__(
        self, job: Job, table: Table, priors: dict[str, Prior], mixtures: ScaleMixtures
    ) -> None:
        self._job, self._rng, self._mixtures, self._rows = job, job.rng, mixtures, table.rows
        triangle = table.uncentred.copy()
        if "intercept" in priors and isinstance(priors["intercept"].parts[0], FlatIntercept):
            triangle[0, 1:-1] = 0  # its variable is the height at the columns' means
        # Inside, a coefficient is its distance from the spike, for a column of length one.
        triangle[:, -1] -= triangle[:, :-1] @ mixtures.at
        lengths = np.linalg.norm(triangle[:, :-1], axis=0)
        self._lengths = np.where(lengths > 0, lengths, 1)
        self._triangle = np.asfortranarray(triangle / np.append(self._lengths, 1))
        self._centres = (mixtures.centre - mixtures.at) * self._lengths
        self._noise = Noise(priors["sigma"], table.rows, job.rng)

        fitted = np.arange(_WALKERS)[:, None] < _WALKERS // 2
        self._inside = (mixtures.inclusion == 1) | (fitted & (mixtures.inclusion > 0))
        total = np.linalg.norm(table.triangle[:, -1]) / math.sqrt(table.rows)
        least = np.hypot(triangle[-1, -1], total) / math.sqrt(table.rows)
        self._sigma = self._noise.possible(np.where(fitted[:, 0], least, total))
        self._widths = mixtures.scale * self._lengths
        peaked = (self._widths < _PEAKED * least) & (lengths > 0)
        self._peaked = mixtures.students[peaked[mixtures.students]]
        prior = self._widths**-2.0
        self._precisions = np.where(fitted, np.minimum(prior, 1 / (table.rows * total**2)), prior)
        self._draw_coefficients(self._factors(self._sigma))

    @property
    def cost(self) -> float:
        """Operations for one pass of one walker."""
        return len(self._triangle) ** 2 * self._inside.sum(axis=1).mean() + 1e5

    def walk(self, kept: int, thin: int) -> np.ndarray:
        """Rows of the coefficients and sigma, walker after walker."""
        states = np.empty((_WALKERS, kept, len(self._triangle)))
        for i in range(kept):
            for _ in range(thin):
                self._one_pass()
                self._job.progress.advance(_WALKERS)
            states[:, i, :-1], states[:, i, -1] = self._coefficients(), self._sigma
        return states.reshape(-1, states.shape[-1])

    def _coefficients(self) -> np.ndarray:
        return self._mixtures.at + self._values / self._lengths

    def _one_pass(self) -> None:
        drawn = self._mixtures.precisions(self._coefficients(), self._inside, self._rng)
        self._precisions = drawn / self._lengths**2
        if self._mixtures.spiked.size:
            self._flip()
        factors = self._factors(self._sigma)
        if not self._noise.fixed and 2 * self._inside.sum(axis=1).mean() > self._rows:
            factors = self._move_sigma_alone(factors)
        self._draw_coefficients(factors)
        residuals = self._triangle[:, -1] - self._values @ self._triangle[:, :-1].T
        for j in self._peaked:
            self._leap(j, residuals)
        self._sigma = self._noise.given(self._sigma, (residuals**2).sum(axis=1))

    def _leap(self, j: int, residuals: np.ndarray) -> None:
        """Offer one coefficient a draw from its prior or, as often, from the likelihood."""
        rng, old, sigma = self._rng, self._values[:, j], self._sigma
        column, centre, width = self._triangle[:, j], self._centres[j], self._widths[j]
        best = old + residuals @ column
        by_prior = centre + width * rng.standard_t(self._mixtures.nu[j], _WALKERS)
        by_data = best + sigma * rng.standard_normal(_WALKERS)
        both = np.array([old, np.where(rng.random(_WALKERS) < 0.5, by_prior, by_data)])
        prior = self._mixtures.student_density(j, (both - centre) / width) - math.log(width)
        fit = -(((both - best) / sigma) ** 2 + LOG_2PI) / 2 - np.log(sigma)
        # The posterior over the proposal is prior * fit / (prior + fit).
        before, after = -np.logaddexp(-prior, -fit)
        taken = self._inside[:, j] & (after - before > -rng.standard_exponential(_WALKERS))
        steps = np.where(taken, both[1] - old, 0)
        residuals -= steps[:, None] * column
        old += steps

    def _flip(self) -> None:
        """Draw whether each coefficient is in its slab, given the same for the others."""
        inside, precisions, diagonal = self._inside, self._precisions, np.arange(len(self._lengths))
        swept = self._triangle.T @ self._triangle / self._sigma[:, None, None] ** 2
        swept[:, diagonal, diagonal] += precisions
        swept[:, -1, :-1] = swept[:, :-1, -1] = swept[:, :-1, -1] + precisions * self._centres
        floors = _LEAST_PIVOT * swept[:, diagonal, diagonal]
        sweep_in(swept, inside)
        with np.errstate(all="ignore"):
            bars = 2 * (self._rng.logistic(size=inside.shape) - logit(self._mixtures.inclusion))
            bars += precisions * self._centres**2 - np.log(precisions)
            for j in self._mixtures.spiked:
                corner = swept[:, j, j]
                pivot = np.where(inside[:, j], -1 / corner, corner)
                if not (pivot > floors[:, j]).all():
                    raise np.linalg.LinAlgError("the columns are too nearly collinear")
                wanted = swept[:, j, -1] ** 2 / abs(corner) - np.log(pivot) > bars[:, j]
                if (moved := np.flatnonzero(wanted != inside[:, j])).size:
                    sweep(swept, moved, diagonal[j : j + 1], 2.0 * wanted[moved, None] - 1)
                    inside[:, j] = wanted

    def _factors(self, sigma: np.ndarray) -> list[np.ndarray]:
        """Each walker's triangle of the data stacked on the prior, for its columns inside."""
        roots = np.sqrt(self._precisions)
        found = []
        for inside, root, pull, scale in zip(
            self._inside, roots, roots * self._centres, sigma, strict=True
        ):
            columns = np.append(inside, True)
            prior = np.diag(np.append(root[inside], 0)).T
            prior[:-1, -1] = pull[inside]
            sloping = len(prior) * inside.all()  # rows of the data that begin with zeros
            data = self._triangle[:, columns] / scale
            found.append(dtpqrt(sloping, min(16, len(prior)), prior, data, True, True)[0])
        return found

    def _move_sigma_alone(self, factors: list[np.ndarray]) -> list[np.ndarray]:
        """With the coefficients integrated out, which pin sigma down if they are many."""

        def heights(sigma: np.ndarray, factors: list[np.ndarray]) -> np.ndarray:
            fits = [np.log(abs(f.diagonal()[:-1])).sum() + f[-1, -1] ** 2 / 2 for f in factors]
            return self._noise.log_prior(sigma) - self._rows * np.log(sigma) - fits

        steps = self._rows ** self._rng.uniform(-0.5, 0, _WALKERS) * self._rng.normal(
            0, 2, _WALKERS
        )
        offered = self._sigma * np.exp(steps)
        others = self._factors(offered)
        gain = heights(offered, others) - heights(self._sigma, factors)
        taken = gain > -self._rng.standard_exponential(_WALKERS)
        self._sigma = np.where(taken, offered, self._sigma)
        return [pair[take] for *pair, take in zip(factors, others, taken.tolist(), strict=True)]

    def _draw_coefficients(self, factors: list[np.ndarray]) -> None:
        self._values = np.zeros(self._inside.shape)
        for values, inside, factor in zip(self._values, self._inside, factors, strict=True):
            if len(factor) > 1:
                right = factor[:-1, -1] + self._rng.standard_normal(len(factor) - 1)
                values[inside] = dtrtrs(factor[:, :-1], right, lda=len(factor))[0]
