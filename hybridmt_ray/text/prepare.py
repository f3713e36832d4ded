"""From a row to the segments that engines translate, and the layout that joins them again."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from hybridmt_ray.text.capitals import lower_stressed, lower_title
from hybridmt_ray.text.glossary import Glossary
from hybridmt_ray.text.languages import HAN, KANA, LETTER, UNSPACED_LETTER, language
from hybridmt_ray.text.layout import Layout, Part, Sentence, Slot
from hybridmt_ray.text.locate import runs_together
from hybridmt_ray.text.markup import ELEMENT, INDEX, Element, parse_markup
from hybridmt_ray.text.memory import Memory
from hybridmt_ray.text.normalize import fold
from hybridmt_ray.text.segment import Constraint, Segment
from hybridmt_ray.text.sentences import Cut, split_line
from hybridmt_ray.text.spans import Kind, Span, SpanFinder, between, overlay
from hybridmt_ray.text.stand_ins import StandIns
from hybridmt_ray.text.unknown import LOOK_ALIKES, add_unknown

# Line breaks, tabs, leader dots and rules: the text on each side is translated by itself.
_BREAK = re.compile(
    r"([\t\n\v\f\r\x1c-\x1e\x85\u2028\u2029]\s*+|[・･]{3,}+|[.．]{4,}+|[…‥]{2,}+|[-_=*─━]{4,}+"
    r"|\.(?: \.){3,}+"
    # So is each entry of a list of reference signs: 1…本体、2…蓋
    r"|(?:^|[、，,] ?)\d{1,4}[a-zａ-ｚ]?(?:[…‥]++|[・･]{2,}+)(?=[^\W\d]))"
)
# Quicker to look for, and true wherever there is a break.
_MAY_BREAK = re.compile(
    "[\t-\r\x1c-\x1e\x85\u2028\u2029…‥・･.．_=*─━-](?:(?<![・･.．_=*-])|[・･.．_=*-]| \\.)"
)
_LABEL = re.compile(
    r"(?:[-–—*+>#•·▪■□●○◆◇▶►※]{1,6} |[•・▪■●◆※](?![ぁ-ん])"
    r"|(?:\d{1,3}(?:\.\d{1,3}){0,4}[.)]|[a-z]\)|[ivx]{1,4}\)|[IVX]{2,4}\.) "
    r"|(?:\((?:\d{1,3}|[A-Za-z]|[ivx]{2,4})\)|\[\d{1,5}\]|[①-⑳])(?: |(?![ぁ-ん、,~〜(-]))"
    rf"|\d{{1,3}}[.)](?=[{HAN}ァ-ヺ])"
    rf"|\d{{1,4}}[a-z]? (?=[{HAN}ァ-ヺ][{HAN}{KANA}]{{1,15}}$)){{1,3}}"
)
_PLACEMENT = re.compile(f"([{ELEMENT}{INDEX}])")

Elements = Iterator[list[Part]]
"""The parts of each element that a mark in the text stands for, in order."""
_NO_ELEMENTS: Elements = iter(())


@dataclass(slots=True)
class _Draft:
    """What a row's layout gathers besides its parts."""

    segments: list[Segment]
    remembered: bool = False
    flags: tuple[str, ...] = ()
    depth: int = 0
    """How many elements enclose the text that is being read."""

    def add(self, segment: Segment, is_final: bool) -> tuple[int, bool]:
        """Give the segment's number, and whether its translation may end in a full stop."""
        self.segments.append(segment)
        is_phrase = self.depth > 0 and segment.text[-1].isalnum()
        return len(self.segments) - 1, is_final and not is_phrase


