"""Decoding a batch of sentences into lists of their best distinct translations."""

from typing import NamedTuple

import numpy as np

from hybridmt_ray.compiled import inline, int64, kernel, step
from hybridmt_ray.smt.arrays import Array, Sentences, frozen
from hybridmt_ray.smt.features import NAMES
from hybridmt_ray.smt.hashing import SEED, bucket, extend
from hybridmt_ray.smt.options import SILENT, Limits, Options, Source, collect_options, new_options
from hybridmt_ray.smt.rescoring import add_features
from hybridmt_ray.smt.search import Search, new_search, search_sentence
from hybridmt_ray.smt.tables import Tables

SUFFIX = np.dtype(
    [
        ("key", "<u8"),  # Of the words after this hypothesis.
        ("score", "<f4"),  # Of the best whole translation that ends like this.
        ("hypothesis", "<i4"),
        ("rest", "<i4"),  # The suffix after this hypothesis, or -1.
    ]
)
PATIENCE = 8
"""How many partial paths are tried for each translation asked for and each source token."""


class Decoded(NamedTuple):
    """The translations of sentence ``i`` are those from ``firsts[i]`` to ``firsts[i + 1]``."""

    firsts: Array
    translations: Sentences
    """Word ids, or ``~position`` for the text of a source token."""
    scores: Array
    features: Array
    """[translation, feature], or no rows if they were not asked for."""


class _Paths(NamedTuple):
    suffixes: Array
    heap: Array
    seen: Array
    chosen: Array
    """The options of one path, in target order."""


@inline
def _budget(wanted: int, length: int) -> int:
    """How many suffixes a sentence may have."""
    return (PATIENCE * (wanted - 1) + 3) * length


