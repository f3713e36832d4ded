"""What can be set for the neural engine's training."""

from dataclasses import dataclass, fields

from hybridmt_ray.errors import UserError

_SHARES = {"dropout", "label_smoothing", "subword_sampling"}
_MAY_BE_ZERO = _SHARES | {"r_drop", "weight_decay", "seed"}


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
    """Stop after this many validations in a row without a better dev BLEU."""
    workers: int | None = None
    """Ray Train workers. By default one per GPU, or else up to eight on CPUs."""
    compile: bool = False
    """Compile the training step, into CUDA graphs on a GPU. Needs a C++ compiler."""
    seed: int = 0
    """For the first weights, the order of the corpus and dropout."""

    def __post_init__(self) -> None:
        for field in fields(self):
            name, value = field.name, getattr(self, field.name)
            if value is None or isinstance(value, bool):
                continue
            if value < 0 or (value == 0 and name not in _MAY_BE_ZERO):
                least = "0 or more" if name in _MAY_BE_ZERO else "above 0"
                raise UserError(f"nmt.{name} is {value}. Make it {least}.")
            if name in _SHARES and value >= 1:
                raise UserError(f"nmt.{name} is {value}. Make it a share below 1.")
        if self.width and self.width % 2:
            raise UserError(f"nmt.width is {self.width}. Make it even.")
        if self.heads and (not self.width or self.width % self.heads):
            raise UserError(f"nmt.heads is {self.heads}. Set nmt.width to a multiple of it.")
