"""An n-gram model as an automaton whose state is one integer."""

from typing import Any, NamedTuple

import numpy as np

from hybridmt_ray.compiled import inline, kernel
from hybridmt_ray.smt.arrays import BEGIN, END, Array, Sentences
from hybridmt_ray.smt.hashing import MULTIPLIER, bucket

NGRAM = np.dtype([("key", "<i8"), ("score", "<f4"), ("state", "<i4")])
"""``key`` is the context's state times 2³² plus the word, or ``EMPTY``. Scores are natural logs."""
CONTEXT = np.dtype([("backoff", "<f4"), ("shorter", "<i4")])
EMPTY = -1


class LanguageModel(NamedTuple):
    """All n-grams in one open-addressing table. State 0 is the empty context."""

    ngrams: Array
    contexts: Array
    tokens: Array
    """The model's token for each word: the word itself, or its class."""


def new_cache(size: int = 1 << 14) -> Array:
    """Room for recent answers of ``advance``, small enough to stay in the processor's cache."""
    cache = np.zeros(size, NGRAM)
    cache["key"] = EMPTY
    return cache


@inline
def _slot(ngrams: Array, key: int) -> Any:
    """Where a key is, or else the empty place where it would be."""
    slot = bucket(np.uint64(key) * MULTIPLIER, len(ngrams))
    while ngrams[slot]["key"] != key and ngrams[slot]["key"] != EMPTY:
        slot = slot + 1 if slot + 1 < len(ngrams) else 0
    return slot


@kernel
def insert_ngrams(table: Array, ngrams: Array) -> None:
    """Put n-grams into a table that has room for them."""
    for index in range(len(ngrams)):
        table[_slot(table, ngrams[index]["key"])] = ngrams[index]


@inline
def advance(model: LanguageModel, cache: Array, state: int, word: int) -> tuple[Any, Any]:
    """The log probability of a word in a state, and the state after it."""
    token = np.int64(model.tokens[word])
    key = np.int64(state) << 32 | token
    recent = cache[np.uint64(bucket(np.uint64(key) * MULTIPLIER, len(cache)))]
    if recent["key"] != key:
        backoff = np.float32(0)
        context = np.int64(state)
        ngram = model.ngrams[_slot(model.ngrams, key)]
        while ngram["key"] == EMPTY:  # Every token has a unigram, so this ends at state 0.
            backoff += model.contexts[context]["backoff"]
            context = np.int64(model.contexts[context]["shorter"])
            ngram = model.ngrams[_slot(model.ngrams, context << 32 | token)]
        recent["key"] = key
        recent["score"] = backoff + ngram["score"]
        recent["state"] = ngram["state"]
    return recent["score"], recent["state"]


@kernel
def _score_runs(
    model: LanguageModel, cache: Array, runs: Sentences, whole: bool, scores: Array
) -> None:
    first_state = advance(model, cache, np.int32(0), np.int32(BEGIN))[1] if whole else np.int32(0)
    for run in range(len(scores)):
        state, total = np.int32(first_state), 0.0
        for position in range(runs.offsets[run], runs.offsets[run + 1]):
            score, state = advance(model, cache, state, runs.words[position])
            total += score
        scores[run] = total + (advance(model, cache, state, np.int32(END))[0] if whole else 0.0)


def log_probabilities(model: LanguageModel, runs: Sentences, whole: bool = True) -> Array:
    """Score whole sentences, or else phrases that have no context and no end."""
    scores = np.empty(len(runs.offsets) - 1, np.float32)
    _score_runs(model, new_cache(), runs, whole, scores)
    return scores
