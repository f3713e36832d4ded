"""From a row to the segments that engines translate, and the layout that joins them again."""

import re
from collections.abc import Iterator

from hybridmt_ray.text.glossary import Glossary
from hybridmt_ray.text.languages import (
    HAN,
    KANA,
    LETTER,
    language,
)
from hybridmt_ray.text.layout import Layout, Part, Sentence, Slot
from hybridmt_ray.text.locate import runs_together
from hybridmt_ray.text.markup import ELEMENT, INDEX, Element, parse_markup
from hybridmt_ray.text.normalize import fold
from hybridmt_ray.text.segment import Constraint, Segment
from hybridmt_ray.text.sentences import Cut, split_line
from hybridmt_ray.text.spans import Kind, Span, SpanFinder, overlay
from hybridmt_ray.text.stand_ins import StandIns
from hybridmt_ray.text.unknown import LOOK_ALIKES, add_unknown

# Line breaks, tabs, leader dots and rules: the text on each side is translated by itself.
_BREAK = re.compile(
    r"([\t\n\v\f\r\x1c-\x1e\x85\u2028\u2029]\s*+|[・･]{3,}+|[.．]{4,}+|[…‥]{2,}+|[-_=*─━]{4,}+"
    # So is each entry of a list of reference signs: 1…本体、2…蓋
    r"|(?:^|[、，,] ?)\d{1,4}[a-zａ-ｚ]?(?:[…‥]++|[・･]{2,}+)(?=[^\W\d]))"
)
_LABEL = re.compile(
    r"(?:[-–—*+>#•·▪■□●○◆◇▶►※]{1,6} |[•・▪■●◆※](?![ぁ-ん])"
    r"|(?:\d{1,3}(?:\.\d{1,3}){0,4}[.)]|[a-z]\)|[ivx]{1,4}\)|[IVX]{2,4}\.) "
    r"|(?:\((?:\d{1,3}|[A-Za-z]|[ivx]{2,4})\)|\[\d{1,5}\]|[①-⑳])(?: |(?![ぁ-ん、,~〜(-]))"
    rf"|\d{{1,3}}[.)](?=[{HAN}ァ-ヺ])"
    rf"|\d{{1,4}}[a-z]? (?=[{HAN}ァ-ヺ][{HAN}{KANA}]{{1,15}}$)){{1,3}}"
)
_PLACEMENT = re.compile(f"([{ELEMENT}{INDEX}])")


