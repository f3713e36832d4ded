"""The learned selector: a linear ranker fitted for corpus BLEU.

Choosing each slate's best is a step function, so the fit draws candidates from a softmax over
their scores and maximises the BLEU of the expected statistics.
"""

from itertools import compress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hybridmt_ray.scoring.smooth import log_bleu
from hybridmt_ray.selection.linear import Linear
from hybridmt_ray.selection.table import Column, Rows, Table

FOLDS = 5
PENALTY = 0.005
"""In BLEU points per squared weight of a standardised feature."""
ITERATIONS = 60
IGNORED = ("list.", "checks.")
"""Ranks and scores within the engines' lists serve confidence. In the ranker they overfit."""
_FLAGGED = -30.0


class Outcomes(NamedTuple):
    """Dev's BLEU statistics, and what choosing each candidate of a table would add to them."""

    base: NDArray[np.float64]
    changes: NDArray[np.float64]


def best_clean_rows(table: Table, scores: Column) -> Rows:
    """Each slate's best candidate among those that fail the fewest checks."""
    return table.best_rows(np.where(_is_cleanest(table), scores, -np.inf))


def fit(table: Table, outcomes: Outcomes) -> tuple[Linear, Column]:
    """The ranker, and each candidate's score from a ranker that never saw its slate."""
    sizes = np.diff(table.starts)
    names = [name for name in table.columns if not name.startswith(IGNORED)]
    features = table.matrix(names)
    features -= table.spread(table.total(features) / sizes[:, None])
    scale = features.std(axis=0)
    varies = scale > 1e-9
    features = features[:, varies] / scale[varies]
    handicap = np.where(_is_cleanest(table), 0, _FLAGGED)

    # Folds are runs of neighbours, which are often from one document.
    folds = table.spread(np.arange(len(sizes)) * FOLDS // len(sizes))
    held_out = np.zeros(len(features))
    for fold in range(FOLDS):
        seen = Outcomes(outcomes.base, outcomes.changes * (folds != fold)[:, None])
        held_out[folds == fold] = features[folds == fold] @ _solve(table, features, handicap, seen)
    weights = _solve(table, features, handicap, outcomes) / scale[varies]
    return Linear(dict(zip(compress(names, varies), weights.tolist(), strict=True))), held_out


def _is_cleanest(table: Table) -> NDArray[np.bool_]:
    passed = -table.columns["checks.failed"]
    return passed == table.spread(table.highest(passed))


def _solve(
    table: Table, features: NDArray[np.float64], handicap: Column, outcomes: Outcomes
) -> Column:
    from scipy.optimize import minimize

    def loss(weights: Column) -> tuple[float, Column]:
        chances = table.softmax(features @ weights + handicap)
        value, slopes = log_bleu(np.maximum(outcomes.base + chances @ outcomes.changes, 0) + 0.5)
        bleu = 100 * float(np.exp(value))
        gains = outcomes.changes @ (bleu * slopes)
        advantages = chances * (gains - table.spread(table.total(chances * gains)))
        penalty = PENALTY * float(weights @ weights)
        return penalty - bleu, 2 * PENALTY * weights - advantages @ features

    start = np.zeros(features.shape[1])
    if not len(start):
        return start
    return minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": ITERATIONS}).x
