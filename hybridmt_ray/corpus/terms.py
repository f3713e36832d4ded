"""Reading a glossary: terms with their required translation, and terms to leave as they are."""

import logging
from collections.abc import Iterator
from itertools import chain

import pyarrow as pa

from hybridmt_ray.corpus.languages import fold, names_a_language
from hybridmt_ray.corpus.parallel import column_texts
from hybridmt_ray.corpus.registry import find_sources, input_format, plain_text, read_tables
from hybridmt_ray.corpus.request import Request
from hybridmt_ray.corpus.sources import Source
from hybridmt_ray.errors import UserError

logger = logging.getLogger(__name__)

Term = tuple[str, str | None]

_DO_NOT_TRANSLATE = ("do not translate", "dnt", "don't translate", "donottranslate", "翻訳不要")
_TRANSLATE = ("translate", "translatable")
_YES = ("yes", "y", "true", "1", "x", "✓", "○", "có", "はい", *_DO_NOT_TRANSLATE)
_NO = ("no", "n", "false", "0", "không", "いいえ")
_RETIRED = ("deprecated", "forbidden", "rejected", "obsolete")


def read_terms(
    path: str, source_lang: str, target_lang: str, encoding: str | None = None
) -> list[Term]:
    """Each source term with its translation, or with None for "do not translate"."""
    request = Request(source_lang, target_lang, "terms", encoding, codes=False)
    terms = [term for source in find_sources(str(path)) for term in _read_file(source, request)]
    if not terms:
        logger.warning("%s has no terms from %s to %s.", path, source_lang, target_lang)
    return terms


def _read_file(source: Source, request: Request) -> Iterator[Term]:
    kind = input_format(source)
    if kind is plain_text():
        raise UserError(
            f"{source.location}: a glossary needs two columns. Use CSV, TSV, XLSX or TBX; if it "
            "is tab-separated already, rename it to .tsv."
        )
    tables = read_tables(source, request)
    first = next(tables)
    columns = request.require_columns(first, source.location)
    others = [name for name in first.column_names if name not in columns]
    # Among several languages, or beside a column of marks, a gap is just a missing translation.
    gap_means_keep = kind.is_table and not any(
        names_a_language(name) or _heading(name) in _DO_NOT_TRANSLATE + _TRANSLATE
        for name in others
    )
    for table in chain([first], tables):
        terms, translations = (map(str.strip, column_texts(table, name)) for name in columns)
        keeps = _marked(table, _DO_NOT_TRANSLATE, _YES) | _marked(table, _TRANSLATE, _NO)
        keeps |= _marked(table, ("status", "note", "notes", "comment"), _DO_NOT_TRANSLATE)
        retired = _marked(table, ("status",), _RETIRED) | _marked(table, _RETIRED, _YES)
        for row, sides in enumerate(zip(terms, translations, strict=True)):
            # A mark in place of either side works, so that one file serves both directions.
            words = [side for side in sides if side and side.lower() not in _DO_NOT_TRANSLATE]
            if not words or row in retired:
                continue
            if row in keeps or sides[0] == sides[1]:
                yield words[0], None
            elif len(words) == 2:
                yield sides
            elif gap_means_keep or all(sides):
                yield words[0], None


def _heading(name: str) -> str:
    return fold(name).replace("_", " ").replace("-", " ").rstrip("?")


def _marked(table: pa.Table, headings: tuple[str, ...], marks: tuple[str, ...]) -> set[int]:
    """The rows that have one of ``marks`` in a column with one of ``headings``."""
    return {
        row
        for name in table.column_names
        if _heading(name) in headings
        for row, cell in enumerate(column_texts(table, name))
        if cell and fold(cell) in marks
    }
