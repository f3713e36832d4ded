"""``hybridmt translate``: plan the shards, do those that are missing, publish the whole."""

import os
import time
import uuid
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from typing import Any, get_args

from hybridmt_ray import storage
from hybridmt_ray.corpus import shards
from hybridmt_ray.errors import UserError
from hybridmt_ray.options import Options
from hybridmt_ray.pipelines import startup
from hybridmt_ray.pipelines.changes import OnChange, parts_that_stand
from hybridmt_ray.pipelines.claim import Check, claim
from hybridmt_ray.pipelines.destination import Destination, part_name
from hybridmt_ray.pipelines.job import Job, fingerprints
from hybridmt_ray.pipelines.local import run_locally
from hybridmt_ray.pipelines.parts import FORMAT_VERSION, Origin, Record, Tally, digest
from hybridmt_ray.pipelines.progress import Progress
from hybridmt_ray.pipelines.runner import Limits
from hybridmt_ray.pipelines.stage import Parcel
from hybridmt_ray.pipelines.stopped import BrokenEngine, RunStopped, storage_errors
from hybridmt_ray.pipelines.summary import Summary
from hybridmt_ray.system import System

SHARD_ROWS = 1000
"""Part of the run format: shard bounds decide the parts' names and contents."""

MOST_ROWS_WITHOUT_RAY = 5000
MOST_FAULTS_IN_SMALL_SHARDS = 50


@storage_errors()
def translate(
    input: storage.Location,
    output: storage.Location,
    system: storage.Location,
    *,
    columns: Sequence[str] = (),
    reference_column: str | None = None,
    on_change: OnChange = "fail",
    **options: Any,
) -> Summary:
    """Translate every row of ``input`` into ``output``, continuing any earlier run on it.

    The other keywords are the fields of `Options`. Raises UserError for a mistake in the request,
    and its subclass RunStopped when a disk, a store or an engine gives out.
    """
    started = time.monotonic()
    if on_change not in get_args(OnChange):
        raise UserError(f"on_change is {on_change!r}. Choose fail, keep or redo.")
    input, output = os.fspath(input), os.fspath(output)
    startup.require_lasting(output)
    chosen = _with_absolute_paths(Options(**options))
    limits = Limits.from_environment()
    request: dict[str, Any] = {
        "columns": (columns,) if isinstance(columns, str) else tuple(columns),
        "reference_column": reference_column,
        "encoding": chosen.encoding,
    }
    loaded = System.load(system)
    languages = loaded.languages(chosen)
    step_pools = [step.pool for step in loaded.steps(chosen)]
    settings = fingerprints(loaded, chosen)
    shards.check_request(input, output, *languages, **request)
    destination = Destination(output)
    destination.refuse_foreign(replace=on_change == "redo")
    with claim(destination.state, destination.output) as check_claim:
        plan = shards.plan_shards(
            input,
            output,
            destination.staging,
            *languages,
            candidates=chosen.candidates,
            shard_rows=SHARD_ROWS,
            **request,
        )
        job = Job(
            run=uuid.uuid4().hex,
            system=storage.absolute(system),
            options=chosen,
            settings={**settings, "columns": list(plan.layout.columns)},
            target_lang=languages[1],
            layout=plan.layout,
            destination=destination,
            limits=limits,
        )
        return _Run(job, loaded, plan, check_claim, started).finish(step_pools, on_change)


def _with_absolute_paths(options: Options) -> Options:
    """Workers have working directories of their own."""
    return replace(
        options,
        glossary=options.glossary and storage.absolute(options.glossary),
        memory=options.memory and storage.absolute(options.memory),
    )


def _check_terms(system: System, options: Options) -> None:
    """Refuse a bad glossary or memory here, before any node is started for it."""
    if options.glossary or options.memory:
        toolkit = system.toolkit(options)
        _ = toolkit.preparer, toolkit.memory


def _origin(file: shards.PlannedFile) -> Origin:
    return Origin(file.name, file.digest, digest([shard.rows for shard in file.shards])[:16])


