"""The script that a user of CTranslate2 would write for a Marian model.

python -m benchmarks.nmt_peer MARIAN CONVERTED TAG BATCH_TOKENS WORKERS <input >output
"""

import sys
from collections.abc import Sequence

import ctranslate2
import sentencepiece


class Peer:
    def __init__(
        self, marian: str, converted: str, tag: str, workers: int = 1, threads: int = 1
    ) -> None:
        self.splitter = sentencepiece.SentencePieceProcessor(f"{marian}/source.spm")
        self.translator = ctranslate2.Translator(
            converted, inter_threads=workers, intra_threads=threads
        )
        self.tag = tag.split()

    def _split(self, texts: Sequence[str]) -> list[list[str]]:
        return self.splitter.encode(list(texts), out_type=str, num_threads=1)

    def _sources(self, texts: Sequence[str]) -> list[list[str]]:
        return [[*self.tag, *pieces, "</s>"] for pieces in self._split(texts)]

    def score(self, pairs: Sequence[tuple[str, str]]) -> list[float]:
        """For a model with one vocabulary."""
        sources, targets = zip(*pairs, strict=True)
        results = self.translator.score_batch(
            self._sources(sources), self._split(targets), max_batch_size=256, batch_type="tokens"
        )
        return [sum(result.log_probs) for result in results]

    def translate(self, texts: Sequence[str], batch_tokens: int) -> list[str]:
        results = self.translator.translate_batch(
            self._sources(texts),
            beam_size=4,
            max_batch_size=batch_tokens,
            batch_type="tokens",
        )
        return ["".join(result.hypotheses[0]).replace("▁", " ").strip() for result in results]


if __name__ == "__main__":
    marian, converted, tag, batch_tokens, workers = sys.argv[1:]
    peer = Peer(marian, converted, tag, int(workers))
    print(*peer.translate(sys.stdin.read().splitlines(), int(batch_tokens)), sep="\n")
