"""Scores of single sentences, from 0 to 1."""

import string
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from hybridmt_ray.scoring.corpus import bleu_from, bleu_statistics, chrf_from, chrf_statistics

_ASCII_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)


def sentence_bleu(
    hypotheses: Sequence[str], references: Sequence[str], lang: str
) -> NDArray[np.float64]:
    """Sentence BLEU as mteval-v13a computes it, which lower-cases only A to Z.

    Under four tokens, or with no match at all, mteval rewards junk (``x`` against ``a`` scores
    0.84), so there this is sacreBLEU's value with effective order.
    """
    statistics = bleu_statistics(
        hypotheses, references, lang, fold=lambda text: text.translate(_ASCII_LOWER)
    )
    return bleu_from(statistics, effective_order=True) / 100


def sentence_chrf(hypotheses: Sequence[str], references: Sequence[str]) -> NDArray[np.float64]:
    """chrF of each sentence."""
    return chrf_from(chrf_statistics(hypotheses, references)) / 100
