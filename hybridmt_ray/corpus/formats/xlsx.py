"""Excel workbooks. Cells are read as values: a formula gives the result that Excel saved."""

import logging
import math
import re
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from itertools import chain, islice
from typing import Any, BinaryIO

import pyarrow as pa

from hybridmt_ray.corpus import grids
from hybridmt_ray.corpus.limits import MAX_WORKBOOK_BYTES
from hybridmt_ray.corpus.registry import Delivery, Format
from hybridmt_ray.corpus.request import Request
from hybridmt_ray.corpus.sources import Source
from hybridmt_ray.corpus.values import text_of, values_of
from hybridmt_ray.errors import UserError

logger = logging.getLogger(__name__)

MAX_ROWS = 1_048_575
MAX_CELL_CHARACTERS = 32_767
EXACT_DIGITS = 15
COLUMN_WIDTH = 60

# A workbook spells a control character as _x000B_, and so must escape text that looks like that.
_ESCAPE = re.compile(r"_x(00[01][0-9A-Fa-f]|005[Ff]|FFF[EF])_")
_NEEDS_ESCAPE = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
_ZERO_PADDED = re.compile(r"00+")
# What zipfile, the XML parsers and openpyxl raise on a damaged workbook.
_DAMAGED = (zipfile.BadZipFile, SyntaxError, KeyError, IndexError, ValueError, TypeError)


def read(source: Source, request: Request) -> Iterator[pa.Table]:
    with source.open() as stream:
        try:
            yield from _read_sheets(stream, source, request)
        except _DAMAGED:
            raise UserError(
                f"{source.location} is not an .xlsx workbook, or is damaged, or has a password. "
                "Open it and save it again as .xlsx, without one."
            ) from None


def _load(stream: BinaryIO, source: Source, *, results: bool) -> Any:
    import openpyxl

    with zipfile.ZipFile(stream) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_WORKBOOK_BYTES:
            raise UserError(
                f"{source.location} unpacks to over {MAX_WORKBOOK_BYTES:,} bytes. Save it as CSV."
            )
    with warnings.catch_warnings(action="ignore"):  # About styles and extensions, never values.
        book = openpyxl.load_workbook(stream, read_only=True, data_only=results, keep_links=False)
    for sheet in book.worksheets:
        sheet.reset_dimensions()  # Some writers state too few rows, and openpyxl would stop there.
    return book


def _read_sheets(stream: BinaryIO, source: Source, request: Request) -> Iterator[pa.Table]:
    """Every visible sheet that has the wanted columns, named in a column if there are several."""

    def as_typed(title: str) -> Iterator[tuple[int, Sequence[Any]]]:
        yield from enumerate(_load(stream, source, results=False)[title].values)

    readable, others = [], {}
    for sheet in _load(stream, source, results=True).worksheets:
        rows = _rows(sheet, as_typed(sheet.title))
        head = list(islice(rows, grids.HEADER_ROWS)) if sheet.sheet_state == "visible" else []
        if (position := grids.find_header(head, request)) is not None:
            readable.append((sheet.title, head[position], chain(head[position + 1 :], rows)))
        elif any(grids.likely_header(head)):
            others[sheet.title] = head, rows
    if not readable:
        head, rows = max(others.values(), key=_width, default=([], iter(())))
        header, start = grids.split_header(head, request, source.location)
        readable.append(("", header, chain(head[start:], rows)))
    elif others:
        logger.warning(
            "%s: sheets without the wanted columns are left out: %s.",
            source.location,
            ", ".join(others),
        )

    first_names = request.find_columns(grids.labels(readable[0][1])) or ()
    for title, cells, data in readable:
        names = grids.labels(cells)
        renamed = dict(zip(request.find_columns(names) or (), first_names, strict=True))
        for table in grids.to_tables([renamed.get(name, name) for name in names], data):
            if len(readable) > 1 and "sheet" not in table.column_names:
                table = table.append_column("sheet", pa.repeat(title, len(table)))
            yield table


