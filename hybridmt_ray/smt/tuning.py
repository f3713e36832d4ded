"""Tuning the feature weights for BLEU on dev.

Each round decodes dev into n-best lists, adds them to those of the earlier rounds, and maximises
the BLEU of the expected statistics under the model's distribution over each list (Smith and Eisner,
2006). That objective is smooth, so unlike MERT it needs no restarts and no averaging of runs.
"""

import logging
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from hybridmt_ray.scoring.corpus import bleu_from, bleu_statistics
from hybridmt_ray.scoring.overlap import Sequences, group_matches
from hybridmt_ray.smt.arrays import Array, Run, Sentences, offsets_of, pack, select
from hybridmt_ray.smt.decoder import Decoded, decode
from hybridmt_ray.smt.features import CLASS_MODEL, WORD_MODEL
from hybridmt_ray.smt.model import Model
from hybridmt_ray.smt.options import Limits, Source
from hybridmt_ray.smt.segments import Encoded, encode, write
from hybridmt_ray.smt.tables import Tables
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


def _decode_shard(tables: Tables, weights: Array, limits: Limits, source: Source) -> Decoded:
    return decode(tables, weights, limits, source, CANDIDATES, with_features=True)


def _statistics(model: Model, shard: Encoded, references: Sequence[str], decoded: Decoded) -> Array:
    """BLEU statistics over the model's own tokens, which is far quicker than writing the text."""
    ids = dict(model.target.target_ids)
    copies = pack([[ids.setdefault(token, len(ids)) for token in text] for text in shard.texts])
    wanted = []
    for reference in references:
        tokens = model.target.split(reference)
        words = [ids.setdefault(token, len(ids)) for token in tokens]
        if words and model.target.capitalises and tokens[0].lower() in model.target.source_ids:
            words[0] = int(model.target.target_sentences([tokens[:2]]).words[0])
        wanted.append(words)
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
        ratio = length_scale * tokens / expected[0]
        # The brevity penalty, with its corner rounded.
        shortfall = np.logaddexp(0, 200 * (ratio - 1)) / 200
        slope = (1 + np.tanh(100 * (ratio - 1))) / 2 * ratio / expected[0]
        bleu = np.log(expected[2:6] / expected[6:]).mean() - shortfall
        gains = pool.statistics @ np.r_[
            slope, 0, 0.25 / expected[2:6], -0.25 / expected[6:]
        ].astype(np.float32)
        gains -= np.repeat(np.add.reduceat(shares * gains, firsts), sizes)
        gradient = SHARPNESS / norm * ((shares * gains) @ features)
        gradient -= (gradient @ moved) * moved * spread**2 / np.linalg.norm(moved * spread) ** 2
        caution = CAUTION / tokens + 0.002
        return 100 * (caution * change @ change - bleu), 100 * (
            2 * caution * change - gradient / spread
        )

    change = minimize(
        loss, np.zeros(len(start)), jac=True, method="L-BFGS-B", options={"maxfun": 30}
    ).x
    moved = start + change / spread
    return (moved / max(abs(moved[WORD_MODEL]) + abs(moved[CLASS_MODEL]), 0.3)).astype(np.float32)


def tune(
    model: Model, dev: Sequence[tuple[str, str]], rounds: int, run: Run
) -> tuple[Array, float]:
    """The weights with the highest reported BLEU on dev, and that BLEU."""
    parts = [dev[first : first + SHARD_SENTENCES] for first in range(0, len(dev), SHARD_SENTENCES)]
    shards = [encode(model, [Segment(source) for source, _ in part]) for part in parts]
    weights = best_weights = model.weights
    best_bleu = -1.0
    pools: list[Pool] = []
    for round_number in range(rounds + 1):
        task = partial(_decode_shard, model.tables, weights, model.limits("default"))
        results = run(task, [shard.source for shard in shards])
        written, own_lengths = [], np.zeros(2)
        for part, shard, decoded in zip(parts, shards, results, strict=True):
            statistics = _statistics(model, shard, [target for _, target in part], decoded)
            numbers = np.repeat(len(written) + np.arange(len(part)), np.diff(decoded.firsts))
            pools.append(Pool(numbers, decoded.features, statistics))
            own_lengths += statistics[decoded.firsts[:-1], :2].sum(axis=0)
            words, offsets = decoded.translations
            for (source, _), tokens, first in zip(part, shard.texts, decoded.firsts, strict=False):
                written.append(
                    write(
                        model, source, tokens, words[offsets[first] : offsets[first + 1]].tolist()
                    )
                )
        reported = bleu_statistics(written, [target for _, target in dev], model.target.lang).sum(
            axis=0
        )
        bleu = float(bleu_from(reported))
        log.info(
            "Tuning %s to %s, round %d: BLEU %.2f",
            model.source.lang,
            model.target.lang,
            round_number,
            bleu,
        )
        if bleu > best_bleu:
            best_weights, best_bleu = weights, bleu
        if round_number < rounds:
            pools = [_merge(pools)]
            # Reported BLEU cuts tokens in its own way, and that decides its brevity penalty.
            scale = (
                (own_lengths[0] + 1) / (own_lengths[1] + 1) * (reported[1] + 1) / (reported[0] + 1)
            )
            weights = optimise(pools[0], weights, scale)
    return best_weights, best_bleu
