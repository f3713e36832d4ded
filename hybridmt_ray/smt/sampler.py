"""Gibbs sampling of word alignments under a Bayesian HMM with fertility.

The model is that of Östling and Tiedemann (2016). Each emitted word links to one word of the given
sentence, or to none. A sweep visits all tokens of one emitted word together, so it needs only that
word's row of the translation counts, which is dense and stays in the processor's cache.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from hybridmt_ray.compiled import inline, kernel
from hybridmt_ray.smt.arrays import Array, Sentences, frozen, offsets_of, sentence_numbers

LEXICAL, JUMPS, FERTILITY = range(3)
"""The stages of training. Each adds a part of the model."""
NULL = 0
"""The id of the empty word, which no given sentence may use."""
LONGEST = 256
MOST_FERTILE = 8
LEXICAL_PRIOR = 0.001
TWIN_PRIOR = 1.0
NULL_PRIOR = 0.2
FERTILITY_PRIOR = 20.0


class Shard(NamedTuple):
    """One task: some sentence pairs, their links, and the counts of the whole corpus."""

    given: Sentences
    emitted: Sentences
    links: Array
    """For each emitted token, a position in the given sentence or -1."""
    counts: Any
    """Sparse [emitted word, given word]."""
    twins: Array
    """For each emitted word, the given word that is spelled the same, or NULL."""
    stages: list[int]
    samples: int
    seed: tuple[int, ...]


class _Corpus(NamedTuple):
    given: Sentences
    emitted: Sentences
    tokens: Sentences
    """For each emitted word, its positions."""
    sentence_numbers: Array
    """Of ``tokens.words``."""
    elsewhere: Sentences
    """For each emitted word, the given words it links to in other shards."""
    elsewhere_counts: Array
    twins: Array


class _State(NamedTuple):
    links: Array
    totals: Array
    inverse_totals: Array
    fertilities: Array
    appeal: Array
    """For each given token, how its fertility's probability changes with one more link."""
    row: Array
    cumulative: Array


def linked_words(given: Sentences, emitted: Sentences, links: Array) -> Array:
    """The given word that each emitted token links to."""
    starts = np.repeat(given.offsets[:-1], np.diff(emitted.offsets))
    return np.where(links >= 0, given.words[starts + links], NULL)


def count_links(given: Sentences, emitted: Sentences, links: Array, shape: tuple[int, int]) -> Any:
    """How often each emitted word links to each given word."""
    pairs = (emitted.words, linked_words(given, emitted, links))
    return sparse.csr_array((np.ones(len(links), np.float32), pairs), shape)


@inline
def _count(corpus: _Corpus, state: _State, gains: Array, start: int, link: int, sign: int) -> None:
    word = corpus.given.words[start + link] if link >= 0 else NULL
    state.row[word] += sign
    state.totals[word] += sign
    state.inverse_totals[word] = 1 / state.totals[word]
    if link >= 0:
        state.fertilities[start + link] += sign
        fertility = min(state.fertilities[start + link], MOST_FERTILE - 1)
        state.appeal[start + link] = gains[word, fertility]


@inline
def _neighbour(links: Array, position: int, stop: int, direction: int, border: int) -> int:
    position += direction
    while position != stop and links[position] < 0:
        position += direction
    return border if position == stop else links[position]


@kernel
def _sweep(corpus: _Corpus, state: _State, jumps: Array, gains: Array, random: Array) -> None:
    given, emitted, tokens, elsewhere = (
        corpus.given,
        corpus.emitted,
        corpus.tokens,
        corpus.elsewhere,
    )
    links, row, cumulative = state.links, state.row, state.cumulative
    prior = np.float32(LEXICAL_PRIOR)
    for word in range(len(corpus.twins)):
        first, last = tokens.offsets[word], tokens.offsets[word + 1]
        if first == last:
            continue
        for entry in range(elsewhere.offsets[word], elsewhere.offsets[word + 1]):
            row[elsewhere.words[entry]] = corpus.elsewhere_counts[entry]
        if corpus.twins[word] != NULL:
            row[corpus.twins[word]] += TWIN_PRIOR
        for token in range(first, last):
            link, start = links[tokens.words[token]], given.offsets[corpus.sentence_numbers[token]]
            row[given.words[start + link] if link >= 0 else NULL] += 1

        for token in range(first, last):
            position, sentence = np.int64(tokens.words[token]), corpus.sentence_numbers[token]
            start = given.offsets[sentence]
            length = given.offsets[sentence + 1] - start
            _count(corpus, state, gains, start, np.int64(links[position]), np.int64(-1))
            before = _neighbour(links, position, emitted.offsets[sentence] - 1, -1, -1)
            after = _neighbour(links, position, emitted.offsets[sentence + 1], 1, length)
            total = np.float32(0)
            for link in range(length):
                here = np.uint64(start + link)  # Unsigned indices skip the test for negative ones.
                other = np.uint32(given.words[here])
                total += (
                    (row[other] + prior)
                    * state.inverse_totals[other]
                    * state.appeal[here]
                    * jumps[np.uint64(LONGEST + link - before)]
                    * jumps[np.uint64(LONGEST + after - link)]
                )
                cumulative[np.uint64(link)] = total
            unlinked = (row[NULL] + prior) * state.inverse_totals[NULL] * NULL_PRIOR
            drawn = np.float32(random[token] * (total + unlinked * jumps[LONGEST + after - before]))
            chosen = 0
            for link in range(length):
                chosen += cumulative[np.uint64(link)] <= drawn
            links[position] = chosen if chosen < length else -1
            _count(corpus, state, gains, start, np.int64(links[position]), np.int64(1))

        for entry in range(elsewhere.offsets[word], elsewhere.offsets[word + 1]):
            row[elsewhere.words[entry]] = 0
        row[corpus.twins[word]] = 0
        for token in range(first, last):
            link, start = links[tokens.words[token]], given.offsets[corpus.sentence_numbers[token]]
            row[given.words[start + link] if link >= 0 else NULL] = 0


