"""Triton twins of the operations in ``kernels``, which documents their arguments."""

# mypy: disable-error-code="no-untyped-def"

import torch
import triton
import triton.language as tl
from torch import Tensor

from hybridmt_ray.nmt.kernels import Kernels

STEP_BLOCK = 32
TOKEN_BLOCK = 2048


@triton.jit(do_not_specialize=["steps"])
def ancestor_attention(
    queries, keys, values, ancestors, mixed,
    query_row_stride, query_head_stride, query_beam_stride,
    cache_row_stride, cache_head_stride, ancestor_row_stride, ancestor_beam_stride,
    heads, beam, steps, scale,
    head_width: tl.constexpr, width_block: tl.constexpr, step_block: tl.constexpr,
):  # fmt: skip
    """One program per sentence, head and beam. It reads only its own ancestors' entries."""
    # A sentence's beams are neighbours in the grid, so the entries that they share stay cached.
    program = tl.program_id(0).to(tl.int64)
    slot, head, row = program % beam, program // beam % heads, program // (beam * heads)
    lanes = tl.arange(0, width_block)
    in_head = lanes < head_width
    queries += row * query_row_stride + head * query_head_stride + slot * query_beam_stride
    query = tl.load(queries + lanes, in_head, other=0).to(tl.float32) * scale
    ancestors += row * ancestor_row_stride + slot * ancestor_beam_stride
    cache = row * cache_row_stride + head * cache_head_stride

    peak = tl.full((), float("-inf"), tl.float32)
    mass = tl.zeros((), tl.float32)
    total = tl.zeros((width_block,), tl.float32)
    first = 0
    while first < steps:
        step = first + tl.arange(0, step_block)
        written = step < steps
        entry = step * beam + tl.load(ancestors + step, written, other=0).to(tl.int32)
        cells = cache + entry[:, None] * head_width + lanes[None, :]
        present = written[:, None] & in_head[None, :]
        scores = tl.sum(tl.load(keys + cells, present, other=0).to(tl.float32) * query[None, :], 1)
        scores = tl.where(written, scores, float("-inf"))
        higher = tl.maximum(peak, tl.max(scores, 0))
        weights, fading = tl.exp(scores - higher), tl.exp(peak - higher)
        block = tl.load(values + cells, present, other=0).to(tl.float32)
        total = total * fading + tl.sum(weights[:, None] * block, 0)
        mass = mass * fading + tl.sum(weights, 0)
        peak = higher
        first += step_block
    mixed += ((row * beam + slot) * heads + head) * head_width
    tl.store(mixed + lanes, (total / mass).to(mixed.dtype.element_ty), in_head)


@triton.jit
def softmax_top(
    logits, barred, scores, tokens, row_stride, pieces,
    count: tl.constexpr, count_block: tl.constexpr, token_block: tl.constexpr,
):  # fmt: skip
    """One program per row, and one pass over it for both the normaliser and the best tokens."""
    row = tl.program_id(0).to(tl.int64)
    lanes, places = tl.arange(0, token_block), tl.arange(0, count_block)
    best = tl.where(places < count, float("-inf"), float("inf"))
    best_tokens = tl.zeros((count_block,), tl.int32)
    peak = tl.full((), float("-inf"), tl.float32)
    mass = tl.zeros((), tl.float32)
    first = 0
    while first < pieces:
        token = first + lanes
        block = tl.load(logits + row * row_stride + token, token < pieces, other=float("-inf"))
        block = block.to(tl.float32)
        higher = tl.maximum(peak, tl.max(block, 0))
        mass = mass * tl.exp(peak - higher) + tl.sum(tl.exp(block - higher), 0)
        peak = higher

        block += tl.load(barred + token, token < pieces, other=0).to(tl.float32)
        while tl.max(block, 0) > tl.min(best, 0):
            lane, weakest = tl.argmax(block, 0), places == tl.argmin(best, 0)
            best = tl.where(weakest, tl.max(block, 0), best)
            best_tokens = tl.where(weakest, first + lane, best_tokens)
            block = tl.where(lanes == lane, float("-inf"), block)
        first += token_block
    tl.store(scores + row * count + places, best - peak - tl.log(mass), places < count)
    tl.store(tokens + row * count + places, best_tokens.to(tl.int64), places < count)


def attend_to_ancestors(queries: Tensor, keys: Tensor, values: Tensor, ancestors: Tensor) -> Tensor:
    rows, heads, beam, head_width = queries.shape
    mixed = queries.new_empty((rows, beam, heads, head_width))
    ancestor_attention[(rows * heads * beam,)](
        queries, keys, values, ancestors, mixed,
        *queries.stride()[:3], *keys.stride()[:2], *ancestors.stride()[:2],
        heads, beam, ancestors.size(2), head_width**-0.5,
        head_width, triton.next_power_of_2(head_width), STEP_BLOCK,
    )  # fmt: skip
    return mixed.transpose(1, 2)


def best_tokens(logits: Tensor, barred: Tensor, count: int) -> tuple[Tensor, Tensor]:
    rows, pieces = logits.shape
    scores = logits.new_empty((rows, count), dtype=torch.float32)
    tokens = logits.new_empty((rows, count), dtype=torch.int64)
    softmax_top[(rows,)](
        logits, barred, scores, tokens, logits.stride(0), pieces,
        count, triton.next_power_of_2(count), TOKEN_BLOCK,
    )  # fmt: skip
    return scores, tokens


TRITON = Kernels(attend_to_ancestors, best_tokens)
