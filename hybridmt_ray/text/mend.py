"""The last resort: edit a translation until it holds each protected span once."""

import re
from collections.abc import Callable
from typing import NamedTuple

from hybridmt_ray.text.languages import HAN, Language
from hybridmt_ray.text.locate import locate, runs_together, wanted_targets
from hybridmt_ray.text.segment import Constraint, Segment

_ROUNDS = 6
_SPACED_GAP = re.compile(r"^|(?= )|(?=[.!?:;,]*$)")
_UNSPACED_GAP = re.compile(rf"^|(?<=[{HAN}ァ-ヺー])(?=[ぁ-ん、])|(?<=、)|(?= )|(?=[。!?:]*$)")
_EMPTIED = re.compile(r"""\( ?\)|\[ ?\]|“ ?”|「 ?」""")


class Fault(NamedTuple):
    """``text[start:end]`` should not be there."""

    start: int
    end: int
    flag: str


def mend(
    segment: Segment, text: str, find_faults: Callable[[str], list[Fault]], target: Language
) -> str | None:
    """Drop what was invented and put in what is missing, or give None if that does not settle.

    An invented number or tag is most often a garbled copy of a missing one, whose place it marks.
    Glossary terms are the engines' to place, and are never pasted in.
    """
    wanted = wanted_targets(segment.constraints)
    for _ in range(_ROUNDS):
        places, rest = locate(text, wanted)
        missing = [
            constraint
            for constraint, place in zip(segment.constraints, places, strict=True)
            if place is None and (not constraint.is_term or re.search(r"\d", constraint.target))
        ]
        faults = sorted(find_faults(rest))
        if not missing and not faults:
            return " ".join(text.split())
        if faults:
            text = _replace_faults(text, faults, missing)
            continue
        for constraint in missing:
            text = _insert(text, locate(text, wanted)[1], constraint, segment, target)
    return None


def _replace_faults(text: str, faults: list[Fault], missing: list[Constraint]) -> str:
    written, position = "", 0
    targets = [constraint.target for constraint in missing]
    for start, end, _ in faults:
        # Take along the letters of a garbled code, and the brackets that a target has itself.
        while start > position and re.match("[A-Z]", text[start - 1]):
            start -= 1
        replacement = targets.pop(0) if targets else ""
        if replacement[:1] == "(" == text[start - 1 : start] and start > position:
            start -= 1
        if replacement[-1:] == ")" == text[end : end + 1]:
            end += 1
        written = _join(_join(written, text[position:start]), replacement)
        position = max(position, end)
    written = _join(written, text[position:])
    return _EMPTIED.sub("", written) if not _EMPTIED.search(text) else written


def _insert(
    text: str, rest: str, constraint: Constraint, segment: Segment, target: Language
) -> str:
    """Put a span between words, about as far into the translation as it was into the source."""
    aim = (
        len(text) * constraint.start / max(1, len(segment.text) - constraint.end + constraint.start)
    )
    gaps = (_SPACED_GAP if target.spaced else _UNSPACED_GAP).finditer(rest)
    place = min((gap.start() for gap in gaps), key=lambda start: abs(start - aim))
    left, right = text[:place], text[place:]
    if target.spaced:
        return f"{left} {constraint.target}{'' if left else ' '}{right}"
    return _join(_join(left, constraint.target), right)


def _join(left: str, right: str) -> str:
    return f"{left} {right}" if runs_together(left, right) else left + right
