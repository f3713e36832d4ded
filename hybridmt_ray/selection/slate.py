"""A segment's candidates, and everything known about them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from hybridmt_ray.engine import Candidate
from hybridmt_ray.text.segment import Segment


class Proposal(NamedTuple):
    """Where a candidate stood in one proposer's list."""

    rank: int
    score: float


@dataclass(slots=True)
class Entry:
    """One distinct candidate."""

    text: str
    flags: tuple[str, ...] = ()
    checked: bool = False
    """Most candidates never come near being chosen, and so are not checked for ``flags``."""
    proposals: dict[str, Proposal] = field(default_factory=dict)
    """By proposer: an engine's name, or ``mixed`` for a search that another engine guided."""
    measures: dict[str, float] = field(default_factory=dict)

    @property
    def engine(self) -> str:
        """The proposer that ranked it highest, a single engine before ``mixed``."""
        return min(self.proposals, key=lambda name: (name == "mixed", self.proposals[name].rank))


class Choice(NamedTuple):
    """What is delivered for a segment."""

    entry: Entry
    text: str
    """The entry's text, mended if it failed a check."""
    engine: str
    flags: tuple[str, ...]
    confidence: float
    reason: str = ""
    """Filled in only when candidates were asked for."""


@dataclass(slots=True)
class Slate:
    """The pooled candidates for one segment."""

    segment: Segment
    entries: list[Entry] = field(default_factory=list)
    choice: Choice | None = None
    nearest: Sequence[float] = ()
    """What `Examples.nearest` found, once it has been asked."""

    def add(self, proposer: str, candidates: Sequence[Candidate]) -> None:
        """Pool a ranked list, after any that the same proposer gave before."""
        known = {entry.text: entry for entry in self.entries}
        rank = len(self.proposed_by(proposer))
        for candidate in candidates:
            entry = known.get(candidate.text)
            if entry is None:
                entry = known[candidate.text] = Entry(candidate.text)
                self.entries.append(entry)
            if proposer not in entry.proposals:
                entry.proposals[proposer] = Proposal(rank, candidate.score)
                rank += 1

    def proposed_by(self, proposer: str) -> list[Entry]:
        """A proposer's candidates in its own order."""
        entries = [entry for entry in self.entries if proposer in entry.proposals]
        return sorted(entries, key=lambda entry: entry.proposals[proposer].rank)

    def first_choice(self, proposer: str) -> Entry:
        """A proposer's best candidate that passes the checks, or else its best."""
        return min(self.proposed_by(proposer), key=lambda entry: bool(entry.flags))
