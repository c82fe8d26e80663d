"""Checks of the plain numbers that decisions, risks and figures take."""

import math
from numbers import Real
from typing import Any


def require_positive(**numbers: Any) -> None:
    for name, number in numbers.items():
        if not isinstance(number, Real) or not 0 < float(number) < math.inf:
            raise ValueError(f"{name} must be a positive, finite number, not {number!r}.")


def require_probability(prob: Any) -> None:
    if not isinstance(prob, Real) or not 0 < float(prob) < 1:
        raise ValueError(f"prob must lie between 0 and 1, such as 0.95 for 95%, not {prob!r}.")
