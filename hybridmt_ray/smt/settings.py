"""What can be set when an SMT engine is trained."""

from dataclasses import dataclass
from typing import Literal

from hybridmt_ray.errors import UserError

Tokens = Literal["default", "words", "paper"]

_RANGES = {
    "max_phrase_length": (1, 12),
    "table_limit": (1, 200),
    "lm_order": (2, 9),
    "word_classes": (2, 2000),
    "distortion_limit": (0, 30),
    "tuning_rounds": (0, 100),
    "tuning_sentences": (1, 1_000_000),
    "seed": (0, 2**32 - 1),
}


@dataclass(frozen=True)
class SmtSettings:
    """Settings of the phrase-based engine."""

    tokens: Tokens = "default"
    """``default`` keeps Vietnamese in syllables and numbers whole. ``words`` joins Vietnamese
    syllables into words. ``paper`` also makes each digit and symbol a token. Japanese always goes
    through MeCab with UniDic."""
    max_phrase_length: int = 7
    """Most tokens on either side of a phrase pair."""
    table_limit: int = 30
    """Most translations stored for one source phrase."""
    lm_order: int = 5
    """Order of the word language model."""
    word_classes: int = 100
    """How many classes the words of each language are clustered into."""
    preorder: bool = True
    """Learn to put the source into the target's word order before decoding."""
    distortion_limit: int = 6
    """How far the decoder may work ahead of the first untranslated token."""
    tuning_rounds: int = 6
    """How often dev is decoded to tune the feature weights. 0 keeps the starting weights."""
    tuning_sentences: int = 2000
    """Most dev sentences used for tuning."""
    seed: int = 0
    """Seeds every random choice in training."""

    def __post_init__(self) -> None:
        for name, (low, high) in _RANGES.items():
            if not low <= getattr(self, name) <= high:
                raise UserError(f"The setting smt.{name} must be between {low} and {high}.")
