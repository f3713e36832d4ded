"""The feature values of one finished translation, which tuning needs and the search does not."""

import numpy as np

from hybridmt_ray.compiled import inline, step
from hybridmt_ray.smt.arrays import END, Array
from hybridmt_ray.smt.features import (
    AFTER,
    BEFORE,
    CLASS_MODEL,
    DISTORTION,
    GAPPED,
    JUMP_RIGHT,
    MONOTONE,
    ORIGINAL_ORDER,
    PHRASES,
    STEPS,
    WORD_MODEL,
    WORDS,
)
from hybridmt_ray.smt.language_model import advance
from hybridmt_ray.smt.options import UNSEEN_ORIENTATIONS, Options
from hybridmt_ray.smt.search import Search, cover, follows_original, orientations
from hybridmt_ray.smt.tables import Tables


@inline
def _add_orientation(tables: Tables, row: int, feature: int, features: Array) -> None:
    if row >= 0:
        features[feature] += STEPS[feature] * tables.table.scores[row, feature]
    else:
        features[feature] += UNSEEN_ORIENTATIONS[feature - BEFORE]


@step
def add_features(
    tables: Tables, origins: Array, room: Options, search: Search, chosen: Array, features: Array
) -> None:
    """Add up the features of the options ``chosen``, which are in target order."""
    previous, gap, window = room.options[0], np.int64(0), np.int64(0)
    word_state, class_state = (
        search.hypotheses[0]["word_state"],
        search.hypotheses[0]["class_state"],
    )
    for index in range(len(chosen)):
        option = room.options[chosen[index]]
        start, stop, row = np.int64(option["start"]), np.int64(option["stop"]), option["row"]
        if row >= 0:
            for feature in range(BEFORE):
                features[feature] += STEPS[feature] * tables.table.scores[row, feature]
        else:
            features[-row] += 1
        features[WORDS] += option["last"] - option["first"]
        features[PHRASES] += 1
        features[GAPPED] += option["is_gapped"]
        features[DISTORTION] += abs(start - previous["stop"])
        features[ORIGINAL_ORDER] += follows_original(origins, previous, start)
        before, after = orientations(previous, gap, window, start, stop)
        _add_orientation(tables, row, BEFORE + before, features)
        if index:
            _add_orientation(tables, previous["row"], AFTER + after, features)
        for place in range(option["first"], option["last"] + (index == len(chosen) - 1)):
            word = room.words[place] if place < option["last"] else np.int32(END)
            score, word_state = advance(tables.word_model, word_state, word)
            features[WORD_MODEL] += score
            score, class_state = advance(tables.class_model, class_state, word)
            features[CLASS_MODEL] += score
        gap, window = cover(gap, window, start, stop)
        previous = option
    after = MONOTONE if previous["stop"] == len(origins) else JUMP_RIGHT
    _add_orientation(tables, previous["row"], AFTER + after, features)
