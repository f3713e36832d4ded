"""Cutting text into the words that phrase-based translation works on."""

import re
import unicodedata
from collections.abc import Callable
from functools import cache, lru_cache
from itertools import chain
from typing import Any

from hybridmt_ray.text.languages import HAN, KATAKANA

HAN_AND_KANA = f"{HAN}{KATAKANA}\u3041-\u309f"
"""The scripts whose runs go to a word segmenter, as the inside of a character class."""

SHORT_PLACEHOLDER = r"%(?:\(\w+\))?[sdfr](?![A-Za-z])|\{[A-Za-z0-9_.]*\}"
"""Those that are one token."""


@cache
def _pattern(single_digits: bool) -> re.Pattern[str]:
    # Python's \w leaves out combining marks, which would cut Indic words at every vowel sign.
    marks = "".join(c for c in map(chr, range(0x300, 0x2100)) if unicodedata.category(c)[0] == "M")
    letters = rf"[^\W\d_{HAN_AND_KANA}]" if single_digits else rf"[^\W{HAN_AND_KANA}]"
    run = rf"{letters}++(?:[{marks}\u200c\u200d]++{letters}*+)*+"
    if single_digits:
        return re.compile(rf"{run}|[{HAN_AND_KANA}]+|\S")
    joint = r"[-'’](?=[^\W\d])|(?<=\d)[.,:](?=\d)"
    others = rf"[{HAN_AND_KANA}]+|{SHORT_PLACEHOLDER}|\.{{2,}}|-+|=+|\S"
    return re.compile(rf"{run}(?:(?:{joint}){run})*|{others}")


@cache
def _mecab() -> Any:
    import MeCab
    import unidic_lite

    folder = unidic_lite.DICDIR
    return MeCab.Tagger(f'-r "{folder}/mecabrc" -d "{folder}" -Owakati')


_starts_unspaced = re.compile(f"[{HAN_AND_KANA}]").match
REMEMBERED = 1 << 13
"""How many recent pieces of text keep their words. One sentence's candidates share most pieces."""


@lru_cache(REMEMBERED)
def _split_japanese(run: str) -> list[str]:
    return _mecab().parse(run).split() if len(run) > 1 and _starts_unspaced(run) else [run]


def _split_chinese(run: str) -> list[str]:
    return list(run) if _starts_unspaced(run) else [run]


@cache
def _chunk_splitter(single_digits: bool) -> Callable[[str], list[str]]:
    return lru_cache(REMEMBERED)(_pattern(single_digits).findall)


def split_words(text: str, lang: str, single_digits: bool = False) -> list[str]:
    """Words, numbers and symbols. Together they hold every character of the text but its spaces.

    Japanese goes through MeCab with UniDic and Chinese is cut into characters. Numbers and Latin
    words are cut alike in every language, so that they match across a sentence pair.
    """
    if lang in ("ja", "zh"):
        runs = _pattern(single_digits).findall(text)
        pieces = map(_split_japanese if lang == "ja" else _split_chinese, runs)
    else:
        pieces = map(_chunk_splitter(single_digits), text.split())
    return list(chain.from_iterable(pieces))
