"""Word translation probabilities, and what they say about each token of an aligned corpus."""

from typing import NamedTuple

import numpy as np

from hybridmt_ray.smt.alignment import Links
from hybridmt_ray.smt.arrays import CODE, NUMBER, RESERVED, Array, Sentences, positions_within
from hybridmt_ray.smt.hashing import SEED, extend_all, index_keys
from hybridmt_ray.smt.tables import Lexicon

NUMBER_WORD_PROBABILITY = 0.1
"""A word may become a small number if it does so at least this often."""
SURE_LINK = 0.2


class Side(NamedTuple):
    """One language's tokens in an aligned corpus."""

    sentences: Sentences
    lowest: Array
    highest: Array
    """The first and last position in the other sentence that each token links to, or -1."""
    costs: Array
    """Minus the log of each token's lexical weight."""
    barred: Array
    """Numbers and codes that the other side does not account for. No phrase may hold one."""


class Evidence(NamedTuple):
    """All that is learned from the links of one direction."""

    lexicon: Lexicon
    links: Links
    source: Side
    target: Side
    ranks: Array
    """For each source token, the target position of its likeliest link."""
    trust: Array
    likeliest: Array
    """For each source word, its likeliest translation, or 0."""


def is_slot(words: Array) -> Array:
    """Which words stand for a number or code that is copied."""
    return (words == NUMBER) | (words == CODE)


def _side(
    sentences: Sentences,
    folded: Array,
    own: Array,
    others: Array,
    probabilities: Array,
    barred: Array,
) -> Side:
    size = len(folded)
    degrees = np.bincount(own, minlength=size)
    lowest, highest = np.full(size, np.iinfo(np.int16).max, np.int16), np.full(size, -1, np.int16)
    np.minimum.at(lowest, own, others)
    np.maximum.at(highest, own, others)
    unlinked = degrees == 0
    lowest[unlinked] = -1
    weights = np.bincount(own, probabilities, size) / np.maximum(degrees, 1)
    weights[unlinked] = np.bincount(folded[unlinked])[folded[unlinked]] / max(unlinked.sum(), 1)
    return Side(sentences, lowest, highest, -np.log(weights).astype(np.float32), barred)


def _barred(words: Array, values: Array, own: Array, equal: Array, spelled_out: Array) -> Array:
    partners = np.bincount(own[equal], minlength=len(words))
    explained = np.bincount(own[spelled_out], minlength=len(words)) > 0
    return (values > 0) & (partners != 1) & (is_slot(words) | (partners > 1) | ~explained)


def _last_of_each(groups: Array, scores: Array) -> Array:
    """The index of the highest score, from 0 to 1, in each group."""
    order = np.argsort(groups.astype(np.int64) << 24 | (scores * (2**24 - 1)).astype(np.int64))
    return order[np.diff(groups[order], append=-1) != 0]


def weigh_links(
    source: Sentences, target: Sentences, folded: Array, values: tuple[Array, Array], links: Links
) -> Evidence:
    """``source`` ignores case already. ``folded`` takes it from target words."""
    source_values, target_values = values[0][links.source], values[1][links.target]
    equal = (source_values == target_values) & (source_values > 0)
    kept = equal | (source_values == 0) | (target_values == 0)
    links, equal = Links(links.source[kept], links.target[kept]), equal[kept]

    target_words = folded[target.words]
    keys = source.words[links.source].astype(np.int64) << 32 | target_words[links.target]
    pairs, pair_of, counts = np.unique(keys, return_inverse=True, return_counts=True)
    sources, targets = pairs >> 32, pairs & 0xFFFFFFFF
    # Each occurrence without a link counts as a link to the empty word.
    probabilities = np.empty((len(pairs), 2), np.float32)
    for column, (words, given, own) in enumerate(
        ((source.words, sources, links.source), (target_words, targets, links.target))
    ):
        totals = np.bincount(words, np.maximum(np.bincount(own, minlength=len(words)), 1))
        probabilities[:, column] = counts / totals[given]
    forward, backward = probabilities[pair_of].T
    repeated = counts[pair_of] > 1

    of_source, of_target = (
        positions_within(side.offsets).astype(np.int16) for side in (source, target)
    )
    spelled_in_target = repeated & (backward >= NUMBER_WORD_PROBABILITY)
    spelled_in_source = repeated & (forward >= NUMBER_WORD_PROBABILITY)
    source_barred = _barred(source.words, values[0], links.source, equal, spelled_in_target)
    target_barred = _barred(target.words, values[1], links.target, equal, spelled_in_source)
    source_side = _side(
        source, source.words, links.source, of_target[links.target], backward, source_barred
    )
    target_side = _side(
        target, target_words, links.target, of_source[links.source], forward, target_barred
    )

    strengths = np.sqrt(probabilities.prod(axis=1))
    surest = _last_of_each(links.source, strengths[pair_of])
    ranks, trust = np.zeros(len(source.words), np.int16), np.zeros(len(source.words), np.float32)
    ranks[links.source[surest]] = of_target[links.target[surest]]
    trust[links.source[surest]] = np.sqrt(np.minimum(strengths[pair_of[surest]] / SURE_LINK, 1))

    is_word = np.arange(len(folded)) >= RESERVED
    is_word[target_words[values[1] > 0]] = False
    usable = np.flatnonzero(is_word[targets])
    best = usable[_last_of_each(sources[usable], strengths[usable])]
    likeliest = np.zeros(int(source.words.max()) + 1, np.int32)
    likeliest[sources[best]] = targets[best]
    likeliest[source.words[values[0] > 0]] = 0

    hashed = extend_all(extend_all(SEED, sources), targets)
    order = np.argsort(hashed)
    lexicon = Lexicon(index_keys(hashed[order]), probabilities[order])
    return Evidence(lexicon, links, source_side, target_side, ranks, trust, likeliest)
