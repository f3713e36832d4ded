"""The arrays of one trained direction. Each is a ``.npy`` file named after its fields."""

from typing import NamedTuple

from hybridmt_ray.smt.arrays import Array
from hybridmt_ray.smt.hashing import KeyIndex
from hybridmt_ray.smt.language_model import LanguageModel


class PhraseTable(NamedTuple):
    """Source phrase ``i`` of the index has the rows from ``rows[i]`` to ``rows[i + 1]``."""

    index: KeyIndex  # type: ignore[assignment]
    rows: Array
    starts: Array
    lengths: Array
    """Each row's target phrase, as a run of ``words``."""
    scores: Array
    """[row, feature], in units of ``features.STEPS``. A phrase's likeliest rows come first."""
    words: Array


class Lexicon(NamedTuple):
    """Relative frequencies of links. Target words are in their usual case."""

    index: KeyIndex  # type: ignore[assignment]
    probabilities: Array
    """[pair, 2]: of the target word given the source word, and the reverse."""


class Tables(NamedTuple):
    """What the search reads."""

    table: PhraseTable
    word_model: LanguageModel
    class_model: LanguageModel
    fallbacks: Array
    """For a source word with no phrase of its own, the target word to write. If negative, the
    token is copied, and the language models see the word ``~fallback``."""
