"""A bar on a terminal, and plain lines in a log."""

import sys
import threading
from datetime import timedelta
from time import monotonic
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, TextColumn
from rich.progress import Progress as Bar

from hybridmt_ray.pipelines.startup import in_job

LINE_SECONDS = 15
REDRAW_SECONDS = 0.5


class Progress:
    """Shows rows done, rate and time left on standard error, from a thread of its own."""

    def __init__(self, total: int, done: int = 0) -> None:
        self.total = total
        self.done = done
        self._resumed = done
        self._started = self._advanced = monotonic()
        self._first: tuple[float, int] | None = None
        self._stop = threading.Event()
        console = Console(stderr=True)
        on_terminal = sys.stderr.isatty() and console.is_interactive and not in_job()
        self._thread = threading.Thread(
            target=self._draw_bar if on_terminal else self._print_lines,
            args=(console,),
            daemon=True,
        )

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._thread.join()

    def advance(self, rows: int) -> None:
        self._advanced = monotonic()
        self.done += rows
        self._first = self._first or (self._advanced, self.done)

    def __str__(self) -> str:
        count = f"{self.done:,} of {self.total:,} rows ({self.done * 100 // self.total}%)"
        if self._first is None:
            return f"{count}, waiting for the first shard"
        since, done_then = self._first  # Start-up is left out, once there is enough to go by.
        if self._advanced - since <= since - self._started:
            since, done_then = self._started, self._resumed
        rate = (self.done - done_then) / max(self._advanced - since, 1e-3)
        left = timedelta(seconds=round((self.total - self.done) / rate))
        return f"{count}, {rate:,.{0 if rate >= 10 else 1}f} rows/s, {left} left"

    def _draw_bar(self, console: Console) -> None:
        columns = BarColumn(), TextColumn("{task.description}")
        with Bar(*columns, console=console, auto_refresh=False, transient=True) as bar:
            task = bar.add_task(str(self), total=self.total, completed=self.done)
            while not self._stop.wait(REDRAW_SECONDS):
                bar.update(task, completed=self.done, description=str(self), refresh=True)

    def _print_lines(self, _: Console) -> None:
        stopped = False
        while not stopped:
            stopped = self._stop.wait(LINE_SECONDS)
            if not stopped or self.done > self._resumed:
                print(self, file=sys.stderr, flush=True)
