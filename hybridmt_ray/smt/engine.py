"""The phrase-based engine behind the ``Engine`` protocol."""

from collections.abc import Sequence
from pathlib import Path

from hybridmt_ray.engine import Candidate, Scores
from hybridmt_ray.smt.decoder import decode
from hybridmt_ray.smt.measures import measure
from hybridmt_ray.smt.model import Model, load_model
from hybridmt_ray.smt.segments import encode, write
from hybridmt_ray.text.segment import Segment

BATCH = 512


class SmtEngine:
    """One direction of a trained SMT system. Threads may share it."""

    def __init__(self, model: Model, preset: str = "default") -> None:
        self.model = model
        self.limits = model.limits(preset)

    @classmethod
    def load(
        cls, folder: Path | str, source_lang: str, target_lang: str, preset: str = "default"
    ) -> "SmtEngine":
        """Open one direction of the folder that ``train_smt`` wrote."""
        return cls(load_model(Path(folder), source_lang, target_lang), preset)

    def translate(
        self,
        segments: Sequence[Segment],
        n: int = 1,
        *,
        strict: bool = False,
        hints: Sequence[Sequence[str]] | None = None,
    ) -> list[list[Candidate]]:
        """Give each segment up to ``n`` distinct candidates. Each has every constraint.

        ``strict`` also leaves out the phrases that would repeat one or invent a number.
        ``hints`` has other translations of each segment, whose n-grams earn a bonus.
        """
        model, results = self.model, []
        for first in range(0, len(segments), BATCH):
            batch = segments[first : first + BATCH]
            source, texts = encode(model, batch, (hints or ())[first : first + BATCH], strict)
            decoded = decode(model.tables, model.weights, self.limits, source, n)
            words, offsets = (part.tolist() for part in decoded.translations)
            firsts, scores = decoded.firsts.tolist(), decoded.scores.tolist()
            for number, (segment, tokens) in enumerate(zip(batch, texts, strict=True)):
                distinct: dict[str, float] = {}
                for index in range(firsts[number], firsts[number + 1]):
                    translation = words[offsets[index] : offsets[index + 1]]
                    text = write(model, segment.text, tokens, translation)
                    distinct.setdefault(text, scores[index])
                results.append([Candidate(*candidate) for candidate in distinct.items()])
        return results

    def score(self, pairs: Sequence[tuple[str, str]]) -> Scores:
        """Language model and lexical scores, and counts of words that lack a counterpart."""
        return measure(self.model, pairs)
