"""Confidence intervals and paired tests by bootstrap resampling (Koehn, 2004)."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

Metric = Callable[[NDArray[np.float64]], NDArray[np.float64]]
SAMPLES = 1000


def resample(statistics: NDArray[np.int64], metric: Metric) -> NDArray[np.float64]:
    """A corpus metric on resampled test sets. Sets of one size get the same draws, so they pair."""
    random = np.random.default_rng(0)
    size = len(statistics)
    values = statistics.astype(np.float64)
    draws = (np.bincount(random.integers(size, size=size), minlength=size) for _ in range(SAMPLES))
    return metric(np.array([draw @ values for draw in draws]))


def interval(samples: NDArray[np.float64]) -> tuple[float, float]:
    """The central 95% of resampled scores."""
    low, high = np.percentile(samples, [2.5, 97.5])
    return float(low), float(high)


def p_value(samples: NDArray[np.float64], baseline_samples: NDArray[np.float64]) -> float:
    """Two-sided: how often chance alone would part the two systems this far."""
    differences = samples - baseline_samples
    observed = differences.mean()
    as_far = np.abs(differences - observed) >= abs(observed)
    return float((as_far.sum() + 1) / (len(differences) + 1))
