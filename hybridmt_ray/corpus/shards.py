"""Cutting the input into shards that any worker can read.

Each input file is streamed once into a staged copy: a run of self-contained, compressed Arrow
streams, one per shard. So a shard of any format is one ranged read, every row has been checked
before translation starts, and workers need no access to the input itself.
"""

import base64
import hashlib
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, NamedTuple
from urllib.parse import unquote

import pyarrow as pa

from hybridmt_ray import storage
from hybridmt_ray.corpus import schemas
from hybridmt_ray.corpus.layout import Layout
from hybridmt_ray.corpus.limits import BATCH_ROWS, MAX_TEXT_CHARACTERS
from hybridmt_ray.corpus.output import check_fits, check_output
from hybridmt_ray.corpus.registry import find_sources, read_tables
from hybridmt_ray.corpus.request import Request, describe_columns
from hybridmt_ray.corpus.sources import Source
from hybridmt_ray.corpus.values import texts_of
from hybridmt_ray.errors import UserError

SHARD_CHARACTERS = 400_000
"""Of text to translate, so that a shard of claims takes no longer than one of sentences."""
STAGING_VERSION = 1


@dataclass(frozen=True)
class Shard:
    """Some consecutive rows of one input file. Other files have no effect on it."""

    file: str
    index: int
    first_row: int
    rows: int
    staged: str
    offset: int
    length: int
    columns: tuple[str, ...]
    """This file's own names for the layout's columns and reference column."""

    @property
    def name(self) -> str:
        return f"{_safe_name(self.file)}-{self.index:06d}"


class PlannedFile(NamedTuple):
    source: Source
    digest: str
    shards: tuple[Shard, ...]

    @property
    def location(self) -> str:
        return self.source.location

    @property
    def name(self) -> str:
        return self.source.name

    @property
    def rows(self) -> int:
        return sum(shard.rows for shard in self.shards)


class Stager(NamedTuple):
    """Makes staged copies, each with an index that spares reading an unchanged file again."""

    folder: str
    request: Request
    reference_column: str | None
    shard_rows: int

    def path(self, source: Source, ending: str) -> str:
        return storage.join(self.folder, _safe_name(source.name) + ending)

    def index(self, source: Source) -> dict[str, Any]:
        location = self.path(source, ".json")
        known = storage.read_json(location) if storage.exists(location) else {}
        return known if known.get("made_from") == self._origin(source) else self.stage(source)

    def stage(self, source: Source) -> dict[str, Any]:
        digest = source.digest()
        columns, tables = _open(source, self.request, self.reference_column)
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
                longest = max([longest, *map(max, lengths)])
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


class Plan(NamedTuple):
    """All the work of one run, in output order."""

    files: tuple[PlannedFile, ...]
    layout: Layout
    stager: Stager

    @property
    def shards(self) -> list[Shard]:
        return [shard for file in self.files for shard in file.shards]

    @property
    def rows(self) -> int:
        return sum(file.rows for file in self.files)

    @property
    def sources(self) -> list[Source]:
        return [file.source for file in self.files]


def check_request(
    input: str,
    output: str,
    source_lang: str,
    target_lang: str,
    *,
    columns: Sequence[str] = (),
    reference_column: str | None = None,
    encoding: str | None = None,
) -> None:
    """Refuse what can be refused from the first rows of the first file. Writes nothing."""
    request = Request(source_lang, target_lang, "translate", encoding, tuple(columns))
    sources, request = _find_input(input, (output,), request, reference_column)
    _open(sources[0], request, reference_column)


def plan_shards(
    input: str,
    output: str,
    staging: str,
    source_lang: str,
    target_lang: str,
    *,
    columns: Sequence[str] = (),
    reference_column: str | None = None,
    encoding: str | None = None,
    candidates: bool = False,
    shard_rows: int = BATCH_ROWS,
) -> Plan:
    """Check and stage a file, folder or glob under ``staging``, which workers must see."""
    request = Request(source_lang, target_lang, "translate", encoding, tuple(columns))
    sources, request = _find_input(input, (output, staging), request, reference_column)
    stager = Stager(storage.absolute(staging), request, reference_column, shard_rows)
    indexes = [stager.index(source) for source in sources]
    files = tuple(map(_planned, sources, indexes, [stager] * len(sources)))

    names = indexes[0]["columns"]
    schema = _input_schema(sources, indexes)
    texts, reference = (names[:-1], names[-1]) if reference_column else (names, None)
    layout = Layout(source_lang, target_lang, schema, tuple(texts), reference, candidates)
    plan = Plan(files, layout, stager)
    check_fits(output, request, plan.rows, max(index["longest_text"] for index in indexes))
    return plan


