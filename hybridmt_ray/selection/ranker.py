"""The learned selector: a linear ranker fitted for corpus BLEU."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hybridmt_ray.scoring.corpus import bleu_from
from hybridmt_ray.selection.linear import Linear
from hybridmt_ray.selection.table import Column, Rows, Table

FOLDS = 5
PENALTY = 3.0


class Outcomes(NamedTuple):
    """What each candidate of a table would do to dev's BLEU statistics."""

    base: NDArray[np.float64]
    changes: NDArray[np.float64]

    def bleu(self, rows: Rows) -> float:
        """Dev's BLEU when these candidates are chosen."""
        return float(bleu_from(self.base + self.changes[rows].sum(axis=0)))


def best_clean_rows(table: Table, scores: Column) -> Rows:
    """Each slate's best candidate among those that fail the fewest checks."""
    failed = table.columns["checks.failed"]
    return table.best_rows(
        np.where(-failed == table.spread(table.highest(-failed)), scores, -np.inf)
    )


def fit(table: Table, outcomes: Outcomes) -> tuple[Linear, Column]:
    """The ranker, and each candidate's score from a ranker that never saw its slate."""
    names = list(table.columns)
    sizes = np.diff(table.starts)
    features = table.matrix(names)
    features -= table.spread(table.total(features) / sizes[:, None])
    scale = features.std(axis=0) + 1e-6
    features /= scale
    gains = bleu_from(outcomes.base + outcomes.changes) / np.exp(table.columns["length.source"])
    gains = bleu_from(outcomes.base + outcomes.changes)
    gains -= table.spread(table.total(gains) / sizes)
    weight = table.spread(1 / sizes)

    def solve(rows: NDArray[np.bool_]) -> Column:
        weighted = features[rows].T * weight[rows]
        return np.linalg.solve(
            weighted @ features[rows] + PENALTY * np.eye(len(names)), weighted @ gains[rows]
        )

    folds = table.spread(np.arange(len(sizes)) * FOLDS // len(sizes))
    held_out = np.zeros(len(gains))
    for fold in range(FOLDS):
        held_out[folds == fold] = features[folds == fold] @ solve(folds != fold)
    return Linear(dict(zip(names, (solve(folds >= 0) / scale).tolist(), strict=True))), held_out
