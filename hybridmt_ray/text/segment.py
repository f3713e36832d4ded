"""What an engine is asked to translate."""

from typing import NamedTuple


class Constraint(NamedTuple):
    """``Segment.text[start:end]`` must be translated as ``target``."""

    start: int
    end: int
    target: str
    is_term: bool = False
    """A glossary term, which is words of the target language. Otherwise a protected span."""


class Segment(NamedTuple):
    """One normalised sentence or clause, short enough for any engine.

    The text is ordinary text to a model: a protected span that a model could not copy has been
    replaced by a short stand-in that it can. Constraints are in order and never overlap.
    """

    text: str
    constraints: tuple[Constraint, ...] = ()
