"""Empirical Bayes: estimate the spread of many true values from their noisy estimates."""

from collections.abc import Callable, Hashable, Sequence
from numbers import Real
from typing import NamedTuple

import numpy as np
import pandas as pd
from pandas.api.types import is_bool, is_hashable
from scipy.optimize import brentq

from ..data import columns
from ..data.formulas import design
from ..decisions.arguments import require_positive

METHODS = ("james-stein", "james-stein-plain", "marginal-likelihood", "morris", "poisson")
_LEAST_SPARE_ROWS = 3


class Fit(NamedTuple):
    """Weighted least squares at one variance ``between`` the true values."""

    between: float
    weights: np.ndarray
    residuals: np.ndarray
    leverages: np.ndarray

    @property
    def squares(self) -> float:
        return float(self.weights @ self.residuals**2)


class Means:
    """y_i ~ N(theta_i, variances_i) and theta_i ~ N(basis_i' b, between)."""

    def __init__(self, y: np.ndarray, variances: np.ndarray, basis: np.ndarray) -> None:
        self.y, self.variances, self.basis = y, variances, basis
        self.spare = len(y) - basis.shape[1]
        self._total = float(y @ y)

    def fit(self, between: float) -> Fit:
        root = (self.variances + between) ** -0.5
        axes = np.linalg.qr(self.basis * root[:, None])[0]
        residuals = self.y - axes @ (axes.T @ (self.y * root)) / root
        return Fit(between, root**2, residuals, (axes**2).sum(axis=1))

    def matching(self, squares: float) -> Fit:
        """The fit with this weighted sum of squares, which falls as ``between`` grows."""
        [fit] = self._roots(lambda fit: fit.squares - squares, self._total / squares, knots=2)
        return fit

    def likeliest(self) -> Fit:
        """The maximum of the marginal likelihood. Unequal variances can give it several peaks."""

        def score(fit: Fit) -> float:
            return float(np.sum((fit.weights * fit.residuals) ** 2 - fit.weights))

        fits = self._roots(score, self._total, knots=64 if np.ptp(self.variances) else 2)
        return max(fits, key=lambda fit: np.log(fit.weights).sum() - fit.squares)

    def _roots(self, excess: Callable[[Fit], float], ceiling: float, knots: int) -> list[Fit]:
        """Where ``excess`` turns from positive to negative, and zero if it starts negative."""
        least = self.variances.min()

        def at(step: float) -> float:
            return excess(self.fit(least * np.expm1(step)))

        steps = np.linspace(0, np.log1p(2 * (ceiling + self.variances.max()) / least), knots)
        positive = np.array([at(step) > 0 for step in steps])
        turns = np.flatnonzero(positive[:-1] & ~positive[1:])
        found = [brentq(at, steps[i], steps[i + 1], xtol=1e-14) for i in turns]
        return [self.fit(least * np.expm1(step)) for step in [0.0] * (not positive[0]) + found]


def shrink(
    data: pd.DataFrame | pd.Series,
    y: Hashable,
    se: Hashable | float | None = None,
    method: str = "james-stein",
    toward: str | float | Sequence[str] = "mean",
    *,
    df: float | None = None,
) -> pd.DataFrame:
    """Pull noisy estimates toward a common target, by as much as their spread calls for.

    For y_i ~ N(theta_i, se_i^2) and theta_i ~ N(target_i, tau^2), the estimate is
    y_i - B_i (y_i - target_i) with B_i = se_i^2 / (se_i^2 + tau^2). The methods differ in how they
    estimate tau. For a full posterior use `hierarchical_normal`.

    Parameters
    ----------
    data
        A row for each quantity: at least three more than the target has coefficients.
    y
        The column of estimates.
    se
        The column of their standard errors, or one number for all.
    method
        "james-stein" is the positive-part rule: with p rows, q coefficients and equal errors,
        B = min(1, (p - q - 2) se^2 / RSS). "james-stein-plain" has one B for all rows, which may
        exceed 1. "marginal-likelihood" maximises over tau. "morris" is Morris's rule of 1983.
        "poisson" is for counts whose means are exponential, and takes no ``se``.
    toward
        "mean", "zero", a number, or a formula such as ``"~ age + C(region)"`` for a regression.
    df
        For the James-Stein rules with an unknown scale: the standard errors come from one pooled
        variance, which was estimated on ``df`` degrees of freedom.

    Returns
    -------
    DataFrame
        On the data's index: ``estimate``, ``sd`` and ``shrinkage`` (B: 0 keeps y, 1 gives the
        target). ``sd`` is Morris's, which allows for the estimation of tau and of the target.
        ``attrs["tau"]`` is the estimate of tau.

    Examples
    --------
    >>> import pandas as pd, bayeschoice as bc
    >>> data = pd.DataFrame({"y": [1, 2, 4, 5, 8]})
    >>> bc.shrink(data, "y", se=2.0, method="morris").round(2).head(2)
       estimate    sd  shrinkage
    0      1.80  1.95       0.27
    1      2.53  1.85       0.27
    """
    frame = columns.as_frame(data)
    if method not in METHODS:
        raise ValueError(f"Unknown method {method!r}. {columns.choices(method, METHODS)}")
    if df is not None:
        require_positive(df=df)
        if not method.startswith("james-stein"):
            raise ValueError(f"Method {method!r} needs a known scale. With df, use 'james-stein'.")
    if method == "poisson":
        if se is not None or toward != "mean":
            raise ValueError(
                "Method 'poisson' shrinks counts toward their mean: omit se and toward."
            )
        return _poisson(columns.counts(frame, y), frame.index)

    values, errors = columns.numbers(frame, y), _standard_errors(frame, se)
    origin, basis = _target(frame, values, toward)
    unit = np.median(errors)
    if len(values) < (needed := basis.shape[1] + _LEAST_SPARE_ROWS):
        raise ValueError(
            f"Shrinking toward {toward!r} needs at least {needed} rows, not {len(values)}: with "
            "fewer it gains nothing. Use bc.hierarchical_normal with a prior on tau."
        )
    means = Means((values - origin) / unit, (errors / unit) ** 2, basis)
    fit, shrinkage = _shrinkage(means, method, df)
    variance = _morris_variances(means, fit, np.minimum(shrinkage, 1))
    if df is not None:  # Student's t
        variance *= df / (df - 2) if df > 2 else np.inf
    estimate = values - unit * shrinkage * fit.residuals
    tau = np.nan if method == "james-stein-plain" else unit * np.sqrt(fit.between)
    return _table(frame.index, estimate, unit * np.sqrt(variance), shrinkage, tau)


