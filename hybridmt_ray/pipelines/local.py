"""Small inputs go through the same stage without Ray, whose start-up would outlast the work."""

from collections.abc import Generator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from queue import LifoQueue

from hybridmt_ray.pipelines.job import Job
from hybridmt_ray.pipelines.stage import Parcel, Stage
from hybridmt_ray.pipelines.startup import usable_cores

ROWS_PER_WORKER = 200
MOST_WORKERS = 8


def run_locally(job: Job, parcels: Sequence[Parcel]) -> Generator[Parcel, None, None]:
    """Yield parcels as they finish. Threads only wait: the work is in each stage's sandbox."""
    rows = sum(parcel.shard.rows for parcel in parcels)
    workers = min(usable_cores(), MOST_WORKERS, len(parcels), 1 + rows // ROWS_PER_WORKER)
    stages = [Stage(job) for _ in range(workers)]
    idle: LifoQueue[Stage] = LifoQueue()
    for stage in stages:
        idle.put(stage)

    def process(parcel: Parcel) -> Parcel:
        stage = idle.get()
        try:
            return stage(parcel)
        finally:
            idle.put(stage)

    with ThreadPoolExecutor(workers) as threads:
        try:
            for future in as_completed([threads.submit(process, parcel) for parcel in parcels]):
                yield future.result()
        finally:
            for stage in stages:
                stage.close()
