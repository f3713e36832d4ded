"""Lay sentences with known translations out in rows, for training and for forced scoring."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from hybridmt_ray.nmt.transformer import Attend, Reading, Transformer, attend, bias_from
from hybridmt_ray.nmt.vocabulary import Tokens


class Example(NamedTuple):
    """A source, and the decoder's inputs for one translation or for a tree of several."""

    source: Tokens
    inputs: Tokens
    depths: Sequence[int]
    """Each input's position in its translation."""
    descendants: Sequence[int]
    """How many inputs see each one, itself included. They follow it directly."""


def chain(source: Tokens, target: Tokens, start: int) -> Example:
    """The example with one translation. Input i predicts ``target[i]``."""
    length = len(target)
    return Example(source, [start, *target[:-1]], range(length), range(length, 0, -1))


class Packed(NamedTuple):
    """Rows of examples. Owners number the examples of a row from 1, and are 0 in the padding."""

    source: Tensor
    """[3, B, S]: token, position, owner."""
    target: Tensor
    """[4, B, T]: token, position, owner, descendants."""

    def to(self, device: torch.device) -> "Packed":
        return Packed(self.source.to(device), self.target.to(device))


def pack(rows: Sequence[Sequence[Example]], source_width: int, target_width: int) -> Packed:
    source = np.zeros((3, len(rows), source_width), np.int64)
    target = np.zeros((4, len(rows), target_width), np.int64)
    counting = np.arange(source_width)
    for row, examples in enumerate(rows):
        read = written = 0
        for owner, example in enumerate(examples, 1):
            part = source[:, row, read : read + len(example.source)]
            part[0], part[1], part[2] = example.source, counting[: len(example.source)], owner
            read += len(example.source)
            part = target[:, row, written : written + len(example.inputs)]
            part[0], part[1], part[2] = example.inputs, example.depths, owner
            part[3] = example.descendants
            written += len(example.inputs)
    return Packed(torch.from_numpy(source), torch.from_numpy(target))


def forced_states(model: Transformer, packed: Packed, reading: Reading | None = None) -> Tensor:
    """The decoder's output after every input, [B, T, D]."""
    tokens, positions, owners = packed.source
    inputs, depths, input_owners, descendants = packed.target
    model.reserve(inputs.size(1))
    memory = model.encode(tokens, positions, owners, input_owners, reading)

    columns = torch.arange(inputs.size(1), device=inputs.device)
    distance = columns[:, None] - columns  # [T, T]
    ancestry = bias_from((distance >= 0) & (distance < descendants[:, None, :]), model.dtype)
    look: Attend = partial(attend, bias=ancestry)
    return model.decode(inputs, depths, memory, [look] * len(model.decoder))
