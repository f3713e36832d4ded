"""How this project compiles functions with Numba, and keeps the result between runs."""

import hashlib
import os
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba

_PACKAGE = Path(__file__).parent
# Without reference counting, which costs more than the work itself in small functions.
_BARE = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def compiled(function: Callable[..., Any]) -> Any:
    """Compile a function."""
    return _cached(numba.njit(function, nogil=True))


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that allocates nothing: its callers pass in every array."""
    return _cached(numba.njit(function, nogil=True, **_BARE))


def step(function: Callable[..., Any]) -> Any:
    """Compile a part of a kernel. Python cannot call it."""
    return numba.njit(function, no_cpython_wrapper=True, **_BARE)


def inline(function: Callable[..., Any]) -> Any:
    """A ``step`` small enough to be copied into each of its callers."""
    return numba.njit(function, no_cpython_wrapper=True, forceinline=True, **_BARE)


def vectorised(function: Callable[..., Any]) -> Any:
    """An ``inline`` step whose sums may be added up in any order."""
    return numba.njit(
        function, no_cpython_wrapper=True, forceinline=True, fastmath={"reassoc"}, **_BARE
    )


def _cached(dispatcher: Any) -> Any:
    """Keep the machine code in the user's cache folder, so that the install may be read-only."""
    chosen = numba.config.CACHE_DIR
    with suppress(RuntimeError, OSError):  # With nowhere to write, each process compiles anew.
        try:
            home = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
            folder = Path(chosen or Path(home, "hybridmt", "numba"))
            numba.config.CACHE_DIR = str(folder / _fingerprint(dispatcher.py_func.__module__))
            dispatcher.enable_caching()
        finally:
            numba.config.CACHE_DIR = chosen
    return dispatcher


@cache
def _fingerprint(module: str) -> str:
    """A digest of a module and of all that it imports from its own subpackage.

    Numba by itself would miss a change in an inlined function or a constant from another file.
    """
    source = _PACKAGE.parent.joinpath(*module.split(".")).with_suffix(".py").read_text("utf-8")
    package = re.escape(module.rpartition(".")[0])
    imported = re.findall(rf"^from ({package}\.\w+) import", source, re.MULTILINE)
    return hashlib.sha256("".join([source, *map(_fingerprint, imported)]).encode()).hexdigest()[:16]
