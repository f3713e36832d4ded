"""Parcels through Ray Data, with one actor pool per stage.

Each block is one parcel, and actors read and write for themselves. Ray Data's own readers and
writers would merge shards, shuffle them, double them on a retry and compete for the last core.
"""

import logging
from collections.abc import Generator, Sequence

import pyarrow as pa
import ray
import ray.data
from ray.data.exceptions import ExecutionTimeoutError
from ray.util.metrics import Counter, Gauge

from hybridmt_ray.errors import UserError
from hybridmt_ray.pipelines import startup
from hybridmt_ray.pipelines.job import Job
from hybridmt_ray.pipelines.parts import Tally
from hybridmt_ray.pipelines.pool_sizes import Pool, cluster_capacity, nmt_memory, plan_pools
from hybridmt_ray.pipelines.runner import Span
from hybridmt_ray.pipelines.stage import Parcel, Stage
from hybridmt_ray.pipelines.stopped import RunStopped
from hybridmt_ray.pipelines.tasks import block_of, items_of, quiet_dataset
from hybridmt_ray.system import System

logger = logging.getLogger(__name__)

QUEUE_BYTES_PER_ACTOR = 16 * 2**20
MOST_IN_FLIGHT = 6
PATIENCE_HOURS = 3
"""How long a run waits for nodes. Hung rows are the sandbox's concern."""


class StageActor:
    def __init__(self, job: Job, span: Span) -> None:
        self.stage = Stage(job, span)

    def __call__(self, block: pa.Table) -> pa.Table:
        return block_of(map(self.stage, items_of(block)))


def size_pools(
    job: Job, system: System, step_pools: Sequence[str | None], shards: int
) -> list[Pool]:
    capacity = cluster_capacity(ray.cluster_resources(), may_grow=not startup.is_local())
    needs_gpu = job.options.device == "gpu" and "nmt" in step_pools
    if needs_gpu and startup.is_local() and not capacity.gpus:
        raise UserError("Ray finds no GPU on this machine. Use --device cpu or --device auto.")
    pools = plan_pools(step_pools, capacity, job.options.device, shards, nmt_memory(system))
    lacking = ["CPUs"] * (not capacity.cpus)
    lacking += ["GPUs"] * (not capacity.gpus and any(pool.gpus for pool in pools))
    if lacking:
        logger.info("The cluster has no %s yet. Waiting for nodes.", " or ".join(lacking))
    return pools


def run_on_pools(
    job: Job, parcels: Sequence[Parcel], pools: Sequence[Pool]
) -> Generator[Parcel, None, None]:
    """Yield parcels as they finish, in any order."""
    dataset = quiet_dataset(parcels)
    _configure(dataset.context, sum(pool.most for pool in pools), len(parcels))
    for number, pool in enumerate(pools, 1):
        logger.debug("Pool %d: %s", number, pool)
        # The class's name is what Ray's dashboard and metrics call the pool.
        actor = type(f"{(pool.engine or 'text').capitalize()}{number}", (StageActor,), {})
        # With a minimum of one, pools shrink to fit a cluster that has lost nodes.
        least = pool.initial if startup.is_local() and pool.initial <= 2 else 1
        dataset = dataset.map_batches(
            actor,
            fn_constructor_args=(job, pool.span),
            batch_size=1,
            batch_format="pyarrow",
            compute=ray.data.ActorPoolStrategy(
                min_size=least, initial_size=pool.initial, max_size=pool.most
            ),
            num_cpus=pool.cpus,
            num_gpus=pool.gpus,
        )
    metrics = _Metrics(job)
    try:
        for block in dataset.iter_batches(
            batch_size=None, batch_format="pyarrow", prefetch_batches=0
        ):
            for parcel in items_of(block):
                metrics.add(parcel)
                yield parcel
    except ExecutionTimeoutError:
        raise RunStopped(
            f"No shard moved for {PATIENCE_HOURS} hours. See `ray status` for nodes that could "
            "not be had, then run the same command again."
        ) from None
    except ray.exceptions.RayError as error:
        # Rows are handled behind `Stage`, which raises nothing, so this quotes none.
        raise RunStopped(
            f"Stopped by a failure in Ray: {str(error).strip().splitlines()[-1]} Finished work is "
            "kept. Check the cluster, and that every node has this release, then run again."
        ) from error


def _configure(context: ray.data.DataContext, actors: int, shards: int) -> None:
    context.max_errored_blocks = 0
    context.execution_no_progress_timeout_s = PATIENCE_HOURS * 3600
    # Shards that wait at an actor keep it busy while the driver is slow to hand out more, but leave
    # the others idle at the end. So only a long run has many.
    context.max_tasks_in_flight_per_actor = min(max(shards // actors // 20, 2), MOST_IN_FLIGHT)
    # Unbounded, a fast pool runs ahead of a slow one until it has filled the object store.
    context.execution_options.resource_limits = ray.data.ExecutionResources.for_limits(
        object_store_memory=QUEUE_BYTES_PER_ACTOR * actors
    )


class _Metrics:
    """The summary's counters, for Ray's Prometheus endpoint. They cover this run's shards."""

    def __init__(self, job: Job) -> None:
        def counter(name: str, description: str, *tags: str) -> Counter:
            made = Counter(f"hybridmt_{name}", description, ("output", *tags))
            return made.set_default_tags({"output": job.destination.output})

        self.rows = counter("rows", "Rows written")
        self.flagged = counter("flagged", "Translations with a flag")
        self.engines = counter("translations", "Translations by their source", "engine")
        self.flags = counter("flags", "Flags raised", "flag")
        self.seconds = counter("stage_seconds", "Processor time", "stage")
        self.bleu = Gauge("hybridmt_bleu", "BLEU so far", ("output",))
        self.bleu.set_default_tags({"output": job.destination.output})
        self.so_far = Tally()

    def add(self, parcel: Parcel) -> None:
        if parcel.record is None:
            return
        tally = parcel.record.tally
        self.rows.inc(tally.rows)
        self.so_far = Tally.total([self.so_far, Tally(bleu=tally.bleu)])
        if (score := self.so_far.score) is not None:
            self.bleu.set(score)
        if tally.flagged:
            self.flagged.inc(tally.flagged)
        for counter, tag, values in (
            (self.engines, "engine", tally.engines),
            (self.flags, "flag", tally.flags),
            (self.seconds, "stage", parcel.seconds),
        ):
            for key, value in values.items():
                if value > 0:
                    counter.inc(value, {tag: key})
