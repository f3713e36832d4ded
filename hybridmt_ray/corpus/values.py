"""Moving cell values between Python and Arrow without changing any.

A column whose values no one Arrow type holds exactly, such as ``7`` beside ``"7a"``, has the JSON
type. It goes out to JSON Lines and spreadsheets as the values it came in with.
"""

import base64
import json
import math
from collections.abc import Sequence
from contextlib import suppress
from datetime import date, time
from typing import Any

import pyarrow as pa

JSON = pa.json_()
EXACT_FLOAT = 2**53
"""The largest magnitude up to which a float holds every integer."""

_NATIVE_DEPTH = 8
_NOT_CONVERTIBLE = (pa.ArrowException, OverflowError, TypeError)


def column_of(values: Sequence[Any]) -> pa.Array:
    """Python values as an array of the one type that holds them all."""
    kinds = set(map(type, values)) - {type(None)}
    if kinds == {str}:
        return pa.array(values, pa.string())
    if len(kinds) <= 1 or kinds == {int, float}:
        with suppress(*_NOT_CONVERTIBLE):
            column = pa.array(values)
            if not pa.types.is_nested(column.type):
                return column
            if _is_storable(column.type) and to_json(column.to_pylist()) == to_json(values):
                return column
    return json_column(values)


def json_column(values: Sequence[Any]) -> pa.Array:
    return pa.array([None if value is None else to_json(value) for value in values], JSON)


def _is_storable(kind: pa.DataType, depth: int = 0) -> bool:
    """Parquet has no empty struct, and limits nesting."""
    if not pa.types.is_nested(kind):
        return True
    children = [kind.field(position).type for position in range(kind.num_fields)]
    return (
        bool(children)
        and depth < _NATIVE_DEPTH
        and all(_is_storable(child, depth + 1) for child in children)
    )


def _spell(value: Any) -> str:
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    return value.isoformat() if isinstance(value, date | time) else str(value)


to_json = json.JSONEncoder(ensure_ascii=False, default=_spell).encode


def values_of(column: pa.ChunkedArray) -> list[Any]:
    """A column's Python values. A 32-bit 0.1 is 0.1, not 0.10000000149."""
    if column.type == JSON:
        return [None if text is None else json.loads(text) for text in column.to_pylist()]
    if column.type == pa.float32():
        return column.cast(pa.string()).cast(pa.float64()).to_pylist()
    return column.to_pylist()


def text_of(value: Any) -> str | None:
    """A value as it is written in a cell."""
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, float) and math.isnan(value):
        return None
    return to_json(value) if isinstance(value, list | dict | bool) else _spell(value)


def texts_of(column: pa.ChunkedArray) -> list[str | None]:
    if column.type == pa.string():
        return column.to_pylist()
    if column.type in (pa.binary(), pa.large_binary()):
        # Old Parquet writers store text unmarked.
        with suppress(pa.ArrowInvalid):
            return column.cast(pa.string()).to_pylist()
    return [text_of(value) for value in values_of(column)]
