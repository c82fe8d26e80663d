"""Small published data sets, for examples and teaching."""

import tomllib
from importlib.resources import files

import pandas as pd

from .data.columns import choices

__all__ = ["listing", "load"]

#: Each set is NAME.csv, with its description and credit in NAME.toml.
_FOLDER = files("bayeschoice.data") / "sets"


def _names() -> list[str]:
    found = (file.name for file in _FOLDER.iterdir())
    return sorted(name.removesuffix(".toml") for name in found if name.endswith(".toml"))


def load(name: str) -> pd.DataFrame:
    """Return a fresh copy of a bundled data set. `listing` describes them all.

    Examples
    --------
    >>> import bayeschoice as bc
    >>> bc.datasets.load("eight_schools").head(2)
      school  effect  se
    0      A      28  15
    1      B       8  10
    """
    names = _names()
    if name not in names:
        raise ValueError(f"There is no data set {name!r}. {choices(name, names)}")
    with (_FOLDER / f"{name}.csv").open("rb") as file:
        return pd.read_csv(file)


def listing() -> pd.DataFrame:
    """Describe the bundled data sets.

    Returns
    -------
    DataFrame
        Indexed by name, with ``rows`` (how many), ``columns`` (their names), ``description``
        and ``credit``.

    Examples
    --------
    >>> import bayeschoice as bc
    >>> bc.datasets.listing().loc["lynx", "columns"]
    'year, trappings'
    """
    entries = {}
    for name in _names():
        data = load(name)
        about = tomllib.loads((_FOLDER / f"{name}.toml").read_text(encoding="utf-8"))
        entries[name] = [len(data), ", ".join(data.columns), about["description"], about["credit"]]
    fields = ["rows", "columns", "description", "credit"]
    return pd.DataFrame.from_dict(entries, orient="index", columns=fields).rename_axis("name")
