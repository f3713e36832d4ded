"""Scoring a batch's candidates against references, which belong to rows rather than segments."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from hybridmt_ray.scoring.corpus import bleu_from, bleu_statistics
from hybridmt_ray.scoring.sentence import sentence_chrf
from hybridmt_ray.selection.ranker import Outcomes
from hybridmt_ray.selection.slate import Entry, Slate
from hybridmt_ray.selection.table import Column
from hybridmt_ray.steps.batch import Batch, PendingRow
from hybridmt_ray.steps.toolkit import Toolkit


class Judge:
    """The references of a dev batch. Lists of entries hold one for each of the batch's slates."""

    def __init__(self, toolkit: Toolkit, batch: Batch, references: Sequence[str]) -> None:
        self._toolkit, self._slates = toolkit, batch.slates
        planned = zip(batch.plans, references, strict=True)
        pending = [(plan, text) for plan, text in planned if isinstance(plan, PendingRow)]
        self._rows = [plan for plan, _ in pending]
        self._references = [text for _, text in pending]
        self._rows_of: dict[int, list[int]] = defaultdict(list)
        for number, row in enumerate(self._rows):
            for key in {id(slate) for slate in row.slates}:
                self._rows_of[key].append(number)

    def statistics(self, picks: Sequence[Entry]) -> np.ndarray:
        """BLEU statistics of each row."""
        return bleu_statistics(self._texts(picks), self._references, self._toolkit.direction.target)

    def bleu(self, picks: Sequence[Entry]) -> float:
        return float(bleu_from(self.statistics(picks).sum(axis=0)))

    def chrf(self, picks: Sequence[Entry]) -> Column:
        """For each slate, the chrF of the first row that it is part of."""
        scores = sentence_chrf(self._texts(picks), self._references)
        return scores[[self._rows_of[id(slate)][0] for slate in self._slates]]

    def outcomes(self, picks: Sequence[Entry]) -> Outcomes:
        """The effect of swapping each candidate in, with every other segment left as picked."""
        chosen = self._chosen(picks)
        texts, rows, owners = [], [], []
        candidates = [(slate, entry) for slate in self._slates for entry in slate.entries]
        for owner, (slate, entry) in enumerate(candidates):
            text = self._toolkit.mended(slate, entry)
            for number in self._rows_of[id(slate)]:
                row = self._rows[number]
                parts = [text if part is slate else chosen[id(part)] for part in row.slates]
                texts.append(row.layout.assemble(parts))
                rows.append(number)
                owners.append(owner)
        base = self.statistics(picks)
        references = [self._references[number] for number in rows]
        swapped = bleu_statistics(texts, references, self._toolkit.direction.target)
        changes = np.zeros((len(candidates), base.shape[1]))
        np.add.at(changes, owners, swapped - base[rows])
        return Outcomes(base.sum(axis=0).astype(float), changes)

    def _chosen(self, picks: Sequence[Entry]) -> dict[int, str]:
        pairs: zip[tuple[Slate, Entry]] = zip(self._slates, picks, strict=True)
        return {id(slate): self._toolkit.mended(slate, entry) for slate, entry in pairs}

    def _texts(self, picks: Sequence[Entry]) -> list[str]:
        chosen = self._chosen(picks)
        return [row.layout.assemble([chosen[id(s)] for s in row.slates]) for row in self._rows]
