"""The search against a slow one that shares only the stored tables with it."""

import random
from itertools import pairwise

import numpy as np
import pytest

from hybridmt_ray.smt import features, hints
from hybridmt_ray.smt.arrays import BEGIN, END, frozen, pack
from hybridmt_ray.smt.decoder import decode
from hybridmt_ray.smt.hashing import SEED, extend_all
from hybridmt_ray.smt.language_model import log_probabilities
from hybridmt_ray.smt.options import UNSEEN_ORIENTATIONS
from hybridmt_ray.smt.segments import encode
from hybridmt_ray.text.segment import Segment

TRANSLATIONS = 2


def options_of(model, words, origins, start, stop):
    """Each option as its target words and its features, all eight orientations included."""
    table, positions = model.tables.table, sorted(origins[start:stop])
    key = np.array([SEED])
    for position in positions:
        key = extend_all(key, words[position : position + 1])
    found = []
    for phrase in np.flatnonzero(table.index.keys == key):
        for row in range(table.rows[phrase], table.rows[phrase + 1])[:TRANSLATIONS]:
            values = np.zeros(len(features.NAMES))
            values[: features.WORD_MODEL] = (table.scores[row] * features.STEPS)[:-2]
            values[features.GAPPED] = positions[-1] - positions[0] >= len(positions)
            found.append((table.words[table.starts[row] :][: table.lengths[row]].tolist(), values))
    if not found and stop - start == 1:
        values, word = np.zeros(len(features.NAMES)), model.tables.fallbacks[words[positions[0]]]
        values[features.BEFORE : features.WORD_MODEL] = UNSEEN_ORIENTATIONS
        values[features.COPIED if word < 0 else features.BACKED_OFF] = 1
        found.append(([~word if word < 0 else word], values))
    return found


def derivations(options, length, limit, covered=frozenset()):
    if len(covered) == length:
        yield []
        return
    gap = min(set(range(length)) - covered)
    for (start, stop), choices in options.items():
        if covered.isdisjoint(range(start, stop)) and (start == gap or stop - gap <= limit):
            for rest in derivations(options, length, limit, covered | set(range(start, stop))):
                yield from ([(start, stop, *choice), *rest] for choice in choices)


def features_of(derivation, origins):
    """All but the language models."""
    total, covered = np.zeros(len(features.NAMES)), set()
    nothing, length = np.zeros(len(total)), len(origins)
    for left, right in pairwise([(0, 0, [], nothing), *derivation, (length, length, [], nothing)]):
        ahead = right[0] >= left[1]
        between = set(range(left[1], right[0]) if ahead else range(right[1], left[0]))
        near, far = (0, 2) if ahead else (1, 3)
        before = features.BEFORE + (near if between <= covered else far)
        after = features.AFTER + (near if between.isdisjoint(covered) else far)
        own = right[3].copy()
        own[features.BEFORE : features.WORD_MODEL] = 0
        total += own
        total[before] += right[3][before]
        total[after] += left[3][after]
        if right[0] < length:
            total[features.WORDS] += len(right[2])
            total[features.PHRASES] += 1
            total[features.DISTORTION] += abs(right[0] - left[1])
            expected = origins[left[1] - 1] + 1 if left[1] else 0
            total[features.ORIGINAL_ORDER] += origins[right[0]] == expected
        covered |= set(range(right[0], right[1]))
    return total


def exhaustive_scores(model, weights, source, limit):
    words, origins = source.sentences.words, source.origins.tolist()
    spans = [(start, stop) for stop in range(len(words) + 1) for start in range(stop)]
    options = {span: found for span in spans if (found := options_of(model, words, origins, *span))}
    best = {}
    for derivation in derivations(options, len(words), limit):
        target = tuple(word for step in derivation for word in step[2])
        best[target] = max(best.get(target, -np.inf), features_of(derivation, origins) @ weights)
    targets = frozen(pack(list(best)))
    scores = np.array(list(best.values()))
    scores += weights[features.WORD_MODEL] * log_probabilities(model.tables.word_model, targets)
    scores += weights[features.CLASS_MODEL] * log_probabilities(model.tables.class_model, targets)
    return np.sort(scores)[::-1]


@pytest.mark.parametrize("limit", [0, 2, 3, 6])
def test_unpruned_search_equals_exhaustive_search(forward, smt_pairs, limit):
    model, chance = forward.model, random.Random(limit)
    limits = forward.limits._replace(
        distortion=limit, translations=TRANSLATIONS, pops=20_000, beam=20_000, margin=500.0
    )
    weights = model.weights + np.random.default_rng(limit).normal(0, 0.1, len(model.weights))
    for text, _ in smt_pairs["test"][:6]:
        syllables = [token for token in model.source.split(text) if token.isalpha()]
        start = chance.randrange(len(syllables) - 3)
        source = encode(model, [Segment(" ".join(syllables[start : start + 4]))]).source
        expected = exhaustive_scores(model, weights, source, limit)[:5]
        found = decode(model.tables, weights, limits, source, 40).scores[:5]
        assert found == pytest.approx(expected, abs=2e-3)


@pytest.mark.parametrize("preset", ["fast", "default"])
def test_scores_equal_rescoring(backward, smt_pairs, preset):
    model = backward.model
    source = encode(model, [Segment(ja) for _, ja in smt_pairs["test"]]).source
    decoded = decode(model.tables, model.weights, model.limits(preset), source, 20, True)
    assert len(decoded.scores) > 5 * len(smt_pairs["test"])
    assert decoded.features @ model.weights == pytest.approx(decoded.scores, abs=2e-3)
    for first, last in pairwise(decoded.firsts):
        assert (np.diff(decoded.scores[first:last]) <= 1e-4).all()


def test_hints_add_the_bonus_of_each_shared_ngram(backward, smt_pairs):
    model, pairs = backward.model, smt_pairs["test"][:8]
    given = [[vi, pairs[0][0]] for vi, _ in pairs]
    given[3] = []
    encoded = encode(model, [Segment(ja) for _, ja in pairs], given)
    decoded = decode(model.tables, model.weights, backward.limits, encoded.source, 1, True)
    words, offsets = decoded.translations
    vocabulary = model.target

    def ngrams(ids, order):
        return list(zip(*([BEGIN, *ids, END][shift:] for shift in range(order)), strict=False))

    for number, texts in enumerate(given):
        written = [
            vocabulary.folded[word]
            if word >= 0
            else vocabulary.source_id(encoded.texts[number][~word])
            for word in words[offsets[number] : offsets[number + 1]]
        ]
        bonus = -hints.WORD_COST * (len(written) + 1) if texts else 0
        for text in texts:
            hint = [vocabulary.source_id(token) for token in vocabulary.split(text)]
            for order, value in enumerate(hints.BONUSES, 1):
                own = ngrams(written, order)[order == 1 :]
                bonus += value / len(texts) * sum(ngram in ngrams(hint, order) for ngram in own)
        plain = decoded.features[number] @ model.weights
        assert decoded.scores[number] - plain == pytest.approx(bonus, abs=2e-3)
