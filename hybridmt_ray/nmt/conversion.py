"""Convert a stored Transformer for CTranslate2, into a cache outside the system."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import ctranslate2
import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file

from hybridmt_ray.nmt import stored
from hybridmt_ray.nmt.shape import position_table
from hybridmt_ray.nmt.vocabulary import END, UNKNOWN, Vocabulary

POSITIONS = 4096
"""The longest source or translation that a converted model holds."""

_REVISION = 4  # Of this conversion: a change here must not find older entries in the cache.
_LARGEST_WEIGHT = 63
"""Without VNNI, x86 adds two products of a weight and an unsigned byte in 16 bits, and saturates.
Seven bits cannot overflow there, so every processor computes the same sums."""


def fingerprint(model_folder: Path) -> str:
    return stored.content_digest(model_folder, f"{_REVISION} {ctranslate2.__version__}")


@contextmanager
def converted(model_folder: Path, name: str) -> Iterator[Path]:
    """The converted model's folder. Processes may race here: an entry appears whole, by renaming.

    Where the cache cannot be written, the model is converted afresh each time.
    """
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    entry = Path(home, "hybridmt", "ctranslate2", name)
    if os.path.isdir(entry):
        yield entry
        return
    try:
        entry.parent.mkdir(parents=True, exist_ok=True)
        scratch = tempfile.TemporaryDirectory(dir=entry.parent)
    except OSError:
        scratch = tempfile.TemporaryDirectory()
    with scratch:
        draft = Path(scratch.name, "model")
        convert(model_folder, draft)
        yield draft
        with suppress(OSError):
            draft.rename(entry)


def convert(model_folder: Path, output: Path, quantization: str = "int8") -> None:
    from ctranslate2 import specs  # Imports torch.

    shape = stored.read_shape(model_folder)
    vocabulary = Vocabulary.load(model_folder)
    weights = load_file(model_folder / stored.WEIGHTS)
    spec = specs.TransformerSpec.from_config(
        (shape.encoder_layers, shape.decoder_layers),
        shape.heads,
        pre_norm=shape.pre_norm,
        activation=specs.Activation[shape.activation.upper()],
    )

    def matrix(target: Any, weight: NDArray[np.float32]) -> None:
        if quantization == "int8":
            target.weight, target.weight_scale = _whole_numbers(weight)
        else:
            target.weight = weight

    def norm(target: Any, name: str) -> None:
        target.gamma, target.beta = weights[f"{name}.weight"], weights[f"{name}.bias"]

    def block(target: Any, name: str, **linears: Any) -> None:
        norm(target.layer_norm, f"{name}.norm")
        for part, linear in linears.items():
            matrix(linear, weights[f"{name}.{part}.weight"])
            linear.bias = weights[f"{name}.{part}.bias"]

    for side, stack in (("encoder", spec.encoder), ("decoder", spec.decoder)):
        stack.scale_embeddings = shape.scale_embeddings
        stack.position_encodings.encodings = position_table(POSITIONS, shape.width)
        if shape.pre_norm:
            norm(stack.layer_norm, f"{side}_norm")
        for number, layer in enumerate(stack.layer):
            name, own, forward = f"{side}_layers.{number}", layer.self_attention, layer.ffn
            block(
                own, f"{name}.self_attention", query_key_value=own.linear[0], output=own.linear[1]
            )
            block(forward, f"{name}.feed_forward", expand=forward.linear_0, output=forward.linear_1)
            if side == "decoder":
                query, key_value, out = layer.attention.linear
                block(
                    layer.attention,
                    f"{name}.cross_attention",
                    query=query,
                    key_value=key_value,
                    output=out,
                )
    table = weights["target_embedding"]
    matrix(spec.encoder.embeddings[0], weights.get("source_embedding", table))
    # CTranslate2 remembers where the start, end and barred tokens were in its first shortlist.
    # They get the lowest numbers and are on every shortlist, so that they never move.
    target = vocabulary.target
    order = list(dict.fromkeys([*target.reserved, vocabulary.start, *range(len(table))]))
    matrix(spec.decoder.embeddings, table[order])
    matrix(spec.decoder.projection, table[order])
    spec.decoder.projection.bias = weights["output_bias"][order]

    spec.register_source_vocabulary(vocabulary.source.pieces)
    spec.register_target_vocabulary([target.pieces[token] for token in order])
    spec.config.bos_token = spec.config.decoder_start_token = vocabulary.target.pieces[
        vocabulary.start
    ]
    spec.config.eos_token, spec.config.unk_token = END, UNKNOWN
    spec.config.layer_norm_epsilon = 1e-5
    spec.validate()
    spec.optimize(quantization=None if quantization == "int8" else quantization)
    output.mkdir()
    spec.save(str(output))
    if (model_folder / stored.SHORTLIST).exists():
        _write_shortlist(model_folder / stored.SHORTLIST, vocabulary, output / "vmap.txt")


def _whole_numbers(weight: NDArray[np.float32]) -> tuple[NDArray[np.int8], NDArray[np.float32]]:
    """The matrix scaled and rounded row by row, and each row's scale."""
    scale = _LARGEST_WEIGHT / np.abs(weight).max(axis=1).clip(min=1e-12)
    return np.rint(weight * scale[:, None]).astype(np.int8), scale


def _write_shortlist(shortlist: Path, vocabulary: Vocabulary, output: Path) -> None:
    read, written = vocabulary.source.pieces, vocabulary.target.pieces
    needed = {"": [written[token] for token in vocabulary.target.reserved]}
    for source, target in np.load(shortlist).tolist():
        needed.setdefault(read[source], []).append(written[target])
    lines = (f"{source}\t{' '.join(targets)}\n" for source, targets in needed.items())
    output.write_bytes("".join(lines).encode())
