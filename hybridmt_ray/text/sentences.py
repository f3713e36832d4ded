"""Cut a line into sentences, and a long sentence into clauses, never inside a protected span."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from typing import NamedTuple

from hybridmt_ray.text.languages import HAN, KANA, MARKS, Language
from hybridmt_ray.text.spans import Span

MAX_SPACED_CHARACTERS = 320
MAX_UNSPACED_CHARACTERS = 120
MAX_SPANS = 12
"""Constrained search slows and worsens with each span."""

_ABBREVIATIONS = frozenset(
    """fig figs no nos nr pat ser appl publ ref refs eq eqs ex tab vol pp para sec ch art approx ca
    cf vs viz al resp incl mr mrs ms dr prof st mt jr sr inc ltd co corp gen gov sen rep lt col sgt
    capt rev wt jan feb aug sept oct nov dec abb abs bzw bspw vgl ggf evtl usw sog gew bzgl inkl max
    mio mrd str mme mlle env éq réf tp ts ths gs pgs bs ks vd tr""".split()  # noqa: SIM905
)
_GERMAN_OPENERS = re.compile(
    r"(?:D(?:er|ie|as|ies|a|ann|abei)|Ein|Es|Er|Sie|I[nm]|Bei)(?:e[rsmn]?)?\b"
)
_CLOSERS = r"[\"'”’»)\]」』]"
_END_MARK = "[.!?。।॥؟۔።]"
# A pattern that opens with one class, not a repeated one, is several times quicker to search for.
_STOP = re.compile(f"{_END_MARK}{_END_MARK}*+{_CLOSERS}*+(?=.)")
_OPENING = re.compile(r" (?:[\"'“‘«„(\[¿¡-] ?)?(.)")
_LAST_WORD = re.compile(r"([\w.]*?) ?$")
_JAPANESE = re.compile(f"[{HAN}{KANA}]")
_QUOTED = re.compile(r"「[^「」]{0,80}」|『[^『』]{0,80}』|\([^()]{0,80}\)")
_CLAUSE_ENDS = (
    re.compile(r" ?; ?"),
    re.compile(rf" ?[,:] |、 ?|(?<=[{HAN}{KANA}]),"),
    re.compile(f" |(?<=[ぁ-ん])(?=[{HAN}ァ-ヺ])"),
    re.compile(f"(?<!\u200d)(?![{MARKS} ])(?<! )"),
)


class Cut(NamedTuple):
    """``text[start:end]`` goes to the engines; what lies before the next cut does not."""

    start: int
    end: int
    is_final: bool
    """It ends a sentence."""


class _Cover:
    """Answers whether a stretch of text touches a span."""

    def __init__(self, spans: list[Span]) -> None:
        self.starts = [span.start for span in spans]
        self.ends = [span.end for span in spans]

    def touches(self, start: int, end: int) -> bool:
        index = bisect_right(self.ends, start)
        return index < len(self.starts) and self.starts[index] < end


def _ends_sentence(text: str, stop: re.Match[str], language: Language) -> bool:
    start, end = stop.span()
    if text[start] not in ".!?":
        return True
    if not language.spaced:
        return bool(_JAPANESE.match(text, max(start - 1, 0))) and text[end] not in "とのをがは"
    opening = _OPENING.match(text, end)
    if (
        opening is None
        or opening[1].islower()
        or not (opening[1].isalpha() or opening[1] in "%{\ufffc")
    ):
        return False
    if text[start] != ".":
        return True
    last = _LAST_WORD.search(text[max(0, start - 12) : start])
    word = last[1] if last else ""
    if word.isdigit():
        is_ordinal = language.code == "de" and len(word) <= 2
        return not is_ordinal or bool(_GERMAN_OPENERS.match(text, end + 1))
    is_initial = word[-1:].isalpha() and (len(word) == 1 or word[-2] == ".")
    return not is_initial and word.lower() not in _ABBREVIATIONS


def _sentences(text: str, cover: _Cover, language: Language) -> Iterator[tuple[int, int]]:
    start = 0
    quoted = None
    for stop in _STOP.finditer(text):
        if cover.touches(*stop.span()) or not _ends_sentence(text, stop, language):
            continue
        if quoted is None:
            quoted = {place for quote in _QUOTED.finditer(text) for place in range(*quote.span())}
        if stop.start() not in quoted and stop.start() > start:
            yield start, stop.end()
            start = stop.end() + (text[stop.end()] == " ")
    yield start, len(text)


def _clauses(text: str, start: int, end: int, cover: _Cover, limit: int) -> Iterator[Cut]:
    """Cut an overlong sentence at every semicolon, then as evenly as its commas allow."""
    first = bisect_left(cover.starts, start)
    if end - start <= limit and bisect_left(cover.starts, end) - first <= MAX_SPANS:
        yield Cut(start, end, True)
        return
    while True:
        crowded = bisect_left(cover.starts, start) + MAX_SPANS
        reach = min(end, start + limit, *cover.starts[crowded : crowded + 1])
        gap = _best_gap(text, start, reach, end, cover)
        if gap is None:
            yield Cut(start, end, True)
            return
        yield Cut(start, gap[0] - (text[gap[0] - 1] == " "), False)
        start = gap[1]


def _best_gap(text: str, start: int, reach: int, end: int, cover: _Cover) -> tuple[int, int] | None:
    room = reach - start
    pieces = -(-(end - start) // room)
    aim = start + (end - start) // pieces
    for level, pattern in enumerate(_CLAUSE_ENDS if reach < end else _CLAUSE_ENDS[:1]):
        gaps = [
            gap.span()
            for gap in pattern.finditer(
                text, start + 1 + (room // 5 if level else 0), min(end, reach + 3)
            )
            if gap.start() <= reach
            and gap.end() < min(end, reach + 3)
            and not cover.touches(*gap.span())
        ]
        if gaps:
            return gaps[0] if level == 0 else min(gaps, key=lambda gap: abs(gap[0] - aim))
    if reach == end:
        return None
    # One span fills the room: cut after it.
    index = bisect_right(cover.ends, reach - 1)
    after = cover.ends[index] if cover.touches(reach - 1, reach) else reach
    following = after + (text[after : after + 1] == " ")
    return (after, following) if following < end else None


def split_line(text: str, spans: list[Span], language: Language) -> list[Cut]:
    """Cut one normalised line. Only spaces and clause punctuation fall between the cuts."""
    limit = MAX_SPACED_CHARACTERS if language.spaced else MAX_UNSPACED_CHARACTERS
    if len(text) <= limit and len(spans) <= MAX_SPANS and not _STOP.search(text):
        return [Cut(0, len(text), True)]
    cover = _Cover(spans)
    return [
        cut
        for start, end in _sentences(text, cover, language)
        for cut in _clauses(text, start, end, cover, limit)
    ]
