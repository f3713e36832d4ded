"""What flows through a translation: a batch of rows, and the steps that fill it in."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple, Protocol

from hybridmt_ray.selection.slate import Slate

if TYPE_CHECKING:
    from hybridmt_ray.text.prepare import Layout


class Alternative(NamedTuple):
    """One candidate for one segment of a row."""

    segment: int
    text: str
    engine: str
    chosen: bool
    flags: tuple[str, ...]
    scores: dict[str, float]
    reason: str
    """Why it was chosen, if it was."""


class Translation(NamedTuple):
    """The result for one row."""

    text: str | None
    engine: str | None
    """``smt``, ``nmt``, ``mixed`` (both had a part), ``memory``, or ``copy`` (no words in it)."""
    confidence: float | None
    """An estimate of the translation's chrF, from 0 to 1."""
    flags: tuple[str, ...] = ()
    candidates: tuple[Alternative, ...] = ()


class PendingRow(NamedTuple):
    """A row that is waiting for its segments."""

    layout: "Layout"
    slates: list[Slate]


@dataclass
class Batch:
    """Rows on their way through the steps. It pickles, so steps may run in different processes."""

    rows: list[str | None]
    plans: list[PendingRow | Translation] = field(default_factory=list)
    """Per row. Rows that need no engine have their result at once."""
    slates: list[Slate] = field(default_factory=list)
    """One per distinct segment."""
    results: list[Translation] = field(default_factory=list)

    def undecided(self) -> list[Slate]:
        """The segments that later steps still have to work on."""
        return [slate for slate in self.slates if slate.choice is None]


class Step(Protocol):
    """One stage of a translation. It loads what it needs when it is first called."""

    @property
    def name(self) -> str:
        """For timings and messages."""
        ...

    @property
    def pool(self) -> str | None:
        """The engine whose actors run this step, or None where any CPU will do."""
        ...

    def __call__(self, batch: Batch) -> None:
        """Fill in more of the batch."""
        ...
