"""Batches of similar length, sized in tokens."""

from collections.abc import Iterator, Sequence

import numpy as np


def keep_freed_memory() -> None:
    """Stop glibc from handing each batch's memory back, only to fault it in again for the next.

    It keeps blocks up to the size of the largest that it has seen freed, to a limit of 32 MiB.
    """
    np.empty(31 << 20, np.uint8)


def by_length(lengths: Sequence[int], tokens: int) -> Iterator[list[int]]:
    """Indices, longest first, in batches that hold at most ``tokens`` once padded.

    An item longer than that is a batch of its own.
    """
    order = sorted(range(len(lengths)), key=lengths.__getitem__, reverse=True)
    start = 0
    while start < len(order):
        size = max(1, tokens // max(1, lengths[order[start]]))
        yield order[start : start + size]
        start += size
