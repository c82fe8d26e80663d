"""What a trace records beside its draws, for the decision functions to read.

Everything is kept in attributes that netCDF stores, so it survives saving and reopening.
"""

import json
import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass

import xarray as xr

#: Attribute of a group: why its draws failed their checks. Absent when they passed.
WARNING = "warning"
#: In a variable's notes, the key of a remark on all of its elements.
EVERY_ELEMENT = ""


class SamplingWarning(UserWarning):
    """A result did not pass its own checks."""


@dataclass(frozen=True)
class Tails:
    """What is proved about the tails of every element of a variable. None means unknown.

    Attributes
    ----------
    moments
        E|x|^r is finite if and only if r < ``moments``.
    lower_rate, upper_rate
        E exp(t x) is finite if and only if ``-lower_rate < t < upper_rate``, or t = 0.
    """

    moments: float | None = None
    lower_rate: float | None = None
    upper_rate: float | None = None


#: Bounded variables, and those with tails like a normal's.
LIGHT = Tails(math.inf, math.inf, math.inf)


def record_tails(variable: xr.DataArray | xr.Variable, tails: Tails) -> None:
    variable.attrs.update({f"tail_{k}": v for k, v in asdict(tails).items() if v is not None})


def read_tails(variable: xr.DataArray | xr.Variable) -> Tails:
    """The record of a stored variable. xarray copies it to derived ones, where it is false."""
    found = (variable.attrs.get(f"tail_{name}") for name in asdict(Tails()))
    return Tails(*(None if value is None else float(value) for value in found))


def sign_records(group: xr.Dataset) -> None:
    """Name the variable in each record, so that a copy of it on another variable is ignored."""
    for name in group.data_vars:
        attrs = group.variables[name].attrs
        if any(key == "notes" or key.startswith("tail_") for key in attrs):
            attrs["record_of"] = str(name)


def record_notes(variable: xr.DataArray | xr.Variable, notes: Mapping[str, str]) -> None:
    """Add remarks, keyed by row label (``"phi[1986]"``) or by ``EVERY_ELEMENT``."""
    variable.attrs["notes"] = json.dumps({**read_notes(variable), **notes})


def read_notes(variable: xr.DataArray | xr.Variable) -> dict[str, str]:
    return json.loads(variable.attrs.get("notes", "{}"))
