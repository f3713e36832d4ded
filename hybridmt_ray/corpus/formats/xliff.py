"""XLIFF 1.x and 2.x, and the dialects of CAT tools. A row is one segment."""

import copy
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple
from xml.sax.saxutils import quoteattr

import pyarrow as pa
from lxml import etree

from hybridmt_ray.corpus import bilingual, inline, markup
from hybridmt_ray.corpus.languages import closeness
from hybridmt_ray.corpus.layout import Delivered
from hybridmt_ray.corpus.markup import Element, inherited, local_name, sibling_tag
from hybridmt_ray.corpus.registry import Delivery, Format
from hybridmt_ray.corpus.request import KEEP_TARGET, Request
from hybridmt_ray.corpus.sources import Source

_CONTAINERS = ("xliff", "file", "body", "group", "bin-unit")
_UNITS = ("trans-unit", "unit")
_UNFINISHED = ("new", "needs-translation", "initial")
_TO_REVIEW = {"state": "needs-review-translation", "state-qualifier": "mt-suggestion"}


class Segment(NamedTuple):
    name: str | None
    source: Element
    target: Element
    """None if there is none yet."""
    locked: bool
    finished: bool
    trados: Element = None
    """The ``sdl:seg`` in which Trados keeps this segment's status."""


def read(source: Source, request: Request) -> Iterator[pa.Table]:
    return bilingual.to_tables(_rows(source, request), request, KEEP_TARGET)


def _rows(source: Source, request: Request) -> Iterator[bilingual.Row]:
    wanted = request.source_lang, request.target_lang
    translating = request.purpose == "translate"
    skipped: set[str] = set()
    is_usable = False
    for unit in markup.read_units(source, ["xliff"], _UNITS):
        declared = _languages(unit)
        source_fits, target_fits = map(_fits, declared, wanted)
        forward = source_fits and (target_fits or (translating and not request.rewrite))
        backward = not translating and all(map(_fits, declared, wanted[::-1]))
        if not forward and not backward:
            skipped.add(" to ".join(lang or "any language" for lang in declared))
            if translating:
                raise bilingual.missing_languages(source, request, skipped)
            continue
        is_usable = True
        for segment in _segments(unit):
            # As a corpus, only finished targets count: the others are drafts or copies.
            has_target = segment.finished and (target_fits or backward)
            target = segment.target if has_target else None
            texts = inline.read_pair(segment.source, target, request.codes)
            first, second = texts if forward else texts[::-1]
            yield bilingual.Row(segment.name, first, second, segment.locked or has_target)
    if skipped and not is_usable:
        raise bilingual.missing_languages(source, request, skipped)


def _languages(unit: Element) -> tuple[str | None, str | None]:
    if local_name(unit) == "unit":
        return inherited(unit, "srcLang"), inherited(unit, "trgLang")
    return inherited(unit, "source-language"), inherited(unit, "target-language")


def _fits(declared: str | None, lang: str) -> bool:
    return not declared or closeness(declared, lang) > 0


def _child(element: Element, name: str) -> Element:
    return next(element.iterchildren(f"{{*}}{name}"), None)


def _words(element: Element) -> str:
    return "" if element is None else "".join(element.itertext()).strip()


def _is_finished(source: Element, target: Element, state: str | None) -> bool:
    """Without a state, a target that repeats its source is a placeholder, as many tools write."""
    if not _words(target):
        return False
    return state not in _UNFINISHED if state else _words(target) != _words(source)


def _segments(unit: Element) -> list[Segment]:
    locked = inherited(unit, "translate") == "no" or any(
        name.rpartition("}")[2] == "locked" and value in ("true", "yes", "locked")
        for name, value in unit.items()
    )
    if local_name(unit) == "trans-unit":
        return _segments_of_version_1(unit, locked)
    segments = []
    for segment in unit.iterchildren("{*}segment"):
        source, target = _child(segment, "source"), _child(segment, "target")
        if source is not None:
            name = "/".join(filter(None, (unit.get("id"), segment.get("id"))))
            finished = _is_finished(source, target, segment.get("state"))
            segments.append(Segment(name, source, target, locked, finished))
    return segments


def _segments_of_version_1(unit: Element, locked: bool) -> list[Segment]:
    source, target = _child(unit, "source"), _child(unit, "target")
    if source is None:
        return []
    state = None if target is None else target.get("state")
    state = "final" if unit.get("approved") == "yes" else state
    sources, targets = _markers(_child(unit, "seg-source")), _markers(target)
    finished = _is_finished(source, target, state)
    if not sources or (finished and sources.keys().isdisjoint(targets)):
        return [Segment(unit.get("id"), source, target, locked, finished)]

    statuses = {status.get("id"): status for status in unit.iterfind("{*}seg-defs/{*}seg")}
    segments = []
    for mid, marker in sources.items():
        trados = statuses.get(mid.replace("_x0020_", " "))
        status = {} if trados is None else trados.attrib
        finished = _is_finished(marker, targets.get(mid), state or status.get("conf"))
        is_locked = locked or status.get("locked") == "true"
        name = f"{unit.get('id')}/{mid}"
        segments.append(Segment(name, marker, targets.get(mid), is_locked, finished, trados))
    return segments


