"""Check a translation against its segment, and make the best of one that fails."""

import html
import re
from collections import Counter
from collections.abc import Sequence
from decimal import Decimal
from functools import cached_property, lru_cache
from itertools import pairwise

from hybridmt_ray.text.languages import ACCENTED, LETTER, UNSPACED_LETTER, Language, language
from hybridmt_ray.text.locate import BLOT, NUMBER_BLOT, find_alone, locate, wanted_targets
from hybridmt_ray.text.loops import find_loop, remove_loops
from hybridmt_ray.text.markup import TAG
from hybridmt_ray.text.mend import Fault, mend
from hybridmt_ray.text.number_words import has_number_words, word_values
from hybridmt_ray.text.patterns import ENTITY, PLACEHOLDER, URL
from hybridmt_ray.text.quantities import SCALES, amount_value
from hybridmt_ray.text.segment import Constraint, Segment

SEVERITY = {
    "blank": 100,
    "copied": 12,
    "too_long": 10,
    "loop": 8,
    "too_short": 6,
    "missing_term": 5,
    "missing_span": 4,
    "missing_number": 4,
    "invented_number": 2,
    "invented_markup": 2,
    "unknown_token": 2,
    "repeated_span": 1,
}
"""Every flag, and how much it counts against a candidate when none is clean."""

_SUSPECT = re.compile(r"[\d<>&%{}⁇\ufffd▁@_/w\[](?<![^/]/)(?<![^w]w)")
_UNKNOWN_TOKEN = re.compile(r"<unk>|\[UNK\]|[⁇\ufffd▁]|@@|@-@")
_MARKUP = re.compile(
    rf"{URL}|{TAG}|{PLACEHOLDER}|{ENTITY}|>>\w+<<|%\([A-Za-z_]*\)?|[A-Za-z_]*+(?<!\([A-Za-z])\)s\b|[<>{{}}]"
)
_MARKUP_SIGN = re.compile(r"[<>&%{}_]|://|www\.")
_DIGITS = re.compile(r"\d\d*(?:[.,]\d+)*")
_ORDINARY_WORDS = re.compile("[A-Za-z][a-z ]*")
_ACCENTED = re.compile(f"[{ACCENTED}]")
_NOT_LETTERS = re.compile(r"[\W\d_]+")


class _Source:
    """What the checks need from a segment, worked out once for all its candidates."""

    def __init__(self, segment: Segment, source: Language, length_ratio: float) -> None:
        self.segment, self._language = segment, source
        self.wanted = wanted_targets(segment.constraints)
        self.free = segment.text
        fixed, has_terms = 0, False
        for start, end, target, is_term in segment.constraints:
            has_terms |= is_term
            self.free = self.free[:start] + BLOT * (end - start) + self.free[end:]
            fixed += len(target)
        expected = (len(self.free) - self.free.count(BLOT)) * length_ratio
        # Short segments vary most, so each bound has slack of a few characters of the target.
        slack = 6 * max(1.0, length_ratio) ** 0.5
        self.shortest = fixed + 0.38 * expected - slack / 2
        self.longest = fixed + 2.2 * expected + 3 * slack
        # Terms are words too, and may need nothing for the particles between them.
        self.needs_words = expected >= (5 * max(1.0, length_ratio) if has_terms else 2)
        self.numbers = _DIGITS.findall(self.free)
        self.unique = [
            target
            for _, _, target, is_term in segment.constraints
            if not (is_term or target.isdigit() or _ORDINARY_WORDS.fullmatch(target))
        ]

    @cached_property
    def longest_word(self) -> str:
        return max(self.free.replace(BLOT, " ").split(), key=len, default="")[1:7]

    @cached_property
    def values(self) -> Counter[Decimal]:
        """The values that the translation may write in digits beside its constraints."""
        values = word_values(self.free, self._language.code)
        for number in self.numbers:
            values.update(_readings(number))
        return values

    @cached_property
    def loops(self) -> bool:
        """A source that repeats itself may be translated by a text that does."""
        words = self.free.lower().split() if self._language.spaced else list(self.free)
        pairs = Counter(pairwise(words))
        return max(pairs.values(), default=0) >= 3 or bool(
            find_loop(self.free, self._language.spaced)
        )

    @cached_property
    def letters(self) -> str:
        """The letters that need translating. A name or a borrowed word or two need none."""
        letters = _NOT_LETTERS.sub("", self.free).lower()
        plain_words = sum(word.islower() for word in self.free.split())
        return letters if plain_words >= 2 or not letters.isascii() else ""


