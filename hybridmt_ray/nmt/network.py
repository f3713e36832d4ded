"""A Transformer on a device, given lists of any size: batching for each torch algorithm."""

import os
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch
from numpy.typing import NDArray

from hybridmt_ray.engine import Candidate, Scores
from hybridmt_ray.nmt.candidates import Found, named_scores
from hybridmt_ray.nmt.constrained import constrained_search
from hybridmt_ray.nmt.decoding import Begin, CachedDecoder
from hybridmt_ray.nmt.demands import Speller
from hybridmt_ray.nmt.devices import fast_dtype, halving, in_batches
from hybridmt_ray.nmt.forced import Tree, batch_trees, grow_trees, score_trees
from hybridmt_ray.nmt.fusion import Fusion, Reader, Text
from hybridmt_ray.nmt.kernels import REFERENCE, Kernels
from hybridmt_ray.nmt.search import beam_search
from hybridmt_ray.nmt.stored import Direction
from hybridmt_ray.nmt.transformer import Reading, Transformer
from hybridmt_ray.nmt.vocabulary import Tokens, Vocabulary
from hybridmt_ray.text.segment import Segment

Result = TypeVar("Result")

_CPU_SEARCH_TOKENS = 2048
_CPU_SCORING_TOKENS = 768
_MOST_GPU_TOKENS = 1 << 17


def chosen_kernels(device: torch.device) -> Kernels:
    """Triton's are opt-in until they have been checked on a real GPU."""
    if device.type == "cpu":
        from hybridmt_ray.nmt.numba_kernels import NUMBA

        return NUMBA
    if os.environ.get("HYBRIDMT_TRITON") == "1":
        from hybridmt_ray.nmt.triton_kernels import TRITON

        return TRITON
    return REFERENCE


class Network:
    """Searches and scores with one model, in any of its directions."""

    def __init__(
        self, model: Transformer, vocabulary: Vocabulary, reader: Reader | None = None
    ) -> None:
        self.model = model
        self.reader = reader
        self.vocabulary = vocabulary
        self.kernels = chosen_kernels(model.device)
        self.speller = Speller(vocabulary.target)

    @classmethod
    def load(cls, folder: Path, device: torch.device, bert_cache: Path | None = None) -> "Network":
        model, fusion = Transformer.load(folder).to(device, fast_dtype(device)), Fusion.load(folder)
        reader = Reader(fusion, device, bert_cache) if fusion else None
        return cls(model, Vocabulary.load(folder), reader)

    def _read(self, direction: Direction, texts: Iterable[str]) -> Reading | None:
        if self.reader is None:
            return None
        rows = [[Text(direction.source, text)] for text in texts]
        return self.reader.read(rows, self.model.dtype)

    def _beginning(self, direction: Direction, texts: Iterable[str]) -> Begin:
        start, reading = self.vocabulary.start, self._read(direction, texts)
        return partial(CachedDecoder, self.model, start, self.kernels, reading=reading)

    def _tokens_that_fit(self, numbers_per_token: float) -> int:
        device = self.model.device
        cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        spare = (torch.cuda.mem_get_info(device)[0] + cached) / 2
        return min(_MOST_GPU_TOKENS, int(spare / numbers_per_token / self.model.dtype.itemsize))

    def _search_batches(
        self,
        work: Callable[[Sequence[int]], list[Result]],
        direction: Direction,
        sources: Sequence[Tokens],
        beam: int,
    ) -> list[Result]:
        tokens, shape = _CPU_SEARCH_TOKENS, self.model.shape
        if self.model.device.type == "cuda":
            caches = 2 * shape.decoder_layers * shape.width * (1 + beam * direction.length_limit)
            if shape.bert_width:  # BERT may take two tokens for each of ours.
                caches += 8 * shape.bert_width + 4 * shape.decoder_layers * shape.width
            # A sentence needs its logits twice, and has rarely fewer than eight tokens.
            tokens = self._tokens_that_fit(caches + beam * shape.target_pieces / 4)
        return in_batches(work, [len(source) for source in sources], tokens)

    def search(
        self,
        direction: Direction,
        sources: Sequence[Tokens],
        beam: int,
        n: int,
        texts: Sequence[str] = (),
    ) -> list[Found]:
        """A model that is fused with BERT needs the ``texts`` of the sources too."""

        def work(batch: Sequence[int]) -> list[Found]:
            chosen = [sources[index] for index in batch]
            begin = self._beginning(direction, (texts[index] for index in batch))
            pieces = self.vocabulary.target
            return beam_search(begin, pieces, direction, chosen, beam, n, self.kernels)

        return self._search_batches(work, direction, sources, beam)

    def search_strictly(
        self, direction: Direction, segments: Sequence[Segment], beam: int
    ) -> list[list[Candidate]]:
        texts = [segment.text for segment in segments]
        sources = self.vocabulary.encode_sources(texts, direction.tag)

        def work(batch: Sequence[int]) -> list[list[Candidate]]:
            chosen = [(sources[index], segments[index]) for index in batch]
            begin = self._beginning(direction, (texts[index] for index in batch))
            return constrained_search(begin, self.speller, direction, chosen, beam, self.kernels)

        return self._search_batches(work, direction, sources, beam)

    def score(self, direction: Direction, pairs: Sequence[tuple[str, str]]) -> Scores:
        distinct = list(dict.fromkeys(target for _, target in pairs))
        encoded = dict(zip(distinct, self.vocabulary.target.encode(distinct), strict=True))
        groups: dict[str, list[tuple[Tokens, int]]] = {}
        for pair, (source_text, target) in enumerate(pairs):
            groups.setdefault(source_text, []).append((encoded[target], pair))
        sources = self.vocabulary.encode_sources(list(groups), direction.tag)
        trees = [
            tree
            for source, targets in zip(sources, groups.values(), strict=True)
            for tree in grow_trees(source, targets, self.vocabulary.start)
        ]

        def work(batch: Sequence[Tree]) -> list[NDArray[np.float32]]:
            reading = self._read(direction, (pairs[tree.pairs[0]][0] for tree in batch))
            return [score_trees(self.model, batch, reading)]

        tokens = _CPU_SCORING_TOKENS
        if self.model.device.type == "cuda":
            tokens = self._tokens_that_fit(3 * self.model.shape.target_pieces)
        lengths = np.array([len(encoded[target]) for _, target in pairs], np.int64)
        total, least = np.zeros((2, len(pairs)), np.float32)
        with torch.inference_mode():
            for batch in batch_trees(trees, tokens):
                scores = np.concatenate(halving(work, batch))
                held = [pair for tree in batch for pair in tree.pairs]
                starts = np.cumsum(lengths[held]) - lengths[held]
                total[held] = np.add.reduceat(scores, starts)
                least[held] = np.minimum.reduceat(scores, starts)
        return named_scores(np.stack([total, lengths, least], 1))
