"""Recognising a language in the labels that files carry: ``ja-JP``, ``Japanese``, ``text_ja``."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

_TAG = re.compile(r"[a-z]{2,3}(-(latn|cyrl|arab|hans|hant|jpan|kore|deva))?(-([a-z]{2}|\d{3}))?")
_DECORATED = re.compile(
    r"(?:text|sentence|term|source|target|translation)[-. ](?P<after>.+)"
    r"|(?P<before>.+)[-. ](?:text|sentence|term)"
    r"|.*[(\[](?P<inside>.+)[)\]]"
)
_NAMES = {
    "ar": ("arabic",),
    "de": ("german", "deutsch", "ドイツ語"),
    "en": ("english", "eng", "英語", "tiếng anh"),
    "es": ("spanish", "español"),
    "fr": ("french", "français", "フランス語"),
    "hi": ("hindi",),
    "it": ("italian", "italiano"),
    "ja": ("japanese", "jpn", "jp", "日本語", "tiếng nhật"),
    "ko": ("korean", "한국어", "韓国語"),
    "nl": ("dutch", "nederlands"),
    "pt": ("portuguese", "português"),
    "ru": ("russian", "русский"),
    "th": ("thai", "タイ語"),
    "vi": ("vietnamese", "vie", "vn", "ベトナム語", "tiếng việt"),
    "zh": ("chinese", "中文", "中国語", "tiếng trung"),
}
_CODE_OF = {name: code for code, names in _NAMES.items() for name in names}


def fold(label: str) -> str:
    """A label without the differences that people do not see or mean."""
    return " ".join(unicodedata.normalize("NFKC", label).casefold().split())


def _as_tag(label: str) -> str:
    label = fold(label).replace("_", "-")
    return _CODE_OF.get(label, label)


@lru_cache(maxsize=4096)
def closeness(label: str, lang: str) -> int:
    """3 for the same tag, 2 if one only adds a region or script, 1 for ``text_ja``, else 0."""
    found, wanted = _as_tag(label), _as_tag(lang)
    if found == wanted:
        return 3
    general, specific = sorted((found, wanted), key=len)
    if _TAG.fullmatch(specific) and specific.startswith(general + "-"):
        return 2
    decorated = _DECORATED.fullmatch(found)
    if decorated and closeness(next(filter(None, decorated.groups())), lang):
        return 1
    return 0


def closest(labels: Sequence[str], lang: str, other: str = "") -> list[int]:
    """The positions of the labels that best name ``lang``, and do not name ``other`` better."""
    ranks = [
        rank if (rank := closeness(label, lang)) >= closeness(label, other) else 0
        for label in labels
    ]
    best = max(ranks, default=0)
    return [position for position, rank in enumerate(ranks) if best and rank == best]


def names_a_language(label: str) -> bool:
    """Whether a label is one of the widely used languages."""
    return any(closeness(label, code) for code in _NAMES)
