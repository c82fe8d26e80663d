"""The limit on the size of a result, which every call that returns draws shares."""

import numpy as np

#: Numbers in one group of a trace: 16 GB.
MOST_VALUES = 2 * 10**9


def refuse_huge(count: int, what: str, remedy: str) -> None:
    """Raise before any work if ``count`` numbers are over the limit, or cannot be allocated.

    ``what`` begins a sentence ("The trace"), and ``remedy`` is a whole one.
    """
    need = f"{what} would take {count * 8e-9:,.1f} GB"
    if count > MOST_VALUES:
        raise ValueError(f"{need}, over the limit of {MOST_VALUES * 8e-9:.0f} GB. {remedy}")
    try:
        np.empty(count)  # reserves addresses, and touches no memory
    except MemoryError:
        raise MemoryError(f"{need}, more than this process may allocate. {remedy}") from None
