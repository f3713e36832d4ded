"""A weighted sum of named features: the stored form of every fitted model."""

from typing import NamedTuple

import numpy as np

from hybridmt_ray.selection.table import Column, Table


class Linear(NamedTuple):
    """JSON holds it as a two-item list."""

    weights: dict[str, float]
    bias: float = 0.0

    def __call__(self, table: Table) -> Column:
        scores = np.full(table.starts[-1], self.bias)
        for name, weight in self.weights.items():
            scores += weight * table.columns[name]
        return scores
