"""Parquet."""

from collections.abc import Iterator
from typing import BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from hybridmt_ray import storage
from hybridmt_ray.corpus.limits import BATCH_ROWS
from hybridmt_ray.corpus.registry import Delivery, Format
from hybridmt_ray.corpus.request import Request
from hybridmt_ray.corpus.sources import READ_BYTES, Source
from hybridmt_ray.errors import UserError

BATCH_BYTES = 16_000_000
ROW_GROUP_BYTES = 16_000_000


def read(source: Source, request: Request) -> Iterator[pa.Table]:
    """Pages are streamed, so one giant row group takes no more memory than many small ones."""
    filesystem, path = storage.resolve(source.location)
    with filesystem.open_input_file(path) as stream:
        try:
            file = pq.ParquetFile(stream, buffer_size=READ_BYTES, pre_buffer=False)
            if len(set(file.schema_arrow.names)) < len(file.schema_arrow):
                raise UserError(f"{source.location} has two columns of one name. Rename one.")
            yield from _even_tables(file)
        except (pa.ArrowInvalid, OSError) as error:
            if isinstance(error, OSError) and storage.is_remote(source.location):
                raise  # The store may be down, and the file sound.
            raise UserError(
                f"{source.location} is not a whole, valid Parquet file. Export or copy it again."
            ) from None


def _even_tables(file: pq.ParquetFile) -> Iterator[pa.Table]:
    """With a dictionary column, pyarrow ends a batch at every row group, however small."""
    rows = _batch_rows(file.metadata)
    waiting = file.schema_arrow.empty_table()
    for batch in file.iter_batches(rows, use_threads=False):
        batch.validate(full=True)
        table = pa.table(list(map(_compact, batch.columns)), schema=waiting.schema)
        waiting = pa.concat_tables([waiting, table]) if len(waiting) else table
        if len(waiting) >= rows:
            yield waiting.slice(0, rows)
            waiting = waiting.slice(rows)
    if len(waiting) or not file.metadata.num_rows:
        yield waiting


def _compact(column: pa.Array) -> pa.Array:
    """A batch comes with its row group's whole dictionary, which may be most of the file."""
    if pa.types.is_dictionary(column.type) and len(column.dictionary) > BATCH_ROWS:
        return column.dictionary_decode().dictionary_encode().cast(column.type)
    return column


def _batch_rows(metadata: pq.FileMetaData) -> int:
    groups = range(metadata.num_row_groups)
    size = sum(metadata.row_group(group).total_byte_size for group in groups)
    return max(1, min(BATCH_ROWS, BATCH_BYTES * metadata.num_rows // max(size, 1)))


def write(delivery: Delivery, sink: BinaryIO) -> None:
    with pq.ParquetWriter(sink, delivery.layout.output_schema, compression="zstd") as writer:
        group: list[pa.Table] = []
        size = 0
        for part in delivery.parts:
            group.append(part)
            size += part.nbytes
            if size >= ROW_GROUP_BYTES:
                writer.write_table(pa.concat_tables(group))
                group, size = [], 0
        if group:
            writer.write_table(pa.concat_tables(group))


FORMATS = [Format("Parquet", ("parquet", "pq"), read, write)]
