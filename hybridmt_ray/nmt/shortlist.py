"""Which output pieces each source piece may need, from word alignments of the corpus."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain

import numpy as np

from hybridmt_ray.nmt.feeding import Lesson
from hybridmt_ray.nmt.quantized import search_batches
from hybridmt_ray.nmt.vocabulary import Tokens, Vocabulary

Shortlist = dict[int, set[int]]

_COMMONEST = 400
_PER_PIECE = 100
_FEWEST_SIGHTINGS = 3


def learn_shortlist(vocabulary: Vocabulary, lesson: Lesson) -> Shortlist:
    """A source token that the corpus hardly has is left out.

    The commonest target pieces are listed under a token that every source has.
    """
    from hybridmt_ray.smt.alignment import align_sentences

    read, written = vocabulary.source, vocabulary.target
    sources = [tokens[:-1] for tokens in read.encode(lesson.sources)]
    targets = [tokens[:-1] for tokens in written.encode(lesson.targets)]
    aligned: Shortlist = {}
    source, target, links = align_sentences(sources, targets)
    order = np.argsort(-links, kind="stable")
    for token, translation in zip(source[order].tolist(), target[order].tolist(), strict=True):
        if len(aligned.setdefault(token, set())) < _PER_PIECE:
            aligned[token].add(translation)

    shortlist = {read.end: {written.end}}
    always = (
        shortlist.setdefault(read.numbers[lesson.tag], set()) if lesson.tag else shortlist[read.end]
    )
    always.update(token for token, _ in Counter(chain(*targets)).most_common(_COMMONEST))
    spelt = {spelling: token for token, spelling in enumerate(written.spellings) if spelling}
    for token, sightings in Counter(chain(*sources)).items():
        if sightings >= _FEWEST_SIGHTINGS:
            # Names and numbers are copied, with or without their space, whole or by letter.
            bare = read.spellings[token].strip()
            copies = (bare, f" {bare}", *(bare if bare.isascii() else ()))
            shortlist[token] = aligned.get(token, set()) | {spelt[c] for c in copies if c in spelt}
            shortlist[token].add(written.end)
    return shortlist


def share_spoiled(
    shortlist: Shortlist, sources: Sequence[Tokens], translations: Sequence[Tokens]
) -> float:
    """Of the translations that would be searched under the shortlist, those that it rules out."""
    spoiled = []
    for batch, shortlisted in search_batches(sources, set(shortlist)):
        if shortlisted:
            tokens = set(chain(*(sources[index] for index in batch)))
            allowed = set().union(*(shortlist[token] for token in tokens))
            spoiled += [not allowed.issuperset(translations[index]) for index in batch]
    return sum(spoiled) / len(spoiled) if spoiled else 1.0
