"""Train the neural engine through Ray Train, on GPUs or CPUs, resuming from checkpoints."""

import logging
import tempfile
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import ray
import torch

from hybridmt_ray import storage
from hybridmt_ray.corpus.cleaning import Pairs
from hybridmt_ray.nmt import stored
from hybridmt_ray.nmt.adaptation import adapt
from hybridmt_ray.nmt.course import Course, WarmStart, plan_courses
from hybridmt_ray.nmt.recipe import Hardware
from hybridmt_ray.nmt.settings import NmtSettings
from hybridmt_ray.nmt.trainer import Progress, Trainer
from hybridmt_ray.nmt.training import describe, train_courses, tune_penalties, tuning_sample
from hybridmt_ray.pipelines.nmt_workers import choose_hardware, digest, fit
from hybridmt_ray.pipelines.startup import ray_session
from hybridmt_ray.pipelines.tasks import require_shared

logger = logging.getLogger(__name__)


class Task(NamedTuple):
    """What to train. ``home`` is for checkpoints, and every node must reach it.

    The same task resumes from there, and spends only the minutes that are left.
    """

    train: Pairs
    dev: Pairs
    langs: tuple[str, str]
    settings: NmtSettings
    minutes: float
    home: str
    synthetic: Mapping[str, Pairs] = {}
    """Back-translated pairs, by the language of their real side."""


def train_nmt(task: Task, folder: Path) -> dict[str, Any]:
    """Train both directions into ``folder``, or fine-tune a model that was imported there."""
    with ray_session():
        require_shared(task.home)
        warm = WarmStart(folder) if (folder / stored.DIRECTIONS).exists() else None
        summary = train_models(task, warm, None, folder)
    tune_penalties(folder, tuning_sample(task.dev, task.minutes), task.langs)
    adapt(folder, task.train, task.langs)
    return summary


def train_models(
    task: Task, warm: WarmStart | None, bert_cache: str | None, folder: Path
) -> dict[str, Any]:
    """Needs a ``ray_session``."""
    train, dev, langs, settings, minutes, home, synthetic = task
    hardware = choose_hardware(settings.workers)
    courses = plan_courses(train, dev, langs, settings, minutes, hardware, warm, synthetic)
    name = digest(
        train, dev, langs, settings, minutes, warm and warm.identity(), *synthetic.items()
    )
    home = storage.join(storage.absolute(home), f"nmt-{name}")
    return train_courses(courses, partial(_teach, hardware, home, bert_cache), folder)


def _work(course: Any, hardware: Hardware, progress_file: str, bert_cache: str | None) -> None:
    import ray.train
    import ray.train.torch

    torch.set_num_threads(hardware.threads)
    cache = storage.fetch_folder(bert_cache) if bert_cache else None
    with ExitStack() as stack:
        last = ray.train.get_checkpoint()
        resumed = Path(stack.enter_context(last.as_directory())) if last else None
        trainer = Trainer(ray.get(course), ray.train.torch.get_device(), resumed, bert_cache=cache)
    for progress in trainer.run():
        with tempfile.TemporaryDirectory() as scratch:
            checkpoint = None
            if trainer.rank == 0:
                trainer.save(Path(scratch))
                checkpoint = ray.train.Checkpoint.from_directory(scratch)
            ray.train.report({"updates": progress.updates}, checkpoint)
            ray.train.get_all_reported_checkpoints()  # Until then, a death would lose it.
        if trainer.rank == 0:
            storage.write_json(progress_file, asdict(progress))


def _teach(
    hardware: Hardware, home: str, bert_cache: str | None, course: Course, checkpoint: Path
) -> None:
    progress_file, shown = storage.join(home, f"{course.name}.json"), 0

    def watch() -> None:
        nonlocal shown
        with suppress(FileNotFoundError):
            progress = Progress(**storage.read_json(progress_file))
            if progress.updates != shown:
                shown = progress.updates
                logger.info("%s", describe(course, progress))

    logger.info(
        "nmt: training for up to %.1f minutes on %d %s worker(s)",
        course.recipe.seconds / 60,
        hardware.workers,
        "GPU" if hardware.gpu else "CPU",
    )
    work = partial(_work, ray.put(course), hardware, progress_file, bert_cache)
    fit(work, hardware, home, course.name, checkpoint, watch)
