"""The James-Stein rule, its exact risk, and Stein's unbiased estimate of any rule's risk."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import chdtr, chdtrc

from ..data.columns import whole_number
from ..decisions.arguments import require_positive
from ..decisions.losses import Quadratic, Squared, as_loss
from .integration import expectation
from .laws import Lattice
from .rules import Rule

MOST_DIMENSIONS = 20_000
#: The step of the central differences, in standard deviations.
_STEP = 1e-5
_BATCH_VALUES = 2**17


def james_stein(x: ArrayLike, constant: float | None = None, positive: bool = True) -> np.ndarray:
    """The rule (1 - c / |x|^2) x for x ~ N(theta, I), over the last axis.

    For data in a DataFrame, with standard errors and another target, see `shrink`.

    Parameters
    ----------
    constant
        c; by default p - 2, for p >= 3 dimensions. The rule beats x for 0 < c < 2 (p - 2).
    positive
        Cut a negative factor to zero, which lowers the risk everywhere.

    Examples
    --------
    >>> import bayeschoice as bc
    >>> bc.risk.james_stein([2, 0, 0]).tolist()
    [1.5, 0.0, 0.0]
    """
    x = np.atleast_1d(np.asarray(x, float))
    with np.errstate(divide="ignore"):
        factor = 1 - _constant(x.shape[-1], constant) / np.einsum("...i,...i", x, x)
    return (np.maximum(factor, 0) if positive else factor)[..., None] * x


def james_stein_risk(
    p: int, squared_norm: ArrayLike, constant: float | None = None, positive: bool = True
) -> np.ndarray | float:
    """The exact risk of `james_stein` under squared loss, at each |theta|^2. That of x is p.

    It is the mean of the rule's `sure`, a function of |x|^2, which is chi-squared on p + 2K degrees
    of freedom for K ~ Poisson(|theta|^2 / 2).

    Examples
    --------
    >>> import bayeschoice as bc
    >>> bc.risk.james_stein_risk(10, [0, 25]).round(4).tolist()
    [1.2577, 7.9626]
    """
    from scipy.stats import poisson

    p = whole_number(p, "p", least=3)
    c, norms = _constant(p, constant), np.asarray(squared_norm, float)
    if not ((norms >= 0) & (norms <= 1e10)).all():
        raise ValueError("squared_norm is |theta|^2, and must lie between 0 and 1e10.")
    cut = c if positive else 0

    def given(k: np.ndarray) -> np.ndarray:
        df = p + 2.0 * k[:, None]
        shrunk = p * chdtrc(df, cut) + c * (c - 2 * (p - 2)) * chdtrc(df - 2, cut) / (df - 2)
        return shrunk + df * chdtr(df + 2, cut) - p * chdtr(df, cut)

    laws = (Lattice(poisson(mean).pmf, np.round(mean), 0, np.inf) for mean in norms.ravel() / 2)
    return np.reshape([expectation(given, law).value for law in laws], norms.shape)[()]


def _constant(p: int, constant: float | None) -> float:
    if constant is not None:
        require_positive(constant=constant)
        return constant
    if p < 3:
        raise ValueError(f"The James-Stein rule needs at least 3 dimensions, not {p}.")
    return p - 2


def sure(
    rule: Callable[[np.ndarray], ArrayLike],
    x: ArrayLike,
    covariance: ArrayLike = 1.0,
    loss: str | Squared | Quadratic = "squared",
) -> np.ndarray | float:
    """Stein's unbiased estimate of a rule's risk, from the data x ~ N(theta, S) alone.

    With g(x) = rule(x) - x and the loss matrix Q it is tr(QS) + g'Qg + 2 tr(SQ dg/dx). The
    derivative is taken by central differences. The rule must be continuous: for hard thresholding,
    say, the formula misses the jumps and is too low.

    Parameters
    ----------
    rule
        A function of many data sets along the first axis, as in `curve`.
    x
        One data set of p numbers, or several along leading axes.
    covariance
        S: one variance, p variances or a matrix.
    loss
        ``"squared"``, or ``bc.losses.Quadratic(Q)``.

    Examples
    --------
    >>> import bayeschoice as bc
    >>> print(bc.risk.sure(bc.risk.james_stein, [1, -2, 3, 0.5, -1.5]).round(4))
    4.4545
    """
    data = np.atleast_1d(np.asarray(x, float))
    p = data.shape[-1]
    if not data.size or not np.isfinite(data).all():
        raise ValueError("x must hold finite numbers, with none missing.")
    if p > MOST_DIMENSIONS:
        raise ValueError(
            f"x has {p:,} elements, over the limit of {MOST_DIMENSIONS:,}. If the rule treats "
            "blocks of them separately, add up the blocks' estimates."
        )
    checked, rows = Rule("rule", rule), data.reshape(-1, p)
    variances, weights = _covariance(covariance, p), _loss_matrix(loss, p)
    diagonal = variances if variances.ndim == 1 else variances.diagonal()
    if weights is None:
        product = variances
    else:
        product = variances[:, None] * weights if variances.ndim == 1 else variances @ weights
    moves = checked(rows, (p,)) - rows
    total = np.vecdot(moves if weights is None else moves @ weights, moves)
    # tr(QS) + 2 tr(SQ dg/dx) = 2 tr(SQ drule/dx) - tr(QS)
    total -= product.sum() if product.ndim == 1 else product.trace()
    block = max(1, _BATCH_VALUES // p)
    for start in range(0, rows.size, block):
        row, element = np.divmod(np.arange(start, min(start + block, rows.size)), p)
        slopes, each = _slopes(checked, rows[row], element, diagonal), np.arange(len(row))
        if product.ndim == 1:
            terms = product[element] * slopes[each, element]
        else:
            terms = np.vecdot(product[element], slopes)
        np.add.at(total, row, 2 * terms)
    return total.reshape(data.shape[:-1])[()]


def _slopes(rule: Rule, x: np.ndarray, element: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """The derivative of the rule at each row of x, along that row's element."""
    at, sd = (np.arange(len(x)), element), np.sqrt(variances[element])
    # Far from zero, rounding calls for a longer step.
    step = _STEP * sd * np.cbrt(np.maximum(1, np.abs(x[at]) / sd))
    above, below = x.copy(), x.copy()
    above[at] += step
    below[at] -= step
    return (rule(above, x.shape[1:]) - rule(below, x.shape[1:])) / (above[at] - below[at])[:, None]


def _covariance(covariance: ArrayLike, p: int) -> np.ndarray:
    given = np.asarray(covariance, float)
    if given.shape not in ((), (p,), (p, p)) or not np.isfinite(given).all():
        raise ValueError(
            f"covariance must be a finite variance, {p} variances or a {p} by {p} matrix; "
            f"its shape is {given.shape}."
        )
    if given.ndim == 2 and not np.allclose(given, given.T, atol=1e-9 * np.abs(given).max()):
        raise ValueError("covariance must be symmetric.")
    if (np.linalg.eigvalsh(given) if given.ndim == 2 else given).min() <= 0:
        raise ValueError("covariance must be positive definite.")
    return given if given.ndim == 2 else np.broadcast_to(given, p)


def _loss_matrix(loss: str | Squared | Quadratic, p: int) -> np.ndarray | None:
    chosen = as_loss(loss)
    if chosen == Squared():
        return None
    if not isinstance(chosen, Quadratic) or len(chosen.matrix) != p:
        raise ValueError(
            f"Stein's estimate needs loss='squared', or a Quadratic with a {p} by {p} matrix."
        )
    return chosen.matrix
