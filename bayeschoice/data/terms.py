"""Parse a formula, and decide how to read each column that it names. Serves `formulas`."""

import ast
import keyword
import re
import unicodedata
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from functools import cache, wraps
from typing import Any

import numpy as np
import pandas as pd

from . import columns

#: The most columns that a formula may give.
MOST_COLUMNS = 2_000
# The most products that the parser may form before it drops the repeated ones.
_MOST_PRODUCTS = 50_000
#: formulaic takes a column called 1 for the intercept, so it sees that name with this unseen mark.
MARK = "\N{WORD JOINER}"
_LIKE_A_NUMBER = r"\s*[+-]?[.,]?\d[\d.,' ]*(?:[eE][+-]?\d+)?\s*"


def _categorical(values: Any, *args: Any, **options: Any) -> Any:
    """formulaic's ``C``, with a limit on the levels of a computed argument."""
    from formulaic.transforms import C

    distinct = pd.Series(values).nunique(dropna=False)
    if distinct > MOST_COLUMNS:
        raise ValueError(f"{distinct:,} levels are more than the limit of {MOST_COLUMNS:,}")
    if pd.isna(values).any():
        raise ValueError("the argument of C() is not a number in some rows")
    return C(values, *args, **options)


def _bounded(basis: Callable[..., Any]) -> Callable[..., Any]:
    """A polynomial or spline basis that refuses too many columns before it makes them."""

    @wraps(basis)
    def checked(values: Any, *args: Any, **options: Any) -> Any:
        for size in (*args[:1], options.get("df"), options.get("degree")):
            if isinstance(size, int) and size > MOST_COLUMNS:
                raise ValueError(f"{size:,} columns are more than the limit of {MOST_COLUMNS:,}")
        return basis(values, *args, **options)

    return checked


@cache
def functions() -> dict[str, Any]:
    """What a formula may call."""
    from formulaic.transforms import TRANSFORMS

    theirs = {k: v for k, v in TRANSFORMS.items() if k not in ("Q", "lag", "hashed")}
    bases = {name: _bounded(theirs[name]) for name in ("bs", "cc", "cr", "cs", "poly")}
    return theirs | bases | {"abs": np.abs, "sqrt": np.sqrt, "log1p": np.log1p, "C": _categorical}


@dataclass(frozen=True, eq=False)
class Reading:
    """How a column enters a formula: as numbers, as ``levels``, or both (``x + C(x)``)."""

    name: str
    column: Hashable
    numeric: bool
    levels: pd.Index | None

    def values(self, frame: pd.DataFrame) -> Any:
        """The checked column of ``frame``, which may hold new rows."""
        if self.levels is not None:
            codes, labels = columns.groups(frame, self.column)
            known = self.levels.astype(object).get_indexer(labels.astype(object))[codes]
            if (known < 0).any():
                remedy = columns.choices(labels[codes[known.argmin()]], self.levels.tolist())
                problem = "is a level that the fitted data do not have"
                columns.refuse_rows(frame, self.column, known < 0, problem, remedy.rstrip("?"))
            if not self.numeric:
                return pd.Categorical.from_codes(known, self.levels)
        return columns.numbers(frame, self.column)


def parse(text: object, frame: pd.DataFrame) -> tuple[Any, Any]:
    """The left side (None if there is none) and the right side of a formula."""
    from formulaic import Formula, SimpleFormula
    from formulaic.errors import FormulaicError
    from formulaic.parser import DefaultFormulaParser

    if not isinstance(text, str) or not text.strip("~ "):
        raise ValueError(f"A formula is text, such as 'y ~ x + z' or '~ x + z', not {text!r}.")
    available = [_marked(name) for name in frame.columns]
    text = text.replace("`1`", f"`{_marked(1)}`")
    try:
        _refuse_keywords(text)
        tree = DefaultFormulaParser().get_ast(text)
        if _products(tree, len(available)) > _MOST_PRODUCTS:
            raise ValueError(
                f"The formula expands to more than {_MOST_PRODUCTS:,} products of terms. "
                "Use fewer interactions, or of a lower order."
            )
        if hasattr(tree, "args") and tree.operator.symbol == "~" and len(tree.args) == 2:
            response = columns_used(f for term in tree.args[0].to_terms() for f in term.factors)
            available = [name for name in available if name not in response]
        formula = Formula(text, _context={"__formulaic_variables_available__": available})
    except (FormulaicError, SyntaxError) as error:
        raise ValueError(
            f"Cannot read the formula {text!r}: {str(error).splitlines()[0].rstrip('.')}. Join "
            "terms with +, and put a name with spaces or symbols in back-quotes: `body mass`."
        ) from None
    if isinstance(formula, SimpleFormula):
        return None, formula
    left, right = getattr(formula, "lhs", None), getattr(formula, "rhs", None)
    if not isinstance(left, SimpleFormula) or not isinstance(right, SimpleFormula):
        raise ValueError(f"The formula {text!r} has several parts. Remove the '|'.")
    return left, right


def _marked(name: Hashable) -> str:
    return str(name) + MARK * (str(name) == "1")


