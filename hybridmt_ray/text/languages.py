"""What the text layer needs to know about scripts and about how each language writes numbers."""

import re
from typing import NamedTuple

from hybridmt_ray.language_tags import primary_language

# Bodies of character classes.
HAN = "\u3005-\u3007\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
KATAKANA = "\u30a1-\u30fa\u30fc-\u30ff"
KANA = "\u3041-\u30fa\u30fc-\u30ff\u31f0-\u31ff"
UNSPACED = f"{HAN}{KANA}\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"
ACCENTED = "À-ÖØ-öø-\u024f\u1e00-\u1eff"
LATIN = f"A-Za-z{ACCENTED}"
MARKS = "\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0900-\u0963\u0981-\u09e3\u0a01-\u0dff\u200c\u200d"
SUPERSCRIPTS = "²³¹\u2070-\u209f"
GREEK = "µ\u0391-\u03c9"

LETTER = re.compile(r"[^\W\d_]")
UNSPACED_LETTER = re.compile(f"[{UNSPACED}]")
VIETNAMESE_ASCII_SYLLABLE = re.compile(
    r"(?:ngh?|[cgknpt]h|tr|gi|qu|[bcdghklmnprstvx])?"
    r"(?:(?:o?a|o?e|i|oo?|u|uy)(?:ng|nh|m|n)?|o?a[iouy]|o?eo|i[au]|oi|u[ai]|uy[au]|y)",
    re.IGNORECASE,
)


class Notation(NamedTuple):
    """The decimal mark and the separator of thousands."""

    decimal: str
    group: str


class Language(NamedTuple):
    """A language code and the habits that follow from it."""

    code: str
    spaced: bool
    """Words are written apart."""
    latin: bool
    """Latin letters may be its own words. Otherwise they are quoted names and symbols."""
    notation: Notation | None


_UNSPACED = {"ja", "zh", "yue", "th", "lo", "km", "my"}
_OTHER_SCRIPTS = "am ar as be bg bn el fa gu he hi hy ka kn ko mk ml mr ne or pa ru si ta te uk ur"
_NOTATIONS = {
    code: notation
    for notation, codes in (
        (Notation(".", ","), "en ja zh ko th he as bn hi"),
        (Notation(",", "."), "vi de es it pt nl da id tr ro el"),
        (Notation(",", " "), "fr ru uk pl cs sk sv fi nb no hu bg"),
    )
    for code in codes.split()
}


def language(tag: str) -> Language:
    """Describe a language. One that is not listed has spaces and its numbers stay as written."""
    code = primary_language(tag)
    spaced = code not in _UNSPACED
    latin = spaced and code not in _OTHER_SCRIPTS.split()
    return Language(code, spaced, latin, _NOTATIONS.get(code))
