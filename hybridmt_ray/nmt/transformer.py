"""The one Transformer: plain, BERT-fused, Vec-trans or Marian, for training, scoring and search.

Shapes are written with B for rows, S for source positions, T for target positions, D for the
width, H for heads, V for target pieces, and L and E for BERT's positions and width. Who may look at
whom is given as an additive bias, so a row can hold one sentence, several, a tree of candidates or
the beams of a search.
"""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple

import torch
from safetensors.torch import load_file, save
from torch import Tensor, nn
from torch.nn import functional

from hybridmt_ray.nmt import stored
from hybridmt_ray.nmt.shape import Shape, position_table

Attend = Callable[[Tensor, Tensor, Tensor], Tensor]
"""(queries, keys, values) to mixed values, each [B, H, positions, D / H]."""

_ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "relu": functional.relu,
    "swish": functional.silu,
    "gelu": functional.gelu,
}
_HIDDEN = -30_000.0  # Finite in half precision, so that a row of padding gives no NaN.


def bias_from(visible: Tensor, dtype: torch.dtype) -> Tensor:
    """[B, queries, keys] of booleans, to the additive form [B, 1, queries, keys]."""
    return ((~visible).to(dtype) * _HIDDEN).unsqueeze(1)


def attend(queries: Tensor, keys: Tensor, values: Tensor, bias: Tensor) -> Tensor:
    if queries.is_cpu and (queries.requires_grad or queries.dtype == torch.bfloat16):
        # In bfloat16 torch's fused CPU kernel is three times slower, and backward five to ten.
        scores = torch.add(bias, queries @ keys.contiguous().mT, alpha=queries.size(-1) ** -0.5)
        return scores.softmax(-1) @ values
    return functional.scaled_dot_product_attention(queries, keys, values, bias)


@lru_cache(maxsize=8)
def _dropout_masks(rate: float, size: int, dtype: torch.dtype) -> Tensor:
    draws = torch.rand(size, generator=torch.Generator().manual_seed(0))
    return ((draws >= rate) / (1 - rate)).to(dtype)


def drop(states: Tensor, rate: float) -> Tensor:
    """Dropout. Random numbers are slow on a CPU, so there it cuts its mask from a longer one."""
    if not rate:
        return states
    if not states.is_cpu:
        return functional.dropout(states, rate)
    size = states.numel()
    masks = _dropout_masks(rate, 4 << size.bit_length(), states.dtype)
    offset = int(torch.randint(len(masks) - size, ()))
    return states * masks[offset : offset + size].view(states.shape)


class Reading(NamedTuple):
    """Rows of sources as BERT sees them."""

    vectors: Tensor
    shifted: Tensor
    """[B, L, E] both: BERT's last layer, and the same with each sentence's Vec-trans shift."""
    positions: Tensor
    owners: Tensor


class Memory(NamedTuple):
    """An encoded source, projected once for every decoder layer."""

    keys: list[Tensor]
    values: list[Tensor]
    bias: Tensor
    bert: "Memory | None" = None

    def select(self, rows: Tensor) -> "Memory":
        keys, values = ([part[rows] for part in parts] for parts in (self.keys, self.values))
        return Memory(keys, values, self.bias[rows], self.bert.select(rows) if self.bert else None)


def _split_heads(projected: Tensor, parts: int, heads: int) -> tuple[Tensor, ...]:
    """[B, T, parts * D] to ``parts`` tensors of [B, H, T, D / H]."""
    rows, length, _ = projected.shape
    return tuple(
        part.transpose(1, 2) for part in projected.view(rows, length, parts, heads, -1).unbind(2)
    )


def _join_heads(mixed: Tensor) -> Tensor:
    return mixed.transpose(1, 2).flatten(2)


