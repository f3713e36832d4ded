"""Clustering words by their neighbours with the exchange algorithm (Kneser and Ney, 1993)."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from hybridmt_ray.compiled import inline, kernel
from hybridmt_ray.smt.arrays import BEGIN, END, RESERVED, Array, Sentences, bordered_text

MINIMUM_COUNT = 3
PASSES = 12


class _Neighbours(NamedTuple):
    """For each word, the other words on one side of it and how often."""

    offsets: Array
    words: Array
    counts: Array
    by_class: Array
    """The current word's counts, added up by the neighbour's class."""
    bigrams: Array
    """[neighbour's class, word's class]"""


@inline
def _entropy(table: Array, count: int) -> float:
    return table[count] if count < len(table) else count * np.log(count)


@inline
def _move(left: _Neighbours, right: _Neighbours, repeats: int, group: int, sign: int) -> None:
    for other in range(len(left.by_class)):
        left.bigrams[other, group] += sign * left.by_class[other]
        right.bigrams[group, other] += sign * left.by_class[other]
        right.bigrams[other, group] += sign * right.by_class[other]
        left.bigrams[group, other] += sign * right.by_class[other]
    left.bigrams[group, group] += sign * repeats
    right.bigrams[group, group] += sign * repeats


@inline
def _add_gains(side: _Neighbours, table: Array, gains: Array) -> None:
    for other in range(len(gains)):
        added = side.by_class[other]
        if added:
            for group in range(len(gains)):
                count = side.bigrams[other, group]
                gains[group] += _entropy(table, count + added) - _entropy(table, count)


@inline
def _gather(side: _Neighbours, classes: Array, word: int) -> None:
    for group in range(len(side.by_class)):
        side.by_class[group] = 0
    for entry in range(side.offsets[word], side.offsets[word + 1]):
        side.by_class[classes[side.words[entry]]] += side.counts[entry]


@kernel
def _exchange(
    words: Array,
    classes: Array,
    left: _Neighbours,
    right: _Neighbours,
    repeats: Array,
    counts: Array,
    sizes: Array,
    table: Array,
    gains: Array,
) -> None:
    """Move each word to the class where a class bigram model gains most."""
    for word in words:
        _gather(left, classes, word)
        _gather(right, classes, word)
        _move(left, right, repeats[word], classes[word], np.int64(-1))
        sizes[classes[word]] -= counts[word]
        for group in range(len(gains)):
            size, own = sizes[group], left.bigrams[group, group]
            before, after = own + left.by_class[group], own + right.by_class[group]
            # A class's bigram with itself grows from both sides at once, not once from each.
            gains[group] = (
                2 * (_entropy(table, size) - _entropy(table, size + counts[word]))
                + _entropy(table, before + after - own + repeats[word])
                + _entropy(table, own)
                - _entropy(table, before)
                - _entropy(table, after)
            )
        _add_gains(left, table, gains)
        _add_gains(right, table, gains)
        best = 2
        for group in range(3, len(gains)):
            if gains[group] > gains[best]:
                best = group
        classes[word] = best
        sizes[best] += counts[word]
        _move(left, right, repeats[word], classes[word], np.int64(1))


def cluster_words(sentences: Sentences, folded: Array, shapes: Array, count: int) -> Array:
    """The class of each word. Rare words go with their shape, and so do unknown ones later.

    <begin> and <end> have classes 0 and 1 to themselves.
    """
    size, total = len(folded), count + 2
    is_common = np.bincount(folded[sentences.words], minlength=size)[folded] >= MINIMUM_COUNT
    is_common[:RESERVED] = True
    stand_in = np.where(is_common, folded, shapes)
    text = bordered_text(sentences, stand_in)
    pairs = sparse.csr_array(
        (np.ones(len(text) - 1, np.int64), (text[:-1], text[1:])), (size, size)
    )
    counts = np.bincount(text, minlength=size)
    words = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    words = words[(words != BEGIN) & (words != END)]
    classes = np.full(size, total - 1, np.int64)
    classes[words[:count]] = 2 + np.arange(len(words[:count]))
    classes[[BEGIN, END]] = 0, 1

    members = sparse.csr_array((np.ones(size, np.int64), (np.arange(size), classes)), (size, total))
    bigrams = (members.T @ pairs @ members).toarray()
    repeats = pairs.diagonal()
    pairs = pairs - sparse.diags_array(repeats, dtype=np.int64)
    left, right = (
        _Neighbours(
            side.indptr.astype(np.int64),
            side.indices.astype(np.int32),
            side.data,
            np.zeros(total, np.int64),
            np.array(by_class, order="C"),
        )
        for side, by_class in ((pairs.T.tocsr(), bigrams), (pairs.tocsr(), bigrams.T))
    )
    sizes = members.T @ counts
    table = np.arange(1 << 16) * np.log(np.maximum(np.arange(1 << 16), 1))
    for _ in range(PASSES):
        _exchange(words, classes, left, right, repeats, counts, sizes, table, np.zeros(total))
    return classes[stand_in].astype(np.int32)
