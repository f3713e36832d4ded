"""The neural engine: CTranslate2 for plain search on CPUs, and torch for everything else."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING
from weakref import WeakValueDictionary

import ctranslate2

from hybridmt_ray.engine import Candidate, Engine, Scores
from hybridmt_ray.errors import UserError
from hybridmt_ray.nmt.batching import keep_freed_memory
from hybridmt_ray.nmt.candidates import BEAMS, STRICT_BEAMS, Found, distinct, spelled
from hybridmt_ray.nmt.conversion import fingerprint
from hybridmt_ray.nmt.quantized import Quantized
from hybridmt_ray.nmt.stored import Direction, find_direction, read_bert
from hybridmt_ray.nmt.vocabulary import Tokens, Vocabulary
from hybridmt_ray.options import Device, Preset
from hybridmt_ray.text.segment import Segment

if TYPE_CHECKING:
    from hybridmt_ray.nmt.network import Network

_SEGMENTS_AT_ONCE = 16_384
_PAIRS_WORTH_LOADING_TORCH = 256


def _uses_gpu(device: Device) -> bool:
    if device == "cpu" or (device == "auto" and not ctranslate2.get_cuda_device_count()):
        return False
    import torch

    if device == "gpu" and not torch.cuda.is_available():
        raise UserError("--device gpu: torch finds no GPU on this machine. Use --device auto.")
    return torch.cuda.is_available()


class _Model:
    """A stored Transformer in memory. Each runtime loads when it is first needed."""

    def __init__(self, folder: Path, name: str, gpu: bool, threads: int) -> None:
        self.folder, self.name, self.gpu, self.threads = folder, name, gpu, threads
        self.vocabulary = Vocabulary.load(folder)
        keep_freed_memory()
        fused = read_bert(folder) is not None
        self.torch_only = gpu or fused
        if fused and self.network.reader:
            self.network.reader.bert.compute([""])  # A missing BERT is no fault of any one row.

    @cached_property
    def quantized(self) -> Quantized:
        return Quantized(self.folder, self.name, self.vocabulary, self.threads)

    @cached_property
    def network(self) -> "Network":
        import torch

        from hybridmt_ray.nmt.network import Network

        torch.set_num_threads(self.threads)
        return Network.load(self.folder, torch.device("cuda" if self.gpu else "cpu"))


_loaded: WeakValueDictionary[tuple[Path, str, bool, int], _Model] = WeakValueDictionary()
"""So that the directions of a bilingual model share its weights."""


class NmtEngine:
    """One direction of a Transformer."""

    def __init__(self, model: _Model, direction: Direction, preset: Preset) -> None:
        self.model = model
        self.direction = direction
        self.preset = preset

    @staticmethod
    def load(
        folder: Path,
        source_lang: str,
        target_lang: str,
        preset: Preset = "default",
        device: Device = "auto",
        threads: int = 1,
    ) -> Engine:
        direction = find_direction(folder, source_lang, target_lang)
        model_folder = (folder / direction.model).resolve()
        gpu = _uses_gpu(device)
        if direction.kind == "huggingface":
            from hybridmt_ray.nmt.huggingface import HuggingFaceEngine

            return HuggingFaceEngine(model_folder, direction, preset, gpu, threads)
        key = (model_folder, fingerprint(model_folder), gpu, threads)
        model = _loaded.get(key) or _loaded.setdefault(key, _Model(*key))
        return NmtEngine(model, direction, preset)

    def translate(
        self, segments: Sequence[Segment], n: int = 1, *, strict: bool = False
    ) -> list[list[Candidate]]:
        if strict and segments:
            beam = max(n, STRICT_BEAMS[self.preset])
            found = self.model.network.search_strictly(self.direction, segments, beam)
            return [distinct(candidates, n) for candidates in found]

        vocabulary = self.model.vocabulary

        def encode(start: int) -> tuple[list[Tokens], list[str]]:
            texts = [segment.text for segment in segments[start : start + _SEGMENTS_AT_ONCE]]
            return vocabulary.encode_sources(texts, self.direction.tag), texts

        # A second thread tokenizes ahead of the search, and spells out behind it.
        with ThreadPoolExecutor(1) as aside:
            encoded = aside.map(encode, range(0, len(segments), _SEGMENTS_AT_ONCE))
            decoded = [
                aside.submit(spelled, self._search(sources, texts, n), vocabulary.target, n)
                for sources, texts in encoded
            ]
        return [candidates for part in decoded for candidates in part.result()]

    def _search(self, sources: list[Tokens], texts: list[str], n: int) -> list[Found]:
        beam = max(n, BEAMS[self.preset])
        steps = self.direction.steps(max(map(len, sources)))
        if self.model.torch_only or not Quantized.holds(steps):
            return self.model.network.search(self.direction, sources, beam, n, texts)
        return self.model.quantized.search(self.direction, sources, beam, n)

    def score(self, pairs: Sequence[tuple[str, str]]) -> Scores:
        """``log_probability`` in all, ``tokens`` with the end token, and the ``least`` token's."""
        if not self.model.torch_only and not self._trees_pay(pairs):
            vocabulary = self.model.vocabulary
            sources = vocabulary.encode_sources([pair[0] for pair in pairs], self.direction.tag)
            targets = vocabulary.target.encode([pair[1] for pair in pairs])
            if Quantized.holds(max(map(len, sources + targets), default=0)):
                return self.model.quantized.score(sources, targets)
        return self.model.network.score(self.direction, pairs)

    def _trees_pay(self, pairs: Sequence[tuple[str, str]]) -> bool:
        """torch is slower by the token than CTranslate2, but shares a source among its pairs."""
        sources = len({source for source, _ in pairs})
        if len(pairs) < 2 * sources + _PAIRS_WORTH_LOADING_TORCH:
            return False
        return self.model.network.model.dtype.itemsize == 2 or len(pairs) >= 8 * sources
