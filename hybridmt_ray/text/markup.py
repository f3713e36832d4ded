"""Inline tags: which of them pair up, and what each pair encloses.

An element's content is translated by itself and the whole element is one span of the text around
it, so no engine can cross two tags or move a word out of its element.
"""

import re
from typing import NamedTuple

from hybridmt_ray.text.normalize import fold

MAX_DEPTH = 32
"""Elements nested deeper stay where they are and split the text around them."""

_NAME = r"[A-Za-z][A-Za-z0-9_:.-]{0,63}+"
_VALUE = r"""(?:"[^"]{0,8192}+"|'[^']{0,8192}+'|[^\s"'<>=]{1,256}(?<!/))"""
_FLAGS = "checked|disabled|selected|required|readonly|hidden|controls|open|download|multiple"
_KEY = rf"[@:#*]?{_NAME}"
# Any name may stand alone beside one with a value. Without that, "a<b and c>d" would be a tag.
_ATTRIBUTES = (
    rf"(?:(?=[^<>=]{{1,256}}+=\s*+[\"'])(?:\s++{_KEY}(?:\s*+=\s*+{_VALUE})?){{1,64}}+"
    rf"|(?:\s++(?:{_KEY}\s*+=\s*+{_VALUE}|{_FLAGS})){{0,64}}+)"
)
TAG = (
    rf"<(?:/?(?:{_NAME}|\d{{1,3}}(?=/?>)){_ATTRIBUTES}\s*+/?>"
    r"|!--[^<>]{0,8192}?-->|(?:[?!][A-Za-z]|!\[CDATA\[|%)[^<>]{0,512}+>)"
)
_BRACKET_TAG = r"\[/?(?:[bius]|url|color|size|quote|code)(?:=[^\[\]]{1,512}+)?\]"
_MARK = re.compile(f"{TAG}|[【】\ufffb\ufffc]")
_MARK_OR_BRACKET_TAG = re.compile(f"{_MARK.pattern}|{_BRACKET_TAG}")
_MAY_HAVE_MARKS = re.compile("[<＜【】\ufffb\ufffc[]")
_FULL_WIDTH_TAG = re.compile("＜[/／]?[!-~！-～]{1,16}?＞")
_TAG_NAME = re.compile(r"[<\[]/?([^\s/>\]=]*)")
_BLOCKS = "p br hr div li ul ol dl dt dd tr td th table h1 h2 h3 h4 h5 h6 claim claim-text heading"
_VERBATIM = "code kbd tt samp var script style math ph bpt ept it"
_EMPTY_PAIRS = {"bx": "ex", "sc": "ec"}
_ENDS_SENTENCE = re.compile(r"[.!?。！？]\s*$")

# These stand in the text for elements while it is split and searched. An index is part of a word.
ELEMENT, INDEX = "\ufffc", "\ufffb"


class Element(NamedTuple):
    """A pair of tags with its content. A lone tag or a piece of code has only ``opening``."""

    opening: str
    content: "list[str | Element]"
    closing: str
    placement: str
    """ELEMENT, INDEX, or empty where the element stays between the texts before and after it."""


def _name(mark: str) -> str:
    match = _TAG_NAME.match(mark)
    return match[1].lower() if match else "【"


def _pair_up(marks: list[re.Match[str]]) -> dict[int, int]:
    """Map the index of each opening tag that is closed to that of its closing tag."""
    partners: dict[int, int] = {}
    stack: list[tuple[str, int]] = []
    waiting: dict[str, int] = {}
    for index, mark in enumerate(marks):
        text, name = mark[0], _name(mark[0])
        if text[1:2] == "/" or text == "】" or name in _EMPTY_PAIRS.values():
            while waiting.get(name):
                opened, opener = stack.pop()
                waiting[opened] -= 1
                if opened == name:
                    partners[opener] = index
                    break
        elif name in _EMPTY_PAIRS or not (text.endswith("/>") or text in (ELEMENT, INDEX)):
            name = _EMPTY_PAIRS.get(name, name)
            stack.append((name, index))
            waiting[name] = waiting.get(name, 0) + 1
    return partners


def parse_markup(row: str) -> list[str | Element]:
    """Split a row into text and elements. A tag keeps its bytes, unless it is full-width."""
    if not _MAY_HAVE_MARKS.search(row):
        return [row]
    if "＜" in row:
        row = _FULL_WIDTH_TAG.sub(lambda tag: fold(tag[0], ""), row)
    marks = list((_MARK_OR_BRACKET_TAG if "[/" in row else _MARK).finditer(row))
    if not marks:
        return [row]
    partners = _pair_up(marks)

    def read(position: int, first: int, last: int, depth: int) -> list[str | Element]:
        nodes: list[str | Element] = []
        index = first
        while index < last:
            opening, name = marks[index], _name(marks[index][0])
            nodes.append(row[position : opening.start()])
            stays = name in _BLOCKS.split() or depth == MAX_DEPTH
            partner = index if depth == MAX_DEPTH else partners.get(index, index)
            closing = marks[partner]
            inside = row[opening.end() : closing.start()]
            is_index = name in ("sub", "sup") and partner != index and len(inside) <= 12
            if partner == index or is_index or name in _VERBATIM.split():
                placement = "" if stays else INDEX if is_index else ELEMENT
                nodes.append(Element(row[opening.start() : closing.end()], [], "", placement))
            else:
                is_heading = name == "【" and not row[position : opening.start()].strip()
                stays = stays or is_heading or bool(_ENDS_SENTENCE.search(inside[-8:]))
                content = read(opening.end(), index + 1, partner, depth + 1)
                nodes.append(Element(opening[0], content, closing[0], "" if stays else ELEMENT))
            position, index = closing.end(), partner + 1
        nodes.append(row[position : marks[last].start() if last < len(marks) else len(row)])
        return nodes

    return read(0, 0, len(marks), 0)
