"""Candidates as rows of numbers, which is how the fitted models see them."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Column = NDArray[np.float64]
Rows = NDArray[np.int64]


class Table(NamedTuple):
    """One row per candidate. Slate ``s`` has the rows ``starts[s]`` up to ``starts[s + 1]``."""

    columns: dict[str, Column]
    starts: Rows

    def matrix(self, names: Iterable[str]) -> NDArray[np.float64]:
        return np.stack([self.columns[name] for name in names], axis=1)

    def spread(self, per_slate: NDArray) -> NDArray:
        """Repeat each slate's value for each of its candidates."""
        return np.repeat(per_slate, np.diff(self.starts), axis=0)

    def total(self, values: NDArray) -> NDArray:
        return np.add.reduceat(values, self.starts[:-1], axis=0)

    def highest(self, values: Column) -> Column:
        return np.maximum.reduceat(values, self.starts[:-1])

    def best_rows(self, scores: Column) -> Rows:
        """Each slate's highest-scoring row, the first among equals."""
        winners = np.flatnonzero(scores == self.spread(self.highest(scores)))
        return winners[np.searchsorted(winners, self.starts[:-1])]

    def softmax(self, scores: Column) -> Column:
        """Scores as probabilities within each slate."""
        odds = np.exp(scores - self.spread(self.highest(scores)))
        return odds / self.spread(self.total(odds))