def _refuse_keywords(text: str) -> None:
    """Inside a call formulaic takes a word of Python's for what it is, even in back-quotes."""
    from formulaic.parser.algos.tokenize import tokenize

    for code in (str(token) for token in tokenize(text) if token.kind is token.Kind.PYTHON):
        for name in keyword.kwlist:
            if f"`{name}`" in code or re.search(rf"\w[(]\s*{name}\s*[,)]", code):
                raise ValueError(
                    f"{name!r} is a Python keyword, so {code} cannot use it as a column, even in "
                    f"back-quotes. Rename it: data.rename(columns={{{name!r}: '{name}_'}})."
                )


def _products(node: Any, available: int) -> float:
    """An upper bound on the number of terms, found without forming them.

    A power of one term is refused on the way, since formulaic would silently drop the exponent.
    """
    total = 0.0
    while hasattr(node, "args") and node.operator.symbol in ("+", "-", "~"):
        node, *others = node.args  # a long sum leans to the left
        total += sum(_products(other, available) for other in others)
    if not hasattr(node, "args"):
        return total + 1
    if not node.args:
        return total + available
    first, last = (_products(node.args[side], available) for side in (0, -1))
    power = getattr(node.args[-1], "token", "")
    if node.operator.symbol in ("**", "^") and power.isdigit():
        if hasattr(base := node.args[0], "token") and int(power) > 1:
            name = base.token if base.token.isidentifier() or "(" in base.token else f"`{base}`"
            raise ValueError(
                f"In a formula, {node.operator.symbol} crosses terms, so it leaves {name} as it "
                f"is. For a power, write I({name}**{power})."
            )
        return total + min(first, _MOST_PRODUCTS) ** min(int(power), 20)
    return total + first * last + (first + last if node.operator.symbol != ":" else 0)


def columns_used(factors: Iterable[Any]) -> dict[str, set[str]]:
    """Each name in the factors, with its roles: "bare", or those that `_role` gives."""
    from formulaic.utils.code import sanitize_variable_names

    roles: dict[str, set[str]] = {}
    for factor in factors:
        if factor.eval_method.value == "lookup":
            roles.setdefault(factor.expr, set()).add("bare")
        elif factor.eval_method.value == "python":
            aliases: dict[str, str] = {}
            # Without a prefix, the stand-in for `a b` would hide a column called a_b.
            code = sanitize_variable_names(factor.expr, {}, aliases, template="_quoted_{}")
            try:
                tree = ast.parse(code, mode="eval")
            except SyntaxError:  # formulaic has put one name back inside the other
                raise ValueError(
                    f"In {factor.expr}, one back-quoted name begins with another, which garbles "
                    "it. Rename one of the columns, or compute this term beforehand."
                ) from None
            for parent in ast.walk(tree):
                for child in ast.iter_child_nodes(parent):
                    if isinstance(child, ast.Name):
                        name = aliases.get(child.id, child.id)
                        roles.setdefault(name, set()).add(_role(child, parent))
    return roles


def _role(name: ast.Name, parent: ast.AST) -> str:
    if isinstance(parent, ast.Call):
        if parent.func is name:
            return "function"
        if ast.unparse(parent.func) == "C":
            return "levels" if parent.args[:1] == [name] else "function"
    if isinstance(parent, ast.Attribute) and name.id in ("np", "contr"):
        return "function"
    if isinstance(parent, ast.Compare) and any(
        isinstance(getattr(node, "value", None), str) for node in ast.walk(parent)
    ):
        return "compared"
    return "number"


def readings(frame: pd.DataFrame, formula: Any, *, numeric: bool) -> tuple[Reading, ...]:
    """How to read each column of the formula. With ``numeric``, a bare name means numbers."""
    # Inside a call, Python reads a name in its normal form: the micro sign becomes a Greek mu.
    by_text = {unicodedata.normalize("NFKC", _marked(name)): name for name in frame.columns}
    found = []
    for name, roles in columns_used(f for term in formula for f in term.factors).items():
        if "function" in roles:
            if name not in functions():
                choices = columns.choices(name, sorted(functions()))
                raise ValueError(f"A formula has no function {name!r}. {choices}")
            if len(roles) > 1:
                raise ValueError(
                    f"The formula uses {name!r} as a function and as a column. Rename the column."
                )
            continue
        column = name if name in frame.columns else by_text.get(name, name)
        as_levels = bool(roles & {"levels", "compared"})
        as_numbers = "number" in roles
        if "bare" in roles:
            labels = not numeric and holds_labels(frame, column, as_levels)
            as_levels, as_numbers = as_levels or labels, as_numbers or not labels
        levels = columns.groups(frame, column)[1] if as_levels else None
        found.append(Reading(name, column, as_numbers, levels))
    return tuple(found)


def holds_labels(frame: pd.DataFrame, name: Hashable, declared: bool) -> bool:
    """Text is a categorical, unless most of it looks like numbers that were badly read."""
    series = columns.column(frame, name)
    if isinstance(series.dtype, pd.CategoricalDtype):
        return True
    if series.dtype.kind in "biufc":
        return False
    if series.dtype.kind not in "mM":
        labels = columns.groups(frame, name)[1]
        if labels.dtype != object:
            return False
        if declared or labels.str.fullmatch(_LIKE_A_NUMBER).mean() < 0.5:
            return True
    try:
        columns.numbers(frame, name)
    except ValueError as error:
        raise ValueError(f"{error} If the values are labels, write C({name}).") from None
    return False
