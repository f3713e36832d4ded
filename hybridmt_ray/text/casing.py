"""Taking away the capital that a word has only because it opens a sentence."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

SENTENCE_ENDS = frozenset(".!?")


class Casing(NamedTuple):
    """What a corpus says about case."""

    words: NDArray[np.int32]
    """The corpus, with each sentence's first word spelled as it is inside sentences."""
    usual: NDArray[np.int32]
    """For each spelling, the commonest one that differs from it at most in case."""
    capitalises: bool
    """Whether sentences mostly open with a capital."""


def learn_casing(
    spellings: Sequence[str], words: NDArray[np.int32], starts: NDArray[np.int64]
) -> Casing:
    """Truecase ``words``, which index ``spellings``. Lines begin at the positions ``starts``."""
    capital = np.array([spelling[:1].isupper() for spelling in spellings])
    ends_sentence = np.array([spelling in SENTENCE_ENDS for spelling in spellings])
    opens = np.roll(ends_sentence[words], 1)
    opens[starts[starts < len(words)]] = True

    inside = np.bincount(words[~opens], minlength=len(spellings))
    commonest: dict[str, int] = {}
    for index in np.lexsort((capital, -inside)).tolist():
        commonest.setdefault(spellings[index].lower(), index)
    usual = np.array([commonest[spelling.lower()] for spelling in spellings], np.int32)

    lower = np.array([spelling[:1].islower() for spelling in spellings])
    telling = words[opens & lower[usual[words]]]
    # A capital before another capital is more likely part of a name.
    recased = opens & ~(np.roll(capital[words] & ~opens, -1) & (inside > 0)[words])
    capitalises = 2 * int(capital[telling].sum()) > len(telling)
    if not len(telling):
        capitalises = 2 * int(capital[words[opens]].sum()) > int(opens.sum())
    return Casing(np.where(recased, usual[words], words), usual, capitalises)


def capitalise(word: str) -> str:
    """The word as it opens a sentence. One with capitals of its own, like ``pH``, stays."""
    return word[0].upper() + word[1:] if word.partition(" ")[0].islower() else word
