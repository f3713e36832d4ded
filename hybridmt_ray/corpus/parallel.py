"""Streaming sentence pairs, or one language's sentences, out of a corpus in any format."""

import re
from collections.abc import Iterator
from itertools import chain

import pyarrow as pa

from hybridmt_ray.corpus.formats.plain import read_sentences
from hybridmt_ray.corpus.registry import find_sources, input_format, plain_text, read_tables
from hybridmt_ray.corpus.request import Request
from hybridmt_ray.corpus.sources import Source, find_files, find_side, is_glob
from hybridmt_ray.corpus.values import texts_of
from hybridmt_ray.errors import UserError

Pair = tuple[str, str]


def read_pairs(
    path: str,
    source_lang: str,
    target_lang: str,
    encoding: str | None = None,
    *,
    codes: bool = False,
) -> Iterator[Pair]:
    """The pairs of a prefix (``train`` for ``train.vi`` and ``train.ja``), file, folder or glob.

    A missing side is ``""``. With ``codes``, the inline codes of TMX and XLIFF are read as tags.
    """
    request = Request(source_lang, target_lang, "pairs", encoding, codes=codes)
    for corpus in _find_corpora(str(path), source_lang, target_lang):
        if len(corpus) == 2:
            yield from _read_aligned(corpus[0], corpus[1], encoding)
        else:
            for sources, targets in _read_columns(corpus[0], request):
                yield from zip(sources, targets, strict=True)


def read_texts(path: str, lang: str, encoding: str | None = None) -> Iterator[str]:
    """The texts of one language in a prefix, file, folder or glob. A null is ``""``."""
    side = find_side(str(path), lang)
    request = Request(lang, "", "translate", encoding, codes=False)
    for source in [side] if side else find_sources(str(path), lang):
        for (texts,) in _read_columns(source, request):
            yield from texts


def _find_corpora(path: str, *langs: str) -> list[tuple[Source, ...]]:
    """Each corpus as its two sides, or as its one file with both."""
    sides = [find_side(path, lang) for lang in langs]
    if all(sides) or (any(sides) and not find_files(path)):
        return [_both_sides(path, langs)]
    if not is_glob(path) and not find_files(path):
        raise UserError(
            f"Found neither {path} nor {path}.{langs[0]} and {path}.{langs[1]}. "
            "Check the path and the languages."
        )
    side_ending = re.compile(rf"\.({'|'.join(map(re.escape, langs))})(\.txt)?(\.gz)?$")
    corpora: dict[str, tuple[Source, ...]] = {}
    for source in find_sources(path, *langs):
        if ending := side_ending.search(source.location):
            prefix = source.location[: ending.start()]
            corpora[prefix] = _both_sides(prefix, langs)
        elif input_format(source) is plain_text():
            raise UserError(
                f"{source.location} is plain text, which holds one language. Give the PREFIX of "
                f"PREFIX.{langs[0]} and PREFIX.{langs[1]}, or a table with a column for each."
            )
        else:
            corpora[source.location] = (source,)
    return list(corpora.values())


def _both_sides(prefix: str, langs: tuple[str, ...]) -> tuple[Source, ...]:
    sides = []
    for lang in langs:
        side = find_side(prefix, lang)
        if side is None:
            raise UserError(
                f"{prefix}.{lang} does not exist. Add it beside the other side, or check the "
                f"language {lang!r}."
            )
        sides.append(side)
    return tuple(sides)


def _read_aligned(source: Source, target: Source, encoding: str | None) -> Iterator[Pair]:
    """Lines are counted first, so that no pair of a misaligned corpus is ever used."""
    counts = [_count_lines(side, encoding) for side in (source, target)]
    if max(last_text for _, last_text in counts) > min(lines for lines, _ in counts):
        raise UserError(
            f"{source.location} has {counts[0][0]:,} lines but {target.location} has "
            f"{counts[1][0]:,}. The two sides need one line per sentence, in the same order."
        )
    return zip(read_sentences(source, encoding), read_sentences(target, encoding), strict=False)


def _count_lines(side: Source, encoding: str | None) -> tuple[int, int]:
    """How many lines there are, with and without the blank ones at the end."""
    lines = last_text = 0
    for lines, line in enumerate(read_sentences(side, encoding), 1):
        if line and not line.isspace():
            last_text = lines
    return lines, last_text


def _read_columns(source: Source, request: Request) -> Iterator[list[list[str]]]:
    """The wanted columns of each batch. Those in a struct count, as Hugging Face stores them."""
    tables = (table.flatten() for table in read_tables(source, request))
    first = next(tables)
    columns = request.require_columns(first, source.location)
    for table in chain([first], tables):
        yield [column_texts(table, name) for name in columns]


def column_texts(table: pa.Table, name: str) -> list[str]:
    """A column with ``""`` for each null. One that a batch of JSON records lacks is all null."""
    if name not in table.column_names:
        return [""] * len(table)
    return [text or "" for text in texts_of(table[name])]
