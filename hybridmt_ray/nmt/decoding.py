"""The decoder's state during a search: B sentences of K beams, one token a step."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Protocol

import torch
from torch import Tensor

from hybridmt_ray.nmt.devices import padded
from hybridmt_ray.nmt.kernels import Kernels
from hybridmt_ray.nmt.transformer import Attend, Reading, Transformer
from hybridmt_ray.nmt.vocabulary import Tokens


class Decoder(Protocol):
    """What a search needs of a model."""

    start: Tensor
    """The first tokens to feed, [B, K]."""

    def advance(self, tokens: Tensor) -> Tensor:
        """Feed each beam its latest token, [B, K], and get the logits of its next, [B * K, V]."""
        ...

    def follow(self, parents: Tensor) -> None:
        """Let each beam continue the one in slot ``parents``, [B, K], of the same sentence."""
        ...

    def keep(self, rows: Tensor) -> None:
        """Drop every other sentence."""
        ...


Begin = Callable[[Sequence[Tokens], int, int], Decoder]
"""Starts decoding (sources, beam, most steps)."""


class CachedDecoder:
    """A key-value cache that is read through a table of ancestors, and so is never reordered.

    The beams of a sentence are the positions of one row, so they share its source's keys.
    """

    def __init__(
        self,
        model: Transformer,
        start: int,
        kernels: Kernels,
        sources: Sequence[Tokens],
        beam: int,
        steps: int,
        reading: Reading | None = None,
    ) -> None:
        self.model = model
        self.kernels = kernels
        self.beam = beam
        self.step = 0
        shape, device = model.shape, model.device
        self.start = torch.full((len(sources), beam), start, device=device)

        tokens = padded(sources, device)
        model.reserve(steps)
        owners = (tokens >= 0).long()
        positions = torch.arange(tokens.size(1), device=device)
        self.memory = model.encode(tokens.clamp(min=0), positions, owners, owners[:, :1], reading)

        self._cache = torch.empty(
            (
                shape.decoder_layers,
                2,
                len(sources),
                shape.heads,
                steps * beam,
                shape.width // shape.heads,
            ),
            dtype=model.dtype,
            device=device,
        )
        self._positions = torch.arange(steps, device=device)
        self._slots = torch.arange(beam, device=device, dtype=torch.int16)
        self._ancestors = self._slots[None, :, None].repeat(len(sources), 1, steps)

    def _look(self, layer: int, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        latest = slice(self.step * self.beam, (self.step + 1) * self.beam)
        past_keys, past_values = self._cache[layer, :, : len(queries)]
        past_keys[:, :, latest] = keys
        past_values[:, :, latest] = values
        ancestors = self._ancestors[:, :, : self.step + 1]
        return self.kernels.attend_to_ancestors(queries, past_keys, past_values, ancestors)

    def advance(self, tokens: Tensor) -> Tensor:
        position = self._positions[self.step : self.step + 1]
        looks: list[Attend] = [partial(self._look, layer) for layer in range(len(self._cache))]
        states = self.model.decode(tokens, position, self.memory, looks)
        self.step += 1
        return self.model.logits(states).flatten(0, 1)

    def follow(self, parents: Tensor) -> None:
        history = self._ancestors[:, :, : self.step]
        history.copy_(history.gather(1, parents[:, :, None].expand_as(history)))

    def keep(self, rows: Tensor) -> None:
        filled = self.step * self.beam
        self._cache[:, :, : len(rows), :, :filled] = self._cache[:, :, rows, :, :filled]
        self._ancestors = self._ancestors[rows]
        self.memory = self.memory.select(rows)
