"""Coefficients, draws and predictions averaged over models, in the units of the data."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr
from scipy.linalg import solve_triangular

from bayeschoice.families.regression.subsets import Found, Problem
from bayeschoice.families.regression.table import Table
from bayeschoice.trace import Tails, record_tails

CHAINS, DRAWS = 4, 1000


@dataclass(frozen=True, eq=False)
class Averaged:
    """A search's result. Its column j is the design's ``order[j]``, divided by ``units[j]``."""

    table: Table
    problem: Problem
    found: Found
    order: np.ndarray
    units: np.ndarray
    response_unit: float
    seed: int

    def _moments(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
        """The mean and variance of the line at rows of the design, and the mean of sigma^2."""
        table, found = self.table, self.found
        scaled = (rows - table.means)[:, self.order] * self.units
        covariance = found.square - np.outer(found.mean, found.mean)
        noise = found.variance * self.response_unit**2
        variance = (scaled @ covariance * scaled).sum(axis=1)
        variance += table.design.has_intercept * noise / table.rows
        return table.mean + scaled @ found.mean, variance, noise

    def coefficients(self) -> pd.DataFrame:
        found, back, design = self.found, self.order.argsort(), self.table.design
        sd = np.sqrt(np.maximum(np.diag(found.square) - found.mean**2, 0))
        moments, names = (np.stack([found.mean, sd]) * self.units).T[back], list(design.names)
        if design.has_intercept:
            mean, variance, _ = self._moments(np.zeros((1, len(back))))
            moments = np.vstack([[mean[0], np.sqrt(variance[0])], moments])
            names.insert(0, "(intercept)" if "intercept" in names else "intercept")
        return pd.DataFrame(moments, pd.Index(names, name="term"), ["mean", "sd"])

    def predictive(self, data: pd.DataFrame) -> pd.DataFrame:
        mean, variance, noise = self._moments(self.table.design.for_rows(data))
        return pd.DataFrame({"mean": mean, "sd": np.sqrt(variance + noise)}, data.index)

    def draws(self) -> xr.Dataset:
        """Exact draws of the parameters, given each of the models that the search drew."""
        table, problem, rng = self.table, self.problem, np.random.default_rng(self.seed)
        inside = np.repeat(self.found.drawn, problem.widths, axis=1)
        models, which = np.unique(inside, axis=0, return_inverse=True)
        fitted, noise = np.zeros(inside.shape), np.zeros(inside.shape)
        z = np.empty(len(inside))
        for i, model in enumerate(models):
            triangle = np.linalg.qr(problem.triangle[:, np.append(model, True)], mode="r")
            rows = np.flatnonzero(which == i)
            right = np.column_stack(
                [triangle[:-1, -1], rng.standard_normal((model.sum(), len(rows)))]
            )
            solved = solve_triangular(triangle[:-1, :-1], right, check_finite=False).T
            where = np.ix_(rows, model)
            z[rows], fitted[where], noise[where] = triangle[-1, -1] ** 2, solved[0], solved[1:]
        weight = problem.shrinkage.draw_weight(z, inside.sum(axis=1), problem.freedom, rng)
        sigma = np.sqrt((z + (1 - z) * weight) / rng.chisquare(problem.freedom, len(z)))
        kept = 1 - weight[:, None]
        beta = (kept * fitted + np.sqrt(kept) * sigma[:, None] * noise) * self.units
        beta, sigma = beta[:, self.order.argsort()], sigma * self.response_unit
        values = {"beta": beta, "sigma": sigma}
        if table.design.has_intercept:
            alpha = rng.normal(table.mean, sigma / np.sqrt(table.rows))
            values = {"intercept": alpha - beta @ table.means, "alpha": alpha} | values
        posterior = xr.Dataset(
            {
                name: (
                    ("chain", "draw", "term")[: x.ndim + 1],
                    x.reshape(CHAINS, DRAWS, *x.shape[1:]),
                )
                for name, x in values.items()
            },
            {"chain": range(CHAINS), "draw": range(DRAWS), "term": list(table.design.names)},
        )
        for name in values:
            lower_rate = np.inf if name == "sigma" else 0
            record_tails(posterior[name], Tails(problem.freedom, lower_rate, 0))
            posterior[name].attrs["record_of"] = name
        return posterior
