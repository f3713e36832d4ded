"""Clipped n-gram matches between sequences: the count behind BLEU, chrF and agreement."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hybridmt_ray.compiled import compiled

_MIXER = np.uint64(0x9E3779B97F4A7C15)


class Sequences(NamedTuple):
    """Sequence ``i`` is ``symbols[starts[i]:starts[i + 1]]``."""

    symbols: NDArray[np.uint32]
    starts: NDArray[np.int64]

    def ngram_totals(self, order: int) -> NDArray[np.int64]:
        """How many n-grams each sequence has: [sequences, order]."""
        return np.maximum(np.diff(self.starts)[:, None] - np.arange(order), 0)


def offsets(lengths: Iterable[int]) -> NDArray[np.int64]:
    """Where each of several runs starts when they are laid end to end, and where the last ends."""
    return np.cumsum([0, *lengths], dtype=np.int64)


def code_points(texts: Sequence[str]) -> Sequences:
    """Each text as an array that compiled code can read."""
    symbols = np.frombuffer(bytearray("".join(texts), "utf-32-le", "surrogatepass"), np.uint32)
    return Sequences(symbols, offsets(map(len, texts)))


def characters(texts: Iterable[str]) -> Sequences:
    """Each text's characters, without white space."""
    return code_points(["".join(text.split()) for text in texts])


def words(sentences: Sequence[Sequence[str]]) -> Sequences:
    """Each sentence's words, numbered alike throughout the call."""
    ids: dict[str, int] = {}
    symbols = [ids.setdefault(word, len(ids)) for sentence in sentences for word in sentence]
    return Sequences(np.array(symbols, np.uint32), offsets(map(len, sentences)))


def pair_matches(interleaved: Sequences, order: int) -> NDArray[np.int64]:
    """Matches between sequences 0 and 1, 2 and 3, and so on: [pairs, order]."""
    count = len(interleaved.starts) - 1
    is_second = (np.arange(count) % 2).astype(np.float64)[:, None]
    matches = group_matches(interleaved, np.arange(0, count + 1, 2), is_second, order)
    return matches[::2, 0].astype(np.int64)


@compiled
def extend_hash(code: np.uint64, symbol: np.uint32) -> np.uint64:
    """The hash of an n-gram, from that of all but its last symbol. Never zero."""
    code = (code + np.uint64(symbol) + np.uint64(1)) * _MIXER
    return (code ^ (code >> np.uint64(29))) | np.uint64(1 << 63)


@compiled
def group_matches(
    sequences: Sequences, groups: NDArray[np.int64], weights: NDArray[np.float64], order: int
) -> NDArray[np.float64]:
    """Match each sequence against weighted blends of the sequences in its group.

    Group ``g`` is sequences ``groups[g]`` up to ``groups[g + 1]``, and column ``b`` of ``weights``
    says how much of each sequence's n-gram counts goes into blend ``b``. The result is
    [sequences, blends, order]. Blending first keeps the cost linear in a group's size.
    """
    symbols, starts = sequences
    blends = weights.shape[1]
    matches = np.zeros((len(starts) - 1, blends, order))
    for group in range(len(groups) - 1):
        first, last = groups[group], groups[group + 1]
        base, size = starts[first], starts[last] - starts[first]
        codes = np.zeros(size, np.uint64)
        ids = np.empty(size, np.int64)
        for extra in range(order):
            distinct = _number_ngrams(symbols, starts[first : last + 1], extra, codes, ids)
            blended = np.zeros((distinct, blends))
            for member in range(first, last):
                for position in range(starts[member] - base, starts[member + 1] - base - extra):
                    for blend in range(blends):
                        blended[ids[position], blend] += weights[member, blend]
            used = np.zeros(distinct)
            for member in range(first, last):
                positions = range(starts[member] - base, starts[member + 1] - base - extra)
                for position in positions:
                    ngram = ids[position]
                    for blend in range(blends):
                        left = blended[ngram, blend] - used[ngram]
                        matches[member, blend, extra] += min(1.0, max(0.0, left))
                    used[ngram] += 1
                for position in positions:
                    used[ids[position]] = 0
    return matches


@compiled
def _number_ngrams(
    symbols: NDArray[np.uint32],
    starts: NDArray[np.int64],
    extra: int,
    codes: NDArray[np.uint64],
    ids: NDArray[np.int64],
) -> int:
    """Grow the n-gram hash at each position by one symbol, and give equal n-grams equal ids."""
    slots = 16
    while slots < 2 * len(codes):
        slots *= 2
    keys = np.zeros(slots, np.uint64)
    slot_ids = np.empty(slots, np.int64)
    distinct = 0
    for member in range(len(starts) - 1):
        for at in range(starts[member], starts[member + 1] - extra):
            position = at - starts[0]
            code = extend_hash(codes[position], symbols[at + extra])
            codes[position] = code
            slot = np.int64(code & np.uint64(slots - 1))
            while keys[slot] != 0 and keys[slot] != code:
                slot = (slot + 1) & (slots - 1)
            if keys[slot] == 0:
                keys[slot], slot_ids[slot] = code, distinct
                distinct += 1
            ids[position] = slot_ids[slot]
    return distinct
