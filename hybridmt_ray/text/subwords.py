"""Learn SentencePiece models."""

import io
import string
from collections.abc import Sequence

import sentencepiece

SPACE = "▁"
"""How a piece spells a space."""

_MOST_SENTENCES = 1_000_000
_ALWAYS_KNOWN = string.ascii_letters + string.digits + string.punctuation


def learn_subwords(texts: Sequence[str], pieces: int, threads: int = 1) -> bytes:
    """A serialized unigram model of about ``pieces`` pieces, and fewer for a small corpus.

    It changes no character, knows all of ASCII, and keeps digits apart so that numbers can be
    copied. An alphabet too large for ``pieces`` gets a larger model.
    """
    sample = [*texts[:: len(texts) // _MOST_SENTENCES + 1], " ".join(_ALWAYS_KNOWN)]
    alphabet = set().union(*sample)
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(sample),
        model_writer=model,
        vocab_size=max(pieces, len(alphabet) * 5 // 4),
        hard_vocab_limit=False,
        character_coverage=1.0,
        normalization_rule_name="identity",
        split_digits=True,
        bos_id=-1,
        eos_id=-1,
        max_sentence_length=1 << 16,
        num_threads=threads,
        minloglevel=2,
    )
    return model.getvalue()
