"""What the selector knows about each candidate.

Stored systems hold weights by feature name, so a feature's meaning never changes: a better one
gets a new name.
"""

from collections.abc import Sequence
from itertools import chain

import numpy as np

from hybridmt_ray.scoring.overlap import characters, group_matches, offsets
from hybridmt_ray.selection.examples import Examples
from hybridmt_ray.selection.slate import Entry, Slate
from hybridmt_ray.selection.table import Column, Table

ORDER = 6


def tabulate(slates: Sequence[Slate], examples: Examples, length_ratio: float) -> Table:
    """Every feature that the steps so far have made available."""
    table = Table({}, offsets(len(slate.entries) for slate in slates))
    entries = [entry for slate in slates for entry in slate.entries]
    source_length = table.spread(np.array([len(slate.segment.text) for slate in slates], float))
    ratio = np.array([len(entry.text) + 1 for entry in entries]) / (source_length + 1)
    columns = table.columns
    columns["length.source"] = np.log(source_length)
    columns["length.ratio"] = ratio / length_ratio
    columns["length.surprise"] = np.abs(np.log(ratio / length_ratio))
    columns["checks.failed"] = np.array([len(entry.flags) for entry in entries], float)
    _add_measures(table, entries, source_length)
    blends = _add_proposals(table, entries, source_length)
    if len(entries) > len(slates):
        _add_agreement(table, entries, blends)
    _add_examples(table, slates, examples)
    return table


def _add_measures(table: Table, entries: list[Entry], source_length: Column) -> None:
    for name in dict.fromkeys(chain.from_iterable(entry.measures for entry in entries)):
        values = np.array([entry.measures.get(name, 0.0) for entry in entries])
        table.columns[name] = (
            values if name.endswith(("least", "round_trip")) else values / source_length
        )
    for name in [name for name in table.columns if name.endswith(".log_probability")]:
        stem = name.removesuffix(".log_probability")
        table.columns[f"{stem}.per_token"] = table.columns[name] / table.columns[f"{stem}.tokens"]


def _add_proposals(table: Table, entries: list[Entry], source_length: Column) -> dict[str, Column]:
    blends = {}
    for proposer in ("smt", "nmt", "mixed"):
        found = np.array([entry.proposals.get(proposer, (np.inf, -np.inf)) for entry in entries])
        rank, score = found.T
        proposed = np.isfinite(rank)
        best = table.spread(table.highest(score))
        best[~np.isfinite(best)] = 0
        table.columns[f"{proposer}.list.member"] = proposed.astype(float)
        table.columns[f"{proposer}.list.rank"] = 1 / (1 + rank)
        table.columns[f"{proposer}.list.behind"] = np.where(proposed, score - best, 0)
        table.columns[f"{proposer}.list.best"] = best
        table.columns[f"{proposer}.list.best_per_character"] = best / source_length
        weight = 1 / (2 + rank)
        blends[proposer] = weight / np.maximum(table.spread(table.total(weight)), 1e-9)
    return blends


def _add_agreement(table: Table, entries: list[Entry], blends: dict[str, Column]) -> None:
    texts = characters(entry.text for entry in entries)
    weights = np.stack(list(blends.values()), axis=1)
    matches = group_matches(texts, table.starts, weights, ORDER)
    totals = texts.ngram_totals(ORDER)
    for at, proposer in enumerate(blends):
        theirs = table.spread(table.total(weights[:, at, None] * totals))
        table.columns[f"agreement.{proposer}.precision"] = (
            matches[:, at] / np.maximum(totals, 1)
        ).mean(1)
        table.columns[f"agreement.{proposer}.recall"] = (
            matches[:, at] / np.maximum(theirs, 1)
        ).mean(1)


def _add_examples(table: Table, slates: Sequence[Slate], examples: Examples) -> None:
    nearest = examples.nearest([slate.segment.text for slate in slates])
    table.columns["examples.similarity"] = table.spread(nearest.similarity[:, 0])
    table.columns["examples.known_words"] = table.spread(nearest.known_words)
    table.columns["examples.known_pairs"] = table.spread(nearest.known_pairs)
