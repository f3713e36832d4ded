"""Train the neural engine through Ray Train, on GPUs or CPUs, resuming from checkpoints."""

import logging
import tempfile
import threading
from concurrent.futures import Future, wait
from contextlib import ExitStack, suppress
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import torch

from hybridmt_ray import storage as stores
from hybridmt_ray.errors import UserError
from hybridmt_ray.nmt.adaptation import adapt
from hybridmt_ray.nmt.course import Course, Pairs, plan_courses
from hybridmt_ray.nmt.devices import fast_dtype
from hybridmt_ray.nmt.recipe import Hardware
from hybridmt_ray.nmt.settings import NmtSettings
from hybridmt_ray.nmt.trainer import Progress, Trainer
from hybridmt_ray.nmt.training import describe, train_courses
from hybridmt_ray.pipelines.startup import is_local, ray_session, train_worker_environment

logger = logging.getLogger(__name__)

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


def train_nmt(
    train: Pairs,
    dev: Pairs,
    langs: tuple[str, str],
    folder: Path,
    settings: NmtSettings,
    minutes: float,
    storage: str,
    fine_tune: bool = False,
) -> dict[str, Any]:
    """Train both directions into ``folder``, or with ``fine_tune`` continue the models there.

    Checkpoints go to ``storage``, which every node must reach. A second call with the same
    ``storage`` resumes, and spends only the minutes that are left.
    """
    with ray_session():
        hardware = _hardware(settings.workers)
        imported = folder if fine_tune else None
        courses = plan_courses(train, dev, langs, settings, minutes, hardware, imported)
        summary = train_courses(
            courses, partial(_teach, hardware, stores.absolute(storage)), folder
        )
    adapt(folder, train, langs)
    return summary


def _hardware(workers: int | None) -> Hardware:
    """Workers that the cluster can place now. More than that are left to its autoscaler."""
    import ray

    nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    gpus = sum(int(node.get("GPU", 0)) for node in nodes)
    cores = [int(node.get("CPU", 0)) for node in nodes]
    if workers and is_local() and workers > (gpus or sum(cores)):
        raise UserError(
            f"nmt.workers is {workers}, but this machine has {gpus or sum(cores)} "
            f"{'GPUs' if gpus else 'cores'}. Lower it, or leave it out."
        )
    if gpus:
        return Hardware(workers or gpus, gpu=True)
    workers = workers or max(1, min(sum(cores), _MOST_CPU_WORKERS))
    fitting = (
        threads
        for threads in range(_MOST_THREADS, 1, -1)
        if sum(count // threads for count in cores) >= workers
    )
    bfloat16 = fast_dtype(torch.device("cpu")) == torch.bfloat16
    return Hardware(workers, False, next(fitting, 1), bfloat16)


def _work(course_reference: Any, hardware: Hardware, progress_file: str) -> None:
    import ray.train
    import ray.train.torch

    torch.set_num_threads(hardware.threads)
    with ExitStack() as stack:
        last = ray.train.get_checkpoint()
        resumed = Path(stack.enter_context(last.as_directory())) if last else None
        trainer = Trainer(ray.get(course_reference), ray.train.torch.get_device(), resumed)
    for progress in trainer.run():
        with tempfile.TemporaryDirectory() as scratch:
            checkpoint = None
            if trainer.rank == 0:
                trainer.save(Path(scratch))
                checkpoint = ray.train.Checkpoint.from_directory(scratch)
            ray.train.report({"updates": progress.updates}, checkpoint)
            ray.train.get_all_reported_checkpoints()  # Until then, a death would lose it.
        if trainer.rank == 0:
            stores.write_json(progress_file, asdict(progress))


def _teach(hardware: Hardware, storage: str, course: Course, checkpoint: Path) -> None:
    import ray
    from ray.train import CheckpointConfig, FailureConfig, RunConfig, ScalingConfig
    from ray.train.torch import TorchConfig, TorchTrainer

    progress_file = stores.join(storage, f"{course.name}.json")
    filesystem, path = stores.resolve(storage)
    reference = ray.put(course)
    on_cuda = hardware.gpu and torch.backends.cuda.is_built()
    trainer = TorchTrainer(
        lambda: _work(reference, hardware, progress_file),
        torch_config=TorchConfig(backend="nccl" if on_cuda else "gloo"),
        scaling_config=ScalingConfig(
            num_workers=hardware.workers,
            use_gpu=hardware.gpu,
            resources_per_worker={"GPU": 1} if hardware.gpu else {"CPU": hardware.threads},
        ),
        run_config=RunConfig(
            name=course.name,
            storage_path=path,
            storage_filesystem=filesystem,
            failure_config=FailureConfig(max_failures=_RESTARTS),
            checkpoint_config=CheckpointConfig(num_to_keep=1),
            worker_runtime_env={
                "env_vars": _WORKER_ENVIRONMENT | train_worker_environment(storage)
            },
        ),
    )
    logger.info(
        "nmt: training for up to %.1f minutes on %d %s worker(s)",
        course.recipe.seconds / 60,
        hardware.workers,
        "GPU" if hardware.gpu else "CPU",
    )

    # On the main thread, `fit` would take over Ctrl-C for good and turn it into a success.
    outcome: Future[Any] = Future()

    def fit() -> None:
        try:
            outcome.set_result(trainer.fit())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=fit, daemon=True).start()
    shown, running = 0, True
    while running:
        running = bool(wait([outcome], timeout=2).not_done)
        with suppress(FileNotFoundError):
            progress = Progress(**stores.read_json(progress_file))
            if progress.updates != shown:
                shown = progress.updates
                logger.info("%s", describe(course, progress))
    outcome.result().checkpoint.to_directory(checkpoint)
