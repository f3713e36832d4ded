"""The training pairs nearest to a segment, found through an inverted index of word pairs.

They tell how familiar a segment is, and how sentences like it were translated.
"""

from collections.abc import Sequence
from itertools import compress
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from hybridmt_ray.compiled import compiled
from hybridmt_ray.scoring.overlap import Sequences, code_points, extend_hash, offsets
from hybridmt_ray.selection.slate import Slate

NEIGHBOURS = 4
CLOSE_SHARE = 0.6
LEAST_SIMILARITY = 0.15
POSTINGS_BUDGET = 1500
"""Per query, spent on its rarest keys, so that the cost does not grow with the corpus."""
_FIRST_IDEOGRAPH = 0x3040
_HALF = np.uint64(32)


class Index(NamedTuple):
    """Key ``keys[k]`` occurs in the examples ``postings[starts[k]:starts[k + 1]]``."""

    keys: NDArray[np.uint32]
    starts: NDArray[np.int64]
    postings: NDArray[np.uint32]
    weights: NDArray[np.float32]
    """Per example, the summed rarity of its keys."""


class Nearest(NamedTuple):
    """Per query. Neighbours are best first; where there are too few, similarity is 0."""

    examples: NDArray[np.int64]
    similarity: NDArray[np.float64]
    known_words: NDArray[np.float64]
    known_pairs: NDArray[np.float64]


class Examples:
    """One direction of the stored pairs, memory-mapped."""

    def __init__(self, index: Index, text: NDArray[np.uint8], starts: NDArray[np.int64]) -> None:
        self._index, self._text, self._starts = index, text, starts

    @staticmethod
    def write(pairs: Sequence[tuple[str, str]], langs: tuple[str, str], folder: Path) -> None:
        """Store and index both sides."""
        folder.mkdir(parents=True, exist_ok=True)
        for side, lang in enumerate(langs):
            texts = [pair[side] for pair in pairs]
            encoded = [text.encode() for text in texts]
            arrays = {
                "text": np.frombuffer(b"".join(encoded), np.uint8),
                "text_starts": offsets(map(len, encoded)),
                **_build_index(texts)._asdict(),
            }
            for name, array in arrays.items():
                np.save(folder / f"{lang}.{name}.npy", array)

    @classmethod
    def load(cls, folder: Path, source: str, target: str) -> Self:
        def mapped(lang: str, name: str) -> NDArray:
            return np.asarray(np.load(folder / f"{lang}.{name}.npy", mmap_mode="r"))

        index = Index(*(mapped(source, name) for name in Index._fields))
        return cls(index, mapped(target, "text"), mapped(target, "text_starts"))

    def nearest(self, slates: Sequence[Slate]) -> Nearest:
        """The search is kept on each slate, since several steps ask."""
        if new := [slate for slate in slates if not slate.nearest]:
            found = _search(self._index, _lowered([slate.segment.text for slate in new]))
            for slate, row in zip(new, np.column_stack(found).tolist(), strict=True):
                slate.nearest = row
        rows = np.array([slate.nearest for slate in slates]).reshape(-1, 2 * NEIGHBOURS + 2)
        examples, similarity, known = np.hsplit(rows, [NEIGHBOURS, 2 * NEIGHBOURS])
        return Nearest(examples.astype(np.int64), similarity, *known.T)

    def close_translations(self, slates: Sequence[Slate]) -> list[list[str]]:
        """For each segment, the translations of the examples that are about as near as any."""
        examples, similarity, *_ = self.nearest(slates)
        close = similarity > np.maximum(CLOSE_SHARE * similarity[:, :1], LEAST_SIMILARITY)
        return [
            [self.translation(example) for example in compress(numbers, kept)]
            for numbers, kept in zip(examples.tolist(), close.tolist(), strict=True)
        ]

    def translation(self, example: int) -> str:
        return self._text[self._starts[example] : self._starts[example + 1]].tobytes().decode()


def _lowered(texts: Sequence[str]) -> Sequences:
    return code_points([text.lower() for text in texts])


def _build_index(texts: Sequence[str]) -> Index:
    entries = _keyed_examples(_lowered(texts))
    entries.sort()
    keys, postings = (entries >> _HALF).astype(np.uint32), entries.astype(np.uint32)
    starts = np.flatnonzero(np.diff(keys, prepend=-1, append=-1))
    counts = np.diff(starts)
    weights = np.bincount(postings, np.repeat(np.log1p(len(texts) / counts), counts), len(texts))
    return Index(keys[starts[:-1]], starts, postings, weights.astype(np.float32))


