"""Inputs for the neural benchmarks: line-aligned corpora, and many distinct sentences."""

import random
import re
from collections.abc import Sequence
from pathlib import Path

from hybridmt_ray.corpus.sampling import spread
from hybridmt_ray.text.normalize import normalize

_SENTENCE_END = re.compile(r"[.!?。]\s|。.")


def read_lines(prefix: str, lang: str) -> list[str]:
    lines = Path(f"{prefix}.{lang}").read_text("utf-8").rstrip("\n").split("\n")
    return [normalize(line, lang) for line in lines]


def read_part(
    corpus: str, part: str, langs: Sequence[str], most: int | None = None
) -> list[tuple[str, str]]:
    """The pairs of train, dev or test in a folder, or an even sample of them."""
    sources, targets = (read_lines(f"{corpus}/{part}", lang) for lang in langs)
    pairs = list(zip(sources, targets, strict=True))
    return list(spread(pairs, most or len(pairs)))


def joined(sentences: Sequence[str], count: int) -> list[str]:
    """Pairs joined by a comma, so that no splitter can turn them back into repeats."""
    single = sorted({text for text in sentences if not _SENTENCE_END.search(text)})
    numbers = random.Random(0).sample(range(len(single) ** 2), count)
    return [
        f"{single[first].rstrip('.!?。:')}, {single[second]}"
        for first, second in (divmod(number, len(single)) for number in numbers)
    ]


def distinct_rows(sentences: Sequence[str], count: int) -> list[str]:
    """Joined pairs of the shorter half, and so about as long as the sentences themselves."""
    return joined(sorted(sentences, key=len)[: len(sentences) // 2], count)
