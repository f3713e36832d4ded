"""Search and scoring on CPUs, by CTranslate2 in int8. Once converted, it needs no torch."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import ctranslate2
import numpy as np

from hybridmt_ray.engine import Scores
from hybridmt_ray.nmt import stored
from hybridmt_ray.nmt.batching import by_length
from hybridmt_ray.nmt.candidates import Found, named_scores
from hybridmt_ray.nmt.conversion import POSITIONS, converted
from hybridmt_ray.nmt.vocabulary import Tokens, Vocabulary

SEARCH_TOKENS = 512
_SCORING_TOKENS = 192
_INSTRUCTIONS = "CT2_FORCE_CPU_ISA"


@contextmanager
def _wide_vectors() -> Iterator[None]:
    """CTranslate2 uses AVX-512 only if asked at its first operation. It pays from Ice Lake on."""
    found = np.show_config(mode="dicts")["SIMD Extensions"].get("found", ())
    asking = "AVX512_ICL" in found and _INSTRUCTIONS not in os.environ
    if asking:
        os.environ[_INSTRUCTIONS] = "AVX512"
    try:
        yield
    finally:
        if asking:
            del os.environ[_INSTRUCTIONS]


def search_batches(sources: Sequence[Tokens], listed: set[int]) -> Iterator[tuple[list[int], bool]]:
    """Batches of indices, and whether each may use the shortlist of these source tokens.

    It may if the corpus knew all of its tokens, and there are enough to lend each other pieces.
    """
    known = [listed.issuperset(source) for source in sources]
    for shortlisted in (True, False):
        group = [index for index, is_known in enumerate(known) if is_known == shortlisted]
        lengths = [len(sources[index]) for index in group]
        for batch in by_length(lengths, SEARCH_TOKENS):
            full = 2 * sum(lengths[place] for place in batch) >= SEARCH_TOKENS
            yield [group[place] for place in batch], shortlisted and full


class Quantized:
    """One single-threaded worker per core, so that results do not depend on their number."""

    def __init__(self, model_folder: Path, name: str, vocabulary: Vocabulary, threads: int) -> None:
        self.vocabulary = vocabulary
        shortlist = model_folder / stored.SHORTLIST
        self.listed = set(np.load(shortlist)[:, 0].tolist()) if shortlist.exists() else set()
        with converted(model_folder, name) as folder, _wide_vectors():
            self.translator = ctranslate2.Translator(
                str(folder), inter_threads=threads, intra_threads=1, max_queued_batches=-1
            )
            self.score([[vocabulary.source.end]], [[vocabulary.target.end]])

    @staticmethod
    def holds(tokens: int) -> bool:
        return tokens < POSITIONS

    def search(
        self, direction: stored.Direction, sources: Sequence[Tokens], beam: int, n: int
    ) -> list[Found]:
        read, target = self.vocabulary.source.pieces, self.vocabulary.target
        barred = [[target.pieces[token]] for token in target.unwritable]
        pending: dict[int, Any] = {}
        for batch, shortlisted in search_batches(sources, self.listed):
            results = self.translator.translate_batch(
                [[read[token] for token in sources[index]] for index in batch],
                asynchronous=True,
                beam_size=beam,
                num_hypotheses=n,
                length_penalty=direction.length_penalty,
                max_input_length=0,
                max_decoding_length=direction.steps(len(sources[batch[0]])),
                suppress_sequences=barred,
                use_vmap=shortlisted,
                return_scores=True,
                return_end_token=True,
            )
            pending.update(zip(batch, results, strict=True))
        return [
            [
                ([target.numbers[piece] for piece in pieces], score)
                for pieces, score in zip(result.hypotheses, result.scores, strict=True)
            ]
            for result in (pending[index].result() for index in range(len(sources)))
        ]

    def score(self, sources: Sequence[Tokens], targets: Sequence[Tokens]) -> Scores:
        read, written = self.vocabulary.source.pieces, self.vocabulary.target.pieces
        pending: dict[int, Any] = {}
        lengths = [max(map(len, pair)) for pair in zip(sources, targets, strict=True)]
        for batch in by_length(lengths, _SCORING_TOKENS):
            results = self.translator.score_batch(
                [[read[token] for token in sources[index]] for index in batch],
                [[written[token] for token in targets[index][:-1]] for index in batch],
                max_input_length=0,
                asynchronous=True,
            )
            pending.update(zip(batch, results, strict=True))
        each = (pending[index].result().log_probs for index in range(len(sources)))
        return named_scores([(sum(scores), len(scores), min(scores)) for scores in each])
