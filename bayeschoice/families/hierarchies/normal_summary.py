"""The data of a normal hierarchy as group means and scatter within groups, and its likelihood."""

from typing import Any

import numpy as np
import pytensor.tensor as pt

from bayeschoice.families.hierarchies.layout import Layout
from bayeschoice.families.hierarchies.pooling import UNEQUAL, pool
from bayeschoice.least_squares import least_squares, triangle_of


class GroupSummary:
    """Sufficient statistics. Without standard errors, variances are in units of sigma^2.

    Attributes
    ----------
    means
        For each group: a one, and the weighted means of its covariates and of y - ``centre``.
    variances
        The variance of that mean of y.
    within
        Rows in the same columns, with the sums of squares and products within groups.
    within_df, within_squares
        What is left within groups once the covariates are fitted.
    noise
        A rough value of sigma^2, or 1 if the standard errors are known.
    """

    def __init__(self, values: np.ndarray, layout: Layout, errors: np.ndarray | None) -> None:
        codes, groups = layout.rows.codes, len(layout.rows.groups)
        self.rows = len(values)
        middle = float(np.median(values))
        weights = np.ones(self.rows) if errors is None else errors**-2.0
        self.variances = 1 / np.bincount(codes, weights)
        table = np.column_stack([np.ones(self.rows), layout.rows.x, values - middle])
        sums = np.column_stack([np.bincount(codes, weights * column) for column in table.T])
        self.means = sums * self.variances[:, None]

        varies = np.array([False, *layout.varies, True])
        deviations = (table[:, varies] - self.means[:, varies][codes]) * (self.rows > groups)
        scatter = (deviations[:, -1] ** 2).sum() / max(self.rows - groups, 1)
        triangle = triangle_of(deviations * np.sqrt(weights)[:, None])
        self.within = np.zeros((len(triangle), len(varies)))
        self.within[:, varies] = triangle
        _, self.within_squares, rank = least_squares(self.within)
        self.within_df = self.rows - groups - rank

        self.centre = middle + float(self.means[:, -1].mean())
        self.means[:, -1] -= self.centre - middle
        scatter = scatter if errors is None else max(scatter, np.median(errors) ** 2)
        self.spread = float(np.sqrt(self.means[:, -1].var() + scatter))
        self.noise = 1.0
        if errors is None:
            usable = self.within_df and self.within_squares > 1e-20 * self.spread**2
            self.noise = self.within_squares / self.within_df if usable else self.spread**2 / 2
        self.constant = (np.log(weights / (2 * np.pi)).sum() + np.log(self.variances).sum()) / 2

    def weighted(self, between: float) -> np.ndarray:
        """Rows whose least squares give mu and beta at a variance between groups."""
        sds = np.sqrt(between + self.noise * self.variances)
        return np.vstack([self.means / sds[:, None], self.within / np.sqrt(self.noise)])

    def guesses(self) -> list[dict[str, Any]]:
        """Moment estimates of the parameters, near each mode that the likelihood may have."""
        error, groups = self.noise * np.median(self.variances), len(self.means)
        between = self.means[:, -1].var()
        for _ in range(2):
            gaps = self.means @ np.append(-least_squares(self.weighted(between))[0], 1)
            between = max(gaps.var() - error, error / np.sqrt(groups))
        least = self.noise * self.variances.min() / np.sqrt(groups)
        found = []
        for variance in [between, least][: 1 + (np.ptp(np.log(self.variances)) > np.log(UNEQUAL))]:
            fit = least_squares(self.weighted(variance))[0]
            scales = {"tau": variance**0.5, "sigma": self.noise**0.5}
            found.append({"mu": self.centre + fit[0], "beta": fit[1:], **scales})
        return found

    def data(self, rough_beta: np.ndarray) -> dict[str, Any]:
        """The arguments of `log_likelihood` and `conditionals` that are not parameters."""
        rows, members, counts = pool(self.means, self.variances[:, None])
        return {
            "centre": self.centre,
            "variances": self.variances[members],
            "counts": counts,
            "ones": rows[:, 0].copy(),
            "x": rows[:, 1:-1].copy(),
            "y": rows[:, -1].copy(),
            "within_x": self.within[:, 1:-1],
            "within_y": self.within[:, -1],
            "within_rows": float(self.rows - len(self.means)),
            "constant": self.constant,
            "rough_beta": rough_beta,
        }


def log_likelihood(
    mu: Any, tau: Any, centre: Any, variances: Any, counts: Any, ones: Any, x: Any, y: Any,
    within_x: Any, within_y: Any, within_rows: Any, constant: Any, beta: Any = None,
    sigma: Any = 1.0, **_: Any,
) -> Any:  # fmt: skip
    if beta is not None:
        y, within_y = y - x @ beta, within_y - within_x @ beta
    total = tau**2 + sigma**2 * variances
    between = (counts * pt.log(total) + (y - ones * (mu - centre)) ** 2 / total).sum()
    return constant - (between + (within_y**2).sum() / sigma**2) / 2 - within_rows * pt.log(sigma)


def conditionals(
    tau: Any, centre: Any, variances: Any, ones: Any, x: Any, y: Any, within_x: Any,
    rough_beta: Any, beta: Any = None, sigma: Any = 1.0, **_: Any,
) -> dict[str, tuple[Any, Any]]:  # fmt: skip
    weights, found = 1 / (tau**2 + sigma**2 * variances), {}
    if beta is not None:
        y = y - x @ beta
        found["beta"] = rough_beta, weights @ x**2 + (within_x**2).sum(axis=0) / sigma**2
    precision = (weights * ones**2).sum()
    return found | {"mu": (centre + (weights * (ones * y)).sum() / precision, precision)}
