"""The steps that run an engine: proposing candidates, rating them, and the round trip."""

from dataclasses import dataclass
from itertools import cycle, islice
from typing import cast

from hybridmt_ray.engine import GuidedEngine
from hybridmt_ray.options import Preset
from hybridmt_ray.scoring.sentence import sentence_bleu
from hybridmt_ray.selection.slate import Slate
from hybridmt_ray.steps.batch import Batch
from hybridmt_ray.steps.toolkit import Toolkit
from hybridmt_ray.text.segment import Segment

RETRY_CANDIDATES = 4
HINTS = 4
"""From the guide, and as many from the examples, which repeat so that both weigh the same."""


@dataclass(frozen=True)
class EngineStep:
    """A step that runs on its engine's actors."""

    toolkit: Toolkit
    pool: str


@dataclass(frozen=True)
class Propose(EngineStep):
    """Add an engine's best candidates, checked. Where all fail, search again under constraints."""

    count: int = 1
    effort: Preset = "default"
    only_guides: bool = False
    """Its first choice is never relied on, so it is neither checked here nor searched again."""

    @property
    def name(self) -> str:
        return f"{self.pool}.translate"

    def __call__(self, batch: Batch) -> None:
        slates = batch.undecided()
        self._search(slates, self.count, strict=False)
        if not self.only_guides:
            failed = [slate for slate in slates if slate.first_choice(self.pool).flags]
            self._search(failed, max(self.count, RETRY_CANDIDATES), strict=True)

    def _search(self, slates: list[Slate], count: int, *, strict: bool) -> None:
        if slates:
            engine = self.toolkit.engine(self.pool, effort=self.effort)
            found = engine.translate([slate.segment for slate in slates], count, strict=strict)
            for slate, candidates in zip(slates, found, strict=True):
                slate.add(self.pool, candidates)
                if not self.only_guides:
                    self.toolkit.check(slate, slate.proposed_by(self.pool))


@dataclass(frozen=True)
class Combine(EngineStep):
    """Search again, drawn toward the n-grams of another engine's list and of similar examples."""

    guide: str
    count: int

    @property
    def name(self) -> str:
        return f"{self.pool}.combine"

    def __call__(self, batch: Batch) -> None:
        if not (slates := batch.undecided()):
            return
        segments = [slate.segment for slate in slates]
        recalled = self.toolkit.examples.close_translations(slates)
        hints = [
            [entry.text for entry in slate.proposed_by(self.guide)[:HINTS]]
            + list(islice(cycle(translations), HINTS))
            for slate, translations in zip(slates, recalled, strict=True)
        ]
        engine = cast(GuidedEngine, self.toolkit.engine(self.pool))
        found = engine.translate(segments, self.count, hints=hints)
        for slate, candidates in zip(slates, found, strict=True):
            slate.add("mixed", candidates)


@dataclass(frozen=True)
class Rate(EngineStep):
    """Have an engine score every candidate, or with ``back`` the source given each candidate."""

    back: bool = False

    @property
    def name(self) -> str:
        return f"{self.pool}.back" if self.back else f"{self.pool}.score"

    def __call__(self, batch: Batch) -> None:
        rated = [(slate, entry) for slate in batch.undecided() for entry in slate.entries]
        if not rated:
            return
        pairs = [(slate.segment.text, entry.text) for slate, entry in rated]
        engine = self.toolkit.engine(self.pool, back=self.back)
        scores = engine.score([(b, a) for a, b in pairs] if self.back else pairs)
        for measure, values in scores.items():
            key = f"{self.name}.{measure}"
            for (_, entry), value in zip(rated, values.tolist(), strict=True):
                entry.measures[key] = value


@dataclass(frozen=True)
class RoundTrip(EngineStep):
    """Translate an engine's first choice back, and score that against the source."""

    effort: Preset = "default"

    @property
    def name(self) -> str:
        return f"{self.pool}.round_trip"

    def __call__(self, batch: Batch) -> None:
        if not (slates := batch.undecided()):
            return
        entries = [slate.first_choice(self.pool) for slate in slates]
        engine = self.toolkit.engine(self.pool, back=True, effort=self.effort)
        returned = [found[0].text for found in engine.translate([Segment(e.text) for e in entries])]
        sources = [slate.segment.text for slate in slates]
        scores = sentence_bleu(returned, sources, self.toolkit.direction.source)
        for entry, score in zip(entries, scores.tolist(), strict=True):
            entry.measures[self.name] = score
