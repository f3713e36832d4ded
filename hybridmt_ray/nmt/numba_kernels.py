"""Numba twins of the operations in ``kernels``, which documents their arguments.

Numba has no bfloat16, so such tensors come in as their bits: the upper half of a float32's.
"""

import math
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from hybridmt_ray.compiled import compiled, inline, vectorised
from hybridmt_ray.nmt.kernels import Kernels

Array = NDArray[Any]

_BLOCK = 128
"""Tokens that are passed over together if none of them is among the best so far."""
_ONE = np.float32(1)
_SERIES = tuple(np.float32(math.log(2) ** n / math.factorial(n)) for n in range(6, 0, -1))


@inline
def _real(value: Any) -> Any:
    """An element of either kind of tensor, as a float32."""
    if isinstance(value, np.uint16):
        return np.uint32(value << 16).view(np.float32)
    return value


@inline
def _exp(value: Any) -> Any:
    """For values up to 0, good to seven digits. The C library's would not be vectorised."""
    power = max(value, np.float32(-80)) * np.float32(1 / math.log(2))
    whole = np.rint(power)
    series = np.float32(0)
    for coefficient in _SERIES:
        series = (series + coefficient) * (power - whole)
    return (series + _ONE) * np.int32((np.int32(whole) + 127) << 23).view(np.float32)


@inline
def _ordered(value: Any) -> Any:
    """An integer that compares as the float does. Only a maximum of integers is vectorised."""
    bits = np.float32(value).view(np.int32)
    return np.int32(bits ^ ((bits >> 31) & 0x7FFFFFFF))


@inline
def _peak(values: Array) -> Any:
    highest = _ordered(-np.inf)
    for at in range(len(values)):
        highest = max(highest, _ordered(_real(values[at])))
    return np.int32(highest ^ ((highest >> 31) & 0x7FFFFFFF)).view(np.float32)


@vectorised
def _mass(values: Array, peak: Any) -> Any:
    total = np.float32(0)
    for at in range(len(values)):
        total += _exp(_real(values[at]) - peak)
    return total


@vectorised
def _dot(query: Array, key: Array) -> Any:
    total = np.float32(0)
    for lane in range(len(query)):
        total += _real(query[lane]) * _real(key[lane])
    return total


@inline
def _add_scaled(total: Array, value: Array, weight: Any) -> None:
    for lane in range(len(total)):
        total[lane] += weight * _real(value[lane])


@compiled
def _attend(queries: Array, keys: Array, values: Array, ancestors: Array) -> Array:
    rows, beam, heads, width = queries.shape
    steps, scale = ancestors.shape[2], np.float32(width**-0.5)
    mixed = np.zeros(queries.shape, np.float32)
    weights = np.empty(steps, np.float32)
    for row in range(rows):
        for head in range(heads):
            for slot in range(beam):
                _mix(
                    queries[row, slot, head], keys[row, head], values[row, head],
                    ancestors[row, slot], beam, scale, weights, mixed[row, slot, head],
                )  # fmt: skip
    return mixed


@inline
def _mix(
    query: Array, keys: Array, values: Array,
    path: Array, beam: int, scale: Any, weights: Array, mixed: Array,
) -> None:  # fmt: skip
    for step in range(len(path)):
        weights[step] = scale * _dot(query, keys[step * beam + path[step]])
    peak = _peak(weights)
    for step in range(len(path)):
        weights[step] = _exp(weights[step] - peak)
    share = _ONE / weights.sum()
    for step in range(len(path)):
        _add_scaled(mixed, values[step * beam + path[step]], weights[step] * share)


@inline
def _choose(logits: Array, barred: Array, scores: Array, tokens: Array) -> None:
    """Fill in one row's best, best first."""
    peak = np.float32(-np.inf)
    for first in range(0, len(logits), _BLOCK):
        highest = _peak(logits[first : first + _BLOCK])
        peak = max(peak, highest)
        if highest <= scores[-1]:
            continue
        for token in range(first, min(first + _BLOCK, len(logits))):
            logit = _real(logits[token])
            if logit > scores[-1] and _real(barred[token]) == 0:
                place = len(scores) - 1
                while place and scores[place - 1] < logit:
                    scores[place], tokens[place] = scores[place - 1], tokens[place - 1]
                    place -= 1
                scores[place], tokens[place] = logit, token
    normaliser = peak + np.log(_mass(logits, peak))
    for place in range(len(scores)):
        scores[place] -= normaliser


@compiled
def _best(logits: Array, barred: Array, count: int) -> tuple[Array, Array]:
    scores = np.full((len(logits), count), -np.inf, np.float32)
    tokens = np.zeros((len(logits), count), np.int64)
    for row in range(len(logits)):
        _choose(logits[row], barred, scores[row], tokens[row])
    return scores, tokens


def _array(tensor: Tensor) -> Array:
    tensor = tensor.detach().contiguous()
    return (tensor.view(torch.uint16) if tensor.dtype == torch.bfloat16 else tensor).numpy()


def attend_to_ancestors(queries: Tensor, keys: Tensor, values: Tensor, ancestors: Tensor) -> Tensor:
    mixed = _attend(*map(_array, (queries.transpose(1, 2), keys, values, ancestors)))
    return torch.from_numpy(mixed).to(queries.dtype).transpose(1, 2)


def best_tokens(logits: Tensor, barred: Tensor, count: int) -> tuple[Tensor, Tensor]:
    scores, tokens = _best(_array(logits), _array(barred), count)
    return torch.from_numpy(scores), torch.from_numpy(tokens)


NUMBA = Kernels(attend_to_ancestors, best_tokens)
