"""Find what must not be left to an engine: numerals, formulas, addresses, symbols and the like."""

import re
from collections.abc import Iterator
from enum import Enum, auto
from itertools import pairwise
from typing import NamedTuple

from hybridmt_ray.text.dates import DateFinder
from hybridmt_ray.text.formulas import find_formulas
from hybridmt_ray.text.languages import (
    HAN,
    LATIN,
    VIETNAMESE_ASCII_SYLLABLE,
    Language,
)
from hybridmt_ray.text.patterns import hint_pattern, span_pattern
from hybridmt_ray.text.quantities import AmountWriter


class Kind(Enum):
    NUMBER = auto()
    NUMERALS = auto()
    """Reference signs in brackets."""
    CODE = auto()
    WORDS = auto()
    """Words of another language, or a name not to be translated."""
    PLACEHOLDER = auto()
    SYMBOL = auto()
    OPAQUE = auto()
    """Never shown to an engine."""
    TERM = auto()
    """Words of the target language: a glossary term or a date."""


class Span(NamedTuple):
    """``text[start:end]`` is delivered as ``output``."""

    start: int
    end: int
    kind: Kind
    output: str
    source: str = ""
    """What the engine reads in place of a term, if not the text itself."""


_ENGLISH = "the of is are was were and with for from by this that which be has have not"
_ASCII_WORDS = re.compile(rf"(?<![{LATIN}])[A-Za-z]++(?:,? [A-Za-z0-9]++(?![{LATIN}])){{2,}}")
_ENGLISH_ENDING = re.compile("(?:ly|ed|ing|[^aeiouy]s)$")
# Endings that no Vietnamese word has, or "with". Few English phrases lack them all.
_ENGLISH_HINT = re.compile(r"[sdfrwy](?:(?<=[a-z].)(?<![ac-km-z]y)\b|(?<=w)ith)")
_NOUN = re.compile("(?: an?)? [a-z]+")
_IN_PHRASE = re.compile("[A-Za-z][ -][A-Za-z]")
_CODE_WITH_NUMBER = re.compile(r"[A-Z](?:[A-Z\d]*[A-Z])? [A-Z]*\d|\d{1,3} \d{3}$")
_KANJI = re.compile(f"[{HAN}]")
_STRESSED_WORDS = (
    "DO NOT NO AND OR ALL ANY THE OF IS AS TO IN FOR MUST MAY ONLY NEVER NOTE STOP OPEN ERROR "
    "NICHT UND ODER NUR KEIN ALLE NE PAS ET OU NON LE LA DE"
)
_UNPRONOUNCEABLE = re.compile("[^AEIOU]{5}")
_JOINERS = frozenset("-/:.~〜–−+*^_·×'")
_LONG_LIST = 4
_CODES = (Kind.CODE, Kind.NUMBER)
_KINDS = {kind.name.lower(): kind for kind in Kind}


def overlay(spans: list[Span], winners: list[Span]) -> list[Span]:
    """Add each winner that cuts through no span, in place of the spans it covers.

    Both lists are in order. Of winners that overlap, the first that fits is taken.
    """
    result: list[Span] = []
    index = 0
    for winner in winners:
        while index < len(spans) and spans[index].start < winner.start:
            result.append(spans[index])
            index += 1
        last = index
        while last < len(spans) and spans[last].start < winner.end:
            last += 1
        covered = spans[index:last]
        if (result and result[-1].end > winner.start) or any(
            span.end > winner.end or span.kind is Kind.OPAQUE for span in covered
        ):
            continue
        result.append(winner)
        index = last
    return result + spans[index:]


def between(text: str, spans: list[Span]) -> Iterator[str]:
    """The text before, between and after the spans."""
    position = 0
    for span in spans:
        yield text[position : span.start]
        position = span.end
    yield text[position:]


