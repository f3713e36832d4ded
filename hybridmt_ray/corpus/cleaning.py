"""Dropping the sentence pairs that would teach an engine something false."""

import math
import statistics
from collections.abc import Iterable, Sequence
from typing import NamedTuple

Pairs = Sequence[tuple[str, str]]

MAX_CHARACTERS = 5000
MAX_RATIO = 3.0
SLACK_CHARACTERS = 8
"""Added to both lengths before comparing them, since a word may well become a phrase."""


class CleaningCounts(NamedTuple):
    read: int
    kept: int
    empty: int
    overlong: int
    mismatched: int

    def __str__(self) -> str:
        return (
            f"kept {self.kept:,} of {self.read:,} pairs; dropped {self.empty:,} empty, "
            f"{self.overlong:,} overlong and {self.mismatched:,} mismatched in length"
        )


def clean(
    pairs: Iterable[tuple[str, str]],
    max_characters: int = MAX_CHARACTERS,
    max_ratio: float = MAX_RATIO,
) -> tuple[list[tuple[str, str]], CleaningCounts]:
    """Keep, stripped and in order, the pairs with two sides of plausible lengths.

    A pair is mismatched when its length ratio is ``max_ratio`` times off the corpus's median
    ratio. Vietnamese takes over twice the characters of Japanese, so no fixed ratio would do.
    """
    read = empty = overlong = 0
    whole = []
    for source, target in pairs:
        read += 1
        source, target = source.strip(), target.strip()
        if not source or not target:
            empty += 1
        elif max(len(source), len(target)) > max_characters:
            overlong += 1
        else:
            whole.append((source, target))

    ratios = [len(target) / len(source) for source, target in whole]
    scale = math.sqrt(statistics.median(ratios or [1.0]))

    def is_matched(source: str, target: str) -> bool:
        ratio = (len(source) * scale + SLACK_CHARACTERS) / (len(target) / scale + SLACK_CHARACTERS)
        return 1 / max_ratio <= ratio <= max_ratio or source == target

    kept = [pair for pair in whole if is_matched(*pair)]
    return kept, CleaningCounts(read, len(kept), empty, overlong, len(whole) - len(kept))
