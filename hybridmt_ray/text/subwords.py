"""Learn SentencePiece models."""

import io
import string
from collections.abc import Sequence

import sentencepiece

from hybridmt_ray.language_tags import primary_language

SPACE = "▁"
"""How a piece spells a space."""

_MOST_SENTENCES = 1_000_000
_BOUNDARY = "\U000ffffd"  # For private use.
_ALWAYS_KNOWN = string.ascii_letters + string.digits + string.punctuation


def _mark_words(text: str, lang: str) -> str:
    from hybridmt_ray.text.words import split_words

    code = primary_language(lang)
    return " ".join(_BOUNDARY.join(split_words(part, code, True)) for part in text.split())


def learn_subwords(
    texts: Sequence[tuple[str, str]], pieces: int, within_words: bool = False
) -> bytes:
    """A serialized unigram model of (text, language): ``pieces`` or, for a small corpus, fewer.

    It changes no character, knows all of ASCII, and keeps digits apart so that numbers can be
    copied. An alphabet too large for ``pieces`` gets a larger model.
    """
    sample = [
        _mark_words(text, lang) if within_words else text
        for text, lang in texts[:: len(texts) // _MOST_SENTENCES + 1]
    ]
    alphabet = set(_ALWAYS_KNOWN).union(*(text for text, _ in texts))
    sample += sorted(alphabet)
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
        pretokenization_delimiter=_BOUNDARY if within_words else "",
        minloglevel=2,
    )
    return model.getvalue()