def _with_formulas(text: str, spans: list[Span]) -> list[Span]:
    """Fill the gaps between the spans of each formula, so that ``merge`` makes one of them."""
    result: list[Span] = []
    index = 0
    for start, end in find_formulas(text):
        while start < end:
            following = spans[index].start if index < len(spans) else end
            if start < following:
                stop = min(end, following)
                result.append(Span(start, stop, Kind.CODE, text[start:stop]))
                start = stop
            else:
                result.append(spans[index])
                start, index = max(start, spans[index].end), index + 1
        # The last span may reach into the next formula.
        if result and result[-1].end > end:
            result.pop()
            index -= 1
    return result + spans[index:] if result else spans


class SpanFinder:
    """Finds the protected spans of normalised text in one language."""

    def __init__(self, source: Language, target: Language, translated: frozenset[str]) -> None:
        self._source, self._target, self._translated = source, target, translated
        self._amounts, self._dates = AmountWriter(source, target), DateFinder(source, target)
        self._pattern, self._hint = span_pattern(source, target), hint_pattern(source)

    def find(self, text: str) -> list[Span]:
        """List the spans that the text's own form gives away, in order and apart."""
        spans: list[Span] = []
        position = last_rewritten = 0
        padded = " " + text
        hinted = -1
        while hint := self._hint.search(padded, position + (position > 0)):
            hinted = hint.end() - 2
            if self._source.spaced:
                position = max(position, text.rfind(" ", position, hinted) + 1)
            else:
                position = max(position, hinted - 7)
            match = self._pattern.match(text, position)
            if match is None:
                position = text.find(" ", hinted) if self._source.spaced else -1
                if position < 0:
                    break
                continue
            name = match.lastgroup or ""
            (start, position), output = match.span(name), match[name]
            if name == "count" or (
                name == "words" and self._is_translatable(text, start, position)
            ):
                continue
            if name == "kanji":
                if written := self._amounts.write_kanji(output):
                    spans.append(Span(start, position, Kind.NUMBER, written))
                continue
            if name == "fraction":
                name, output = "number", f"{match['above']}/{match['below']}"
            elif name == "number":
                first, last = match.span("amount")
                amount = self._amounts.write(text, first, last, last_rewritten)
                if amount != match["amount"]:
                    output, last_rewritten = (
                        text[start:first] + amount + text[last:position],
                        position,
                    )
                if not amount.isascii() and self._target.code != self._source.code:
                    output = re.sub(r"\d", lambda digit: str(int(digit[0])), output)
            elif name == "opaque" and output[-1] == ")" and output.count(")") > output.count("("):
                position, output = position - 1, output[:-1]
            spans.append(Span(start, position, _KINDS.get(name, Kind.CODE), output))
        if hinted >= 0:
            spans = _with_formulas(text, spans)
        if self._source.code == "vi" and (" the " in text or _ENGLISH_HINT.search(text)):
            spans = overlay(spans, _english_passages(text))
        if (spans or "年" in text) and (dates := self._dates.find(text)):
            dated = [
                Span(start, end, Kind.NUMBER if target.isdigit() else Kind.TERM, target, source)
                for start, end, source, target in dates
            ]
            spans = overlay(spans, dated)
        return spans

    def _is_translatable(self, text: str, start: int, end: int) -> bool:
        """Whether a name is one that the corpus translates, or just a word in capitals."""
        word = text[start:end]
        if word in self._translated:
            return self._source.latin or not _IN_PHRASE.search(text, max(0, start - 2), end + 2)
        if not self._source.latin or len(word) == 1 or not word.isupper():
            return False
        if self._source.code == "vi":
            # Among small letters, LAN and CO are acronyms, though they spell syllables.
            before = text[max(0, start - 12) : start].split(" ")[-2:-1]
            after = text[end : end + 12].split()[:1]
            return bool(VIETNAMESE_ASCII_SYLLABLE.fullmatch(word)) and (
                end - start == len(text) or any(map(_is_stressed, before + after))
            )
        if len(word) > 5:
            return not _UNPRONOUNCEABLE.search(word)
        return word in _STRESSED_WORDS.split()

    def merge(self, text: str, spans: list[Span]) -> list[Span]:
        """Join spans that make one expression, so that no engine can reorder its parts."""
        groups: list[list[Span]] = []
        for span in spans:
            if groups and self._belong_together(text, groups[-1][-1], span):
                groups[-1].append(span)
            else:
                groups.append([span])
        merged = [group[0] if len(group) == 1 else _joined(text, group) for group in groups]
        return self._merge_lists(text, merged) if len(merged) >= _LONG_LIST else merged

    def _merge_lists(self, text: str, spans: list[Span]) -> list[Span]:
        """Make one span of a long list of numerals or elements, which an engine would shuffle."""
        runs = [[spans[0]]]
        for left, right in pairwise(spans):
            if text[left.end : right.start] in (", ", "、") and _is_item(left) and _is_item(right):
                runs[-1].append(right)
            else:
                runs.append([right])
        result = []
        for run in runs:
            if len(run) < _LONG_LIST:
                result += run
                continue
            listed = _joined(text, run)
            output = listed.output.replace("、", ", ") if self._target.spaced else listed.output
            result.append(listed._replace(output=output))
        return result

    def _belong_together(self, text: str, left: Span, right: Span) -> bool:
        if right.start - left.end > 1:
            return False
        gap, kinds = text[left.end : right.start], (left.kind, right.kind)
        if Kind.TERM in kinds:
            return False
        if gap == " ":
            if Kind.PLACEHOLDER in kinds or Kind.OPAQUE in kinds:
                return False
            return (
                not self._source.latin
                or Kind.SYMBOL in kinds
                or left.kind is right.kind is Kind.WORDS
                or bool(_CODE_WITH_NUMBER.match(text, left.start, right.end))
            )
        # An unknown Japanese word stays apart from its numeral, which engines place well.
        if _KANJI.match(text, left.end - 1) and right.kind in (Kind.NUMBER, Kind.NUMERALS):
            return False
        return not gap or gap in _JOINERS or (gap == "・" and left.kind is right.kind in _CODES)