def read_shard(shard: Shard, layout: Layout) -> pa.Table:
    """A shard's rows, under the layout's schema."""
    filesystem, path = storage.resolve(shard.staged)
    with filesystem.open_input_file(path) as staged:
        table = pa.ipc.open_stream(staged.read_at(shard.length, shard.offset)).read_all()
    names = dict(zip(shard.columns, (*layout.columns, layout.reference_column), strict=False))
    table = table.rename_columns([names.get(name, name) for name in table.column_names])
    return schemas.conform(table, layout.schema)


def discard_staged(plan: Plan) -> None:
    """Delete the staged copies. Their indexes stay, so the next plan reads only new files."""
    for file in storage.list_files(plan.stager.folder):
        if file.name.endswith(".arrows"):
            storage.remove(storage.join(plan.stager.folder, file.name))


def restage(plan: Plan, shards: Iterable[Shard]) -> None:
    """Make these shards readable again after ``discard_staged``."""
    needed = {shard.file for shard in shards}
    for file in plan.files:
        if file.name not in needed or storage.exists(file.shards[0].staged):
            continue
        if _planned(file.source, plan.stager.stage(file.source), plan.stager) != file:
            raise UserError(f"{file.location} changed while it was read. Run the command again.")


def _find_input(
    input: str, written: tuple[str, ...], request: Request, reference_column: str | None
) -> tuple[list[Source], Request]:
    """``written`` is the output, then any other place that the run itself fills."""
    input, output = str(input), str(written[0])
    if (storage.absolute(input) + "/").startswith(storage.absolute(output) + "/"):
        raise UserError(f"{output} is the input, or holds it. Choose another OUTPUT.")
    if reference_column and len(request.columns) > 1:
        raise UserError("--reference-column needs exactly one column to translate. Name just one.")
    sources = find_sources(input, request.source_lang, exclude=written)
    sources.sort(key=lambda source: _safe_name(source.name) + "-")
    return sources, replace(request, rewrite=check_output(output, sources, request))


def _open(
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
) -> list[tuple[int, ...]]:
    """By row, the length of each text to translate."""
    texts = [texts_of(table[name]) for name in columns if name in table.column_names]
    lengths = [[len(text or "") for text in column] for column in texts] or [[0] * len(table)]
    for column in lengths:
        if (longest := max(column, default=0)) > MAX_TEXT_CHARACTERS:
            raise UserError(
                f"{source.location}, row {first_row + column.index(longest) + 1}: the text has "
                f"{longest:,} characters and the limit is {MAX_TEXT_CHARACTERS:,}. Split the row."
            )
    return list(zip(*lengths, strict=True))


def _cut(table: pa.Table, lengths: list[tuple[int, ...]], max_rows: int) -> Iterator[pa.Table]:
    start = characters = 0
    for row, length in enumerate(map(sum, lengths)):
        if row - start == max_rows or characters >= SHARD_CHARACTERS:
            yield table.slice(start, row - start)
            start, characters = row, 0
        characters += length
    if len(table):
        yield table.slice(start)


def _serialise(table: pa.Table) -> pa.Buffer:
    sink = pa.BufferOutputStream()
    options = pa.ipc.IpcWriteOptions(compression="zstd", use_threads=False)
    with pa.ipc.new_stream(sink, table.schema, options=options) as writer:
        writer.write_table(table)
    return sink.getvalue()


def _planned(source: Source, index: dict[str, Any], stager: Stager) -> PlannedFile:
    staged, columns = stager.path(source, ".arrows"), tuple(index["columns"])
    shards = (
        Shard(source.name, number, first_row, rows, staged, offset, length, columns)
        for number, (first_row, rows, offset, length) in enumerate(index["shards"])
    )
    return PlannedFile(source, index["digest"], tuple(shards))


def _input_schema(sources: list[Source], indexes: list[dict[str, Any]]) -> pa.Schema:
    """All files' columns, those to translate under the names they have in the first."""
    surveyed = []
    for source, index in zip(sources, indexes, strict=True):
        schema = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(index["schema"])))
        names = dict(zip(index["columns"], indexes[0]["columns"], strict=True))
        fields = [field.with_name(names.get(field.name, field.name)) for field in schema]
        if len({field.name for field in fields}) < len(fields):
            raise UserError(
                f"{source.location} has its text in {index['columns'][0]!r}, unlike "
                f"{sources[0].location}. Name the column to translate with --column."
            )
        surveyed.append(pa.schema(fields, schema.metadata))
    return schemas.for_texts(schemas.unify(surveyed), indexes[0]["columns"], sources[0].location)


def _safe_name(name: str) -> str:
    readable = re.sub(r"[^\w.-]", "_", name).encode()[:160].decode(errors="ignore")
    return f"{readable}-{hashlib.sha256(name.encode()).hexdigest()[:8]}"
