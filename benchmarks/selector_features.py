"""What each group of the selector's features gains on dev, and what each step costs.

    python -m benchmarks.selector_features SYSTEM DEV [--reverse]

A gain is held-out BLEU over the better engine, on the candidates of the `best` preset.
"""

import argparse
import time

from hybridmt_ray import Options, System
from hybridmt_ray.corpus.parallel import read_pairs
from hybridmt_ray.scoring.corpus import bleu_from
from hybridmt_ray.selection import ranker
from hybridmt_ray.selection.features import add_agreement, tabulate
from hybridmt_ray.selection.reasons import GROUPS
from hybridmt_ray.selection.table import Table
from hybridmt_ray.steps.batch import Batch
from hybridmt_ray.steps.engines import RoundTrip
from hybridmt_ray.steps.judge import Judge
from hybridmt_ray.steps.recipes import better_engine, recipe

ROUND_TRIPS = ("smt.round_trip", "nmt.round_trip")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("system")
    parser.add_argument("dev")
    parser.add_argument("--reverse", action="store_true")
    arguments = parser.parse_args()
    options = Options(preset="best", reverse=arguments.reverse)
    toolkit = System.load(arguments.system).toolkit(options)
    sources, references = zip(*read_pairs(arguments.dev, *toolkit.languages, None), strict=True)
    steps = [*recipe(toolkit)[:-2], RoundTrip(toolkit, "smt"), RoundTrip(toolkit, "nmt")]
    for rows in (sources[:60], sources):  # The first pass loads everything.
        batch, ends = Batch(list(rows)), [time.process_time()]
        for step in steps:
            step(batch)
            ends.append(time.process_time())
        table = tabulate(batch.slates, toolkit.examples, toolkit.direction.length_ratio)
        add_agreement(table, batch.slates, toolkit.examples)
        ends.append(time.process_time())
    for at, name in enumerate([*(step.name for step in steps), "features"]):
        print(f"{name:16}{1000 * (ends[at + 1] - ends[at]) / len(sources):7.2f} ms a sentence")

    first = [slate.first_choice(better_engine(toolkit)) for slate in batch.slates]
    outcomes = Judge(toolkit, batch, references).outcomes(first)

    def gain(*dropped: str) -> float:
        kept = {name: c for name, c in table.columns.items() if not name.startswith(dropped)}
        rows = ranker.best_clean_rows(table, ranker.fit(Table(kept, table.starts), outcomes)[1])
        chosen = outcomes.base + outcomes.changes[rows].sum(axis=0)
        return float(bleu_from(chosen) - bleu_from(outcomes.base))

    print(f"every group {gain(*ROUND_TRIPS):+.2f}, with round trips too {gain():+.2f}")
    for group in GROUPS:
        others = [other for other in GROUPS if other not in (group, "length.")]
        without, alone = gain(group, *ROUND_TRIPS), gain(*others, *ROUND_TRIPS)
        print(f"{group:12} without it {without:+.2f}, alone with length {alone:+.2f}")


if __name__ == "__main__":
    main()
