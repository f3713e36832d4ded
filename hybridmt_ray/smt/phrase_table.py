"""Counting extracted phrase pairs into a table of scored translations.

Occurrences are spilled to files by ranges of their source key and scored a range at a time, so
memory grows by only the eight bytes of each occurrence's target key.
"""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from hybridmt_ray.smt.alignment import Links
from hybridmt_ray.smt.arrays import (
    Array,
    ArrayWriter,
    Run,
    Sentences,
    cut,
    frozen,
    offsets_of,
    plan_shards,
    run_positions,
    save_arrays,
)
from hybridmt_ray.smt.extraction import OCCURRENCE, UNSEEN, Shard, extract_shard
from hybridmt_ray.smt.features import BEFORE, STARTING_WEIGHTS, STEPS, WORD_MODEL, WORDS
from hybridmt_ray.smt.hashing import extend_all, index_keys
from hybridmt_ray.smt.language_model import LanguageModel, log_probabilities
from hybridmt_ray.smt.lexicon import Evidence, Side
from hybridmt_ray.smt.settings import SmtSettings

SHARD_WORDS = 200_000
RANGE_WORDS = 150_000
ORIENTATION_PRIOR = 4.0


class _Totals(NamedTuple):
    """What scoring one range needs to know of all the others."""

    repeated_targets: Array
    target_counts: Array
    orientations: Array
    """[side, word, orientation]: how phrases that start, or end, with a target word are placed."""


def _cut_side(side: Side, first: int, last: int) -> Side:
    tokens = slice(side.sentences.offsets[first], side.sentences.offsets[last])
    return Side(cut(side.sentences, first, last), *(values[tokens] for values in side[1:]))


def plan_extraction(
    evidence: Evidence, origins: Array, longest: int
) -> list[tuple[Shard, Sentences]]:
    """The tasks for ``extract_shard``."""
    source, target = evidence.source.sentences, evidence.target.sentences
    links: Links = evidence.links
    numbers = np.searchsorted(source.offsets, links.source, "right") - 1
    packed = (links.source - source.offsets[numbers]) << 8 | links.target - target.offsets[numbers]
    counts = np.bincount(numbers, minlength=len(source.offsets) - 1)
    by_sentence = Sentences(packed.astype(np.int32), offsets_of(counts))
    return [
        (
            Shard(
                _cut_side(evidence.source, first, last),
                _cut_side(evidence.target, first, last),
                origins[source.offsets[first] : source.offsets[last]],
                int(target.offsets[first]),
                longest,
            ),
            cut(by_sentence, first, last),
        )
        for first, last in plan_shards(source, SHARD_WORDS)
    ]


def _count_orientations(found: Array, groups: tuple[Array, Array], size: int) -> Array:
    """[side, group, orientation]"""
    codes = found["orientations"]
    seen = codes != UNSEEN
    cells = (groups[0] * 4 + (codes >> 2), groups[1] * 4 + (codes & 3))
    counts = [np.bincount(side[seen], minlength=4 * size) for side in cells]
    return np.stack(counts, dtype=np.float32).reshape(2, size, 4)


def _edge_words(found: Array, words: Array) -> tuple[Array, Array]:
    return words[found["start"]], words[found["start"] + found["length"] - 1]


def _smooth(counts: Array, prior: Array) -> Array:
    totals = counts @ np.ones((4, 1), np.float32)
    return (counts + ORIENTATION_PRIOR * prior) / (totals + ORIENTATION_PRIOR)


