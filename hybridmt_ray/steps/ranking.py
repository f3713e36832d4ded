"""The step that chooses with the learned selector."""

from dataclasses import dataclass
from typing import Any

from hybridmt_ray.selection import ranker
from hybridmt_ray.selection.features import add_agreement, add_checks
from hybridmt_ray.selection.linear import Linear
from hybridmt_ray.selection.reasons import explain
from hybridmt_ray.selection.slate import Entry, Slate
from hybridmt_ray.selection.table import Column, Rows, Table
from hybridmt_ray.selection.unfamiliar import fit_limits, is_unfamiliar
from hybridmt_ray.steps.choosing import Choose
from hybridmt_ray.steps.judge import Judge


@dataclass(frozen=True)
class ChooseLearned(Choose):
    """The ranker's choice. No ranker is stored if it lost to ``better`` on held-out dev."""

    better: str

    def _tabulate(self, slates: list[Slate]) -> Table:
        table = super()._tabulate(slates)
        add_agreement(table, slates, self.toolkit.examples)
        return table

    def _pick(self, slates: list[Slate], table: Table) -> list[Entry]:
        """As if all were checked. A winner is, and only if it fails are its rivals too."""
        scores, guard = Linear(*self.fitted["ranker"])(table), self.fitted["unfamiliar"]
        for slate, winner in zip(slates, _picks(slates, table, scores, **guard), strict=True):
            self.toolkit.check(slate, [winner])
            if winner.flags:
                self.toolkit.check(slate, slate.entries)
        add_checks(table, _entries(slates))
        return _picks(slates, table, scores, **guard)

    def _explain(self, slates: list[Slate], table: Table, rows: Rows) -> list[str]:
        model, guard = Linear(*self.fitted["ranker"]), self.fitted["unfamiliar"]
        scores = model(table)
        behind = scores - table.spread(scores[rows])
        for entry, score in zip(_entries(slates), behind.tolist(), strict=True):
            entry.measures["selector"] = score
        guarded = f"The text is unlike the training data, so {guard['engine'].upper()} was trusted."
        return [
            guarded if unfamiliar and not slate.first_choice(guard["engine"]).flags else reason
            for slate, unfamiliar, reason in zip(
                slates,
                is_unfamiliar(table, guard["limits"]),
                explain(model, table, scores, rows),
                strict=True,
            )
        ]

    def _learn(
        self, slates: list[Slate], table: Table, judge: Judge
    ) -> tuple[dict[str, Any], list[Entry]]:
        single = [slate.first_choice(self.better) for slate in slates]
        model, held_out = ranker.fit(table, judge.outcomes(single))
        limits = fit_limits(table)
        # Where even dev's better engine is lost, SMT at least keeps to the source's words.
        engine = max(
            dict.fromkeys(["smt", self.better]),
            key=lambda name: judge.bleu(_picks(slates, table, held_out, limits, name)),
        )
        picks = _picks(slates, table, held_out, limits, engine)
        if judge.bleu(picks) <= judge.bleu(single):
            return {"ranker": None}, single
        return {"ranker": model, "unfamiliar": {"limits": limits, "engine": engine}}, picks


def _entries(slates: list[Slate]) -> list[Entry]:
    return [entry for slate in slates for entry in slate.entries]


def _picks(
    slates: list[Slate], table: Table, scores: Column, limits: dict[str, float], engine: str
) -> list[Entry]:
    """The best clean candidates, but on unfamiliar text ``engine``'s first choice if clean."""
    entries = _entries(slates)
    picks = [entries[row] for row in ranker.best_clean_rows(table, scores)]
    for number in is_unfamiliar(table, limits).nonzero()[0]:
        if not (first := slates[number].first_choice(engine)).flags:
            picks[number] = first
    return picks
