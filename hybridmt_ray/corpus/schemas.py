"""One schema for batches and files that differ in their columns or types."""

from collections.abc import Iterable, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from hybridmt_ray.corpus.values import EXACT_FLOAT, JSON, json_column, values_of
from hybridmt_ray.errors import UserError

_EMPTY = b"hybridmt.empty"
"""Marks a field with only nulls, whose type therefore says nothing."""
_WIDE = b"hybridmt.wide"
"""Marks a field with integers that a float would round."""


def survey(table: pa.Table) -> pa.Schema:
    """A table's schema, marked with what ``unify`` must know about its values."""
    fields = []
    for field, column in zip(table.schema, table.columns, strict=True):
        if column.null_count == len(column):
            field = field.with_metadata({_EMPTY: b""})
        elif pa.types.is_integer(field.type) and any(
            abs(bound) > EXACT_FLOAT for bound in pc.min_max(column).as_py().values()
        ):
            field = field.with_metadata({_WIDE: b""})
        fields.append(field)
    return pa.schema(fields, table.schema.metadata)


def unify(schemas: Sequence[pa.Schema]) -> pa.Schema:
    """Every column of surveyed schemas, each with a type that holds all its values exactly."""
    by_name: dict[str, list[pa.Field]] = {}
    for schema in schemas:
        for field in schema:
            by_name.setdefault(field.name, []).append(field)
    unified = pa.schema(_unify_fields(fields) for fields in by_name.values())
    # pandas keeps its index and its nullable integers in the metadata, true while types stay.
    unchanged = unmarked(unified).equals(unmarked(schemas[0]))
    return unified.with_metadata(schemas[0].metadata or {}) if unchanged else unified


def unmarked(schema: pa.Schema) -> pa.Schema:
    return pa.schema([pa.field(field.name, field.type) for field in schema], schema.metadata)


def _has(field: pa.Field, mark: bytes) -> bool:
    return mark in (field.metadata or {})


def _unify_fields(fields: list[pa.Field]) -> pa.Field:
    filled = [field for field in fields if not _has(field, _EMPTY)]
    if not filled:
        return next((field for field in fields if field.type != pa.null()), fields[0])
    kind = _common_type(field.type for field in filled)
    wide = [field for field in filled if _has(field, _WIDE)]
    if any(field.type != kind for field in wide):
        return pa.field(fields[0].name, JSON)
    return pa.field(fields[0].name, kind, metadata={_WIDE: b""} if wide else None)


def _common_type(kinds: Iterable[pa.DataType]) -> pa.DataType:
    first, *others = kinds
    if all(kind == first for kind in others):
        return first
    plain = [kind.value_type if pa.types.is_dictionary(kind) else kind for kind in (first, *others)]
    if any("struct<" in str(kind) for kind in plain):
        return JSON  # Merging structs would add null keys to the values.
    try:
        schemas = [pa.schema([("value", kind)]) for kind in plain]
        return pa.unify_schemas(schemas, promote_options="permissive").types[0]
    except pa.ArrowException:
        return JSON


def conform(table: pa.Table, schema: pa.Schema) -> pa.Table:
    """The table under a schema that ``unify`` made from its own and others."""
    columns = []
    for field in schema:
        column = table[field.name] if field.name in table.schema.names else None
        if column is None or column.null_count == len(column):
            column = pa.nulls(len(table), field.type)
        elif column.type != field.type:
            column = (
                json_column(values_of(column)) if field.type == JSON else column.cast(field.type)
            )
        columns.append(column)
    return pa.Table.from_arrays(columns, schema=schema)


def for_texts(unified: pa.Schema, columns: Sequence[str], location: str) -> pa.Schema:
    """The final schema of an input, whose ``columns`` must be able to hold text."""
    schema = unmarked(unified)
    for name in columns:
        field = unified.field(name)
        if _has(field, _EMPTY):
            schema = schema.set(schema.get_field_index(name), pa.field(name, pa.string()))
        elif pa.types.is_nested(field.type):
            raise UserError(
                f"{location}: column {name!r} holds lists or objects, not text. "
                "Name a column of text with --column."
            )
    return schema
