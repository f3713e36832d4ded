"""Planning the shards of an input, and reading one on any worker."""

import base64
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import pyarrow as pa

from hybridmt_ray import storage
from hybridmt_ray.corpus import schemas
from hybridmt_ray.corpus.layout import Layout
from hybridmt_ray.corpus.limits import BATCH_ROWS
from hybridmt_ray.corpus.output import check_fits, check_output
from hybridmt_ray.corpus.registry import find_sources
from hybridmt_ray.corpus.request import Request
from hybridmt_ray.corpus.sources import Source
from hybridmt_ray.corpus.staging import Stager, open_input, safe_name
from hybridmt_ray.errors import UserError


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
        return f"{safe_name(self.file)}-{self.index:06d}"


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
    open_input(sources[0], request, reference_column)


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
    indexes = [stager.index_of(source) for source in sources]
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
    sources.sort(key=lambda source: safe_name(source.name) + "-")
    return sources, replace(request, rewrite=check_output(output, sources, request))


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
