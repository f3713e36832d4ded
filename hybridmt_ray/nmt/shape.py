"""The dimensions of a Transformer, and its position table. Needs no torch."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

Activation = Literal["relu", "swish", "gelu"]
Shifted = Literal["embeddings", "memory"]


@dataclass(frozen=True)
class Shape:
    """Everything needed to rebuild a network around stored weights."""

    source_pieces: int
    target_pieces: int
    width: int
    heads: int
    feed_forward: int
    encoder_layers: int
    decoder_layers: int
    activation: Activation = "relu"
    pre_norm: bool = True
    """Normalise before each block, as our models do, or after it, as Marian's do."""
    shared_embeddings: bool = True
    """The source uses the target's table. The output layer always does."""
    scale_embeddings: bool = True
    bert_width: int = 0
    """Of the BERT whose vectors every layer attends to. 0 for a plain model."""
    shifted: Shifted | None = None
    """Where Vec-trans's shifted vectors enter."""


def position_table(length: int, width: int) -> NDArray[np.float32]:
    """Sinusoids in Marian's layout: the sines, then the cosines."""
    angles = np.arange(length)[:, None] / 10_000 ** (np.arange(0, width, 2) / width)
    return np.hstack([np.sin(angles), np.cos(angles)]).astype(np.float32)
