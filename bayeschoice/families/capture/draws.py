"""What the closed and the open models share in handling draws."""

import numpy as np
import pandas as pd
import xarray as xr

#: Pointwise terms in a trace: 16 GB.
_MOST_TERMS = 2 * 10**9


def by_animal(terms: np.ndarray, kind_of_row: np.ndarray, counts: np.ndarray) -> xr.DataArray:
    """Spread terms shaped (draw, kind) to a term for each animal, in the order of the rows."""
    if len(terms) * int(counts.sum()) > _MOST_TERMS:
        raise ValueError(
            f"A term for each of {counts.sum():,} animals and {len(terms):,} draws is over the "
            f"limit of {_MOST_TERMS:,}. Ask for fewer draws, or do without log_likelihood."
        )
    return xr.DataArray(terms[:, np.repeat(kind_of_row, counts)], dims=("sample", "animal"))


def flat_draws(posterior: xr.Dataset) -> dict[str, np.ndarray]:
    return {str(k): v.values.reshape(-1, *v.shape[2:]) for k, v in posterior.data_vars.items()}


def refuse_new_rows(data: pd.DataFrame | None) -> None:
    if data is not None:
        raise ValueError("A capture model predicts replicates of its own study: leave data out.")
