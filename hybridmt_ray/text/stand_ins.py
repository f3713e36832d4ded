"""Decide what an engine sees in place of each span.

A short span stays as it is, so the engine keeps its context. Any other is replaced by a token that
models copy well though they never saw a placeholder: a round number for a number, else a label.
"""

import re
import unicodedata
from collections.abc import Iterator
from decimal import Decimal
from functools import cached_property
from itertools import count

from hybridmt_ray.text.languages import Language
from hybridmt_ray.text.number_words import word_values
from hybridmt_ray.text.quantities import UNIT
from hybridmt_ray.text.spans import Kind, Span

_LONGEST_SHOWN = {
    Kind.NUMBER: 4,
    Kind.NUMERALS: 7,
    Kind.CODE: 6,
    Kind.WORDS: 16,
    Kind.PLACEHOLDER: 40,
    Kind.SYMBOL: 3,
    Kind.OPAQUE: 0,
}
_ROUND_NUMBERS = (20, 30, 50, 15, 12, 60, 24, 40, 25, 18, 80, 90)
_NUMBERS = tuple(map(str, dict.fromkeys([*_ROUND_NUMBERS, *range(13, 100)])))
_FIRST_LABELS = ("A1", "B2", "C3", "D4", "E5", "F6", "G7", "H8")
_LABELS = tuple(dict.fromkeys([*_FIRST_LABELS, *(a + n for n in "123" for a in "ABCDHMNPSTVX")]))
_ENDING_UNIT = re.compile(rf"(?<=[\d万億]) ?{UNIT}$")


class StandIns:
    """Chooses the stand-ins of one segment."""

    def __init__(
        self,
        text: str,
        spans: list[Span],
        source: Language,
        alphabet: frozenset[str],
        target_alphabet: frozenset[str] | None,
    ) -> None:
        self._target_alphabet = target_alphabet
        self._text, self._spans, self._alphabet, self._source = text, spans, alphabet, source

    @cached_property
    def _numbers(self) -> Iterator[str]:
        return self._unused(_NUMBERS, numeric=True)

    @cached_property
    def _labels(self) -> Iterator[str]:
        return self._unused(_LABELS, numeric=False)

    def choose(self, span: Span) -> tuple[str, str, bool]:
        """Give the text an engine reads, the target it must write, and whether that is a term."""
        output = span.output
        if span.kind is Kind.TERM:
            source = span.source or self._text[span.start : span.end]
            if not self._is_known(source):
                source = next(self._labels)
            if self._target_alphabet is None or self._target_alphabet.issuperset(output):
                return source, output, True
            shown = next(self._labels)
        elif len(output) <= _LONGEST_SHOWN[span.kind] and self._is_known(output):
            shown = output
        elif span.kind is Kind.NUMBER:
            unit = _ENDING_UNIT.search(output, max(0, len(output) - 24))
            if unit is None or not self._is_known(unit[0]):
                shown = next(self._numbers)
            elif unit.start() <= _LONGEST_SHOWN[Kind.NUMBER] and self._is_known(output):
                shown = output
            else:
                shown = next(self._numbers) + unit[0]
        elif span.kind is Kind.NUMERALS and self._is_known("()"):
            shown = f"({next(self._numbers)})"
        else:
            shown = next(self._labels)
        return shown, shown, False

    def _is_known(self, text: str) -> bool:
        """Subword models fold their input by NFKC, so they cannot write what that changes."""
        return self._alphabet.issuperset(text) and unicodedata.is_normalized("NFKC", text)

    def _unused(self, preferred: tuple[str, ...], *, numeric: bool) -> Iterator[str]:
        """Yield tokens that nothing else in the segment could be mistaken for."""
        taken = " ".join([self._text, *(span.output for span in self._spans)]).upper()
        values = word_values(self._text, self._source.code) if numeric else {}
        known = filter(self._is_known, preferred)
        spare = (str(number) if numeric else f"A{number}" for number in count(100))
        for tokens in (known, spare):
            for token in tokens:
                if token not in taken and not (numeric and Decimal(token) in values):
                    yield token
