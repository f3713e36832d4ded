"""The choices a user makes for one translation run, through any interface."""

from dataclasses import dataclass
from typing import Literal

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
    """Off only to measure what protection does."""
    candidates: bool = False
    """Also deliver every candidate with its scores."""
