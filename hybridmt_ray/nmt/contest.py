"""Keep, for each direction, the model that is best on dev."""

import logging
import shutil
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hybridmt_ray.nmt import stored
from hybridmt_ray.scoring.corpus import bleu_from
from hybridmt_ray.scoring.significance import p_value, resample

logger = logging.getLogger(__name__)

Counts = Mapping[str, NDArray[np.int64]]


def compare(counts: Counts) -> dict[str, dict[str, float]]:
    """Each contestant's BLEU, and a paired test of each against the first."""
    samples = {name: resample(each, bleu_from) for name, each in counts.items()}
    first = next(iter(counts))
    return {
        name: {"bleu": float(bleu_from(each.sum(axis=0)))}
        | ({} if name == first else {"p": p_value(samples[name], samples[first])})
        for name, each in counts.items()
    }


def keep_winners(entries: Path, counts: Mapping[str, Counts], folder: Path) -> dict[str, Any]:
    """Copy the winners into ``folder``, and print and return the comparison. Ties go to the first.

    ``entries`` has an engine's folder for each contestant, and ``counts`` has each contestant's
    BLEU counts on dev, by source language.
    """
    first = next(iter(counts))
    directions, comparison = [], {}
    for way in stored.read_directions(entries / first):
        table = compare({name: each[way.source] for name, each in counts.items()})
        winner = max(table, key=lambda name: table[name]["bleu"])
        comparison[f"{way.source}-{way.target}"] = {"kept": winner, "dev": table}
        pairs = len(counts[first][way.source])
        logger.info("nmt: %s→%s, BLEU on %d dev pairs", way.source, way.target, pairs)
        for name, row in table.items():
            test = f"p = {row['p']:.3f} against {first}" if "p" in row else ""
            verdict = "kept" if name == winner else ""
            logger.info("%s", f"  {name:22}{row['bleu']:6.2f}  {verdict:6}{test}".rstrip())

        chosen = stored.find_direction(entries / winner, way.source, way.target)
        model = chosen.model if winner == "plain" else f"{chosen.model}-{winner}"
        shutil.copytree(entries / winner / chosen.model, folder / model, dirs_exist_ok=True)
        directions.append(replace(chosen, model=model))
    stored.write_directions(folder, directions)
    return comparison