def _is_item(span: Span) -> bool:
    text = span.output
    return span.kind is not Kind.TERM and len(text) <= 5 and text.isascii() and text.isalnum()


def _is_stressed(word: str) -> bool:
    """Whether a word is Vietnamese in capitals."""
    letters = word.strip(",.;:!?()")
    return letters.isupper() and (
        not letters.isascii() or bool(VIETNAMESE_ASCII_SYLLABLE.fullmatch(letters))
    )


def _joined(text: str, group: list[Span]) -> Span:
    output = group[0].output + "".join(
        text[left.end : right.start] + right.output for left, right in pairwise(group)
    )
    kinds = {span.kind for span in group}
    kind = kinds.pop() if len(kinds) == 1 else Kind.OPAQUE if Kind.OPAQUE in kinds else Kind.CODE
    if kind is Kind.CODE and Kind.PLACEHOLDER in kinds:
        kind = Kind.PLACEHOLDER
    return Span(group[0].start, group[-1].end, kind, output)


def _english_passages(text: str) -> list[Span]:
    """English phrases in Vietnamese text. Names such as Bank of America are left to the engine."""
    passages = []
    function_words = _ENGLISH.split()
    for match in _ASCII_WORDS.finditer(text):
        foreign = [
            word
            for word in re.finditer("[A-Za-z]+", match[0])
            if word[0].lower() in function_words
            or word[0] == "A"
            or not VIETNAMESE_ASCII_SYLLABLE.fullmatch(word[0])
        ]
        small = [word[0] for word in foreign if word[0].islower()]
        content = [word for word in small if word not in function_words]
        is_english = len(content) < len(small) or (
            len(content) > 1 and any(map(_ENGLISH_ENDING.search, content))
        )
        if len(foreign) >= 3 and content and is_english:
            start, end = match.start() + foreign[0].start(), match.start() + foreign[-1].end()
            # After "of" or "the" comes English, even if it spells a syllable, as "tin" does.
            if foreign[-1][0] in function_words and (last := _NOUN.match(text, end, match.end())):
                end = last.end()
            passages.append(Span(start, end, Kind.WORDS, text[start:end]))
    return passages
