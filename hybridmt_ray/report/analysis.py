"""The figures of an evaluation, worked out from translations and references."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from hybridmt_ray.report.evaluation import LengthBand, Output, Score
from hybridmt_ray.scoring import significance
from hybridmt_ray.scoring.corpus import bleu_from, bleu_statistics, chrf_from, chrf_statistics

LENGTH_BANDS = 5
REVIEWED_SHARES = tuple(step / 20 for step in range(11))


class Analysis:
    """Several translations of one test set. With two engines, it adds their oracle."""

    def __init__(
        self, texts: Mapping[str, list[str]], references: Sequence[str], lang: str
    ) -> None:
        self._texts, self._references, self._lang = dict(texts), references, lang
        self._bleu = {n: bleu_statistics(t, references, lang) for n, t in texts.items()}
        self._chrf = {n: chrf_statistics(t, references) for n, t in texts.items()}
        engines = [name for name in ("smt", "nmt") if name in texts]
        if len(engines) == 2:
            smt_wins = self._sentence_bleu("smt") > self._sentence_bleu("nmt")
            choices = zip(smt_wins, texts["smt"], texts["nmt"], strict=True)
            self._texts["oracle"] = [smt if wins else nmt for wins, smt, nmt in choices]
            for counts in (self._bleu, self._chrf):
                counts["oracle"] = np.where(smt_wins[:, None], counts["smt"], counts["nmt"])
        self.better_engine = max(engines, key=lambda name: _total_bleu(self._bleu[name]))

    def outputs(self) -> dict[str, Output]:
        bleu, chrf = self._scores(self._bleu, bleu_from), self._scores(self._chrf, chrf_from)
        return {
            name: Output(
                bleu[name],
                chrf[name],
                texts,
                self._sentence_bleu(name).tolist(),
                (chrf_from(self._chrf[name]) / 100).tolist(),
            )
            for name, texts in self._texts.items()
        }

    def by_length(self, sources: Sequence[str]) -> list[LengthBand]:
        """BLEU in bands of about equally many sentences."""
        lengths = np.array([len(source) for source in sources])
        edges = np.quantile(lengths, np.linspace(0, 1, LENGTH_BANDS + 1)[1:], method="lower")
        bands = []
        for above, longest in pairwise([-1, *np.unique(edges)]):
            inside = (lengths > above) & (lengths <= longest)
            bleu = {name: _total_bleu(rows[inside]) for name, rows in self._bleu.items()}
            shortest = int(lengths[inside].min())
            bands.append(LengthBand(shortest, int(longest), int(inside.sum()), bleu))
        return bands

    def review_curve(self, confidence: Sequence[float]) -> list[tuple[float, float, float]]:
        """The hybrid's BLEU as a reviewer replaces more of its rows with the reference."""
        delivered = self._bleu["hybrid"]
        repairs = bleu_statistics(self._references, self._references, self._lang) - delivered
        repairs = repairs[np.argsort(confidence, kind="stable")]
        total = delivered.sum(axis=0)
        return [
            (
                share,
                float(bleu_from(total + repairs[: round(share * len(repairs))].sum(axis=0))),
                float(bleu_from(total + share * repairs.sum(axis=0))),
            )
            for share in REVIEWED_SHARES
        ]

    def _sentence_bleu(self, name: str) -> NDArray[np.float64]:
        return bleu_from(self._bleu[name], effective_order=True) / 100

    def _scores(
        self, statistics: dict[str, NDArray[np.int64]], metric: significance.Metric
    ) -> dict[str, Score]:
        samples = {name: significance.resample(rows, metric) for name, rows in statistics.items()}
        baseline = samples[self.better_engine]
        return {
            name: Score(
                float(metric(statistics[name].sum(axis=0))),
                *significance.interval(drawn),
                None if drawn is baseline else significance.p_value(drawn, baseline),
            )
            for name, drawn in samples.items()
        }


def spearman(one: Sequence[float], other: Sequence[float]) -> float | None:
    """Rank correlation, or None where it is undefined."""
    from scipy.stats import spearmanr

    if len(set(one)) < 2 or len(set(other)) < 2:
        return None
    return float(spearmanr(one, other).statistic)


def _total_bleu(statistics: NDArray[np.int64]) -> float:
    return float(bleu_from(statistics.sum(axis=0)))
