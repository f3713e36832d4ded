"""An estimate of a delivered sentence's chrF, by logistic regression on its features."""

import numpy as np

from hybridmt_ray.selection.linear import Linear
from hybridmt_ray.selection.table import Column, Rows, Table

PENALTY = 4.0
NEWTON_STEPS = 12
STRANGEST_SHARE = 0.02


def estimate(model: Linear, table: Table, rows: Rows) -> Column:
    """The expected chrF of the candidates in ``rows``, from 0 to 1."""
    return _squash(model(table)[rows])


def least_familiar(table: Table, rows: Rows) -> float:
    """The familiarity that nearly all of dev reaches."""
    return float(np.quantile(_familiarity(table, rows), STRANGEST_SHARE))


def discount(table: Table, rows: Rows, least: float) -> Column:
    """From 1 down to 0 for text stranger than dev, where the regression may point anywhere."""
    return np.minimum((_familiarity(table, rows) + 1e-9) / (least + 1e-9), 1)


def _familiarity(table: Table, rows: Rows) -> Column:
    return table.matrix(["examples.known_words", "examples.known_pairs"])[rows].mean(axis=1)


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
