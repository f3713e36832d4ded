"""Finding the files that a path, folder, glob or prefix stands for, and opening them."""

import gzip
import hashlib
import io
import re
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from fnmatch import fnmatchcase
from pathlib import PurePosixPath
from typing import BinaryIO, NamedTuple, cast

from hybridmt_ray import storage
from hybridmt_ray.errors import UserError

READ_BYTES = 1 << 20
_WILDCARD = re.compile(r"[*?\[]")


class Source(NamedTuple):
    """One file to read. ``name`` is relative to the folder or glob that it was found through."""

    location: str
    name: str
    size: int
    modified_ns: int

    @contextmanager
    def open(self, *, decompress: bool = True) -> Iterator[BinaryIO]:
        """The file's bytes, seekable, and unpacked if its name ends in ``.gz``."""
        filesystem, path = storage.resolve(self.location)
        try:
            with io.BufferedReader(filesystem.open_input_file(path), READ_BYTES) as stream:
                unpack = decompress and is_compressed(self.name)
                yield cast(BinaryIO, gzip.GzipFile(fileobj=stream) if unpack else stream)
        except (gzip.BadGzipFile, EOFError, zlib.error):
            raise UserError(
                f"{self.location} is cut short, or is not gzip data. Copy or compress it again."
            ) from None

    def digest(self) -> str:
        content = hashlib.sha256()
        with self.open(decompress=False) as stream:
            while chunk := stream.read(READ_BYTES):
                content.update(chunk)
        return content.hexdigest()


def is_compressed(name: str) -> bool:
    return name.lower().endswith(".gz")


def extension(name: str) -> str:
    """In lower case, without the dot, and looking through ``.gz``."""
    return PurePosixPath(name.lower().removesuffix(".gz")).suffix[1:]


def find_file(location: str) -> Source | None:
    if storage.is_remote(location) and "?" in location:
        return None
    found = storage.describe(location)
    if not found.is_file:
        return None
    return Source(location, found.base_name, found.size, found.mtime_ns or 0)


def find_side(prefix: str, lang: str) -> Source | None:
    """One language's file of a line-aligned corpus."""
    endings = (f".{lang}", f".{lang}.gz", f".{lang}.txt", f".{lang}.txt.gz")
    return next(filter(None, (find_file(prefix + ending) for ending in endings)), None)


def is_glob(path: str) -> bool:
    """Whether a path is a pattern, as opposed to a real name with brackets in it."""
    if storage.is_remote(path) and "?" in path:
        return True
    return bool(_WILDCARD.search(path)) and not storage.exists(path)


def find_files(path: str) -> list[Source]:
    """A file itself, all that a folder holds, or what a glob matches; sorted by name."""
    if file := find_file(path):
        return [file]
    parts = storage.absolute(path).split("/")
    fixed = len(parts)
    while is_glob("/".join(parts[:fixed])):
        fixed -= 1
    folder, pattern = "/".join(parts[:fixed]) or "/", parts[fixed:] or ["**"]
    shown = path if fixed == len(parts) else folder
    return [
        Source(storage.join(shown, file.name), *file)
        for file in storage.list_files(folder, recursive=len(pattern) > 1 or pattern == ["**"])
        if _matches(file.name.split("/"), pattern)
    ]


def _matches(parts: Sequence[str], pattern: Sequence[str]) -> bool:
    """As in a shell with ``**``. No wildcard matches hidden, marker or Office lock files."""
    if not parts or not pattern:
        return not parts and all(step == "**" for step in pattern)
    visible = not parts[0].startswith((".", "_", "~$")) or parts[0][0] == pattern[0][0]
    if pattern[0] == "**":
        return _matches(parts, pattern[1:]) or (visible and _matches(parts[1:], pattern))
    return visible and fnmatchcase(parts[0], pattern[0]) and _matches(parts[1:], pattern[1:])


def digest(path: str, *langs: str) -> str:
    """One hash of the content of a file, folder, glob or prefix."""
    sides = [side for lang in langs if (side := find_side(path, lang))]
    files = sides + find_files(path)
    if not files:
        raise not_found(path)
    return hashlib.sha256(" ".join(file.digest() for file in files).encode()).hexdigest()


def not_found(path: str) -> UserError:
    if is_glob(path):
        return UserError(f"No file matches {path}. Check the pattern.")
    if storage.is_folder(path):
        return UserError(f"The folder {path} holds no file of a supported format. Check the path.")
    return UserError(f"{path} does not exist. Check the path.")
