"""Putting a source sentence into the target's word order before it is decoded.

A span is split in two, the halves are kept or swapped, and each half is split in turn: top-down
parsing with a bracketing transduction grammar (Nakagawa, 2015). A network with one hidden layer
rates every split from the words around it, the words at the span's ends and the mean of each half.
"""

from typing import Any, NamedTuple

import numpy as np

from hybridmt_ray.compiled import inline, kernel, step, vectorised
from hybridmt_ray.smt.arrays import BEGIN, END, Array, Sentences, positions_within

WIDTH = 48
SPLIT, START, STOP, LEFT, RIGHT = range(5)
"""What a border between two tokens can be to a span. The last two hold running sums."""
ROLES = np.array(
    [(SPLIT, offset) for offset in range(-3, 3)]
    + [(START, offset) for offset in range(-1, 2)]
    + [(STOP, offset) for offset in range(-2, 1)]
    + [(LEFT, -1), (RIGHT, -1)]
)
"""A token has one vector for each (kind of border, offset from that border)."""
SIZES = np.searchsorted([1, 2, 3, 4, 6, 9, 14, 22], np.arange(24))
LEFT_SIZE, RIGHT_SIZE, PLACE, OUTPUT, SHAPE_ROWS = 0, 9, 18, 23, 25
"""Where each group of rows starts in ``Preorderer.shapes``."""
ROOT = 4


class Preorderer(NamedTuple):
    """A trained network. One without embeddings leaves every sentence as it is."""

    rows: Array
    """[word, 2]: the embeddings of the word itself and of its class."""
    embeddings: Array
    """[row, role, WIDTH]"""
    shapes: Array
    """Vectors for the halves' sizes and the span's place in its parent, then the output layer."""


class Parse(NamedTuple):
    """Room to parse one sentence."""

    borders: Array
    """[border, kind, WIDTH]"""
    hidden: Array
    """[split, WIDTH]"""
    scores: Array
    """[split, swapped]"""
    pending: Array
    """A stack of (start, stop, place in the parent)."""


def new_parse(longest: int) -> Parse:
    """Room for sentences of up to this many tokens."""
    return Parse(
        np.zeros((longest + 1, 5, WIDTH), np.float32),
        np.zeros((longest + 1, WIDTH), np.float32),
        np.zeros((longest + 1, 2), np.float32),
        np.zeros((longest + 2, 3), np.int64),
    )


@inline
def word_at(words: Array, position: int) -> int:
    """The word at a position, which may lie outside the sentence."""
    return BEGIN if position < 0 else END if position >= len(words) else words[position]


@step
def embed(model: Preorderer, words: Array, borders: Array) -> None:
    """Work out what each border between tokens gives to the spans that use it."""
    for border in range(len(words) + 1):
        for kind in range(5):
            carried = kind >= LEFT and border > 0
            for unit in range(WIDTH):
                borders[border, kind, unit] = borders[border - 1, kind, unit] if carried else 0
        for role in range(len(ROLES)):
            word = word_at(words, border + ROLES[role, 1])
            own = model.embeddings[model.rows[word, 0], role]
            shared = model.embeddings[model.rows[word, 1], role]
            total = borders[border, ROLES[role, 0]]
            for unit in range(WIDTH):
                total[unit] += own[unit] + shared[unit]


@inline
def size_rows(start: int, split: int, stop: int) -> tuple[int, int]:
    """The rows of ``shapes`` for the sizes of two halves."""
    last = len(SIZES) - 1
    return LEFT_SIZE + SIZES[min(split - start, last)], RIGHT_SIZE + SIZES[min(stop - split, last)]


@vectorised
def dot(left: Array, right: Array) -> Any:
    """The dot product of two vectors of the network's width."""
    total = np.float32(0)
    for unit in range(WIDTH):
        total += left[unit] * right[unit]
    return total


@step
def rate_splits(model: Preorderer, parse: Parse, start: int, stop: int, place: int) -> None:
    """Fill in the hidden layer and the scores for each split of a span."""
    first, last, shapes = parse.borders[start], parse.borders[stop], model.shapes
    for split in range(start + 1, stop):
        left_size, right_size = size_rows(start, split, stop)
        left_share, right_share = np.float32(1 / (split - start)), np.float32(1 / (stop - split))
        middle, hidden = parse.borders[split], parse.hidden[split]
        for unit in range(WIDTH):
            total = (
                (middle[SPLIT, unit] + first[START, unit] + last[STOP, unit])
                + (middle[LEFT, unit] - first[LEFT, unit]) * left_share
                + (last[RIGHT, unit] - middle[RIGHT, unit]) * right_share
                + (shapes[left_size, unit] + shapes[right_size, unit] + shapes[PLACE + place, unit])
            )
            hidden[unit] = total if total > 0 else np.float32(0)
        parse.scores[split, 0] = dot(hidden, shapes[OUTPUT])
        parse.scores[split, 1] = dot(hidden, shapes[OUTPUT + 1])


@inline
def push(parse: Parse, depth: int, start: int, stop: int, place: int) -> int:
    """Add a span to those still to be split, and give their number."""
    parse.pending[depth, 0], parse.pending[depth, 1], parse.pending[depth, 2] = start, stop, place
    return depth + 1


@inline
def push_halves(parse: Parse, depth: int, start: int, split: int, stop: int, swapped: int) -> int:
    """Add both halves of a span, so that the one to be written first is on top."""
    if swapped:
        return push(parse, push(parse, depth, start, split, 2), split, stop, 3)
    return push(parse, push(parse, depth, split, stop, 1), start, split, 0)


@kernel
def _reorder(
    model: Preorderer, sentences: Sentences, joined: Array, parse: Parse, origins: Array
) -> None:
    for sentence in range(len(sentences.offsets) - 1):
        base, end = sentences.offsets[sentence], sentences.offsets[sentence + 1]
        embed(model, sentences.words[base:end], parse.borders)
        depth, written = push(parse, 0, 0, end - base, ROOT), base
        while depth:
            depth -= 1
            start, stop = parse.pending[depth, 0], parse.pending[depth, 1]
            rate_splits(model, parse, start, stop, parse.pending[depth, 2])
            chosen, swapped = 0, 0
            for split in range(start + 1, stop):
                if not joined[base + split]:
                    for swap in range(2):
                        if not chosen or parse.scores[split, swap] > parse.scores[chosen, swapped]:
                            chosen, swapped = split, swap
            if chosen:
                depth = push_halves(parse, depth, start, chosen, stop, swapped)
            else:
                for position in range(start, stop):
                    origins[written] = position
                    written += 1


def preorder(model: Preorderer, sentences: Sentences, joined: Array) -> Array:
    """For each place in each reordered sentence, the position there of the token that takes it.

    A token marked in ``joined`` stays right after the one before it.
    """
    if not len(model.embeddings):
        return positions_within(sentences.offsets).astype(np.int32)
    lengths = np.diff(sentences.offsets)
    origins = np.empty(len(sentences.words), np.int32)
    _reorder(model, sentences, joined, new_parse(lengths.max(initial=0)), origins)
    return origins
