"""The ways to translate each span of a sentence, and the best that the rest could still score."""

from typing import Any, NamedTuple

import numpy as np

from hybridmt_ray.compiled import inline, step
from hybridmt_ray.smt.arrays import CODE, NUMBER, Array, Sentences
from hybridmt_ray.smt.features import (
    BACKED_OFF,
    BEFORE,
    CLASS_MODEL,
    COPIED,
    GAPPED,
    PHRASES,
    STEPS,
    WORD_MODEL,
    WORDS,
)
from hybridmt_ray.smt.hashing import SEED, extend, find, span_key
from hybridmt_ray.smt.language_model import LanguageModel, advance
from hybridmt_ray.smt.prefetch import prefetch
from hybridmt_ray.smt.tables import Tables

OPTION = np.dtype(
    [
        ("score", "<f4"),  # All that does not depend on the neighbours.
        ("estimate", "<f4"),  # With the language models' guess.
        ("start", "<i4"),
        ("stop", "<i4"),
        ("first", "<i4"),  # Its words in ``Options.words``.
        ("last", "<i4"),
        ("row", "<i4"),  # Of the table, or minus the feature that stands for one.
        ("is_gapped", "<i4"),
        ("signature", "<u8"),  # Of all that the next phrase's score depends on.
    ]
)
SILENT = np.iinfo(np.int32).min
"""Shown for the later words of a constraint, since the first writes them all."""
IMPOSSIBLE = np.float32(-1e9)
UNSEEN_ORIENTATIONS = np.log(np.array([0.6, 0.1, 0.15, 0.15] * 2, np.float32))
UNSEEN_WORD = -6.0


class Source(NamedTuple):
    """A batch of sentences to decode."""

    sentences: Sentences
    origins: Array
    """The order of each sentence's tokens after preordering."""
    owners: Array
    """For each token, the number of the constraint it is part of, or -1."""
    required: Sentences
    """For each constraint, the target words."""
    banned: Sentences
    """For each sentence, target words that only a constraint may write."""
    guide: LanguageModel
    """Bonuses from ``hints.build_guide``."""


class Limits(NamedTuple):
    """How much of the search space is looked at."""

    phrase_length: int
    distortion: int
    translations: int
    """For each span."""
    pops: int
    """Hypotheses scored for each number of covered tokens."""
    beam: int
    """How many of those are extended."""
    margin: float
    """How far behind the best a hypothesis may be, when the language models' weights add to 1."""


class Options(NamedTuple):
    """Room for one sentence's options. Option 0 stands before the sentence."""

    options: Array
    orientations: Array
    """[option, 8], weighted."""
    ranked: Array
    """Option numbers, each span's best first."""
    spans: Array
    """[start, length, 2]: a range of ``ranked``."""
    words: Array
    shown: Array
    """What each of ``words`` is written as: itself, or ``~position`` for a source token's text."""
    futures: Array
    """[start, length]: the best estimate for a gap."""
    tails: Array
    """The best estimate from each position to the end."""
    positions: Array


def new_options(longest: int, longest_required: int, limits: Limits) -> Options:
    """Room for sentences of up to this many tokens."""
    count = longest * (limits.phrase_length * limits.translations + 1) + 2
    words = count * limits.phrase_length + longest * longest_required
    return Options(
        np.zeros(count, OPTION),
        np.zeros((count, 8), np.float32),
        np.zeros(count, np.uint32),
        np.zeros((longest + 1, limits.phrase_length + 1, 2), np.int32),
        np.zeros(words, np.int32),
        np.zeros(words, np.int32),
        np.zeros((longest + 1, limits.distortion + 2), np.float32),
        np.zeros(longest + 1, np.float32),
        np.zeros(limits.phrase_length, np.int32),
    )


@inline
def _starts_at(room: Options, place: int, last: int, required: Array) -> bool:
    if place + len(required) > last:
        return False
    for offset in range(len(required)):  # noqa: SIM110
        if room.shown[place + offset] != required[offset]:
            return False
    return True


@step
def _claim(room: Options, option: Any, owners: Array, required: Sentences) -> bool:
    """Mark where an option writes each constraint it covers. False unless each is there once."""
    for turn in range(2):
        previous = -1
        for position in room.positions[: option["stop"] - option["start"]]:
            owner = owners[position]
            if owner >= 0 and owner != previous:
                words = required.words[required.offsets[owner] : required.offsets[owner + 1]]
                place = np.int64(option["first"])
                while place < option["last"] and not _starts_at(room, place, option["last"], words):
                    place += 1
                if (place < option["last"]) == (turn == 1):
                    return False
                if turn == 0:
                    room.shown[place] = ~position
                    for offset in range(1, len(words)):
                        room.shown[place + offset] = SILENT
            previous = owner
    return True


@step
def _strays(shown: Array, banned: Array) -> bool:
    """Whether there is a banned word, or a place for a number or code that nothing fills."""
    for word in shown:
        if word == NUMBER or word == CODE:  # noqa: SIM109
            return True
        for other in banned:
            if word == other:
                return True
    return False


@inline
def _begin(room: Options, count: int, start: int, stop: int, row: int, words: Array) -> Any:
    option = room.options[count]
    option["start"], option["stop"], option["row"] = start, stop, row
    option["is_gapped"] = room.positions[stop - start - 1] - room.positions[0] >= stop - start
    first = option["first"] = room.options[count - 1]["last"]
    option["last"] = first + len(words)
    for offset in range(len(words)):
        room.words[first + offset] = room.shown[first + offset] = words[offset]
    return option


