"""Any other Hugging Face translator (M2M-100, NLLB, mBART, T5), under our own searches."""

import inspect
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
import transformers
from torch import Tensor
from transformers.modeling_outputs import BaseModelOutput

from hybridmt_ray.engine import Candidate, Scores
from hybridmt_ray.nmt.candidates import BEAMS, STRICT_BEAMS, Found, distinct, named_scores, spelled
from hybridmt_ray.nmt.constrained import constrained_search
from hybridmt_ray.nmt.demands import Speller
from hybridmt_ray.nmt.devices import in_batches, padded
from hybridmt_ray.nmt.kernels import REFERENCE
from hybridmt_ray.nmt.quiet import quietly
from hybridmt_ray.nmt.search import beam_search
from hybridmt_ray.nmt.stored import Direction
from hybridmt_ray.nmt.vocabulary import Pieces, Tokens, spelling_of
from hybridmt_ray.options import Preset
from hybridmt_ray.text.segment import Segment

_CPU_TOKENS, _GPU_TOKENS = 512, 4096


def open_model(name: str) -> tuple[Any, Any]:
    """The model and tokenizer in a folder or on the hub. Their own code is never run."""
    with quietly():
        model = transformers.AutoModelForSeq2SeqLM.from_pretrained(
            name, trust_remote_code=False, dtype=torch.float32
        )
    return model.eval(), transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)


def _pieces(tokenizer: Any, size: int) -> Pieces:
    special = set(tokenizer.all_special_ids)
    spellings = [""] * size
    for piece, token in tokenizer.get_vocab().items():
        if token < size and token not in special:
            spellings[token] = spelling_of(piece)
    return Pieces(spellings, tokenizer.eos_token_id, tokenizer.unk_token_id)


class _Decoder:
    """Drives the model with its own cache, one row per beam."""

    def __init__(self, model: Any, prefix: Tokens, sources: Sequence[Tokens], beam: int) -> None:
        self.model, self.beam = model, beam
        tokens = padded(sources, model.device)
        mask = (tokens >= 0).long()
        encoded = model.get_encoder()(input_ids=tokens.clamp(min=0), attention_mask=mask)
        self.encoded = encoded.last_hidden_state.repeat_interleave(beam, 0)
        self.mask = mask.repeat_interleave(beam, 0)
        self.cache: Any = None
        renamed = "cache" in inspect.signature(model.forward).parameters  # Model by model.
        self.cache_argument = "cache" if renamed else "past_key_values"
        self.start = torch.full((len(sources), beam), prefix[-1], device=model.device)
        for token in prefix[:-1]:
            self.advance(torch.full_like(self.start, token))

    def advance(self, tokens: Tensor) -> Tensor:
        output = self.model(
            encoder_outputs=BaseModelOutput(self.encoded),
            attention_mask=self.mask,
            decoder_input_ids=tokens.reshape(-1, 1),
            use_cache=True,
            **{self.cache_argument: self.cache},
        )
        self.cache = output.cache
        return output.logits[:, -1]

    def follow(self, parents: Tensor) -> None:
        firsts = torch.arange(len(parents), device=parents.device)[:, None] * self.beam
        self.cache.self_attention_cache.reorder_cache((firsts + parents).flatten())

    def keep(self, rows: Tensor) -> None:
        kept = (rows[:, None] * self.beam + torch.arange(self.beam, device=rows.device)).flatten()
        self.cache.reorder_cache(kept)
        self.encoded, self.mask = self.encoded[kept], self.mask[kept]


