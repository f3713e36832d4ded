"""Dev BLEU during training, and the choice of length penalty afterwards."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from hybridmt_ray.nmt.candidates import BEAMS
from hybridmt_ray.nmt.feeding import Lesson
from hybridmt_ray.nmt.network import Network
from hybridmt_ray.nmt.stored import SPARE_TOKENS, Direction
from hybridmt_ray.nmt.vocabulary import Vocabulary
from hybridmt_ray.scoring.corpus import bleu_from, bleu_statistics

LENGTH_PENALTIES = (1.0, 1.25, 0.75, 1.5, 2.0)
"""The first of equals wins."""

Statistics = Callable[[Sequence[str], Sequence[str], str], NDArray[np.int64]]
"""(translations, references, language) to a row of BLEU counts per sentence."""


def length_limit(vocabulary: Vocabulary, lesson: Lesson) -> float:
    """Target tokens per source token that real translations almost never pass."""
    read = np.array(list(map(len, vocabulary.encode_sources(lesson.sources, lesson.tag))))
    written = np.array(list(map(len, vocabulary.target.encode(lesson.targets))))
    usual = written.sum() / read.sum()
    rare = np.quantile((written - SPARE_TOKENS) / read, 0.999)
    return round(float(max(1.6 * usual, min(rare, 3 * usual), 1.5)), 2)


def dev_statistics(
    network: Network, direction: Direction, dev: Lesson, statistics: Statistics
) -> NDArray[np.int64]:
    """BLEU counts by length penalty and sentence. One search serves every penalty."""
    vocabulary, beam = network.vocabulary, BEAMS["default"]
    sources = vocabulary.encode_sources(dev.sources, dev.tag)
    found = network.search(direction, sources, beam, beam, dev.sources)
    rows = []
    for penalty in LENGTH_PENALTIES:
        power = direction.length_penalty - penalty
        best = (max(each, key=lambda one: one[1] * (len(one[0]) + 1) ** power) for each in found)
        texts = [vocabulary.target.decode(tokens) for tokens, _ in best]
        rows.append(statistics(texts, dev.targets, direction.target))
    return np.array(rows)


def tuned(
    network: Network, direction: Direction, dev: Lesson, statistics: Statistics = bleu_statistics
) -> tuple[Direction, NDArray[np.int64]]:
    """The direction with its best length penalty, and each dev sentence's counts under that."""
    brief = replace(direction, length_limit=length_limit(network.vocabulary, dev))
    counts = dev_statistics(network, brief, dev, statistics)
    best = bleu_from(counts.sum(axis=1)).argmax()
    return replace(direction, length_penalty=LENGTH_PENALTIES[best]), counts[best]