def _markers(element: Element) -> dict[str, Element]:
    """The ``mrk`` elements that cut a version 1 source or target into segments, by ``mid``."""
    markers = () if element is None else element.iter("{*}mrk")
    return {marker.get("mid", ""): marker for marker in markers if marker.get("mtype") == "seg"}


def rewrite(delivery: Delivery, sink: BinaryIO) -> None:
    """Fill in the targets that are neither locked nor finished, marked for review."""
    rows = delivery.rows()

    def edit(element: Element) -> None:
        if local_name(element) in _UNITS:
            for segment in _segments(element):
                _deliver(element, segment, bilingual.next_row(rows))
            return
        for source_name, name in (("srcLang", "trgLang"), ("source-language", "target-language")):
            if element.get(source_name) and not element.get(name):
                element.set(name, delivery.layout.target_lang)

    markup.copy_document(delivery.sources[0], sink, _CONTAINERS, _UNITS, edit)


def _deliver(unit: Element, segment: Segment, row: Delivered) -> None:
    if segment.locked or segment.finished:
        return
    flags = row.flags
    if row.is_new:
        flags = bilingual.fill(segment.source, _target_for(unit, segment), row)
        if local_name(unit) == "unit":
            segment.source.getparent().attrib.update(
                {"state": "translated", "subState": "hybridmt:needs-review"}
            )
        else:
            _child(unit, "target").attrib.update(_TO_REVIEW)
            unit.attrib.pop("approved", None)
        if segment.trados is not None:
            segment.trados.attrib.update({"conf": "Draft", "origin": "mt"})
            segment.trados.attrib.pop("percent", None)
    if flags:
        _add_note(unit, flags)


def _target_for(unit: Element, segment: Segment) -> Element:
    """The element that takes a segment's translation, made if need be."""
    if segment.target is not None:
        return segment.target
    holder = segment.source.getparent() if local_name(unit) == "unit" else unit
    segmented = _child(holder, "seg-source")
    target = _child(holder, "target")
    if target is None:
        source = _child(holder, "source")
        target = holder.makeelement(sibling_tag(unit, "target"))
        if space := source.get(markup.XML_SPACE):
            target.set(markup.XML_SPACE, space)
        markup.insert_after(source if segmented is None else segmented, target)
    if local_name(segment.source) != "mrk":
        return target
    if not _markers(target):
        # The codes and spaces between segments carry over.
        target.text, target[:] = segmented.text, copy.deepcopy(segmented)[:]
        for marker in _markers(target).values():
            marker.text, marker[:] = None, []
    marker = _markers(target).get(segment.source.get("mid", ""))
    if marker is None:
        marker = etree.SubElement(target, segment.source.tag, segment.source.attrib)
    return marker


def _add_note(unit: Element, flags: str) -> None:
    """Each version's schema fixes where notes go."""
    note = unit.makeelement(sibling_tag(unit, "note"))
    note.text = flags
    if local_name(unit) == "trans-unit":
        note.set("from", "hybridmt")
        *_, last = unit.iterchildren("{*}source", "{*}seg-source", "{*}target")
        markup.insert_after(last, note)
        return
    note.set("category", "hybridmt")
    if _child(unit, "notes") is None:
        first = next(unit.iterchildren("{*}originalData", "{*}segment", "{*}ignorable"))
        first.addprevious(unit.makeelement(sibling_tag(unit, "notes")))
    _child(unit, "notes").append(note)


def write(delivery: Delivery, sink: BinaryIO) -> None:
    """A new document, in version 1.2, which every CAT tool opens."""
    layout = delivery.layout
    sink.write(
        f'{markup.DECLARATION}<xliff xmlns="urn:oasis:names:tc:xliff:document:1.2" version="1.2">\n'
        f'  <file original={quoteattr(markup.legal(delivery.sources[0].name))} datatype="plaintext"'
        f" source-language={quoteattr(layout.source_lang)}"
        f" target-language={quoteattr(layout.target_lang)}>\n    <body>\n".encode()
    )
    to_review = "".join(f' {name}="{value}"' for name, value in _TO_REVIEW.items())
    codes = '<bx id="{0}" rid="{0}"/>', '<ex id="{0}e" rid="{0}"/>', '<x id="{0}"/>'
    for number, row in enumerate(bilingual.escaped_rows(delivery, *codes), 1):
        lines = [f'      <trans-unit id="{number}" xml:space="preserve">']
        lines.append(f"        <source>{row.source}</source>")
        if row.translation is not None:
            lines.append(f"        <target{to_review * row.is_new}>{row.translation}</target>")
        if row.flags:
            lines.append(f'        <note from="hybridmt">{row.flags}</note>')
        sink.write("\n".join([*lines, "      </trans-unit>\n"]).encode())
    sink.write(b"    </body>\n  </file>\n</xliff>\n")


_EXTENSIONS = ("xlf", "xliff", "sdlxliff", "mqxliff", "mxliff")
FORMATS = [Format("XLIFF", _EXTENSIONS, read, write, rewrite, is_table=False)]
