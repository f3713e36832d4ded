"""Fill in the settings that the user left open, from the corpus and the computing time."""

import math
from typing import Literal, NamedTuple, TypeVar

from hybridmt_ray.nmt.settings import NmtSettings
from hybridmt_ray.nmt.shape import Shape

Value = TypeVar("Value")
Start = Literal["random", "own", "imported"]
"""Where the first weights come from."""

_RATES: dict[Start, float] = {"random": 1.0, "own": 0.7, "imported": 0.1}
_BRIEF_OWN_RATE = 0.25
"""A higher rate undoes more of a finished model than a few epochs can win back."""


class Hardware(NamedTuple):
    workers: int = 1
    gpu: bool = False
    threads: int = 1
    """Of each CPU worker."""
    bfloat16: bool = False

    @property
    def speed(self) -> float:
        """A rough count of the multiplications that training gets done in a second."""
        return self.workers * (
            1e13 if self.gpu else self.threads * (1e11 if self.bfloat16 else 4e10)
        )


class Size(NamedTuple):
    width: int
    feed_forward: int
    encoder_layers: int
    decoder_layers: int
    fewest_pairs: int


SIZES = (
    Size(128, 384, 2, 2, 0),
    Size(192, 512, 3, 2, 5_000),
    Size(256, 1024, 6, 2, 10_000),
    Size(512, 2048, 8, 3, 200_000),
)
_TOKENS_PER_WEIGHT = 10
"""A size is affordable if the time lasts for this many training tokens per weight."""
_FEWEST_TOKENS_TO_JOIN = 3.5e6


class Recipe(NamedTuple):
    """How one model is trained."""

    dropout: float
    drop_net: float
    label_smoothing: float
    r_drop: float
    subword_sampling: float
    joining: float
    """The share of pairs that are joined to another, while the run keeps a pace of many epochs."""
    learning_rate: float
    weight_decay: float
    batch_tokens: int
    batches_per_update: int
    """Each worker adds up this many batches of ``batch_tokens`` for one update."""
    epochs: float
    seconds: float
    validations: int
    patience: int
    compile: bool
    seed: int


def _given(setting: Value | None, default: Value) -> Value:
    return default if setting is None else setting


def _weights(shape: Shape) -> int:
    """Those that each position is multiplied by."""
    layer = shape.width * (4 * shape.width + 2 * shape.feed_forward)
    cross_attention = 4 * shape.width**2 * shape.decoder_layers
    layers = shape.encoder_layers + shape.decoder_layers
    return layers * layer + cross_attention + shape.width * shape.target_pieces


def affordable_tokens(shape: Shape, seconds: float, hardware: Hardware) -> float:
    return seconds * hardware.speed / (3 * _weights(shape))


def choose_shape(settings: NmtSettings, pairs: int, seconds: float, hardware: Hardware) -> Shape:
    """The largest size that the corpus fills and the time can train. Piece counts are wishes."""

    def shape_of(size: Size) -> Shape:
        width = _given(settings.width, size.width)
        pieces = _given(settings.pieces, max(300, int(min(22 * math.sqrt(pairs), width**2 / 8))))
        heads = next(heads for heads in range(max(1, width // 64), 0, -1) if width % heads == 0)
        return Shape(
            pieces,
            pieces,
            width,
            _given(settings.heads, heads),
            _given(settings.feed_forward, size.feed_forward * width // size.width),
            _given(settings.encoder_layers, size.encoder_layers),
            _given(settings.decoder_layers, size.decoder_layers),
            shared_embeddings=settings.bilingual,
        )

    for size in reversed(SIZES):
        shape = shape_of(size)
        tokens = affordable_tokens(shape, seconds, hardware)
        if pairs >= size.fewest_pairs and tokens >= _TOKENS_PER_WEIGHT * _weights(shape):
            break
    return shape


def choose_recipe(
    settings: NmtSettings,
    shape: Shape,
    corpus_tokens: float,
    seconds: float,
    hardware: Hardware,
    start: Start,
) -> Recipe:
    """The more often the corpus will be seen, the harder the model is regularised."""
    fine_tuning = start == "imported"
    most_epochs = _given(settings.epochs, max(20 if fine_tuning else 200, 1e6 / corpus_tokens))
    tokens = min(affordable_tokens(shape, seconds, hardware), most_epochs * corpus_tokens)
    epochs = tokens / corpus_tokens
    overfits = epochs > 100 and not fine_tuning
    rate = _BRIEF_OWN_RATE if start == "own" and not overfits else _RATES[start]

    per_update = _given(settings.batch_tokens, min(tokens / 8000, 65_536)) / hardware.workers
    largest = 8192 if hardware.gpu else 1024
    if settings.batch_tokens is None:
        per_update = max(per_update, largest)
    batches = math.ceil(per_update / largest - 0.25) or 1
    return Recipe(
        dropout=_given(settings.dropout, 0.1 if fine_tuning else min(max(epochs / 300, 0.1), 0.3)),
        drop_net=_given(settings.drop_net, 1.0 if overfits else 0.0),
        label_smoothing=settings.label_smoothing,
        r_drop=_given(settings.r_drop, 5.0 if overfits else 0.0),
        subword_sampling=_given(settings.subword_sampling, 0.5 if overfits else 0.0),
        joining=0.5 if start == "random" and tokens > _FEWEST_TOKENS_TO_JOIN else 0.0,
        learning_rate=_given(settings.learning_rate, rate / shape.width),
        weight_decay=settings.weight_decay,
        batch_tokens=largest if settings.batch_tokens is None else math.ceil(per_update / batches),
        batches_per_update=batches,
        epochs=most_epochs,
        seconds=seconds,
        validations=max(1, int(min(seconds / 20, 10)), int(seconds / 900)),
        patience=settings.patience,
        # Drop-net changes the graph, and on CPUs the compiled step is slower.
        compile=settings.compile and hardware.gpu and not shape.bert_width,
        seed=settings.seed,
    )
