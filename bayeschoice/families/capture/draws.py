"""What the closed and the open models share in handling draws."""

import numpy as np
import pandas as pd
import xarray as xr

from bayeschoice.limits import refuse_huge


def by_animal(
    terms: np.ndarray, kind_of_row: np.ndarray, counts: np.ndarray, kept: np.ndarray | None = None
) -> xr.DataArray:
    """Spread terms shaped (draw, kind) over the animals of the ``kept`` kinds, in row order."""
    refuse_huge(
        len(terms) * int(counts.sum()),
        f"A term for each of {counts.sum():,} animals and {len(terms):,} draws",
        "Ask for fewer draws, or do without log_likelihood.",
    )
    kinds = np.repeat(kind_of_row, counts)
    animals = np.arange(len(kinds)) if kept is None else np.flatnonzero(kept[kinds])
    return xr.DataArray(terms[:, kinds[animals]], {"animal": animals}, ("sample", "animal"))


def flat_draws(posterior: xr.Dataset) -> dict[str, np.ndarray]:
    return {str(k): v.values.reshape(-1, *v.shape[2:]) for k, v in posterior.data_vars.items()}


def refuse_new_rows(data: pd.DataFrame | None) -> None:
    if data is not None:
        raise ValueError("A capture model predicts replicates of its own study: leave data out.")
