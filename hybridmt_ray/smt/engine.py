"""The phrase-based engine behind the ``Engine`` protocol."""

from collections.abc import Sequence
from pathlib import Path

from hybridmt_ray.engine import Candidate, Scores
from hybridmt_ray.smt.decoder import decode
from hybridmt_ray.smt.measures import measure
from hybridmt_ray.smt.model import Model, load_model
from hybridmt_ray.smt.segments import encode, write
from hybridmt_ray.text.locate import locate, wanted_targets
from hybridmt_ray.text.segment import Constraint, Segment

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
        """Give each segment up to ``n`` distinct candidates. Each meets every constraint.

        ``strict`` also leaves out the phrases that would repeat a span or invent a number.
        ``hints`` has other translations of each segment, whose n-grams earn a bonus.
        """
        if strict or not any(map(_terms, segments)):
            return self._search(segments, n, hints or (), strict)
        # Forcing a term rules out each phrase that crosses its edge, so that is the second try.
        results = self._search(list(map(_without_terms, segments)), n, hints or ())
        lacking = []
        for number, (segment, found) in enumerate(zip(segments, results, strict=True)):
            if terms := wanted_targets(_terms(segment)):
                results[number] = [c for c in found if None not in locate(c.text, terms)[0]]
                if results[number][:1] != found[:1]:
                    lacking.append(number)
        again = [segments[number] for number in lacking]
        forced = self._search(again, n, [hints[number] for number in lacking] if hints else ())
        for number, found in zip(lacking, forced, strict=True):
            results[number] = found
        return results

    def _search(
        self,
        segments: Sequence[Segment],
        n: int,
        hints: Sequence[Sequence[str]],
        strict: bool = False,
    ) -> list[list[Candidate]]:
        model, results = self.model, []
        for first in range(0, len(segments), BATCH):
            batch = segments[first : first + BATCH]
            source, texts = encode(model, batch, hints[first : first + BATCH], strict)
            decoded = decode(model.tables, model.weights, self.limits, source, n)
            words, offsets = (part.tolist() for part in decoded.translations)
            firsts, scores = decoded.firsts.tolist(), decoded.scores.tolist()
            for number, (segment, tokens) in enumerate(zip(batch, texts, strict=True)):
                terms = [term.target for term in _terms(segment)]
                distinct: dict[str, float] = {}
                for index in range(firsts[number], firsts[number + 1]):
                    translation = words[offsets[index] : offsets[index + 1]]
                    text = write(model, segment.text, tokens, translation, terms)
                    distinct.setdefault(text, scores[index])
                results.append([Candidate(*candidate) for candidate in distinct.items()])
        return results

    def score(self, pairs: Sequence[tuple[str, str]]) -> Scores:
        """Language model and lexical scores, and counts of words that lack a counterpart."""
        return measure(self.model, pairs)


def _terms(segment: Segment) -> list[Constraint]:
    return [constraint for constraint in segment.constraints if constraint.is_term]


def _without_terms(segment: Segment) -> Segment:
    return Segment(segment.text, tuple(c for c in segment.constraints if not c.is_term))