class SelfAttention(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.heads = shape.heads
        self.norm = nn.LayerNorm(shape.width)
        self.query_key_value = nn.Linear(shape.width, 3 * shape.width)
        self.output = nn.Linear(shape.width, shape.width)

    def forward(self, states: Tensor, look: Attend) -> Tensor:
        queries, keys, values = _split_heads(self.query_key_value(states), 3, self.heads)
        return self.output(_join_heads(look(queries, keys, values)))


class Attention(nn.Module):
    """To vectors of any width."""

    def __init__(self, shape: Shape, width: int) -> None:
        super().__init__()
        self.heads = shape.heads
        self.query = nn.Linear(shape.width, shape.width)
        self.key_value = nn.Linear(width, 2 * shape.width)
        self.output = nn.Linear(shape.width, shape.width)

    def project(self, encoded: Tensor) -> tuple[Tensor, ...]:
        return _split_heads(self.key_value(encoded), 2, self.heads)

    def forward(self, states: Tensor, keys: Tensor, values: Tensor, bias: Tensor) -> Tensor:
        (queries,) = _split_heads(self.query(states), 1, self.heads)
        return self.output(_join_heads(attend(queries, keys, values, bias)))


class CrossAttention(Attention):
    def __init__(self, shape: Shape) -> None:
        super().__init__(shape, shape.width)
        self.norm = nn.LayerNorm(shape.width)


def _remember(blocks: Sequence[Attention], vectors: Tensor, bias: Tensor) -> Memory:
    projected = [[part.contiguous() for part in block.project(vectors)] for block in blocks]
    return Memory([keys for keys, _ in projected], [values for _, values in projected], bias)


class FeedForward(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.activation = _ACTIVATIONS[shape.activation]
        self.norm = nn.LayerNorm(shape.width)
        self.expand = nn.Linear(shape.width, shape.feed_forward)
        self.output = nn.Linear(shape.feed_forward, shape.width)

    def forward(self, states: Tensor) -> Tensor:
        return self.output(self.activation(self.expand(states)))


class EncoderLayer(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.self_attention = SelfAttention(shape)
        self.feed_forward = FeedForward(shape)
        if shape.bert_width:
            self.bert_attention = Attention(shape, shape.bert_width)


class DecoderLayer(EncoderLayer):
    def __init__(self, shape: Shape) -> None:
        super().__init__(shape)
        self.cross_attention = CrossAttention(shape)


class Transformer(nn.Module):
    """An encoder and a decoder whose output layer is its embedding table."""

    positions: Tensor

    def __init__(self, shape: Shape, dropout: float = 0.0) -> None:
        super().__init__()
        self.shape = shape
        self.dropout = dropout
        self.drop_net = 0.0
        self.target_embedding = nn.Parameter(torch.empty(shape.target_pieces, shape.width))
        if not shape.shared_embeddings:
            self.source_embedding = nn.Parameter(torch.empty(shape.source_pieces, shape.width))
        if shape.shifted == "embeddings":
            self.bert_input = nn.Linear(shape.bert_width, shape.width)
        self.output_bias = nn.Parameter(torch.zeros(shape.target_pieces))
        self.encoder = [EncoderLayer(shape) for _ in range(shape.encoder_layers)]
        self.decoder = [DecoderLayer(shape) for _ in range(shape.decoder_layers)]
        self.encoder_layers = nn.ModuleList(self.encoder)
        self.decoder_layers = nn.ModuleList(self.decoder)
        final_norm = nn.LayerNorm if shape.pre_norm else nn.Identity
        self.encoder_norm = final_norm(shape.width)
        self.decoder_norm = final_norm(shape.width)
        table = torch.from_numpy(position_table(512, shape.width))
        self.register_buffer("positions", table, persistent=False)
        for name, parameter in self.named_parameters():
            if name.endswith("embedding"):
                nn.init.normal_(parameter, std=shape.width**-0.5)
            elif name.endswith("bias"):
                nn.init.zeros_(parameter)

    @property
    def device(self) -> torch.device:
        return self.output_bias.device

    @property
    def dtype(self) -> torch.dtype:
        return self.output_bias.dtype

    @torch.no_grad()
    def mute_bert(self) -> None:
        """Make each average with attention to BERT equal the other attention alone."""
        beside: list[SelfAttention | Attention] = [layer.self_attention for layer in self.encoder]
        beside += [layer.cross_attention for layer in self.decoder]
        for layer, own in zip(self.encoder + self.decoder, beside, strict=True):
            for doubled, silent in zip(
                own.output.parameters(), layer.bert_attention.output.parameters(), strict=True
            ):
                doubled.mul_(2)
                silent.zero_()

    def reserve(self, length: int) -> None:
        """Make room for sentences this long. Sinusoids have no last position."""
        if length > len(self.positions):
            table = torch.from_numpy(position_table(2 * length, self.shape.width))
            self.positions = table.to(self.positions)

    def _embed(self, table: Tensor, tokens: Tensor, positions: Tensor) -> Tensor:
        scale = math.sqrt(self.shape.width) if self.shape.scale_embeddings else 1.0
        return self._place(functional.embedding(tokens, table), positions, scale)

    def _place(self, vectors: Tensor, positions: Tensor, scale: float = 1.0) -> Tensor:
        states = torch.add(functional.embedding(positions, self.positions), vectors, alpha=scale)
        return drop(states, self.dropout if self.training else 0.0)

    def _residual(
        self,
        block: SelfAttention | CrossAttention | FeedForward,
        states: Tensor,
        *context: object,
        beside: Callable[[Tensor], Tensor] | None = None,
    ) -> Tensor:
        """``beside`` is attention to BERT. The two are averaged, unless drop-net picks one."""
        given = block.norm(states) if self.shape.pre_norm else states
        draw = torch.rand(()).item() if beside and self.training else None
        if beside is None or (draw is not None and draw < self.drop_net / 2):
            change = block(given, *context)
        elif draw is not None and draw < self.drop_net:
            change = beside(given)
        else:
            change = block(given, *context).lerp(beside(given), 0.5)
        states = states + drop(change, self.dropout if self.training else 0.0)
        return states if self.shape.pre_norm else block.norm(states)

    def _own(self, asking: Tensor, owners: Tensor) -> Tensor:
        return bias_from(asking[:, :, None] == owners[:, None, :], self.dtype)

    def encode(
        self,
        tokens: Tensor,
        positions: Tensor,
        owners: Tensor,
        asking: Tensor,
        reading: Reading | None = None,
    ) -> Memory:
        """Read [B, S] tokens, for a decoder whose positions have the owners ``asking``.

        A position sees those of its own owner. Where each row is one sentence, ``asking`` may be
        [B, 1]. A model that is fused with BERT needs the ``reading`` of the same sentences.
        """
        shape = self.shape
        if reading and shape.shifted == "embeddings":
            owners = reading.owners
            self.reserve(owners.size(1))
            states = self._place(self.bert_input(reading.shifted), reading.positions)
        else:
            self.reserve(owners.size(1))
            table = self.target_embedding if shape.shared_embeddings else self.source_embedding
            states = self._embed(table, tokens, positions)
        own = asking if asking.size(1) == 1 else owners
        look = partial(attend, bias=self._own(own, owners))
        if reading:
            vectors = reading.shifted if shape.shifted == "memory" else reading.vectors
            to_bert = self._own(own, reading.owners)

        def consult(block: Attention, given: Tensor) -> Tensor:
            return block(given, *block.project(vectors), to_bert)

        for layer in self.encoder:
            beside = partial(consult, layer.bert_attention) if shape.bert_width else None
            states = self._residual(layer.self_attention, states, look, beside=beside)
            states = self._residual(layer.feed_forward, states)

        blocks: list[Attention] = [layer.cross_attention for layer in self.decoder]
        memory = _remember(blocks, self.encoder_norm(states), self._own(asking, owners))
        if reading is None:
            return memory
        blocks = [layer.bert_attention for layer in self.decoder]
        return memory._replace(bert=_remember(blocks, vectors, self._own(asking, reading.owners)))

    def decode(
        self, tokens: Tensor, positions: Tensor, memory: Memory, looks: list[Attend]
    ) -> Tensor:
        """[B, T] to [B, T, D]. ``looks`` is each layer's self-attention, cached or not."""
        states = self._embed(self.target_embedding, tokens, positions)
        for number, (layer, look) in enumerate(zip(self.decoder, looks, strict=True)):
            beside = None
            if bert := memory.bert:
                keys, values = bert.keys[number], bert.values[number]
                beside = partial(layer.bert_attention, keys=keys, values=values, bias=bert.bias)
            source = memory.keys[number], memory.values[number], memory.bias
            states = self._residual(layer.self_attention, states, look)
            states = self._residual(layer.cross_attention, states, *source, beside=beside)
            states = self._residual(layer.feed_forward, states)
        return self.decoder_norm(states)

    def logits(self, states: Tensor) -> Tensor:
        """[..., D] to [..., V]."""
        return functional.linear(states, self.target_embedding, self.output_bias)

    def save(self, folder: Path) -> None:
        stored.write_shape(folder, self.shape)
        weights = {
            name: weight.to("cpu", torch.float32, copy=True)
            for name, weight in self.state_dict().items()
        }
        # Written as an ordinary file: save_file would make it readable by its owner alone.
        (folder / stored.WEIGHTS).write_bytes(save(weights))

    @classmethod
    def load(cls, folder: Path) -> "Transformer":
        with torch.random.fork_rng(devices=[]):
            model = cls(stored.read_shape(folder))
        model.load_state_dict(load_file(folder / stored.WEIGHTS))
        return model.eval()
