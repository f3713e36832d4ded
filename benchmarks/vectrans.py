"""How close Vec-trans's P comes to the translation's vector T on test, beside four controls.

    python -m benchmarks.vectrans data/alt vi ja HOME [--scored-pairs N] [--test-pairs N]

The controls use the pairs that the map learned from, and the last is the same MLP taught T instead
of S*. "Nearest" is how often a vector is closer to its own target than to any other in the test
sample. HOME may be that of benchmarks.variants.
"""

import argparse
import logging
from dataclasses import replace

import numpy as np
import torch

from benchmarks.nmt_inputs import read_part
from hybridmt_ray import storage
from hybridmt_ray.nmt.bert import pin
from hybridmt_ray.nmt.settings import NmtSettings, VecTransSettings
from hybridmt_ray.pipelines.bert_stages import cache_folder, sentence_vectors
from hybridmt_ray.pipelines.nmt_workers import choose_hardware
from hybridmt_ray.pipelines.startup import ray_session
from hybridmt_ray.pipelines.vectrans_stages import score_pairs, train_maps
from hybridmt_ray.vectrans.mapping import fit_map
from hybridmt_ray.vectrans.targets import cosines, unit


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("corpus", "source", "target", "home"):
        parser.add_argument(name)
    parser.add_argument("--workers", type=int)
    parser.add_argument("--threshold", type=float, default=VecTransSettings.threshold)
    for part, default in (("train", None), ("scored", 100_000), ("test", None)):
        parser.add_argument(f"--{part}-pairs", type=int, default=default, help="an even sample")
    arguments = parser.parse_args()
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%X")
    logging.getLogger("hybridmt_ray").setLevel(logging.INFO)
    langs, home = (arguments.source, arguments.target), storage.absolute(arguments.home)
    train = read_part(arguments.corpus, "train", langs, arguments.train_pairs)
    test = read_part(arguments.corpus, "test", langs, arguments.test_pairs)
    settings = VecTransSettings(threshold=arguments.threshold, scored_pairs=arguments.scored_pairs)
    bert = pin(NmtSettings.bert)
    cache = cache_folder(bert, home) if storage.exists(cache_folder(bert, home)) else None

    with ray_session():
        hardware = choose_hardware(arguments.workers)

        def vectors(pairs):
            texts = [pair[side] for side in (0, 1) for pair in pairs]
            return np.split(sentence_vectors(bert, texts, cache, home, hardware), 2)

        scored = score_pairs(train, langs, settings, lambda *_: (), home, hardware)
        maps = {}
        for method in ("rotation", "coordinate"):
            chosen = NmtSettings(vec_trans=replace(settings, target=method))
            maps[method], _ = train_maps(scored, langs, bert, chosen, cache, home, hardware)
        taught, unseen = vectors(scored.pairs), vectors(test)

    for side, lang in enumerate(langs):
        source, target = unseen[side], unseen[1 - side]
        source_mean, target_mean = taught[side].mean(0), taught[1 - side].mean(0)
        straight, _ = fit_map(*(torch.from_numpy(taught[at]) for at in (side, 1 - side)), 0)
        rows = {
            "no shift": source,
            "mean shift": source + target_mean - source_mean,
            "constant": np.broadcast_to(target_mean, source.shape),
            **{name: each[lang](torch.from_numpy(source)).numpy() for name, each in maps.items()},
            "straight to T": straight(torch.from_numpy(source)).numpy(),
        }
        for name, moved in rows.items():
            nearest = ((unit(moved) @ unit(target).T).argmax(1) == np.arange(len(test))).mean()
            cosine = cosines(moved, target).mean()
            print(f"{lang}→{langs[1 - side]} {name:14} cos {cosine:.3f}  nearest {nearest:.1%}")


if __name__ == "__main__":
    main()
