"""Drawing the search toward the n-grams of other translations (Stahlberg et al., 2017).

The bonuses of a batch are one automaton in the language model's format. Sentence ``i`` has its own
empty context, state ``i + 1``, and state 0 stands for a word that none of its hints have.
"""

from collections.abc import Sequence

import numpy as np

from hybridmt_ray.smt.arrays import BEGIN, END, pack, positions_within, sentence_numbers
from hybridmt_ray.smt.language_model import (
    CONTEXT,
    NGRAM,
    LanguageModel,
    empty_table,
    insert_ngrams,
    mark_followers,
)
from hybridmt_ray.smt.vocabulary import Vocabulary

BONUSES = (1.0, 0.9, 0.4, 0.2)
"""For an n-gram of each order that all hints have."""
WORD_COST = 0.9
"""Taken from every word, so that the bonuses do not just make the translation longer."""

NO_HINTS = LanguageModel(np.zeros(0, NGRAM), np.zeros(0, CONTEXT), np.zeros(0, np.int32))


def build_guide(target: Vocabulary, hints: Sequence[Sequence[str]]) -> LanguageModel:
    """The automaton for each sentence's hints."""
    counts = np.array([len(texts) for texts in hints])
    if not counts.any():
        return NO_HINTS
    words, offsets = pack(
        [[BEGIN, *map(target.source_id, target.split(text)), END] for own in hints for text in own]
    )
    present, text = np.unique(words, return_inverse=True)
    tokens = np.full(len(target.folded), len(present), np.int32)
    tokens[present] = np.arange(len(present))
    hint_of = sentence_numbers(offsets)
    sentence_of = np.repeat(np.arange(len(hints)), counts)[hint_of]

    entries = [np.zeros(len(present) + 1, NGRAM)]
    entries[0]["key"] = np.arange(len(present) + 1)
    contexts = [np.zeros(len(hints) + 1, CONTEXT)]
    contexts[0]["backoff"][1:] = -WORD_COST * (counts > 0)
    # For each position: the state and the score of the n-gram that ends there.
    states, scores = sentence_of + 1, np.full(len(text), -WORD_COST, float)
    for extra, bonus in enumerate(BONUSES):
        ends = np.flatnonzero(positions_within(offsets) >= extra)
        keys = states[ends - (extra > 0)] << 32 | text[ends]
        keys, firsts, ngram_of = np.unique(keys, return_index=True, return_inverse=True)
        having = np.bincount(np.unique(ngram_of << 32 | hint_of[ends]) >> 32, minlength=len(keys))
        scores[ends] += bonus * having[ngram_of] / counts[sentence_of[ends]]
        if extra + 1 < len(BONUSES):
            added = np.zeros(len(keys), CONTEXT)
            added["shorter"] = states[ends[firsts]]
            states[ends] = sum(map(len, contexts)) + ngram_of
            contexts.append(added)
        found = np.empty(len(keys), NGRAM)
        found["key"], found["score"], found["state"] = (
            keys,
            scores[ends[firsts]],
            states[ends[firsts]],
        )
        entries.append(found)
    table = empty_table(2 * sum(map(len, entries)))
    insert_ngrams(table, np.concatenate(entries))
    guide = LanguageModel(table, np.concatenate(contexts), tokens[target.folding])
    mark_followers(table, guide.contexts)
    return guide
