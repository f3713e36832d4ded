"""Cutting text into the words that phrase-based translation works on."""

import re
import unicodedata
from functools import cache
from typing import Any

KANJI = "\u3005-\u3007\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
KATAKANA = "\u30a1-\u30fa\u30fc-\u30ff"
UNSPACED = f"{KANJI}{KATAKANA}\u3041-\u309f"
"""The scripts written without spaces, as the inside of a character class."""

PLACEHOLDER = r"%(?:\(\w+\))?[sdfr](?![A-Za-z])|\{[A-Za-z0-9_.]*\}"


@cache
def _pattern(single_digits: bool) -> re.Pattern[str]:
    # Python's \w leaves out combining marks, which would cut Indic words at every vowel sign.
    marks = "".join(c for c in map(chr, range(0x300, 0x2100)) if unicodedata.category(c)[0] == "M")
    letters = rf"[^\W\d_{UNSPACED}]" if single_digits else rf"[^\W{UNSPACED}]"
    run = rf"{letters}++(?:[{marks}\u200c\u200d]++{letters}*+)*+"
    if single_digits:
        return re.compile(rf"{run}|[{UNSPACED}]+|\S")
    joint = r"[-'’](?=[^\W\d])|(?<=\d)[.,:](?=\d)"
    return re.compile(rf"{run}(?:(?:{joint}){run})*|[{UNSPACED}]+|{PLACEHOLDER}|\.{{2,}}|-+|=+|\S")


@cache
def _mecab() -> Any:
    import MeCab
    import unidic_lite

    folder = unidic_lite.DICDIR
    return MeCab.Tagger(f'-r "{folder}/mecabrc" -d "{folder}" -Owakati')


_starts_unspaced = re.compile(f"[{UNSPACED}]").match


def split_words(text: str, lang: str, single_digits: bool = False) -> list[str]:
    """Words, numbers and symbols. Together they hold every character of the text but its spaces.

    Japanese goes through MeCab with UniDic and Chinese is cut into characters. Numbers and Latin
    words are cut alike in every language, so that they match across a sentence pair.
    """
    tokens = _pattern(single_digits).findall(text)
    if lang not in ("ja", "zh"):
        return tokens
    words: list[str] = []
    for token in tokens:
        if len(token) == 1 or not _starts_unspaced(token):
            words.append(token)
        else:
            words += _mecab().parse(token).split() if lang == "ja" else token
    return words
