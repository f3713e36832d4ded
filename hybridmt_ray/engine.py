"""The protocol that makes SMT, NMT and any other translator look alike."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from hybridmt_ray.text.segment import Segment

Scores = dict[str, NDArray[np.float32]]


class Candidate(NamedTuple):
    """A detokenized translation and the engine's own score for it. Higher is better."""

    text: str
    score: float


class Engine(Protocol):
    """One direction of one translator."""

    def translate(
        self, segments: Sequence[Segment], n: int = 1, *, strict: bool = False
    ) -> list[list[Candidate]]:
        """Give each segment between one and ``n`` distinct candidates, best first.

        With ``strict``, the search itself enforces the segment's constraints, and writes no loop
        and no number that was not asked for. Without it, an engine may use a faster search that
        usually complies; the caller checks, and asks again for the segments that failed.
        """
        ...

    def score(self, pairs: Sequence[tuple[str, str]]) -> Scores:
        """Rate (source, translation) pairs: one array per named measure, one value per pair."""
        ...


class GuidedEngine(Protocol):
    """An engine whose search can be drawn toward other translations of each segment."""

    def translate(
        self, segments: Sequence[Segment], n: int = 1, *, hints: Sequence[Sequence[str]]
    ) -> list[list[Candidate]]: ...
