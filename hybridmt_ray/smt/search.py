"""Beam search with lazy cube pruning.

Stack ``k`` holds hypotheses that cover ``k`` source tokens. Extending one only queues an edge for
each open span, with an estimate that needs no language model. A stack then scores edges best first,
each bringing on its span's next option, until its pops are spent.

Coverage is the first gap plus a window of bits after it, so sentences may have any length.
"""

from typing import Any, NamedTuple

import numpy as np

from hybridmt_ray.compiled import inline, step
from hybridmt_ray.smt.arrays import BEGIN, END, Array
from hybridmt_ray.smt.features import (
    CLASS_MODEL,
    DISTORTION,
    JUMP_LEFT,
    JUMP_RIGHT,
    MONOTONE,
    ORIGINAL_ORDER,
    SWAP,
    WORD_MODEL,
)
from hybridmt_ray.smt.hashing import bucket, extend
from hybridmt_ray.smt.language_model import LanguageModel, advance, new_cache
from hybridmt_ray.smt.options import IMPOSSIBLE, Limits, Options, follow_guide
from hybridmt_ray.smt.tables import Tables

HYPOTHESIS = np.dtype(
    [
        ("key", "<u8"),  # Equal keys have equal futures, so only the better goes on.
        ("window", "<i4"),
        ("gap", "<i4"),
        ("score", "<f4"),
        ("rank", "<f4"),  # The score plus the estimate for what is uncovered.
        ("previous", "<i4"),
        ("option", "<i4"),
        ("word_state", "<i4"),
        ("class_state", "<i4"),
        ("guide_state", "<i4"),
        ("runner_up", "<i4"),  # The next best with this key, or 0.
    ]
)
EDGE = np.dtype(
    [
        ("score", "<f4"),  # Of the hypothesis and the jump.
        ("future", "<f4"),
        ("rank", "<f4"),
        ("hypothesis", "<i4"),
        ("place", "<i4"),  # The option to try next, in ``Options.ranked``.
        ("end", "<i4"),
        ("orientation", "<i4"),
        ("next", "<i4"),  # In the same level of the queue, or -1.
    ]
)
LEVELS = 64
"""Queues sort by rank only into this many levels, so pushing and popping take constant time."""


class Search(NamedTuple):
    """Room for one sentence's search. Hypothesis 0 is the empty one."""

    hypotheses: Array
    edges: Array
    """[stack, edge], for as many stacks ahead as a phrase can reach."""
    edge_counts: Array
    best_ranks: Array
    levels: Array
    members: Array
    """The current stack."""
    slots: Array
    """A hash table of hypotheses by key. Those of earlier stacks count as empty."""
    word_cache: Array
    class_cache: Array


def new_search(longest: int, limits: Limits) -> Search:
    """Room for sentences of up to this many tokens."""
    stacks = limits.phrase_length + 1
    return Search(
        np.zeros(longest * limits.pops + 1, HYPOTHESIS),
        np.empty((stacks, limits.beam * stacks * (limits.distortion + 1)), EDGE),
        np.zeros(stacks, np.int64),
        np.zeros(stacks, np.float32),
        np.zeros(LEVELS, np.int32),
        np.zeros(limits.pops + 1, np.int32),
        np.zeros(4 * limits.pops, np.int32),
        new_cache(),
        new_cache(),
    )


@inline
def _bits(first: int, last: int) -> int:
    return (1 << last) - (1 << first)


@inline
def orientations(previous: Any, gap: int, window: int, start: int, stop: int) -> tuple[int, int]:
    """How a span lies to the phrase before it, and how that phrase lies to the span.

    Coverage tells whether the two could be ends of adjacent blocks (Cherry et al., 2012).
    """
    if start >= previous["stop"]:
        between = _bits(max(previous["stop"] - gap, 0), start - gap)
        is_open = window & between == 0 and previous["stop"] >= gap
        return (
            MONOTONE if window & between == between else JUMP_RIGHT,
            MONOTONE if is_open else JUMP_RIGHT,
        )
    between = _bits(stop - gap, previous["start"] - gap)
    return (
        SWAP if window & between == between else JUMP_LEFT,
        SWAP if window & between == 0 else JUMP_LEFT,
    )


@inline
def cover(gap: int, window: int, start: int, stop: int) -> tuple[int, int]:
    """The coverage with one more span."""
    if start > gap:
        return gap, window | _bits(start - gap, stop - gap)
    gap, window = stop, window >> (stop - gap)
    while window & 1:
        gap, window = gap + 1, window >> 1
    return gap, window


@inline
def follows_original(origins: Array, previous: Any, start: int) -> bool:
    """Whether a span goes on where the phrase before it ended, had there been no preordering."""
    return origins[start] == (origins[previous["stop"] - 1] + 1 if previous["stop"] else 0)


