"""One spelling for each text, for training corpora and segments alike.

This is narrower than NFKC, which would turn ``10³`` into ``103`` and ``½`` into ``1⁄2``.
"""

import re
import unicodedata
from itertools import chain

from hybridmt_ray.language_tags import primary_language

# Kangxi radicals and Latin ligatures come out of PDF files; the rest is half- and full-width.
_COMPATIBLE = chain(
    range(0x2F00, 0x2FD6), range(0xFB00, 0xFB07), range(0xFF01, 0xFFE3), range(0xFFE4, 0xFFEF)
)
_INVISIBLE = chain(
    (0x00AD, 0x034F, 0x061C, 0x180E, 0x200B, 0x200E, 0x200F, 0xFEFF),
    range(0x202A, 0x202F),
    range(0x2060, 0x206A),
    range(0xFE00, 0xFE0E),
    range(0xE0100, 0xE01F0),
)
_CONTROLS = chain(range(0x20), range(0x7F, 0xA0), (0xFFFE, 0xFFFF))
_FOLDS = {
    **{chr(code): unicodedata.normalize("NFKC", chr(code)) for code in _COMPATIBLE},
    **{chr(code): "" for code in _INVISIBLE},
    **{chr(code): " " for code in _CONTROLS},
    **{chr(code): "\ufffd" for code in range(0xD800, 0xE000)},
    "\u2010": "-",
    "\u2011": "-",
    "゛": "\u3099",
    "゜": "\u309a",
}
# Characters beyond the first plane go in as a range: a class that lists them is searched in turn.
_FOLDABLE = re.compile(
    "[" + "".join(re.escape(key) for key in _FOLDS if key <= "\uffff") + "\U000e0100-\U000e01ef]"
)
# Joiners spell words in Indic and Arabic scripts and build emoji. Elsewhere they are debris.
_IDLE_JOINERS = re.compile(
    "(?<![\u0590-\u1cff\u2190-\u2bff\ua800-\uabff\ufe0f\u200c\u200d\U00010000-\U0001ffff])"
    "[\u200c\u200d]+"
)


def _tone_moves() -> tuple[dict[str, str], dict[str, str]]:
    """Map each of oa, oe and uy to its tone on the first vowel, and back."""
    to_first = {}
    for pair in ("oa", "oe", "uy"):
        for first, second in map(tuple, (pair, pair.upper(), pair.title())):
            for tone in "\u0300\u0301\u0303\u0309\u0323":
                late = unicodedata.normalize("NFC", first + second + tone)
                to_first[late] = unicodedata.normalize("NFC", first + tone + second)
    return to_first, {early: late for late, early in to_first.items()}


_TO_FIRST, _TO_SECOND = _tone_moves()
_EARLY, _LATE = "".join({pair[0] for pair in _TO_SECOND}), "".join({pair[1] for pair in _TO_FIRST})
# Only the pairs whose tone may be in the wrong place, since each match costs a call.
_TONED_PAIR = re.compile(
    rf"[oOuU{_EARLY}](?:[{_LATE}](?![^\W\d_])|(?<![oOuU])[aeyAEY](?:(?=\w)|(?<=[qQ]..)))"
)
_ZERO_WIDTH_GAP = re.compile(r"(?<!\w)(\w{1,16}+)\u200b++(?=(\w{1,16}+))")
_TWO_SYLLABLES = re.compile("[aeiouy\u0300-\u036f][b-df-hj-np-tv-xzđ]+[aeiouy]", re.IGNORECASE)


def _place_tone(match: re.Match[str]) -> str:
    """Write hòa and thủy, but hoàn and quý."""
    start, end = match.span()
    text, pair = match.string, match[0]
    on_second = text[end : end + 1].isalpha() or text[start - 1 : start] in ("q", "Q")
    return (_TO_SECOND if on_second else _TO_FIRST).get(pair, pair)


def _part_syllables(match: re.Match[str]) -> str:
    """A zero-width space between two Vietnamese syllables is a space. Inside one it is nothing."""
    joined = unicodedata.normalize("NFD", match[1] + match[2])
    return match[1] + " " * bool(not joined.isascii() and _TWO_SYLLABLES.search(joined))


def fold(text: str, lang: str) -> str:
    """Normalise the characters of a text and leave its spaces where they are."""
    if text.isascii() and text.isprintable():
        return text
    is_vietnamese = primary_language(lang) == "vi"
    if is_vietnamese and "\u200b" in text:
        text = _ZERO_WIDTH_GAP.sub(_part_syllables, unicodedata.normalize("NFC", text))
    text = _FOLDABLE.sub(lambda match: _FOLDS[match[0]], text)
    if "\u200c" in text or "\u200d" in text:
        text = _IDLE_JOINERS.sub("", text)
    text = unicodedata.normalize("NFC", text)
    if is_vietnamese:
        text = _TONED_PAIR.sub(_place_tone, text.replace("\u00d0", "\u0110"))
    return text


def normalize(text: str, lang: str) -> str:
    """Compose, fold widths, drop invisible characters and leave single spaces on one line."""
    return " ".join(fold(text, lang).split())
