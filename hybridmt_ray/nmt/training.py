"""The steps of training that need no Ray: around the courses, and tuning the search afterwards."""

import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from hybridmt_ray.corpus.cleaning import Pairs
from hybridmt_ray.corpus.sampling import spread
from hybridmt_ray.nmt import stored
from hybridmt_ray.nmt.course import Course, lesson_for
from hybridmt_ray.nmt.network import Network
from hybridmt_ray.nmt.trainer import BEST, Progress
from hybridmt_ray.nmt.validation import tuned

Teach = Callable[[Course, Path], None]
"""Trains a course to its end, and leaves its last checkpoint in the given empty folder."""


def describe(course: Course, progress: Progress) -> str:
    scores = zip(course.directions, progress.validations[-1]["bleu"], strict=True)
    return (
        f"nmt: {progress.seconds / 60:.1f} of {course.recipe.seconds / 60:.1f} minutes, "
        f"{progress.epochs:.1f} epochs, raw BLEU on a dev sample "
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
        if course.fusion:
            course.fusion.save(folder / course.name)
        directions += course.directions
        summary[course.name] = {"recipe": course.recipe._asdict(), **asdict(progress)}
    stored.write_directions(folder, directions)
    return summary


def _own_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def tuning_sample(dev: Pairs, minutes: float) -> Pairs:
    """As much of dev as a few hundredths of the training time can translate."""
    return spread(dev, int(min(max(100 * minutes, 32), 1000)))


@contextmanager
def _one_thread() -> Iterator[None]:
    """A search is many small steps. Threads that spin between them collapse on a busy machine."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


@_one_thread()
def tune_penalties(
    folder: Path, dev: Pairs, langs: tuple[str, str], bert_cache: Path | None = None
) -> dict[str, NDArray[np.int64]]:
    """Store each direction's length penalty. Gives dev's BLEU counts, by source language."""
    directions, counts = [], {}
    for direction in stored.read_directions(folder):
        network = Network.load(folder / direction.model, _own_device(), bert_cache)
        best, counts[direction.source] = tuned(
            network, direction, lesson_for(direction, dev, langs)
        )
        directions.append(best)
    stored.write_directions(folder, directions)
    return counts
