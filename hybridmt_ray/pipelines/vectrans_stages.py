"""Vec-trans's stages, from scoring the pairs to each direction's map. All of them resume."""

import json
import logging
import tempfile
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import ray
import torch
from numpy.typing import NDArray

from hybridmt_ray import storage
from hybridmt_ray.corpus.cleaning import Pairs
from hybridmt_ray.corpus.sampling import spread
from hybridmt_ray.errors import UserError
from hybridmt_ray.language_tags import primary_language
from hybridmt_ray.nmt.bert import pin
from hybridmt_ray.nmt.recipe import Hardware
from hybridmt_ray.nmt.settings import NmtSettings, VecTransSettings
from hybridmt_ray.nmt.stored import Pinned
from hybridmt_ray.nmt.vector_map import VectorMap
from hybridmt_ray.options import Options
from hybridmt_ray.pipelines.bert_stages import sentence_vectors
from hybridmt_ray.pipelines.nmt_workers import Arrays, digest, fit, pooled, read_arrays
from hybridmt_ray.system import System
from hybridmt_ray.text.normalize import normalize
from hybridmt_ray.vectrans import scores as scoring
from hybridmt_ray.vectrans.mapping import fit_map
from hybridmt_ray.vectrans.targets import target_vectors

logger = logging.getLogger(__name__)

Columns = Callable[[str, str], Iterable[tuple[str, str]]]
"""The training corpus's raw pairs in any two of its languages."""

COLUMN = "column"
_MOST_ALIGNED = 100_000
_SUMMARY = "summary.json"


class Scored(NamedTuple):
    """The pairs that teach the map, each with its score c."""

    pairs: Pairs
    scores: NDArray[np.float32]
    summary: dict[str, Any]


def score_pairs(
    train: Pairs,
    langs: tuple[str, str],
    settings: VecTransSettings,
    columns: Columns,
    home: str,
    hardware: Hardware,
) -> Scored:
    lacking = scoring.lacking(settings, langs)
    if settings.substitutes and len(lacking) != 1:
        raise UserError(
            f"nmt.vec_trans.substitutes stand in for the one language that SBERT lacks, but it "
            f"lacks {'both' if lacking else 'neither'}. Set nmt.vec_trans.sbert_lacks to one of "
            f"{langs}, or drop the substitutes."
        )
    summary: dict[str, Any] = {}
    if lacking and not settings.substitutes:
        logger.warning(
            "vec-trans: SBERT lacks %s and no substitutes are set. Unlike in the paper, the "
            "best-aligned pairs are kept, and their score is the threshold.",
            " and ".join(lacking),
        )
        aligned = spread(train, max(_MOST_ALIGNED, settings.scored_pairs))
        rows = spread(range(len(aligned)), settings.scored_pairs)
        pairs = [aligned[row] for row in rows]
        kept = scoring.best_aligned(scoring.lexical_scores(aligned, langs)[list(rows)])
        scores = np.full(len(pairs), settings.threshold, np.float32)
        summary["scored_by"] = "word alignments"
    else:
        pairs = list(spread(train, settings.scored_pairs))
        groups: Sequence[Sequence[str]] = pairs
        if lacking:
            side = 1 - langs.index(lacking[0])
            known = [pair[side] for pair in pairs]
            others = [
                _substitutes(known, langs[side], lang, origin, columns, home)
                for lang, origin in (settings.substitutes or {}).items()
            ]
            groups = [[*filter(None, group)] for group in zip(known, *others, strict=True)]
            pairs = [pair for pair, group in zip(pairs, groups, strict=True) if len(group) > 1]
            groups = [group for group in groups if len(group) > 1]
        sbert = pin(settings.sbert, "nmt.vec_trans.sbert")
        folder = storage.join(home, f"sbert-{digest(sbert)}")
        files = pooled("vec-trans: scores", partial(_open_sbert, sbert), groups, folder, hardware)
        scores = np.concatenate([read_arrays(file)["scores"] for file in files])
        kept = scoring.above(scores, settings.threshold)
        summary |= {"scored_by": sbert._asdict(), "mean_score": float(scores.mean())}
    logger.info("vec-trans: kept %d of %d scored pairs", len(kept), len(pairs))
    summary |= {"scored": len(pairs), "kept": len(kept)}
    return Scored([pairs[row] for row in kept], scores[kept], summary)


