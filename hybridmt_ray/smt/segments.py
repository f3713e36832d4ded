"""From segments to the decoder's arrays, and from its output to text."""

from collections.abc import Container, Sequence
from decimal import Decimal
from typing import NamedTuple

import numpy as np

from hybridmt_ray.smt.arrays import CODE, NAME, NUMBER, frozen, pack
from hybridmt_ray.smt.hints import build_guide
from hybridmt_ray.smt.model import Model
from hybridmt_ray.smt.options import Source
from hybridmt_ray.smt.preordering import preorder
from hybridmt_ray.smt.vocabulary import SMALL_NUMBERS
from hybridmt_ray.text.detokenize import join_words
from hybridmt_ray.text.number_words import has_number_words, word_values
from hybridmt_ray.text.segment import Constraint, Segment

LONGEST_CONSTRAINT = 4
"""In source tokens. A longer protected span is decoded as a single token."""


class Encoded(NamedTuple):
    """A batch of segments, ready to decode."""

    source: Source
    texts: list[list[str]]
    """What is written for each token if it is copied. For a constraint's first, the target."""


def _constrained(model: Model, text: str, constraint: Constraint) -> tuple[list[int], list[int]]:
    """A constraint's source and target words.

    A protected span reads as it will be written, so that phrases around such spans match it.
    """
    tokens = model.target.split(constraint.target)
    required = [model.target.target_id(token) for token in tokens]
    written = text[constraint.start : constraint.end] if constraint.is_term else constraint.target
    words = [model.source.source_id(token) for token in model.source.split(written)]
    longest = model.phrase_length if constraint.is_term else LONGEST_CONSTRAINT
    if required and 0 < len(words) <= min(longest, model.phrase_length):
        return words, required
    return ([NAME], required) if constraint.is_term and required else ([CODE], [CODE])


def _unasked(model: Model, segment: Segment) -> list[int]:
    """Target words that would invent a number, or write a protected span a second time."""
    text, constraints = segment
    borders = [0, *(border for span in constraints for border in span[:2]), len(text)]
    free = " ".join(text[start:end] for start, end in zip(borders[::2], borders[1::2], strict=True))
    spellings = {span.target for span in constraints if not (span.is_term or span.target.islower())}
    if has_number_words(model.source.lang):
        values = word_values(free, model.source.lang)
        spellings.update(number for number in SMALL_NUMBERS if Decimal(number) not in values)
    spellings.difference_update(model.source.split(free))
    target = model.target
    whole = [target.target_ids[spelling] for spelling in spellings if spelling in target.target_ids]
    return whole + [word for part in spellings for word in target.hyphenated.get(part, ())]


def encode(
    model: Model,
    segments: Sequence[Segment],
    hints: Sequence[Sequence[str]] = (),
    strict: bool = False,
) -> Encoded:
    """Tokenize and preorder. Every number and code becomes a constraint if it is not one yet."""
    vocabulary, known = model.source, model.source.source_ids.get
    sentences, texts = [], []
    required: list[list[int]] = []
    owned: list[int] = []
    owners: list[int] = []
    base = 0
    for text, constraints in segments:
        words: list[int] = []
        tokens: list[str] = []
        done = 0
        for constraint in (*constraints, None):
            plain = vocabulary.split(text[done : constraint.start if constraint else None])
            ids = [known(token) or vocabulary.source_id(token) for token in plain]
            if NUMBER in ids or CODE in ids:
                for position, word in enumerate(ids, base + len(words)):
                    if word in (NUMBER, CODE):
                        owned.append(position)
                        owners.append(len(required))
                        required.append([word])
            words += ids
            tokens += plain
            if constraint:
                ids, target = _constrained(model, text, constraint)
                owned += range(base + len(words), base + len(words) + len(ids))
                owners += [len(required)] * len(ids)
                required.append(target)
                words += ids
                tokens += [constraint.target] * len(ids)
                done = constraint.end
        sentences.append(words)
        texts.append(tokens)
        base += len(words)
    packed = frozen(pack(sentences))
    owner_of = np.full(base, -1, np.int32)
    owner_of[owned] = owners
    joined = (owner_of >= 0) & (np.diff(owner_of, prepend=-1) == 0)
    origins = preorder(model.preorderer, packed, joined)
    banned = pack([_unasked(model, segment) if strict else [] for segment in segments])
    guide = build_guide(model.target, hints)
    return Encoded(Source(packed, origins, owner_of, pack(required), banned, guide), texts)


def write(
    model: Model, text: str, tokens: list[str], translation: list[int], terms: Container[str] = ()
) -> str:
    """The text of one decoded translation of ``text``, whose tokens ``encode`` gave.

    ``terms`` are ordinary words, so one that opens a sentence takes a capital.
    """
    target, spellings = model.target, model.target.spellings
    verbatim: Container[int] = ()
    if min(translation, default=0) < 0:
        translation = [word for word in translation if word >= 0 or tokens[~word]]
        verbatim = {
            index
            for index, word in enumerate(translation)
            if word < 0 and tokens[~word] not in terms
        }
    words = [spellings[word] if word >= 0 else tokens[~word] for word in translation]
    is_clause = model.source.capitalises and text[:1].islower()
    capitals = target.capitalises and not is_clause
    return join_words(words, target.lang, text, verbatim, capitals, target.tokens == "paper")
