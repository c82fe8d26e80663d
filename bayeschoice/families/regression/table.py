"""A regression's data, reduced in one pass to a triangle whose size does not grow with the rows."""

import itertools
import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr

from bayeschoice.blocks import blocks
from bayeschoice.data import columns, formulas
from bayeschoice.least_squares import least_squares, triangle_of
from bayeschoice.limits import refuse_huge


@dataclass(frozen=True, eq=False)
class Table:
    """The response and the design of a formula.

    Attributes
    ----------
    means, mean
        Those of the design's columns and of the response; zero without an intercept.
    triangle
        The square R with R'R the Gram matrix of the centred (X, y). Squaring would lose digits.
    """

    response: str
    values: np.ndarray
    design: formulas.Design
    labels: pd.Index
    means: np.ndarray
    mean: float
    triangle: np.ndarray

    @classmethod
    def of(cls, data: pd.DataFrame, formula: str) -> "Table":
        frame = columns.as_frame(data)
        left, design = formulas.response_and_design(frame, formula)
        [name], values = left.names, left.matrix[:, 0]
        if np.all(values == values[0]):
            raise ValueError(
                f"{name!r} is {values[0]:g} in every row: give a response that varies."
            )
        if not (design.names or design.has_intercept):
            raise ValueError(
                f"The formula {formula!r} has no terms. Write '{name} ~ 1' for a mean."
            )
        means = np.append(design.matrix.mean(axis=0), values.mean()) * design.has_intercept
        # The column of ones takes up the rounding in the means.
        parts = np.ones(len(values)), design.matrix, values
        triangle = triangle_of(*parts, centres=np.append(0, means))
        triangle = triangle[1:, 1:] if design.has_intercept else triangle_of(triangle[:, 1:])
        labels = columns.row_labels(frame)
        return cls(name, values, design, labels, means[:-1], float(means[-1]), triangle)

    @property
    def rows(self) -> int:
        return len(self.values)

    @property
    def freedom(self) -> int:
        """The degrees of freedom that the intercept leaves."""
        return self.rows - self.design.has_intercept

    @property
    def uncentred(self) -> np.ndarray:
        """The triangle of (1, X, y), whose first row and column go if there is no intercept."""
        if not self.design.has_intercept:
            return self.triangle
        top = np.sqrt(self.rows) * np.concatenate([[1], self.means, [self.mean]])
        return np.vstack([top, np.pad(self.triangle, ((0, 0), (1, 0)))])

    def least_squares(self, free: np.ndarray | None = None) -> tuple[np.ndarray, float]:
        """The coefficients of the ``free`` columns, and the residual sum of squares."""
        chosen = self.triangle if free is None else self.triangle[:, np.append(free, True)]
        return least_squares(chosen, rcond=1e-12)[:2]

    def predictions(
        self, posterior: xr.Dataset, data: pd.DataFrame | None, rng: np.random.Generator
    ) -> xr.DataArray:
        """A new response for each draw, at the rows of ``data`` or else at those fitted."""
        matrix = self.design.matrix if data is None else self.design.for_rows(data)
        shape = posterior["sigma"].shape
        refuse_huge(math.prod(shape) * len(matrix), "The predictions", "Pass fewer rows at a time.")
        beta = np.empty((*shape, 0))
        if self.design.names:
            if posterior["term"].values.tolist() != list(self.design.names):
                raise ValueError("The trace has other terms: pass the trace of this model.")
            beta = posterior["beta"].values
        sigma = posterior["sigma"].values
        intercept = posterior["intercept"].values if self.design.has_intercept else np.zeros(shape)
        drawn = np.empty((*shape, len(matrix)))
        for chain, some in itertools.product(range(shape[0]), blocks(shape[1], len(matrix), 2**22)):
            part = rng.standard_normal(out=drawn[chain, some])
            part *= sigma[chain, some, None]
            part += beta[chain, some] @ matrix.T
            part += intercept[chain, some, None]
        labels = self.labels if data is None else columns.row_labels(data)
        return xr.DataArray(drawn, {"row": labels}, ("chain", "draw", "row"))
