"""An n-gram model as an automaton whose state is one integer."""

from typing import Any, NamedTuple

import numpy as np

from hybridmt_ray.compiled import inline, kernel, step
from hybridmt_ray.smt.arrays import BEGIN, END, Array, Sentences, frozen
from hybridmt_ray.smt.hashing import MULTIPLIER, bucket
from hybridmt_ray.smt.prefetch import prefetch

NGRAM = np.dtype([("key", "<i8"), ("score", "<f4"), ("state", "<i4")])
"""``key`` is the context's state times 2³² plus the word, or ``EMPTY``. Scores are natural logs."""
CONTEXT = np.dtype([("followers", "<u8"), ("backoff", "<f4"), ("shorter", "<i4")])
"""``followers`` has the bit ``token % 64`` of each n-gram that extends the context. It spares most
lookups that would fail."""
EMPTY = -1
QUERY = np.dtype(
    [
        ("key", "<i8"),  # Of the n-gram to look for next, or EMPTY between words.
        ("score", "<f4"),
        ("backoff", "<f4"),
        ("state", "<i4"),
        ("place", "<u4"),  # Of the next word.
        ("last", "<u4"),
        ("next", "<i4"),  # The next query that is not done, or -1.
    ]
)
"""A run of words to score. See ``advance_all``."""
RUNS_AT_ONCE = 256


class LanguageModel(NamedTuple):
    """All n-grams in one open-addressing table. State 0 is the empty context."""

    ngrams: Array
    contexts: Array
    tokens: Array
    """The model's token for each word: the word itself, or its class."""


@inline
def _home(ngrams: Array, key: int) -> Any:
    return bucket(np.uint64(key) * MULTIPLIER, len(ngrams))


@inline
def _slot(ngrams: Array, key: int) -> Any:
    """Where a key is, or else the empty place where it would be."""
    slot = np.uint64(_home(ngrams, key))
    while (ngrams[slot]["key"] != key) & (ngrams[slot]["key"] != EMPTY):
        slot = np.uint64(np.int64(slot) + 1 if np.int64(slot) + 1 < len(ngrams) else 0)
    return slot


def empty_table(slots: int) -> Array:
    table = np.zeros(slots, NGRAM)
    table["key"] = EMPTY
    return table


@kernel
def insert_ngrams(table: Array, ngrams: Array) -> None:
    """Put n-grams into a table that has room for them."""
    for index in range(len(ngrams)):
        table[_slot(table, ngrams[index]["key"])] = ngrams[index]


@inline
def _bit(token: int) -> Any:
    return np.uint64(1) << np.uint64(token & 63)


@kernel
def mark_followers(table: Array, contexts: Array) -> None:
    """Fill in ``followers`` once the table has all its n-grams."""
    for index in range(len(table)):
        key = table[index]["key"]
        if key != EMPTY:
            contexts[key >> 32]["followers"] |= _bit(key)


@inline
def _descend(contexts: Array, state: int, token: int, backoff: Any) -> tuple[Any, Any]:
    """Back off to a context that may have the token. State 0 has them all."""
    while not contexts[np.uint32(state)]["followers"] & _bit(token):
        backoff += contexts[np.uint32(state)]["backoff"]
        state = contexts[np.uint32(state)]["shorter"]
    return np.int64(state) << 32 | token, backoff


@step
def advance(model: LanguageModel, state: int, word: int) -> tuple[Any, Any]:
    """The log probability of a word in a state, and the state after it."""
    backoff = np.float32(0)
    while True:
        key, backoff = _descend(model.contexts, state, model.tokens[word], backoff)
        ngram = model.ngrams[_slot(model.ngrams, key)]
        if ngram["key"] == key:
            return backoff + ngram["score"], ngram["state"]
        context = model.contexts[key >> 32]
        backoff, state = backoff + context["backoff"], context["shorter"]


@inline
def ask(query: Any, state: int, first: int, last: int) -> None:
    """Set a query to score the words from ``first`` up to ``last``, starting in a state."""
    query["state"], query["place"], query["last"] = state, first, last
    query["score"] = query["backoff"] = 0


@inline
def _aim(model: LanguageModel, words: Array, query: Any) -> None:
    word = words[query["place"]] if query["place"] < query["last"] else END
    token = model.tokens[np.uint32(word)]
    key, query["backoff"] = _descend(model.contexts, query["state"], token, query["backoff"])
    query["key"] = key
    prefetch(model.ngrams, _home(model.ngrams, key))
    prefetch(model.ngrams, _home(model.ngrams, key) + 2)


@inline
def _answer(model: LanguageModel, query: Any) -> bool:
    """Move on to the next word if the n-gram exists, and else to a shorter context."""
    ngram = model.ngrams[_slot(model.ngrams, query["key"])]
    if ngram["key"] == EMPTY:
        context = model.contexts[query["key"] >> 32]
        query["backoff"] += context["backoff"]
        query["state"] = context["shorter"]
        return False
    query["score"] += query["backoff"] + ngram["score"]
    query["backoff"], query["state"] = 0, ngram["state"]
    query["place"] += 1
    return True


@step
def advance_all(
    model: LanguageModel, words: Array, queries: Array, ends: bool, restart: int
) -> None:
    """Give each query its score and final state, with <end> after its words if ``ends``.

    A lookup mostly waits for memory, so the queries take turns: each asks the processor for what it
    needs next, and reads that after all others had their turn. State 0 becomes ``restart``.
    """
    head, tail = -1, 0
    for number in range(len(queries) - 1, -1, -1):
        query = queries[np.uint32(number)]
        if query["place"] < query["last"] + ends:
            query["state"] = query["state"] if query["state"] else restart
            _aim(model, words, query)
            query["next"], tail, head = head, number if head < 0 else tail, number
    while head >= 0:
        query = queries[np.uint32(head)]
        if query["key"] == EMPTY or not _answer(model, query):
            _aim(model, words, query)
        elif query["place"] < query["last"] + ends:
            query["key"], query["state"] = EMPTY, query["state"] if query["state"] else restart
            prefetch(model.contexts, query["state"])
        else:
            head = query["next"]
            continue
        queries[np.uint32(tail)]["next"], tail = head, head
        head, query["next"] = query["next"], -1


@kernel
def _score_runs(
    model: LanguageModel, runs: Sentences, whole: bool, room: Array, scores: Array
) -> None:
    state = advance(model, np.int32(0), np.int32(BEGIN))[1] if whole else np.int32(0)
    for first in range(0, len(scores), len(room)):
        queries, offsets = room[: len(scores) - first], runs.offsets[first:]
        for run in range(len(queries)):
            ask(queries[run], state, offsets[run], offsets[run + 1])
        advance_all(model, runs.words, queries, whole, np.int32(0))
        for run in range(len(queries)):
            scores[first + run] = queries[run]["score"]


def log_probabilities(model: LanguageModel, runs: Sentences, whole: bool = True) -> Array:
    """Score whole sentences, or else phrases that have no context and no end."""
    scores = np.empty(len(runs.offsets) - 1, np.float32)
    _score_runs(frozen(model), frozen(runs), whole, np.empty(RUNS_AT_ONCE, QUERY), scores)
    return scores
