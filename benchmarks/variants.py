"""Plain, BERT-fused and Vec-trans NMT at equal budgets: BLEU on dev and test, and decoding rates.

    python -m benchmarks.variants data/alt vi ja HOME --minutes 12 [--warm-start SYSTEM]

It runs what `hybridmt train --config all-variants` runs, but scores the losers on test too. HOME
keeps BERT's output and the checkpoints, so a second run repeats no finished work.
"""

import argparse
import logging
import tempfile
import time
from itertools import chain
from pathlib import Path

import torch

from benchmarks.nmt_inputs import read_part
from hybridmt_ray.nmt import stored
from hybridmt_ray.nmt.bert import Bert, pin
from hybridmt_ray.nmt.candidates import spelled
from hybridmt_ray.nmt.contest import compare
from hybridmt_ray.nmt.course import lesson_for
from hybridmt_ray.nmt.engine import NmtEngine
from hybridmt_ray.nmt.network import Network
from hybridmt_ray.nmt.settings import NmtSettings, VecTransSettings
from hybridmt_ray.nmt.training import tune_penalties
from hybridmt_ray.pipelines.bert_stages import cache_token_vectors
from hybridmt_ray.pipelines.nmt_training import Task
from hybridmt_ray.pipelines.nmt_variants import train_contestants
from hybridmt_ray.pipelines.nmt_workers import choose_hardware
from hybridmt_ray.pipelines.startup import ray_session
from hybridmt_ray.scoring.corpus import bleu_statistics
from hybridmt_ray.text.segment import Segment

CPU = torch.device("cpu")
TIMED_SENTENCES = 100


def test_counts(folder, test, langs, cache):
    counts = {}
    for direction in stored.read_directions(folder):
        network = Network.load(folder / direction.model, CPU, cache)
        sources, references, tag, lang = lesson_for(direction, test, langs)
        encoded = network.vocabulary.encode_sources(sources, tag)
        found = spelled(
            network.search(direction, encoded, 4, 1, sources), network.vocabulary.target, 1
        )
        texts = [candidates[0].text for candidates in found]
        counts[lang] = bleu_statistics(texts, references, direction.target)
    return counts


def show(title, counts, langs):
    for source, target in (langs, langs[::-1]):
        for name, row in compare({name: each[source] for name, each in counts.items()}).items():
            test = f"  p = {row['p']:.3f}" if "p" in row else ""
            print(f"{title} {source}→{target} {name:22}{row['bleu']:6.2f}{test}", flush=True)


def rate(folder, langs, texts, torch_only):
    """Sentences per CPU second, with BERT running for each batch."""
    engine = NmtEngine.load(folder, *langs, device="cpu")
    engine.model.torch_only = torch_only
    engine.translate([Segment(texts[0])])
    start = time.process_time()
    engine.translate(list(map(Segment, texts)))
    return len(texts) / (time.process_time() - start)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("corpus", "source", "target", "home"):
        parser.add_argument(name)
    parser.add_argument("--minutes", type=float, required=True, help="for all contestants")
    parser.add_argument("--warm-start", metavar="SYSTEM")
    parser.add_argument("--variants", nargs="+", default=["plain", "bert-fused", "vec-trans"])
    parser.add_argument("--workers", type=int)
    parser.add_argument("--drop-net", type=float)
    parser.add_argument("--threshold", type=float, default=VecTransSettings.threshold)
    for part, default in (("train", None), ("scored", 100_000), ("dev", 1000), ("test", None)):
        parser.add_argument(f"--{part}-pairs", type=int, default=default, help="an even sample")
    arguments = parser.parse_args()
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%X")
    logging.getLogger("hybridmt_ray").setLevel(logging.INFO)
    langs = (arguments.source, arguments.target)
    train, dev, test = (
        read_part(arguments.corpus, part, langs, getattr(arguments, f"{part}_pairs"))
        for part in ("train", "dev", "test")
    )
    scoring = VecTransSettings(threshold=arguments.threshold, scored_pairs=arguments.scored_pairs)
    settings = NmtSettings(
        vec_trans=scoring,
        variants=tuple(arguments.variants),
        warm_start=arguments.warm_start,
        drop_net=arguments.drop_net,
        workers=arguments.workers,
    )
    task = Task(train, dev, langs, settings, arguments.minutes, arguments.home)
    with tempfile.TemporaryDirectory() as scratch:
        with ray_session():
            summary, cache = train_contestants(task, lambda *_: (), Path(scratch))
            bert, hardware = Bert(pin(settings.bert), CPU), choose_hardware(settings.workers)
            cache_token_vectors(bert, list(chain(*test)), 20, arguments.home, hardware)
        torch.set_num_threads(1)
        folders = {name: Path(scratch, name) for name in summary["contestants"]}
        show("dev", {n: tune_penalties(f, dev, langs, cache) for n, f in folders.items()}, langs)
        show("test", {n: test_counts(f, test, langs, cache) for n, f in folders.items()}, langs)
        texts = [source for source, _ in test[:TIMED_SENTENCES]]
        print(f"plain, CTranslate2: {rate(folders['plain'], langs, texts, False):.0f} sentences/s")
        for name, folder in folders.items():
            print(f"{name}, torch: {rate(folder, langs, texts, True):.0f} sentences/s")


if __name__ == "__main__":
    main()
