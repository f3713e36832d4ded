"""Find the terms of a glossary in a text: longest match first, on word boundaries."""

import re
from collections.abc import Iterable, Iterator

from hybridmt_ray.text.languages import MARKS, language
from hybridmt_ray.text.locate import lower_in_place, runs_together
from hybridmt_ray.text.normalize import normalize
from hybridmt_ray.text.spans import Kind, Span
from hybridmt_ray.text.words import split_words

_WORD = re.compile(rf"[\w{MARKS}]+|\S")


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
        # The lengths of the terms that begin with each word, or each two characters.
        self._lengths: dict[str, list[int]] = {}
        for written, target in entries:
            term = normalize(written, source_lang)
            if not term:
                continue
            key = lower_in_place(term).replace("’", "'")
            self._as_written.setdefault(term, target)
            is_name = term != key and (target is None or (term.isascii() and term.isupper()))
            if not is_name:
                self._any_case.setdefault(key, target)
            first = _WORD.match(key) if self._source.spaced else None
            lengths = self._lengths.setdefault(first[0] if first else key[:2], [])
            if len(term) not in lengths:
                lengths.append(len(term))

    def __len__(self) -> int:
        return len(self._as_written)

    def find(self, text: str) -> list[Span]:
        """List the terms of a normalised text in order. Of two that overlap, the longer stays."""
        found = sorted(self._matches(text), key=lambda span: span.start - span.end)
        taken = bytearray(len(text))
        kept = []
        for span in found:
            if not any(taken[span.start : span.end]):
                taken[span.start : span.end] = b"\x01" * (span.end - span.start)
                kept.append(span)
        return sorted(kept, key=lambda span: span.start)

    def _matches(self, text: str) -> Iterator[Span]:
        lowered = lower_in_place(text).replace("’", "'")
        if self._source.spaced:
            words = list(_WORD.finditer(lowered))
            starts = [(word.start(), word[0]) for word in words if word[0] in self._lengths]
        else:
            starts = [
                (start, key)
                for start in range(len(text))
                for key in {lowered[start], lowered[start : start + 2]}
                if key in self._lengths
            ]
        edges = None
        for start, key in starts:
            for length in self._lengths[key]:
                end = start + length
                if end > len(text):
                    continue
                if text[start:end] in self._as_written:
                    target = self._as_written[text[start:end]]
                elif lowered[start:end] in self._any_case:
                    target = self._any_case[lowered[start:end]]
                else:
                    continue
                if edges is None:
                    edges = (
                        {word.end() for word in words} if self._source.spaced else self._edges(text)
                    )
                if end in edges and (self._source.spaced or start in edges):
                    output = normalize(target or "", self._target_lang)
                    yield Span(
                        start, end, Kind.TERM if output else Kind.WORDS, output or text[start:end]
                    )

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
