"""Training the preorderer to agree with the order of the aligned target words.

For any span, dynamic programming gives each split's regret: how many more pairs of words must end
up in the wrong order after it than after the best split. The network learns to put its probability
on splits of low regret, also in the spans that its own mistakes lead to.
"""

from typing import NamedTuple

import numpy as np

from hybridmt_ray.compiled import inline, kernel, step
from hybridmt_ray.smt.arrays import RESERVED, Array, Sentences, frozen
from hybridmt_ray.smt.preordering import (
    LEFT,
    OUTPUT,
    PLACE,
    RIGHT,
    ROLES,
    ROOT,
    SHAPE_ROWS,
    SPLIT,
    START,
    STOP,
    WIDTH,
    Parse,
    Preorderer,
    dot,
    embed,
    new_parse,
    push,
    push_halves,
    rate_splits,
    size_rows,
    word_at,
)

LONGEST = 80
MOST_WORDS = 3000
MINIMUM_COUNT = 20
EPOCHS = 8
MOST_UPDATES = 600_000
LEARNING_RATE = 0.1
FIRST_SQUARE = 0.1
"""What AdaGrad's sums start from."""
TOLERANCE = 0.3
"""The regret that makes a split e times less wanted, over the square root of the span's size."""
DROPOUT = 0.2


class Examples(NamedTuple):
    """Source sentences, and where the alignment puts their tokens."""

    sentences: Sentences
    ranks: Array
    """For each token, the position of its translation."""
    trust: Array
    """For each token, from 0 to 1, how sure that is."""
    classes: Array
    seed: int


class _Oracle(NamedTuple):
    sums: Array
    """[i, j]: how much the pairs (a < i, b < j, a < b) favour keeping their order."""
    best: Array
    """[start, stop]: the most agreement that any parse of the span reaches."""
    targets: Array
    """[split, swapped]: the distribution to learn."""


class _Gradients(NamedTuple):
    borders: Array
    shapes: Array
    hidden: Array
    squares: Array
    """[row, role]: AdaGrad's sums, one for a whole vector."""
    shape_squares: Array


@inline
def _across(oracle: _Oracle, start: int, split: int, stop: int) -> float:
    sums = oracle.sums
    return sums[split, stop] - sums[start, stop] - sums[split, split] + sums[start, split]


@step
def _solve(oracle: _Oracle, ranks: Array, trust: Array) -> None:
    length, sums, best = len(ranks), oracle.sums, oracle.best
    for left in range(length):
        row = 0.0
        for right in range(length):
            if right > left:
                row += trust[left] * trust[right] * (1 if ranks[left] <= ranks[right] else -1)
            sums[left + 1, right + 1] = sums[left, right + 1] + row
    for size in range(2, length + 1):
        for start in range(length - size + 1):
            stop, most = start + size, 0.0
            for split in range(start + 1, stop):
                inner = best[start, split] + best[split, stop]
                most = max(most, inner + abs(_across(oracle, start, split, stop)))
            best[start, stop] = most


@step
def _choose(
    oracle: _Oracle, scores: Array, start: int, stop: int, explore: bool
) -> tuple[int, int]:
    """Turn the scores into the gradient of the loss, and pick the split to go on with."""
    targets, tolerance = oracle.targets, TOLERANCE * np.sqrt(stop - start)
    top, top_target, chosen, swapped = -np.inf, -np.inf, 0, 0
    for split in range(start + 1, stop):
        inner = oracle.best[start, split] + oracle.best[split, stop] - oracle.best[start, stop]
        across = _across(oracle, start, split, stop)
        for swap in range(2):
            score = scores[split, swap]
            target = score + (inner + (-across if swap else across)) / tolerance
            if (score > top) if explore else (target > top_target):
                chosen, swapped = split, swap
            targets[split, swap] = target
            top, top_target = max(top, score), max(top_target, target)
    total = total_target = 0.0
    for split in range(start + 1, stop):
        for swap in range(2):
            scores[split, swap] = np.exp(np.float32(scores[split, swap] - top))
            targets[split, swap] = np.exp(np.float32(targets[split, swap] - top_target))
            total += scores[split, swap]
            total_target += targets[split, swap]
    for split in range(start + 1, stop):
        for swap in range(2):
            scores[split, swap] = targets[split, swap] / total_target - scores[split, swap] / total
    return chosen, swapped


@inline
def _add(total: Array, vector: Array, scale: float) -> None:
    for unit in range(WIDTH):
        total[unit] += np.float32(scale) * vector[unit]


@step
def _back_propagate(
    model: Preorderer, parse: Parse, gradients: _Gradients, start: int, stop: int, place: int
) -> None:
    borders, shapes, inner = gradients.borders, gradients.shapes, gradients.hidden
    for split in range(start + 1, stop):
        kept, swapped, hidden = parse.scores[split, 0], parse.scores[split, 1], parse.hidden[split]
        if abs(kept) + abs(swapped) < 1e-3:
            continue
        _add(shapes[OUTPUT], hidden, kept)
        _add(shapes[OUTPUT + 1], hidden, swapped)
        for unit in range(WIDTH):
            both = kept * model.shapes[OUTPUT, unit] + swapped * model.shapes[OUTPUT + 1, unit]
            inner[unit] = both if hidden[unit] > 0 else np.float32(0)
        left_size, right_size = size_rows(start, split, stop)
        for row in (left_size, right_size, PLACE + place):
            _add(shapes[row], inner, 1.0)
        _add(borders[split, SPLIT], inner, 1.0)
        _add(borders[start, START], inner, 1.0)
        _add(borders[stop, STOP], inner, 1.0)
        _add(borders[split, LEFT], inner, 1 / (split - start))
        _add(borders[start, LEFT], inner, -1 / (split - start))
        _add(borders[stop, RIGHT], inner, 1 / (stop - split))
        _add(borders[split, RIGHT], inner, -1 / (stop - split))


