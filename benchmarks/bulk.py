"""Time and memory of `ray job submit` runs of growing size, each checked row by row.

    python -m benchmarks.bulk --system SYSTEM [--rows 100000 1000000] [--text FILE] [-- OPTIONS]

The rows are the distinct lines of FILE, or else sentences from the demo's grammar. Memory and
processor time are sums over every process of the cluster.
"""

import argparse
import json
import tempfile
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from benchmarks.bulk_servers import Head
from benchmarks.bulk_usage import watch
from hybridmt_ray import storage
from hybridmt_ray.demo.grammar import generate


def distinct_sentences(count: int) -> list[str]:
    return [source for source, _ in generate(count, seed=1000)]


def write_input(path: Path, sentences: list[str]) -> None:
    pq.write_table(pa.table({"id": range(len(sentences)), "text": sentences}), path)


def check_output(input: Path, output: Path) -> None:
    """Every row once, in order, with a translation."""
    given, delivered = pq.read_table(input), pq.read_table(output)
    assert len(pc.unique(given["text"])) == len(given)
    assert delivered.select(given.column_names).equals(given)
    assert delivered["translation"].null_count == 0


def measure(folder: Path, sentences: list[str], system: str, options: list[str]) -> dict[str, Any]:
    input, output = folder / f"{len(sentences)}.parquet", folder / f"out-{len(sentences)}"
    write_input(input, sentences)
    head = Head()
    with head.running():
        job = head.submit(
            "translate", input, output, "--system", system, "--column", "text", *options
        )
        usage = watch(head.pid, job, memory=True)
        figures = {"rows": len(sentences), "exported": head.exported("rows_total")}
    check_output(input, output)
    return {
        **figures,
        **usage._asdict(),
        "characters_per_row": round(sum(map(len, sentences)) / len(sentences), 1),
        "stage_seconds": storage.read_json(output / "_summary.json")["stage_seconds"],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--system", required=True, type=storage.absolute)
    parser.add_argument("--rows", type=int, nargs="+", default=[100_000, 1_000_000])
    parser.add_argument("--text", type=Path)
    parser.add_argument("options", nargs="*")
    arguments = parser.parse_args()
    if arguments.text:
        sentences = arguments.text.read_text(encoding="utf-8").splitlines()
    else:
        sentences = distinct_sentences(max(arguments.rows))
    with tempfile.TemporaryDirectory() as folder:
        for rows in arguments.rows:
            figures = measure(Path(folder), sentences[:rows], arguments.system, arguments.options)
            print(json.dumps(figures), flush=True)


if __name__ == "__main__":
    main()
