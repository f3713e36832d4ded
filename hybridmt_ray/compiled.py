"""How this project compiles functions with Numba, and keeps the result between runs."""

import hashlib
import logging
import os
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core.caching import InTreeCacheLocator

_ROOT = Path(__file__).parent.parent
# Without reference counting, which costs more than the work itself in small functions.
_BARE: dict[str, Any] = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
# Numba's type stubs leave out its low-level options and its settings.
_njit: Any = numba.njit
_config: Any = numba.config

int64: Any = np.int64
"""Widens an integer inside a kernel, where type checkers should see a plain ``int``."""


def compiled(function: Callable[..., Any]) -> Any:
    """Compile a function."""
    return _cached(_njit(function, nogil=True))


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that allocates nothing: its callers pass in every array."""
    return _cached(_njit(function, nogil=True, **_BARE))


def step(function: Callable[..., Any]) -> Any:
    """Compile a part of a kernel. Python cannot call it."""
    return _njit(function, no_cpython_wrapper=True, **_BARE)


def inline(function: Callable[..., Any]) -> Any:
    """A ``step`` small enough to be copied into each of its callers."""
    return _njit(function, no_cpython_wrapper=True, forceinline=True, **_BARE)


def vectorised(function: Callable[..., Any]) -> Any:
    """An ``inline`` step whose sums may be added up in any order."""
    return _njit(function, no_cpython_wrapper=True, forceinline=True, fastmath={"reassoc"}, **_BARE)


class ContentLocator(InTreeCacheLocator):
    """Files machine code in the user's cache folder, under a digest of its source.

    So the install may be read-only, and the copy that each Ray job unpacks compiles nothing again.
    """

    def __init__(self, function: Callable[..., Any], path: str) -> None:
        super().__init__(function, path)
        home = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
        folder = _config.CACHE_DIR or Path(home, "hybridmt", "numba")
        self._cache_path = str(Path(folder, _fingerprint(function.__module__)))


def _cached(dispatcher: Any) -> Any:
    chosen = _config.CACHE_LOCATOR_CLASSES
    _config.CACHE_LOCATOR_CLASSES = f"{__name__}.{ContentLocator.__name__}"
    try:
        dispatcher.enable_caching()
    except RuntimeError:
        _warn_of_no_cache()
    finally:
        _config.CACHE_LOCATOR_CLASSES = chosen
    return dispatcher


@cache
def _warn_of_no_cache() -> None:
    logging.getLogger(__name__).warning(
        "The cache folder cannot be written, so every process compiles its kernels again. "
        "Set XDG_CACHE_HOME to a folder that can."
    )


@cache
def _source(module: str) -> str:
    path = _ROOT.joinpath(*module.split(".")).with_suffix(".py")
    return path.read_text("utf-8") if path.is_file() else ""


@cache
def _fingerprint(module: str) -> str:
    """A digest of a module, of what it imports from its own subpackage, and of imported kernels.

    Numba by itself would miss a change in an inlined function or a constant from another file.
    """
    source, package = _source(module), module.rpartition(".")[0]
    parts = [
        _fingerprint(name)
        for name in re.findall(rf"^from ({__package__}\.[\w.]+) import", source, re.MULTILINE)
        if name.startswith(f"{package}.") or name == __name__ or __name__ in _source(name)
    ]
    return hashlib.sha256("".join([source, *parts]).encode()).hexdigest()[:16]
