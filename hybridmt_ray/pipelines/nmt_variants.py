"""Train plain, BERT-fused and Vec-trans models from one warm start, and keep the best."""

import logging
import shutil
import tempfile
from itertools import chain
from pathlib import Path
from typing import Any

import torch

from hybridmt_ray import storage
from hybridmt_ray.errors import UserError
from hybridmt_ray.nmt import stored
from hybridmt_ray.nmt.adaptation import adapt
from hybridmt_ray.nmt.bert import Bert, pin
from hybridmt_ray.nmt.contest import keep_winners
from hybridmt_ray.nmt.course import WarmStart, plain_models
from hybridmt_ray.nmt.fusion import Fusion
from hybridmt_ray.nmt.training import tune_penalties, tuning_sample
from hybridmt_ray.pipelines.bert_stages import cache_token_vectors
from hybridmt_ray.pipelines.nmt_training import Task, train_models
from hybridmt_ray.pipelines.nmt_workers import choose_hardware
from hybridmt_ray.pipelines.startup import ray_session
from hybridmt_ray.pipelines.tasks import require_shared
from hybridmt_ray.pipelines.vectrans_stages import Columns, score_pairs, train_maps
from hybridmt_ray.system import System

logger = logging.getLogger(__name__)


def train_variants(task: Task, columns: Columns, folder: Path) -> dict[str, Any]:
    """Fill ``folder`` with each direction's winner. A model imported there is the warm start."""
    with tempfile.TemporaryDirectory() as scratch:
        entries = Path(scratch)
        if (folder / stored.DIRECTIONS).exists():
            shutil.move(folder, entries / "imported")
        task = task._replace(dev=tuning_sample(task.dev, task.minutes))
        summary, cache = train_contestants(task, columns, entries)
        counts = {
            name: tune_penalties(entries / name, task.dev, task.langs, cache)
            for name in summary["contestants"]
        }
        summary["comparison"] = keep_winners(entries, counts, folder)
    adapt(folder, task.train, task.langs)
    return summary


def _given_start(task: Task, imported: Path) -> WarmStart | None:
    name, start = task.settings.warm_start, None
    if imported.exists():
        if name:
            raise UserError(
                "nmt.warm_start and nmt_from each name a model to start from. Drop one."
            )
        start = WarmStart(imported)
    elif name:
        folder = System.load(name).folder / "nmt"
        ways = stored.read_directions(folder) if folder.exists() else []
        if {way.source for way in ways} | {way.target for way in ways} != set(task.langs):
            raise UserError(
                f"nmt.warm_start: {name} has no NMT between {' and '.join(task.langs)}. "
                "Name a system that has."
            )
        # Only Marian's models normalise after each block.
        own = all(stored.read_shape(folder / model).pre_norm for model in plain_models(folder))
        start = WarmStart(folder, "own" if own else "imported")
    if start:
        plain_models(start.folder)
    return start


def train_contestants(
    task: Task, columns: Columns, entries: Path
) -> tuple[dict[str, Any], Path | None]:
    """Leave an engine's folder in ``entries`` for each, under its name in the summary.

    All start from the same plain model and get the same minutes, so a plain contestant has had as
    much training as any other. Also gives BERT's cache. Whatever can be refused comes first.
    """
    settings, home = task.settings, storage.absolute(task.home)
    variants = set(settings.variants)
    start = _given_start(task, entries / "imported")
    bert = None if variants == {"plain"} else Bert(pin(settings.bert), torch.device("cpu"))
    width = bert.compute([""]).vectors.size(1) if bert else 0
    summary: dict[str, Any] = {"contestants": {}}
    cache = None
    with ray_session():
        require_shared(home)
        hardware = choose_hardware(settings.workers)
        if "vec-trans" in variants:
            scored = score_pairs(
                task.train, task.langs, settings.vec_trans, columns, home, hardware
            )
        if start is None:
            logger.info("nmt: the plain model to start from")
            task = task._replace(minutes=task.minutes / 2)
            start = WarmStart(entries / "warm-start", "own")
            summary["warm_start"] = train_models(task, None, None, start.folder)

        starts = {"plain": start} if "plain" in variants else {}
        if bert:
            texts = list(chain(*task.train, *task.dev))
            for lang, pairs in task.synthetic.items():
                texts += [pair[1 - task.langs.index(lang)] for pair in pairs]
            cache = cache_token_vectors(bert, texts, settings.bert_cache_gb, home, hardware)
            fused = start._replace(fusion=Fusion(bert.pinned, {}), bert_width=width)
            if "bert-fused" in variants:
                starts["bert-fused"] = fused
            if "vec-trans" in variants:
                maps, results = train_maps(
                    scored, task.langs, bert.pinned, settings, cache, home, hardware
                )
                summary["vec_trans"] = scored.summary | {"maps": results}
                for reading in settings.vec_trans.readings:
                    starts[f"vec-trans-{reading}"] = fused._replace(
                        fusion=Fusion(bert.pinned, maps), shifted=reading
                    )
        share = task._replace(minutes=task.minutes / len(starts))
        for name, warm in starts.items():
            logger.info("nmt: %s", name)
            used = cache if warm.fusion else None
            summary["contestants"][name] = train_models(share, warm, used, entries / name)
    return summary, storage.fetch_folder(cache) if cache else None
