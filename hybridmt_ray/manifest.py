"""``system.json``: what a stored system is, and proof that its folder is whole."""

import hashlib
import json
import zlib
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from hybridmt_ray.errors import UserError

FORMAT_VERSION = 1
FILE_NAME = "system.json"
CHECKED_BYTES = 32 << 20
"""A larger file is checked by its size and this much of its start, so that loading stays quick."""


@dataclass(frozen=True)
class Direction:
    """What training learnt about translating one way."""

    source: str
    target: str
    engines: list[str]
    alphabet: str
    """The source characters that every engine knows."""
    translated_names: list[str]
    """Acronyms and codes that the corpus translates, and which are therefore not protected."""
    length_ratio: float
    """Target characters per source character in the training corpus."""
    fitted: dict[str, Any] = field(default_factory=dict)
    """The parameters of each step that is fitted on dev, by the step's name."""


@dataclass(frozen=True)
class Manifest:
    """The contents of ``system.json``."""

    forward: Direction
    backward: Direction
    training: dict[str, Any] = field(default_factory=dict)
    """The settings and each stage's summary. For people; translating never reads it."""
    files: dict[str, list[int]] = field(default_factory=dict)
    """Size and CRC-32 of every other file."""

    @property
    def fingerprint(self) -> str:
        """Differs between any two systems that could translate differently."""
        return hashlib.sha256(json.dumps(asdict(self), sort_keys=True).encode()).hexdigest()

    def write(self, folder: Path) -> None:
        """Seal a finished folder."""
        paths = sorted(path for path in folder.rglob("*") if path.is_file())
        files = {path.relative_to(folder).as_posix(): _measure(path) for path in paths}
        files.pop(FILE_NAME, None)
        content = {"format_version": FORMAT_VERSION, **asdict(replace(self, files=files))}
        text = json.dumps(content, ensure_ascii=False, indent=1)
        (folder / FILE_NAME).write_text(text + "\n", encoding="utf-8")

    @classmethod
    def read(cls, folder: Path) -> Self:
        """Open a stored system, refusing one that is missing, newer or damaged."""
        path = folder / FILE_NAME
        if not path.is_file():
            raise UserError(
                f"{folder} is not a system: it has no {FILE_NAME}. "
                "Name the folder that `hybridmt train --output` made."
            )
        try:
            content = json.loads(path.read_bytes())
            version = content["format_version"]
            if version > FORMAT_VERSION:
                raise UserError(
                    f"{folder} has format version {version}, and this release reads up to "
                    f"{FORMAT_VERSION}. Upgrade hybridmt."
                )
            forward, backward = Direction(**content["forward"]), Direction(**content["backward"])
            manifest = cls(forward, backward, content["training"], dict(content["files"]))
        except (ValueError, KeyError, TypeError) as error:
            raise _damaged(path) from error
        for name, expected in manifest.files.items():
            if not (folder / name).is_file() or _measure(folder / name) != expected:
                raise _damaged(folder / name)
        return manifest


def _measure(path: Path) -> list[int]:
    with path.open("rb") as file:
        return [path.stat().st_size, zlib.crc32(file.read(CHECKED_BYTES))]


def _damaged(path: Path) -> UserError:
    return UserError(f"{path} is missing or damaged. Copy the system again, or train it again.")
