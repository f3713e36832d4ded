"""Word alignment of a corpus: sampling both ways over shards, then symmetrisation."""

from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from hybridmt_ray.compiled import inline, int64, kernel
from hybridmt_ray.smt.arrays import Array, Run, Sentences, cut, frozen, pack, plan_shards, select
from hybridmt_ray.smt.sampler import (
    FERTILITY,
    JUMPS,
    LEXICAL,
    LONGEST,
    Shard,
    count_links,
    sample_shard,
)

SHARD_WORDS = 1_000_000
SWEEPS_BETWEEN_MERGES = 3
SAMPLES = 8


class Links(NamedTuple):
    """Linked tokens, as positions in the two sides' word arrays."""

    source: Array
    target: Array


def alignable(source: Sentences, target: Sentences) -> Array:
    """The numbers of the pairs with no empty side and none too long to align."""
    lengths = np.stack([np.diff(source.offsets), np.diff(target.offsets)])
    return np.flatnonzero((lengths.min(axis=0) > 0) & (lengths.max(axis=0) < LONGEST))


def align(
    source: Sentences, target: Sentences, twins: Array, seed: int = 0, run: Run = map
) -> Links:
    """Align ``alignable`` pairs. Word ids start at 1.

    ``twins`` has a row (source word, target word) for each word that both languages spell alike.
    """
    pairs = len(source.offsets) - 1
    # A large corpus settles in fewer sweeps, and one chain of it is steady enough.
    sweeps = int(np.clip(4000 / np.sqrt(pairs), 12, 32))
    chains = 3 if pairs < 100_000 else 1
    stages = [LEXICAL] * (sweeps // 3) + [JUMPS] * (sweeps // 3) + [FERTILITY] * sweeps
    shards = plan_shards(source, SHARD_WORDS)
    stride = len(stages) if len(shards) == 1 else SWEEPS_BETWEEN_MERGES
    samplers = [(source, target, twins), (target, source, twins[:, ::-1])] * chains

    random = np.random.default_rng(seed)
    links = [
        random.integers(np.repeat(np.diff(given.offsets), np.diff(emitted.offsets)), dtype=np.int16)
        for given, emitted, _ in samplers
    ]
    votes: list[list[Array]] = [[], []]
    for done in range(0, len(stages), stride):
        now = stages[done : done + stride]
        voting = min(SAMPLES - (len(stages) - done - len(now)), len(now))
        tasks = []
        for number, (given, emitted, alike) in enumerate(samplers):
            shape = (int(emitted.words.max()) + 1, int(given.words.max()) + 1)
            counts = count_links(given, emitted, links[number], shape)
            twin_of = np.zeros(shape[0], np.int32)
            twin_of[alike[:, 1]] = alike[:, 0]
            for first, last in shards:
                own = links[number][emitted.offsets[first] : emitted.offsets[last]]
                sides = cut(given, first, last), cut(emitted, first, last)
                key = (seed, done, number, first)
                tasks.append(Shard(*sides, own, counts, twin_of, now, max(voting, 1), key))
        results = iter(run(sample_shard, tasks))
        for number in range(len(samplers)):
            samples = np.concatenate(list(islice(results, len(shards))), axis=1)
            links[number] = samples[-1]
            if voting > 0:
                votes[number % 2].append(samples)
    return symmetrise(source, target, *(_commonest(np.concatenate(side)) for side in votes))


def _commonest(samples: Array) -> Array:
    """The most frequent value in each column."""
    best, most = samples[0].copy(), np.zeros(samples.shape[1], np.uint8)
    for sample in samples:
        agreeing = (samples == sample).sum(axis=0, dtype=np.uint8)
        np.copyto(best, sample, where=agreeing > most)
        np.maximum(most, agreeing, out=most)
    return best


def symmetrise(source: Sentences, target: Sentences, of_target: Array, of_source: Array) -> Links:
    """Grow-diag-final-and over each target token's link and each source token's link."""
    room = len(source.words) + len(target.words)
    links = Links(np.empty(room, np.int64), np.empty(room, np.int64))
    taken = Links(np.zeros(len(source.words), bool), np.zeros(len(target.words), bool))
    count = _grow(frozen(source), frozen(target), Links(of_source, of_target), taken, links)
    return Links(links.source[:count].copy(), links.target[:count].copy())


@inline
def _add(links: Links, taken: Links, count: int, source: int, target: int) -> int:
    links.source[count], links.target[count] = source, target
    taken.source[source] = taken.target[target] = True
    return count + 1


@kernel
def _grow(source: Sentences, target: Sentences, chosen: Links, taken: Links, links: Links) -> int:
    count = int64(0)
    for sentence in range(len(source.offsets) - 1):
        left, right = source.offsets[sentence], source.offsets[sentence + 1]
        top, bottom = target.offsets[sentence], target.offsets[sentence + 1]
        grown = count
        for column in range(left, right):
            row = top + chosen.source[column]
            if row >= top and left + chosen.target[row] == column:
                count = _add(links, taken, count, column, row)
        while grown < count:
            for across, down in (
                (-1, 0),
                (0, -1),
                (1, 0),
                (0, 1),
                (-1, -1),
                (-1, 1),
                (1, -1),
                (1, 1),
            ):
                column, row = links.source[grown] + across, links.target[grown] + down
                if (
                    left <= column < right
                    and top <= row < bottom
                    and not (taken.source[column] and taken.target[row])
                    and (top + chosen.source[column] == row or left + chosen.target[row] == column)
                ):
                    count = _add(links, taken, count, column, row)
            grown += 1
        for column in range(left, right):
            row = top + chosen.source[column]
            if row >= top and not taken.source[column] and not taken.target[row]:
                count = _add(links, taken, count, column, row)
        for row in range(top, bottom):
            column = left + chosen.target[row]
            if column >= left and not taken.source[column] and not taken.target[row]:
                count = _add(links, taken, count, column, row)
    return count


def align_sentences(
    sources: Sequence[Sequence[int]], targets: Sequence[Sequence[int]], seed: int = 0
) -> tuple[Array, Array, Array]:
    """Source ids, target ids, and how often each such pair is linked in these sentence pairs."""
    source, target = pack(sources), pack(targets)
    usable = alignable(source, target)
    if not len(usable):
        return np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0, np.int64)
    source, target = select(source, usable), select(target, usable)
    shifted = (Sentences(side.words + 1, side.offsets) for side in (source, target))
    links = align(next(shifted), next(shifted), np.zeros((0, 2), np.int32), seed)
    keys = source.words[links.source].astype(np.int64) << 32 | target.words[links.target]
    keys, counts = np.unique(keys, return_counts=True)
    return keys >> 32, keys & 0xFFFFFFFF, counts
