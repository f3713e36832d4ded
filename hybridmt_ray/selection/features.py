"""What the selector knows about each candidate.

A feature's name starts with its group. Stored systems hold weights by name, so a feature's meaning
never changes: a better one gets a new name.
"""

from collections.abc import Sequence
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from hybridmt_ray.scoring.overlap import characters, group_matches, offsets, pair_matches
from hybridmt_ray.selection.examples import NEIGHBOURS, Examples, Nearest
from hybridmt_ray.selection.rough_words import rough_words
from hybridmt_ray.selection.slate import Entry, Slate
from hybridmt_ray.selection.table import Column, Table

UNITS = {"character": (characters, 6), "word": (rough_words, 4)}
"""How agreement splits a text, and its longest n-gram."""
PROPOSERS = ("smt", "nmt", "mixed")
_ABSENT = (np.inf, -np.inf)
_NOT_SUMS = ("least", "round_trip")


def tabulate(slates: Sequence[Slate], examples: Examples, length_ratio: float) -> Table:
    """The features of single candidates, from whatever the steps so far have measured."""
    table = Table({}, offsets(len(slate.entries) for slate in slates))
    entries = [entry for slate in slates for entry in slate.entries]
    source_length = table.spread(np.array([len(slate.segment.text) for slate in slates], float))
    ratio = np.array([len(entry.text) + 1 for entry in entries]) / (source_length + 1)
    nearest = examples.nearest(slates)
    table.columns.update(
        {
            "length.source": np.log(source_length),
            "length.ratio": ratio / length_ratio,
            "length.surprise": np.abs(np.log(ratio / length_ratio)),
            "examples.similarity": table.spread(nearest.similarity[:, 0]),
            "examples.known_words": table.spread(nearest.known_words),
            "examples.known_pairs": table.spread(nearest.known_pairs),
        }
    )
    add_checks(table, entries)
    _add_measures(table, entries, source_length)
    _add_lists(table, entries, source_length)
    return table


def add_checks(table: Table, entries: Sequence[Entry]) -> None:
    """How many checks each candidate is known to fail."""
    table.columns["checks.failed"] = np.array([len(entry.flags) for entry in entries], float)


def add_agreement(table: Table, slates: Sequence[Slate], examples: Examples) -> None:
    """N-grams shared with each proposer's list, and with the translations of similar examples."""
    nearest = examples.nearest(slates)
    texts = [
        text
        for slate, numbers in zip(slates, nearest.examples.tolist(), strict=True)
        for text in chain((e.text for e in slate.entries), map(examples.translation, numbers))
    ]
    groups = Table({}, table.starts + NEIGHBOURS * np.arange(len(table.starts)))
    rows = np.arange(table.starts[-1]) + NEIGHBOURS * table.spread(np.arange(len(slates)))
    blends = _blends(table, groups, rows, nearest)
    trust: dict[str, Column | float] = {f"agreement.{proposer}": 1.0 for proposer in PROPOSERS}
    trust["examples"] = table.columns["examples.similarity"]
    for unit, (split, order) in UNITS.items():
        sequences = split(texts)
        matches = group_matches(sequences, groups.starts, blends, order)[rows]
        totals = sequences.ngram_totals(order)
        for at, (name, weight) in enumerate(trust.items()):
            theirs = table.spread(groups.total(blends[:, at, None] * totals))
            for ratio, total in (("precision", totals[rows]), ("recall", theirs)):
                shares = matches[:, at] / np.maximum(total, 1)
                table.columns[f"{name}.{unit}_{ratio}"] = weight * shares.mean(axis=1)


def doubt(slates: Sequence[Slate], engine: str, examples: Examples) -> Column:
    """How much closer the nearest example's source is than its translation is to the engine's.

    That finds segments which can be improved. Low confidence mostly finds hopeless ones.
    """
    nearest = examples.nearest(slates)
    pairs = zip(slates, nearest.examples[:, 0].tolist(), strict=True)
    split, order = UNITS["word"]
    sequences = split(
        [text for s, n in pairs for text in (s.first_choice(engine).text, examples.translation(n))]
    )
    recall = pair_matches(sequences, order) / np.maximum(sequences.ngram_totals(order)[1::2], 1)
    return nearest.similarity[:, 0] * (1 - recall.mean(axis=1))


def _blends(
    table: Table, groups: Table, rows: NDArray[np.int64], nearest: Nearest
) -> NDArray[np.float64]:
    """Each text's share in its slate's blends: one per proposer, then one of the examples."""
    blends = np.zeros((groups.starts[-1], len(PROPOSERS) + 1))
    blends[:, -1] = 1
    blends[rows] = 0
    blends[blends[:, -1] > 0, -1] = nearest.similarity.ravel() ** 2
    for at, proposer in enumerate(PROPOSERS):
        rank = table.columns[f"list.{proposer}.rank"]
        blends[rows, at] = rank / (1 + rank)
    return blends / np.maximum(groups.spread(groups.total(blends)), 1e-9)


def _add_measures(table: Table, entries: list[Entry], source_length: Column) -> None:
    for name in dict.fromkeys(chain.from_iterable(entry.measures for entry in entries)):
        values = np.array([entry.measures.get(name, 0.0) for entry in entries])
        table.columns[name] = values if name.endswith(_NOT_SUMS) else values / source_length
    for name in [name for name in table.columns if name.endswith(".log_probability")]:
        stem = name.removesuffix(".log_probability")
        table.columns[f"{stem}.per_token"] = table.columns[name] / table.columns[f"{stem}.tokens"]


def _add_lists(table: Table, entries: list[Entry], source_length: Column) -> None:
    for proposer in PROPOSERS:
        rank, score = np.array([entry.proposals.get(proposer, _ABSENT) for entry in entries]).T
        proposed = np.isfinite(rank)
        best = table.spread(table.highest(score))
        best[~np.isfinite(best)] = 0
        table.columns[f"list.{proposer}.member"] = proposed.astype(float)
        table.columns[f"list.{proposer}.rank"] = 1 / (1 + rank)
        table.columns[f"list.{proposer}.behind"] = np.where(proposed, score - best, 0)
        table.columns[f"list.{proposer}.best"] = best
        table.columns[f"list.{proposer}.best_per_character"] = best / source_length
