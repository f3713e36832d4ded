"""What one actor does to a shard. The first stage also reads it, and the last one writes it."""

import pickle
import time
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from hybridmt_ray.corpus.shards import Shard, read_shard
from hybridmt_ray.errors import UserError
from hybridmt_ray.pipelines.destination import part_name
from hybridmt_ray.pipelines.isolation import isolate
from hybridmt_ray.pipelines.job import Job
from hybridmt_ray.pipelines.parts import Origin, Record, Tally
from hybridmt_ray.pipelines.runner import EVERY_STEP, Runner, Span, characters, pack
from hybridmt_ray.pipelines.sandbox import Fault, describe
from hybridmt_ray.pipelines.stopped import RunStopped
from hybridmt_ray.steps.batch import Translation


@dataclass
class Parcel:
    """A shard on its way through the stages.

    Failures travel in it as data. Ray would retry a crash for ever, and log an exception's text.
    """

    shard: Shard
    origin: Origin
    batch: bytes | None = None
    """None after a fault, which the last stage then looks into."""
    characters: int = 0
    seconds: Any = field(default_factory=Counter)
    record: Record | None = None
    error: UserError | None = None


class Stage:
    """Runs one span of the steps, a shard at a time. A shard is always exactly one batch."""

    def __init__(self, job: Job, span: Span = EVERY_STEP) -> None:
        self.job = job
        self.span = span
        self._runner: Runner | None = None
        self._fallbacks: list[str] = []
        self._error: UserError | None = None

    def __call__(self, parcel: Parcel) -> Parcel:
        if parcel.error is None and self._error is None:
            try:
                self._process(parcel)
            except UserError as error:
                self._error = error
            except OSError as error:
                self._error = RunStopped.by(error)
            except Exception as error:
                self._error = RunStopped(
                    f"Stopped: reading or writing rows from {parcel.shard.first_row + 1} of "
                    f"{parcel.shard.file} {describe(error)}. Please report this fault."
                )
        parcel.error = parcel.error or self._error
        return parcel

    def close(self) -> None:
        self._error = self._error or RunStopped("The run has ended.")
        if self._runner:
            self._runner.sandbox.close()

    def _process(self, parcel: Parcel) -> None:
        runner = self._runner = self._runner or self._start()
        first, last = self.span[0] == 0, self.span[1] is None
        if first or last:
            # Reading twice keeps the other columns, however wide, out of Ray's object store.
            started = time.thread_time()
            table = read_shard(parcel.shard, self.job.layout)
            columns = self.job.layout.columns
            rows = [text for column in columns for text in self.job.layout.texts(table, column)]
            if first:
                parcel.batch, parcel.characters = pack(rows), characters(rows)
            parcel.seconds["read"] += time.thread_time() - started
        if parcel.batch is not None:
            try:
                parcel.batch, seconds = runner.advance(self.span, parcel.batch, parcel.characters)
                parcel.seconds.update(seconds)
            except Fault:
                parcel.batch = None
        if not last:
            return
        causes: dict[int, str] = {}
        if parcel.batch is None:
            results, causes = isolate(rows, runner.attempt, self._fallbacks)
            if not first:
                runner.sandbox.stop()  # Frees the engines that belong to other stages.
        started = time.thread_time()
        if parcel.batch is not None:
            results = pickle.loads(parcel.batch)
        self._write(parcel, table, results, causes)
        parcel.seconds["write"] += time.thread_time() - started

    def _start(self) -> Runner:
        system = self.job.open_system()
        options = self.job.options
        if len(engines := system.direction(options).engines) > 1:
            self._fallbacks = [engine for engine in engines if engine != options.engine]
        return Runner(system.folder, options, self.job.limits)

    def _write(
        self, parcel: Parcel, table: Any, results: list[Translation], causes: dict[int, str]
    ) -> None:
        shard, layout = parcel.shard, self.job.layout
        tally = Tally.of(shard.rows, results)
        tally.isolated = [
            {
                "file": shard.file,
                "row": shard.first_row + position % shard.rows + 1,
                "column": layout.columns[position // shard.rows],
                "cause": cause,
                "engine": results[position].engine,
            }
            for position, cause in causes.items()
        ]
        by_column = [results[at : at + shard.rows] for at in range(0, len(results), shard.rows)]
        record = Record(parcel.origin, self.job.settings, self.job.shape, tally)
        parcel.batch = None
        parcel.record = self.job.commit(
            layout.with_results(table, by_column), record, part_name(shard)
        )
