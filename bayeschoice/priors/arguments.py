"""Check the numbers from which a prior is made."""

import math
from numbers import Real
from typing import Any

import numpy as np


def real_number(value: Any, name: str, above: float = -math.inf, below: float = math.inf) -> float:
    """Return an option as a finite float, strictly between the bounds."""
    number = value.item() if isinstance(value, np.ndarray) and value.ndim == 0 else value
    if isinstance(number, Real) and not isinstance(number, bool) and above < float(number) < below:
        return float(number)
    sides = (("above", above), ("below", below))
    bounds = " and".join(f" {side} {bound:g}" for side, bound in sides if math.isfinite(bound))
    raise ValueError(f"{name} must be a finite number{bounds}, not {value!r}.")