def _shrinkage(means: Means, method: str, df: float | None) -> tuple[Fit, np.ndarray]:
    variances, spare = means.variances, means.spare
    constant = (spare - 2) * (1 if df is None else df / (df + 2))
    if method == "james-stein-plain":
        fit = means.fit(0)
        if fit.squares < 1e-20:
            raise ValueError(
                "The values lie on their target, so the plain rule divides by zero. "
                "Use method='james-stein'."
            )
        return fit, np.full(len(variances), constant / fit.squares)
    if method == "morris":
        fit = means.matching(spare)
        return fit, (spare - 2) / spare * variances * fit.weights
    fit = means.matching(constant) if method == "james-stein" else means.likeliest()
    return fit, np.minimum(variances * fit.weights, 1)  # rounding can pass 1


def _morris_variances(means: Means, fit: Fit, shrinkage: np.ndarray) -> np.ndarray:
    """The plug-in variance, plus terms for the estimated target and the estimated B."""
    relative_weights = fit.weights / fit.weights.mean()
    of_shrinkage = 2 / (means.spare - 2) * shrinkage**2 * relative_weights
    return means.variances * (1 - shrinkage * (1 - fit.leverages)) + of_shrinkage * fit.residuals**2


def _poisson(counts: np.ndarray, index: pd.Index) -> pd.DataFrame:
    """The posterior Ga(x + 1, 1 + rate), at the prior's likeliest rate, 1 / mean."""
    mean = counts.mean()
    kept = mean / (mean + 1)
    sd = np.sqrt(counts + 1) * (kept or np.nan)
    return _table(index, (counts + 1) * kept, sd, np.full(len(counts), 1 - kept), mean)


def _table(
    index: pd.Index, estimate: np.ndarray, sd: np.ndarray, shrinkage: np.ndarray, tau: float
) -> pd.DataFrame:
    table = pd.DataFrame({"estimate": estimate, "sd": sd, "shrinkage": shrinkage}, index.copy())
    table.attrs["tau"] = float(tau)
    return table


def _standard_errors(frame: pd.DataFrame, se: object) -> np.ndarray:
    if se is None:
        raise ValueError(
            "Give se: the column of standard errors, or one number for all. For counts, use "
            "method='poisson'."
        )
    named = is_hashable(se) and not isinstance(se, float) and se in frame.columns
    if isinstance(se, Real) and not named:
        require_positive(se=se)
        return np.full(len(frame), float(se))
    return columns.numbers(frame, se, positive=True)


def _target(
    frame: pd.DataFrame, values: np.ndarray, toward: str | float | Sequence[str]
) -> tuple[float, np.ndarray]:
    """A number to subtract from the values, and the columns to regress the rest on."""
    nothing, constant = np.empty((len(frame), 0)), np.ones((len(frame), 1))
    if isinstance(toward, Real) and not is_bool(toward) and np.isfinite(toward):
        return float(toward), nothing
    if not isinstance(toward, str | list | tuple) or (
        isinstance(toward, str)
        and toward.isidentifier()
        and toward not in ("mean", "zero", *frame.columns)
    ):
        raise ValueError(
            f"toward must be 'mean', 'zero', a finite number or a formula such as '~ x', "
            f"not {toward!r}."
        )
    if toward == "zero":
        return 0.0, nothing
    covariates = design(frame, "1" if toward == "mean" else toward)
    if not covariates.names:
        return (float(np.median(values)), constant) if covariates.has_intercept else (0.0, nothing)
    covariates.refuse_collinear()
    matrix = covariates.matrix - covariates.has_intercept * covariates.matrix.mean(axis=0)
    matrix = matrix / np.abs(matrix).max(axis=0)
    if covariates.has_intercept:
        return float(np.median(values)), np.c_[constant, matrix]
    return 0.0, matrix