def _width(sheet: tuple[list[list[Any]], object]) -> int:
    return len(grids.likely_header(sheet[0]))


def _rows(sheet: Any, as_typed: Iterator[tuple[int, Sequence[Any]]]) -> Iterator[list[Any]]:
    """Libraries store any text that starts with ``=`` as a formula, with no result.

    Such a cell is read as it was typed. That takes a second pass, begun only when one may be there.
    """
    from openpyxl.cell.read_only import EMPTY_CELL

    for number, cells in enumerate(sheet.iter_rows()):
        row = [_value(cell) for cell in cells]
        unknown = [
            column
            for column, cell in enumerate(cells)
            if row[column] is None and cell is not EMPTY_CELL and cell.data_type == "n"
        ]
        if unknown:
            typed = next(values for position, values in as_typed if position == number)
            for column in unknown:
                row[column] = getattr(typed[column], "text", typed[column])
        yield row


def _value(cell: Any) -> Any:
    value = cell.value
    if isinstance(value, str):
        return _ESCAPE.sub(lambda match: chr(int(match[1], 16)), value) if "_x" in value else value
    if type(value) is float and value.is_integer() and abs(value) < 10**EXACT_DIGITS:
        value = int(value)
    if type(value) is int and _ZERO_PADDED.fullmatch(cell.number_format):
        return str(value).zfill(len(cell.number_format))
    if type(value) is datetime and value.time() == time() and "h" not in cell.number_format.lower():
        return value.date()
    return value


def write(delivery: Delivery, sink: BinaryIO) -> None:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.utils import get_column_letter

    layout = delivery.layout
    workbook = Workbook(write_only=True)
    sheet = workbook.create_sheet("Translations")
    sheet.freeze_panes = "A2"
    names = layout.output_schema.names
    for column in layout.columns:
        for name in (column, layout.result_names(column)["translation"]):
            sheet.column_dimensions[get_column_letter(names.index(name) + 1)].width = COLUMN_WIDTH

    def cell(value: Any, number: int) -> Any:
        value = _storable(value)
        if not isinstance(value, str):
            return value
        value = _NEEDS_ESCAPE.sub(lambda match: f"_x{ord(match[0]):04X}_", value)
        if len(value) > MAX_CELL_CHARACTERS:
            raise UserError(
                f"{delivery.output}, row {number}: a cell has {len(value):,} characters, and Excel "
                f"holds at most {MAX_CELL_CHARACTERS:,}. Write .parquet or .csv instead."
            )
        if value.startswith(("=", "#")):  # openpyxl would store a formula or an error.
            value = WriteOnlyCell(sheet, value)
            value.data_type = "s"
        return value

    parts = (zip(*map(values_of, part.columns), strict=True) for part in delivery.parts)
    try:
        for number, row in enumerate(chain([names], chain.from_iterable(parts)), 1):
            sheet.append([cell(value, number) for value in row])
    finally:
        # Saving is also what deletes openpyxl's temporary copy of the rows.
        workbook.save(sink)


def _storable(value: Any) -> Any:
    """The value itself if Excel holds it exactly, else its text."""
    if value is None or isinstance(value, str | bool | timedelta):
        return value
    if isinstance(value, float):
        is_exact = math.isfinite(value)
    elif isinstance(value, int | Decimal):
        is_exact = len(Decimal(value).as_tuple().digits) <= EXACT_DIGITS
    elif isinstance(value, date | time):
        is_exact = getattr(value, "tzinfo", None) is None and getattr(value, "year", 1900) >= 1900
    else:
        is_exact = False
    return value if is_exact else text_of(value)


FORMATS = [
    Format(
        "XLSX",
        ("xlsx", "xlsm"),
        read,
        write,
        max_rows=MAX_ROWS,
        max_cell_characters=MAX_CELL_CHARACTERS,
    )
]
