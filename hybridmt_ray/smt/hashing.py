"""Hashing word sequences to 64 bits, and finding such keys in a sorted array."""

from typing import Any, NamedTuple

import numpy as np

from hybridmt_ray.compiled import inline
from hybridmt_ray.smt.arrays import Array, offsets_of

# Stored tables depend on these two.
SEED = np.uint64(0x243F6A8885A308D3)
MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_HALF = np.uint64(32)


@inline
def extend(key: Any, value: int) -> Any:
    """The key of a sequence with one more value."""
    mixed = (key ^ np.uint64(value)) * MULTIPLIER
    return mixed ^ (mixed >> _HALF)


extend_all = extend.py_func
"""``extend`` over arrays."""


@inline
def bucket(key: Any, count: int) -> Any:
    """One of ``count`` buckets. Larger keys get later buckets."""
    return np.int64(((key >> _HALF) * np.uint64(count)) >> _HALF)


class KeyIndex(NamedTuple):
    """Sorted keys, and where each bucket of them starts. A lookup costs two cache misses."""

    keys: Array
    directory: Array


def index_keys(keys: Array) -> KeyIndex:
    """Index keys that are already sorted."""
    count = len(keys) // 4 + 1
    sizes = np.bincount(bucket.py_func(keys, count), minlength=count)
    return KeyIndex(keys, offsets_of(sizes).astype(np.uint32))


@inline
def find(index: KeyIndex, key: Any) -> int:
    """The position of a key, or -1."""
    home = bucket(key, len(index.directory) - 1)
    for position in range(np.int64(index.directory[home]), np.int64(index.directory[home + 1])):
        if index.keys[position] == key:
            return position
    return -1


@inline
def span_key(words: Array, origins: Array, start: int, stop: int, positions: Array) -> Any:
    """The key of a span of a preordered sentence. It leaves the span's positions in ``positions``.

    The words are taken in their original order, so a phrase matches however it was permuted.
    """
    for count in range(stop - start):
        place = count
        while place and positions[place - 1] > origins[start + count]:
            positions[place] = positions[place - 1]
            place -= 1
        positions[place] = origins[start + count]
    key = SEED
    for place in range(stop - start):
        key = extend(key, words[positions[place]])
    return key
