"""The file formats. A module in ``formats`` joins by listing its own in ``FORMATS``."""

import importlib
import logging
import pkgutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import BinaryIO, NamedTuple

import pyarrow as pa

from hybridmt_ray import storage
from hybridmt_ray.corpus import formats
from hybridmt_ray.corpus.languages import closeness
from hybridmt_ray.corpus.layout import Delivered, Layout
from hybridmt_ray.corpus.request import Request
from hybridmt_ray.corpus.sources import Source, extension, find_files, not_found
from hybridmt_ray.errors import UserError

logger = logging.getLogger(__name__)

# These would otherwise be taken for plain text, and translated markup and all.
_UNSUPPORTED = (
    "7z arrow avro bz2 doc docx feather htm html md numbers ods odt orc pdf po pptx rtf sdltb "
    "sdltm srt tar tgz xls xlsb xml xz yaml yml zip zst"
)


class Delivery(NamedTuple):
    """A finished run, as a writer sees it."""

    layout: Layout
    parts: Iterator[pa.Table]
    sources: list[Source]
    output: str

    def rows(self) -> Iterator[Delivered]:
        for part in self.parts:
            yield from self.layout.delivered(part)


@dataclass(frozen=True)
class Format:
    """How one kind of file is read and written."""

    name: str
    extensions: tuple[str, ...]
    read: Callable[[Source, Request], Iterator[pa.Table]]
    """Yields at least one table, each of at most ``BATCH_ROWS`` rows. Their schemas may differ."""
    write: Callable[[Delivery, BinaryIO], None] | None = None
    rewrite: Callable[[Delivery, BinaryIO], None] | None = None
    """Replaces ``write`` when the input has this format too: fills in a copy of the document."""
    is_table: bool = True
    """False if it holds a single text per row."""
    max_rows: int | None = None
    max_cell_characters: int | None = None


@cache
def _by_extension() -> dict[str, Format]:
    modules = (
        importlib.import_module(f"{formats.__name__}.{module.name}")
        for module in pkgutil.iter_modules(formats.__path__)
    )
    return {
        ending: kind for module in modules for kind in module.FORMATS for ending in kind.extensions
    }


def plain_text() -> Format:
    return _by_extension()["txt"]


def _supported(*, writable: bool = False) -> str:
    kinds = dict.fromkeys(kind for kind in _by_extension().values() if kind.write or not writable)
    return ", ".join(f".{kind.extensions[0]}" for kind in kinds)


def input_format(source: Source) -> Format:
    """By extension. One that is not known, as in ``test.vi``, means plain text."""
    ending = extension(source.name)
    if ending in _UNSUPPORTED.split():
        raise UserError(
            f"{source.location}: .{ending} files cannot be read. Save it as one of {_supported()}."
        )
    return _by_extension().get(ending, plain_text())


def output_format(output: str, *langs: str) -> Format:
    """By extension. A language, as in ``test.ja``, means plain text."""
    ending = extension(output)
    if not ending or any(closeness(ending, lang) for lang in langs):
        return plain_text()
    kind = _by_extension().get(ending)
    if kind is None or kind.write is None:
        raise UserError(
            f"{output}: .{ending} files cannot be written. End the name in one of "
            f"{_supported(writable=True)}, or in / for a folder of Parquet parts."
        )
    return kind


def find_sources(path: str, *langs: str, exclude: tuple[str, ...] = ()) -> list[Source]:
    """The files to read. Of a folder, those with a format or one of ``langs`` as extension."""
    excluded = tuple(storage.absolute(location) + "/" for location in exclude)
    sources = [
        source
        for source in find_files(path)
        if not (storage.absolute(source.location) + "/").startswith(excluded)
    ]
    if sources and sources[0].location != path and storage.is_folder(path.split("?")[0]):
        readable = [source for source in sources if _is_data(source, langs)]
        if skipped := sorted({extension(source.name) for source in set(sources) - set(readable)}):
            logger.warning("In %s, files ending in .%s are not read.", path, ", .".join(skipped))
        sources = readable
    if not sources:
        raise not_found(path)
    return sources


def _is_data(source: Source, langs: tuple[str, ...]) -> bool:
    ending = extension(source.name)
    if ending == "json":
        return False  # In a folder it is metadata more often than JSON Lines.
    return ending in _by_extension() or any(closeness(ending, lang) for lang in langs)


def read_tables(source: Source, request: Request) -> Iterator[pa.Table]:
    try:
        yield from input_format(source).read(source, request)
    except PermissionError:
        raise UserError(f"{source.location} may not be read. Check its permissions.") from None
