"""A BLEU that can be differentiated, for fitting weights to the statistics that they lead to."""

import numpy as np
from numpy.typing import NDArray

from hybridmt_ray.scoring.corpus import BLEU_ORDER

_BREVITY_SHARPNESS = 200.0


def log_bleu(counts: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
    """The logarithm of BLEU with the corner of its brevity penalty rounded off, and its gradient.

    ``counts`` are positive, and laid out as a row of `bleu_statistics`.
    """
    length, reference = counts[:2]
    matches, totals = np.split(counts[2:], 2)
    shortfall = _BREVITY_SHARPNESS * (reference / length - 1)
    brevity = -np.logaddexp(0, shortfall) / _BREVITY_SHARPNESS
    is_short = (1 + np.tanh(shortfall / 2)) / 2
    slopes = [is_short * reference / length**2, 0], 1 / matches / BLEU_ORDER
    value = float(brevity + np.log(matches / totals).mean())
    return value, np.concatenate([*slopes, -1 / totals / BLEU_ORDER])
