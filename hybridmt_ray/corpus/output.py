"""From the Parquet parts that workers write to the one file that the user asked for."""

import gzip
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING, BinaryIO, cast

import pyarrow as pa
import pyarrow.parquet as pq

from hybridmt_ray import storage
from hybridmt_ray.corpus.registry import Delivery, input_format, output_format
from hybridmt_ray.corpus.request import Request
from hybridmt_ray.corpus.schemas import conform
from hybridmt_ray.corpus.sources import Source, extension, is_compressed
from hybridmt_ray.errors import UserError

if TYPE_CHECKING:
    from hybridmt_ray.corpus.shards import Plan


def is_folder(output: str) -> bool:
    """Whether OUTPUT names a folder of Parquet parts, as opposed to a single file."""
    output = str(output)
    return output.endswith("/") or not (extension(output) or is_compressed(output))


def check_output(output: str, sources: Sequence[Source], request: Request) -> bool:
    """Refuse an output that cannot be made. Returns whether it is a copy of the input document."""
    kinds = [input_format(source) for source in sources]
    if is_folder(output):
        return False
    kind = output_format(output, request.source_lang, request.target_lang)
    if storage.is_folder(output):
        raise UserError(f"{output} is a folder. Choose another name, or end it in / to fill it.")
    if len(request.columns) > 1 and not kind.is_table:
        raise UserError(
            f"{output}: {kind.name} holds one text per row, but {len(request.columns)} columns "
            "are to be translated. Write a table such as .parquet, .csv or .xlsx."
        )
    rewrite = kind.rewrite is not None and kind in kinds
    if rewrite and len(sources) > 1:
        raise UserError(
            f"{output}: {len(sources)} files cannot keep their structure in one {kind.name} "
            "document. Translate them one at a time, or write a table."
        )
    return rewrite


def check_fits(output: str, request: Request, rows: int, longest_text: int) -> None:
    """Refuse an input that is too large for the output's format."""
    if is_folder(output):
        return
    kind = output_format(output, request.source_lang, request.target_lang)
    for what, size, limit in (
        ("rows", rows, kind.max_rows),
        ("characters in a cell", longest_text, kind.max_cell_characters),
    ):
        if limit is not None and size > limit:
            raise UserError(
                f"{output}: {kind.name} holds at most {limit:,} {what}, and the input has "
                f"{size:,}. Write .parquet or .csv instead."
            )


def read_part(location: str) -> pa.Table:
    return pq.ParquetFile(pa.py_buffer(storage.read_bytes(location))).read(use_threads=False)


def write_output(plan: "Plan", parts: Iterable[str], output: str) -> None:
    """Stream the parts, in order, into a single file that appears only when it is whole."""
    output, layout = str(output), plan.layout
    kind = output_format(output, layout.source_lang, layout.target_lang)
    write = kind.rewrite if plan.stager.request.rewrite else kind.write
    assert write is not None
    schema = layout.output_schema
    tables = (conform(read_part(part), schema) for part in parts)
    with storage.atomic_path(output) as draft, ExitStack() as stack:
        sink: BinaryIO = stack.enter_context(draft.open("wb"))
        if is_compressed(output):
            packer = gzip.GzipFile("", "wb", compresslevel=6, fileobj=sink, mtime=0)
            sink = cast(BinaryIO, stack.enter_context(packer))
        write(Delivery(layout, tables, plan.sources, output), sink)
        if write is kind.rewrite and plan.files[0].source.digest() != plan.files[0].digest:
            raise UserError(
                f"{plan.files[0].location} changed while it was being translated. "
                "Run the command again with --on-change redo."
            )
