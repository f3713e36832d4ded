"""What the torch code needs to know about the hardware."""

import logging
from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

from hybridmt_ray.nmt.batching import by_length
from hybridmt_ray.nmt.vocabulary import Tokens

logger = logging.getLogger(__name__)
Item = TypeVar("Item")
Result = TypeVar("Result")


def fast_dtype(device: torch.device, *, training: bool = False) -> torch.dtype:
    """Sixteen bits where the hardware multiplies them natively."""
    if device.type == "cuda":
        if not training:
            return torch.float16
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else torch.float32


def padded(sequences: Sequence[Tokens], device: torch.device) -> Tensor:
    """[B, longest], filled up with -1."""
    rows = np.full((len(sequences), max(map(len, sequences))), -1)
    for row, sequence in zip(rows, sequences, strict=True):
        row[: len(sequence)] = sequence
    return torch.from_numpy(rows).to(device)


def halving(work: Callable[[Sequence[Item]], list[Result]], batch: Sequence[Item]) -> list[Result]:
    """``work(batch)``, done in halves if the device runs out of memory."""
    try:
        return work(batch)
    except torch.OutOfMemoryError:
        if len(batch) == 1:
            raise
    # Outside the handler, whose traceback would keep the failed attempt's tensors alive.
    logger.info("Out of memory on a batch of %d sentences; halving it", len(batch))
    middle = len(batch) // 2
    return halving(work, batch[:middle]) + halving(work, batch[middle:])


def in_batches(
    work: Callable[[Sequence[int]], list[Result]], lengths: Sequence[int], tokens: int
) -> list[Result]:
    """One result per length, in order. ``work`` is given the indices of each batch."""
    results: dict[int, Result] = {}
    with torch.inference_mode():
        for batch in by_length(lengths, tokens):
            results.update(zip(batch, halving(work, batch), strict=True))
    return [results[index] for index in range(len(lengths))]
