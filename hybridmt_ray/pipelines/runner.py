"""Running a system's steps in a sandbox, with time limits that follow the work."""

import os
import pickle
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from hybridmt_ray.errors import UserError
from hybridmt_ray.options import Options
from hybridmt_ray.pipelines.sandbox import Hang, Killed, Sandbox
from hybridmt_ray.steps.batch import Batch, Step, Translation

Span = tuple[int, int | None]
"""The start and the end of a slice of the steps. An end of None takes in the last step."""

EVERY_STEP: Span = (0, None)


class Limits(NamedTuple):
    """Processor seconds after which a call counts as hung.

    A batch that is cut short wrongly costs time only: its rows are then tried in small groups,
    under the most generous rate.
    """

    per_call: float = 30.0
    loading: float = 120.0
    """Added to a process's first call, which imports, compiles and loads."""
    least_per_character: float = 0.002
    most_per_character: float = 0.05
    idle: float = 60.0
    """Seconds on the clock without any use of the processor."""

    @classmethod
    def from_environment(cls) -> "Limits":
        """HYBRIDMT_PATIENCE multiplies every limit."""
        stated = os.getenv("HYBRIDMT_PATIENCE") or "1"
        with suppress(ValueError):
            if 0 < float(stated) <= 1000:
                return cls(*(limit * float(stated) for limit in cls()))
        raise UserError(f"HYBRIDMT_PATIENCE is {stated!r}. Use a number above 0, up to 1000.")


HEADROOM = 5
NO_LIMIT = 0


@dataclass
class LoadedSteps:
    """The sandbox's side. Batches cross as bytes, which its parent has no need to open."""

    system: Path
    steps: dict[Options, list[Step]] = field(default_factory=dict)

    def __call__(self, options: Options, span: Span, payload: bytes) -> tuple[bytes, Counter[str]]:
        if options not in self.steps:
            from hybridmt_ray.system import System

            self.steps[options] = System.load(self.system).steps(options)
        batch = pickle.loads(payload)
        seconds: Any = Counter()
        for step in self.steps[options][slice(*span)]:
            started = time.process_time()
            step(batch)
            seconds[step.name] += time.process_time() - started
        return pickle.dumps(batch.results if span[1] is None else batch), seconds


def pack(rows: Sequence[str | None]) -> bytes:
    return pickle.dumps(Batch(list(rows)))


def characters(rows: Sequence[str | None]) -> int:
    return sum(map(len, filter(None, rows)))


class Runner:
    """The parent's side."""

    def __init__(self, system: Path, options: Options, limits: Limits) -> None:
        self.options = options
        self.limits = limits
        self.sandbox = Sandbox(LoadedSteps(system))
        self._rate = self.limits.least_per_character
        self._loaded: set[tuple[Options, Span]] = set()

    def advance(self, span: Span, payload: bytes, size: int) -> tuple[bytes, Counter[str]]:
        """Take a batch of ``size`` characters through some steps. The last leaves its results."""
        try:
            payload, seconds = self._call(self.options, span, payload, size * self._rate)
        except Hang:  # Perhaps the model is just slow.
            self._raise_rate(2 * self._rate)
            raise
        self._raise_rate(HEADROOM * seconds.total() / max(size, 10_000))
        return payload, seconds

    def attempt(self, rows: Sequence[str | None], engine: str | None) -> list[Translation]:
        """Take rows through every step, on whatever device this process has."""
        changes: dict[str, Any] = {"engine": engine} if engine else {}
        if self.options.device == "gpu":
            changes["device"] = "auto"
        allowance = characters(rows) * self.limits.most_per_character
        payload, _ = self._call(replace(self.options, **changes), EVERY_STEP, pack(rows), allowance)
        return pickle.loads(payload)

    def _call(self, *request: Any) -> tuple[bytes, Counter[str]]:
        """No row is blamed for one kill: it may be another program that ran out of memory."""
        with suppress(Killed):
            return self._call_once(*request)
        return self._call_once(*request)

    def _call_once(
        self, options: Options, span: Span, payload: bytes, allowance: float
    ) -> tuple[bytes, Counter[str]]:
        if not self.sandbox.running:
            self._loaded.clear()
        loading = 0 if (options, span) in self._loaded else self.limits.loading
        if loading and span[0] == 0 and (options.memory or options.glossary):
            # However large they are, loading them is no row's fault.
            self.sandbox.call(
                options, (0, 1), pack([""]), cpu_seconds=NO_LIMIT, idle_seconds=self.limits.loading
            )
        answer = self.sandbox.call(
            options,
            span,
            payload,
            cpu_seconds=self.limits.per_call + loading + allowance,
            idle_seconds=self.limits.idle + loading,
        )
        self._loaded.add((options, span))
        return answer

    def _raise_rate(self, rate: float) -> None:
        self._rate = min(max(self._rate, rate), self.limits.most_per_character)