def _open_sbert(sbert: Pinned, device: str) -> Callable[[Any], Arrays]:
    score = scoring.Sbert(sbert, device)
    return lambda groups: {"scores": score(groups)}


def _substitutes(
    texts: list[str], known: str, lang: str, origin: str, columns: Columns, home: str
) -> list[str]:
    """The texts in a substitute language, with "" wherever there is none."""
    if origin == COLUMN:
        rows = ((normalize(one, known).strip(), other) for one, other in columns(known, lang))
        wanted = set(texts)
        listed = {one: other for one, other in rows if one in wanted and other.strip()}
        if not listed:
            raise UserError(f"nmt.vec_trans.substitutes: the column {lang} is empty. Drop it.")
        return [normalize(listed.get(text, ""), lang) for text in texts]

    system = System.load(origin)
    ways = {
        tuple(map(primary_language, system.languages(Options(reverse=reverse)))): reverse
        for reverse in (True, False)
    }
    reverse = ways.get((primary_language(known), primary_language(lang)))
    if reverse is None:
        raise UserError(
            f"nmt.vec_trans.substitutes: {origin} does not translate {known} to {lang}. "
            f"Name a system that does, or `{COLUMN}`."
        )
    kept = storage.join(home, f"substitutes-{digest(system.fingerprint, lang, texts)}.json")
    if not storage.exists(kept):
        logger.info("vec-trans: translating %d texts into %s", len(texts), lang)
        storage.write_json(kept, system.translate(texts, reverse=reverse))
    return [text or "" for text in storage.read_json(kept)]


def train_maps(
    scored: Scored,
    langs: tuple[str, str],
    bert: Pinned,
    settings: NmtSettings,
    cache: str | None,
    home: str,
    hardware: Hardware,
) -> tuple[dict[str, VectorMap], dict[str, Any]]:
    """Each source language's map, and how they came about."""
    method, seed = settings.vec_trans.target, settings.seed
    name = f"maps-{digest(bert, scored.pairs, scored.scores.tolist(), method, seed)}"
    folder = storage.join(home, name, "finished")
    if not storage.exists(storage.join(folder, _SUMMARY)):
        texts = [pair[side] for side in (0, 1) for pair in scored.pairs]
        sides = np.split(sentence_vectors(bert, texts, cache, home, hardware), 2)
        lessons = {
            lang: (
                sides[side],
                *target_vectors(method, sides[side], sides[1 - side], scored.scores),
            )
            for side, lang in enumerate(langs)
        }
        with tempfile.TemporaryDirectory() as scratch:
            work = partial(_work, ray.put(lessons), seed, hardware.threads)
            fit(work, hardware._replace(workers=1), home, name, Path(scratch))
            storage.upload_folder(scratch, folder, last=_SUMMARY)
    local = storage.fetch_folder(folder)
    summary = storage.read_json(local / _SUMMARY)
    for lang, result in summary.items():
        logger.info(
            "vec-trans: from %s, %.0f%% of target vectors solved by %s, held-out cos(P, S*) %.3f",
            lang,
            100 * result["solved"],
            method,
            result["held_out_cosine"],
        )
    return {lang: VectorMap.load(local / f"{lang}.safetensors") for lang in langs}, summary


def _work(lessons: Any, seed: int, threads: int) -> None:
    import ray.train
    import ray.train.torch

    torch.set_num_threads(threads)
    device, summary = ray.train.torch.get_device(), {}
    with tempfile.TemporaryDirectory() as scratch:
        for lang, (sources, targets, solved) in ray.get(lessons).items():
            vectors = (torch.tensor(side, device=device) for side in (sources, targets))
            vector_map, result = fit_map(next(vectors), next(vectors), seed)
            vector_map.save(Path(scratch, f"{lang}.safetensors"))
            summary[lang] = {"solved": solved, **result}
        Path(scratch, _SUMMARY).write_text(json.dumps(summary), "utf-8")
        ray.train.report({}, ray.train.Checkpoint.from_directory(scratch))
