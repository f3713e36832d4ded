"""The results of evaluating a system on a test set: what the tables and the report are made of."""

from dataclasses import asdict, dataclass
from typing import Any

LABELS = {
    "smt": "SMT",
    "nmt": "NMT",
    "round_trip": "Round-trip rule",
    "hybrid": "Hybrid",
    "oracle": "Oracle",
}
"""The outputs that can be scored, in the order shown. A system with one engine has fewer."""


@dataclass(frozen=True)
class Score:
    """A corpus score from 0 to 100, with its 95% bootstrap interval."""

    value: float
    low: float
    high: float
    p_value: float | None
    """Of the paired bootstrap test against the better engine. None for that engine itself."""


@dataclass(frozen=True)
class Output:
    """One way of translating the test set. The lists have one item per sentence."""

    bleu: Score
    chrf: Score
    texts: list[str]
    sentence_bleu: list[float]
    sentence_chrf: list[float]


@dataclass(frozen=True)
class Contender:
    """One candidate of the hybrid, shown as the whole row would read with it."""

    text: str
    engine: str
    chosen: bool
    flags: tuple[str, ...]
    scores: dict[str, float]


@dataclass(frozen=True)
class Sentence:
    """One test row, and what the hybrid did with it."""

    source: str
    reference: str
    engine: str
    confidence: float
    flags: tuple[str, ...]
    reason: str
    contenders: list[Contender]
    """The chosen candidate and its closest rivals."""


@dataclass(frozen=True)
class LengthBand:
    """The sentences whose source has ``shortest`` to ``longest`` characters."""

    shortest: int
    longest: int
    sentences: int
    bleu: dict[str, float]


@dataclass(frozen=True)
class Evaluation:
    """Sentence scores and confidence run from 0 to 1, corpus scores from 0 to 100."""

    source_lang: str
    target_lang: str
    signatures: dict[str, str]
    outputs: dict[str, Output]
    """By the keys of `LABELS`. ``hybrid`` is always there."""
    better_engine: str
    sentences: list[Sentence]
    round_trip_bleu: dict[str, float]
    """By engine: its output translated back, against the source."""
    bonus: float | None
    """The round-trip rule's bonus, tuned on dev."""
    bonus_sweep: list[tuple[float, float]]
    """Test BLEU of the rule at each bonus."""
    by_length: list[LengthBand]
    review_curve: list[tuple[float, float, float]]
    """Share of rows corrected, then BLEU if those are the least confident, and if random."""
    confidence_spearman: float | None
    """Rank correlation of confidence with sentence chrF. None where either is constant."""

    @property
    def flagged(self) -> int:
        return sum(bool(sentence.flags) for sentence in self.sentences)

    def metrics(self) -> dict[str, Any]:
        """The contents of ``metrics.json``. It holds no sentence."""
        outputs = self.outputs.items()
        return {
            "source_lang": self.source_lang,
            "target_lang": self.target_lang,
            "sentences": len(self.sentences),
            "bleu": {name: output.bleu.value for name, output in outputs},
            "chrf": {name: output.chrf.value for name, output in outputs},
            "bleu_interval": {
                name: [output.bleu.low, output.bleu.high] for name, output in outputs
            },
            "better_engine": self.better_engine,
            "p_value": {name: output.bleu.p_value for name, output in outputs},
            "round_trip_bleu": self.round_trip_bleu,
            "bonus": self.bonus,
            "bonus_sweep": [{"bonus": bonus, "bleu": bleu} for bonus, bleu in self.bonus_sweep],
            "by_length": [asdict(band) for band in self.by_length],
            "confidence_spearman": self.confidence_spearman,
            "flagged": self.flagged,
            "signatures": self.signatures,
        }
