"""Time and memory of `ray job submit` runs of growing size, each checked row by row.

    python -m benchmarks.bulk --system SYSTEM [--rows 100000 1000000] [-- OPTIONS]

The rows are distinct sentences from the demo's grammar, so SYSTEM should be trained on it. Memory
is the proportional set size, and processor time the sum, over every process of the cluster.
"""

import argparse
import json
import re
import tempfile
import time
import urllib.request
from contextlib import suppress
from pathlib import Path
from subprocess import Popen
from typing import Any

import psutil
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from benchmarks.bulk_servers import Head, family
from hybridmt_ray import storage
from hybridmt_ray.demo.grammar import generate

SAMPLE_SECONDS = 3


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


def watch(head: Head, job: Popen[bytes]) -> dict[str, float]:
    def processor_seconds() -> dict[int, float]:
        seconds = {}
        for process in family(head.pid):
            with suppress(psutil.Error):
                seconds[process.pid] = sum(process.cpu_times()[:2])
        return seconds

    before = processor_seconds()
    latest, peak, started = dict(before), 0, time.monotonic()
    for tick in range(10**9):
        if job.poll() is not None:
            break
        latest.update(processor_seconds())
        if tick % SAMPLE_SECONDS == 0:
            with suppress(psutil.Error):
                running = [p for p in family(head.pid) if p.status() != psutil.STATUS_ZOMBIE]
                peak = max(peak, sum(process.memory_full_info().pss for process in running))
        time.sleep(1)
    assert job.returncode == 0
    return {
        "wall_seconds": round(time.monotonic() - started, 1),
        "cpu_seconds": round(sum(latest.values()) - sum(before.values()), 1),
        "peak_megabytes": round(peak / 1e6),
    }


def exported_rows(head: Head) -> float:
    with urllib.request.urlopen(f"http://127.0.0.1:{head.metrics}/metrics") as response:
        found = re.findall(r"^ray_hybridmt_rows_total\S* (\S+)", response.read().decode(), re.M)
    return sum(map(float, found))


def measure(folder: Path, sentences: list[str], system: str, options: list[str]) -> dict[str, Any]:
    input, output = folder / f"{len(sentences)}.parquet", folder / f"out-{len(sentences)}"
    write_input(input, sentences)
    head = Head()
    with head.running():
        job = head.submit(
            "translate", input, output, "--system", system, "--column", "text", *options
        )
        figures = {"rows": len(sentences), **watch(head, job), "exported": exported_rows(head)}
    check_output(input, output)
    return {
        **figures,
        "characters_per_row": round(sum(map(len, sentences)) / len(sentences), 1),
        "stage_seconds": storage.read_json(output / "_summary.json")["stage_seconds"],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--system", required=True, type=storage.absolute)
    parser.add_argument("--rows", type=int, nargs="+", default=[100_000, 1_000_000])
    parser.add_argument("options", nargs="*")
    arguments = parser.parse_args()
    sentences = distinct_sentences(max(arguments.rows))
    with tempfile.TemporaryDirectory() as folder:
        for rows in arguments.rows:
            figures = measure(Path(folder), sentences[:rows], arguments.system, arguments.options)
            print(json.dumps(figures), flush=True)


if __name__ == "__main__":
    main()
