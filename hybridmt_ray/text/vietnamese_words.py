"""A Vietnamese word segmenter learned from the corpus: syllables that stick together are a word."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise

MINIMUM_COUNT = 3
MINIMUM_COHESION = 0.45


def learn_compounds(sentences: Iterable[Sequence[str]]) -> dict[str, float]:
    """Two-syllable words, in lower case, with their normalised pointwise mutual information."""
    singles: Counter[str] = Counter()
    pairs: Counter[tuple[str, str]] = Counter()
    for sentence in sentences:
        syllables = [syllable.lower() for syllable in sentence]
        singles.update(syllables)
        pairs.update(pairwise(syllables))
    total = singles.total()
    compounds = {}
    for (left, right), count in pairs.items():
        if count >= MINIMUM_COUNT and left.isalpha() and right.isalpha():
            information = math.log(count * total / (singles[left] * singles[right]))
            cohesion = information / math.log(total / count)
            if cohesion >= MINIMUM_COHESION:
                compounds[f"{left} {right}"] = round(cohesion, 3)
    return compounds


def join_compounds(syllables: Sequence[str], compounds: Mapping[str, float]) -> list[str]:
    """The most cohesive way to pair up syllables. A word keeps the space between its syllables."""
    pairs = [f"{left} {right}" for left, right in pairwise(syllables)]
    best = [0.0] * (len(syllables) + 1)
    for index in reversed(range(len(pairs))):
        best[index] = max(best[index + 1], compounds.get(pairs[index].lower(), 0) + best[index + 2])
    words, index = [], 0
    while index < len(syllables):
        joined = best[index] > best[index + 1]
        words.append(pairs[index] if joined else syllables[index])
        index += 1 + joined
    return words