class Preparer:
    """Splits and protects the rows of one direction.

    ``alphabet`` holds the characters that every engine can read, and ``target_alphabet`` those it
    can write. ``translated_names`` are the acronyms to leave unprotected. Each sentence that the
    ``memory`` has is taken from it. Without ``protect``, rows are still normalised and split, and
    glossary terms still required.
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
        memory: Memory | None = None,
    ) -> None:
        self._source, self._target = language(source_lang), language(target_lang)
        self._alphabet = (alphabet | {" "}) - {ELEMENT, INDEX}
        self._find_unknown = re.compile(f"[^{re.escape(''.join(sorted(self._alphabet)))}]").search
        self._glossary, self._memory, self._protect = glossary, memory, protect
        self._finder = SpanFinder(self._source, self._target, translated_names)
        self._target_alphabet = target_alphabet and target_alphabet | {" "}
        self._look_alikes = {
            ord(mark): plain for mark, plain in LOOK_ALIKES.items() if mark not in alphabet
        }

    def prepare(self, row: str) -> Layout:
        """Lay out one row. It has no segments if it has no words to translate."""
        if not LETTER.search(row) and not any(map(str.isdigit, row)):
            return Layout([], [row], self._target)
        draft = _Draft([])
        nodes: list[str | Element] = parse_markup(row) if self._protect else [row]
        if len(nodes) == 1 and isinstance(nodes[0], str):
            parts = self._read_lines(nodes[0], _NO_ELEMENTS, draft)
        else:
            parts = self._read_nodes(nodes, draft)
        return Layout(draft.segments, parts, self._target, draft.remembered, draft.flags)

    def _read_nodes(self, nodes: list[str | Element], draft: _Draft) -> list[Part]:
        parts: list[Part] = []
        texts: list[str] = []
        elements: list[list[Part]] = []
        for node in nodes:
            if isinstance(node, str):
                texts.append(node)
                continue
            draft.depth += 1
            written = [node.opening, *self._read_nodes(node.content, draft), node.closing]
            draft.depth -= 1
            if node.placement:
                texts.append(node.placement)
                elements.append(written)
                continue
            parts += self._read_lines("".join(texts), iter(elements), draft)
            parts += written
            texts, elements = [], []
        return parts + self._read_lines("".join(texts), iter(elements), draft)

    def _read_lines(self, text: str, elements: Elements, draft: _Draft) -> list[Part]:
        if not _MAY_BREAK.search(text):
            return self._read_piece(text, elements, draft)
        parts: list[Part] = []
        for index, piece in enumerate(_BREAK.split(text)):
            if index % 2 == 0:
                parts += self._read_piece(piece, elements, draft)
                continue
            if piece[0].isdigit() or piece[0] in "、，,":
                piece = fold(piece, self._source.code)
            if piece[0] == "、" and self._target.spaced and not self._source.spaced:
                piece = ", " + piece[1:].lstrip()
            parts.append(piece)
        return parts

    def _read_piece(self, raw: str, elements: Elements, draft: _Draft) -> list[Part]:
        """One line, with the spaces around it and the label of its list item."""
        piece = fold(raw, self._source.code)
        line = piece.strip()
        if not line:
            # Converters of Word files put a lone variation selector in a tag for a symbol.
            return [raw if raw.isprintable() else piece]
        is_padded = len(line) < len(piece)
        parts: list[Part] = [piece[: len(piece) - len(piece.lstrip())]] if is_padded else []
        if "  " in line or not line.isprintable():
            line = " ".join(line.split())
        if label := _LABEL.match(line):
            line = line[label.end() :]
            spaced = self._target.spaced and not self._source.spaced and line
            parts.append(label[0].rstrip() + " " if spaced else label[0])
        if line:
            parts += self._read_line(line, elements, draft)
        if is_padded:
            parts.append(piece[len(piece.rstrip()) :])
        return parts

    def _read_line(self, written: str, elements: Elements, draft: _Draft) -> list[Part]:
        line, spans, in_capitals = self._find_spans(written)
        cuts = split_line(line, spans, self._source)
        if not spans and len(cuts) == 1 and self._memory is None and LETTER.search(line):
            number, is_final = draft.add(Segment(self._plain(line)), True)
            return [Sentence(number, (), in_capitals, False, is_final)]
        remembered = self._recall(written, cuts)
        parts: list[Part] = []
        previous, last, skip_to = None, 0, 0
        for cut in cuts:
            first = last
            while last < len(spans) and spans[last].start < cut.end:
                last += 1
            if previous is not None and cut.start >= skip_to:
                parts.append(self._separator(line[previous.end : cut.start], previous))
            continues = previous is not None and not previous.is_final
            previous, text, inside = cut, line[cut.start : cut.end], spans[first:last]
            if cut.start in remembered:
                skip_to, translation = remembered[cut.start]
                parts.append(translation)
                draft.remembered = True
            if cut.start < skip_to:
                continue
            if cut.start:
                inside = [Span(s.start - cut.start, s.end - cut.start, *s[2:]) for s in inside]
            if _needs_engine(text, inside):
                segment, slots = self._segment(text, inside, elements)
                number, is_final = draft.add(segment, cut.is_final)
                parts.append(Sentence(number, slots, in_capitals, continues, is_final))
            else:
                parts += self._copy(text, inside, elements)
                if any(map(self._is_unread, inside)):
                    draft.flags = ("copied",)
        return parts

    def _find_spans(self, written: str) -> tuple[str, list[Span], bool]:
        """The line in the case that engines read, its spans, and whether it is a title."""
        line, title = written, None
        spans = self._finder.find(line) if self._protect else []
        if self._source.spaced and line[:4].isupper():
            title = lower_title(line, spans, self._source)
        if title:
            line, spans = title
        elif self._source.code == "vi" and not self._target.spaced:
            line = lower_stressed(line)
        if self._glossary is not None and (terms := self._glossary.find(written)):
            spans = overlay(spans, terms)
        if self._protect and self._find_unknown(line):
            spans = add_unknown(line, spans, self._alphabet)
        if line is not written:
            spans = [
                span._replace(output=written[span.start : span.end])
                if span.kind in (Kind.WORDS, Kind.SYMBOL)
                else span
                for span in spans
            ]
        if self._protect and len(spans) > 1:
            spans = self._finder.merge(line, spans)
        return line, spans, title is not None

    def _recall(self, line: str, cuts: list[Cut]) -> dict[int, tuple[int, str]]:
        """By its start, the end and the translation of each sentence that the memory has."""
        if self._memory is None:
            return {}
        remembered, start = {}, None
        for cut in cuts:
            start = cut.start if start is None else start
            if cut.is_final:
                sentence = line[start : cut.end]
                if not _PLACEMENT.search(sentence) and (target := self._memory.get(sentence)):
                    remembered[start] = cut.end, target
                start = None
        return remembered

    def _is_unread(self, span: Span) -> bool:
        """Whether a span holds words of the source language that the target cannot use."""
        is_foreign = self._target.spaced and not self._source.spaced and span.kind is not Kind.TERM
        return is_foreign and any(
            letter not in self._alphabet for letter in UNSPACED_LETTER.findall(span.output)
        )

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
        self, text: str, spans: list[Span], elements: Elements
    ) -> tuple[Segment, tuple[Slot, ...]]:
        if not spans:
            return Segment(self._plain(text)), ()
        stand_ins = StandIns(text, spans, self._source, self._alphabet, self._target_alphabet)
        shown, position = "", 0
        constraints, slots = [], []
        plain = self._plain if self._find_unknown(text) else str
        for span, following in zip(spans, [*(s.start for s in spans[1:]), len(text)], strict=True):
            source, target, is_term = stand_ins.choose(span)
            shown += plain(text[position : span.start])
            before = shown[-1] if runs_together(shown[-2:], source) else ""
            shown += " " if before else ""
            constraints.append(Constraint(len(shown), len(shown) + len(source), target, is_term))
            position = span.end
            rest = plain(text[position : min(following, position + 2)])
            after = rest[0] if runs_together(source, rest) else ""
            shown += source + (" " if after else "")
            touching = (before, after) if self._source.spaced or not self._target.spaced else ()
            slots.append(Slot(tuple(_restore(span.output, elements)), *touching))
        return Segment(shown + plain(text[position:]), tuple(constraints)), tuple(slots)

    def _plain(self, text: str) -> str:
        if self._protect and self._find_unknown(text):
            return text.translate(self._look_alikes)
        return text

    def _copy(self, text: str, spans: list[Span], elements: Elements) -> list[Part]:
        """Write out a text that has no words but its spans."""
        parts: list[Part] = []
        position, previous = 0, ""
        for span in (*spans, Span(len(text), len(text), Kind.OPAQUE, "")):
            gap = text[position : span.start]
            if self._target.spaced and not self._source.spaced:
                gap = gap.replace("、", ", ").replace("。", ".")
            if not gap and runs_together(previous, span.output):
                gap = "" if runs_together(text[:position][-2:], text[position:][:2]) else " "
            parts += [gap, *_restore(span.output, elements)]
            position, previous = span.end, span.output
        return parts


def _needs_engine(text: str, spans: list[Span]) -> bool:
    """Whether there are words to translate, or terms to put in order."""
    return any(map(LETTER.search, between(text, spans))) or (
        sum(span.kind is Kind.TERM for span in spans) > 1
    )


def _restore(output: str, elements: Elements) -> list[Part]:
    """Put each element back where its mark is."""
    if ELEMENT not in output and INDEX not in output:
        return [output]
    parts: list[Part] = []
    for index, piece in enumerate(_PLACEMENT.split(output)):
        parts += next(elements, [piece]) if index % 2 else [piece]
    return parts
