"""Beam search with lazy cube pruning.

Stack ``k`` holds hypotheses that cover ``k`` source tokens. Extending one only queues an edge for
each open span, with an estimate that needs no language model. A stack then takes edges best first,
each bringing on its span's next option, until its pops are spent, and scores them all together.

Coverage is the first gap plus a window of bits after it, so sentences may have any length.
"""

from typing import Any, NamedTuple

import numpy as np

from hybridmt_ray.compiled import inline, int64, step
from hybridmt_ray.smt.arrays import BEGIN, Array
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
from hybridmt_ray.smt.language_model import QUERY, LanguageModel, advance, advance_all, ask
from hybridmt_ray.smt.options import IMPOSSIBLE, Limits, Options
from hybridmt_ray.smt.prefetch import prefetch
from hybridmt_ray.smt.tables import Tables

HYPOTHESIS = np.dtype(
    [
        ("key", "<u8"),  # Equal keys have equal futures, so only the better goes on.
        ("window", "<i4"),
        ("gap", "<i4"),
        ("score", "<f4"),
        ("rank", "<f4"),  # The score plus the estimate for what is uncovered.
        ("previous", "<u4"),
        ("option", "<u4"),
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
        ("hypothesis", "<u4"),
        ("place", "<u4"),  # The option to try next, in ``Options.ranked``.
        ("end", "<u4"),
        ("orientation", "<u4"),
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
    queries: Array
    """[model, pop]: for the word model, the class model and the guide."""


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
        np.zeros((3, limits.pops), QUERY),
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
    gap, window = int64(hypothesis["gap"]), int64(hypothesis["window"])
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
def _take(room: Options, search: Search, edge: Any, new: Any, turn: int) -> None:
    """Start the hypothesis ``new`` from an edge's current option, and set its queries."""
    old, number = search.hypotheses[edge["hypothesis"]], room.ranked[edge["place"]]
    option = room.options[number]
    new["score"] = edge["score"] + option["score"] + room.orientations[number, edge["orientation"]]
    new["rank"], new["runner_up"] = edge["future"], 0
    new["previous"], new["option"] = edge["hypothesis"], number
    new["gap"], new["window"] = cover(
        int64(old["gap"]), int64(old["window"]), option["start"], option["stop"]
    )
    ask(search.queries[0, turn], old["word_state"], option["first"], option["last"])
    ask(search.queries[1, turn], old["class_state"], option["first"], option["last"])
    ask(search.queries[2, turn], old["guide_state"], option["first"], option["last"])


@inline
def _finish(
    weights: Array, room: Options, search: Search, new: Any, turn: int, is_last: bool
) -> None:
    """Add the answers to a hypothesis's queries."""
    words, classes, hints = (
        search.queries[0, turn],
        search.queries[1, turn],
        search.queries[2, turn],
    )
    option = room.options[new["option"]]
    new["word_state"], new["class_state"] = words["state"], classes["state"]
    new["guide_state"] = hints["state"]
    modelled = weights[WORD_MODEL] * words["score"] + weights[CLASS_MODEL] * classes["score"]
    new["score"] += modelled + hints["score"]
    key = extend(option["signature"], int64(words["state"]) << 32 | classes["state"])
    new["key"] = extend(extend(key, int64(new["window"]) << 32 | new["gap"]), hints["state"])
    if is_last:
        after = MONOTONE if option["stop"] == new["gap"] else JUMP_RIGHT
        new["score"] += room.orientations[new["option"], 4 + after]
        new["key"], new["rank"] = 0, 0
    new["rank"] += new["score"]


@inline
def _recombine(search: Search, number: int, first_of_stack: int, members: int) -> int:
    """Add a hypothesis to the stack, or to the sorted chain of its equals. Give the new size."""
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
    return int64(min((best - rank) * np.float32(LEVELS / limits.margin), np.float32(LEVELS)))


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


@inline
def _pop_edges(limits: Limits, room: Options, search: Search, stack: int, first: int) -> int:
    """Start hypotheses from a stack's best edges, numbered from ``first``. Give their count."""
    edges, best = search.edges[stack], search.best_ranks[stack]
    for level in range(LEVELS):
        search.levels[level] = -1
    for number in range(search.edge_counts[stack]):
        _queue(search, edges[number], number, _level(limits, best, edges[number]["rank"]))
    search.edge_counts[stack], search.best_ranks[stack] = 0, IMPOSSIBLE
    taken, level = int64(0), 0
    while level < LEVELS and taken < limits.pops:
        number = search.levels[level]
        if number < 0:
            level += 1
            continue
        edge = edges[number]
        search.levels[level] = edge["next"]
        _take(room, search, edge, search.hypotheses[first + taken], taken)
        taken += 1
        edge["place"] += 1
        if edge["place"] < edge["end"]:
            option = room.ranked[edge["place"]]
            rank = edge["score"] + edge["future"] + room.options[option]["estimate"]
            rank += room.orientations[option, edge["orientation"]]
            _queue(search, edge, number, max(level, _level(limits, best, rank)))
    return taken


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
    empty, none, own = search.hypotheses[0], np.int32(0), np.int32(sentence + 1)
    empty["rank"] = room.tails[0]
    empty["word_state"] = advance(tables.word_model, none, np.int32(BEGIN))[1]
    empty["class_state"] = advance(tables.class_model, none, np.int32(BEGIN))[1]
    if len(guide.ngrams):
        empty["guide_state"] = advance(guide, own, np.int32(BEGIN))[1]
    for slot in range(len(search.slots)):
        search.slots[slot] = 0
    for stack in range(len(search.edges)):
        search.edge_counts[stack], search.best_ranks[stack] = 0, IMPOSSIBLE
    first, members, stack, search.members[0] = int64(1), int64(1), int64(0), 0
    for covered in range(1, len(origins) + 1):
        for number in search.members[:members]:
            prefetch(tables.word_model.contexts, search.hypotheses[number]["word_state"])
            prefetch(tables.class_model.contexts, search.hypotheses[number]["class_state"])
            _extend_hypothesis(weights, limits, origins, room, search, number, stack)
        stack, is_last = covered % len(search.edges), covered == len(origins)
        taken = _pop_edges(limits, room, search, stack, first)
        advance_all(tables.word_model, room.words, search.queries[0][:taken], is_last, none)
        advance_all(tables.class_model, room.words, search.queries[1][:taken], is_last, none)
        if len(guide.ngrams):
            advance_all(guide, room.words, search.queries[2][:taken], is_last, own)
        members = int64(0)
        for turn in range(taken):
            _finish(weights, room, search, search.hypotheses[first + turn], turn, is_last)
            members = _recombine(search, first + turn, first, members)
        first, members = first + taken, _prune(limits, search, members)
    return search.members[0]
