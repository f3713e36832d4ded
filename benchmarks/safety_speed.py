"""Measure the share of CPU time that text handling takes, and the cost of a large glossary.

    python benchmarks/safety_speed.py SYSTEM CORPUS [--reverse] [--engines smt,hybrid] [--rows N]

The glossary's entries are random runs of the corpus's words.
"""

import argparse
import csv
import random
import tempfile
import time
from collections.abc import Callable
from functools import partial
from itertools import islice
from pathlib import Path

from hybridmt_ray import System
from hybridmt_ray.corpus.parallel import read_texts
from hybridmt_ray.options import Options
from hybridmt_ray.steps.batch import Batch
from hybridmt_ray.text.verify import Verifier
from hybridmt_ray.text.words import split_words

TERMS = 100_000


def seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def measure_share(system: System, options: Options, rows: list[str]) -> None:
    system.translate_rows(rows[:20], options)
    batch = Batch(list(rows))
    spent = [seconds(partial(step, batch)) for step in system.steps(options)]
    # Checking is part of the other steps, so it is repeated here by itself.
    verifier = Verifier(*system.languages(options), system.direction(options).length_ratio)
    candidates = [(s.segment, e.text) for s in batch.slates for e in s.entries if e.checked]
    checking = seconds(lambda: [verifier.flags(*candidate) for candidate in candidates])
    preparing, joining, total, each = spent[0], spent[-1], sum(spent), 1e6 / len(rows)
    print(
        f"{options.engine}: {total * each:.0f} µs a row, of which prepare {preparing * each:.0f}, "
        f"check {checking * each:.0f} ({len(candidates) / len(rows):.1f} candidates), "
        f"join {joining * each:.0f}: {(preparing + checking + joining) / total:.1%}"
    )


def measure_glossary(system: System, reverse: bool, rows: list[str]) -> None:
    langs = system.languages(Options(reverse=reverse))
    words = sorted({word for row in rows for word in split_words(row, langs[0]) if word.isalpha()})
    draw, joint = random.Random(0), "" if langs[0] == "ja" else " "
    terms: set[str] = set()
    while len(terms) < TERMS:
        terms.add(joint.join(draw.sample(words, draw.randint(2, 4))))

    def prepare(options: Options) -> float:
        preparer = system.toolkit(options).preparer
        return seconds(lambda: [preparer.prepare(row) for row in rows])

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "terms.csv")
        with path.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([langs, *((term, "term") for term in sorted(terms))])
        options = Options(reverse=reverse, glossary=str(path))
        loading = seconds(lambda: system.toolkit(options).preparer)
        matching = prepare(options) - prepare(Options(reverse=reverse))
    print(f"{TERMS} terms: {loading:.2f} s to load, {matching / len(rows) * 1e6:.0f} µs a row more")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("system")
    parser.add_argument("corpus")
    parser.add_argument("--reverse", action="store_true")
    parser.add_argument("--engines", default="smt,hybrid")
    parser.add_argument("--rows", type=int, default=1000)
    arguments = parser.parse_args()
    system = System.load(arguments.system)
    source_lang = system.languages(Options(reverse=arguments.reverse))[0]
    rows = list(islice(read_texts(arguments.corpus, source_lang), arguments.rows))
    for engine in arguments.engines.split(","):
        measure_share(system, Options(engine=engine, reverse=arguments.reverse), rows)
    measure_glossary(system, arguments.reverse, rows)


if __name__ == "__main__":
    main()