def _readings(number: str) -> set[Decimal]:
    """The values of a number under either decimal mark."""
    readings = {re.sub("[.,]", "", number)}
    if (mark := max(number.rfind("."), number.rfind(","))) > 0:
        decimal = re.sub("[.,]", "", number[:mark]) + "." + number[mark + 1 :]
        readings = readings | {decimal} if len(number) - mark == 4 else {decimal}
    return set(map(Decimal, readings))


class Verifier:
    """The checks of one direction.

    ``length_ratio`` is the mean number of target characters per source character in training.
    """

    def __init__(self, source_lang: str, target_lang: str, length_ratio: float) -> None:
        self._source, self._target = language(source_lang), language(target_lang)
        self._length_ratio = length_ratio
        self._study = lru_cache(maxsize=4096)(self._study_segment)
        scale = SCALES.get(self._target.code, "(?!)")
        self._number = re.compile(rf"\d\d*(?:[.,]\d+)*(?: ?(?:{scale})(?:\d+(?:{scale})?)*)?")
        self._added_scale = re.compile(rf"{NUMBER_BLOT}( ?(?:{scale}))")

    def _study_segment(self, segment: Segment) -> _Source:
        return _Source(segment, self._source, self._length_ratio)

    def flags(self, segment: Segment, text: str) -> tuple[str, ...]:
        """Name what is wrong with a translation. Nothing is wrong with most."""
        found = self._check(self._study(segment), text)
        return tuple(dict.fromkeys(found)) if found else ()

    def safest(self, segment: Segment, texts: Sequence[str]) -> tuple[int, str, tuple[str, ...]]:
        """Pick the least faulty of ``texts``, the earliest of equals, and mend it.

        The mended text holds every protected span once and no invented number or markup. The
        flags are those of the text before mending, and any that remain after.
        """
        source = self._study(segment)
        checked = [self._check(source, text) for text in texts]
        index = min(range(len(texts)), key=lambda at: sum(map(SEVERITY.__getitem__, checked[at])))
        text, found = texts[index], checked[index]
        if found:
            text = self._mend(source, text, found)
            found = found + self._check(source, text)
        return index, text, tuple(dict.fromkeys(found))

    def _mend(self, source: _Source, text: str, found: list[str]) -> str:
        segment = source.segment
        if "blank" not in found:
            if "invented_markup" in found:
                text = re.sub(ENTITY, lambda entity: html.unescape(entity[0]), text)
            if "loop" in found:
                text = remove_loops(text, self._target.spaced)
            lacking = self._lacking_numbers(source, locate(text, source.wanted)[1])
            required = Segment(segment.text, (*segment.constraints, *lacking))
            mended = mend(required, text, lambda rest: self._faults(source, rest), self._target)
            if mended is not None and any(map(str.isalnum, mended)):
                return mended
        # Nothing of the translation is usable. The source at least loses nothing.
        text = segment.text
        for start, end, target, _ in reversed(segment.constraints):
            text = text[:start] + target + text[end:]
        return text

    def _check(self, source: _Source, text: str) -> list[str]:
        found = []
        rest = text
        if source.wanted:
            places, rest = locate(text, source.wanted)
            if None in places:
                for constraint, place in zip(source.segment.constraints, places, strict=True):
                    if place is None:
                        is_word = constraint.is_term and not _DIGITS.search(constraint.target)
                        found.append("missing_term" if is_word else "missing_span")
        if (
            _SUSPECT.search(rest)
            or (NUMBER_BLOT in rest and self._added_scale.search(rest))
            or (source.unique and any(target in rest for target in source.unique))
        ):
            found += [fault.flag for fault in self._faults(source, rest)]
        if source.numbers and self._lacking_numbers(source, rest):
            found.append("missing_number")
        has_words = LETTER.search(rest)
        if not has_words and not any(map(str.isalnum, text)):
            return [*found, "blank"]
        if len(text) < source.shortest or (not has_words and source.needs_words):
            found.append("too_short")
        elif len(text) > source.longest:
            found.append("too_long")
        if find_loop(rest, self._target.spaced) and not source.loops:
            found.append("loop")
        if self._is_copy(source, rest):
            found.append("copied")
        return found

    def _is_copy(self, source: _Source, rest: str) -> bool:
        if self._source.spaced == self._target.spaced:
            if source.longest_word not in rest or self._source.code == self._target.code:
                return False
        elif not UNSPACED_LETTER.search(rest):
            # Letters with accents are no Japanese, whichever word they come from.
            if self._target.spaced or _ACCENTED.search(rest):
                return not self._target.spaced and bool(source.letters)
        else:
            copied = len(UNSPACED_LETTER.findall(rest)) if self._target.spaced else 0
            return copied > 0 and copied > 0.8 * len(source.letters)
        return _NOT_LETTERS.sub("", rest).lower() == source.letters != ""

    def _lacking_numbers(self, source: _Source, rest: str) -> list[Constraint]:
        """The numbers without a constraint that are there neither in digits nor in words."""
        written = _DIGITS.findall(rest)
        if all(number in written for number in source.numbers):
            return []
        values = word_values(rest, self._target.code)
        for number in written:
            values.update(_readings(number))
        can_read_words = has_number_words(self._target.code)
        return [
            Constraint(*number.span(), number[0])
            for number in _DIGITS.finditer(source.free)
            if number[0] != "1"
            and (can_read_words or len(number[0]) > 1)
            and values.keys().isdisjoint(_readings(number[0]))
        ]

    def _faults(self, source: _Source, rest: str) -> list[Fault]:
        """What a translation holds, beside its constraints, that its source gives no reason for."""
        faults: list[Fault] = []

        def note(flag: str, start: int, end: int) -> None:
            nonlocal rest
            faults.append(Fault(start, end, flag))
            rest = rest[:start] + BLOT * (end - start) + rest[end:]

        for target in source.unique:
            while target in rest and target not in source.free:
                if (start := find_alone(rest, target)) < 0:
                    break
                note("repeated_span", start, start + len(target))
        for match in _UNKNOWN_TOKEN.finditer(rest):
            if match[0] not in source.free:
                note("unknown_token", *match.span())
        if _MARKUP_SIGN.search(rest):
            for match in _MARKUP.finditer(rest):
                if match[0] not in source.free:
                    note("invented_markup", *match.span())
        for match in self._added_scale.finditer(rest):
            if not any(value >= 100 for value in source.values):
                note("invented_number", *match.span(1))
        used: Counter[Decimal] = Counter()
        for match in self._number.finditer(rest):
            if not self._is_licensed(source, match[0], used):
                note("invented_number", *match.span())
        return faults

    def _is_licensed(self, source: _Source, number: str, used: Counter[Decimal]) -> bool:
        if _DIGITS.fullmatch(number):
            readings = _readings(number)
        else:
            readings = {amount_value(number, self._target) or Decimal(-1)}
        for value in readings:
            if used[value] < source.values[value]:
                used[value] += 1
                return True
        # Where the source's number words are unknown, any small or round number may be one.
        return (
            not has_number_words(self._source.code)
            and bool(re.fullmatch(r"\d\d?|\d0+", number))
            and all(number != constraint.target for constraint in source.segment.constraints)
        )