@inline
def _extend_hypothesis(
    weights: Array,
    limits: Limits,
    origins: Array,
    room: Options,
    search: Search,
    number: int,
    stack: int,
) -> None:
    """Queue an edge for each span that may come next."""
    hypothesis = search.hypotheses[number]
    previous, length = room.options[hypothesis["option"]], len(origins)
    gap, window = np.int64(hypothesis["gap"]), np.int64(hypothesis["window"])
    reach = min(gap + limits.distortion, length)
    future = hypothesis["rank"] - hypothesis["score"]
    # Going back to the first gap will cost too, so the rank pays for that at once.
    future -= weights[DISTORTION] * np.float32(max(previous["stop"] - gap, 0))
    left = gap
    while left < max(reach, gap + 1):
        right = left + 1
        if window >> (left - gap) == 0:
            right, others = length, future - room.tails[left]
        else:
            while not window >> (right - gap) & 1:
                right += 1
            others = future - room.futures[left, right - left]
        for start in range(left, min(right, max(reach, gap + 1))):
            jump = hypothesis["score"] + weights[DISTORTION] * np.float32(
                abs(start - previous["stop"])
            )
            jump += weights[ORIGINAL_ORDER] * np.float32(follows_original(origins, previous, start))
            skipped = others + room.futures[left, start - left]
            last = min(right if start == gap else min(right, reach), start + limits.phrase_length)
            for stop in range(start + 1, last + 1):
                place, end = room.spans[start, stop - start, 0], room.spans[start, stop - start, 1]
                if place == end:
                    continue
                rest = room.tails[stop] if right == length else room.futures[stop, right - stop]
                rest += skipped + weights[DISTORTION] * np.float32(stop - gap if start > gap else 0)
                before, after = orientations(previous, gap, window, start, stop)
                score = jump + room.orientations[hypothesis["option"], 4 + after]
                option = room.ranked[place]
                rank = (
                    score
                    + rest
                    + room.options[option]["estimate"]
                    + room.orientations[option, before]
                )
                ahead = stack + stop - start
                ahead -= len(search.edges) if ahead >= len(search.edges) else 0
                if rank > search.best_ranks[ahead] - limits.margin:
                    search.best_ranks[ahead] = max(search.best_ranks[ahead], rank)
                    edge = search.edges[ahead, search.edge_counts[ahead]]
                    search.edge_counts[ahead] += 1
                    edge["score"], edge["future"], edge["rank"] = score, rest, rank
                    edge["hypothesis"], edge["orientation"] = number, before
                    edge["place"], edge["end"] = place, end
        left = right
        while left < reach and window >> (left - gap) & 1:
            left += 1


@inline
def _apply(
    tables: Tables,
    weights: Array,
    guide: LanguageModel,
    sentence: int,
    room: Options,
    search: Search,
    edge: Any,
    new: Any,
    is_last: bool,
) -> None:
    """Score an edge's current option in full, into the hypothesis ``new``."""
    old, number = search.hypotheses[edge["hypothesis"]], room.ranked[edge["place"]]
    option = room.options[number]
    word_state, class_state = old["word_state"], old["class_state"]
    guide_state = old["guide_state"]
    of_words = of_classes = bonus = np.float32(0)
    for place in range(option["first"], option["last"] + is_last):
        word = room.words[place] if place < option["last"] else np.int32(END)
        score, word_state = advance(tables.word_model, search.word_cache, word_state, word)
        of_words += score
        score, class_state = advance(tables.class_model, search.class_cache, class_state, word)
        of_classes += score
        if len(guide.ngrams):
            score, guide_state = follow_guide(guide, sentence, room, guide_state, word)
            bonus += score
    score = edge["score"] + option["score"] + room.orientations[number, edge["orientation"]]
    score += weights[WORD_MODEL] * of_words + weights[CLASS_MODEL] * of_classes + bonus
    gap, window = cover(
        np.int64(old["gap"]), np.int64(old["window"]), option["start"], option["stop"]
    )
    key = extend(option["signature"], np.int64(word_state) << 32 | class_state)
    new["key"] = extend(extend(key, window << 32 | gap), guide_state)
    if is_last:
        score += room.orientations[number, 4 + (MONOTONE if option["stop"] == gap else JUMP_RIGHT)]
        new["key"] = 0
    new["score"], new["rank"] = score, score + (np.float32(0) if is_last else edge["future"])
    new["gap"], new["window"], new["runner_up"] = gap, window, 0
    new["previous"], new["option"] = edge["hypothesis"], number
    new["word_state"], new["class_state"], new["guide_state"] = word_state, class_state, guide_state


