"""An estimate of a delivered sentence's chrF, by logistic regression on its features."""

import numpy as np

from hybridmt_ray.selection.linear import Linear
from hybridmt_ray.selection.table import Column, Rows, Table

PENALTY = 4.0
NEWTON_STEPS = 12


def estimate(model: Linear, table: Table, rows: Rows) -> Column:
    """The expected chrF of the candidates in ``rows``, from 0 to 1."""
    return _squash(model(table)[rows])


def fit(table: Table, rows: Rows, chrf: Column) -> Linear:
    """Learn from candidates whose true chrF is known.

    The cross-entropy loss makes the estimates average to the truth, and the squashing keeps them
    in range on text far from dev.
    """
    names = [name for name, column in table.columns.items() if np.ptp(column[rows]) > 1e-9]
    features = table.matrix(names)[rows] if names else np.empty((len(rows), 0))
    mean, scale = features.mean(axis=0), features.std(axis=0)
    design = np.column_stack([(features - mean) / scale, np.ones(len(rows))])
    penalty = np.diag([PENALTY] * len(names) + [1e-2])
    weights = np.zeros(len(names) + 1)
    for _ in range(NEWTON_STEPS):
        predicted = _squash(design @ weights)
        curvature = (design.T * (predicted * (1 - predicted))) @ design + penalty
        weights -= np.linalg.solve(curvature, design.T @ (predicted - chrf) + penalty @ weights)
    slopes = weights[:-1] / scale
    return Linear(
        dict(zip(names, slopes.tolist(), strict=True)), float(weights[-1] - slopes @ mean)
    )


def _squash(logits: Column) -> Column:
    return (1 + np.tanh(logits / 2)) / 2
