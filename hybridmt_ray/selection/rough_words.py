"""Words of any language, found by script alone: far cheaper than a segmenter, and good enough."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from hybridmt_ray.compiled import compiled
from hybridmt_ray.scoring.overlap import Sequences, code_points, extend_hash

_SPACE, _SINGLE, _LETTER, _KATAKANA, _IDEOGRAPH = range(5)


def rough_words(texts: Sequence[str]) -> Sequences:
    """Hashes of runs of letters and digits or of katakana, pairs of ideographs, and the rest."""
    return Sequences(*_split(code_points(texts)))


@compiled
def _kind(symbol: np.uint32) -> int:
    if symbol <= 0x20:
        return _SPACE
    if symbol < 0xC0:
        return _LETTER if 0x61 <= symbol | 0x20 <= 0x7A or 0x30 <= symbol <= 0x39 else _SINGLE
    if 0x30A1 <= symbol <= 0x30FC:
        return _KATAKANA
    if 0x3400 <= symbol <= 0x9FFF:
        return _IDEOGRAPH
    is_unspaced = 0x0E00 <= symbol <= 0x109F or 0x1780 <= symbol <= 0x17FF
    return _SINGLE if is_unspaced or 0x2000 <= symbol < 0x3400 or symbol >= 0xF900 else _LETTER


@compiled
def _split(texts: Sequences) -> tuple[NDArray[np.uint32], NDArray[np.int64]]:
    words, starts = np.empty_like(texts.symbols), np.zeros_like(texts.starts)
    count = 0
    for text in range(len(starts) - 1):
        previous, code = _SPACE, np.uint64(0)
        for symbol in texts.symbols[texts.starts[text] : texts.starts[text + 1]]:
            kind = _kind(symbol)
            continues = kind == previous and kind >= _LETTER
            if kind != _SPACE:
                code = extend_hash(code if continues else np.uint64(0), symbol)
                count += not continues
                words[count - 1] = np.uint32(code & np.uint64(0xFFFFFFFF))
            previous = _SPACE if continues and kind == _IDEOGRAPH else kind
        starts[text + 1] = count
    return words[:count], starts
