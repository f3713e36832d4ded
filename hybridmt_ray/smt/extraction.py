"""Finding every phrase pair that agrees with the word alignment, in one shard of the corpus."""

from typing import Any, NamedTuple

import numpy as np

from hybridmt_ray.compiled import inline, int64, kernel, step
from hybridmt_ray.smt.arrays import CODE, NUMBER, Array, frozen
from hybridmt_ray.smt.features import JUMP_LEFT, JUMP_RIGHT, MONOTONE, SWAP
from hybridmt_ray.smt.hashing import SEED, extend, span_key
from hybridmt_ray.smt.lexicon import Side
from hybridmt_ray.smt.sampler import LONGEST

OCCURRENCE = np.dtype(
    [
        ("source", "<u8"),
        ("target", "<u8"),
        ("start", "<u4"),
        ("lexical_forward", "<f4"),
        ("lexical_backward", "<f4"),
        ("length", "u1"),
        ("unlinked_source", "u1"),
        ("unlinked_target", "u1"),
        ("orientations", "u1"),
    ]
)
"""Keys of both phrases, and where the target phrase is in the corpus. ``orientations`` is four
times that toward the phrase before plus that toward the phrase after, or ``UNSEEN``."""
UNSEEN = 16


class Shard(NamedTuple):
    """One task."""

    source: Side
    target: Side
    origins: Array
    """The order of the source tokens after preordering."""
    base: int
    """Where this shard's target words start in the whole corpus."""
    longest: int


class _View(NamedTuple):
    """One sentence pair with its source in some order."""

    origins: Array
    places: Array
    """The inverse of ``origins``."""
    source_links: Array
    """For each place, the first target position that it links to, or -1."""
    lowest: Array
    highest: Array
    """For each target position, the first and last place that it links to, or -1."""
    positions: Array
    """The current source phrase, in its original order."""


@inline
def _orientation(
    view: _View, start: int, stop: int, border: int, direction: int, length: int
) -> int:
    """Hierarchical orientation (Galley and Manning, 2008) toward the neighbour in the target.

    A neighbour further off still counts as adjacent if it could grow into a block that is.
    """
    neighbour = border
    while 0 <= neighbour < length and view.highest[neighbour] < 0:
        neighbour += direction
    if neighbour < 0:
        first, last, on_left = 0, start, True
    elif neighbour == length:
        first, last, on_left = stop, len(view.origins), False
    elif view.lowest[neighbour] < start:
        nearest = (
            view.highest[neighbour] if view.highest[neighbour] < start else view.lowest[neighbour]
        )
        first, last, on_left = nearest + 1, start, True
    else:
        first, last, on_left = stop, view.lowest[neighbour], False
    forward = on_left == (direction < 0)
    for place in range(first, last):
        link = view.source_links[place]
        if link >= 0 and (link - border) * direction < 0:
            return JUMP_RIGHT if forward else JUMP_LEFT
    return MONOTONE if forward else SWAP


@inline
def _slots_agree(shard: Shard, view: _View, count: int, left: int, top: int) -> bool:
    """Whether the phrase's numbers and codes keep their order, so that they can be filled in."""
    previous = -1
    for position in view.positions[:count]:
        word = shard.source.sentences.words[left + position]
        if word == NUMBER or word == CODE:  # noqa: SIM109
            if shard.source.lowest[left + position] <= previous:
                return False
            previous = shard.source.highest[left + position]
    return True


