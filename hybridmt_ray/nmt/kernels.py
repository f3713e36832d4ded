"""The two operations that a search spends its time in, as plain torch.

They are the default on a GPU, and the reference for their twins in Triton and in Numba.
"""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from hybridmt_ray.nmt.transformer import attend, bias_from


def attend_to_ancestors(queries: Tensor, keys: Tensor, values: Tensor, ancestors: Tensor) -> Tensor:
    """Self-attention of K beams over a cache that is never reordered.

    ``queries`` is [B, H, K, D / H]. ``keys`` and ``values`` are [B, H, room, D / H], and hold what
    the beam in slot k wrote at step t at t * K + k. ``ancestors`` is [B, K, steps]: the slot that
    each beam's forebear had at each step so far.
    """
    slots = torch.arange(queries.size(2), device=queries.device)
    visible = (ancestors.unsqueeze(-1) == slots).flatten(2)  # [B, K, steps * K]
    keys, values = (cache[:, :, : visible.size(2)] for cache in (keys, values))
    return attend(queries, keys, values, bias_from(visible, queries.dtype))


def best_tokens(logits: Tensor, barred: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """The ``count`` best (log-probabilities, tokens) of each row of ``logits``, in any order.

    ``barred`` is [V]: minus infinity for tokens that may not be chosen, else zero. They still
    count in the softmax, so that search scores equal forced scores.
    """
    scores, tokens = logits.log_softmax(-1).add_(barred).topk(count)
    return scores.float(), tokens


class Kernels(NamedTuple):
    attend_to_ancestors: Callable[[Tensor, Tensor, Tensor, Tensor], Tensor]
    best_tokens: Callable[[Tensor, Tensor, int], tuple[Tensor, Tensor]]


REFERENCE = Kernels(attend_to_ancestors, best_tokens)
