"""Engines have seen few words in capitals, so they get them as ordinary words."""

import re

from hybridmt_ray.text.languages import Language
from hybridmt_ray.text.spans import Kind, Span, between

_VIETNAMESE_VOWELS = "ÀÁÂÃÈÉÊÌÍÒÓÔÕÙÚÝĂĨŨƠƯ" + "".join(map(chr, range(0x1EA0, 0x1EFA, 2)))
_CAPITAL = f"[A-ZĐ{_VIETNAMESE_VOWELS}]"
_STRESS = re.compile(f"[{_VIETNAMESE_VOWELS}](?:{_CAPITAL}|(?<={_CAPITAL}.))")
_STRESSED_WORD = re.compile(rf"\b(?={_CAPITAL}*?[AEIOUY{_VIETNAMESE_VOWELS}]){_CAPITAL}{{2,}}+\b")


def lower_title(line: str, spans: list[Span], language: Language) -> tuple[str, list[Span]] | None:
    """A line that is all in capitals as a sentence of the same length, with the spans that stay."""
    # Only in Vietnamese does its spelling tell an acronym from a word.
    keeps_names = language.code == "vi"
    kept = [s for s in spans if keeps_names or s.kind is not Kind.WORDS or len(s.output) == 1]
    words = " ".join(between(line, kept))
    lowered = line[0] + line[1:].lower()
    # One short word in plain capitals is more likely an acronym.
    is_title = words.isupper() and (len(words.split()) > 1 or not words.isascii() or len(words) > 5)
    if is_title and words.lower().upper() == words and len(lowered) == len(line):
        return lowered, kept
    return None


def lower_stressed(line: str) -> str:
    """A Vietnamese sentence without the capitals that stress some of its words."""
    if not _STRESS.search(line):
        return line
    return line[0] + _STRESSED_WORD.sub(lambda word: word[0].lower(), line)[1:]