@inline
def _rate(
    tables: Tables,
    weights: Array,
    guide: LanguageModel,
    sentence: int,
    room: Options,
    count: int,
    first_of_span: int,
) -> None:
    """Score an option and sort it among the earlier ones of its span."""
    option, row = room.options[count], np.int64(room.options[count]["row"])
    length = option["last"] - option["first"]
    score = weights[WORDS] * length + weights[PHRASES] + weights[GAPPED] * option["is_gapped"]
    signature = extend(extend(SEED, option["start"]), option["stop"])
    if row >= 0:
        stored = tables.table.scores[row]
        for feature in range(BEFORE):
            score += weights[feature] * STEPS[feature] * stored[feature]
        for index in range(8):
            value = STEPS[BEFORE + index] * stored[BEFORE + index]
            room.orientations[count, index] = weights[BEFORE + index] * value
        after = np.int64(1)
        for index in range(4, 8):
            after = after << 8 | stored[BEFORE + index]
        signature = extend(signature, after)
        guess = weights[WORD_MODEL] * STEPS[WORD_MODEL] * stored[WORD_MODEL]
        guess += weights[CLASS_MODEL] * STEPS[CLASS_MODEL] * stored[CLASS_MODEL]
    else:
        score += weights[-row]
        for index in range(8):
            room.orientations[count, index] = weights[BEFORE + index] * UNSEEN_ORIENTATIONS[index]
        guess = (weights[WORD_MODEL] + weights[CLASS_MODEL]) * UNSEEN_WORD * length
    if len(guide.ngrams):
        state = np.int32(0)
        for word in room.words[option["first"] : option["last"]]:
            bonus, state = advance(guide, state if state else np.int32(sentence + 1), word)
            guess += bonus
    option["score"], option["estimate"], option["signature"] = score, score + guess, signature
    place = count
    while (
        place > first_of_span and room.options[room.ranked[place - 1]]["estimate"] < score + guess
    ):
        room.ranked[place] = room.ranked[place - 1]
        place -= 1
    room.ranked[place] = count


@inline
def _is_inside(owners: Array, origins: Array, border: int) -> bool:
    if border == 0 or border == len(origins):
        return False
    return owners[origins[border]] >= 0 and owners[origins[border]] == owners[origins[border - 1]]


@step
def collect_options(
    tables: Tables, weights: Array, limits: Limits, source: Source, sentence: int, room: Options
) -> None:
    """Fill ``room``. Every token or constraint gets at least one option of its own."""
    base, end = source.sentences.offsets[sentence], source.sentences.offsets[sentence + 1]
    words, origins = source.sentences.words[base:end], source.origins[base:end]
    owners, required, table = source.owners[base:end], source.required, tables.table
    bans = source.banned
    banned = bans.words[bans.offsets[sentence] : bans.offsets[sentence + 1]]
    count = np.int64(1)
    for start in range(len(words)):
        is_smallest, is_constrained = True, False
        for stop in range(start + 1, min(start + limits.phrase_length, len(words)) + 1):
            first = room.spans[start, stop - start, 0] = room.spans[start, stop - start, 1] = count
            owner = owners[origins[stop - 1]]
            is_constrained |= owner >= 0
            if _is_inside(owners, origins, start) or _is_inside(owners, origins, stop):
                continue
            phrase = find(table.index, span_key(words, origins, start, stop, room.positions))
            if phrase >= 0:
                top, bottom = np.int64(table.rows[phrase]), np.int64(table.rows[phrase + 1])
                for row in range(top, min(bottom, top + limits.translations)):
                    prefetch(table.scores, row * len(STEPS))
                    prefetch(table.words, table.starts[row])
                for row in range(top, bottom):
                    target = table.words[table.starts[row] :][: table.lengths[row]]
                    option = _begin(room, count, start, stop, row, target)
                    if is_constrained and not _claim(room, option, owners, required):
                        continue
                    shown = room.shown[option["first"] : option["last"]]
                    count += not ((is_constrained or len(banned) > 0) and _strays(shown, banned))
                    if count - first == limits.translations:
                        break
            if is_smallest and count == first:
                if owner >= 0:
                    target = required.words[required.offsets[owner] : required.offsets[owner + 1]]
                else:
                    target = tables.fallbacks[words[origins[start]] :][:1]
                is_copy = owner >= 0 or target[0] < 0
                option = _begin(
                    room, count, start, stop, -COPIED if is_copy else -BACKED_OFF, target
                )
                if owner >= 0:
                    _claim(room, option, owners, required)
                elif is_copy:
                    room.words[option["first"]] = ~target[0]
                    room.shown[option["first"]] = ~origins[start]
                count += 1
            for number in range(first, count):
                _rate(tables, weights, source.guide, sentence, room, number, first)
            is_smallest = False
            room.spans[start, stop - start, 1] = count
    _estimate_futures(limits, room, len(words))


@step
def _estimate_futures(limits: Limits, room: Options, length: int) -> None:
    room.tails[length] = 0
    for start in range(length - 1, -1, -1):
        widest = min(limits.distortion + 1, length - start)
        room.tails[start] = IMPOSSIBLE
        for width in range(1, widest + 1):
            room.futures[start, width] = IMPOSSIBLE
        for size in range(1, min(limits.phrase_length, length - start) + 1):
            if room.spans[start, size, 0] < room.spans[start, size, 1]:
                best = room.options[room.ranked[room.spans[start, size, 0]]]["estimate"]
                room.tails[start] = max(room.tails[start], best + room.tails[start + size])
                for width in range(size, widest + 1):
                    rest = room.futures[start + size, width - size]
                    room.futures[start, width] = max(room.futures[start, width], best + rest)
