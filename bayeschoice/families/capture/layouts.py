"""Turn the other layouts of capture data into tables of histories."""

from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd

from bayeschoice.data import columns
from bayeschoice.data.coordinates import storable
from bayeschoice.data.histories import MOST_OCCASIONS, code_of
from bayeschoice.data.mark import read_mark

__all__ = ["from_m_array", "from_records", "read_mark", "two_samples"]

#: In a frame's ``attrs``: its rows are releases, and no longer tell when an animal was marked.
RELEASES = "rows_are_releases"


def two_samples(marked: int, caught: int, recaptured: int) -> pd.DataFrame:
    """The ``history`` and ``count`` of a study with two catches.

    Parameters
    ----------
    marked, caught
        The sizes of the first catch and of the second.
    recaptured
        How many of the second catch bore a mark.

    Examples
    --------
    >>> two_samples(22, 60, 11)
      history  count
    0      11     11
    1      10     11
    2      01     49
    """
    marked = columns.whole_number(marked, "marked", least=1)
    caught = columns.whole_number(caught, "caught", least=1)
    both = columns.whole_number(recaptured, "recaptured", least=0, most=min(marked, caught))
    return pd.DataFrame(
        {"history": ["11", "10", "01"], "count": [both, marked - both, caught - both]}
    )


def from_records(
    data: pd.DataFrame,
    animal: Hashable,
    occasion: Hashable,
    site: Hashable | None = None,
    *,
    occasions: Sequence[Hashable] | None = None,
    keep: Sequence[Hashable] = (),
) -> pd.DataFrame:
    """A ``history`` for each animal, from a table with a row for each capture.

    Parameters
    ----------
    data, animal, occasion, site
        The table and its columns. Repeated captures at one occasion and site count once.
    occasions
        All occasions in order. Needed if some have no capture, or if they do not sort by time.
    keep
        Columns to carry over, such as sex. Each must be constant for an animal.

    Examples
    --------
    >>> log = pd.DataFrame({"ring": ["a", "a", "b"], "year": [2001, 2003, 2002]})
    >>> from_records(log, "ring", "year")["history"].to_dict()
    {'a': '101', 'b': '010'}
    """
    frame = columns.as_frame(data)
    who, animals = columns.groups(frame, animal)
    when, labels = _occasion_positions(frame, occasion, occasions)
    where, codes = np.zeros(len(frame), np.intp), ["1"]
    if site is not None:
        where, sites = columns.groups(frame, site)
        codes = [code_of(label) for label in sites]
        unfit = np.array([code in ("", "0", ".") for code in codes])[where]
        columns.refuse_rows(frame, site, unfit, "cannot name a site", "Use letters, or 1, 2, ...")
    table = np.zeros((len(animals), len(labels)), np.intp)
    table[who, when] = where + 1
    problem = "is one of two sites for the same animal and occasion"
    columns.refuse_rows(frame, site, table[who, when] != where + 1, problem, "Keep one of them")
    index = animals.rename(animal)
    result = pd.DataFrame({"history": _texts(table, codes)}, index=index)
    firsts = np.unique(who, return_index=True)[1]
    for name in [keep] if isinstance(keep, str) else keep:
        values = columns.column(frame, name)
        kinds = pd.factorize(values)[0]
        problem = "differs from this animal's first record"
        columns.refuse_rows(frame, name, kinds != kinds[firsts][who], problem, "Give it one value")
        result.insert(result.shape[1], name, values.iloc[firsts].set_axis(index))
    result.attrs["occasions"] = labels.tolist()
    return result


