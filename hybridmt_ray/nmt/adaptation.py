"""Use the corpus to make searches cheaper: a length limit, and a shortlist of output pieces."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from hybridmt_ray.nmt import stored
from hybridmt_ray.nmt.course import Pairs, lesson_for, spread
from hybridmt_ray.nmt.feeding import Lesson
from hybridmt_ray.nmt.vocabulary import Vocabulary


def length_limit(vocabulary: Vocabulary, lesson: Lesson) -> float:
    """Target tokens per source token that real translations almost never pass."""
    read = np.array(list(map(len, vocabulary.encode_sources(lesson.sources, lesson.tag))))
    written = np.array(list(map(len, vocabulary.target.encode(lesson.targets))))
    usual = written.sum() / read.sum()
    rare = np.quantile((written - stored.SPARE_TOKENS) / read, 0.999)
    return round(float(max(1.6 * usual, min(rare, 3 * usual), 1.5)), 2)


def adapt(folder: Path, train: Pairs, langs: tuple[str, str]) -> None:
    directions = stored.read_directions(folder)
    for number, direction in enumerate(directions):
        if direction.kind == "transformer":
            vocabulary = Vocabulary.load(folder / direction.model)
            lesson = lesson_for(direction, spread(train, 20_000), langs)
            directions[number] = replace(direction, length_limit=length_limit(vocabulary, lesson))
    stored.write_directions(folder, directions)
