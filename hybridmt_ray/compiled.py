"""The one way this project compiles a function with Numba."""

from numba import njit

compiled = njit(cache=True, nogil=True)
