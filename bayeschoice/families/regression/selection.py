"""``select_variables``: average over the subsets of a regression's terms."""

import math
import warnings
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Real

import numpy as np
import pandas as pd
import xarray as xr
from scipy.linalg import solve_triangular
from scipy.special import betaln

from bayeschoice.data import columns
from bayeschoice.families.regression import enumeration, gibbs
from bayeschoice.families.regression.averaging import CHAINS, DRAWS, Averaged
from bayeschoice.families.regression.shrinkage import HyperG, shrinkage_of
from bayeschoice.families.regression.subsets import Found, Problem
from bayeschoice.families.regression.sweeps import MOST_COLUMNS
from bayeschoice.families.regression.table import Table
from bayeschoice.least_squares import is_rounding
from bayeschoice.records import Record
from bayeschoice.trace import WARNING, SamplingWarning, Tails, record_tails

MOST_MODELS_LISTED = 2**15
_METHODS = ("auto", "enumeration", "gibbs")
#: The sampler works on squares, so it needs each column to keep this share of its length.
_SAMPLER_COLLINEAR = 1e-5


@dataclass(frozen=True, repr=False, eq=False)
class Selection(Record):
    """The posterior over the subsets of a formula's terms.

    Attributes
    ----------
    inclusion, error
        Each term's posterior probability, and its Monte Carlo error (0 by enumeration).
    models
        The most probable models, at most 32,768, best first: their ``terms``, ``size``,
        ``log_bayes_factor`` against the model with none, and ``probability``.
    coefficients
        The ``mean`` and ``sd`` of each column's coefficient, averaged over the models, in which
        it is zero when its term is out.
    """

    method: str
    note: str
    inclusion: pd.Series
    coefficients: pd.DataFrame
    models: pd.DataFrame
    error: pd.Series = field(repr=False)
    _averaged: Averaged = field(repr=False)

    @cached_property
    def trace(self) -> xr.DataTree:
        """Model-averaged draws of ``intercept``, ``beta`` and ``sigma``, for ``bc.estimate``."""
        return self._tree("posterior", self._averaged.draws())

    def predict(
        self, data: pd.DataFrame | None = None, random_seed: int | np.random.Generator | None = None
    ) -> xr.DataTree:
        """Model-averaged draws of the response at new rows, in the group ``predictions``."""
        table, posterior = self._averaged.table, self.trace["posterior"].to_dataset()
        rows = None if data is None else columns.as_frame(data)
        drawn = table.predictions(posterior, rows, np.random.default_rng(random_seed))
        name = table.response.replace("/", "_")
        name += "_observed" * (name in drawn.dims)
        record_tails(drawn, Tails(table.freedom, 0, 0))
        drawn.attrs |= {"column": table.response, "record_of": name}
        drawn = drawn.assign_coords(chain=posterior["chain"], draw=posterior["draw"])
        return self._tree("predictions", drawn.to_dataset(name=name))

    def predicted_mean(self, data: pd.DataFrame) -> pd.DataFrame:
        """The ``mean`` and ``sd`` of a new response at each row, without drawing any."""
        return self._averaged.predictive(columns.as_frame(data))

    def _tree(self, group: str, draws: xr.Dataset) -> xr.DataTree:
        draws.attrs = {"method": self.method} | ({WARNING: self.note} if self.note else {})
        return xr.DataTree.from_dict({group: draws})


