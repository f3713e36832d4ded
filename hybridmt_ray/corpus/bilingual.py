"""What TMX, XLIFF and TBX share: rows of segments, and a message about missing languages."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import pyarrow as pa

from hybridmt_ray.corpus import inline, markup
from hybridmt_ray.corpus.layout import Delivered
from hybridmt_ray.corpus.limits import batches
from hybridmt_ray.corpus.registry import Delivery, input_format
from hybridmt_ray.corpus.request import Request
from hybridmt_ray.corpus.sources import Source
from hybridmt_ray.errors import UserError

MISPLACED_CODES = "misplaced-codes"
_NOTHING = Delivered(None, None, None, "")


class Row(NamedTuple):
    unit: str | None
    source: str | None
    target: str | None
    mark: bool = False


def to_tables(rows: Iterable[Row], request: Request, mark: str | None) -> Iterator[pa.Table]:
    """Columns ``unit``, one for each language, and a boolean one if ``mark`` names it."""
    fields = [(name, pa.string()) for name in ("unit", request.source_lang, request.target_lang)]
    schema = pa.schema(fields + [(mark, pa.bool_())] * bool(mark))
    for batch in batches(rows, lambda row: len(row.source or "") + len(row.target or "")):
        columns = list(zip(*batch, strict=True)) or [()] * len(schema)
        yield pa.table(columns[: len(schema)], schema=schema)


def missing_languages(source: Source, request: Request, found: Iterable[str]) -> UserError:
    both = request.purpose != "translate" or request.rewrite
    wanted = f"{request.source_lang!r} to {request.target_lang!r}"
    return UserError(
        f"{source.location} has nothing for {wanted if both else repr(request.source_lang)}; it "
        f"has {', '.join(sorted(found))}. Check the system's languages and --reverse."
    )


def next_row(rows: Iterator[Delivered]) -> Delivered:
    """Rows run out only if the document changed, which is reported once it has been copied."""
    return next(rows, _NOTHING)


def fill(source: markup.Element, target: markup.Element, row: Delivered) -> str:
    """Put a row's translation into ``target``. Returns the flags that a reviewer should see."""
    is_sound = inline.Tagged(source).fill(target, row.translation or "")
    return ",".join(filter(None, [row.flags, "" if is_sound else MISPLACED_CODES]))


def escaped_rows(delivery: Delivery, *templates: str) -> Iterator[Delivered]:
    """The rows as XML text. Tags that stand for another document's codes become ``templates``."""
    has_codes = all(input_format(source).rewrite for source in delivery.sources)

    def spell(text: str) -> str:
        return inline.with_empty_codes(text, *templates) if has_codes else markup.escaped(text)

    for source, translation, engine, flags in delivery.rows():
        translation = None if translation is None else spell(translation)
        yield Delivered(spell(source or ""), translation, engine, markup.escaped(flags))