class HuggingFaceEngine:
    """One direction of a model whose tokenizer is of the SentencePiece kind."""

    def __init__(
        self, folder: Path, direction: Direction, preset: Preset, gpu: bool, threads: int
    ) -> None:
        torch.set_num_threads(threads)
        self.direction, self.preset = direction, preset
        self.batch_tokens = _GPU_TOKENS if gpu else _CPU_TOKENS
        self.model, self.tokenizer = open_model(str(folder))
        self.model.to("cuda" if gpu else "cpu")
        if direction.source_code:
            self.tokenizer.src_lang = direction.source_code
        self.pieces = _pieces(self.tokenizer, len(self.model.get_output_embeddings().weight))
        self.speller = Speller(self.pieces)

        generation = self.model.generation_config
        first = generation.forced_bos_token_id
        if direction.target_token:
            first = self.tokenizer.convert_tokens_to_ids(direction.target_token)
        prefix = [generation.decoder_start_token_id, first]
        self.prefix = [token for token in dict.fromkeys(prefix) if token is not None]

        # What the tokenizer puts around a source: a language's token, the end token.
        framed, bare = self.tokenizer("a").input_ids, self._tokens(["a"])[0]
        at = framed.index(bare[0])
        tag = self.tokenizer(direction.tag or "", add_special_tokens=False).input_ids
        self.before, self.after = framed[:at] + tag, framed[at + len(bare) :]

    def _tokens(self, texts: Sequence[str]) -> list[Tokens]:
        """Without special tokens, even for text that looks like one."""

        def ordinary(token: int) -> Tokens:
            if token == self.pieces.unknown or self.pieces.spellings[token]:
                return [token]
            spelt = self.tokenizer.convert_ids_to_tokens(token)
            return [self.speller.tokens.get(part, self.pieces.unknown) for part in spelt]

        if not texts:
            return []
        encoded = self.tokenizer(list(texts), add_special_tokens=False, verbose=False)
        return [[part for token in row for part in ordinary(token)] for row in encoded.input_ids]

    def _sources(self, texts: Sequence[str]) -> list[Tokens]:
        return [self.before + tokens + self.after for tokens in self._tokens(texts)]

    def _begin(self, sources: Sequence[Tokens], beam: int, steps: int) -> _Decoder:
        return _Decoder(self.model, self.prefix, sources, beam)

    def translate(
        self, segments: Sequence[Segment], n: int = 1, *, strict: bool = False
    ) -> list[list[Candidate]]:
        sources = self._sources([segment.text for segment in segments])
        beam = max(n, (STRICT_BEAMS if strict else BEAMS)[self.preset])

        def search(batch: Sequence[int]) -> list[list[Candidate]]:
            if strict:
                pairs = [(sources[index], segments[index]) for index in batch]
                results = constrained_search(
                    self._begin, self.speller, self.direction, pairs, beam, REFERENCE
                )
                return [distinct(candidates, n) for candidates in results]
            chosen = [sources[index] for index in batch]
            found: list[Found] = beam_search(
                self._begin, self.pieces, self.direction, chosen, beam, n, REFERENCE
            )
            return spelled(found, self.pieces, n)

        return in_batches(search, [len(source) for source in sources], self.batch_tokens)

    def score(self, pairs: Sequence[tuple[str, str]]) -> Scores:
        sources = self._sources([source for source, _ in pairs])
        targets = [
            [*tokens, self.pieces.end] for tokens in self._tokens([target for _, target in pairs])
        ]
        device = self.model.device

        def rate(batch: Sequence[int]) -> list[list[float]]:
            read = padded([sources[index] for index in batch], device)
            written = padded([self.prefix + targets[index] for index in batch], device)
            logits = self.model(
                input_ids=read.clamp(min=0),
                attention_mask=(read >= 0).long(),
                decoder_input_ids=written[:, :-1].clamp(min=0),
                use_cache=False,
            ).logits[:, len(self.prefix) - 1 :]
            labels = written[:, len(self.prefix) :]
            scores = logits.log_softmax(-1).gather(2, labels.clamp(min=0)[:, :, None])[:, :, 0]
            scores = scores.masked_fill(labels < 0, 0)
            return torch.stack([scores.sum(1), (labels >= 0).sum(1), scores.amin(1)], 1).tolist()

        lengths = [max(map(len, pair)) for pair in zip(sources, targets, strict=True)]
        return named_scores(in_batches(rate, lengths, self.batch_tokens))
