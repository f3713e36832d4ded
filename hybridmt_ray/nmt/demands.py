"""What a strict search must write, and the ways in which a vocabulary can spell it."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from functools import cached_property, lru_cache
from itertools import combinations
from typing import NamedTuple

from hybridmt_ray.nmt.vocabulary import Pieces
from hybridmt_ray.text.locate import BLOT, find_alone, lower_in_place, runs_together
from hybridmt_ray.text.segment import Segment

_NUMBER = re.compile(r"\d+(?:[.,]\d+)*")
_LONGEST_PIECE = 24


class Move(NamedTuple):
    """One token that takes a target's spelling further."""

    token: int
    text: str
    """The part of the target that it stands for: verbatim, even if the token is unknown."""
    offset: int
    """How much of the target has been written afterwards."""
    lead: str = ""
    trail: str = ""
    """What else the token spells, before the target and after it."""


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

    def is_completed(self, text: str, added: str) -> bool:
        """Whether ``added`` would finish the target, in either letter case if it is not exact."""
        whole, target = text[-len(self.target) - 1 :] + added, self.target
        if not self.exact:
            whole, target = lower_in_place(whole), lower_in_place(target)
        earliest = max(0, len(whole) - len(added) - len(target) + 1)
        if whole.find(target, earliest) < 0:
            return False
        return find_alone(BLOT * earliest + whole[earliest:], target, whole=whole) >= 0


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
    def _surroundings(self) -> dict[str, list[tuple[str, str]]]:
        """For some text, what comes before and after it in each longer piece that holds it."""
        around: dict[str, list[tuple[str, str]]] = {}
        for text in self.tokens:
            cuts = [at for at in range(len(text) + 1) if not runs_together(text[:at], text[at:])]
            for start, end in combinations(cuts, 2):
                lead, trail = text[:start], text[end:]
                if (lead or trail) and not _NUMBER.search(lead + trail):
                    around.setdefault(text[start:end], []).append((lead, trail))
        return around

    def _moves(self, target: str, start: int, is_term: bool) -> Iterator[Move]:
        for end in range(start + 1, min(len(target), start + _LONGEST_PIECE) + 1):
            part = target[start:end]
            forms = [part, unicodedata.normalize("NFKC", part)]
            if is_term and start == 0:  # The model may expect it to open the sentence, or not to.
                forms.append(part[0].swapcase() + part[1:])
            for form in dict.fromkeys(forms):
                if form in self.tokens:
                    yield Move(self.tokens[form], part, end)
                if start == 0 or end == len(target):
                    for lead, trail in self._surroundings.get(form, ()):
                        if (start == 0 or not lead) and (end == len(target) or not trail):
                            yield Move(self.tokens[lead + form + trail], part, end, lead, trail)

    def _spell(self, target: str, is_term: bool) -> Spelling:
        moves: list[list[Move]] = [[] for _ in target]
        needed = [0] * (len(target) + 1)
        unknown_until = len(target)
        for start in reversed(range(len(target))):
            here = moves[start] = list(self._moves(target, start, is_term))
            # Moves with other text around them may be refused, so none is counted on.
            offsets = [move.offset for move in here if not move.lead and not move.trail]
            if offsets:
                unknown_until = start
            else:
                here.append(Move(self.side.unknown, target[start:unknown_until], unknown_until))
            needed[start] = 1 + min(needed[offset] for offset in offsets or [unknown_until])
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
                exact=target in spans and find_alone(free_text, target) < 0,
            )
            for target, times in Counter(constraint.target for constraint in listed).items()
        ]
        allowed = [
            Demand(number, times, self.spell(number, False), required=False, exact=False)
            for number, times in Counter(_NUMBER.findall(free_text)).items()
        ]
        return required + allowed
