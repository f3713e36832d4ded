"""A frozen BERT: a vector for each of its tokens in a text, computed or read from a cache."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors import safe_open
from torch import Tensor

from hybridmt_ray.errors import UserError, loading
from hybridmt_ray.nmt.batching import by_length
from hybridmt_ray.nmt.devices import fast_dtype, padded
from hybridmt_ray.nmt.quiet import quietly
from hybridmt_ray.nmt.stored import Pinned, content_digest
from hybridmt_ray.nmt.vocabulary import Tokens

_SETTING = "nmt.bert"
_CPU_TOKENS, _GPU_TOKENS = 2048, 32_768


@contextmanager
def opening(name: str, setting: str) -> Iterator[None]:
    """Load an encoder without transformers' chatter, and make any failure one message."""
    remedy = (
        "It must be the folder or hub name of a text encoder that needs no custom code, "
        "and within reach of every node."
    )
    # The warnings are about the heads that an encoder does not use.
    with loading(f"{setting} {name}", remedy), quietly(warnings=False):
        yield


def pin(name: str, setting: str = _SETTING) -> Pinned:
    """Name a hub model by its present commit, or a folder by its content."""
    if os.path.isdir(folder := os.path.abspath(os.path.expanduser(name))):
        return Pinned(folder, content_digest(Path(folder)))
    from huggingface_hub import hf_hub_download

    with opening(name, setting):
        return Pinned(name, Path(hf_hub_download(name, "config.json")).parent.name)


class TokenVectors(NamedTuple):
    """Of several texts, end to end."""

    vectors: Tensor
    """[tokens, E], in half precision."""
    lengths: NDArray[np.int64]

    def means(self) -> Tensor:
        """Each text's sentence vector, [texts, E]."""
        lengths = torch.from_numpy(self.lengths).to(self.vectors.device)
        return torch.segment_reduce(self.vectors.float(), "mean", lengths=lengths)


def text_key(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest(), signed=True)


class Bert:
    """``cache`` is a folder of what ``cache_entry`` gave. The model loads only if it is needed."""

    def __init__(self, pinned: Pinned, device: torch.device, cache: Path | None = None) -> None:
        self.pinned, self.device = pinned, device
        self._cached: dict[int, tuple[Any, int, int]] = {}
        for path in sorted(cache.glob("*.safetensors")) if cache else ():
            file = safe_open(path, "pt")
            vectors, ends = file.get_slice("vectors"), file.get_tensor("lengths").cumsum(0).tolist()
            places = ((vectors, start, end) for start, end in zip([0, *ends], ends, strict=False))
            self._cached.update(zip(file.get_tensor("keys").tolist(), places, strict=True))

    def _open(self, kind: str, **options: Any) -> Any:
        name = self.pinned.name
        with opening(name, _SETTING):
            import transformers

            if not self.pinned.hub_revision and not os.path.isdir(name):
                raise FileNotFoundError("no such folder")
            return getattr(transformers, kind).from_pretrained(
                name, revision=self.pinned.hub_revision, trust_remote_code=False, **options
            )

    @cached_property
    def config(self) -> Any:
        return self._open("AutoConfig")

    @cached_property
    def tokenizer(self) -> Any:
        return self._open("AutoTokenizer", split_special_tokens=True)

    @cached_property
    def model(self) -> Any:
        model = self._open("AutoModel", dtype=fast_dtype(self.device))
        if not self.pinned.hub_revision and pin(self.pinned.name) != self.pinned:
            raise UserError(
                f"{self.pinned.name} has changed since the system was trained with it. "
                "Put the old files back, or train again."
            )
        encoder = model.get_encoder() if model.config.is_encoder_decoder else model
        return encoder.to(self.device).eval().requires_grad_(False)

    def windows(self, texts: Sequence[str]) -> list[list[Tokens]]:
        """Each text's tokens, in even parts that fit the model, each between its special tokens."""
        tokenizer = self.tokenizer
        framed = tokenizer("a").input_ids
        bare = tokenizer("a", add_special_tokens=False).input_ids
        at = framed.index(bare[0])
        before, after = framed[:at], framed[at + len(bare) :]
        positions = getattr(self.config, "max_position_embeddings", 514) - 2  # RoBERTa skips two.
        room = min(tokenizer.model_max_length, positions) - len(before + after)
        windows = []
        for tokens in tokenizer(list(texts), add_special_tokens=False, verbose=False).input_ids:
            tokens = tokens or ([] if before or after else bare)
            parts = max(1, -(-len(tokens) // room))
            cuts = [len(tokens) * part // parts for part in range(parts + 1)]
            windows.append([before + tokens[cuts[n] : cuts[n + 1]] + after for n in range(parts)])
        return windows

    @torch.no_grad()
    def compute(self, texts: Sequence[str]) -> TokenVectors:
        each = self.windows(texts)
        windows = list(chain(*each))
        sizes = np.array(list(map(len, windows)))
        starts = np.cumsum(sizes) - sizes
        shape = (int(sizes.sum()), self.config.hidden_size)
        vectors = torch.empty(shape, dtype=torch.float16, device=self.device)
        most = _GPU_TOKENS if self.device.type == "cuda" else _CPU_TOKENS
        for batch in by_length(sizes.tolist(), most):
            tokens = padded([windows[index] for index in batch], self.device)
            present = tokens >= 0
            tokens = tokens.masked_fill(~present, self.tokenizer.pad_token_id or 0)
            states = self.model(input_ids=tokens, attention_mask=present.long()).last_hidden_state
            places = torch.from_numpy(starts[batch, None] + np.arange(tokens.size(1)))
            vectors[places.to(self.device)[present]] = states[present].half()
        return TokenVectors(vectors, np.array([sum(map(len, parts)) for parts in each]))

    def __call__(self, texts: Sequence[str]) -> TokenVectors:
        found = [self._cached.get(text_key(text)) for text in texts] if self._cached else []
        places = [place for place in found if place]
        if len(places) < len(texts):
            return self.compute(texts)
        vectors = torch.cat([file[start:end] for file, start, end in places]).to(self.device)
        return TokenVectors(vectors, np.array([end - start for _, start, end in places]))

    def cache_entry(self, texts: Sequence[str]) -> dict[str, NDArray[Any]]:
        vectors, lengths = self.compute(texts)
        keys = np.array(list(map(text_key, texts)), np.int64)
        return {"keys": keys, "lengths": lengths, "vectors": vectors.cpu().numpy()}
