"""Rows per CPU second and peak memory of each file format, on rows from the demo grammar.

Usage: python benchmarks/files.py ROWS [EXTENSION...]

Each format is measured in a process of its own: planning (which reads, checks and stages a file),
then writing the output in the same format. No engine runs.
"""

import multiprocessing
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from hybridmt_ray.corpus import output, shards
from hybridmt_ray.demo.grammar import generate
from hybridmt_ray.steps.batch import Translation

EXTENSIONS = ("txt", "csv", "tsv", "jsonl", "parquet", "xlsx", "tmx", "xlf")
PAIRS = generate(2000, seed=0)


def convert(source: str, target: str, *, translated: bool) -> tuple[float, float]:
    """The CPU seconds to plan and to write. Untranslated, this makes an input file."""
    start = time.process_time()
    plan = shards.plan_shards(source, target, f"{target}-staged", "vi", "ja")
    planning = time.process_time() - start
    parts = []
    for shard in plan.shards:
        table = shards.read_shard(shard, plan.layout)
        texts = plan.layout.texts(table, "vi") if target.endswith(".txt") else [None] * shard.rows
        if translated:
            texts = [ja for _, ja in PAIRS[: shard.rows]]
        results = [Translation(text, "smt", 0.5) for text in texts]
        parts.append(f"{target}-staged/{shard.name}.parquet")
        pq.write_table(plan.layout.with_results(table, [results]), parts[-1])
    start = time.process_time()
    output.write_output(plan, parts, target)
    return planning, time.process_time() - start


def prepare(folder: str, rows: int, extension: str) -> None:
    """A Parquet input is one row group, the hardest kind to stream."""
    texts = [f"{PAIRS[row % len(PAIRS)][0]} {row}" for row in range(rows)]
    table = pa.table({"id": range(rows), "vi": texts})
    pq.write_table(table, Path(folder, "in.parquet"), row_group_size=rows)
    if extension != "parquet":
        convert(f"{folder}/in.parquet", f"{folder}/in.{extension}", translated=False)


def measure(folder: str, rows: int, extension: str) -> None:
    pa.array([""])  # The first call imports pandas.
    seconds = convert(f"{folder}/in.{extension}", f"{folder}/out.{extension}", translated=True)
    read, write = (rows / spent for spent in seconds)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"{extension:8} read {read:10,.0f}/s  write {write:10,.0f}/s  peak {peak:4.0f} MiB")


def run_apart(function: Callable[..., None], *arguments: Any) -> None:
    process = multiprocessing.get_context("spawn").Process(target=function, args=arguments)
    process.start()
    process.join()
    if process.exitcode:
        sys.exit(process.exitcode)


if __name__ == "__main__":
    if len(sys.argv) < 2 or not sys.argv[1].isdigit():
        sys.exit(__doc__)
    for ending in sys.argv[2:] or EXTENSIONS:
        with tempfile.TemporaryDirectory() as scratch:
            run_apart(prepare, scratch, int(sys.argv[1]), ending)
            run_apart(measure, scratch, int(sys.argv[1]), ending)
