"""The sizes past which a file is refused, and the batches that keep memory flat below them."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

MAX_TEXT_CHARACTERS = 1_000_000
"""Of one text to translate."""
MAX_RECORD_CHARACTERS = 16_000_000
"""Of one line or cell, whatever it holds."""
MAX_NESTING = 64
"""Of a JSON record."""
MAX_WORKBOOK_BYTES = 2_000_000_000
"""Of a workbook once unpacked."""

BATCH_ROWS = 2000
BATCH_CHARACTERS = 4_000_000

Item = TypeVar("Item")


def batches(items: Iterable[Item], size: Callable[[Item], int]) -> Iterator[list[Item]]:
    """Cut a stream into bounded lists. An empty stream gives one empty list."""
    batch: list[Item] = []
    total = 0
    for item in items:
        if len(batch) == BATCH_ROWS or total >= BATCH_CHARACTERS:
            yield batch
            batch, total = [], 0
        batch.append(item)
        total += size(item)
    yield batch