@kernel
def _count_jumps(corpus: _Corpus, links: Array, counts: Array) -> None:
    given, emitted = corpus.given.offsets, corpus.emitted.offsets
    for sentence in range(len(given) - 1):
        before = -1
        for position in range(emitted[sentence], emitted[sentence + 1]):
            if links[position] >= 0:
                counts[LONGEST + links[position] - before] += 1
                before = links[position]
        counts[LONGEST + given[sentence + 1] - given[sentence] - before] += 1


def _fertility_gains(words: Array, fertilities: Array, size: int) -> Array:
    """P(fertility + 1) / P(fertility) for each word, smoothed toward that of all words."""
    cells = words.astype(np.int64) * (MOST_FERTILE + 1) + np.minimum(fertilities, MOST_FERTILE)
    counts = np.bincount(cells, minlength=size * (MOST_FERTILE + 1)).reshape(size, -1)
    overall = counts.sum(axis=0) + 1.0
    smoothed = counts + FERTILITY_PRIOR * overall / overall.sum()
    gains = (smoothed[:, 1:] / smoothed[:, :-1]).astype(np.float32)
    gains[:, -1] = 1e-3
    return gains


def sample_shard(shard: Shard) -> Array:
    """Sweep once per stage, and give the links after each of the last ``shard.samples`` sweeps."""
    given, emitted, links = shard.given, shard.emitted, shard.links.copy()
    emitted_size, given_size = shard.counts.shape
    elsewhere = shard.counts - count_links(given, emitted, links, shard.counts.shape)
    positions = np.argsort(emitted.words, kind="stable").astype(np.int32)
    numbers = sentence_numbers(emitted.offsets)
    corpus = frozen(
        _Corpus(
            given,
            emitted,
            Sentences(positions, offsets_of(np.bincount(emitted.words, minlength=emitted_size))),
            numbers[positions],
            Sentences(elsewhere.indices.astype(np.int32), elsewhere.indptr.astype(np.int64)),
            elsewhere.data,
            shard.twins,
        )
    )
    totals = shard.counts.sum(axis=0, dtype=np.float64) + LEXICAL_PRIOR * emitted_size
    linked = (given.offsets[numbers] + links)[links >= 0]
    state = _State(
        links,
        totals,
        (1 / totals).astype(np.float32),
        np.bincount(linked, minlength=len(given.words)).astype(np.int16),
        np.ones(len(given.words), np.float32),
        np.zeros(given_size, np.float32),
        np.zeros(LONGEST, np.float32),
    )
    random = np.random.default_rng(shard.seed)
    jumps = np.full(2 * LONGEST + 2, (len(given.offsets) - 1) / len(given.words), np.float32)
    gains = np.ones((given_size, MOST_FERTILE), np.float32)
    samples = []
    for sweep, stage in enumerate(shard.stages):
        if stage >= JUMPS:
            jumps[:] = 0.5
            _count_jumps(corpus, links, jumps)
            jumps /= jumps.sum()
        if stage == FERTILITY and sweep % 3 == 0:
            gains = _fertility_gains(given.words, state.fertilities, given_size)
            state.appeal[:] = gains[given.words, np.minimum(state.fertilities, MOST_FERTILE - 1)]
        _sweep(corpus, state, jumps, gains, random.random(len(links), np.float32))
        if sweep >= len(shard.stages) - shard.samples:
            samples.append(links.copy())
    return np.stack(samples)