def _occasion_positions(
    frame: pd.DataFrame, name: Hashable, occasions: Sequence[Hashable] | None
) -> tuple[np.ndarray, pd.Index]:
    when, labels = columns.groups(frame, name)
    series = columns.column(frame, name)
    if occasions is None and isinstance(series.dtype, pd.CategoricalDtype):
        occasions = series.cat.categories
    if occasions is not None:
        listed = storable(pd.Index(list(occasions)))
        if not listed.is_unique:
            raise ValueError("occasions must list each occasion once.")
        when, labels = listed.get_indexer(labels)[when], listed
        columns.refuse_rows(frame, name, when < 0, "is not among the occasions", "Add it to them")
    elif labels.dtype == object or (labels.dtype.kind in "iuf" and np.diff(labels, 2).any()):
        doubt = "is text, so its order is unknown" if labels.dtype == object else "has gaps"
        raise ValueError(
            f"Column {name!r} {doubt}. List every occasion in order, those without captures "
            "included, with occasions=[...]."
        )
    if len(labels) > MOST_OCCASIONS:
        raise ValueError(
            f"Column {name!r} has {len(labels):,} occasions, over the limit of {MOST_OCCASIONS}. "
            "Pool them, for example by year."
        )
    return when, labels


def from_m_array(
    data: pd.DataFrame,
    occasion: Hashable | None = None,
    *,
    released: Hashable | None = None,
    sites: Sequence[Hashable] | None = None,
) -> pd.DataFrame:
    """A ``history`` and ``count`` for each cell of an m-array, with the same likelihood.

    Each release counts as an animal that leaves the study when it is next caught, so formulas
    cannot use ``since_marking``.

    Parameters
    ----------
    data
        A row for each release occasion, a column for each recapture occasion, and a last column
        for the animals never seen again. Cells below the diagonal are 0 or empty.
    occasion
        The column that labels the releases, unless the index does.
    released
        The column of numbers released, if the table has that in place of its last column.
    sites
        For several sites, their labels in the order of the rows and columns of each occasion.

    Examples
    --------
    >>> import bayeschoice as bc
    >>> dippers = from_m_array(bc.datasets.load("dipper_m_array"), "release_year")
    >>> model = bc.cormack_jolly_seber(dippers, "history", "count")
    """
    frame = columns.as_frame(data)
    codes = ["1"] if sites is None else [code_of(site) for site in sites]
    labels = frame.index if occasion is None else pd.Index(columns.column(frame, occasion))
    names = [name for name in frame.columns if name not in (occasion, released)]
    width, size = len(frame) + (released is None), len(codes)
    if len(names) != width or not size or len(frame) % size:
        raise ValueError(
            f"An m-array of {len(frame)} rows at {size} site(s) needs {width} columns of counts, "
            f"and this has {len(names)}. Name a column of labels with occasion=, and one of "
            "numbers released with released=; then leave out that of animals never seen again."
        )
    cells = []
    for j, name in enumerate(names):
        values = columns.numbers(frame, name, missing=True)
        early = np.arange(len(frame)) // size > j // size
        problem = "is a recapture before its release"
        columns.refuse_rows(frame, name, early & (values > 0), problem, "Leave it empty or 0")
        filled = pd.DataFrame({name: np.where(early & np.isnan(values), 0, values)}, frame.index)
        cells.append(columns.counts(filled, name))
    if released is not None:
        cells.append(columns.counts(frame, released) - np.sum(cells, axis=0))
        problem = "is fewer than the row's recaptures"
        columns.refuse_rows(frame, released, cells[-1] < 0, problem, "Correct the row")
    counts = np.column_stack(cells)
    row, cell = np.nonzero(counts)
    again, steps = cell < len(frame), len(frame) // size
    table = np.zeros((len(row), steps + 1), np.intp)
    table[np.arange(len(row)), row // size] = row % size + 1
    table[again, cell[again] // size + 1] = cell[again] % size + 1
    signed = np.where(again, -1, 1) * counts[row, cell]
    result = pd.DataFrame({"history": _texts(table, codes), "count": signed})
    result.attrs[RELEASES] = True
    starts = labels[::size].tolist()
    if [str(name) for name in names[: steps - 1]] == list(map(str, starts[1:])) and steps > 1:
        last = code_of(names[steps - 1])
        numbered = last.isdecimal() and isinstance(starts[0], int)
        occasions = [*starts, int(last)] if numbered else [*map(str, starts), last]
        result.attrs["occasions"] = occasions
    return result


def _texts(table: np.ndarray, sites: list[str]) -> list[str]:
    separator = "" if all(len(site) == 1 for site in sites) else ","
    return [separator.join(row) for row in np.array(["0", *sites], object)[table].tolist()]
