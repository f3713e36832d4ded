"""CSV and TSV. Every cell is text, so ``007`` stays ``007``."""

import codecs
import csv
import io
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import chain, islice
from typing import Any, BinaryIO

import pyarrow as pa

from hybridmt_ray.corpus import grids
from hybridmt_ray.corpus.limits import MAX_RECORD_CHARACTERS
from hybridmt_ray.corpus.lines import read_lines
from hybridmt_ray.corpus.registry import Delivery, Format, input_format
from hybridmt_ray.corpus.request import Request
from hybridmt_ray.corpus.sources import Source
from hybridmt_ray.corpus.values import text_of, texts_of, values_of
from hybridmt_ray.errors import UserError

_SEPARATORS = ",;\t|"
_TSV_FIELD = r'(?:"(?:[^"]|"")*+"|[^\t"]*+)'
_QUOTED_RECORD = re.compile(rf"{_TSV_FIELD}(?:\t{_TSV_FIELD})*\r?")
_QUOTED_FIELD = re.compile(r'"((?:[^"]|"")*+)"')
_NEEDS_QUOTES = re.compile(r'^$|[",;\t\r\n]')
_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠](?![\d.,]*%?\s*$)")


def read(source: Source, request: Request, usual: str) -> Iterator[pa.Table]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD_CHARACTERS))
    lines = read_lines(source, request.encoding)
    opening = list(islice(lines, grids.HEADER_ROWS))
    if not any(map(str.strip, opening)):
        raise UserError(f"{source.location} is empty: it has no header. Export it again.")
    if opening[0].startswith("```"):
        raise UserError(f"{source.location}, line 1: a Markdown code fence. Delete both fences.")
    dialect = _find_dialect(opening, request, usual)
    rows = _parse(chain(opening, lines), dialect, source, request)
    head = list(islice(rows, grids.HEADER_ROWS))
    header, start = grids.split_header([row for _, row in head], request, source.location)
    yield from grids.to_tables(header, _checked(chain(head[start:], rows), len(header), source))


def _find_dialect(opening: list[str], request: Request, usual: str) -> dict[str, Any]:
    """The separator is the one under which a header has the wanted columns."""

    def rate(separator: str) -> tuple[int, int, bool]:
        head: list[list[str]] = []
        with suppress(csv.Error):
            head.extend(csv.reader(opening, delimiter=separator, skipinitialspace=True))
        position = grids.find_header(head, request)
        if position is None:
            return 0, sum(len(row) > 1 for row in head), separator == usual
        # Where the list separator is a semicolon, a lone column's commas are not quoted.
        width = len(head[position])
        return width, -sum(len(row) > width for row in head[position:]), separator == usual

    separator = max(_SEPARATORS, key=rate)
    first = next((line for line in opening if separator in line), "")
    padded = first.count(separator + " ") == first.count(separator) > 0
    return {"delimiter": separator, "skipinitialspace": padded and separator != "\t"}


def _parse(
    lines: Iterable[str], dialect: dict[str, Any], source: Source, request: Request
) -> Iterator[tuple[int, list[str]]]:
    """Each record, with the number of the line on which it starts."""
    if dialect["delimiter"] == "\t" and not _uses_quoting(read_lines(source, request.encoding)):
        for number, line in enumerate(lines, 1):
            line = line.rstrip("\r")
            yield number, line.split("\t") if line else []
        return
    reader = csv.reader((line + "\n" for line in lines), strict=True, **dialect)
    number = 1
    try:
        for row in reader:
            yield number, row
            number = reader.line_num + 1
    except csv.Error:
        raise UserError(
            f"{source.location}, line {number}: a quotation mark or line break is out of place. "
            'Put the whole cell in quotes, and write a quotation mark inside it as "".'
        ) from None


def _uses_quoting(lines: Iterator[str]) -> bool:
    """Whether a spreadsheet quoted this TSV, or its quotation marks belong to its sentences.

    A spreadsheet quotes whole cells, and either all of them or those that need it. One quotation
    mark of any other kind shows that the file is raw.
    """
    quoted = quotes_all = False
    tabs = 0
    for line in lines:
        if '"' not in line:
            tabs = line.count("\t") or tabs
            continue
        record, is_open, size = [line], line.count('"') % 2, len(line)
        while is_open and size <= MAX_RECORD_CHARACTERS:
            if (following := next(lines, None)) is None:
                return False
            record.append(following)
            is_open ^= following.count('"') % 2
            size += len(following)
        if len(record) > 1 and tabs and all(part.count("\t") == tabs for part in record):
            return False
        line = "\n".join(record)
        if not _QUOTED_RECORD.fullmatch(line):
            return False
        quotes_all = quotes_all or (not tabs and "\t" in line)
        if not quotes_all and not all(map(_NEEDS_QUOTES.search, _QUOTED_FIELD.findall(line))):
            return False
        quoted = True
    return quoted


def _checked(
    rows: Iterable[tuple[int, list[str]]], width: int, source: Source
) -> Iterator[list[str]]:
    for number, row in rows:
        if len(row) > width and any(map(str.strip, row[width:])):
            raise UserError(
                f"{source.location}, line {number}: {len(row)} cells under a header of {width}. "
                "Put quotes around a cell that contains the separator, or name the extra column."
            )
        yield row


def write(delivery: Delivery, sink: BinaryIO, separator: str) -> None:
    """Text that a spreadsheet would run gets an apostrophe, unless it came from such a file."""
    layout = delivery.layout
    verbatim = all(input_format(source) in FORMATS for source in delivery.sources)
    with delivery.sources[0].open() as original:
        # Excel needs the mark to recognise UTF-8, and other programs trip over it.
        if original.read(3) == codecs.BOM_UTF8:
            sink.write(codecs.BOM_UTF8)

    def write_rows(rows: Iterable[Iterable[str | None]]) -> None:
        text = io.StringIO()
        csv.writer(text, delimiter=separator).writerows(rows)
        sink.write(text.getvalue().encode())

    write_rows([[name if verbatim else _inert(name) for name in layout.output_schema.names]])
    unchanged = len(layout.schema) if verbatim else 0
    for part in delivery.parts:
        cells = [texts_of(column) for column in part.columns[:unchanged]]
        cells += [list(map(_inert, values_of(column))) for column in part.columns[unchanged:]]
        write_rows(zip(*cells, strict=True))


def _inert(value: Any) -> str | None:
    if isinstance(value, str):
        return "'" + value if _FORMULA.match(value) else value
    return text_of(value)


FORMATS = [
    Format("CSV", ("csv",), partial(read, usual=","), partial(write, separator=",")),
    Format("TSV", ("tsv", "tab"), partial(read, usual="\t"), partial(write, separator="\t")),
]