def select_variables(
    data: pd.DataFrame,
    formula: str,
    g: float | str | None = None,
    model_prior: str | float = "uniform",
    *,
    method: str = "auto",
    random_seed: int | np.random.Generator | None = None,
) -> Selection:
    """Weigh every subset of a regression's terms, each under the priors of `linear_regression`.

    A model with k columns has the Bayes factor
    ``(1 + g)^((n - 1 - k) / 2) (1 + g (1 - R^2))^(-(n - 1) / 2)`` against the intercept alone.
    A categorical term enters or leaves as a whole.

    Parameters
    ----------
    data, formula, g
        As for `linear_regression`.
    model_prior
        "uniform" over the models; "beta-binomial", which is uniform over their numbers of terms;
        or each term's prior probability.
    method
        "auto" is "enumeration", which is exact, up to 25 terms, and "gibbs" beyond.
    random_seed
        For the sampler, and for the draws of ``trace``.

    Examples
    --------
    >>> import bayeschoice as bc
    >>> found = bc.select_variables(bc.datasets.load("uscrime"), "y ~ Ed + Ineq + Po1 + LF")
    >>> found.models["terms"].iloc[0]
    'Ed + Ineq + Po1'
    """
    if method not in _METHODS:
        raise ValueError(f"Unknown method {method!r}. {columns.choices(method, _METHODS)}")
    table = Table.of(data, formula)
    terms = table.design.terms
    if not terms:
        raise ValueError(f"The formula {formula!r} has no terms to choose among.")
    if table.freedom < max(len(table.means) + 1, 3):
        raise ValueError(
            f"{table.rows} rows are too few for {len(table.means)} columns: the full model must "
            "leave a residual, and a variance needs four rows. Use fewer terms, or add rows."
        )
    table.design.refuse_collinear()
    shrinkage = shrinkage_of(g, table.rows)
    if isinstance(shrinkage, HyperG) and is_rounding(table.triangle[-1, -1] ** 2, table.values):
        raise ValueError(
            f"The terms fit {table.response!r} exactly, so the posterior of g is improper. Remove "
            "the term that was computed from the response, or give g a value."
        )
    # Wide terms come first, where the tree of subsets has few nodes.
    names = sorted(terms, key=lambda name: -len(terms[name]))
    order = np.array([position for name in names for position in terms[name]])
    lengths = np.linalg.norm(table.triangle, axis=0)
    triangle = np.linalg.qr((table.triangle / lengths)[:, [*order, -1]], mode="r")
    triangle[-1, -1] = max(abs(triangle[-1, -1]), 1e-100)
    widths = np.array([len(terms[name]) for name in names])
    problem = Problem(
        triangle, widths, table.freedom, shrinkage, _log_prior(model_prior, len(names))
    )
    rng = np.random.default_rng(random_seed)
    method, found = _search(problem, method, rng, [table.design.names[i] for i in order])
    if found.note:
        warnings.warn(f"The chains disagree: {found.note}.", SamplingWarning, stacklevel=2)

    units = (lengths[-1] / lengths[:-1])[order]
    averaged = Averaged(table, problem, found, order, units, lengths[-1], int(rng.integers(2**62)))
    listed = [names.index(name) for name in terms]
    index = pd.Index(list(terms), name="term")
    return Selection(
        method=method,
        note=found.note,
        inclusion=pd.Series(found.inclusion[listed], index, name="inclusion"),
        coefficients=averaged.coefficients(),
        models=_models(found, listed, list(terms)),
        error=pd.Series(found.error[listed], index, name="error"),
        _averaged=averaged,
    )


def _search(
    problem: Problem, method: str, rng: np.random.Generator, names: list[str]
) -> tuple[str, Found]:
    sizes = MOST_MODELS_LISTED, CHAINS * DRAWS, rng
    if method != "gibbs" and enumeration.is_affordable(problem.widths):
        return "enumeration", enumeration.Enumeration(problem, *sizes).run()
    if method == "enumeration":
        raise ValueError(
            f"Enumeration takes at most {enumeration.MOST_TERMS} terms, and fewer if they have "
            "many levels: use method='auto'."
        )
    if len(names) > MOST_COLUMNS:
        raise ValueError(
            f"{len(names):,} columns are over the sampler's limit of {MOST_COLUMNS}. "
            "Use fewer terms."
        )
    inverse = solve_triangular(problem.triangle[:-1, :-1], np.eye(len(names)))
    if (close := np.flatnonzero(np.linalg.norm(inverse, axis=1) > 1 / _SAMPLER_COLLINEAR)).size:
        raise ValueError(
            f"The columns {', '.join(repr(names[i]) for i in close[:10])} are too nearly collinear "
            "for the sampler. Remove one, or centre variables before taking powers of them."
        )
    return "gibbs", gibbs.search(problem, *sizes)


def _log_prior(choice: str | float, terms: int) -> np.ndarray:
    sizes = np.arange(terms + 1)
    if isinstance(choice, Real) and 0 < choice < 1:
        return sizes * math.log(choice / (1 - choice))
    if isinstance(choice, str) and choice == "uniform":
        return np.zeros(terms + 1)
    if isinstance(choice, str) and choice in ("beta-binomial", "beta_binomial"):
        return betaln(sizes + 1, terms - sizes + 1)
    raise ValueError(
        "model_prior must be 'uniform', 'beta-binomial' or a probability strictly between 0 and 1, "
        f"not {choice!r}."
    )


def _models(found: Found, listed: list[int], names: list[str]) -> pd.DataFrame:
    known = not np.isnan(found.probabilities).any()
    order = np.lexsort([-found.log_bayes_factors, -found.probabilities]) if known else slice(None)
    included = found.best[order][:, listed]
    # Eight terms at a time, each model's text is looked up rather than joined.
    pieces = []
    for i, codes in enumerate(np.packbits(included, axis=1, bitorder="little").T):
        texts = [""]
        for name in names[8 * i : 8 * i + 8]:
            texts += [f"{text} + {name}" for text in texts]
        pieces.append(np.array(texts, object)[codes].tolist())
    return pd.DataFrame(
        {
            "terms": ["".join(parts)[3:] or "1" for parts in zip(*pieces, strict=True)],
            "size": included.sum(axis=1),
            "log_bayes_factor": found.log_bayes_factors[order],
            "probability": found.probabilities[order],
        }
    )
