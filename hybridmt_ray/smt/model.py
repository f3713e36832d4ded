"""One trained direction, in memory and on disk."""

import json
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hybridmt_ray.errors import UserError
from hybridmt_ray.smt.arrays import Array, load_arrays
from hybridmt_ray.smt.features import NAMES
from hybridmt_ray.smt.options import Limits
from hybridmt_ray.smt.preordering import Preorderer
from hybridmt_ray.smt.tables import Lexicon, Tables
from hybridmt_ray.smt.vocabulary import Vocabulary

FORMAT = 1
# Translations for each span, pops, beam and margin: see ``Limits``.
PRESETS = {"fast": (10, 30, 10, 5.0), "default": (20, 150, 40, 7.0), "best": (200, 600, 150, 9.0)}


class Model(NamedTuple):
    """Everything that translates one way."""

    source: Vocabulary
    target: Vocabulary
    preorderer: Preorderer
    tables: Tables
    lexicon: Lexicon
    weights: Array
    phrase_length: int
    distortion_limit: int

    def limits(self, preset: str) -> Limits:
        """The search's limits under a preset."""
        translations, pops, beam, margin = PRESETS[preset]
        return Limits(self.phrase_length, self.distortion_limit, translations, pops, beam, margin)


def direction_folder(folder: Path, source_lang: str, target_lang: str) -> Path:
    """Where the arrays of one direction are."""
    return folder / f"{source_lang}-{target_lang}"


def vocabulary_path(folder: Path, lang: str) -> Path:
    """Where a language's words are."""
    return folder / f"words.{lang}.json"


def save_weights(
    direction: Path, weights: Array, phrase_length: int, distortion_limit: int
) -> None:
    """Write the one file of a direction that is not an array."""
    stored = {
        "format": FORMAT,
        "phrase_length": phrase_length,
        "distortion_limit": distortion_limit,
        "weights": dict(zip(NAMES, weights.tolist(), strict=True)),
    }
    (direction / "model.json").write_text(json.dumps(stored, indent=2), encoding="utf-8")


def load_model(folder: Path, source_lang: str, target_lang: str) -> Model:
    """Open a direction. Its arrays are mapped, not read."""
    direction = direction_folder(folder, source_lang, target_lang)
    try:
        stored = json.loads((direction / "model.json").read_text(encoding="utf-8"))
        if stored["format"] > FORMAT:
            raise UserError(f"{direction} was trained by a newer hybridmt. Upgrade to use it.")
        return Model(
            Vocabulary.load(vocabulary_path(folder, source_lang)),
            Vocabulary.load(vocabulary_path(folder, target_lang)),
            load_arrays(direction, "preorderer", Preorderer),
            load_arrays(direction, "", Tables),
            load_arrays(direction, "lexicon", Lexicon),
            np.array([stored["weights"].get(name, 0) for name in NAMES], np.float32),
            stored["phrase_length"],
            stored["distortion_limit"],
        )
    except (OSError, ValueError, EOFError) as error:
        raise UserError(
            f"The SMT model in {direction} is incomplete ({error}). Copy or train the system again."
        ) from error
