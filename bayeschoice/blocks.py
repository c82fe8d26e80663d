"""Cut long work into pieces that fit the cache, and between which Ctrl-C is heard."""

from collections.abc import Iterator

#: Elements in an array that stays in the processor's cache while a dozen others do.
_ELEMENTS = 2**15


def blocks(length: int, width: int, elements: int = _ELEMENTS) -> Iterator[slice]:
    """Cut ``length`` rows of ``width`` numbers into blocks of about that many ``elements``."""
    step = max(1, elements // max(width, 1))
    return (slice(start, min(start + step, length)) for start in range(0, length, step))
