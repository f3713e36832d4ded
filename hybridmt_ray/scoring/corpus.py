"""The reported BLEU and chrF, as per-sentence statistics that add up across shards.

Both equal sacreBLEU's on the delivered text with both sides NFKC-folded.
"""

import unicodedata
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hybridmt_ray.language_tags import primary_language
from hybridmt_ray.scoring.overlap import characters, pair_matches, words

if TYPE_CHECKING:  # Slow to import, and most translating needs only this module's arithmetic.
    from sacrebleu.metrics import BLEU

BLEU_ORDER = 4
CHRF_ORDER = 6


@cache
def _sacrebleu(lang: str) -> "BLEU":
    from sacrebleu.metrics import BLEU

    return BLEU(tokenize="ja-mecab" if primary_language(lang) == "ja" else None, force=True)


def tokenizer(lang: str) -> Callable[[str], str]:
    """sacreBLEU's tokenizer for a language: text in, space-separated tokens out."""
    return _sacrebleu(lang).tokenizer


def fold(text: str) -> str:
    """The form in which text is scored."""
    return unicodedata.normalize("NFKC", text)


def _interleaved(hypotheses: Sequence[str], references: Sequence[str]) -> Iterator[str]:
    return chain.from_iterable(zip(hypotheses, references, strict=True))


def bleu_statistics(
    hypotheses: Sequence[str],
    references: Sequence[str],
    lang: str,
    fold: Callable[[str], str] = fold,
) -> NDArray[np.int64]:
    """Per sentence: both lengths, then the matches and the totals of each order."""
    tokenize = tokenizer(lang)
    texts = _interleaved(hypotheses, references)
    sentences = words([tokenize(fold(text).rstrip()).split() for text in texts])
    totals = sentences.ngram_totals(BLEU_ORDER)
    matches = pair_matches(sentences, BLEU_ORDER)
    return np.hstack([totals[::2, :1], totals[1::2, :1], matches, totals[::2]])


def bleu_from(statistics: ArrayLike, effective_order: bool = False) -> NDArray[np.float64]:
    """BLEU from 0 to 100, for each row of statistics along the last axis."""
    counts = np.asarray(statistics, np.float64)
    length, reference_length = counts[..., 0], counts[..., 1]
    matches, totals = counts[..., 2 : 2 + BLEU_ORDER], counts[..., 2 + BLEU_ORDER :]
    present = totals > 0
    smoothed = np.where(matches > 0, matches, 0.5 ** np.cumsum(matches == 0, axis=-1))
    logs = np.log(smoothed / np.where(present, totals, 1)) * present
    orders = present.sum(axis=-1)
    brevity = np.minimum(0, 1 - reference_length / np.where(length > 0, length, 1))
    score = 100 * np.exp(brevity + logs.sum(axis=-1) / np.maximum(orders, 1))
    return score * (matches.any(axis=-1) & (effective_order | (orders == BLEU_ORDER)))


def corpus_bleu(hypotheses: Sequence[str], references: Sequence[str], lang: str) -> float:
    """The BLEU that every report and benchmark gives."""
    return float(bleu_from(bleu_statistics(hypotheses, references, lang).sum(axis=0)))


def chrf_statistics(hypotheses: Sequence[str], references: Sequence[str]) -> NDArray[np.int64]:
    """Per sentence: the hypothesis's totals of each order, the reference's, and the matches."""
    sentences = characters(map(fold, _interleaved(hypotheses, references)))
    totals = sentences.ngram_totals(CHRF_ORDER)
    hypothesis, reference = totals[::2], totals[1::2]
    return np.hstack([hypothesis * (reference > 0), reference, pair_matches(sentences, CHRF_ORDER)])


def chrf_from(statistics: ArrayLike) -> NDArray[np.float64]:
    """chrF from 0 to 100, for each row of statistics along the last axis."""
    hypothesis, reference, matches = np.split(np.asarray(statistics, np.float64), 3, axis=-1)
    present = (hypothesis > 0) & (reference > 0)
    orders = np.maximum(present.sum(axis=-1), 1)
    precision = (matches / np.where(present, hypothesis, np.inf)).sum(axis=-1) / orders
    recall = (matches / np.where(present, reference, np.inf)).sum(axis=-1) / orders
    return 100 * 5 * precision * recall / np.maximum(4 * precision + recall, 1e-12)


def signatures(lang: str) -> dict[str, str]:
    """sacreBLEU's signature of each metric, with our folding added."""
    from sacrebleu.metrics import CHRF

    metrics = {"bleu": _sacrebleu(lang), "chrf": CHRF()}
    for metric in metrics.values():
        metric.corpus_score([""], [[""]])  # A signature exists only once references were seen.
    return {name: f"{metric.get_signature()}|fold:nfkc" for name, metric in metrics.items()}
