"""Find the targets of a segment's constraints in a translation.

Checking, mending and assembling all look through this one function, so they cannot disagree.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from hybridmt_ray.text.languages import UNSPACED_LETTER
from hybridmt_ray.text.number_words import VIETNAMESE_MONTHS
from hybridmt_ray.text.segment import Constraint

# What is found is blotted out. A number gets a blot of its own, so a scale after it shows.
BLOT, NUMBER_BLOT = "\x00", "\x01"

_WITH_UNIT = re.compile(r"([-−]?[\d.,]*\d)( ?)([%°].*|[A-Za-z]{2}.*|(?<= )[A-Za-z])")
_ORDINAL_ENDING = re.compile(r"(?:st|nd|rd|th|er|ème)\b")
# At the end of a date, năm and mười could be the start of the year or of another month.
_MONTH_NUMBER = re.compile(r"(?<=tháng )(?!(?:5|10)$)(?:1[0-2]|[1-9])\b")
_INFLECTION = re.compile(r"(?:e?[sn]?|er|em|x)\b")


class Wanted(NamedTuple):
    """One constraint, ready to be looked for."""

    number: int
    spellings: tuple[str, ...]
    is_term: bool


def wanted_targets(constraints: Sequence[Constraint]) -> list[Wanted]:
    """Order targets longest first, so that ``(12)`` is not taken for ``12``."""
    wanted = []
    for number, (_, _, target, is_term) in enumerate(constraints):
        spellings: tuple[str, ...] = (target,)
        if is_term:
            spellings = _term_spellings(target)
        elif not target.isdigit() and (unit := _WITH_UNIT.fullmatch(target)):
            spellings = (target, unit[1] + ("" if unit[2] else " ") + unit[3])
        elif target[0] in "([" and " " in target:
            spellings = (target, target.replace(" ", ""))
        wanted.append(Wanted(number, spellings, is_term))
    if len(wanted) > 1:
        wanted.sort(key=lambda item: -len(item.spellings[0]))
    return wanted


def _term_spellings(target: str) -> tuple[str, ...]:
    lowered = lower_in_place(target)
    if " " in target and UNSPACED_LETTER.search(target):
        return lowered, lowered.replace(" ", "")
    if "tháng " in lowered:
        return lowered, with_month_name(lowered)
    return (lowered,)


def with_month_name(date: str) -> str:
    """The other way to write a Vietnamese date, which an engine may prefer."""
    return _MONTH_NUMBER.sub(lambda month: VIETNAMESE_MONTHS[int(month[0]) - 1], date)


def lower_in_place(text: str) -> str:
    """Lower case of the same length."""
    return text.replace("İ", "i").lower()


def _in_word(character: str) -> bool:
    return character.isalnum() and (character < "\u0e00" or not UNSPACED_LETTER.match(character))


def runs_together(left: str, right: str) -> bool:
    """Whether two texts would make one word or number if nothing stood between them."""
    if not left or not right or left[-1] == " " or right[0] == " ":
        return False
    if _in_word(left[-1]):
        if _in_word(right[0]):
            return True
        return right[0] in ".," and left[-1].isdigit() and right[1:2].isdigit()
    return left[-1] in ".," and right[0].isdigit() and left[-2:-1].isdigit()


def _stands_alone(text: str, start: int, end: int, is_term: bool) -> bool:
    if (
        start
        and text[start - 1] != " "
        and runs_together(text[max(start - 2, 0) : start], text[start:end])
    ):
        return False
    if text[end : end + 1] in " " or not runs_together(text[start:end], text[end : end + 2]):
        return True
    if text[end - 1].isdigit():
        return bool(_ORDINAL_ENDING.match(text, end))
    return is_term and text[end].isalpha() and bool(_INFLECTION.match(text, end))


def find_alone(text: str, target: str, is_term: bool = False, whole: str | None = None) -> int:
    """Where ``target`` is in ``text`` and no part of a longer word or number in ``whole``."""
    start = text.find(target)
    while start >= 0 and not _stands_alone(whole or text, start, start + len(target), is_term):
        start = text.find(target, start + 1)
    return start


def locate(text: str, wanted: list[Wanted]) -> tuple[list[tuple[int, int] | None], str]:
    """Give each constraint's place, or None, and the text with those places blotted out."""
    places: list[tuple[int, int] | None] = [None] * len(wanted)
    rest = text
    for number, spellings, is_term in wanted:
        for spelling in spellings:
            start = find_alone(lower_in_place(rest) if is_term else rest, spelling, is_term, text)
            if start >= 0:
                end = start + len(spelling)
                places[number] = start, end
                blot = NUMBER_BLOT if spelling[-1].isdigit() else BLOT
                rest = rest[:start] + blot * len(spelling) + rest[end:]
                break
    return places, rest
