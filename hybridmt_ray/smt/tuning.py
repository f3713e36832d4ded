"""Tuning the feature weights for BLEU on dev.

Each round decodes dev into n-best lists, adds them to those of the earlier rounds, and maximises
the BLEU of the expected statistics under the model's distribution over each list (Smith and Eisner,
2006). That objective is smooth, so unlike MERT it needs no restarts and no averaging of runs.
"""

import logging
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from hybridmt_ray.scoring.corpus import bleu_from, bleu_statistics
from hybridmt_ray.scoring.overlap import Sequences, group_matches
from hybridmt_ray.scoring.smooth import log_bleu
from hybridmt_ray.smt.arrays import Array, Sentences, offsets_of, pack, select
from hybridmt_ray.smt.decoder import Decoded, decode
from hybridmt_ray.smt.features import CLASS_MODEL, WORD_MODEL
from hybridmt_ray.smt.model import Model
from hybridmt_ray.smt.segments import Encoded, encode, write
from hybridmt_ray.text.segment import Segment

log = logging.getLogger(__name__)

SHARD_SENTENCES = 250
CANDIDATES = 60
SHARPNESS = 2.0
"""Scores are multiplied by this before the softmax."""
CAUTION = 20.0
"""How hard the weights are held near those of the round before, against dev's size in tokens."""


class Pool(NamedTuple):
    """Candidate translations, sorted by sentence."""

    sentences: Array
    features: Array
    statistics: Array
    """As ``scoring.corpus.bleu_statistics`` lays them out."""


def _statistics(model: Model, shard: Encoded, references: Sequence[str], decoded: Decoded) -> Array:
    """BLEU statistics over the model's own tokens, which is far quicker than writing the text."""
    known, size = model.target.target_ids.get, len(model.target.spellings)
    others: dict[str, int] = {}

    def number(tokens: list[str]) -> list[int]:
        return [known(token) or others.setdefault(token, size + len(others)) for token in tokens]

    copies = pack(list(map(number, shard.texts)))
    wanted = []
    for reference in references:
        tokens = model.target.split(reference)
        ids = number(tokens)
        if ids and model.target.capitalises and tokens[0].lower() in model.target.source_ids:
            ids[0] = int(model.target.target_sentences([tokens[:2]]).words[0])
        wanted.append(ids)
    counts, (words, offsets) = np.diff(decoded.firsts), decoded.translations
    bases = np.repeat(np.repeat(copies.offsets[:-1], counts), np.diff(offsets))
    words = words.copy()
    words[words < 0] = copies.words[(bases + ~words)[words < 0]]

    packed = pack(wanted)
    both = Sentences(
        np.append(words, packed.words), np.append(offsets, packed.offsets[1:] + len(words))
    )
    total = len(offsets) - 1
    order = np.insert(np.arange(total), decoded.firsts[1:], total + np.arange(len(counts)))
    grouped = select(both, order)
    sequences = Sequences(grouped.words.astype(np.uint32), grouped.offsets)
    is_reference = order >= total
    blend = is_reference.astype(np.float64)[:, None]
    matches = group_matches(sequences, offsets_of(counts + 1), blend, 4)[~is_reference, 0]
    totals = sequences.ngram_totals(4)[~is_reference]
    lengths = np.repeat(np.diff(packed.offsets), counts)[:, None]
    return np.hstack([totals[:, :1], lengths, matches, totals], dtype=np.float32)


def _merge(pools: list[Pool]) -> Pool:
    """Join pools and drop repeated candidates."""
    pool = Pool(*map(np.concatenate, zip(*pools, strict=True)))
    mixer = np.random.default_rng(0).random(pool.features.shape[1])
    digests = pool.sentences + (pool.features @ mixer) % 1
    kept = np.unique(digests, return_index=True)[1]
    return Pool(*(np.take(values, kept, axis=0) for values in pool))


