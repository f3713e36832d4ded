"""Estimating an interpolated, modified Kneser-Ney model (Chen and Goodman, 1998)."""

from typing import NamedTuple

import numpy as np

from hybridmt_ray.smt.arrays import BEGIN, Array, Sentences, bordered_text, frozen
from hybridmt_ray.smt.language_model import (
    CONTEXT,
    NGRAM,
    LanguageModel,
    empty_table,
    insert_ngrams,
    mark_followers,
)

FALLBACK_DISCOUNTS = np.array([0.0, 0.5, 1.0, 1.5])
TABLE_LOAD = 0.6


class Ngrams(NamedTuple):
    """The distinct n-grams of one order. ``prefix`` and ``suffix`` index the order below."""

    prefix: Array
    suffix: Array
    last: Array
    occurrences: Array
    adjusted: Array
    """How many different tokens precede it. At the top order or after <begin>, occurrences."""


def count_ngrams(sentences: Sentences, tokens: Array, order: int) -> list[Ngrams]:
    """Count each order, reading word ``w`` as ``tokens[w]``."""
    size = int(tokens.max()) + 1
    text = bordered_text(sentences, tokens)
    occurrences = np.bincount(text, minlength=size).astype(np.int32)
    occurrences[tokens[BEGIN]] = 0
    zeros = np.zeros(size, np.int32)
    orders = [Ngrams(zeros, zeros, np.arange(size, dtype=np.int32), occurrences, occurrences)]
    ending_at = text
    for _ in range(1, order):
        ends = np.flatnonzero((ending_at[:-1] >= 0) & (text[1:] != tokens[BEGIN])).astype(np.int32)
        ends += 1
        keys = ending_at[ends - 1].astype(np.int64) * size + text[ends]
        ends = ends[np.argsort(keys)]
        keys.sort()
        is_new = np.diff(keys, prepend=-1) != 0
        del keys
        samples = ends[is_new]
        occurrences = np.diff(np.flatnonzero(is_new), append=len(ends)).astype(np.int32)
        prefix, suffix = ending_at[samples - 1], ending_at[samples]
        lower = orders[-1]
        preceded = np.bincount(suffix, minlength=len(lower.last)).astype(np.int32)
        orders[-1] = lower._replace(adjusted=np.where(preceded, preceded, lower.occurrences))
        orders.append(Ngrams(prefix, suffix, text[samples], occurrences, occurrences))
        ending_at = np.full(len(text), -1, np.int32)
        ending_at[ends] = np.cumsum(is_new, dtype=np.int32) - 1
    return orders


def discounts_of(adjusted: Array) -> Array:
    """What is taken from counts of 0, 1, 2, and 3 or more."""
    having = np.bincount(np.minimum(adjusted, 5), minlength=6)[1:5].astype(float)
    if not having.all():
        return FALLBACK_DISCOUNTS
    counts = np.arange(1, 4)
    scale = having[0] / (having[0] + 2 * having[1])
    discounts = counts - (counts + 1) * scale * having[1:] / having[:-1]
    return np.append(0.0, discounts) if (discounts > 0).all() else FALLBACK_DISCOUNTS


def estimate(
    sentences: Sentences, tokens: Array, order: int, prune_from: int | None = None
) -> LanguageModel:
    """Train a model. N-grams seen once are left out from the order ``prune_from`` up."""
    orders = count_ngrams(sentences, tokens, order)
    kept = [
        ngrams.occurrences > (-1 if prune_from is None or length < prune_from else 1)
        for length, ngrams in enumerate(orders, 1)
    ]
    table = empty_table(int(sum(map(np.count_nonzero, kept)) / TABLE_LOAD) + 2)
    contexts = [np.zeros(1, CONTEXT)]
    # These three describe the order below, at first the empty n-gram.
    lower = np.array([1 / (np.count_nonzero(orders[0].adjusted) + 1)])
    states = np.zeros(1, np.int32)
    is_context = np.ones(1, bool)
    for index, ngrams in enumerate(orders):
        discounted = ngrams.adjusted - discounts_of(ngrams.adjusted)[np.minimum(ngrams.adjusted, 3)]
        discounted *= kept[index]
        totals = np.maximum(np.bincount(ngrams.prefix, ngrams.adjusted, len(lower)), 1)
        backoffs = 1 - np.bincount(ngrams.prefix, discounted, len(lower)) / totals
        contexts[-1]["backoff"] = np.log(backoffs[is_context])
        lower = discounted / totals[ngrams.prefix] + backoffs[ngrams.prefix] * lower[ngrams.suffix]

        # An n-gram that nothing extends shares the state of its suffix, so more paths recombine.
        is_context = np.zeros(len(lower), bool)
        if index + 1 < order:
            is_context[orders[index + 1].prefix[kept[index + 1]]] = True
        next_states = states[ngrams.suffix]
        added = np.zeros(np.count_nonzero(is_context), CONTEXT)
        added["shorter"] = next_states[is_context]
        next_states[is_context] = sum(map(len, contexts)) + np.arange(len(added))
        contexts.append(added)

        entries = np.empty(len(lower), NGRAM)
        entries["key"] = states[ngrams.prefix].astype(np.int64) << 32 | ngrams.last
        entries["score"] = np.log(lower)
        entries["state"] = states = next_states
        insert_ngrams(table, entries[kept[index]])
    model = LanguageModel(table, np.concatenate(contexts), tokens.astype(np.int32))
    mark_followers(table, model.contexts)
    return frozen(model)