class _Run:
    """One attempt at an output, under its claim."""

    def __init__(
        self, job: Job, system: System, plan: shards.Plan, check_claim: Check, started: float
    ) -> None:
        self.job = job
        self.system = system
        self.destination = job.destination
        self.plan = plan
        self.check_claim = check_claim
        self.started = started
        self.inputs = {file.name: _origin(file) for file in plan.files}
        self.kept: dict[str, Record] = {}
        self.made: dict[str, Record] = {}
        self.seconds: Any = Counter()
        self.pools: list[dict[str, Any]] = []

    def finish(self, step_pools: Sequence[str | None], on_change: OnChange) -> Summary:
        edited = self.destination.was_edited()
        if edited and on_change != "redo":
            raise UserError(
                f"{self.destination.output} was edited after it was written. Choose another "
                "output, or replace it with --on-change redo."
            )
        self.kept = parts_that_stand(
            self.destination.records(),
            self.inputs,
            self.job.settings,
            "redo" if self.destination.was_deleted() else on_change,
            self.destination.output,
        )
        missing = [shard for shard in self.plan.shards if part_name(shard) not in self.kept]
        misshapen = [name for name, record in self.kept.items() if record.shape != self.job.shape]
        try:
            if edited or missing or misshapen or not self.destination.is_complete(self.kept):
                self._begin(misshapen)
                if missing:
                    self._translate(missing, step_pools)
                self.check_claim()
                self.destination.complete(self.plan, self.kept | self.made)
            shards.discard_staged(self.plan)
        except BaseException as error:
            with suppress(OSError, RunStopped):
                self._report(str(error) if isinstance(error, UserError) else type(error).__name__)
            raise
        return self._report()

    def _begin(self, misshapen: Sequence[str]) -> None:
        self.check_claim()
        run = {"format": FORMAT_VERSION, "run": self.job.run}
        storage.write_json(self.destination.run_file, run)
        self.destination.reopen(self.kept)
        for name in misshapen:
            self.kept[name] = self.job.reshape(name, self.kept[name])

    def _translate(self, missing: Sequence[shards.Shard], step_pools: Sequence[str | None]) -> None:
        shards.restage(self.plan, missing)
        parcels = [Parcel(shard, self.inputs[shard.file]) for shard in missing]
        rows = sum(shard.rows for shard in missing)
        with ExitStack() as stack:
            progress = stack.enter_context(Progress(self.plan.rows, self.plan.rows - rows))
            if rows <= MOST_ROWS_WITHOUT_RAY and not startup.wants_ray():
                finished = run_locally(self.job, parcels)
            else:
                _check_terms(self.system, self.job.options)
                stack.enter_context(startup.ray_session())
                from hybridmt_ray.pipelines.pools import run_on_pools, size_pools

                pools = size_pools(self.job, self.system, step_pools, len(parcels))
                self.pools = [pool._asdict() for pool in pools]
                finished = run_on_pools(self.job, parcels, pools)
            stack.enter_context(closing(finished))
            rows_done = faults = 0
            try:
                for parcel in finished:
                    self.check_claim()
                    if parcel.error or parcel.record is None:
                        raise parcel.error or AssertionError("a parcel has a record or an error")
                    self.made[part_name(parcel.shard)] = parcel.record
                    self.seconds.update(parcel.seconds)
                    progress.advance(parcel.shard.rows)
                    # Shards of a few rows are too small to show a broken engine by themselves.
                    isolated = parcel.record.tally.isolated
                    rows_done, faults = rows_done + parcel.shard.rows, faults + len(isolated)
                    if isolated and faults > max(MOST_FAULTS_IN_SMALL_SHARDS, rows_done * 0.9):
                        raise BrokenEngine.because(isolated[0]["cause"])
            except BrokenEngine:
                stack.close()
                self._forget_faults()
                raise
        if rows_done != rows or len(self.made) != len(missing):
            raise RunStopped("Ray returned too few shards. Run the same command again.")

    def _forget_faults(self) -> None:
        """Rows that failed under a broken engine were not to blame, and must be tried again."""
        for name, record in self.destination.records().items():
            if record.tally.isolated and name not in self.kept:
                storage.remove(self.destination.part(name))
                self.made.pop(name, None)

    def _report(self, stopped: str | None = None) -> Summary:
        self.check_claim()
        records = self.kept | self.made
        summary = Summary(
            output=self.destination.output,
            location=self.destination.summary,
            tally=Tally.total(records[name].tally for name in sorted(records)),
            translated=sum(record.tally.rows for record in self.made.values()),
            seconds=time.monotonic() - self.started,
            stage_seconds=dict(self.seconds),
            pools=self.pools,
            fingerprints={
                **self.job.settings,
                "inputs": {name: origin.digest for name, origin in self.inputs.items()},
            },
            stopped=stopped,
        )
        storage.write_json(self.destination.summary, summary.as_json())
        return summary
