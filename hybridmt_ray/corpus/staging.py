"""The copy of the input from which workers read their shards.

Each input file is streamed once into a staged copy: a run of self-contained, compressed Arrow
streams, one per shard. So a shard of any format is one ranged read, every row has been checked
before translation starts, and workers need no access to the input itself.
"""

import base64
import hashlib
import re
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from hybridmt_ray import storage
from hybridmt_ray.corpus import schemas
from hybridmt_ray.corpus.limits import MAX_TEXT_CHARACTERS
from hybridmt_ray.corpus.registry import read_tables
from hybridmt_ray.corpus.request import Request, describe_columns
from hybridmt_ray.corpus.sources import Source
from hybridmt_ray.corpus.values import texts_of
from hybridmt_ray.errors import UserError

SHARD_CHARACTERS = 400_000
"""Of text to translate, so that a shard of claims takes no longer than one of sentences."""
STAGING_VERSION = 1


class Stager(NamedTuple):
    """Makes staged copies, each with an index that spares reading an unchanged file again."""

    folder: str
    request: Request
    reference_column: str | None
    shard_rows: int

    def path(self, source: Source, ending: str) -> str:
        return storage.join(self.folder, safe_name(source.name) + ending)

    def index_of(self, source: Source) -> dict[str, Any]:
        location = self.path(source, ".json")
        known = storage.read_json(location) if storage.exists(location) else {}
        return known if known.get("made_from") == self._origin(source) else self.stage(source)

    def stage(self, source: Source) -> dict[str, Any]:
        digest = source.digest()
        columns, tables = open_input(source, self.request, self.reference_column)
        texts = columns[: len(self.request.columns) or 1]
        schema, shards, rows, longest = None, [], 0, 0
        storage.remove(self.path(source, ".json"))
        with storage.atomic_path(self.path(source, ".arrows")) as draft, draft.open("wb") as sink:
            for table in tables:
                surveyed = schemas.survey(table)
                schema = surveyed if schema is None else schemas.unify([schema, surveyed])
                lengths = _text_lengths(table, texts, source, rows)
                for piece in _cut(table, lengths, self.shard_rows):
                    shards.append([rows, len(piece), sink.tell(), sink.write(_serialise(piece))])
                    rows += len(piece)
                longest = int(lengths.max(initial=longest))
        assert schema is not None
        index = {
            "made_from": self._origin(source),
            "digest": digest,
            "columns": columns,
            "schema": base64.b64encode(schema.serialize()).decode(),
            "longest_text": longest,
            "shards": shards,
        }
        storage.write_json(self.path(source, ".json"), index)
        return index

    def _origin(self, source: Source) -> str:
        return repr((STAGING_VERSION, storage.absolute(source.location), *source[2:], *self[1:]))


def open_input(
    source: Source, request: Request, reference_column: str | None
) -> tuple[tuple[str, ...], Iterator[pa.Table]]:
    """The file's names for the columns to translate and then the reference, and its tables."""
    tables = (_with_partitions(table, source) for table in read_tables(source, request))
    first = next(tables)
    columns = request.require_columns(first, source.location)
    if reference_column:
        reference = request.find_named(first.column_names, reference_column)
        if reference is None and not len(first):
            reference = reference_column
            first = first.append_column(reference, pa.nulls(0))
        if reference is None or reference in columns:
            raise UserError(
                f"{source.location} has no column {reference_column!r} besides the one to "
                f"translate. {describe_columns(first.column_names)} Check --reference-column."
            )
        columns += (reference,)
    return columns, chain([first], tables)


def _with_partitions(table: pa.Table, source: Source) -> pa.Table:
    """A partitioned data set keeps some columns in its folders' names, as in ``year=2024/``."""
    for name, value in re.findall(r"([^/=]+)=([^/]*)/", source.name):
        if name not in table.column_names:
            text = None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)
            table = table.append_column(name, pa.repeat(pa.scalar(text, pa.string()), len(table)))
    return table


def _text_lengths(
    table: pa.Table, columns: Sequence[str], source: Source, first_row: int
) -> NDArray[np.int64]:
    """The length of each text to translate, [columns, rows]."""
    lengths = np.zeros((len(columns), len(table)), np.int64)
    for own, name in zip(lengths, columns, strict=True):
        if name in table.column_names:
            column = table[name]
            texts = column if column.type == pa.string() else pa.array(texts_of(column), "string")
            own[:] = pc.utf8_length(texts).fill_null(0)
        if (longest := own.max(initial=0)) > MAX_TEXT_CHARACTERS:
            raise UserError(
                f"{source.location}, row {first_row + own.argmax() + 1}: the text has "
                f"{longest:,} characters and the limit is {MAX_TEXT_CHARACTERS:,}. Split the row."
            )
    return lengths


def _cut(table: pa.Table, lengths: NDArray[np.int64], max_rows: int) -> Iterator[pa.Table]:
    before = np.concatenate([[0], lengths.sum(axis=0).cumsum()])
    start = 0
    while start < len(table):
        full = int(np.searchsorted(before, before[start] + SHARD_CHARACTERS))
        end = min(start + max_rows, full, len(table))
        yield table.slice(start, end - start)
        start = end


def _serialise(table: pa.Table) -> pa.Buffer:
    sink = pa.BufferOutputStream()
    options = pa.ipc.IpcWriteOptions(compression="zstd", use_threads=False)
    with pa.ipc.new_stream(sink, table.schema, options=options) as writer:
        writer.write_table(table)
    return sink.getvalue()


def safe_name(name: str) -> str:
    readable = re.sub(r"[^\w.-]", "_", name).encode()[:160].decode(errors="ignore")
    return f"{readable}-{hashlib.sha256(name.encode()).hexdigest()[:8]}"
