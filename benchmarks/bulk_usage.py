"""What a tree of processes uses while a command runs."""

import time
from collections import Counter
from contextlib import suppress
from subprocess import Popen, TimeoutExpired
from typing import NamedTuple

import psutil

from benchmarks.bulk_servers import family

SAMPLE_SECONDS = 0.25
SEARCH_SHARE = 0.02
"""Of the time, at most, goes to looking for processes and weighing them."""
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

    def look_around() -> tuple[list[psutil.Process], int]:
        processes, size = family(root), 0
        for process in processes:
            with suppress(psutil.Error):
                line = " ".join(process.cmdline())
                if role := next((ROLES[mark] for mark in ROLES if mark in line), None):
                    roles[process.pid] = role
                size += process.memory_full_info().pss if memory else 0
        return processes, size

    def sample(processes: list[psutil.Process]) -> None:
        for process in processes:
            with suppress(psutil.Error):
                latest[process.pid] = sum(process.cpu_times()[:2])

    sample(processes := family(root))
    before, peak = dict(latest), 0
    started = due = time.monotonic()
    while command.returncode is None:
        with suppress(TimeoutExpired):
            command.wait(SAMPLE_SECONDS)
        if (now := time.monotonic()) >= due:
            spent = time.process_time()
            processes, size = look_around()
            peak, due = max(peak, size), now + (time.process_time() - spent) / SEARCH_SHARE
        sample(processes)
    assert command.returncode == 0
    used: Counter[str] = Counter()
    for pid, seconds in latest.items():
        used[roles.get(pid, "ray")] += seconds - before.get(pid, 0)
    cpu_seconds = {role: round(seconds, 1) for role, seconds in used.items()}
    return Usage(round(time.monotonic() - started, 1), cpu_seconds, round(peak / 1e6))
