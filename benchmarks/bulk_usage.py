"""What a tree of processes uses while a command runs."""

import time
from collections import Counter
from contextlib import suppress
from subprocess import Popen
from typing import NamedTuple

import psutil

from benchmarks.bulk_servers import family

SAMPLE_SECONDS = 0.25
SAMPLES_PER_WEIGHING = 12
ROLES = {
    "sandbox import serve": "sandboxes",
    "ray::MapWorker": "actors",
    " translate ": "driver",
    "translate.py": "driver",
}


class Usage(NamedTuple):
    wall_seconds: float
    cpu_seconds: dict[str, float]
    """By role. A process that ends loses what it used since the last sample."""
    peak_megabytes: int
    """The proportional set size, which counts shared pages once."""


def watch(root: int, command: Popen[bytes], *, memory: bool = False) -> Usage:
    """Follow ``root`` and its descendants until ``command`` has succeeded."""
    latest: dict[int, float] = {}
    roles: dict[int, str] = {}

    def sample(weigh: bool) -> int:
        size = 0
        for process in family(root):
            with suppress(psutil.Error):
                latest[process.pid] = sum(process.cpu_times()[:2])
                line = " ".join(process.cmdline())
                if role := next((ROLES[mark] for mark in ROLES if mark in line), None):
                    roles[process.pid] = role
                size += process.memory_full_info().pss if weigh else 0
        return size

    sample(False)
    before, started, samples, peak = dict(latest), time.monotonic(), 0, 0
    while command.poll() is None:
        time.sleep(SAMPLE_SECONDS)
        samples += 1
        peak = max(peak, sample(memory and samples % SAMPLES_PER_WEIGHING == 0))
    assert command.returncode == 0
    used: Counter[str] = Counter()
    for pid, seconds in latest.items():
        used[roles.get(pid, "ray")] += seconds - before.get(pid, 0)
    cpu_seconds = {role: round(seconds, 1) for role, seconds in used.items()}
    return Usage(round(time.monotonic() - started, 1), cpu_seconds, round(peak / 1e6))
