"""The steps that decide a segment. Each has parameters that `fit` learns on dev."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from hybridmt_ray.selection import confidence, round_trip
from hybridmt_ray.selection.features import tabulate
from hybridmt_ray.selection.linear import Linear
from hybridmt_ray.selection.slate import Choice, Entry, Slate
from hybridmt_ray.selection.table import Rows, Table
from hybridmt_ray.steps.batch import Batch
from hybridmt_ray.steps.judge import Judge
from hybridmt_ray.steps.toolkit import Toolkit


@dataclass(frozen=True)
class Choose(ABC):
    """Pick a candidate for each segment that is due, and estimate its quality."""

    toolkit: Toolkit
    name: str
    """Also the key of its parameters in the stored system."""
    pool = None

    @property
    def fitted(self) -> dict[str, Any]:
        return self.toolkit.direction.fitted[self.name]

    def __call__(self, batch: Batch) -> None:
        if not (slates := self._due(batch)):
            return
        if asked := self.toolkit.options.candidates:
            self._check_all(slates)
        table = self._tabulate(slates)
        picks = self._pick(slates, table)
        rows = _rows(slates, picks)
        estimates = confidence.estimate(Linear(*self.fitted["confidence"]), table, rows)
        estimates *= confidence.discount(table, rows, self.fitted["least_familiar"])
        reasons = self._explain(slates, table, rows) if asked else [""] * len(slates)
        for choice in zip(slates, picks, estimates.tolist(), reasons, strict=True):
            self.decide(*choice)

    def fit(self, batch: Batch, judge: Judge) -> dict[str, Any]:
        """Learn the parameters from a dev batch, leaving its segments undecided."""
        self._check_all(batch.slates)
        table = self._tabulate(batch.slates)
        fitted, picks = self._learn(batch.slates, table, judge)
        rows = _rows(batch.slates, picks)
        return {
            **fitted,
            "dev_bleu": judge.bleu(picks),
            "confidence": confidence.fit(table, rows, judge.chrf(picks)),
            "least_familiar": confidence.least_familiar(table, rows),
        }

    def decide(self, slate: Slate, entry: Entry, estimate: float = 0, reason: str = "") -> None:
        """Deliver a candidate, or if it failed a check, the one that is safest once mended."""
        self.toolkit.check(slate, [entry])
        text, flags = entry.text, entry.flags
        if flags:
            entries = [entry, *(other for other in slate.entries if other is not entry)]
            texts = [other.text for other in entries]
            safest, text, flags = self.toolkit.verifier.safest(slate.segment, texts)
            entry, reason = entries[safest], "No candidate passed every check. This is the safest."
        slate.choice = Choice(entry, text, entry.engine, flags, estimate, reason)

    @abstractmethod
    def _pick(self, slates: list[Slate], table: Table) -> list[Entry]: ...

    @abstractmethod
    def _explain(self, slates: list[Slate], table: Table, rows: Rows) -> list[str]: ...

    def _learn(
        self, slates: list[Slate], table: Table, judge: Judge
    ) -> tuple[dict[str, Any], list[Entry]]:
        """The parameters of `_pick`, and its picks as they would be on unseen text."""
        return {}, self._pick(slates, table)

    def _check_all(self, slates: list[Slate]) -> None:
        for slate in slates:
            self.toolkit.check(slate, slate.entries)

    def _due(self, batch: Batch) -> list[Slate]:
        return batch.undecided()

    def _tabulate(self, slates: list[Slate]) -> Table:
        return tabulate(slates, self.toolkit.examples, self.toolkit.direction.length_ratio)


@dataclass(frozen=True)
class ChooseFirst(Choose):
    """One engine's first choice."""

    engine: str

    def _pick(self, slates: list[Slate], table: Table) -> list[Entry]:
        return [slate.first_choice(self.engine) for slate in slates]

    def _explain(self, slates: list[Slate], table: Table, rows: Rows) -> list[str]:
        return [f"It is {self.engine.upper()}'s first choice."] * len(slates)


@dataclass(frozen=True)
class ChooseByRoundTrip(Choose):
    """The paper's rule, with the bonus that did best on dev."""

    def _pick(self, slates: list[Slate], table: Table) -> list[Entry]:
        return round_trip.pick(slates, self.fitted["bonus"])

    def _explain(self, slates: list[Slate], table: Table, rows: Rows) -> list[str]:
        return [f"It won the round trip, with {self.fitted['bonus']:+.2f} for NMT."] * len(slates)

    def _learn(
        self, slates: list[Slate], table: Table, judge: Judge
    ) -> tuple[dict[str, Any], list[Entry]]:
        bonus = max(round_trip.BONUSES, key=lambda b: judge.bleu(round_trip.pick(slates, b)))
        return {"bonus": bonus}, round_trip.pick(slates, bonus)


def _rows(slates: list[Slate], picks: list[Entry]) -> Rows:
    pairs = zip(slates, picks, strict=True)
    return np.flatnonzero([entry is pick for slate, pick in pairs for entry in slate.entries])
