"""The workers of neural training: how many, a Ray Train run on them, and a Ray Data pool."""

import hashlib
import logging
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from pathlib import Path
from typing import Any

import pyarrow as pa
import ray
import safetensors.numpy
import torch
from numpy.typing import NDArray

from hybridmt_ray import storage
from hybridmt_ray.errors import UserError
from hybridmt_ray.nmt.devices import fast_dtype
from hybridmt_ray.nmt.recipe import Hardware
from hybridmt_ray.pipelines.pool_sizes import cluster_capacity
from hybridmt_ray.pipelines.startup import is_local, train_worker_environment
from hybridmt_ray.pipelines.tasks import block_of, items_of, quiet_dataset

logger = logging.getLogger(__name__)

Arrays = dict[str, NDArray[Any]]
Opener = Callable[[str], Callable[[Any], Arrays]]
"""Given a device, loads a model and returns the work to do on each shard."""

SHARD_ITEMS = 512
_ENCODER_BYTES = 2 << 30
_MOST_CPU_WORKERS = 8
_MOST_THREADS = 8
_RESTARTS = 3
_WORKER_ENVIRONMENT = {
    # Threads that spin while they wait collapse on cores that something else uses too.
    "OMP_WAIT_POLICY": "PASSIVE",
    # Keep freed tensors in the heap, instead of faulting their pages in again on every step.
    "MALLOC_MMAP_THRESHOLD_": str(1 << 30),
    "MALLOC_TRIM_THRESHOLD_": str(1 << 30),
}


def choose_hardware(workers: int | None) -> Hardware:
    """The workers that a cluster can place now, or the first that its autoscaler can bring."""
    capacity = cluster_capacity(ray.cluster_resources(), may_grow=not is_local())
    if workers and is_local() and workers > (capacity.gpus or capacity.cpus):
        raise UserError(
            f"nmt.workers is {workers}, but this machine has {capacity.gpus or capacity.cpus} "
            f"{'GPUs' if capacity.gpus else 'cores'}. Lower it, or leave it out."
        )
    if capacity.most_gpus:
        return Hardware(workers or capacity.gpus or 1, gpu=True)
    cores = [int(node["Resources"].get("CPU", 0)) for node in ray.nodes() if node["Alive"]]
    workers = workers or max(1, min(capacity.most_cpus, _MOST_CPU_WORKERS))
    fitting = (
        threads
        for threads in range(_MOST_THREADS, 1, -1)
        if sum(count // threads for count in cores) >= workers
    )
    bfloat16 = fast_dtype(torch.device("cpu")) == torch.bfloat16
    return Hardware(workers, False, next(fitting, 1), bfloat16)


def fit(
    work: Callable[[], None],
    hardware: Hardware,
    home: str,
    name: str,
    checkpoint: Path,
    watch: Callable[[], None] = lambda: None,
) -> None:
    """Run ``work`` on every worker, and copy its last checkpoint into a local folder.

    A run of the same ``home`` and ``name`` resumes. ``watch`` is called every few seconds.
    """
    from ray import train
    from ray.train.torch import TorchConfig, TorchTrainer

    api: Any = train  # Type checkers see the first version of Ray Train, and we run the second.

    filesystem, path = storage.resolve(home)
    # Ray picks NCCL for GPU workers. A local Ray may have GPUs that this torch cannot use.
    backend = "gloo" if is_local() and not torch.backends.cuda.is_built() else None
    trainer = TorchTrainer(
        lambda: work(),
        torch_config=TorchConfig(backend=backend),
        scaling_config=api.ScalingConfig(
            num_workers=hardware.workers,
            use_gpu=hardware.gpu,
            resources_per_worker={"GPU": 1} if hardware.gpu else {"CPU": hardware.threads},
        ),
        run_config=api.RunConfig(
            name=name,
            storage_path=path,
            storage_filesystem=filesystem,
            failure_config=api.FailureConfig(max_failures=_RESTARTS),
            checkpoint_config=api.CheckpointConfig(num_to_keep=1),
            worker_runtime_env={"env_vars": _WORKER_ENVIRONMENT | train_worker_environment(home)},
        ),
    )
    # On the main thread, `fit` would take over Ctrl-C for good and turn it into a success.
    outcome: Future[Any] = Future()

    def run() -> None:
        try:
            outcome.set_result(trainer.fit())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    running = True
    while running:
        running = bool(wait([outcome], timeout=2).not_done)
        watch()
    outcome.result().checkpoint.to_directory(checkpoint)


def digest(*inputs: object) -> str:
    """Names a result by what it was made from, so that a run that resumes finds it."""
    return hashlib.sha256(repr(inputs).encode()).hexdigest()[:24]


def pooled(
    title: str, opener: Opener, items: Sequence[Any], folder: str, hardware: Hardware
) -> list[str]:
    """Work through ``items`` in shards, each into a safetensors file in ``folder``.

    Gives the files in order. Those that are there already are kept, so ``folder`` must be named
    after the model.
    """
    shards = [items[start : start + SHARD_ITEMS] for start in range(0, len(items), SHARD_ITEMS)]
    files = [storage.join(folder, f"{digest(shard)}.safetensors") for shard in shards]
    missing = {f: shard for f, shard in zip(files, shards, strict=True) if not storage.exists(f)}
    logger.info("%s: %d of %d shards to do", title, len(missing), len(shards))
    if missing:
        _run_pool(opener, missing, hardware)
    return files


def read_arrays(file: str) -> Arrays:
    return safetensors.numpy.load(storage.read_bytes(file))


class _ShardWorker:
    def __init__(self, opener: Opener, threads: int) -> None:
        torch.set_num_threads(threads)
        self.opener = opener
        self.work: Callable[[Any], Arrays] | None = None

    def __call__(self, block: pa.Table) -> pa.Table:
        """A user's mistake comes back as text: raised, it would reach them inside a traceback."""
        try:
            self.work = self.work or self.opener("cuda" if torch.cuda.is_available() else "cpu")
            for file, shard in items_of(block):
                storage.write_bytes(file, safetensors.numpy.save(self.work(shard)))
        except UserError as error:
            return block_of([str(error)])
        return block_of([""])


def _run_pool(opener: Opener, shards: dict[str, Any], hardware: Hardware) -> None:
    import ray.data

    dataset = quiet_dataset(shards.items())
    affordable = int(ray.cluster_resources().get("memory", 0) / _ENCODER_BYTES)
    actors = max(1, min(hardware.workers, len(shards), affordable))
    done = dataset.map_batches(
        _ShardWorker,
        fn_constructor_args=(opener, hardware.threads),
        batch_size=1,
        batch_format="pyarrow",
        compute=ray.data.ActorPoolStrategy(min_size=1, initial_size=actors, max_size=actors),
        num_cpus=0 if hardware.gpu else hardware.threads,
        num_gpus=int(hardware.gpu),
        runtime_env={"env_vars": _WORKER_ENVIRONMENT},
    )
    for block in done.iter_batches(batch_size=None, batch_format="pyarrow"):
        if mistake := max(items_of(block)):
            raise UserError(mistake)
