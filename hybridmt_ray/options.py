"""The choices a user makes for one translation run, through any interface."""

import os
from dataclasses import dataclass, fields
from typing import Literal, get_args, get_origin

from hybridmt_ray.errors import UserError

EngineChoice = Literal["hybrid", "smt", "nmt"]
SelectorChoice = Literal["learned", "round-trip"]
Preset = Literal["fast", "default", "best"]
Device = Literal["auto", "cpu", "gpu"]


@dataclass(frozen=True)
class Options:
    """Everything besides the system that decides what a row is translated to."""

    engine: EngineChoice = "hybrid"
    selector: SelectorChoice = "learned"
    reverse: bool = False
    preset: Preset = "default"
    glossary: str | None = None
    memory: str | None = None
    encoding: str | None = None
    """Of the input, glossary and memory, where they are not UTF-8."""
    device: Device = "auto"
    protect: bool = True
    """Off, nothing is protected or checked. That is only for measuring what protection does."""
    candidates: bool = False
    """Also deliver every candidate with its scores."""

    def __post_init__(self) -> None:
        for field in fields(self):
            value, allowed = getattr(self, field.name), get_args(field.type)
            if get_origin(field.type) is Literal and value not in allowed:
                raise UserError(
                    f"Unknown {field.name} {value!r}. Use one of: {', '.join(allowed)}."
                )
            if isinstance(value, os.PathLike):
                object.__setattr__(self, field.name, os.fspath(value))