@step
def _update(model: Preorderer, gradients: _Gradients, words: Array, rate: float) -> None:
    borders = gradients.borders
    for border in range(len(words), -1, -1):
        if border:
            _add(borders[border - 1, LEFT], borders[border, LEFT], 1.0)
            _add(borders[border - 1, RIGHT], borders[border, RIGHT], 1.0)
        for role in range(len(ROLES)):
            gradient = borders[border, ROLES[role, 0]]
            square = dot(gradient, gradient) / WIDTH
            if square > 1e-9:
                for part in range(2):
                    row = model.rows[word_at(words, border + ROLES[role, 1]), part]
                    gradients.squares[row, role] += square
                    scale = rate / np.sqrt(gradients.squares[row, role])
                    _add(model.embeddings[row, role], gradient, scale)
        for kind in range(5):
            for unit in range(WIDTH):
                borders[border, kind, unit] = 0
    for row in range(SHAPE_ROWS):
        gradient = gradients.shapes[row]
        gradients.shape_squares[row] += dot(gradient, gradient) / WIDTH
        _add(model.shapes[row], gradient, rate / np.sqrt(gradients.shape_squares[row]))
        for unit in range(WIDTH):
            gradient[unit] = 0


@kernel
def _train_epoch(
    model: Preorderer,
    examples: Examples,
    order: Array,
    rates: Array,
    parse: Parse,
    oracle: _Oracle,
    gradients: _Gradients,
) -> None:
    for turn in range(len(order)):
        base = examples.sentences.offsets[order[turn]]
        end = examples.sentences.offsets[order[turn] + 1]
        words = examples.sentences.words[base:end]
        _solve(oracle, examples.ranks[base:end], examples.trust[base:end])
        embed(model, words, parse.borders)
        depth = push(parse, 0, 0, end - base, ROOT)
        while depth:
            depth -= 1
            start, stop = parse.pending[depth, 0], parse.pending[depth, 1]
            place = parse.pending[depth, 2]
            if oracle.best[start, stop] > 1e-3:
                rate_splits(model, parse, start, stop, place)
                split, swapped = _choose(oracle, parse.scores, start, stop, turn % 4 < 2)
                _back_propagate(model, parse, gradients, start, stop, place)
                depth = push_halves(parse, depth, start, split, stop, swapped)
        _update(model, gradients, words, rates[turn])


def no_preorderer() -> Preorderer:
    """The model that changes nothing."""
    return Preorderer(
        np.zeros((0, 2), np.int32),
        np.zeros((0, len(ROLES), WIDTH), np.float32),
        np.zeros((SHAPE_ROWS, WIDTH), np.float32),
    )


def train_preorderer(examples: Examples) -> Preorderer:
    """Train by AdaGrad, one sentence at a time."""
    sentences, classes = examples.sentences, examples.classes
    counts = np.bincount(sentences.words, minlength=len(classes))
    counts[:RESERVED] = len(sentences.words) + MINIMUM_COUNT
    common = np.argsort(-counts, kind="stable")[:MOST_WORDS]
    common = common[counts[common] >= MINIMUM_COUNT]
    # A rare word has a second row of its class's in place of its own.
    class_count = int(classes.max()) + 1
    rows = np.stack([classes + class_count, classes], axis=1).astype(np.int32)
    hidden_rows = rows.copy()
    rows[common, 0] = 2 * class_count + np.arange(len(common))

    random = np.random.default_rng(examples.seed)
    embeddings = np.zeros((2 * class_count + len(common), len(ROLES), WIDTH), np.float32)
    embeddings[:class_count] = random.normal(0, 0.05, embeddings[:class_count].shape)
    shapes = random.normal(0, 0.1, (SHAPE_ROWS, WIDTH)).astype(np.float32)
    model = Preorderer(np.concatenate([rows, hidden_rows]), embeddings, shapes)
    parse = new_parse(LONGEST)
    square = (LONGEST + 1, LONGEST + 1)
    oracle = _Oracle(np.zeros(square), np.zeros(square), np.zeros((LONGEST + 1, 2)))
    gradients = _Gradients(
        np.zeros_like(parse.borders),
        np.zeros_like(shapes),
        np.zeros(WIDTH, np.float32),
        np.full(embeddings.shape[:2], FIRST_SQUARE, np.float32),
        np.full(SHAPE_ROWS, FIRST_SQUARE, np.float32),
    )
    lengths = np.diff(sentences.offsets)
    usable = np.flatnonzero((lengths > 1) & (lengths <= LONGEST))
    for epoch in range(EPOCHS):
        order = random.permutation(usable)[: MOST_UPDATES // EPOCHS]
        rates = LEARNING_RATE * (1 - (epoch + np.linspace(0, 1, len(order))) / EPOCHS)
        # Dropout: some tokens are shown as a rare word of their class.
        dropped = random.random(len(sentences.words), np.float32) < DROPOUT
        words = np.where(dropped, sentences.words + len(rows), sentences.words)
        shown = frozen(examples._replace(sentences=Sentences(words, sentences.offsets)))
        _train_epoch(model, shown, order, rates, parse, oracle, gradients)
    return Preorderer(rows, embeddings, shapes)