def optimise(pool: Pool, weights: Array, length_scale: float = 1.0) -> Array:
    """Better weights near these. References count as ``length_scale`` times as long as they are."""
    firsts = np.flatnonzero(np.diff(pool.sentences, prepend=-1))
    sizes = np.diff(firsts, append=len(pool.sentences))
    features = pool.features - np.repeat(pool.features[firsts], sizes, axis=0)
    spread = features.std(axis=0) + 0.3
    tokens = max(float(pool.statistics[firsts, 1].sum()), 1)
    start = weights.astype(np.float64)

    def loss(change: Array) -> tuple[float, Array]:
        moved = start + change / spread
        norm = np.linalg.norm(moved * spread) / np.linalg.norm(start * spread)
        scores = features @ (SHARPNESS * moved / norm).astype(np.float32)
        shares = np.exp(
            np.maximum(scores - np.repeat(np.maximum.reduceat(scores, firsts), sizes), -30)
        )
        shares /= np.repeat(np.add.reduceat(shares, firsts), sizes)
        expected = (shares @ pool.statistics).astype(np.float64) + 0.1
        expected[1] = length_scale * tokens
        bleu, slopes = log_bleu(expected)
        gains = pool.statistics @ slopes.astype(np.float32)
        gains -= np.repeat(np.add.reduceat(shares * gains, firsts), sizes)
        gradient = SHARPNESS / norm * ((shares * gains) @ features)
        gradient -= (gradient @ moved) * moved * spread**2 / np.linalg.norm(moved * spread) ** 2
        caution = CAUTION / tokens + 0.002
        penalty = caution * float(change @ change)
        return 100 * (penalty - bleu), 100 * (2 * caution * change - gradient / spread)

    change = minimize(
        loss, np.zeros(len(start)), jac=True, method="L-BFGS-B", options={"maxfun": 30}
    ).x
    moved = start + change / spread
    return (moved / max(abs(moved[WORD_MODEL]) + abs(moved[CLASS_MODEL]), 0.3)).astype(np.float32)


def _first_choices(
    model: Model, sources: Sequence[str], shard: Encoded, decoded: Decoded
) -> list[str]:
    words, offsets = select(decoded.translations, decoded.firsts[:-1])
    translations = (part.tolist() for part in np.split(words, offsets[1:-1]))
    return list(map(partial(write, model), sources, shard.texts, translations))


def _decode_all(model: Model, weights: Array, shards: list[Encoded]) -> Iterator[Decoded]:
    """Threads share the mapped tables, which may be too large to send to other machines."""
    limits = model.limits("default")
    search = partial(decode, model.tables, weights, limits, wanted=CANDIDATES, with_features=True)
    with ThreadPoolExecutor(os.cpu_count()) as threads:
        yield from threads.map(search, [shard.source for shard in shards])


def tune(model: Model, dev: Sequence[tuple[str, str]], rounds: int) -> tuple[Array, float]:
    """The weights with the highest reported BLEU on dev, and that BLEU."""
    sources, references = zip(*dev, strict=True)
    parts = [slice(first, first + SHARD_SENTENCES) for first in range(0, len(dev), SHARD_SENTENCES)]
    shards = [encode(model, list(map(Segment, sources[part]))) for part in parts]
    langs = model.source.lang, model.target.lang
    weights = best_weights = model.weights
    best_bleu = -1.0
    pools: list[Pool] = []
    for round_number in range(rounds + 1):
        written: list[str] = []
        own_lengths = np.zeros(2)
        results = _decode_all(model, weights, shards)
        for part, shard, decoded in zip(parts, shards, results, strict=True):
            statistics = _statistics(model, shard, references[part], decoded)
            numbers = np.repeat(np.arange(len(dev))[part], np.diff(decoded.firsts))
            pools.append(Pool(numbers, decoded.features, statistics))
            own_lengths += statistics[decoded.firsts[:-1], :2].sum(axis=0)
            written += _first_choices(model, sources[part], shard, decoded)
        reported = bleu_statistics(written, references, model.target.lang).sum(axis=0)
        bleu = float(bleu_from(reported))
        log.info("Tuning %s to %s, round %d: BLEU %.2f", *langs, round_number, bleu)
        if bleu > best_bleu:
            best_weights, best_bleu = weights, bleu
        if round_number < rounds:
            pools = [_merge(pools)]
            # Reported BLEU cuts tokens in its own way, and that decides its brevity penalty.
            ratios = (own_lengths + 1) / (reported[:2] + 1)
            weights = optimise(pools[0], weights, ratios[0] / ratios[1])
    return best_weights, best_bleu
