"""The NMT engine's folder. Needs no torch.

    directions.json          which model serves each direction, and how it is searched
    MODEL/shape.json         a Transformer of ours, trained or imported from Marian
    MODEL/weights.safetensors
    MODEL/source.spm, target.spm, pieces.json
    MODEL/shortlist.npy      optional: rows of (source token, target token that it may need)
    MODEL/bert.json          of a BERT-fused or Vec-trans model: the encoder's name and revision
    MODEL/vector-map.LANG.safetensors    of a Vec-trans model: the MLP for each source language

A model of kind ``huggingface`` is a folder as ``save_pretrained`` writes it.
"""

import hashlib
import json
import os
import unicodedata
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from hybridmt_ray.errors import UserError
from hybridmt_ray.nmt.shape import Shape
from hybridmt_ray.nmt.vocabulary import Vocabulary

DIRECTIONS = "directions.json"
SHAPE = "shape.json"
WEIGHTS = "weights.safetensors"
SHORTLIST = "shortlist.npy"
BERT = "bert.json"

SPARE_TOKENS = 8


@dataclass(frozen=True)
class Direction:
    """How one language is translated into another."""

    source: str
    target: str
    model: str
    """The model's folder. One model may serve both directions."""
    kind: Literal["transformer", "huggingface"] = "transformer"
    tag: str | None = None
    """What goes before the source to name the target language."""
    source_code: str | None = None
    """What a multilingual Hugging Face tokenizer calls the source language."""
    target_token: str | None = None
    """The token with which such a model begins a translation into the target language."""
    length_limit: float = 3.0
    """The most target tokens per source token that a search allows."""
    length_penalty: float = 1.0
    """Finished translations are ranked by log-probability over length to this power."""

    def steps(self, source_tokens: int) -> int:
        """The most tokens in the translation of a source of this length."""
        return int(source_tokens * self.length_limit) + SPARE_TOKENS


class Pinned(NamedTuple):
    """A frozen encoder that is not copied in."""

    name: str
    """On the hub, or an absolute folder."""
    revision: str
    """The hub's commit, or a digest of the folder's files."""

    @property
    def hub_revision(self) -> str | None:
        return None if os.path.isabs(self.name) else self.revision


def content_digest(folder: Path, salt: str = "") -> str:
    """Names a model by its files, wherever it lies."""
    digest = hashlib.sha256(salt.encode())
    for path in sorted(folder.iterdir()):
        if path.is_file() and not path.name.startswith("."):
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:32]


def write_bert(model_folder: Path, bert: Pinned) -> None:
    (model_folder / BERT).write_text(json.dumps(bert._asdict(), indent=2) + "\n", "utf-8")


def read_bert(model_folder: Path) -> Pinned | None:
    path = model_folder / BERT
    return Pinned(**json.loads(path.read_bytes())) if path.exists() else None


def write_directions(folder: Path, listed: Iterable[Direction]) -> None:
    text = json.dumps([asdict(direction) for direction in listed], indent=2, ensure_ascii=False)
    (folder / DIRECTIONS).write_text(text + "\n", "utf-8")


def read_directions(folder: Path) -> list[Direction]:
    return [Direction(**fields) for fields in json.loads((folder / DIRECTIONS).read_bytes())]


def directions(folder: Path) -> set[tuple[str, str]]:
    """The (source, target) languages that the folder can translate."""
    return {(direction.source, direction.target) for direction in read_directions(folder)}


def find_direction(folder: Path, source: str, target: str) -> Direction:
    for direction in read_directions(folder):
        if (direction.source, direction.target) == (source, target):
            return direction
    raise UserError(
        f"{folder} has no neural model from {source} to {target}. "
        "Use --engine smt, or train again with --nmt-back-from MODEL."
    )


def alphabet(folder: Path, source: str, target: str) -> frozenset[str] | None:
    """The letters and punctuation that a direction reads, and the symbols that it also writes.

    None if the model does not tell.
    """
    direction = find_direction(folder, source, target)
    if direction.kind != "transformer":
        return None
    vocabulary = Vocabulary.load(folder / direction.model)
    written = vocabulary.target.alphabet
    return frozenset(
        character
        for character in vocabulary.source.alphabet
        if character in written or unicodedata.category(character)[0] in "LMP"
    )


def write_shape(model_folder: Path, shape: Shape) -> None:
    (model_folder / SHAPE).write_text(json.dumps(asdict(shape), indent=2) + "\n", "utf-8")


def read_shape(model_folder: Path) -> Shape:
    return Shape(**json.loads((model_folder / SHAPE).read_bytes()))
