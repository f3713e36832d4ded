import math
from collections import Counter, defaultdict
from functools import cache

import numpy as np
import pytest

from hybridmt_ray.smt.arrays import BEGIN, END, RESERVED, UNKNOWN, frozen, pack
from hybridmt_ray.smt.kneser_ney import FALLBACK_DISCOUNTS, discounts_of, estimate
from hybridmt_ray.smt.language_model import log_probabilities
from hybridmt_ray.smt.word_classes import cluster_words

SIZE = 60
TOKENS = np.arange(SIZE)


def corpus(count, seed):
    random = np.random.default_rng(seed)
    sizes = random.integers(0, 9, count)
    return [
        (RESERVED + (random.zipf(1.5, size) - 1) % (SIZE - RESERVED)).tolist() for size in sizes
    ]


def textbook_model(sentences, order):
    """Chen and Goodman's recursion over dictionaries."""
    raw = Counter(
        tuple(text[start:stop])
        for text in ([BEGIN, *sentence, END] for sentence in sentences)
        for stop in range(2, len(text) + 1)
        for start in range(max(stop - order, 0), stop)
    )
    preceded = Counter(ngram[1:] for ngram in raw)
    counts = {ngram: preceded[ngram] or count for ngram, count in raw.items()}
    discounts = [
        discounts_of(np.array([count for ngram, count in counts.items() if len(ngram) == size + 1]))
        for size in range(order)
    ]
    following = defaultdict(dict)
    for ngram, count in counts.items():
        following[ngram[:-1]][ngram[-1]] = count

    @cache
    def probability(context, word):
        lower = probability(context[1:], word) if context else 1 / (len(following[()]) + 1)
        if not (seen := following[context]):
            return lower
        taken = {other: discounts[len(context)][min(count, 3)] for other, count in seen.items()}
        own = seen.get(word, 0) - taken.get(word, 0)
        return (own + sum(taken.values()) * lower) / sum(seen.values())

    return probability


@pytest.mark.parametrize(("count", "order"), [(1, 5), (8, 3), (400, 2), (400, 5)])
def test_scores_equal_the_textbook_recursion(count, order):
    train, test = corpus(count, 1), [*corpus(30, 2), [UNKNOWN, RESERVED]]
    probability = textbook_model(train, order)
    expected = [
        sum(
            math.log(probability(tuple(text[max(end - order + 1, 0) : end]), text[end]))
            for end in range(1, len(text))
        )
        for text in ([BEGIN, *sentence, END] for sentence in test)
    ]
    model = estimate(pack(train), TOKENS, order)
    assert log_probabilities(model, frozen(pack(test))) == pytest.approx(expected, abs=1e-3)


def test_a_run_scores_the_same_among_many_as_alone():
    random = np.random.default_rng(0)  # Over 64 words, so that some share a bit of `followers`.
    sentences = [random.integers(RESERVED, 200, random.integers(4)).tolist() for _ in range(3000)]
    train, test = sentences[:2400], sentences[2400:]
    model, probability = estimate(pack(train), np.arange(200), 3), textbook_model(train, 3)
    expected = [
        sum(math.log(probability(tuple(run[:end]), word)) for end, word in enumerate(run))
        for run in test
    ]
    assert log_probabilities(model, pack(test), whole=False) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("prune_from", [None, 2, 4])
def test_probabilities_add_up_to_one(prune_from):
    train = corpus(400, 3)
    model = estimate(pack(train), TOKENS, 5, prune_from)
    words = [UNKNOWN, END, *{word for sentence in train for word in sentence}]
    for context in train[:20]:
        runs = frozen(pack([context, *([*context, word] for word in words)]))
        scores = log_probabilities(model, runs, whole=False)
        assert np.exp(scores[1:] - scores[0]).sum() == pytest.approx(1, abs=1e-3)


def test_discounts_follow_the_counts_of_counts():
    counts = np.repeat([1, 2, 3, 4, 9], [60, 20, 10, 5, 7])
    assert discounts_of(counts) == pytest.approx([0, 0.6, 1.1, 1.8])
    assert discounts_of(np.array([1, 1, 2])) is FALLBACK_DISCOUNTS
    assert discounts_of(np.repeat([1, 2, 3, 4], [9, 1, 50, 1])) is FALLBACK_DISCOUNTS


def test_words_used_alike_share_a_class():
    random = np.random.default_rng(0)
    groups = RESERVED + np.arange(15).reshape(3, 5)
    sentences = pack([[random.choice(group) for group in groups] for _ in range(300)])
    classes = cluster_words(sentences, TOKENS, np.zeros(SIZE, int), 3)
    assert [len(set(classes[group])) for group in groups] == [1, 1, 1]
    assert len(set(classes[groups[:, 0]])) == 3
