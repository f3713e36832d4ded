"""Training from start to finish in this process, and the steps it shares with Ray Train's."""

import logging
import shutil
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import torch

from hybridmt_ray.nmt import stored
from hybridmt_ray.nmt.adaptation import adapt
from hybridmt_ray.nmt.course import Course, Pairs, plan_courses
from hybridmt_ray.nmt.devices import fast_dtype
from hybridmt_ray.nmt.recipe import Hardware
from hybridmt_ray.nmt.settings import NmtSettings
from hybridmt_ray.nmt.trainer import BEST, Progress, Trainer

logger = logging.getLogger(__name__)

Teach = Callable[[Course, Path], None]
"""Trains a course to its end, and leaves its last checkpoint in the given empty folder."""


def describe(course: Course, progress: Progress) -> str:
    scores = zip(course.directions, progress.validations[-1]["bleu"], strict=True)
    return (
        f"nmt: {progress.seconds / 60:.1f} of {course.recipe.seconds / 60:.1f} minutes, "
        f"{progress.epochs:.1f} epochs, dev BLEU "
        + ", ".join(f"{way.source}→{way.target} {bleu:.1f}" for way, bleu in scores)
    )


def train_courses(courses: Sequence[Course], teach: Teach, folder: Path) -> dict[str, Any]:
    """Leave each course's best model in ``folder``, and say how it came about."""
    directions, summary = [], {}
    for course in courses:
        with tempfile.TemporaryDirectory() as scratch:
            teach(course, Path(scratch))
            progress = Progress.read(Path(scratch))
            shutil.copytree(Path(scratch, BEST), folder / course.name, dirs_exist_ok=True)
        penalties = progress.validations[progress.best]["length_penalties"]
        directions += [
            replace(direction, length_penalty=penalty)
            for direction, penalty in zip(course.directions, penalties, strict=True)
        ]
        summary[course.name] = {"recipe": course.recipe._asdict(), **asdict(progress)}
    stored.write_directions(folder, directions)
    return summary


def train_here(
    train: Pairs,
    dev: Pairs,
    langs: tuple[str, str],
    folder: Path,
    settings: NmtSettings,
    minutes: float,
    fine_tune: bool = False,
) -> dict[str, Any]:
    """Train both directions without Ray, on one device and without resuming."""
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    bfloat16 = fast_dtype(device, training=True) == torch.bfloat16
    hardware = Hardware(1, device.type == "cuda", torch.get_num_threads(), bfloat16)

    def teach(course: Course, checkpoint: Path) -> None:
        trainer = Trainer(course, device)
        for progress in trainer.run():
            logger.info("%s", describe(course, progress))
        trainer.save(checkpoint)

    imported = folder if fine_tune else None
    courses = plan_courses(train, dev, langs, settings, minutes, hardware, imported)
    summary = train_courses(courses, teach, folder)
    adapt(folder, train, langs)
    return summary
