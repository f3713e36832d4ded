"""What a strict search must write, and the ways in which a vocabulary can spell it."""

import re
import unicodedata
from collections import Counter
from functools import cached_property, lru_cache
from typing import NamedTuple

from hybridmt_ray.nmt.vocabulary import Pieces
from hybridmt_ray.text.segment import Segment

_NUMBER = re.compile(r"\d+(?:[.,]\d+)*")
_UNSPACED_SCRIPTS = re.compile(
    "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u2e80-\u9fff\uf900-\ufaff\uff00-\uffef\U00020000-\U0003ffff]"
)


@lru_cache(maxsize=1 << 16)
def joins(character: str) -> bool:
    """Whether two such characters side by side would read as one word or number."""
    return character.isalnum() and not _UNSPACED_SCRIPTS.match(character)


class Move(NamedTuple):
    """One token that takes a target's spelling further."""

    token: int
    text: str
    """What it adds to the translation. The target's part is verbatim, whatever the token is."""
    offset: int
    """How much of the target has been written afterwards."""
    lead: int = 0
    trail: int = 0
    """How many characters of ``text`` come before the target, and how many after it."""


class Spelling(NamedTuple):
    moves: list[list[Move]]
    """From each offset into the target."""
    needed: list[int]
    """The fewest tokens that finish the target from each offset, its end included."""


class Demand(NamedTuple):
    target: str
    times: int
    spelling: Spelling
    required: bool
    """False for a number of the source that no constraint covers: it may be written."""
    exact: bool
    """It must not be written more often either."""


class Speller:
    """Finds the tokens for a target, in any split and with or without neighbouring text."""

    def __init__(self, side: Pieces) -> None:
        self.side = side
        self.spell = lru_cache(maxsize=1 << 14)(self._spell)

    @cached_property
    def tokens(self) -> dict[str, int]:
        return {text: token for token, text in enumerate(self.side.spellings) if text}

    @cached_property
    def numeric(self) -> list[int]:
        """Tokens with a digit, which only a demand may write."""
        return [token for text, token in self.tokens.items() if _NUMBER.search(text)]

    @cached_property
    def _overlaps(self) -> tuple[dict[str, list[str]], dict[str, list[str]]]:
        """For some text, what precedes it in longer pieces, and what follows it."""
        before: dict[str, list[str]] = {}
        after: dict[str, list[str]] = {}
        for text in self.tokens:
            for cut in range(1, len(text)):
                head, tail = text[:cut], text[cut:]
                if joins(head[-1]) and joins(tail[0]):
                    continue
                if not _NUMBER.search(head):
                    before.setdefault(tail, []).append(head)
                if not _NUMBER.search(tail):
                    after.setdefault(head, []).append(tail)
        return before, after

    def _spell(self, target: str, is_term: bool) -> Spelling:
        before, after = self._overlaps
        moves: list[list[Move]] = [[] for _ in target]
        needed = [0] * (len(target) + 1)
        unknown_until = len(target)
        for start in reversed(range(len(target))):
            here = moves[start]
            for end in range(start + 1, min(len(target), start + 24) + 1):
                part = target[start:end]
                piece = part if part in self.tokens else unicodedata.normalize("NFKC", part)
                if piece in self.tokens:
                    here.append(Move(self.tokens[piece], part, end))
            if here:
                unknown_until = start
            else:
                here.append(Move(self.side.unknown, target[start:unknown_until], unknown_until))
            needed[start] = 1 + min(needed[move.offset] for move in here)
            if is_term:
                rest = target[start:]
                here.extend(
                    Move(self.tokens[rest + tail], rest + tail, len(target), trail=len(tail))
                    for tail in after.get(rest, ())
                )
        for end in range(1, min(len(target), 24) + 1):
            part = target[:end]
            moves[0].extend(
                Move(self.tokens[head + part], head + part, end, lead=len(head))
                for head in before.get(part, ())
                if is_term or head == " "
            )
        return Spelling(moves, needed)

    def demands(self, segment: Segment) -> list[Demand]:
        listed = [c for c in segment.constraints if c.target.strip()]
        spans = {constraint.target for constraint in listed if not constraint.is_term}
        uncovered, position = [], 0
        for constraint in segment.constraints:
            uncovered.append(segment.text[position : constraint.start])
            position = constraint.end
        free_text = " \n ".join([*uncovered, segment.text[position:]])
        required = [
            Demand(
                target,
                times,
                self.spell(target, target not in spans),
                required=True,
                exact=target in spans and target not in free_text,
            )
            for target, times in Counter(constraint.target for constraint in listed).items()
        ]
        allowed = [
            Demand(number, times, self.spell(number, False), required=False, exact=False)
            for number, times in Counter(_NUMBER.findall(free_text)).items()
        ]
        return required + allowed
