"""Find the terms of a glossary in a text: longest match first, on word boundaries."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator

from hybridmt_ray.text.languages import MARKS, language
from hybridmt_ray.text.locate import lower_in_place, runs_together
from hybridmt_ray.text.normalize import normalize
from hybridmt_ray.text.spans import Kind, Span
from hybridmt_ray.text.words import split_words

_WORD = re.compile(rf"[\w{MARKS}]+|\S")
_CHARACTER = re.compile(r"\S")


class Glossary:
    """Terms and their translations. A translation of None means "do not translate".

    Letter case is ignored, except that an entry in the text's own case comes first, and that an
    acronym such as ``IT`` or a name not to be translated matches only as written. Of two entries
    for one term, the first wins.
    """

    def __init__(
        self, entries: Iterable[tuple[str, str | None]], source_lang: str, target_lang: str
    ) -> None:
        self._source, self._target_lang = language(source_lang), target_lang
        self._as_written: dict[str, str | None] = {}
        self._any_case: dict[str, str | None] = {}
        keys = set()
        for written, target in entries:
            term = normalize(written, source_lang)
            if not term:
                continue
            key = lower_in_place(term).replace("’", "'")
            self._as_written.setdefault(term, target)
            is_name = term != key and (target is None or (term.isascii() and term.isupper()))
            if not is_name:
                self._any_case.setdefault(key, target)
            keys.add(key)
        # In order, the terms that begin alike lie together, and one search tells if there are any.
        # The empty key is found past the last.
        self._keys = [*sorted(keys), ""]
        self._unit = _WORD if self._source.spaced else _CHARACTER
        two_units = re.compile(f"(?>{self._unit.pattern})(?: ?(?>{self._unit.pattern}))?")
        self._openings = {opening[0] for key in keys if (opening := two_units.match(key))}

    def __len__(self) -> int:
        return len(self._as_written)

    def find(self, text: str) -> list[Span]:
        """List the terms of a normalised text in order. Of two that overlap, the longer stays."""
        found = sorted(self._matches(text), key=lambda span: span.start - span.end)
        if len(found) < 2:
            return found
        taken = bytearray(len(text))
        kept = []
        for span in found:
            if not any(taken[span.start : span.end]):
                taken[span.start : span.end] = b"\x01" * (span.end - span.start)
                kept.append(span)
        return sorted(kept, key=lambda span: span.start)

    def _matches(self, text: str) -> Iterator[Span]:
        edges = None
        for start, end, key in self._places(lower_in_place(text).replace("’", "'")):
            if text[start:end] in self._as_written:
                target = self._as_written[text[start:end]]
            elif key in self._any_case:
                target = self._any_case[key]
            else:
                continue
            if not self._source.spaced:
                edges = edges or self._edges(text)
                if start not in edges or end not in edges:
                    continue
            output = normalize(target or "", self._target_lang)
            yield Span(start, end, Kind.TERM if output else Kind.WORDS, output or text[start:end])

    def _places(self, lowered: str) -> Iterator[tuple[int, int, str]]:
        """Each run of words, or of characters in a script without spaces, that spells a key."""
        units, keys = list(self._unit.finditer(lowered)), self._keys
        for first, (unit, second) in enumerate(zip(units, units[1:] + units[-1:], strict=True)):
            start = unit.start()
            if (
                unit[0] not in self._openings
                and lowered[start : second.end()] not in self._openings
            ):
                continue
            for last in range(first, len(units)):
                run = lowered[start : units[last].end()]
                nearest = keys[bisect_left(keys, run, hi=len(keys) - 1)]
                if nearest == run:
                    yield start, start + len(run), run
                elif not nearest.startswith(run):
                    break

    def _edges(self, text: str) -> set[int]:
        """Where words begin and end in a text without spaces: 京都 is not in 東京都."""
        if self._source.code != "ja":
            return {
                at
                for at in range(len(text) + 1)
                if not runs_together(text[max(0, at - 2) : at], text[at : at + 2])
            }
        edges: set[int] = set()
        position = 0
        for word in split_words(text, "ja"):
            start = text.index(word, position)
            position = start + len(word)
            edges.update((start, position))
        return edges
