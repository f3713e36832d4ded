"""Rating any translation of a sentence with the SMT models, for the selector."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hybridmt_ray.compiled import kernel
from hybridmt_ray.engine import Scores
from hybridmt_ray.smt.arrays import NAME, RESERVED, Array, Sentences, frozen, pack
from hybridmt_ray.smt.hashing import SEED, extend, find
from hybridmt_ray.smt.language_model import log_probabilities
from hybridmt_ray.smt.model import Model
from hybridmt_ray.smt.tables import Lexicon

LEXICAL_MEASURES = ("lexical_forward", "lexical_backward", "unsupported_target", "uncovered_source")
FLOOR = 1e-4
"""Added to each word's probability, for the empty word and for pairs never seen."""
SUPPORT = 0.02
"""A word counts as translated if some word on the other side gives it this probability."""


class _Room(NamedTuple):
    columns: Array
    """For each target word, its row of ``probabilities``, which may be another source's."""
    words: Array
    """The target word of each row."""
    probabilities: Array
    """[row, source position, direction]"""
    sums: Array
    bests: Array


@kernel
def _lexical(
    lexicon: Lexicon, sources: Sentences, firsts: Array, targets: Sentences, room: _Room, out: Array
) -> None:
    """IBM model 1 both ways. Each target word is looked up once for all candidates of a source."""
    for number in range(len(firsts) - 1):
        source = sources.words[sources.offsets[number] : sources.offsets[number + 1]]
        rows = 0
        for pair in range(firsts[number], firsts[number + 1]):
            target = targets.words[targets.offsets[pair] : targets.offsets[pair + 1]]
            for position in range(len(source)):
                room.sums[position] = room.bests[position] = 0
            for word in target:
                row = room.columns[word]
                if row >= rows or room.words[row] != word:
                    rows = rows if rows < len(room.words) else 0
                    row, room.columns[word], room.words[rows] = rows, rows, word
                    rows += 1
                    for position in range(len(source)):
                        entry = find(lexicon.index, extend(extend(SEED, source[position]), word))
                        for way in range(2):
                            found = lexicon.probabilities[entry, way] if entry >= 0 else 0.0
                            room.probabilities[row, position, way] = found
                total = best = np.float32(0)
                for position in range(len(source)):
                    forward = room.probabilities[row, position, 0]
                    backward = room.probabilities[row, position, 1]
                    total, best = total + forward, max(best, forward, backward)
                    room.sums[position] += backward
                    room.bests[position] = max(room.bests[position], forward, backward)
                out[0, pair] += np.log(FLOOR + total / (len(source) + 1))
                out[2, pair] += best < SUPPORT
            for position in range(len(source)):
                out[1, pair] += np.log(FLOOR + room.sums[position] / (len(target) + 1))
                out[3, pair] += room.bests[position] < SUPPORT and source[position] >= RESERVED


def _count(marked: Array, sentences: Sentences) -> Array:
    return np.diff(np.append(0, np.cumsum(marked))[sentences.offsets])


def measure(model: Model, pairs: Sequence[tuple[str, str]]) -> Scores:
    """Log probabilities and counts for whole translations. Equal sources should be adjacent."""
    firsts, source_words, target_tokens, untranslated = [], [], [], []
    copyable: set[str] = set()
    known = model.source.source_ids.get
    for index, (source, translation) in enumerate(pairs):
        if not index or source != pairs[index - 1][0]:
            tokens = model.source.split(source)
            firsts.append(index)
            source_words.append([known(token) or model.source.source_id(token) for token in tokens])
            copyable = {t for t in tokens if t.isalpha() and model.target.source_id(t) <= NAME}
        tokens = model.target.split(translation)
        target_tokens.append(tokens)
        untranslated.append(len(copyable.intersection(tokens)) if copyable else 0)
    sources, targets = (
        frozen(pack(source_words)),
        frozen(model.target.target_sentences(target_tokens)),
    )
    borders = np.array([*firsts, len(pairs)])
    lengths = np.diff(sources.offsets)
    longest, rows = int(lengths.max(initial=0)), 512
    room = _Room(
        np.zeros(len(model.target.spellings), np.int64),
        np.zeros(rows, np.int32),
        np.empty((rows, longest, 2), np.float32),
        np.empty(longest, np.float32),
        np.empty(longest, np.float32),
    )
    lexical = np.zeros((len(LEXICAL_MEASURES), len(pairs)), np.float32)
    folded = Sentences(model.target.folding[targets.words], targets.offsets)
    _lexical(model.lexicon, sources, borders, folded, room, lexical)
    measures = {
        "lm": log_probabilities(model.tables.word_model, targets),
        "class_lm": log_probabilities(model.tables.class_model, targets),
        "lm_unknown": _count(targets.words <= NAME, targets),
        **dict(zip(LEXICAL_MEASURES, lexical, strict=True)),
        "untranslated": untranslated,
        "unknown_source": np.repeat(_count(sources.words <= NAME, sources), np.diff(borders)),
        "source_tokens": np.repeat(lengths, np.diff(borders)),
        "target_tokens": np.diff(targets.offsets),
    }
    return {name: np.asarray(values, np.float32) for name, values in measures.items()}
