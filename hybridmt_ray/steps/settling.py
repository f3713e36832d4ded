"""Deciding some segments early, so that the steps after these have less to do."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from hybridmt_ray.selection import round_trip
from hybridmt_ray.selection.features import doubt
from hybridmt_ray.selection.slate import Entry, Slate
from hybridmt_ray.selection.table import Table
from hybridmt_ray.steps.batch import Batch
from hybridmt_ray.steps.choosing import ChooseFirst
from hybridmt_ray.steps.judge import Judge


@dataclass(frozen=True)
class SettleSure(ChooseFirst):
    """Keep an engine's first choice, unless it failed a check or is among the most doubtful."""

    share: float
    """Of dev, that counts as doubtful. The threshold is then fixed, whatever the batch holds."""

    def _due(self, batch: Batch) -> list[Slate]:
        slates = [s for s in batch.undecided() if not s.first_choice(self.engine).flags]
        doubts = doubt(slates, self.engine, self.toolkit.examples)
        return [slate for slate, d in zip(slates, doubts, strict=True) if d <= self.fitted["doubt"]]

    def _learn(
        self, slates: list[Slate], table: Table, judge: Judge
    ) -> tuple[dict[str, Any], list[Entry]]:
        doubts = doubt(slates, self.engine, self.toolkit.examples)
        return {"doubt": float(np.quantile(doubts, 1 - self.share))}, self._pick(slates, table)


@dataclass(frozen=True)
class SettleUnbeatable(ChooseFirst):
    """Keep NMT's first choice where no round trip of SMT's could beat it."""

    rule: str
    """The name of the step that holds the bonus."""

    def _due(self, batch: Batch) -> list[Slate]:
        bonus = self.toolkit.direction.fitted[self.rule]["bonus"]
        return [slate for slate in batch.undecided() if round_trip.nmt_cannot_lose(slate, bonus)]
