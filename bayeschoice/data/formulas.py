"""Turn a formula and a DataFrame into a design matrix, with no row dropped.

formulaic parses and encodes, but sees only columns that `columns` has read and checked. It is
imported on first use, and not at all for ``"~1"``.
"""

import warnings
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from . import columns
from .collinearity import refuse_collinear
from .terms import MARK, MOST_COLUMNS, Reading, columns_used, functions, parse, readings

#: The most cells in a design matrix: 2 GB.
MOST_CELLS = 250_000_000


@dataclass(frozen=True, eq=False)
class Design:
    """The columns that a right-hand side gives, without the intercept.

    Attributes
    ----------
    matrix
        One row per row of the data. A categorical has an indicator for each level but its first.
        A boolean column counts as the numbers 0 and 1.
    names
        The name of each column, such as ``"x"``, ``"g[T.b]"`` or ``"log(x):z"``.
    terms
        The positions of each term's columns.
    has_intercept
        False after ``- 1`` or ``0 +``; the first categorical then keeps all its levels.
    variables
        The columns of the data that the formula reads.
    centres
        The row that stands for the covariates' means and reference levels.
    """

    matrix: NDArray[np.float64]
    names: tuple[str, ...]
    terms: dict[str, tuple[int, ...]]
    has_intercept: bool
    variables: tuple[Hashable, ...]
    centres: NDArray[np.float64]
    _readings: tuple[Reading, ...] = ()
    _spec: Any = None
    _row_by_row: bool = True

    def for_rows(self, frame: pd.DataFrame) -> NDArray[np.float64]:
        """The same columns for new rows. A level that the data did not have is a ValueError."""
        frame = columns.as_frame(frame)
        if not self.names:
            return np.empty((len(frame), 0))
        if not self._row_by_row:
            raise ValueError(
                "The formula uses a summary of a whole column, such as x.mean(), which new rows "
                "would change. Write center(x) or scale(x), or compute that column beforehand."
            )
        _refuse_size(len(self.names), len(frame), self._readings)
        matrix, spec = _encode(self._spec, _clean(frame, self._readings))
        _refuse_infinite(frame, matrix, spec, self._readings)
        return matrix

    def refuse_collinear(self) -> None:
        """Raise a ValueError that names the collinear columns, if there are any."""
        refuse_collinear(self.matrix, self.names, intercept=self.has_intercept)


def design(frame: pd.DataFrame, right_hand_side: str | Sequence[str]) -> Design:
    """Evaluate a formula such as ``"x + C(g)"`` or ``"~ x"``, or a list of columns, on the data.

    Examples
    --------
    >>> frame = pd.DataFrame({"dose": [1, 2, 6], "home site": ["b", "a", "b"]})
    >>> found = design(frame, "dose + `home site`")
    >>> found.names, found.centres
    (('dose', 'home site[T.b]'), array([3., 0.]))
    """
    frame = columns.as_frame(frame)
    if isinstance(right_hand_side, list | tuple):
        right_hand_side = " + ".join(map(_quoted, right_hand_side)) or "1"
    if isinstance(right_hand_side, str):
        if "".join(right_hand_side.split()) in ("1", "~1"):
            return Design(np.empty((len(frame), 0)), (), {}, True, (), np.empty(0))
        if right_hand_side in frame.columns and right_hand_side != ".":
            right_hand_side = _quoted(right_hand_side)
    left, right = parse(right_hand_side, frame)
    if left is not None:
        raise ValueError(
            f"Expected a right-hand side only, such as '~ x + z', not {right_hand_side!r}. "
            "Remove what stands before the '~'."
        )
    return _evaluate(frame, right)


def _quoted(name: Hashable) -> str:
    """A column's name as a term. It may come from a file's header, so it must not become code."""
    if "`" in str(name) or "\\" in str(name):
        raise ValueError(
            f"The name {name!r} has a back-quote or a backslash, which a formula cannot quote. "
            "Rename the column."
        )
    return f"`{name}`"


def response_and_design(frame: pd.DataFrame, formula: str) -> tuple[Design, Design]:
    """Evaluate both sides of ``"y ~ x"``. The first result has one column, of numbers."""
    frame = columns.as_frame(frame)
    left, right = parse(formula, frame)
    if left is None or len(left) != 1:
        raise ValueError(
            f"The formula needs one response before the '~', as in 'y ~ x + z', not {formula!r}."
        )
    response = _evaluate(frame, left, numeric=True)
    if len(response.names) != 1:
        raise ValueError(f"The response must be one column of numbers, not {str(left)!r}.")
    covariates = _evaluate(frame, right)
    if response.names[0] in covariates.terms:
        raise ValueError(f"{response.names[0]!r} is on both sides of the formula. Remove one.")
    return response, covariates


