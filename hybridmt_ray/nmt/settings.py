"""What can be set for the neural engine's training."""

import math
from dataclasses import dataclass, field, fields
from typing import Literal

from hybridmt_ray.errors import UserError
from hybridmt_ray.nmt.shape import Shifted

Variant = Literal["plain", "bert-fused", "vec-trans"]
TargetMethod = Literal["rotation", "coordinate"]

FEWEST_SCORED = 50
"""Pairs that a vector map can be learned from."""

_SHARES = {"dropout", "label_smoothing", "subword_sampling"}
_MAY_BE_ZERO = _SHARES | {"r_drop", "weight_decay", "seed", "drop_net", "bert_cache_gb"}


@dataclass(frozen=True)
class VecTransSettings:
    """How the vector map is learned, and where its shift enters the Transformer."""

    sbert: str = "sentence-transformers/paraphrase-multilingual-mpnet-base-v2"
    """The sentence-transformers model (hub name or folder) that scores each pair."""
    sbert_lacks: tuple[str, ...] | None = None
    """The corpus's languages that `sbert` does not know. By default these are looked up for the
    paraphrase-multilingual models, and any other model is taken to know both."""
    substitutes: dict[str, str] | None = None
    """Languages that stand in for the one that `sbert` lacks. By language code: `column` for that
    column of the training corpus, or a system that translates the other side into it."""
    threshold: float = 0.9
    """Only pairs that score above this teach the map."""
    scored_pairs: int = 100_000
    """The most training pairs to score. A larger corpus is sampled evenly."""
    target: TargetMethod = "rotation"
    """How a source vector is moved until its cosine with the target's is the pair's score."""
    readings: tuple[Shifted, ...] = ("memory", "embeddings")
    """The shifted vectors replace the `memory` that every layer attends to, or the encoder's
    `embeddings`. Each reading named here is trained, and dev picks."""

    def __post_init__(self) -> None:
        if not 0 <= self.threshold < 1:
            raise UserError(
                f"nmt.vec_trans.threshold is {self.threshold}. Make it a cosine from 0 to below 1."
            )
        if self.scored_pairs < FEWEST_SCORED:
            raise UserError(
                f"nmt.vec_trans.scored_pairs is {self.scored_pairs}. "
                f"Make it {FEWEST_SCORED} or more."
            )
        if not self.readings:
            raise UserError("nmt.vec_trans.readings is empty. Name memory, embeddings or both.")


@dataclass(frozen=True)
class NmtSettings:
    """Whatever is left as None follows the corpus size, the minutes and the hardware."""

    pieces: int | None = None
    """The size of the SentencePiece vocabulary, or of each if they are separate."""
    bilingual: bool = True
    """One model and one vocabulary for both directions. Otherwise each direction has its own
    model, and each language its own vocabulary."""
    within_words: bool = False
    """Learn no piece that crosses a word boundary as SMT finds them (MeCab for Japanese), and
    none that joins a symbol to anything."""
    width: int | None = None
    """Of the embeddings and of every layer."""
    heads: int | None = None
    """Attention heads. By default each is 64 wide."""
    feed_forward: int | None = None
    """The inner width of the feed-forward blocks."""
    encoder_layers: int | None = None
    """The encoder's depth."""
    decoder_layers: int | None = None
    """The decoder's depth, which sets most of the cost of translating."""
    dropout: float | None = None
    """The share of the embeddings and of each block's output that is dropped."""
    label_smoothing: float = 0.1
    """The share of each label's probability that is spread over the vocabulary."""
    r_drop: float | None = None
    """The weight of R-Drop's divergence between two dropped-out passes. 0 makes one pass."""
    subword_sampling: float | None = None
    """The share of sources that are split into pieces at random on each pass."""
    batch_tokens: int | None = None
    """Target positions per update, over all workers."""
    learning_rate: float | None = None
    """The peak rate. It warms up, then falls to zero as the minutes or epochs run out."""
    weight_decay: float = 0.2
    """Decoupled decay of the weight matrices."""
    epochs: float | None = None
    """The most passes over the corpus, if the minutes last that long."""
    patience: int = 4
    """Stop after this many validations in a row without a better dev BLEU, once the corpus has
    been seen twice."""
    workers: int | None = None
    """Ray Train workers. By default one per GPU, or else up to eight on CPUs."""
    compile: bool = False
    """On a GPU, compile the plain model's training step into CUDA graphs. Needs a C++ compiler."""
    seed: int = 0
    """For the first weights, the order of the corpus and dropout."""
    variants: tuple[Variant, ...] = ("plain",)
    """The kinds of model to train. Of several, each direction keeps the best on dev."""
    warm_start: str | None = None
    """A system whose plain NMT the variants start from. Without one, or `nmt_from`, a plain model
    is trained first, in half of the minutes."""
    bert: str = "google-bert/bert-base-multilingual-cased"
    """The frozen encoder (hub name or folder) of the BERT-fused and Vec-trans models."""
    drop_net: float | None = None
    """How often, in training, a layer uses only its own attention or only that to BERT. By default
    always if the time lasts for over 100 epochs, and otherwise never."""
    bert_cache_gb: float = 20.0
    """The most disk for BERT's output over the corpus. If that is more than this, or than half the
    free space, it is computed again for every batch."""
    vec_trans: VecTransSettings = field(default_factory=VecTransSettings)

    @property
    def is_plain(self) -> bool:
        """Whether all that is asked for is one plain model, with no warm start."""
        return set(self.variants) == {"plain"} and not self.warm_start

    def __post_init__(self) -> None:
        for name in (each.name for each in fields(self)):
            value = getattr(self, name)
            if isinstance(value, bool) or not isinstance(value, int | float):
                continue
            if not 0 <= value < math.inf or (value == 0 and name not in _MAY_BE_ZERO):
                least = "0 or more" if name in _MAY_BE_ZERO else "above 0"
                raise UserError(f"nmt.{name} is {value}. Make it {least}.")
            if name in _SHARES and value >= 1:
                raise UserError(f"nmt.{name} is {value}. Make it a share below 1.")
        if self.drop_net and self.drop_net > 1:
            raise UserError(f"nmt.drop_net is {self.drop_net}. Make it a share from 0 to 1.")
        if not self.variants:
            raise UserError("nmt.variants is empty. Name plain, bert-fused or vec-trans.")
        if self.width and self.width % 2:
            raise UserError(f"nmt.width is {self.width}. Make it even.")
        if self.heads and (not self.width or self.width % self.heads):
            raise UserError(f"nmt.heads is {self.heads}. Set nmt.width to a multiple of it.")
