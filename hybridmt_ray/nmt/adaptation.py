"""Use the corpus to make searches cheaper: a length limit, and a shortlist of output pieces."""

import logging
from dataclasses import replace
from pathlib import Path

import numpy as np

from hybridmt_ray.corpus.cleaning import Pairs
from hybridmt_ray.corpus.sampling import spread
from hybridmt_ray.nmt import stored
from hybridmt_ray.nmt.conversion import fingerprint
from hybridmt_ray.nmt.course import lesson_for
from hybridmt_ray.nmt.quantized import Quantized
from hybridmt_ray.nmt.shortlist import Shortlist, learn_shortlist, share_spoiled
from hybridmt_ray.nmt.stored import Direction
from hybridmt_ray.nmt.validation import length_limit
from hybridmt_ray.nmt.vocabulary import Vocabulary

logger = logging.getLogger(__name__)

FEWEST_PAIRS = 10_000
"""For a shortlist. A smaller corpus misses too many translations."""
_MOST_ALIGNED = 100_000
_HELD_OUT = 600
_MOST_SPOILED = 0.04


def _checked_shortlist(
    folder: Path, direction: Direction, vocabulary: Vocabulary, train: Pairs, langs: tuple[str, str]
) -> Shortlist:
    """Empty unless the model's own translations of held-out sentences stay within it."""
    pairs = spread(train, _MOST_ALIGNED)
    stride = max(2, len(pairs) // _HELD_OUT)
    rest = [pair for number, pair in enumerate(pairs) if number % stride]
    shortlist = learn_shortlist(vocabulary, lesson_for(direction, rest, langs))
    held_out = lesson_for(direction, pairs[::stride], langs)
    sources = vocabulary.encode_sources(held_out.sources, direction.tag)
    sources = [source for source in sources if Quantized.holds(direction.steps(len(source)))]
    model = Quantized(folder, fingerprint(folder), vocabulary, 1)
    translations = [found[0][0] for found in model.search(direction, sources, 1, 1)]
    spoiled = share_spoiled(shortlist, sources, translations)
    logger.debug(
        "A shortlist would change %.1f%% of %s translations", 100 * spoiled, direction.target
    )
    return shortlist if spoiled <= _MOST_SPOILED else {}


def adapt(folder: Path, train: Pairs, langs: tuple[str, str]) -> None:
    """Fit every Transformer in ``folder`` to the corpus. Its weights stay as they are."""
    directions = stored.read_directions(folder)
    for name in {way.model for way in directions if way.kind == "transformer"}:
        vocabulary = Vocabulary.load(folder / name)
        (folder / name / stored.SHORTLIST).unlink(missing_ok=True)
        shortlists = []
        for number, direction in enumerate(directions):
            if direction.model != name:
                continue
            limit = length_limit(vocabulary, lesson_for(direction, spread(train, 20_000), langs))
            directions[number] = direction = replace(direction, length_limit=limit)
            # Only CTranslate2 uses a shortlist, and it cannot run a model that is fused with BERT.
            if len(train) >= FEWEST_PAIRS and not stored.read_bert(folder / name):
                shortlists.append(
                    _checked_shortlist(folder / name, direction, vocabulary, train, langs)
                )
        if shortlists and all(shortlists):
            rows = {
                (token, needed) for each in shortlists for token in each for needed in each[token]
            }
            np.save(folder / name / stored.SHORTLIST, np.array(sorted(rows), np.int32))
    stored.write_directions(folder, directions)
