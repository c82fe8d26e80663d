"""Put labels in a form that serves as the coordinate of a trace."""

from decimal import Decimal

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype, is_float


def storable(labels: pd.Index) -> pd.Index:
    """Return labels in a form that serves as a PyMC coordinate and survives netCDF.

    Integers, floats, booleans and dates without a time zone stay as they are. All else becomes
    text, with the parts of a tuple joined by commas.
    """
    labels = plain_labels(labels)
    if labels.dtype.kind in "biuf":
        return labels
    naive = isinstance(labels, pd.DatetimeIndex) and labels.tz is None
    # xarray reopens dates in nanoseconds, which cover only these years.
    if naive and pd.Timestamp.min <= labels.min() and labels.max() <= pd.Timestamp.max:
        return labels.as_unit("ns")
    if naive or isinstance(labels, pd.PeriodIndex):
        return labels.astype(str).astype(object)
    if isinstance(labels, pd.DatetimeIndex) and not labels.nanosecond.any():
        return pd.Index(map(str, labels.to_pydatetime()), dtype=object)  # the same text, sooner
    return pd.Index([_text(label) for label in labels.tolist()], dtype=object)


def plain_labels(labels: pd.Index) -> pd.Index:
    """The same values without a name, in the dtype that pandas infers from Python objects."""
    if isinstance(labels, pd.CategoricalIndex):
        labels = labels.astype(labels.categories.dtype)
    if labels.dtype.kind == "f" and labels.dtype.itemsize < 8:
        # Through text, so that the label 0.1 does not become 0.10000000149.
        return pd.Index(labels.to_numpy().astype(str).astype(np.float64))
    native = isinstance(labels.dtype, np.dtype) and labels.dtype != object
    if native or isinstance(labels, pd.DatetimeIndex | pd.PeriodIndex):
        return labels.rename(None)
    values = pd.Index(labels.tolist(), tupleize_cols=False)
    return values.astype(np.float64) if infer_dtype(values) == "mixed-integer-float" else values


def _text(label: object) -> str:
    if isinstance(label, tuple):
        return ", ".join(map(_text, label))
    # Equal labels, such as 1 and 1.0, must read the same whichever comes first.
    if isinstance(label, Decimal):
        return f"{label:f}".rstrip("0").rstrip(".") if label % 1 else str(int(label))
    text = str(label).removesuffix(".0") if is_float(label) else str(label)
    return text.replace("\0", r"\x00")  # HDF5 cannot store NUL
