"""The steps that decide a segment. Each has parameters that `fit` learns on dev."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hybridmt_ray.scoring.corpus import bleu_from
from hybridmt_ray.selection import confidence, ranker, round_trip
from hybridmt_ray.selection.features import tabulate
from hybridmt_ray.selection.linear import Linear
from hybridmt_ray.selection.slate import Choice, Entry, Slate
from hybridmt_ray.selection.table import Column, Rows, Table
from hybridmt_ray.steps.batch import Batch
from hybridmt_ray.steps.judge import Judge
from hybridmt_ray.steps.toolkit import Toolkit


@dataclass(frozen=True)
class Choose(ABC):
    """Pick a candidate for each undecided segment, and estimate its quality."""

    toolkit: Toolkit
    name: str
    """Also the key of its parameters in the stored system."""
    pool = None

    @property
    def fitted(self) -> dict[str, Any]:
        return self.toolkit.direction.fitted[self.name]

    def __call__(self, batch: Batch) -> None:
        if slates := self._due(batch):
            table = self._tabulate(slates)
            picks = self._pick(slates, table)
            model = Linear(*self.fitted["confidence"])
            self.decide(slates, picks, confidence.estimate(model, table, _rows(slates, picks)))

    def fit(self, batch: Batch, judge: Judge) -> dict[str, Any]:
        """Learn the parameters from a dev batch, leaving its segments undecided."""
        table = self._tabulate(batch.slates)
        fitted, picks = self._learn(batch.slates, table, judge)
        return {
            **fitted,
            "dev_bleu": _bleu(judge, picks),
            "confidence": confidence.fit(table, _rows(batch.slates, picks), judge.chrf(picks)),
        }

    @abstractmethod
    def _pick(self, slates: list[Slate], table: Table) -> list[Entry]: ...

    def _learn(
        self, slates: list[Slate], table: Table, judge: Judge
    ) -> tuple[dict[str, Any], list[Entry]]:
        """The parameters of `_pick`, and its picks as they would be on unseen text."""
        return {}, self._pick(slates, table)

    def _due(self, batch: Batch) -> list[Slate]:
        return batch.undecided()

    def _tabulate(self, slates: list[Slate]) -> Table:
        return tabulate(slates, self.toolkit.examples, self.toolkit.direction.length_ratio)

    def decide(self, slates: list[Slate], picks: list[Entry], confidences: Column) -> None:
        for slate, entry, estimate in zip(slates, picks, confidences.tolist(), strict=True):
            text, flags = entry.text, entry.flags
            if flags:
                entries = [entry, *(other for other in slate.entries if other is not entry)]
                texts = [other.text for other in entries]
                safest, text, flags = self.toolkit.verifier.safest(slate.segment, texts)
                entry = entries[safest]
            slate.choice = Choice(entry, text, entry.engine, flags, estimate)


@dataclass(frozen=True)
class ChooseFirst(Choose):
    """One engine's first choice."""

    engine: str

    def _pick(self, slates: list[Slate], table: Table) -> list[Entry]:
        return [slate.first_choice(self.engine) for slate in slates]


@dataclass(frozen=True)
class ChooseByRoundTrip(Choose):
    """The paper's rule, with the bonus that did best on dev."""

    def _pick(self, slates: list[Slate], table: Table) -> list[Entry]:
        return round_trip.pick(slates, self.fitted["bonus"])

    def _learn(
        self, slates: list[Slate], table: Table, judge: Judge
    ) -> tuple[dict[str, Any], list[Entry]]:
        bonus = max(round_trip.BONUSES, key=lambda b: _bleu(judge, round_trip.pick(slates, b)))
        return {"bonus": bonus}, round_trip.pick(slates, bonus)


@dataclass(frozen=True)
class ChooseLearned(Choose):
    """The ranker's choice, or the better engine's where the ranker lost to it on held-out dev."""

    fallback: str

    def _pick(self, slates: list[Slate], table: Table) -> list[Entry]:
        if self.fitted["ranker"] is None:
            return [slate.first_choice(self.fallback) for slate in slates]
        return _entries(
            slates, ranker.best_clean_rows(table, Linear(*self.fitted["ranker"])(table))
        )

    def _learn(
        self, slates: list[Slate], table: Table, judge: Judge
    ) -> tuple[dict[str, Any], list[Entry]]:
        single = [slate.first_choice(self.fallback) for slate in slates]
        model, held_out = ranker.fit(table, judge.outcomes(single))
        picks = _entries(slates, ranker.best_clean_rows(table, held_out))
        if _bleu(judge, picks) <= _bleu(judge, single):
            return {"ranker": None}, single
        return {"ranker": model}, picks


def _bleu(judge: Judge, picks: Sequence[Entry]) -> float:
    return float(bleu_from(judge.statistics(picks).sum(axis=0)))


def _entries(slates: list[Slate], rows: Rows) -> list[Entry]:
    entries = [entry for slate in slates for entry in slate.entries]
    return [entries[row] for row in rows]


def _rows(slates: list[Slate], picks: list[Entry]) -> Rows:
    pairs = zip(slates, picks, strict=True)
    return np.flatnonzero([entry is pick for slate, pick in pairs for entry in slate.entries])
