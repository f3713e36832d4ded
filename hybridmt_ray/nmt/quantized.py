"""Beam search on CPUs, by CTranslate2 in int8. Needs no torch once the model is converted."""

from collections.abc import Sequence
from pathlib import Path

import ctranslate2

from hybridmt_ray.nmt import stored
from hybridmt_ray.nmt.batching import by_length
from hybridmt_ray.nmt.candidates import Found
from hybridmt_ray.nmt.conversion import POSITIONS, converted
from hybridmt_ray.nmt.vocabulary import Tokens, Vocabulary

BATCH_TOKENS = 512


class Quantized:
    """One single-threaded worker per core, so the result does not depend on their number."""

    def __init__(self, model_folder: Path, name: str, vocabulary: Vocabulary, threads: int) -> None:
        self.vocabulary = vocabulary
        self.shortlisted = (model_folder / stored.SHORTLIST).exists()
        with converted(model_folder, name) as folder:
            self.translator = ctranslate2.Translator(
                str(folder), inter_threads=threads, intra_threads=1, max_queued_batches=-1
            )

    @staticmethod
    def holds(direction: stored.Direction, source: Tokens) -> bool:
        return max(len(source), direction.steps(len(source))) < POSITIONS

    def search(
        self, direction: stored.Direction, sources: Sequence[Tokens], beam: int, n: int
    ) -> list[Found]:
        read, target = self.vocabulary.source.pieces, self.vocabulary.target
        barred = [[target.pieces[token]] for token in target.unwritable]
        pending = {}
        for batch in by_length([len(source) for source in sources], BATCH_TOKENS):
            results = self.translator.translate_batch(
                [[read[token] for token in sources[index]] for index in batch],
                asynchronous=True,
                beam_size=beam,
                num_hypotheses=n,
                length_penalty=direction.length_penalty,
                max_input_length=0,
                max_decoding_length=direction.steps(len(sources[batch[0]])),
                suppress_sequences=barred,
                use_vmap=self.shortlisted,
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
