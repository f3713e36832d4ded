"""Dates are written by rule, since an engine that swaps day and month still keeps every digit."""

import re
from typing import NamedTuple

from hybridmt_ray.text.languages import Language
from hybridmt_ray.text.number_words import MONTHS, VIETNAMESE_MONTHS, kanji_value

_YEAR_BEFORE_ERA = {"明治": 1867, "大正": 1911, "昭和": 1925, "平成": 1988, "令和": 2018}
_MONTH_NAMES = {code: names.split() for code, names in MONTHS.items()}
_MONTH_NUMBERS = {
    name.lower(): number
    for names in (*_MONTH_NAMES.values(), VIETNAMESE_MONTHS)
    for number, name in enumerate(names, 1)
} | {"giêng": 1, "bốn": 4}

_DAY = r"(?:3[01]|[12]\d|0?[1-9])(?!\d)"
_MONTH = r"(?:1[0-2]|0?[1-9])(?!\d)"
_YEAR = r"[12]\d{3}"
_KANJI = "一二三四五六七八九"
_IN_KANJI = f"[二三四五六]?十[{_KANJI}]?|[{_KANJI}]"
_END = r"(?![^\W\u3005-\u9fff]|[-/.,:]\d)"


def _named_month_patterns(code: str, day_mark: str) -> list[str]:
    month = f"(?P<month>{'|'.join(_MONTH_NAMES[code])})"
    day = f"(?P<day>{_DAY}){day_mark}"
    patterns = [rf"{day} {month}(?:,? (?P<year>{_YEAR}))?", rf"{month},? (?P<year>{_YEAR})"]
    if code == "en":
        patterns.append(rf"{month} {day}(?: ?, (?P<year>{_YEAR}))?")
    return patterns


def _vietnamese_patterns() -> list[str]:
    names = "mười (?:một|hai)|giêng|bốn|năm(?! \\d)|một|hai|ba|tư|sáu|bảy|tám|chín|mười"
    month = rf"[Tt]háng (?P<month>{_MONTH}|(?i:{names}))"
    year = rf"(?: ?,)? năm (?P<year>{_YEAR})"
    return [
        rf"(?:[Nn]gày|[Hh]ôm) (?:m[ùồ]ng )?(?P<day>{_DAY}) {month}(?:{year})?",
        rf"(?P<day>{_DAY}) {month}{year}",
        month + year,
    ]


_PATTERNS = {
    "ja": [
        rf"(?:(?P<era>{'|'.join(_YEAR_BEFORE_ERA)}) ?(?P<year>\d\d?|元|{_IN_KANJI})) ?年"
        rf"(?: ?(?P<month>{_MONTH}|十[一二]?|[{_KANJI}]) ?月"
        rf"(?: ?(?P<day>{_DAY}|{_IN_KANJI}) ?日)?)?",
        rf"(?:(?P<year>{_YEAR}) ?年 ?)?(?P<month>{_MONTH}) ?月(?: ?(?P<day>{_DAY}) ?日(?!間))?",
    ],
    "vi": _vietnamese_patterns(),
    "en": _named_month_patterns("en", "(?:st|nd|rd|th)?"),
    "de": _named_month_patterns("de", r"\."),
    "fr": _named_month_patterns("fr", "(?:er)?"),
}
# No date is without one of these, and they are quick to look for.
_HINTS = {
    "ja": "[年月]",
    "vi": "háng ",
    **{code: "|".join(MONTHS[code].split()) for code in MONTHS},
}


class Date(NamedTuple):
    """A date at ``text[start:end]``, in the source's words without its era, and the target's."""

    start: int
    end: int
    source: str
    target: str


def _value(part: str) -> int:
    if part.isdigit():
        return int(part)
    return _MONTH_NUMBERS.get(part.lower()) or int(kanji_value(part.replace("元", "一")))


def _write(year: int, month: int, day: int, code: str) -> str:
    """Parts that are zero are left out."""
    if code in ("ja", "vi"):
        parts = (
            (f"{year}年", f"{month}月", f"{day}日")
            if code == "ja"
            else (f"năm {year}", f"tháng {month}", f"ngày {day}")
        )
        given = [part for part, value in zip(parts, (year, month, day), strict=True) if value]
        return "".join(given) if code == "ja" else " ".join(reversed(given))
    written = _MONTH_NAMES[code][month - 1]
    if day and code == "en":
        written = f"{written} {day}{',' if year else ''}"
    elif day:
        written = f"{day}{'.' if code == 'de' else 'er' if day == 1 else ''} {written}"
    return f"{written} {year}" if year else written


class DateFinder:
    """Finds the dates of one language that can be written in another."""

    def __init__(self, source: Language, target: Language) -> None:
        self._source, self._target = source.code, target.code
        self._hint = None
        if source.code != target.code and {source.code, target.code} <= _PATTERNS.keys():
            self._hint = re.compile(_HINTS[source.code])
            before, after = (r"(?<![\w.,/-])", _END) if source.spaced else (r"(?<![\dA-Za-z.])", "")
            self._patterns = [re.compile(before + body + after) for body in _PATTERNS[source.code]]

    def find(self, text: str) -> list[Date]:
        """List the dates in order. Some may overlap; of those the longer comes first."""
        if self._hint is None or not self._hint.search(text):
            return []
        dates = [
            date
            for pattern in self._patterns
            for match in pattern.finditer(text)
            if (date := self._read(match)) is not None
        ]
        return sorted(dates, key=lambda date: (date.start, -date.end))

    def _read(self, match: re.Match[str]) -> Date | None:
        parts, (start, end) = match.groupdict(), match.span()
        year, month, day = (_value(parts.get(name) or "0") for name in ("year", "month", "day"))
        if era := parts.get("era"):
            year += _YEAR_BEFORE_ERA[era]
            if str(year) in match.string[max(0, start - 8) : end + 8]:
                return None
            if not month:
                return Date(start, end - 1, str(year), str(year))
        if not (year or day) and self._target == "vi":
            return None
        source = _write(year, month, day, "ja") if era else match[0]
        return Date(start, end, source, _write(year, month, day, self._target))
