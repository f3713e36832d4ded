"""BERT's output for a corpus, from Ray Data actor pools: every token's, or each text's mean."""

import logging
import shutil
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from hybridmt_ray import storage
from hybridmt_ray.nmt.bert import Bert
from hybridmt_ray.nmt.recipe import Hardware
from hybridmt_ray.nmt.stored import Pinned
from hybridmt_ray.pipelines.nmt_workers import Arrays, digest, pooled, read_arrays

logger = logging.getLogger(__name__)


def cache_folder(bert: Pinned, home: str) -> str:
    return storage.join(home, f"bert-{digest(bert)}")


def _room(folder: str) -> float:
    """Half of the disk that is free or already holds the cache. Workers download a remote one."""
    local = Path(tempfile.gettempdir() if storage.is_remote(folder) else folder)
    local.mkdir(parents=True, exist_ok=True)
    held = sum(file.size for file in storage.list_files(folder))
    return (shutil.disk_usage(local).free + held) / 2


def _open_for_tokens(bert: Pinned, device: str) -> Callable[[Any], Arrays]:
    return Bert(bert, torch.device(device)).cache_entry


def cache_token_vectors(
    bert: Bert, texts: Sequence[str], gigabytes: float, home: str, hardware: Hardware
) -> str | None:
    """The folder with BERT's output for the texts, or None if that would not fit."""
    folder, distinct = (
        cache_folder(bert.pinned, home),
        sorted(set(texts), key=lambda t: (len(t), t)),
    )
    sample = bert.windows(distinct[:: len(distinct) // 2000 + 1])
    tokens = len(distinct) * np.mean([sum(map(len, parts)) for parts in sample])
    size = 2 * tokens * bert.config.hidden_size
    if size > min(gigabytes * 1e9, _room(folder)):
        logger.info("bert: a cache would take %.1f GB, so it runs for every batch", size / 1e9)
        return None
    title = f"bert: caching {size / 1e9:.1f} GB"
    pooled(title, partial(_open_for_tokens, bert.pinned), distinct, folder, hardware)
    return folder


def _open_for_means(bert: Pinned, cache: str | None, device: str) -> Callable[[Any], Arrays]:
    read = Bert(bert, torch.device(device), storage.fetch_folder(cache) if cache else None)
    return lambda texts: {"means": read(texts).means().cpu().numpy()}


def sentence_vectors(
    bert: Pinned, texts: Sequence[str], cache: str | None, home: str, hardware: Hardware
) -> NDArray[np.float32]:
    """The mean of each text's token vectors."""
    folder = storage.join(home, f"means-{digest(bert)}")
    opener = partial(_open_for_means, bert, cache)
    files = pooled("vec-trans: sentence vectors", opener, texts, folder, hardware)
    return np.concatenate([read_arrays(file)["means"] for file in files])
