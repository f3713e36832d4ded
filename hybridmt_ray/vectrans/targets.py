"""Target vectors: each source vector S, moved until its cosine with T is the pair's score c.

Vectors are rows. The work is done in double precision.
"""

import numpy as np
from numpy.typing import NDArray

from hybridmt_ray.nmt.settings import TargetMethod

Array = NDArray[np.floating]

_TOLERANCE = 1e-5
_FARTHEST = 1e3  # Times |S|: where a coordinate stops whose cosine only rises toward a limit.


def lengths(vectors: Array) -> Array:
    return np.linalg.norm(vectors, axis=-1, keepdims=True)


def unit(vectors: Array) -> Array:
    return vectors / np.maximum(lengths(vectors), 1e-12)


def cosines(one: Array, other: Array) -> Array:
    return (unit(one) * unit(other)).sum(-1)


def by_rotation(source: Array, target: Array, score: Array) -> Array:
    """Turn S in the plane that it spans with T. An S that is parallel to T stays."""
    toward, cosine = unit(target), score[:, None]
    across = source - (source * toward).sum(-1, keepdims=True) * toward
    turned = lengths(source) * (cosine * toward + np.sqrt(1 - cosine**2) * unit(across))
    return np.where(lengths(across) > 1e-9 * lengths(source), turned, source)


def by_coordinate(source: Array, target: Array, score: Array) -> Array:
    """Change the one coordinate that gets there by the least, or else that comes closest."""
    target_length, cosine = lengths(target), score[:, None]
    # For each coordinate, what the others add to S·T and to |S|².
    product = (source * target).sum(-1, keepdims=True) - source * target
    square = np.maximum(lengths(source) ** 2 - source**2, 0)
    reach = cosine * target_length
    farthest = _FARTHEST * lengths(source) * np.ones_like(source)
    with np.errstate(divide="ignore", invalid="ignore"):
        gap = target**2 - reach**2
        spread = reach * np.sqrt(product**2 + square * gap)
        roots = [(-product * target + sign * spread) / gap for sign in (1, -1)]
        turning_point = square * target / product
        values = np.stack([*roots, turning_point, farthest, -farthest], 1)  # [N, 5, D]
        reached = (product[:, None] + values * target[:, None]) / (
            target_length[:, None] * np.sqrt(square[:, None] + values**2)
        )
    values = values.reshape(len(source), -1)
    # A root of the squared equation that gives -c misses by 2c, and so drops out here.
    miss = np.nan_to_num(np.abs(reached.reshape(values.shape) - cosine), nan=np.inf)
    change = np.where(miss < 1e-9, np.abs(values - np.tile(source, 5)), np.inf)
    chosen = np.where(np.isfinite(change).any(1), change.argmin(1), miss.argmin(1))
    moved, rows = source.copy(), np.arange(len(source))
    moved[rows, chosen % source.shape[1]] = values[rows, chosen]
    return moved


def target_vectors(
    method: TargetMethod, source: Array, target: Array, score: Array
) -> tuple[NDArray[np.float32], float]:
    """The moved vectors, and the share of them that have the requested cosine."""
    move = by_rotation if method == "rotation" else by_coordinate
    score = np.clip(score, -1, 1)
    moved = np.empty(source.shape, np.float32)
    for start in range(0, len(source), 256):
        part = slice(start, start + 256)
        moved[part] = move(*(array[part].astype(np.float64) for array in (source, target, score)))
    return moved, float((np.abs(cosines(moved, target) - score) < _TOLERANCE).mean())