def _spill(results: Iterator[Array], files: list[Path], words: Array) -> _Totals:
    borders = np.arange(len(files), dtype=np.uint64) * np.uint64((2**64 - 1) // len(files))
    size = int(words.max()) + 1
    orientations = np.zeros((2, size, 4), np.float32)
    all_targets = files[0].with_name("targets")
    for found in results:
        pieces = np.split(found, np.searchsorted(found["source"], borders[1:]))
        for path, piece in zip([*files, all_targets], [*pieces, found["target"]], strict=True):
            with path.open("ab") as file:
                file.write(piece.tobytes())
        orientations += _count_orientations(found, _edge_words(found, words), size)
    targets = np.fromfile(all_targets, np.uint64)
    targets.sort()
    repeated, counts = np.unique(targets[1:][targets[1:] == targets[:-1]], return_counts=True)
    overall = _smooth(orientations.sum(axis=1, keepdims=True), np.full(4, 0.25, np.float32))
    last = np.array([2**64 - 1], np.uint64)
    return _Totals(
        np.append(repeated, last), np.append(counts + 1, 1), _smooth(orientations, overall)
    )


def _groups(keys: Array) -> tuple[Array, Array]:
    """Where each run of equal keys starts, and each key's run."""
    is_new = np.append(True, keys[1:] != keys[:-1])
    return np.flatnonzero(is_new), np.cumsum(is_new) - 1


def _score(
    found: Array, totals: _Totals, words: Array, models: list[LanguageModel], limit: int
) -> tuple[Array, Array]:
    """One occurrence of each pair worth keeping, in the table's order, and the pairs' scores."""
    keys = extend_all(extend_all(found["source"], found["length"]), found["target"])
    order = np.argsort(keys)
    found = np.take(found, order)
    firsts, pair_of = _groups(keys[order])
    pairs = np.take(found, firsts)
    for name in ("lexical_forward", "lexical_backward", "unlinked_source", "unlinked_target"):
        pairs[name] = np.minimum.reduceat(found[name], firsts)
    # Any occurrence would do. The earliest makes the table the same on every machine.
    pairs["start"] = np.minimum.reduceat(found["start"], firsts)
    counts = np.bincount(pair_of)
    source_of = np.unique(pairs["source"], return_inverse=True)[1]
    order = np.argsort(pairs["target"])
    places = np.empty_like(order)
    places[order] = np.searchsorted(totals.repeated_targets, pairs["target"][order])
    is_repeated = totals.repeated_targets[places] == pairs["target"]

    values = np.empty((len(STEPS), len(pairs)), np.float32)
    values[:BEFORE] = (
        np.log(counts / np.bincount(source_of, counts)[source_of]),
        np.log(counts / np.where(is_repeated, totals.target_counts[places], 1)),
        -pairs["lexical_forward"],
        -pairs["lexical_backward"],
        np.log(counts),
        counts == 1,
        counts == 2,
        pairs["unlinked_source"],
        pairs["unlinked_target"],
    )
    of_pair = _count_orientations(found, (pair_of, pair_of), len(pairs))
    of_source = _count_orientations(found, (source_of[pair_of],) * 2, len(pairs))
    for side, edges in enumerate(_edge_words(pairs, words)):
        of_word = np.take(totals.orientations[side], edges, axis=0)
        prior = (of_word + _smooth(np.take(of_source[side], source_of, axis=0), of_word)) / 2
        values[BEFORE + 4 * side :][:4] = np.log(_smooth(of_pair[side], prior)).T
    lengths = pairs["length"].astype(np.int64)
    phrases = frozen(Sentences(words[run_positions(pairs["start"], lengths)], offsets_of(lengths)))
    values[WORD_MODEL:] = [log_probabilities(model, phrases, whole=False) for model in models]

    weights = STARTING_WEIGHTS[: len(STEPS)].copy()
    weights[BEFORE:WORD_MODEL] = 0
    promise = weights @ values + STARTING_WEIGHTS[WORDS] * lengths
    demerit = np.clip((100 - promise) * 1000, 0, 2**24 - 1).astype(np.int64)
    order = np.argsort(source_of << 24 | demerit, kind="stable")
    firsts, run_of = _groups(source_of[order])
    order = order[np.arange(len(order)) - firsts[run_of] < limit]
    scores = np.clip(np.rint(values / STEPS[:, None]), 0, 255).astype(np.uint8)
    return np.take(pairs, order), np.take(np.ascontiguousarray(scores.T), order, axis=0)


def build_table(
    evidence: Evidence,
    origins: Array,
    models: list[LanguageModel],
    settings: SmtSettings,
    run: Run,
    folder: Path,
) -> None:
    """Write the files of a ``PhraseTable`` named ``table``."""
    words = evidence.target.sentences.words
    starts, lengths, scores = (
        ArrayWriter(folder / f"table.{field}.npy") for field in ("starts", "lengths", "scores")
    )
    keys, sizes = [], []
    with TemporaryDirectory(dir=folder) as spill:
        files = [Path(spill, str(number)) for number in range(len(origins) // RANGE_WORDS + 1)]
        results = run(extract_shard, plan_extraction(evidence, origins, settings.max_phrase_length))
        totals = _spill(results, files, words)
        for path in files:
            pairs, rows = np.fromfile(path, OCCURRENCE), np.zeros((0, len(STEPS)), np.uint8)
            path.unlink()
            if len(pairs):
                pairs, rows = _score(pairs, totals, words, models, settings.table_limit)
            starts.append(pairs["start"])
            lengths.append(pairs["length"])
            scores.append(rows)
            sources, counts = np.unique(pairs["source"], return_counts=True)
            keys.append(sources)
            sizes.append(counts.astype(np.uint8))
    save_arrays(folder, "table.index", index_keys(np.concatenate(keys)))
    save_arrays(folder, "table.rows", offsets_of(np.concatenate(sizes)).astype(np.uint32))
    save_arrays(folder, "table.words", words)
