"""From the rows of a spreadsheet or delimited file, as people lay them out, to tables."""

import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest
from typing import Any

import pyarrow as pa

from hybridmt_ray.corpus.languages import names_a_language
from hybridmt_ray.corpus.limits import batches
from hybridmt_ray.corpus.request import Request
from hybridmt_ray.corpus.values import column_of

logger = logging.getLogger(__name__)

Row = Sequence[Any]

HEADER_ROWS = 30
"""How far down the header may be."""

_NUMBER = re.compile(r"[-+]?[\d.,]+")


def labels(row: Row) -> list[str]:
    return ["" if cell is None else str(cell).strip() for cell in row]


def _filled(row: Row) -> int:
    return sum(map(bool, labels(row)))


def find_header(head: Sequence[Row], request: Request) -> int | None:
    """The position of the row that names the wanted columns, below any title or export details."""
    found = None
    for position, row in enumerate(head):
        if not request.find_columns(labels(row)) or not _may_be_header(head, position):
            continue
        if found is None:
            found = position
        elif _filled(row) > _filled(head[found]) and (
            not _filled(head[position - 1]) or len(labels(head[found])) == 1
        ):
            found = position  # The earlier match was a title such as "Source: Patent Office".
    return found


def _may_be_header(head: Sequence[Row], position: int) -> bool:
    """A data row can hold ``vi`` or ``text`` too, but has a row as wide as itself above it."""
    above = [_filled(row) for row in head[:position]]
    if not any(above):
        return True
    if any(_NUMBER.fullmatch(label) for label in labels(head[position])):
        return False
    return not above[-1] or max(above) < _filled(head[position])


def split_header(head: Sequence[Row], request: Request, location: str) -> tuple[list[str], int]:
    """The column names, and the position of the first row of data."""
    position = find_header(head, request)
    if position is not None:
        return labels(head[position]), position + 1
    if request.purpose == "terms" and _is_bare_term_list(head):
        logger.warning(
            "%s has no header, so its first column is read as %s and its second as %s.",
            location,
            request.source_lang,
            request.target_lang,
        )
        return [request.source_lang, request.target_lang], 0
    raise request.missing_columns(likely_header(head), location)


def _is_bare_term_list(head: Sequence[Row]) -> bool:
    rows = [labels(row) for row in head if _filled(row)]
    return (
        any(len(row) > 1 for row in rows)
        and not any(any(row[2:]) for row in rows)
        and not any(map(names_a_language, rows[0]))
        and not all(_NUMBER.fullmatch(row[0]) for row in rows[1:] or rows)
    )


def likely_header(head: Sequence[Row]) -> list[str]:
    """For a message, when no row names the wanted columns: the first row that is not a title."""
    rows = [row for row in head if _filled(row)] or [[]]
    return labels(next((row for row in rows if _filled(row) > 1), rows[0]))


def to_tables(header: Sequence[str], rows: Iterable[Row]) -> Iterator[pa.Table]:
    """The rows under a header. A column without a name is kept only where it has values."""
    single = sum(map(bool, header)) == 1
    for batch in batches(_data_rows(rows, single), _size):
        columns: dict[str, pa.Array] = {}
        cells = zip_longest(*batch)
        for position, (label, values) in enumerate(zip_longest(header, cells), 1):
            if label or _filled(values or ()):
                name = label or f"column_{position}"
                while name in columns:
                    name += f"_{position}"
                columns[name] = column_of(values or [None] * len(batch))
        yield pa.table(columns)


def _size(row: Row) -> int:
    return sum([len(cell) for cell in row if type(cell) is str])


def _data_rows(rows: Iterable[Row], single_column: bool) -> Iterator[Row]:
    """Drop empty rows, except that between the values of a single column they are empty texts."""
    gaps = 0
    for row in rows:
        if (row and isinstance(row[0], str) and row[0].strip()) or _filled(row):
            is_data = True
        else:
            is_data = single_column and len(row) == 1 and row[0] is not None
        if not is_data:
            gaps += single_column
            continue
        yield from [(None,)] * gaps
        gaps = 0
        yield row
