"""Joining words into text with the spacing and capitals that a reader expects."""

import re
from collections.abc import Container, Sequence

from hybridmt_ray.text.casing import SENTENCE_ENDS, capitalise
from hybridmt_ray.text.words import HAN_AND_KANA

_OPENING = frozenset("([{“‘«¿¡「『【〈《〔")
_CLOSING = frozenset([*")]}”’».,;:!?%…‰」』】〉》〕、。।॥", "..", "..."])
_QUOTES = frozenset("\"'`")
_TIGHT = frozenset("/\\_")
_PUNCTUATION = _OPENING | _CLOSING | _QUOTES | _TIGHT
_has_unspaced = re.compile(f"[{HAN_AND_KANA}\u3000-\u303f\u30fb\uff00-\uffef]").search


def join_words(
    words: Sequence[str],
    lang: str,
    source: str = "",
    verbatim: Container[int] = (),
    capitals: bool = False,
    single_digits: bool = False,
) -> str:
    """Write words as text.

    Symbols that touched in ``source`` touch again. The words at the positions ``verbatim`` keep
    their case. With ``capitals``, each sentence opens with one. With ``single_digits``,
    neighbouring digits are one number.
    """
    spaced = lang not in ("ja", "zh")
    pieces: list[str] = []
    open_quotes: set[str] = set()
    left, after_opening, opens_sentence = "", True, capitals
    is_in_run = False
    for index, word in enumerate(words):
        # Most words are letters after letters, and need none of the rules below.
        if is_in_run and word.isalpha() and (spaced or "\u3041" <= word < "\ua000"):
            pieces.append(" " + word if spaced else word)
            left = word
            continue
        opening = closing = False
        if word in _PUNCTUATION:
            opening, closing = word in _OPENING, word in _CLOSING
            if word in _QUOTES:
                opening, closing = word not in open_quotes, word in open_quotes
                open_quotes ^= {word}
            elif word in _TIGHT:
                opening = closing = True
        if after_opening or closing:
            space = False
        else:
            copied = index in verbatim or index - 1 in verbatim
            if word[0].isdigit() and left[-1].isdigit():
                space = copied or not single_digits
            elif (
                word[0].isdigit() and left in ".," and index > 1 and words[index - 2][-1].isdigit()
            ):
                numbers = (words[index - 2] + mark + word for mark in ".,")
                space = copied or not single_digits or not any(n in source for n in numbers)
            else:
                space = _is_spaced(left, word, spaced, single_digits, source)
        if space:
            pieces.append(" ")
        left, after_opening, is_in_run = word, opening, word.isalpha()
        if opens_sentence and not opening:
            word = word if index in verbatim else capitalise(word)
            opens_sentence = False
        if capitals and word in SENTENCE_ENDS:
            opens_sentence = True
        pieces.append(word)
    return "".join(pieces)


def _is_spaced(left: str, right: str, spaced: bool, single_digits: bool, source: str) -> bool:
    if not spaced and (_has_unspaced(left[-1]) or _has_unspaced(right[0])):
        return False
    both_words = left[-1].isalnum() and right[0].isalnum()
    # Had two words touched, they would be one token: "12" and "a" must not become "12a".
    is_one_token = both_words and left[0].isalnum()
    if single_digits and left[-1].isdigit() != right[0].isdigit():
        is_one_token = False
    if not is_one_token and _touched(left, right, source):
        return False
    return spaced or both_words or f"{left} {right}" in source


def _touched(left: str, right: str, source: str) -> bool:
    """Whether the source has the two as one piece, and that is no mere habit of its script."""
    if left + right not in source or f"{left} {right}" in source:
        return False
    if left in _CLOSING or right in _OPENING:
        return not _has_unspaced(source)
    return not (_has_unspaced(left[-1]) or _has_unspaced(right[0]))
