"""Highest posterior density regions."""

import numpy as np
import pandas as pd

from .arguments import require_probability
from .density import density, density_of_steps, smoothed_counts, without_atoms
from .draws import Draws, Trace, What, batches, join_notes
from .support import Support, supports

type Piece = tuple[float, float]

#: A stretch that would hold fewer distinct draws than this is not known to be empty.
_MIN_GAP = 10


def hpd(idata: Trace, what: What, prob: float = 0.95, group: str = "posterior") -> pd.DataFrame:
    """The smallest region that holds a given posterior probability.

    The region is {theta: density >= k}, with k set by ``prob``. It has several pieces only where
    the draws show a valley between modes beyond doubt. For a discrete variable it is the smallest
    set of values with at least that probability, and consecutive integers make one piece.

    Parameters
    ----------
    idata
        A trace from any sampler.
    what
        A variable's name, a list of names, or a function of the posterior dataset.
    prob
        The probability, strictly between 0 and 1.
    group
        The group of the trace, such as ``"predictions"``.

    Returns
    -------
    DataFrame
        One row per piece, indexed as `estimate` is: ``lower``, ``upper``, ``mass`` (the share of
        the draws in the piece, ends included) and ``note``.

    Examples
    --------
    >>> import numpy as np, xarray as xr, bayeschoice as bc
    >>> rng = np.random.default_rng(1)
    >>> x = rng.normal(rng.choice([-5, 5], (4, 10_000)))
    >>> region = bc.hpd(xr.Dataset({"x": (("chain", "draw"), x)}), "x")
    >>> region[["lower", "upper"]].round().to_numpy().tolist()
    [[-7.0, -3.0], [3.0, 7.0]]
    """
    require_probability(prob)
    source = Draws(idata, group)
    quantities = source.select(what)
    notes = (note for quantity in quantities for note in quantity.notes)
    index, rows = [], []
    for batch in batches(quantities):
        for label, found in zip(batch.labels, supports(batch.draws), strict=True):
            note = join_notes(source.warning, next(notes))
            for lower, upper in pieces(found, float(prob)):
                held = found.counts[(found.values >= lower) & (found.values <= upper)].sum()
                index.append(label)
                rows.append((lower, upper, held / found.draws.size, note))
    return pd.DataFrame(rows, index=index, columns=["lower", "upper", "mass", "note"])


def pieces(found: Support, prob: float) -> list[Piece]:
    """The region of one element."""
    needed = prob * found.draws.size * (1 - 1e-12)
    if found.steps is not None:
        return _discrete(found, needed)
    if not found.atoms.any():
        return _continuous(found, needed)
    # An atom has infinite density, so atoms come first.
    atoms, counts = found.values[found.atoms], found.counts[found.atoms]
    if counts.sum() >= needed:
        return [(atom, atom) for atom in atoms[_highest(counts, counts, needed)]]
    spans = _continuous(without_atoms(found), needed - counts.sum())
    apart = [(x, x) for x in atoms if not any(lower <= x <= upper for lower, upper in spans)]
    return sorted(spans + apart)


def _highest(heights: np.ndarray, counts: np.ndarray, needed: float) -> np.ndarray:
    order = np.argsort(-heights, kind="stable")
    chosen = np.zeros(len(heights), bool)
    chosen[order[: np.searchsorted(np.cumsum(counts[order]), needed) + 1]] = True
    return np.flatnonzero(chosen)


def _joined(values: np.ndarray, joins: np.ndarray) -> list[Piece]:
    gaps = np.flatnonzero(~joins).tolist()
    return list(zip(values[[0, *(gap + 1 for gap in gaps)]], values[[*gaps, -1]], strict=True))


def _continuous(found: Support, needed: float) -> list[Piece]:
    if len(found.values) == 1:
        return [(found.values[0], found.values[0])]
    smooth = density(found)
    chosen = _highest(smooth.heights, found.counts, needed)
    values = found.values[chosen]
    if len(smooth.fits) == 1:
        return [(values[0], values[-1])]
    room = np.diff(values) * smooth.heights[chosen].min() * len(found.values)
    return _joined(values, (np.diff(smooth.hill[chosen]) == 0) | (room < _MIN_GAP))


def _discrete(found: Support, needed: float) -> list[Piece]:
    if (smooth := density_of_steps(found)) is None:
        values = found.values[_highest(_without_ripples(found), found.counts, needed)]
        return _joined(values, (np.diff(values) == 1) & found.integer)
    assert found.steps is not None
    expected, _ = smoothed_counts(found, smooth)
    chosen = _highest(expected, found.counts, needed)
    steps = found.steps[chosen]
    hill = np.searchsorted([fit.values[0] for fit in smooth.fits[1:]], steps)
    # A wide variable skips values by chance alone.
    room = (np.diff(steps) - 1) * expected[chosen].min() / smooth.found.counts.mean()
    by_chance = (room < _MIN_GAP) | ((np.diff(hill) == 0) & (expected[chosen].min() < _MIN_GAP))
    return _joined(
        found.values[chosen], (np.diff(steps) == 1) | (by_chance & (np.diff(chosen) == 1))
    )


def _without_ripples(found: Support) -> np.ndarray:
    """The counts, except that chance alone cannot lift a rare integer above its inner neighbour."""
    heights = found.counts.astype(float)
    if found.integer:
        rare = np.flatnonzero(found.counts < 0.01 * found.counts.sum())
        top = found.counts.argmax()
        for outer in rare[np.argsort(np.abs(rare - top))]:
            inner = outer + np.sign(top - outer)
            adjacent = abs(found.values[outer] - found.values[inner]) == 1
            if adjacent and 0 <= np.sqrt(heights[outer]) - np.sqrt(heights[inner]) < 2:
                heights[outer] = heights[inner] * (1 - 1e-9)
    return heights
