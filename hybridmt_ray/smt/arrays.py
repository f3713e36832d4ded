"""Sentences as flat arrays, and named tuples of arrays as files."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple, TypeVar, get_type_hints

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Run = Callable[[Callable[[Any], Any], list[Any]], Iterator[Any]]
"""Like ``map``. The calls may run on other machines, so they share nothing but their arguments."""

Arrays = TypeVar("Arrays", bound=tuple[Any, ...])

# Every vocabulary starts with these.
UNKNOWN, NAME, BEGIN, END, NUMBER, CODE = range(6)
RESERVED = 6


class Sentences(NamedTuple):
    """Sentence ``i`` is ``words[offsets[i]:offsets[i + 1]]``."""

    words: Array
    offsets: Array


def offsets_of(lengths: Array | Sequence[int]) -> Array:
    """Where each of some consecutive runs starts, and where the last ends."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def pack(sentences: Sequence[Sequence[int]]) -> Sentences:
    """Flatten lists of word ids."""
    offsets = offsets_of([len(sentence) for sentence in sentences])
    return Sentences(np.fromiter(chain.from_iterable(sentences), np.int32, offsets[-1]), offsets)


def run_positions(starts: Array, lengths: Array) -> Array:
    """All the positions in the runs that have these starts and lengths."""
    offsets = offsets_of(lengths)
    return np.repeat(starts - offsets[:-1], lengths) + np.arange(offsets[-1])


def sentence_numbers(offsets: Array) -> Array:
    """For each token, the number of its sentence."""
    return np.repeat(np.arange(len(offsets) - 1, dtype=np.int32), np.diff(offsets))


def positions_within(offsets: Array) -> Array:
    """For each token, its position in its sentence."""
    return np.arange(offsets[-1]) - np.repeat(offsets[:-1], np.diff(offsets))


def bordered_text(sentences: Sentences, tokens: Array) -> Array:
    """All sentences in a row, each between <begin> and <end>, with word ``w`` as ``tokens[w]``."""
    borders = np.repeat(sentences.offsets, 2)[1:-1]
    marks = np.tile(tokens[[BEGIN, END]], len(sentences.offsets) - 1)
    return np.insert(tokens[sentences.words], borders, marks)


def select(sentences: Sentences, chosen: Array) -> Sentences:
    """The sentences with these numbers."""
    lengths = np.diff(sentences.offsets)[chosen]
    words = sentences.words[run_positions(sentences.offsets[chosen], lengths)]
    return Sentences(words, offsets_of(lengths))


def cut(sentences: Sentences, first: int, last: int) -> Sentences:
    """The sentences from ``first`` up to but without ``last``."""
    offsets = sentences.offsets[first : last + 1]
    return Sentences(sentences.words[offsets[0] : offsets[-1]], offsets - offsets[0])


def plan_shards(sentences: Sentences, words: int) -> list[tuple[int, int]]:
    """Even ranges of sentences with at most about this many words each."""
    total = int(sentences.offsets[-1])
    marks = np.linspace(0, total, total // words + 2)[1:-1]
    borders = sorted({0, *np.searchsorted(sentences.offsets, marks).tolist()})
    ends = [*borders[1:], len(sentences.offsets) - 1]
    return [(first, last) for first, last in zip(borders, ends, strict=True) if first < last]


def frozen(arrays: Arrays) -> Arrays:
    """Read-only views. Numba would compile a kernel again for each mix of writable and not."""

    def freeze(value: Any) -> Any:
        if isinstance(value, tuple):
            return frozen(value)
        if isinstance(value, np.ndarray):
            value = np.asarray(value).view()
            value.flags.writeable = False
        return value

    return type(arrays)(*map(freeze, arrays))


def save_arrays(folder: Path, name: str, arrays: Any) -> None:
    """Write a named tuple as one ``name.field.npy`` for each array in it."""
    if isinstance(arrays, tuple):
        for field, value in arrays._asdict().items():  # type: ignore[attr-defined]
            save_arrays(folder, f"{name}.{field}", value)
    else:
        np.save(folder / f"{name}.npy", arrays, allow_pickle=False)


def load_arrays(folder: Path, name: str, kind: Any) -> Any:
    """Map the files of ``save_arrays`` into memory, which all processes on a machine then share."""
    if not hasattr(kind, "_fields"):
        return np.asarray(np.load(folder / f"{name}.npy", mmap_mode="r", allow_pickle=False))
    fields = get_type_hints(kind).items()
    return kind(
        *(load_arrays(folder, f"{name}.{field}".lstrip("."), inner) for field, inner in fields)
    )


class ArrayWriter:
    """Writes a ``.npy`` file piece by piece, for arrays too large to hold twice."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.rows = 0
        path.write_bytes(b"")

    def append(self, piece: Array) -> None:
        """Add rows. NumPy pads the header so that the row count can grow in place."""
        self.rows += len(piece)
        header = np.lib.format.header_data_from_array_1_0(np.ascontiguousarray(piece))
        header["shape"] = (self.rows, *piece.shape[1:])
        with self.path.open("r+b") as file:
            np.lib.format.write_array_header_1_0(file, header)
            file.seek(0, 2)
            piece.tofile(file)