@inline
def _recombine(search: Search, number: int, first_of_stack: int, members: int) -> int:
    """Add a hypothesis to the stack, or to the sorted chain of its equals. Give the stack's size."""
    hypotheses, slots, new = search.hypotheses, search.slots, search.hypotheses[number]
    slot = bucket(new["key"], len(slots))
    while slots[slot] >= first_of_stack and hypotheses[slots[slot]]["key"] != new["key"]:
        slot = slot + 1 if slot + 1 < len(slots) else 0
    if slots[slot] < first_of_stack:
        slots[slot], search.members[members] = number, slot
        return members + 1
    better = hypotheses[slots[slot]]
    if new["score"] > better["score"]:
        new["runner_up"], slots[slot] = slots[slot], number
        return members
    while better["runner_up"] and hypotheses[better["runner_up"]]["score"] > new["score"]:
        better = hypotheses[better["runner_up"]]
    new["runner_up"], better["runner_up"] = better["runner_up"], number
    return members


@inline
def _level(limits: Limits, best: float, rank: float) -> int:
    return np.int64(min((best - rank) * np.float32(LEVELS / limits.margin), np.float32(LEVELS)))


@inline
def _queue(search: Search, edge: Any, number: int, level: int) -> None:
    if level < LEVELS:
        edge["next"], search.levels[level] = search.levels[level], number


@inline
def _prune(limits: Limits, search: Search, members: int) -> int:
    """Turn the members from slots into the numbers of the best hypotheses, the very best first."""
    best = IMPOSSIBLE
    for member in range(members):
        number = search.members[member] = search.slots[search.members[member]]
        if search.hypotheses[number]["rank"] > best:
            best = search.hypotheses[number]["rank"]
            search.members[0], search.members[member] = number, search.members[0]
    for level in range(LEVELS):
        search.levels[level] = 0
    for member in range(members):
        level = _level(limits, best, search.hypotheses[search.members[member]]["rank"])
        if level < LEVELS:
            search.levels[level] += 1
    room = limits.beam
    for level in range(LEVELS):
        search.levels[level] = min(search.levels[level], room)
        room -= search.levels[level]
    kept = 0
    for member in range(members):
        level = _level(limits, best, search.hypotheses[search.members[member]]["rank"])
        if level < LEVELS and search.levels[level]:
            search.levels[level] -= 1
            search.members[kept] = search.members[member]
            kept += 1
    return kept


@step
def search_sentence(
    tables: Tables,
    weights: Array,
    limits: Limits,
    guide: LanguageModel,
    sentence: int,
    origins: Array,
    room: Options,
    search: Search,
) -> int:
    """Build the lattice of a sentence that is not empty, and give its best full hypothesis."""
    empty, start = search.hypotheses[0], np.int32(0)
    empty["rank"] = room.tails[0]
    empty["word_state"] = advance(tables.word_model, search.word_cache, start, np.int32(BEGIN))[1]
    empty["class_state"] = advance(tables.class_model, search.class_cache, start, np.int32(BEGIN))[
        1
    ]
    if len(guide.ngrams):
        empty["guide_state"] = follow_guide(guide, sentence, room, start, np.int32(BEGIN))[1]
    for slot in range(len(search.slots)):
        search.slots[slot] = 0
    for stack in range(len(search.edges)):
        search.edge_counts[stack], search.best_ranks[stack] = 0, IMPOSSIBLE
    count, members, stack, search.members[0] = np.int64(1), np.int64(1), np.int64(0), 0
    for covered in range(1, len(origins) + 1):
        for member in range(members):
            _extend_hypothesis(
                weights, limits, origins, room, search, search.members[member], stack
            )
        stack = covered % len(search.edges)
        edges, best = search.edges[stack], search.best_ranks[stack]
        for level in range(LEVELS):
            search.levels[level] = -1
        for number in range(search.edge_counts[stack]):
            _queue(search, edges[number], number, _level(limits, best, edges[number]["rank"]))
        search.edge_counts[stack], search.best_ranks[stack] = 0, IMPOSSIBLE

        first, members, level = count, np.int64(0), 0
        while level < LEVELS and count - first < limits.pops:
            number = search.levels[level]
            if number < 0:
                level += 1
                continue
            edge = edges[number]
            search.levels[level] = edge["next"]
            new, is_last = search.hypotheses[count], covered == len(origins)
            _apply(tables, weights, guide, sentence, room, search, edge, new, is_last)
            members = _recombine(search, count, first, members)
            count += 1
            edge["place"] += 1
            if edge["place"] < edge["end"]:
                option = room.ranked[edge["place"]]
                rank = edge["score"] + edge["future"] + room.options[option]["estimate"]
                rank += room.orientations[option, edge["orientation"]]
                _queue(search, edge, number, max(level, _level(limits, best, rank)))
        members = _prune(limits, search, members)
    return search.members[0]