def _evaluate(frame: pd.DataFrame, formula: Any, *, numeric: bool = False) -> Design:
    read = readings(frame, formula, numeric=numeric)
    levels = {each.name: len(each.levels) for each in read if each.levels is not None}
    width = sum(
        np.prod([levels.get(name, 1) for name in columns_used(term.factors)], dtype=float)
        for term in formula
    )
    _refuse_size(width, len(frame), read)
    clean = _clean(frame, read)
    matrix, spec = _encode(formula, clean)
    _refuse_infinite(frame, matrix, spec, read)

    names: list[str] = []
    terms = {}
    centres = matrix.mean(axis=0)
    for part in _covariate_parts(spec):
        held = list(range(len(names), len(names) + len(part.columns)))
        terms[":".join(factor.expr for factor in part.term.factors).replace(MARK, "")] = tuple(held)
        names += [name.replace(MARK, "") for name in part.columns]
        if not held:
            raise ValueError(
                f"The term {str(part.term)!r} has only one level in these data, or repeats "
                "another term. Remove it from the formula."
            )
        if any(spec.encoder_state[f.expr][0].value == "categorical" for f in part.term.factors):
            # In x:g without x, the reference level has a column of its own.
            coded = all(any(f.reduced for f in each.factors) for each in part.scoped_terms)
            centres[held] = 0 if coded else _at_first_levels(spec, clean, read)[held]
    if len(set(names)) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise ValueError(f"Two columns of the design are called {twice!r}. Rename one of them.")
    return Design(
        matrix,
        tuple(names),
        terms,
        any(term.degree == 0 for term in formula),
        tuple(each.column for each in read),
        centres,
        read,
        spec,
        _is_row_by_row(spec, clean, matrix),
    )


def _covariate_parts(spec: Any) -> list[Any]:
    return [part for part in spec.structure if part.term.degree > 0]


def _clean(frame: pd.DataFrame, read: Sequence[Reading]) -> pd.DataFrame:
    values = {each.name: each.values(frame) for each in read}
    return pd.DataFrame(values, index=pd.RangeIndex(len(frame)), copy=False)


def _encode(formula: Any, clean: pd.DataFrame) -> tuple[NDArray[np.float64], Any]:
    """The matrix without its intercept, and what formulaic needs to build it for other rows."""
    from formulaic import ModelSpec
    from formulaic.errors import DataMismatchWarning, FormulaicError

    spec = ModelSpec.from_spec(formula, output="numpy", na_action="ignore")
    try:
        with np.errstate(all="ignore"), warnings.catch_warnings():
            warnings.simplefilter("error", DataMismatchWarning)
            encoded = spec.get_model_matrix(clean, context=functions())
        matrix = np.asarray(encoded, dtype=np.float64)
    except DataMismatchWarning as warning:
        found = str(warning).partition(". They are")[0]
        raise ValueError(f"{found}. Correct those rows, or the levels in the formula.") from None
    except (FormulaicError, TypeError, ValueError) as error:
        raise ValueError(f"Cannot evaluate the formula {str(spec.formula)!r}: {error}") from None
    spec = encoded.model_spec
    kept = [part.term.degree > 0 for part in spec.structure for _ in part.columns]
    return np.compress(kept, matrix, axis=1), spec


def _at_first_levels(spec: Any, clean: pd.DataFrame, read: Sequence[Reading]) -> NDArray:
    first = {
        each.name: pd.Categorical.from_codes(np.zeros(len(clean), int), each.levels)
        for each in read
        if each.levels is not None and not each.numeric
    }
    return _encode(spec, pd.DataFrame({**clean, **first}))[0].mean(axis=0)


def _is_row_by_row(spec: Any, clean: pd.DataFrame, matrix: NDArray) -> bool:
    """Whether a row alone gets the columns that it had among the others."""
    if all(factor.eval_method.value != "python" for factor in spec.factors):
        return True
    ends = (0, len(clean) - 1)
    try:
        alone = np.vstack([_encode(spec, clean.iloc[[row]])[0] for row in ends])
    except ValueError:
        return False
    return bool(np.all(abs(alone - matrix[ends, :]) <= 1e-8 * abs(matrix).max(axis=0)))


def _refuse_size(width: float, rows: int, read: Sequence[Reading]) -> None:
    if width <= MOST_COLUMNS and width * rows <= MOST_CELLS:
        return
    levels = {each.name: len(each.levels) for each in read if each.levels is not None}
    remedy = "Use fewer terms."
    if levels:
        name = max(levels, key=levels.__getitem__)
        remedy = (
            f"{name!r} is read as a categorical with {levels[name]:,} levels: leave it out if it "
            "identifies the rows, merge levels, or make it the group of a hierarchical model."
        )
    raise ValueError(
        f"The formula gives about {width:,.0f} columns of {rows:,} rows; the limits are "
        f"{MOST_COLUMNS:,} columns and {MOST_CELLS:,} cells. {remedy}"
    )


def _refuse_infinite(
    frame: pd.DataFrame, matrix: NDArray, spec: Any, read: Sequence[Reading]
) -> None:
    finite = np.isfinite(matrix)
    if finite.all():
        return
    position = int(finite.all(axis=0).argmin())
    term = [part.term for part in _covariate_parts(spec) for _ in part.columns][position]
    used = columns_used(term.factors)
    problem = f"gives {term} no finite value"
    for each in read:
        if each.name in used and each.numeric:
            remedy = "Correct the value, drop the row or change the formula"
            columns.refuse_rows(frame, each.column, ~finite[:, position], problem, remedy)
    raise ValueError(f"The formula {problem}. Change that term.")
