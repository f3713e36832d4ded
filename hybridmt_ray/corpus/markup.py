"""Streaming XML documents safely, to read their units or to copy them with edits."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, BinaryIO
from xml.sax.saxutils import escape

from lxml import etree

from hybridmt_ray.corpus.sources import Source
from hybridmt_ray.errors import UserError

Element = Any
"""lxml ships no types."""

XML_LANG = "{http://www.w3.org/XML/1998/namespace}lang"
XML_SPACE = "{http://www.w3.org/XML/1998/namespace}space"
DECLARATION = '<?xml version="1.0" encoding="UTF-8"?>\n'

_ILLEGAL = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def local_name(element: Element) -> str:
    """Without the namespace; empty for a comment or a processing instruction."""
    return element.tag.rpartition("}")[2] if isinstance(element.tag, str) else ""


def sibling_tag(element: Element, name: str) -> str:
    """The tag ``name`` in an element's own namespace."""
    return element.tag.removesuffix(local_name(element)) + name


def inherited(element: Element, attribute: str) -> str | None:
    while element is not None and element.get(attribute) is None:
        element = element.getparent()
    return None if element is None else element.get(attribute)


def legal(text: str) -> str:
    """With a space for each control character, which XML cannot hold in any spelling."""
    return _ILLEGAL.sub(" ", text)


def escaped(text: str) -> str:
    return escape(legal(text), {"\r": "&#13;"})


def insert_after(anchor: Element, element: Element) -> None:
    """Add a sibling, indented like its anchor."""
    before = anchor.getprevious()
    indent = anchor.getparent().text if before is None else before.tail
    element.tail, anchor.tail = anchor.tail, None
    anchor.addnext(element)
    anchor.tail = indent if indent and indent.isspace() else None


def _events(
    source: Source, roots: Sequence[str], names: Sequence[str], events: tuple[str, ...]
) -> Iterator[tuple[str, Element]]:
    """No DTD or external entity is ever loaded, and libxml2 caps depth and entity expansion."""
    with source.open() as stream:
        parser = etree.iterparse(
            stream,
            events,
            tag=[f"{{*}}{name}" for name in names],
            resolve_entities="internal",
            load_dtd=False,
            no_network=True,
            huge_tree=False,
        )
        try:
            yield from parser
        except etree.XMLSyntaxError as error:
            cause = parser.error_log[0] if len(parser.error_log) else None
            line, reason = (cause.line, cause.message) if cause else (1, error.msg)
            raise UserError(
                f"{source.location}, line {line}: not well-formed XML ({reason.splitlines()[0]}). "
                "Mend it or export it again. It must be in the encoding that it declares, and "
                "entities defined in other files are not read."
            ) from None
    if local_name(parser.root) not in roots:
        raise UserError(
            f"{source.location} is a <{local_name(parser.root)}> document, not <{roots[0]}>. "
            "Give it the extension of its real format."
        )


def read_units(source: Source, roots: Sequence[str], units: Sequence[str]) -> Iterator[Element]:
    """Each unit, still under its ancestors. All that came before the previous one is dropped."""
    for _, unit in _events(source, roots, units, ("end",)):
        yield unit
        element = unit
        while (parent := element.getparent()) is not None:
            while element.getprevious() is not None:
                del parent[0]
            element = parent


def copy_document(
    source: Source,
    sink: BinaryIO,
    containers: Sequence[str],
    units: Sequence[str],
    edit: Callable[[Element], None],
) -> None:
    """Copy a document as UTF-8 in constant memory. ``containers`` starts with the root's name.

    ``edit`` may change each container's attributes, and anything inside each unit.
    """
    copier = _Copier(sink)
    for event, element in _events(source, containers[:1], (*containers, *units), ("start", "end")):
        is_next = element.getparent() is copier.container
        if local_name(element) in units:
            if event == "end":
                edit(element)
                if is_next:
                    copier.flush(element)
        elif event == "start" and is_next:
            edit(element)
            copier.open(element)
        elif event == "end" and element is copier.container:
            copier.close()
    for comment in copier.closed.itersiblings():
        sink.write(b"\n" + _serialise(comment))
    sink.write(b"\n")


class _Copier:
    """Writes a growing tree from the front, and frees what it has written."""

    def __init__(self, sink: BinaryIO) -> None:
        self.sink = sink
        self.container: Element = None
        self.closed: Element = None
        self.end_tags: list[bytes] = []

    def open(self, element: Element) -> None:
        if self.container is None:
            self._write_prolog(element)
        else:
            self.flush(element)
        shell = etree.Element(element.tag, element.attrib, element.nsmap)
        shell.text = ""
        start, bracket, end = self._undeclared(_serialise(shell)).rpartition(b"<")
        self.sink.write(start)
        self.end_tags.append(bracket + end)
        self.container = element

    def close(self) -> None:
        self.flush(None)
        self.sink.write(self.end_tags.pop())
        self.closed, self.container = self.container, self.container.getparent()

    def flush(self, stop: Element) -> None:
        """Write what the open container holds before ``stop``."""
        self.sink.write(escaped(self.container.text or "").encode())
        self.container.text = None
        while (child := next(iter(self.container), None)) is not stop:
            if child is self.closed:
                self.sink.write(escaped(child.tail or "").encode())
            else:
                self.sink.write(self._undeclared(_serialise(child)))
            self.container.remove(child)

    def _write_prolog(self, root: Element) -> None:
        self.sink.write(DECLARATION.encode())
        if doctype := root.getroottree().docinfo.doctype:
            self.sink.write(doctype.encode() + b"\n")
        for comment in reversed(list(root.itersiblings(preceding=True))):
            self.sink.write(_serialise(comment) + b"\n")

    def _undeclared(self, markup: bytes) -> bytes:
        """lxml repeats on a fragment every namespace that its container already declares."""
        start, bracket, rest = markup.partition(b">")
        for prefix, uri in ({} if self.container is None else self.container.nsmap).items():
            name = f"xmlns:{prefix}" if prefix else "xmlns"
            start = start.replace(f' {name}="{uri}"'.encode(), b"", 1)
        return start + bracket + rest


def _serialise(element: Element) -> bytes:
    return etree.tostring(element, encoding="utf-8")
