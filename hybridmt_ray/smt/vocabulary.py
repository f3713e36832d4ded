"""The words of one language: from text to ids, and what is needed to write text again."""

import json
import re
import zlib
from array import array
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hybridmt_ray.language_tags import primary_language
from hybridmt_ray.smt.arrays import (
    CODE,
    NAME,
    NUMBER,
    RESERVED,
    UNKNOWN,
    Array,
    Sentences,
    offsets_of,
)
from hybridmt_ray.smt.settings import Tokens
from hybridmt_ray.text.casing import learn_casing
from hybridmt_ray.text.languages import KATAKANA
from hybridmt_ray.text.vietnamese_words import join_compounds, learn_compounds
from hybridmt_ray.text.words import SHORT_PLACEHOLDER, split_words

_RESERVED_SPELLINGS = ["<unknown>", "<name>", "<begin>", "<end>", "<number>", "<code>"]
SMALL_NUMBERS = frozenset(map(str, range(13)))
_is_number = re.compile(r"\d+(?:[.,:]\d+)*").fullmatch
_is_code = re.compile(rf"\d|\w_|_\w|{SHORT_PLACEHOLDER}").search
_is_katakana = re.compile(f"[{KATAKANA}]").match


def shape_of(token: str) -> int:
    """The reserved id that stands for a token outside the vocabulary."""
    if _is_code(token):
        return NUMBER if _is_number(token) else CODE
    return NAME if token[0].isupper() or _is_katakana(token) else UNKNOWN


def _is_slot(token: str) -> bool:
    """Whether a token is modelled by its shape alone, and copied.

    Small numbers are words like any other, since months and number words translate to them.
    """
    return token not in SMALL_NUMBERS and _is_code(token) is not None


@dataclass(frozen=True)
class Vocabulary:
    """Word ``i`` is written ``spellings[i]``. As a source word it counts as ``folded[i]``."""

    lang: str
    tokens: Tokens
    compounds: dict[str, float]
    capitalises: bool
    spellings: list[str]
    folded: list[int]

    def split(self, text: str) -> list[str]:
        """The tokens of a text."""
        words = split_words(text, self.lang, self.tokens == "paper")
        return join_compounds(words, self.compounds) if self.compounds else words

    @cached_property
    def source_ids(self) -> dict[str, int]:
        """Ids that ignore case, under each known spelling and its lower case."""
        ids = dict(zip(self.spellings[RESERVED:], self.folded[RESERVED:], strict=True))
        return {spelling.lower(): word for spelling, word in ids.items()} | ids

    @cached_property
    def target_ids(self) -> dict[str, int]:
        """The id of each spelling."""
        return dict(zip(self.spellings, range(len(self.spellings)), strict=True))

    @cached_property
    def folding(self) -> Array:
        """``folded`` as an array."""
        return np.array(self.folded, np.int32)

    @cached_property
    def hyphenated(self) -> dict[str, list[int]]:
        """For each part of a hyphenated word, the words that have it."""
        words: dict[str, list[int]] = {}
        for word, spelling in enumerate(self.spellings):
            for part in spelling.split("-") if "-" in spelling else ():
                words.setdefault(part, []).append(word)
        return words

    def source_id(self, token: str) -> int:
        """The id of a token whatever its case, or else of its shape."""
        return self.source_ids.get(token) or self.source_ids.get(token.lower()) or shape_of(token)

    def target_id(self, token: str) -> int:
        """The id of this very spelling, or else of one in another case, or else of its shape."""
        return self.target_ids.get(token) or self.source_id(token)

    def target_sentences(self, sentences: Sequence[Sequence[str]]) -> Sentences:
        """The ids of each sentence's tokens, without the capital that only opens it."""
        tokens = list(chain.from_iterable(sentences))
        ids = {token: self.target_id(token) for token in set(tokens)}
        words = np.fromiter(map(ids.__getitem__, tokens), np.int32, len(tokens))
        offsets = offsets_of(list(map(len, sentences)))
        opens_with_name = [len(own) > 1 and own[1][0].isupper() for own in sentences]
        firsts = offsets[:-1][(np.diff(offsets) > 0) & ~np.array(opens_with_name, bool)]
        words[firsts] = self.folding[words[firsts]]
        return Sentences(words, offsets)

    def save(self, path: Path) -> None:
        """Write the vocabulary as JSON."""
        path.write_text(json.dumps(asdict(self)), encoding="utf-8")

    @classmethod
    def load(cls, path: Path) -> "Vocabulary":
        """Read what ``save`` wrote."""
        return cls(**json.loads(path.read_text(encoding="utf-8")))


class EncodedText(NamedTuple):
    """A language's training text."""

    vocabulary: Vocabulary
    sentences: Sentences
    values: Array
    """For each token, 0 or a digest of the number or code that it is, the same in any language."""


def encode_corpus(
    parallel: Sequence[str], extra: Iterable[str], lang: str, tokens: Tokens
) -> EncodedText:
    """Learn a vocabulary and encode first the parallel text with it, then the extra text."""
    lang = primary_language(lang)
    compounds = {}
    if lang == "vi" and tokens != "default":
        compounds = learn_compounds(split_words(text, lang) for text in parallel)
    split = Vocabulary(lang, tokens, compounds, False, [], []).split
    seen = {spelling: index for index, spelling in enumerate(_RESERVED_SPELLINGS)}
    stream, ends = array("i"), array("q", [0])
    for text in chain(parallel, extra):
        stream.extend([seen.setdefault(token, len(seen)) for token in split(text)])
        ends.append(len(stream))
    spellings, offsets = list(seen), np.array(ends, np.int64)
    casing = learn_casing(spellings, np.array(stream, np.int32), offsets[:-1])

    slots = np.array([_is_slot(spelling) for spelling in spellings])
    kept = np.flatnonzero(~slots)
    ids = np.zeros(len(spellings), np.int32)
    ids[kept] = np.arange(len(kept))
    values = np.zeros(len(spellings), np.uint32)
    for index, spelling in enumerate(spellings):
        if slots[index]:
            ids[index] = shape_of(spelling)
            digits = re.sub(r"\D", "", spelling) if ids[index] == NUMBER else spelling.lower()
            values[index] = zlib.crc32(f"{ids[index]} {digits}".encode(errors="replace")) or 1
        elif spelling in SMALL_NUMBERS:
            values[index] = 1 + int(spelling)
    vocabulary = Vocabulary(
        lang,
        tokens,
        compounds,
        casing.capitalises,
        [spellings[index] for index in kept],
        ids[casing.usual[kept]].tolist(),
    )
    return EncodedText(vocabulary, Sentences(ids[casing.words], offsets), values[casing.words])