@step
def _extract_sentence(
    shard: Shard,
    sentence: int,
    view: _View,
    preordered: _View,
    found: Array,
    count: int,
    is_preordered: bool,
) -> int:
    source, target, longest = shard.source, shard.target, shard.longest
    left, top = source.sentences.offsets[sentence], target.sentences.offsets[sentence]
    length = target.sentences.offsets[sentence + 1] - top
    words = source.sentences.words[left:]
    for start in range(len(view.origins)):
        low, high, cost, unlinked = length, -1, 0.0, 0
        nearest, furthest = LONGEST, -1
        for stop in range(start + 1, min(start + longest, len(view.origins)) + 1):
            token = left + view.origins[stop - 1]
            if source.highest[token] >= 0:
                low, high = min(low, source.lowest[token]), max(high, source.highest[token])
            else:
                unlinked += 1
            if source.barred[token] or high - low >= longest:
                break
            cost += source.costs[token]
            place = preordered.places[token - left]
            nearest, furthest = min(nearest, place), max(furthest, place)
            consistent = high >= 0 and (is_preordered or furthest - nearest >= stop - start)
            for position in range(low, high + 1):
                if view.highest[position] >= stop or 0 <= view.lowest[position] < start:
                    consistent = False
            if not consistent:
                continue
            key = span_key(words, view.origins, start, stop, view.positions)
            if not _slots_agree(shard, view, stop - start, left, top):
                continue
            orientations = UNSEEN
            if is_preordered:
                orientations = 4 * _orientation(view, start, stop, low - 1, -1, length)
                orientations += _orientation(view, start, stop, high + 1, 1, length)
            for first in range(low, max(high - longest, -1), -1):
                if first < low and view.highest[first] >= 0:
                    break
                target_key, target_cost, unlinked_target = SEED, 0.0, 0
                for last in range(first, min(first + longest, length)):
                    if target.barred[top + last] or (last > high and view.highest[last] >= 0):
                        break
                    target_key = extend(target_key, target.sentences.words[top + last])
                    target_cost += target.costs[top + last]
                    unlinked_target += view.highest[last] < 0
                    if last >= high:
                        pair = found[min(count, len(found) - 1)]
                        pair["source"], pair["target"] = key, target_key
                        pair["start"], pair["length"] = shard.base + top + first, last + 1 - first
                        pair["lexical_forward"], pair["lexical_backward"] = target_cost, cost
                        pair["unlinked_source"], pair["unlinked_target"] = unlinked, unlinked_target
                        pair["orientations"] = orientations
                        count += 1
    return count


@inline
def _arrange(shard: Shard, links: Any, sentence: int, origins: Array, room: Array) -> _View:
    view = _View(origins, room[0], room[1], room[2], room[3], room[4])
    left, top = shard.source.sentences.offsets[sentence], shard.target.sentences.offsets[sentence]
    for place in range(len(origins)):
        view.places[origins[place]] = place
        view.source_links[place] = shard.source.lowest[left + origins[place]]
    for position in range(shard.target.sentences.offsets[sentence + 1] - top):
        view.lowest[position] = view.highest[position] = -1
    for link in range(links.offsets[sentence], links.offsets[sentence + 1]):
        place, position = view.places[links.words[link] >> 8], links.words[link] & 255
        view.lowest[position] = (
            place if view.lowest[position] < 0 else min(view.lowest[position], place)
        )
        view.highest[position] = max(view.highest[position], place)
    return view


@kernel
def _extract(shard: Shard, links: Any, identity: Array, room: Array, found: Array) -> int:
    count = int64(0)
    offsets = shard.source.sentences.offsets
    for sentence in range(len(offsets) - 1):
        origins = shard.origins[offsets[sentence] : offsets[sentence + 1]]
        preordered = _arrange(shard, links, sentence, origins, room[0])
        original = _arrange(shard, links, sentence, identity[: len(origins)], room[1])
        # Another sentence may be preordered otherwise, and then needs the phrases torn up here.
        for turn in range(2):
            view = original if turn else preordered
            count = _extract_sentence(shard, sentence, view, preordered, found, count, turn == 0)
    return count


def extract_shard(task: tuple[Shard, Any]) -> Array:
    """Each occurrence of a phrase pair, sorted by source key.

    The task's second half has each sentence's links, as source position * 256 + target position.
    """
    shard, links = frozen(task[0]), frozen(task[1])
    identity = np.arange(LONGEST, dtype=np.int32)
    identity.flags.writeable = False
    room, size = np.zeros((2, 5, LONGEST), np.int32), 8 * len(shard.origins)
    while True:
        found = np.empty(size, OCCURRENCE)
        size = _extract(shard, links, identity, room, found)
        if size <= len(found):
            return np.take(found, np.argsort(found["source"][:size]))