@inline
def _push(paths: _Paths, size: int, number: int) -> None:
    score = paths.suffixes[number]["score"]
    while size and paths.suffixes[paths.heap[(size - 1) // 2]]["score"] < score:
        paths.heap[size] = paths.heap[(size - 1) // 2]
        size = (size - 1) // 2
    paths.heap[size] = number


@inline
def _pop(paths: _Paths, size: int) -> int:
    heap, suffixes, top, place = paths.heap, paths.suffixes, paths.heap[0], 0
    while 2 * place + 1 < size:
        child = 2 * place + 1
        if child + 1 < size and suffixes[heap[child + 1]]["score"] > suffixes[heap[child]]["score"]:
            child += 1
        heap[place], place = heap[child], child
    if place < size - 1:
        _push(paths, place, heap[size - 1])
    return top


@inline
def _is_new(seen: Array, key: int) -> bool:
    slot = bucket(key, len(seen))
    while seen[slot] and seen[slot] != key:
        slot = slot + 1 if slot + 1 < len(seen) else 0
    is_new = seen[slot] != key
    seen[slot] = key
    return is_new


@inline
def _set(paths: _Paths, number: int, key: int, score: float, hypothesis: int, rest: int) -> None:
    suffix = paths.suffixes[number]
    suffix["key"], suffix["score"], suffix["rest"] = key, score, rest
    suffix["hypothesis"] = hypothesis


@step
def _next_path(
    room: Options, search: Search, paths: _Paths, count: int, waiting: int, length: int
) -> tuple[int, int, int]:
    """Walk back through the lattice to the next best translation whose words are new.

    Gives its first suffix or -1, and the new numbers of suffixes in all and in the heap.
    """
    while waiting and count + 2 * length <= len(paths.suffixes):
        number = int64(_pop(paths, waiting))
        waiting -= 1
        for _ in range(length):
            suffix = paths.suffixes[number]
            hypothesis, key = search.hypotheses[suffix["hypothesis"]], suffix["key"]
            other = hypothesis["runner_up"]
            if other:
                score = suffix["score"] + (search.hypotheses[other]["score"] - hypothesis["score"])
                _set(paths, count, key, score, other, suffix["rest"])
                _push(paths, waiting, count)
                count, waiting = count + 1, waiting + 1
            option = room.options[hypothesis["option"]]
            for place in range(option["last"] - 1, option["first"] - 1, -1):
                key = extend(key, room.shown[place])
            node = hypothesis["previous"]
            if not _is_new(paths.seen, extend(key, node)):
                break
            _set(paths, count, key, suffix["score"], node, number)
            count += 1
            if node == 0:
                return number, count, waiting
            number = count - 1
    return -1, count, waiting


@kernel
def _decode(
    tables: Tables,
    weights: Array,
    limits: Limits,
    source: Source,
    wanted: int,
    room: Options,
    search: Search,
    all_paths: _Paths,
    decoded: Decoded,
) -> None:
    words, offsets = decoded.translations
    for sentence in range(len(source.sentences.offsets) - 1):
        base, end = source.sentences.offsets[sentence], source.sentences.offsets[sentence + 1]
        origins, total = source.origins[base:end], decoded.firsts[sentence]
        if base == end:
            offsets[total + 1], decoded.firsts[sentence + 1] = offsets[total], total + 1
            continue
        collect_options(tables, weights, limits, source, sentence, room)
        goal = search_sentence(
            tables, weights, limits, source.guide, sentence, origins, room, search
        )
        budget = _budget(wanted, len(origins))
        suffixes, seen = all_paths.suffixes[:budget], all_paths.seen[: 2 * budget]
        paths = _Paths(suffixes, all_paths.heap, seen, all_paths.chosen)
        for slot in range(len(seen)):
            seen[slot] = 0
        _set(paths, 0, SEED, search.hypotheses[goal]["score"], goal, -1)
        count, waiting, paths.heap[0] = int64(1), int64(1), 0
        for _ in range(wanted):
            number, count, waiting = _next_path(room, search, paths, count, waiting, len(origins))
            if number < 0:
                break
            decoded.scores[total] = suffixes[number]["score"]
            phrases, written = 0, offsets[total]
            while number >= 0:
                paths.chosen[phrases] = search.hypotheses[suffixes[number]["hypothesis"]]["option"]
                option = room.options[paths.chosen[phrases]]
                for word in room.shown[option["first"] : option["last"]]:
                    if word != SILENT:
                        words[written] = word
                        written += 1
                phrases, number = phrases + 1, suffixes[number]["rest"]
            if len(decoded.features):
                chosen = paths.chosen[:phrases]
                add_features(tables, origins, room, search, chosen, decoded.features[total])
            total += 1
            offsets[total] = written
        decoded.firsts[sentence + 1] = total


def decode(
    tables: Tables,
    weights: Array,
    limits: Limits,
    source: Source,
    wanted: int = 1,
    with_features: bool = False,
) -> Decoded:
    """Give each sentence between one and ``wanted`` translations, best first."""
    lengths = np.diff(source.sentences.offsets)
    longest, most = int(lengths.max(initial=0)), len(lengths) * wanted
    budget = _budget.py_func(wanted, longest)
    paths = _Paths(
        np.empty(budget, SUFFIX),
        np.empty(budget, np.int32),
        np.empty(2 * budget, np.uint64),
        np.empty(longest, np.int32),
    )
    # Room for the worst case. Pages that are never written cost nothing.
    words = np.empty(int(lengths.sum()) * limits.phrase_length * wanted, np.int32)
    decoded = Decoded(
        np.zeros(len(lengths) + 1, np.int64),
        Sentences(words, np.zeros(most + 1, np.int64)),
        np.zeros(most, np.float32),
        np.zeros((most if with_features else 0, len(NAMES)), np.float32),
    )
    room = new_options(longest, int(np.diff(source.required.offsets).max(initial=0)), limits)
    search = new_search(longest, limits)
    weights = np.array(weights, np.float32)
    _decode(frozen(tables), weights, limits, frozen(source), wanted, room, search, paths, decoded)
    total = decoded.firsts[-1]
    offsets = decoded.translations.offsets[: total + 1]
    translations = Sentences(words[: offsets[-1]], offsets)
    return Decoded(decoded.firsts, translations, decoded.scores[:total], decoded.features[:total])
