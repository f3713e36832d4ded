"""Characters that an engine never saw. It would drop them, so they are kept from it."""

import re
import unicodedata
from collections import Counter
from collections.abc import Set

from hybridmt_ray.text.languages import HAN, UNSPACED
from hybridmt_ray.text.spans import Kind, Span

# Punctuation that an engine does not know is shown to it as its plain equivalent.
LOOK_ALIKES = {
    mark: plain
    for plain, marks in {
        '"': "“”„«»「」『』〝〟",
        "'": "‘’‚‹›",
        "-": "–—―‒",
        "~": "〜",
        "(": "〔〈《",
        ")": "〕〉》",
        ",": "、・",
        ".": "。",
        "...": "…",
    }.items()
    for mark in marks
}
_HAN_RUN = re.compile(f"[{HAN}]+")
_CLUSTER_END = re.compile("[\u0300-\u036f\u200c\u200d\ufe00-\ufe0f]*")


def readable_alphabet(corpus: Set[str], model: Set[str]) -> set[str]:
    """The characters to show the engines, given those of the corpus and of the neural model.

    An imported model may know letters that a small corpus lacks, and SMT copies what it does not
    know. So the model's letters count too, in a script as large as kanji that the corpus uses.
    """
    scripts = Counter(map(_script, corpus))
    letters = {letter for letter in model if letter.isalpha() and scripts[_script(letter)] >= 200}
    return letters | (set(corpus) & set(model))


def _script(character: str) -> str:
    return unicodedata.name(character, "").partition(" ")[0]


def add_unknown(text: str, spans: list[Span], alphabet: frozenset[str]) -> list[Span]:
    """Add the symbols that some engine does not know, and the words with such letters."""
    result: list[Span] = []
    start = 0
    for span in (*spans, Span(len(text), len(text), Kind.OPAQUE, "")):
        position = start
        while position < span.start:
            character = text[position]
            if character in alphabet or character in LOOK_ALIKES:
                position += 1
                continue
            first, position = _word_around(text, position, start, span.start)
            kind = Kind.WORDS if text[first].isalpha() else Kind.SYMBOL
            result.append(Span(first, position, kind, text[first:position]))
            start = position
        result.append(span)
        start = span.end
    return result[:-1]


def _word_around(text: str, position: int, low: int, high: int) -> tuple[int, int]:
    """The word or symbol at a position. A run of kanji is taken to be words of two characters."""
    start, end = position, position + 1
    if _HAN_RUN.match(text, position, end):
        while start > low and _HAN_RUN.match(text, start - 1, start):
            start -= 1
        start = position - (position - start) % 2
        run = _HAN_RUN.match(text, start, min(high, start + 2))
        end = run.end() if run else end
    elif _spells_word(text[position]):
        while start > low and _spells_word(text[start - 1]):
            start -= 1
        while end < high and _spells_word(text[end]):
            end += 1
    marks = _CLUSTER_END.match(text, end, high)
    return start, marks.end() if marks else end


def _spells_word(character: str) -> bool:
    if "ァ" <= character <= "ヺ" or character in "ー\u200c\u200d":
        return True
    return unicodedata.category(character)[0] in "LM" and not re.match(f"[{UNSPACED}]", character)
