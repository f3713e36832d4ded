"""Where the time of `hybridmt translate` goes, and what a second core adds. Needs Linux.

    python -m benchmarks.bulk_overhead --system SYSTEM --text FILE [--rows N] [-- OPTIONS]

FILE has one sentence a line, and is repeated as far as needed. Overhead is all processor time but
the engines' and the selector's steps: Ray, start-up, reading, writing and text handling. The checks
of candidates run inside those steps, so their share is timed on one shard and moved over.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path
from typing import Any
from unittest.mock import patch

from benchmarks.bulk import write_input
from benchmarks.bulk_usage import watch
from hybridmt_ray import storage
from hybridmt_ray.options import Options
from hybridmt_ray.pipelines.translate import SHARD_ROWS
from hybridmt_ray.steps.batch import Batch
from hybridmt_ray.system import System
from hybridmt_ray.text.verify import Verifier

HANDLING = ("read", "prepare", "assemble", "write")


def share_of_checks(system: str, fingerprints: dict[str, Any], rows: list[str]) -> float:
    """Of the time of the engines' and the selector's steps."""
    options = Options(**{key: fingerprints[key] for key in ("engine", "selector", "preset")})
    loaded = System.load(system)
    steps = loaded.steps(options)
    flags, checking, working = Verifier.flags, 0.0, 0.0

    def timed_flags(*arguments: Any) -> Any:
        nonlocal checking
        started = time.thread_time()
        found = flags(*arguments)
        checking += time.thread_time() - started
        return found

    for batch in Batch(rows[-100:]), Batch(rows[:SHARD_ROWS]):  # The first one only loads.
        checking = working = 0.0
        with patch.object(Verifier, "flags", timed_flags):
            for step in steps:
                started = time.process_time()
                step(batch)
                working += (time.process_time() - started) * (step.name not in HANDLING)
    return checking / working


def measure(input: Path, cores: int, system: str, options: list[str]) -> dict[str, Any]:
    output = input.with_name(f"on-{cores}")
    allowed = ",".join(map(str, sorted(os.sched_getaffinity(0))[:cores]))
    command = ["taskset", "-c", allowed, sys.executable, "-m", "hybridmt_ray", "translate"]
    command += [str(input), str(output), "--system", system, "--column", "text", *options]
    run = subprocess.Popen(command, stdout=sys.stderr)
    usage = watch(run.pid, run)
    summary = storage.read_json(output / "_summary.json")
    # From the moment when every core has finished a shard, start-up is over.
    ends = sorted(part.stat().st_mtime for part in output.glob("part-*"))[cores - 1 :]
    total = sum(usage.cpu_seconds.values())
    return {
        "cores": cores,
        "wall_seconds": usage.wall_seconds,
        "rows_per_second": round(summary["rows"] / usage.wall_seconds),
        "steady_rows_per_second": round(SHARD_ROWS * (len(ends) - 1) / (ends[-1] - ends[0])),
        "cores_busy": round(total / usage.wall_seconds / cores, 3),
        "cpu_seconds": usage.cpu_seconds,
        **{key: summary[key] for key in ("stage_seconds", "pools", "fingerprints")},
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--system", required=True, type=storage.absolute)
    parser.add_argument("--text", required=True, type=Path)
    parser.add_argument("--rows", type=int, default=40_000)
    parser.add_argument("--cores", type=int, nargs="+", default=[1, 2])
    parser.add_argument("options", nargs="*")
    arguments = parser.parse_args()
    lines = arguments.text.read_text(encoding="utf-8").splitlines()
    rows = list(islice(cycle(lines), arguments.rows))
    print(f"{len(rows):,} rows of {sum(map(len, rows)) / len(rows):.0f} characters on average")
    checks = None
    with tempfile.TemporaryDirectory() as folder:
        write_input(input := Path(folder, "input.parquet"), rows)
        for cores in arguments.cores:
            figures = measure(input, cores, arguments.system, arguments.options)
            fingerprints, stages = figures.pop("fingerprints"), figures["stage_seconds"]
            checks = checks or share_of_checks(arguments.system, fingerprints, rows)
            steps = sum(seconds for name, seconds in stages.items() if name not in HANDLING)
            overhead = 1 - steps * (1 - checks) / sum(figures["cpu_seconds"].values())
            figures |= {"checks_seconds": round(steps * checks, 1), "overhead": round(overhead, 3)}
            print(json.dumps(figures), flush=True)


if __name__ == "__main__":
    main()
