"""Taking part of a corpus, the same on every run."""

from collections.abc import Sequence
from typing import TypeVar

Item = TypeVar("Item")


def spread(items: Sequence[Item], most: int) -> Sequence[Item]:
    """An even sample."""
    return items if len(items) <= most else [items[n * len(items) // most] for n in range(most)]
