"""The endless stream of training batches.

Sentences are packed side by side into rows of a few fixed widths. A batch is then a random mix of
lengths with little padding, and has one of a few shapes, which suits compilers and CUDA graphs.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from hybridmt_ray.nmt.fusion import Text
from hybridmt_ray.nmt.packing import Packed, chain, pack
from hybridmt_ray.nmt.vocabulary import Tokens, Vocabulary

ROW_WIDTHS = (64, 128, 256, 512)
"""A pair with more tokens than the widest row is left out."""

_POOL_BATCHES = 128
_OPEN_ROWS = 16
_SHARPNESS = 0.2
_LONGEST_JOINED = 128

Pair = tuple[Tokens, Tokens, tuple[Text, ...]]
"""With the text of its source, or of both if two were joined."""


class Lesson(NamedTuple):
    """One direction's training text."""

    sources: Sequence[str]
    targets: Sequence[str]
    tag: str | None
    lang: str = ""
    """Of the sources."""


class Batch(NamedTuple):
    packed: Packed
    labels: Tensor
    """[B, T], below zero in the padding."""
    texts: list[list[Text]]
    """The sources in each row."""


def fill_rows(pairs: Sequence[Pair], width: int) -> list[list[Pair]]:
    """First fit among a few open rows. The fullest is closed when a pair fits in none."""
    rows: list[list[Pair]] = []
    spaces: list[tuple[int, int, list[Pair]]] = []
    for pair in pairs:
        read, written = len(pair[0]), len(pair[1])
        for index, (source_space, target_space, row) in enumerate(spaces):
            if read <= source_space and written <= target_space:
                spaces[index] = (source_space - read, target_space - written, row)
                row.append(pair)
                break
        else:
            if len(spaces) == _OPEN_ROWS:
                spaces.remove(min(spaces, key=lambda space: min(space[:2])))
            rows.append([pair])
            spaces.append((width - read, width - written, rows[-1]))
    return rows


def _joined(pairs: list[Pair], share: float, tagged: bool) -> list[Pair]:
    """The first ``share`` of the pairs two by two, where short enough (Nguyen et al., 2021)."""
    count = int(share * len(pairs)) // 2
    result = pairs[2 * count :]
    for one, other in zip(pairs[:count], pairs[count : 2 * count], strict=True):
        both = one[0][:-1] + other[0][tagged:], one[1][:-1] + other[1], one[2] + other[2]
        result += [both] if max(map(len, both)) <= _LONGEST_JOINED else [one, other]
    return result


def _batch(rows: Sequence[Sequence[Pair]], width: int, start: int) -> Batch:
    labels = np.full((len(rows), width), -1)
    for number, row in enumerate(rows):
        written = [token for _, target, _ in row for token in target]
        labels[number, : len(written)] = written
    examples = [[chain(source, target, start) for source, target, _ in row] for row in rows]
    texts = [[text for _, _, own in row for text in own] for row in rows]
    return Batch(pack(examples, width, width), torch.from_numpy(labels), texts)


class Feed:
    """One worker's batches of ``tokens`` positions. The corpus is encoded a pool at a time."""

    def __init__(
        self,
        lessons: Sequence[Lesson],
        vocabulary: Vocabulary,
        tokens: int,
        sampling: float,
        seed: int,
        rank: int = 0,
        workers: int = 1,
    ) -> None:
        self.lessons, self.vocabulary = lessons, vocabulary
        self.tokens, self.sampling, self.seed = tokens, sampling, seed
        self.rank, self.workers = rank, workers
        self.joining = 0.0
        """The share of pairs to join two by two, from the next pool on."""
        self.pairs = sum(len(lesson.sources) for lesson in lessons)
        self._pool_size = min(_POOL_BATCHES * tokens // 16, 1 << 16)
        self._order = (-1, np.empty(0, np.int64))

    def _shuffled(self, epoch: int) -> np.ndarray:
        if self._order[0] != epoch:
            self._order = (epoch, np.random.default_rng([self.seed, epoch]).permutation(self.pairs))
        return self._order[1]

    def _encoded(self, pool: int) -> list[Pair]:
        """A stretch of the endless sequence of shuffled epochs, which workers take in turns."""
        first = (pool * self.workers + self.rank) * self._pool_size
        last = first + self._pool_size
        indices = np.concatenate(
            [
                self._shuffled(epoch)[
                    max(0, first - epoch * self.pairs) : last - epoch * self.pairs
                ]
                for epoch in range(first // self.pairs, math.ceil(last / self.pairs))
            ]
        )
        random = np.random.default_rng([self.seed, pool, self.rank])
        sampled = random.random(len(indices)) < self.sampling
        pairs: list[Pair] = []
        for lesson in self.lessons:
            own = (indices >= 0) & (indices < len(lesson.sources))
            for chosen, sharpness in ((own & ~sampled, None), (own & sampled, _SHARPNESS)):
                sources = [lesson.sources[index] for index in indices[chosen]]
                targets = [lesson.targets[index] for index in indices[chosen]]
                encoded = zip(
                    self.vocabulary.encode_sources(sources, lesson.tag, sharpness),
                    self.vocabulary.target.encode(targets),
                    ((Text(lesson.lang, source),) for source in sources),
                    strict=True,
                )
                pairs += _joined(list(encoded), self.joining, lesson.tag is not None)
            indices = indices - len(lesson.sources)
        return [pairs[index] for index in random.permutation(len(pairs))]

    def _pool(self, pool: int) -> list[tuple[list[list[Pair]], int]]:
        pairs = self._encoded(pool)
        batches: list[tuple[list[list[Pair]], int]] = []
        lengths = [max(len(source), len(target)) for source, target, _ in pairs]
        # Rows with room for fewer than two usual sentences would be a quarter padding.
        least = min(2 * np.median(lengths), ROW_WIDTHS[-1])
        widths = [width for width in ROW_WIDTHS if width >= least]
        for narrower, width in zip([0, *widths], widths, strict=False):
            own = [
                p for p, length in zip(pairs, lengths, strict=True) if narrower < length <= width
            ]
            rows = fill_rows(own, width)
            count = max(1, self.tokens // width)
            rows += [[] for _ in range(-len(rows) % count)]
            batches += [(rows[at : at + count], width) for at in range(0, len(rows), count)]
        order = np.random.default_rng([self.seed, pool]).permutation(len(batches))
        return [batches[index] for index in order]

    def batches(self, pool: int = 0, used: int = 0) -> Iterator[tuple[Batch, tuple[int, int]]]:
        """Each batch, with the arguments that would continue after it."""
        while True:
            for number, (rows, width) in enumerate(self._pool(pool)[used:], used + 1):
                yield _batch(rows, width, self.vocabulary.start), (pool, number)
            pool, used = pool + 1, 0