@compiled
def _keys(symbols: NDArray[np.uint32]) -> NDArray[np.uint64]:
    """The distinct 32-bit hashes of a text's words (even) and adjacent pairs of words (odd).

    A word is a run of letters and digits, or one kana or ideograph.
    """
    keys = np.empty(2 * len(symbols), np.uint64)
    count = 0
    word = previous = np.uint64(0)
    for position, symbol in enumerate(symbols):
        if not _is_letter(symbol):
            continue
        word = extend_hash(word, symbol)
        following = symbols[position + 1] if position + 1 < len(symbols) else np.uint32(0)
        if max(symbol, following) >= _FIRST_IDEOGRAPH or not _is_letter(following):
            keys[count] = word & np.uint64(0xFFFFFFFE)
            pair = extend_hash(previous, np.uint32(word))
            keys[count + 1] = (pair & np.uint64(0xFFFFFFFF)) | np.uint64(1)
            count += 2
            previous, word = word, np.uint64(0)
    return np.unique(keys[:count])


@compiled
def _is_letter(symbol: np.uint32) -> bool:
    if symbol < 0xC0:
        return bool(0x61 <= symbol <= 0x7A or 0x30 <= symbol <= 0x39)
    return not 0x2000 <= symbol < _FIRST_IDEOGRAPH


@compiled
def _keyed_examples(texts: Sequences) -> NDArray[np.uint64]:
    """Each key of each text, with the text's number in the low half."""
    entries = np.empty(2 * len(texts.symbols), np.uint64)
    count = 0
    for example in range(len(texts.starts) - 1):
        for key in _keys(texts.symbols[texts.starts[example] : texts.starts[example + 1]]):
            entries[count] = (key << _HALF) | np.uint64(example)
            count += 1
    return entries[:count]


@compiled
def _search(
    index: Index, queries: Sequences
) -> tuple[NDArray[np.int64], NDArray[np.float64], NDArray[np.float64], NDArray[np.float64]]:
    """Similarity is the Dice coefficient of two texts' keys, each weighted by its rarity."""
    count, size = len(queries.starts) - 1, len(index.weights)
    examples, similarity = np.zeros((count, NEIGHBOURS), np.int64), np.zeros((count, NEIGHBOURS))
    known, seen = np.zeros((2, count)), np.zeros((2, count))
    shared, touched = np.zeros(size), np.empty(POSTINGS_BUDGET, np.int64)
    for query in range(count):
        keys = _keys(queries.symbols[queries.starts[query] : queries.starts[query + 1]])
        firsts, lengths = np.zeros(len(keys), np.int64), np.zeros(len(keys), np.int64)
        for at, key in enumerate(keys):
            slot = np.searchsorted(index.keys, np.uint32(key))
            kind = np.int64(key) & 1
            seen[kind, query] += 1
            if slot < len(index.keys) and index.keys[slot] == key:
                known[kind, query] += 1
                firsts[at] = index.starts[slot]
                lengths[at] = index.starts[slot + 1] - firsts[at]
        spent, found, weight = 0, 0, 0.0
        for at in np.argsort(lengths):
            rarity = np.log1p(size / max(lengths[at], 1))
            weight += rarity
            spent += lengths[at]
            if spent <= POSTINGS_BUDGET:
                for example in index.postings[firsts[at] : firsts[at] + lengths[at]]:
                    if shared[example] == 0:
                        touched[found] = example
                        found += 1
                    shared[example] += rarity
        for example in touched[:found]:
            dice = 2 * shared[example] / (weight + index.weights[example])
            if dice > similarity[query, -1]:
                _keep_best(examples[query], similarity[query], example, dice)
            shared[example] = 0
    shares = known / np.maximum(seen, 1.0)
    return examples, similarity, shares[0], shares[1]


@compiled
def _keep_best(
    examples: NDArray[np.int64], scores: NDArray[np.float64], example: int, score: float
) -> None:
    place = len(scores)
    while place > 0 and score > scores[place - 1]:
        place -= 1
        if place + 1 < len(scores):
            examples[place + 1], scores[place + 1] = examples[place], scores[place]
    if place < len(scores):
        examples[place], scores[place] = example, score
