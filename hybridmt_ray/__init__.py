"""Hybrid SMT + NMT bulk translation on Ray."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from hybridmt_ray.errors import UserError
from hybridmt_ray.options import Options

if TYPE_CHECKING:
    from hybridmt_ray.pipelines.evaluate import evaluate
    from hybridmt_ray.pipelines.train import train
    from hybridmt_ray.pipelines.translate import translate
    from hybridmt_ray.system import System

__all__ = ["Options", "System", "UserError", "evaluate", "train", "translate"]

# Imported on first use, so that `--help` is quick and `nmt` imports on a machine without Ray.
_HOMES = {
    "System": "system",
    "evaluate": "pipelines.evaluate",
    "train": "pipelines.train",
    "translate": "pipelines.translate",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
