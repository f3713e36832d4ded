"""JSON Lines: one object per line."""

import json
import math
import re
from collections.abc import Iterator
from itertools import chain
from typing import Any, BinaryIO

import pyarrow as pa

from hybridmt_ray.corpus.limits import MAX_NESTING, batches
from hybridmt_ray.corpus.lines import read_lines
from hybridmt_ray.corpus.registry import Delivery, Format
from hybridmt_ray.corpus.request import Request
from hybridmt_ray.corpus.sources import Source
from hybridmt_ray.corpus.values import JSON, column_of, to_json, values_of
from hybridmt_ray.errors import UserError

_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]")


def read(source: Source, request: Request) -> Iterator[pa.Table]:
    lines = (item for item in enumerate(read_lines(source, request.encoding), 1) if item[1].strip())
    for batch in batches(lines, lambda item: len(item[1])):
        records = [_parse(line, source, number) for number, line in batch]
        keys = dict.fromkeys(chain.from_iterable(records))
        if not keys:
            keys = dict.fromkeys(filter(None, request.columns or (request.source_lang,)))
            if request.purpose != "translate":
                keys[request.target_lang] = None
        yield pa.table({key: column_of([record.get(key) for record in records]) for key in keys})


def _parse(line: str, source: Source, number: int) -> dict[str, Any]:
    too_deep = f"nested more than {MAX_NESTING} levels deep. Flatten the record"
    try:
        record = json.loads(line)
        if _SURROGATE_ESCAPE.search(line):
            to_json(record).encode()
    except json.JSONDecodeError as error:
        problem = f"not JSON ({error.msg}, column {error.colno}). Write one whole object per line"
        problem += ", with no array around them" * line.startswith("[")
    except UnicodeEncodeError:
        problem = "a \\u escape is half of a surrogate pair. Complete or remove it"
    except ValueError:
        problem = "a number has thousands of digits. Put it in quotes"
    except RecursionError:
        problem = too_deep
    else:
        if not isinstance(record, dict):
            problem = 'not an object. Write one per line, such as {"text": "..."}, with no array'
        elif line.count("{") + line.count("[") > MAX_NESTING and _depth(record) > MAX_NESTING:
            problem = too_deep
        else:
            return record
    raise UserError(f"{source.location}, line {number}: {problem}.")


def _depth(value: Any) -> int:
    depth, level = 0, [value]
    while level := [item for item in level if isinstance(item, dict | list)]:
        depth += 1
        level = [
            child for item in level for child in (item.values() if isinstance(item, dict) else item)
        ]
    return depth


def write(delivery: Delivery, sink: BinaryIO) -> None:
    keys = [to_json(name).replace("%", "%%") for name in delivery.layout.output_schema.names]
    template = "{" + ", ".join(f"{key}: %s" for key in keys) + "}\n"
    for part in delivery.parts:
        rows = zip(*map(_literals, part.columns), strict=True)
        text = "".join([template % row for row in rows])
        # Legal inside a JSON string, but line breaks to many readers.
        for character in "\x85\u2028\u2029":
            text = text.replace(character, f"\\u{ord(character):04x}")
        sink.write(text.encode())


def _literals(column: pa.ChunkedArray) -> list[str]:
    if column.type == JSON:
        return ["null" if text is None else text.replace("\n", " ") for text in column.to_pylist()]
    values = values_of(column)
    if pa.types.is_floating(column.type):
        values = [value if value is not None and math.isfinite(value) else None for value in values]
    elif not pa.types.is_integer(column.type) and not pa.types.is_decimal(column.type):
        return list(map(to_json, values))
    return ["null" if value is None else str(value) for value in values]


FORMATS = [Format("JSON Lines", ("jsonl", "ndjson", "json"), read, write)]
