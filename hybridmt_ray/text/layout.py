"""How the translations of a row's segments go back together."""

from collections.abc import Sequence
from typing import NamedTuple

from hybridmt_ray.text.languages import Language
from hybridmt_ray.text.locate import locate, runs_together, wanted_targets, with_month_name
from hybridmt_ray.text.segment import Segment

_NEVER_NAMES = frozenset(
    """the a an and or but in on at of to for with by when if while which that this these it is
    as so then wherein said le la les un une des et ou dans en de du pour par avec qui que
    ce il der die das ein eine und oder wobei mit bei wenn""".split()  # noqa: SIM905
)


class Slot(NamedTuple):
    """What is delivered where the engine wrote one constraint's target."""

    parts: "tuple[Part, ...]"
    before: str = ""
    after: str = ""
    """The characters that touched the span until a space was put between, for the engine."""


class Sentence(NamedTuple):
    """The translation of one segment."""

    segment: int
    slots: tuple[Slot, ...] = ()
    in_capitals: bool = False
    continues: bool = False
    """A clause that does not begin its sentence."""
    is_final: bool = True


Part = str | Sentence


class Layout(NamedTuple):
    """The segments of one row and all that bypasses the engines."""

    segments: Sequence[Segment]
    parts: Sequence[Part]
    target: Language
    remembered: bool = False
    """Some of its sentences came from the memory."""
    flags: tuple[str, ...] = ()
    """``copied``, if a sentence stays as it is because the engines can read none of its words."""

    def assemble(self, translations: Sequence[str]) -> str:
        """Join one translation for each segment, with every protected span put back."""
        return self._join(self.parts, translations)

    def _join(self, parts: Sequence[Part], translations: Sequence[str]) -> str:
        if len(parts) == 1:
            return parts[0] if isinstance(parts[0], str) else self._write(parts[0], translations)
        return "".join(
            [part if isinstance(part, str) else self._write(part, translations) for part in parts]
        )

    def _write(self, sentence: Sentence, translations: Sequence[str]) -> str:
        segment = self.segments[sentence.segment]
        text = " ".join(translations[sentence.segment].split())
        if not sentence.is_final and text.endswith((".", "。", ",", "、", ";")):
            closes_span = any(
                text.endswith(constraint.target) for constraint in segment.constraints
            )
            if text[-1] != segment.text[-1] and not closes_span:
                text = text[:-1].rstrip()
        if sentence.continues and text[:1] in ",、" and text[:1] != segment.text[0]:
            text = text[1:].lstrip()
        if not sentence.slots:
            return self._recase(text, sentence, True)
        places, _ = locate(text, wanted_targets(segment.constraints))
        written, position = "", 0
        previous = Slot(())
        for (start, end), number in sorted((p, n) for n, p in enumerate(places) if p is not None):
            slot = sentence.slots[number]
            between = _close_up(text[position:start], previous.after, slot.before)
            content = self._join(slot.parts, translations)
            if segment.constraints[number].is_term and _is_recased(text[start:end], content):
                content = self._recase(text[start:end], sentence, start == 0)
            written += self._recase(between, sentence, position == 0)
            # A stand-in may touch what its content may not, as "(20)" may a word.
            if not slot.before and runs_together(written[-2:], content):
                written += " "
            written, position, previous = written + content, end, slot
        between = _close_up(text[position:], previous.after, "")
        written += self._recase(between, sentence, position == 0)
        # An unchecked translation may lack a span. It is delivered all the same.
        for constraint, slot, place in zip(
            segment.constraints, sentence.slots, places, strict=True
        ):
            if place is None and not constraint.is_term:
                written += " " + self._join(slot.parts, translations)
        return written

    def _recase(self, text: str, sentence: Sentence, is_first: bool) -> str:
        if sentence.in_capitals:
            return text.upper()
        if not (is_first and text):
            return text
        source = self.segments[sentence.segment].text
        if sentence.continues and text[0].isupper() and text[0] != source[0]:
            first, _, rest = text.partition(" ")
            is_vietnamese_word = self.target.code == "vi" and first.istitle() and rest[:1].islower()
            if is_vietnamese_word or first.lower() in _NEVER_NAMES:
                return text[0].lower() + text[1:]
        return text


def _is_recased(found: str, term: str) -> bool:
    """A term in lower case takes the case the engine gave it. One with capitals keeps its own."""
    return term.islower() and found.lower() in (term, with_month_name(term))


def _close_up(text: str, left: str, right: str) -> str:
    """Take back the spaces put around a span, where its old neighbours are beside it again."""
    if left and text.startswith(" " + left):
        text = text[1:]
    if right and (text.endswith(right + " ") or text == " "):
        text = text[:-1]
    return text
