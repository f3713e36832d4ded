"""Segments so unlike dev that the ranker knows nothing about them.

There a blend is drawn toward a lost NMT's guesses, and does worse than one engine alone.
"""

import numpy as np
from numpy.typing import NDArray

from hybridmt_ray.selection.table import Table

SIGNS = ("examples.known_pairs", "list.nmt.best")
LOWEST_SHARE = 0.15
"""A segment is unfamiliar if, by every sign, it is as low as this share of dev."""


def fit_limits(table: Table) -> dict[str, float]:
    firsts = table.starts[:-1]
    return {sign: float(np.quantile(table.columns[sign][firsts], LOWEST_SHARE)) for sign in SIGNS}


def is_unfamiliar(table: Table, limits: dict[str, float]) -> NDArray[np.bool_]:
    """One answer per slate."""
    below = [table.columns[sign][table.starts[:-1]] < limit for sign, limit in limits.items()]
    return np.all(below, axis=0)
