"""TMX translation memories, versions 1.1 to 1.4."""

from collections.abc import Iterator
from functools import lru_cache
from importlib.metadata import version
from typing import BinaryIO
from xml.sax.saxutils import quoteattr

import pyarrow as pa
from lxml import etree

from hybridmt_ray.corpus import bilingual, inline, markup
from hybridmt_ray.corpus.languages import closest
from hybridmt_ray.corpus.markup import XML_LANG, Element, sibling_tag
from hybridmt_ray.corpus.registry import Delivery, Format
from hybridmt_ray.corpus.request import KEEP_TARGET, Request
from hybridmt_ray.corpus.sources import Source

# By convention, CAT tools treat a unit with this author as machine translation.
MACHINE = "MT!"
FLAGS_PROPERTY = "x-hybridmt-flags"


def read(source: Source, request: Request) -> Iterator[pa.Table]:
    mark = KEEP_TARGET if request.rewrite else None
    return bilingual.to_tables(_rows(source, request), request, mark)


def _rows(source: Source, request: Request) -> Iterator[bilingual.Row]:
    found: set[str] = set()
    is_usable = False
    for unit in markup.read_units(source, ["tmx"], ["tu"]):
        segments = _segments(unit)
        found.update(segments)
        original, target = _sides(segments, request.source_lang, request.target_lang)
        is_usable |= original is not None and (target is not None or request.purpose == "translate")
        texts = inline.read_pair(original, target, request.codes)
        yield bilingual.Row(unit.get("tuid"), *texts, bool(texts[1] and texts[1].strip()))
    if found and not is_usable:
        raise bilingual.missing_languages(source, request, found)


def _segments(unit: Element) -> dict[str, Element]:
    """By language. TMX 1.1 has ``lang`` where later versions have ``xml:lang``."""
    return {
        variant.get(XML_LANG) or variant.get("lang") or "?": segment
        for variant in unit.iterchildren("{*}tuv", reversed=True)
        for segment in variant.iterchildren("{*}seg")
    }


def _sides(segments: dict[str, Element], source_lang: str, target_lang: str) -> list[Element]:
    labels = _choose(tuple(segments), source_lang, target_lang)
    return [segments.get(label) for label in labels]


@lru_cache(maxsize=1024)
def _choose(labels: tuple[str, ...], source_lang: str, target_lang: str) -> list[str]:
    """Of two regions of a language, the first by name, so that every unit gives the same one."""
    labels = tuple(sorted(labels, key=str.lower))
    return [
        next((labels[position] for position in closest(labels, lang, other)), "")
        for lang, other in ((source_lang, target_lang), (target_lang, source_lang))
    ]


def rewrite(delivery: Delivery, sink: BinaryIO) -> None:
    """Add the target language to each unit that lacks it."""
    layout, rows = delivery.layout, delivery.rows()

    def edit(unit: Element) -> None:
        if markup.local_name(unit) != "tu":
            return
        row = bilingual.next_row(rows)
        original, target = _sides(_segments(unit), layout.source_lang, layout.target_lang)
        if original is None or not row.is_new:
            return
        if target is None:
            language = XML_LANG if original.getparent().get(XML_LANG) else "lang"
            variant = unit.makeelement(sibling_tag(unit, "tuv"), {language: layout.target_lang})
            markup.insert_after(unit[-1], variant)
            target = etree.SubElement(variant, original.tag)
        target.getparent().set("creationid", MACHINE)
        if flags := bilingual.fill(original, target, row):
            target.addprevious(unit.makeelement(sibling_tag(unit, "prop"), type=FLAGS_PROPERTY))
            target.getprevious().text = flags

    markup.copy_document(delivery.sources[0], sink, ["tmx", "body"], ["tu"], edit)


def write(delivery: Delivery, sink: BinaryIO) -> None:
    layout = delivery.layout
    source_lang, target_lang = quoteattr(layout.source_lang), quoteattr(layout.target_lang)
    sink.write(
        f'{markup.DECLARATION}<tmx version="1.4">\n  <header creationtool="hybridmt" '
        f'creationtoolversion="{version("hybridmt")}" segtype="block" o-tmf="hybridmt" '
        f'adminlang="en" srclang={source_lang} datatype="plaintext"/>\n  <body>\n'.encode()
    )
    codes = '<bpt i="{0}" x="{0}"/>', '<ept i="{0}"/>', '<ph x="{0}"/>'
    for number, row in enumerate(bilingual.escaped_rows(delivery, *codes), 1):
        lines = [f'    <tu tuid="{number}">']
        lines.append(f"      <tuv xml:lang={source_lang}><seg>{row.source}</seg></tuv>")
        if row.translation is not None:
            author = f' creationid="{MACHINE}"' if row.is_new else ""
            flags = row.flags and f'<prop type="{FLAGS_PROPERTY}">{row.flags}</prop>'
            lines.append(
                f"      <tuv xml:lang={target_lang}{author}>{flags}"
                f"<seg>{row.translation}</seg></tuv>"
            )
        sink.write("\n".join([*lines, "    </tu>\n"]).encode())
    sink.write(b"  </body>\n</tmx>\n")


FORMATS = [Format("TMX", ("tmx",), read, write, rewrite, is_table=False)]
