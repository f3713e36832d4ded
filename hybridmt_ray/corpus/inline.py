"""The inline codes of TMX and XLIFF, as the short tags that the translator carries along.

A pair of codes is ``<g1>`` and ``</g1>``, and a lone code ``<x2/>``, numbered by position. Both
formats give the same tags, so a TMX memory matches an XLIFF segment, codes and all.
"""

import copy
import re
from collections.abc import Iterator
from itertools import count
from typing import Literal, NamedTuple

from lxml import etree

from hybridmt_ray.corpus import markup
from hybridmt_ray.corpus.markup import Element, local_name

_WRAPPERS = ("g", "pc", "mrk", "hi")
_CLOSER_OF = {"bpt": "ept", "bx": "ex", "sc": "ec"}
_TAG = re.compile(r"(</?g\d+>|<x\d+/>)")
_INDENTATION = re.compile(r"\n[ \t]+")


class _Code(NamedTuple):
    """``start`` and ``end`` bound an element that holds text. A ``whole`` one is copied as is."""

    role: Literal["start", "end", "whole"]
    element: Element


class Tagged:
    """The content of one source element."""

    def __init__(self, element: Element) -> None:
        pieces = list(_flatten(element))
        words = "".join(piece for piece in pieces if isinstance(piece, str))
        self.codes: dict[str, _Code] = {}
        self._numbers: dict[tuple[object, ...], list[int]] = {}
        self.plain = _unwrapped(words, element)
        self.text = self.plain
        if all(isinstance(piece, str) for piece in pieces):
            return

        literal = {int(tag.strip("</gx>")) for tag in _TAG.findall(words) if len(tag) < 16}
        numbers = (number for number in count(1) if number not in literal)
        tags: dict[int, str] = {}
        for first, last in _pair_up(pieces).items():
            number = next(numbers)
            self._numbers.setdefault(_identity(pieces[first], last), []).append(number)
            tags |= _tags(number, first, last)
        self.codes = {
            tags[position]: piece
            for position, piece in enumerate(pieces)
            if isinstance(piece, _Code)
        }
        self.text = _unwrapped(_joined(pieces, tags), element)

    def text_of_translation(self, element: Element) -> str:
        """A target's text, with this source's tags. A code that the source lacks is left out."""
        pieces = list(_flatten(element))
        numbers = {identity: iter(found) for identity, found in self._numbers.items()}
        tags: dict[int, str] = {}
        for first, last in _pair_up(pieces).items() if numbers else ():
            if number := next(numbers.get(_identity(pieces[first], last), iter(())), None):
                tags |= _tags(number, first, last)
        return _unwrapped(_joined(pieces, tags), element)

    def fill(self, target: Element, translation: str) -> bool:
        """Make ``translation`` the content of ``target``, each tag becoming its code again.

        If a tag is lost, doubled or crossed, all codes follow the text in their first order, which
        keeps the document valid, and the result is False.
        """
        tokens = _TAG.split(markup.legal(translation))
        is_sound = self._is_sound([token for token in tokens if token in self.codes])
        if not is_sound:
            tokens = [token for token in tokens if token not in self.codes] + list(self.codes)
        del target[:]
        target.text = ""
        for token in tokens:
            code = self.codes.get(token)
            if code is None and len(target):
                target[-1].tail = (target[-1].tail or "") + token
            elif code is None:
                target.text = (target.text or "") + token
            elif code.role == "start":
                target = etree.SubElement(target, code.element.tag, code.element.attrib)
            elif code.role == "end":
                target = target.getparent()
            else:
                target.append(copy.deepcopy(code.element))
                target[-1].tail = None
        return is_sound

    def _is_sound(self, tags: list[str]) -> bool:
        still_open = []
        for tag in tags:
            if tag.startswith("<g"):
                still_open.append(tag[1:])
            elif tag.startswith("</") and (not still_open or still_open.pop() != tag[2:]):
                return False
        return sorted(tags) == sorted(self.codes)


def read_pair(source: Element, target: Element, codes: bool) -> tuple[str | None, str | None]:
    """The texts of two elements, either of which may be None, with or without their codes."""
    if source is None or not codes:
        first, second = (None if side is None else Tagged(side).plain for side in (source, target))
        return first, second
    tagged = Tagged(source)
    return tagged.text, None if target is None else tagged.text_of_translation(target)


def with_empty_codes(text: str, opening: str, closing: str, lone: str) -> str:
    """Escaped text for a new document. Each tag becomes a template, filled with its number."""
    pieces = _TAG.split(text)
    pieces[::2] = map(markup.escaped, pieces[::2])
    templates = {"g": opening, "/": closing, "x": lone}
    pieces[1::2] = (templates[tag[1]].format(tag.strip("</gx>")) for tag in pieces[1::2])
    return "".join(pieces)


def _flatten(element: Element) -> Iterator[str | _Code]:
    yield element.text or ""
    for child in element:
        is_protected = child.get("mtype") == "protected" or child.get("translate") == "no"
        if local_name(child) in _WRAPPERS and not is_protected and (child.text or len(child)):
            yield _Code("start", child)
            yield from _flatten(child)
            yield _Code("end", child)
        elif local_name(child):
            yield _Code("whole", child)
        yield child.tail or ""


def _pair_up(pieces: list[str | _Code]) -> dict[int, int | None]:
    """By position, each lone or opening code, with that of its closing code if they nest well."""
    partners: dict[int, int | None] = {}
    still_open: list[tuple[object, int]] = []
    for position, piece in enumerate(pieces):
        if isinstance(piece, str):
            continue
        name, element = local_name(piece.element), piece.element
        link = next(filter(None, map(element.get, ("startRef", "rid", "i", "id"))), None)
        key = element if piece.role != "whole" else (_CLOSER_OF.get(name, name), link)
        if piece.role == "start" or name in _CLOSER_OF:
            still_open.append((key, position))
        elif piece.role == "end" or name in _CLOSER_OF.values():
            depth = _depth_of(key, still_open)
            if depth is not None:
                partners[still_open[depth][1]] = position
                del still_open[depth:]
                continue
        partners[position] = None
    return partners


def _depth_of(key: object, still_open: list[tuple[object, int]]) -> int | None:
    """Where ``key`` was opened, unless that is outside the innermost open element."""
    for depth in reversed(range(len(still_open))):
        if still_open[depth][0] == key:
            return depth
        if not isinstance(still_open[depth][0], tuple):
            break
    return None


def _identity(code: str | _Code, last: int | None) -> tuple[object, ...]:
    """What makes a target's code the same one as a source's."""
    assert isinstance(code, _Code)
    native = code.element.text if code.role == "whole" else None
    name = code.element.get("x") or code.element.get("id") or native
    return local_name(code.element), name, last is None


def _tags(number: int, first: int, last: int | None) -> dict[int, str]:
    if last is None:
        return {first: f"<x{number}/>"}
    return {first: f"<g{number}>", last: f"</g{number}>"}


def _joined(pieces: list[str | _Code], tags: dict[int, str]) -> str:
    return "".join(
        piece if isinstance(piece, str) else tags.get(position, "")
        for position, piece in enumerate(pieces)
    )


def _unwrapped(text: str, element: Element) -> str:
    """In XLIFF, an indented line break is the file's layout, unless it says to keep spaces."""
    if "\n" not in text or local_name(element) == "seg":
        return text
    if markup.inherited(element, markup.XML_SPACE) == "preserve":
        return text
    return " ".join(filter(None, _INDENTATION.split(text)))