class Preparer:
    """Splits and protects the rows of one direction.

    ``alphabet`` holds the characters that every engine can read, and ``target_alphabet`` those it
    can write. ``translated_names`` are the acronyms to leave unprotected. Without ``protect``, rows
    are still normalised and split, and glossary terms still required.
    """

    def __init__(
        self,
        source_lang: str,
        target_lang: str,
        alphabet: frozenset[str],
        glossary: Glossary | None = None,
        protect: bool = True,
        *,
        target_alphabet: frozenset[str] | None = None,
        translated_names: frozenset[str] = frozenset(),
    ) -> None:
        self._source, self._target = language(source_lang), language(target_lang)
        self._alphabet = (alphabet | {" "}) - {ELEMENT, INDEX}
        self._glossary, self._protect = glossary, protect
        self._finder = SpanFinder(self._source, self._target, translated_names)
        self._target_alphabet = target_alphabet and target_alphabet | {" "}
        self._look_alikes = {
            ord(mark): plain for mark, plain in LOOK_ALIKES.items() if mark not in alphabet
        }

    def prepare(self, row: str) -> Layout:
        """Lay out one row. It has no segments if it has no words to translate."""
        segments: list[Segment] = []
        if not LETTER.search(row) and not any(map(str.isdigit, row)):
            return Layout(segments, [row], self._target)
        nodes: list[str | Element] = parse_markup(row) if self._protect else [row]
        return Layout(segments, self._read_nodes(nodes, segments), self._target)

    def _read_nodes(self, nodes: list[str | Element], segments: list[Segment]) -> list[Part]:
        parts: list[Part] = []
        texts: list[str] = []
        elements: list[list[Part]] = []
        for node in nodes:
            if isinstance(node, str):
                texts.append(node)
                continue
            written = [node.opening, *self._read_nodes(node.content, segments), node.closing]
            if node.placement:
                texts.append(node.placement)
                elements.append(written)
                continue
            parts += self._read_lines("".join(texts), iter(elements), segments)
            parts += written
            texts, elements = [], []
        return parts + self._read_lines("".join(texts), iter(elements), segments)

    def _read_lines(
        self, text: str, elements: Iterator[list[Part]], segments: list[Segment]
    ) -> list[Part]:
        parts: list[Part] = []
        for index, piece in enumerate(_BREAK.split(text)):
            if index % 2 == 0 or piece[0].isdigit() or piece[0] in "、，,":
                piece = fold(piece, self._source.code)
            if index % 2 and piece[0] == "、" and self._target.spaced and not self._source.spaced:
                piece = ", " + piece[1:].lstrip()
            body = piece.strip()
            if index % 2 or not body:
                parts.append(piece)
                continue
            line = " ".join(body.split())
            if len(body) < len(piece):
                parts.append(piece[: len(piece) - len(piece.lstrip())])
            if label := _LABEL.match(line):
                line = line[label.end() :]
                spaced = self._target.spaced and not self._source.spaced and line
                parts.append(label[0].rstrip() + " " if spaced else label[0])
            if line:
                parts += self._read_line(line, elements, segments)
            if len(body) < len(piece):
                parts.append(piece[len(piece.rstrip()) :])
        return parts

    def _read_line(
        self, line: str, elements: Iterator[list[Part]], segments: list[Segment]
    ) -> list[Part]:
        spans = self._finder.find(line) if self._protect else []
        written = line
        if self._source.spaced and line[:4].isupper():
            line, spans = self._lower_capitals(line, spans)
        in_capitals = line is not written
        if self._glossary is not None:
            spans = overlay(spans, self._glossary.find(line))
        if self._protect:
            spans = add_unknown(line, spans, self._alphabet)
        if in_capitals:
            spans = [
                span._replace(output=written[span.start : span.end])
                if span.kind in (Kind.WORDS, Kind.SYMBOL)
                else span
                for span in spans
            ]
        if self._protect and len(spans) > 1:
            spans = self._finder.merge(line, spans)
        parts: list[Part] = []
        previous, first = None, 0
        for cut in split_line(line, spans, self._source):
            if previous is not None:
                parts.append(self._separator(line[previous.end : cut.start], previous))
            last = first
            while last < len(spans) and spans[last].start < cut.end:
                last += 1
            inside = [
                Span(span.start - cut.start, span.end - cut.start, *span[2:])
                for span in spans[first:last]
            ]
            text = line[cut.start : cut.end]
            if any(map(LETTER.search, _between(text, inside))):
                segment, slots = self._segment(text, inside, elements)
                continues = previous is not None and not previous.is_final
                parts.append(Sentence(len(segments), slots, in_capitals, continues, cut.is_final))
                segments.append(segment)
            else:
                parts += self._copy(text, inside, elements)
            previous, first = cut, last
        return parts

    def _lower_capitals(self, line: str, spans: list[Span]) -> tuple[str, list[Span]]:
        """Engines have seen few titles in capitals, so they get them as ordinary sentences."""
        # Only in Vietnamese does its spelling tell an acronym from a word.
        keeps_names = self._source.code == "vi"
        kept = [s for s in spans if keeps_names or s.kind is not Kind.WORDS or len(s.output) == 1]
        words = " ".join(_between(line, kept))
        lowered = line[0] + line[1:].lower()
        # One short word in plain capitals is more likely an acronym.
        is_title = words.isupper() and (
            len(words.split()) > 1 or not words.isascii() or len(words) > 5
        )
        if is_title and words.lower().upper() == words and len(lowered) == len(line):
            return lowered, kept
        return line, spans

    def _separator(self, gap: str, previous: Cut) -> str:
        """Write what lay between two segments as the target language does."""
        mark = gap.strip()
        if self._source.spaced == self._target.spaced:
            return gap
        if self._target.spaced:
            return mark.replace("、", ",") + " "
        if self._target.code in ("ja", "zh"):
            return mark.replace(",", "、") if mark or previous.is_final else " "
        return gap

    def _segment(
        self, text: str, spans: list[Span], elements: Iterator[list[Part]]
    ) -> tuple[Segment, tuple[Slot, ...]]:
        if not spans:
            return Segment(self._plain(text)), ()
        stand_ins = StandIns(text, spans, self._source, self._alphabet, self._target_alphabet)
        shown, position = "", 0
        constraints, slots = [], []
        for span, following in zip(spans, [*spans[1:], None], strict=True):
            source, target, is_term = stand_ins.choose(span)
            shown += self._plain(text[position : span.start])
            before = shown[-1] if runs_together(shown[-2:], source) else ""
            shown += " " if before else ""
            constraints.append(Constraint(len(shown), len(shown) + len(source), target, is_term))
            rest = self._plain(text[span.end : following.start if following else None][:2])
            after = rest[0] if runs_together(source, rest) else ""
            shown += source + (" " if after else "")
            touching = (before, after) if self._source.spaced or not self._target.spaced else ()
            slots.append(Slot(tuple(_restore(span.output, elements)), *touching))
            position = span.end
        return Segment(shown + self._plain(text[position:]), tuple(constraints)), tuple(slots)

    def _plain(self, text: str) -> str:
        if self._protect and not self._alphabet.issuperset(text):
            return text.translate(self._look_alikes)
        return text

    def _copy(self, text: str, spans: list[Span], elements: Iterator[list[Part]]) -> list[Part]:
        """Write out a text that has no words but its spans."""
        parts: list[Part] = []
        position, previous = 0, ""
        for span in (*spans, Span(len(text), len(text), Kind.OPAQUE, "")):
            between = text[position : span.start]
            if self._target.spaced and not self._source.spaced:
                between = between.replace("、", ", ").replace("。", ".")
            if not between and runs_together(previous, span.output):
                between = "" if runs_together(text[:position][-2:], text[position:][:2]) else " "
            parts += [between, *_restore(span.output, elements)]
            position, previous = span.end, span.output
        return parts


def _between(text: str, spans: list[Span]) -> Iterator[str]:
    position = 0
    for span in spans:
        yield text[position : span.start]
        position = span.end
    yield text[position:]


def _restore(output: str, elements: Iterator[list[Part]]) -> list[Part]:
    """Put each element back where its mark is."""
    if ELEMENT not in output and INDEX not in output:
        return [output]
    parts: list[Part] = []
    for index, piece in enumerate(_PLACEMENT.split(output)):
        parts += next(elements, [piece]) if index % 2 else [piece]
    return parts
