"""Check the Triton kernels, train from scratch and time decoding on one GPU, in nine minutes.

    python -m benchmarks.nmt_gpu data/alt vi ja OUT [--compile]

The folder holds train, dev and test as line-aligned text. Our default shape trains for four minutes
and Transformer-base for one. Beside torch, Triton, transformers and Numba this needs SentencePiece
and sacreBLEU, and it times CTranslate2 if that is installed. It needs no Ray, MeCab, pydantic or
network, so Japanese BLEU here is by characters. OUT gets the translations to score properly, and
results.json, which is rewritten after each figure. No stage starts in the last 20 seconds.
``--rehearse`` runs every stage at toy size on a CPU, under TRITON_INTERPRET=1.
"""

import argparse
import importlib.util
import json
import subprocess
import tempfile
import time
from contextlib import contextmanager
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

import torch

from benchmarks import nmt_gpu_peers as peers
from benchmarks.nmt_inputs import joined, read_part
from hybridmt_ray.nmt.candidates import spelled
from hybridmt_ray.nmt.course import lesson_for, plan_courses
from hybridmt_ray.nmt.devices import fast_dtype
from hybridmt_ray.nmt.kernels import REFERENCE
from hybridmt_ray.nmt.network import Network
from hybridmt_ray.nmt.recipe import Hardware
from hybridmt_ray.nmt.settings import NmtSettings
from hybridmt_ray.nmt.trainer import BEST, Trainer
from hybridmt_ray.nmt.triton_kernels import TRITON
from hybridmt_ray.nmt.validation import length_limit, tuned
from hybridmt_ray.scoring.corpus import bleu_from, bleu_statistics

LAST_START = 9 * 60 - 20
BASE = NmtSettings(width=512, feed_forward=2048, encoder_layers=6, decoder_layers=6)
TOY = NmtSettings(width=32, encoder_layers=1, decoder_layers=1, pieces=300)
PEER_SETTINGS = ((1, 8192), (1, 32768), (2, 16384))


def statistics(texts, references, lang):
    if lang == "ja":
        texts, references = ([" ".join(text) for text in side] for side in (texts, references))
    return bleu_statistics(texts, references, "en")


def kernel_errors(device, dtype, rows):
    """The largest difference of each kernel from its reference in float32."""
    queries = torch.randn(rows, 2, 4, 64, device=device).to(dtype)
    keys, values = torch.randn(2, rows, 2, 4 * 45, 64, device=device).to(dtype)
    ancestors = torch.randint(4, (rows, 4, 45), device=device, dtype=torch.int16)
    mixed = TRITON.attend_to_ancestors(queries, keys, values, ancestors)
    exact = REFERENCE.attend_to_ancestors(queries.float(), keys.float(), values.float(), ancestors)
    logits = (4 * torch.randn(rows, 8001, device=device)).to(dtype)
    barred = torch.zeros_like(logits[0]).index_fill(0, logits[0].argmax(), float("-inf"))
    scores, tokens = TRITON.best_tokens(logits, barred, 8)
    best, _ = REFERENCE.best_tokens(logits.float(), barred.float(), 8)
    differences = {
        "attention": mixed - exact,
        "best scores": scores.sort(descending=True).values - best,
        "best tokens": logits.float().log_softmax(-1).gather(1, tokens) - scores,
    }
    return {name: difference.abs().max().item() for name, difference in differences.items()}


def ours(network, direction, kernels):
    def translate(texts):
        network.kernels, vocabulary = kernels, network.vocabulary
        found = network.search(
            direction, vocabulary.encode_sources(texts, direction.tag), 4, 1, texts
        )
        return [candidates[0].text for candidates in spelled(found, vocabulary.target, 1)]

    return translate


@contextmanager
def watching_gpu(figures):
    """Adds the share of the time that the GPU is busy, as its driver samples it."""
    query = [
        "--id=0",
        "--query-gpu=utilization.gpu",
        "--format=csv,noheader,nounits",
        "-lms",
        "100",
    ]
    try:
        watcher = subprocess.Popen(["nvidia-smi", *query], stdout=subprocess.PIPE, text=True)
    except FileNotFoundError:
        yield
        return
    try:
        yield
    finally:
        watcher.terminate()
    if samples := [int(word) for word in watcher.communicate()[0].split() if word.isdecimal()]:
        figures["GPU busy, %"] = sum(samples) / len(samples)


class Run:
    def __init__(self, arguments):
        self.out, self.toy, self.compile = arguments.out, arguments.rehearse, arguments.compile
        self.langs = (arguments.source, arguments.target)
        self.device = torch.device("cpu" if self.toy else "cuda")
        self.dtype = torch.float32 if self.toy else fast_dtype(self.device)
        sizes = (100, 2, 2) if self.toy else (None, 1000, None)
        self.train, self.dev, self.test = (
            read_part(arguments.corpus, part, self.langs, most)
            for part, most in zip(("train", "dev", "test"), sizes, strict=True)
        )
        if self.toy:  # The interpreter takes a second for every few tokens.
            self.test = [(source[:6], target[:6]) for source, target in self.test]
        self.results, self.started = {}, time.monotonic()

    def stage(self, name, work):
        """Record what ``work`` returns. If it fails, the other stages are still worth running."""
        try:
            late = not self.toy and time.monotonic() - self.started > LAST_START
            value = "failed: no time left" if late else work()
        except Exception as error:
            value = f"failed: {error!r}"
        self.results[name] = value
        print(f"{time.monotonic() - self.started:4.0f} s", name, json.dumps(value), flush=True)
        (self.out / "results.json").write_text(json.dumps(self.results, indent=1))

    def learn(self, settings, minutes, folder):
        settings = replace(settings, compile=self.compile)
        hardware = Hardware(gpu=not self.toy)
        (course,) = plan_courses(self.train, self.dev, self.langs, settings, minutes, hardware)
        trainer = Trainer(course, self.device, statistics=statistics)
        *_, progress = trainer.run()
        trainer.save(folder)
        self.network = Network(trainer.best.eval().to(self.device, self.dtype), course.vocabulary)
        self.directions = []
        for direction, dev in zip(course.directions, course.dev, strict=True):
            limited = replace(direction, length_limit=length_limit(course.vocabulary, dev))
            self.directions.append(tuned(self.network, limited, dev, statistics)[0])
        return {
            "shape": asdict(course.shape),
            "recipe": course.recipe._asdict(),
            **asdict(progress),
        }

    def write_test(self, shape):
        scores = {}
        for direction in self.directions:
            sources, references, *_ = lesson_for(direction, self.test, self.langs)
            texts = ours(self.network, direction, REFERENCE)(sources)
            (self.out / f"{shape}.{direction.target}").write_text("\n".join(texts) + "\n", "utf-8")
            counts = statistics(texts, references, direction.target)
            scores[direction.target] = float(bleu_from(counts.sum(0)))
        return scores

    def many(self, side, count):
        return joined([pair[side] for pair in self.test], 1 if self.toy else count)

    def time(self, load, count, stride=1):
        """The first pass, over test, also warms up. Tokenizing is timed too."""
        translate = load()
        sources, references = zip(*self.test[::stride], strict=True)
        counts = statistics(translate(sources), references, self.langs[1])
        figures = {"BLEU": float(bleu_from(counts.sum(0))), "BLEU rows": len(sources)}
        texts = self.many(0, count)
        with watching_gpu(figures):
            start = time.monotonic()
            translate(texts)
            figures["sentences/s"] = len(texts) / (time.monotonic() - start)
        return figures

    def time_scoring(self):
        pairs = list(zip(self.many(0, 10_000), self.many(1, 10_000), strict=True))
        start = time.monotonic()
        self.network.score(self.directions[0], pairs)
        return len(pairs) / (time.monotonic() - start)

    def measure(self, shape, settings, minutes, folder, triton):
        self.network = None
        self.stage(f"{shape}: training", partial(self.learn, settings, minutes, folder))
        if self.network is None:
            return
        self.stage(f"{shape}: test BLEU", partial(self.write_test, shape))
        network, way = self.network, self.directions[0]

        def timed(name, load, count, stride=1):
            self.stage(f"{shape}: {name}", partial(self.time, load, count, stride))

        timed("torch", partial(ours, network, way, REFERENCE), 16_000)
        if triton:
            timed("Triton", partial(ours, network, way, TRITON), 16_000)
        for workers, tokens in PEER_SETTINGS if importlib.util.find_spec("ctranslate2") else ():
            load = partial(peers.ctranslate, network, way, folder / BEST, workers, tokens)
            timed(f"CTranslate2, {workers} workers, {tokens} tokens", load, 4000)
        timed("transformers", partial(peers.generate, network, way), 400, stride=5)
        sizes = peers.TOY_BERT if self.toy else peers.MBERT
        timed(
            "torch, BERT-fused",
            lambda: ours(peers.fused_with_random_bert(network, sizes), way, REFERENCE),
            16_000,
        )
        self.stage(f"{shape}: forced scoring, pairs/s", self.time_scoring)


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("corpus", "source", "target"):
        parser.add_argument(name)
    parser.add_argument("out", type=Path, help="a new folder")
    parser.add_argument("--compile", action="store_true", help="train with CUDA graphs")
    parser.add_argument("--rehearse", action="store_true")
    run = Run(parser.parse_args(argv))
    run.out.mkdir(parents=True)
    run.stage("device", lambda: "rehearsal on a CPU" if run.toy else torch.cuda.get_device_name())
    run.stage("kernel errors", partial(kernel_errors, run.device, run.dtype, 1 if run.toy else 256))
    errors = run.results["kernel errors"]
    agree = isinstance(errors, dict) and all(error < 0.01 for error in errors.values())
    plans = {"toy": (TOY, 0.01)} if run.toy else {"default": (NmtSettings(), 4), "base": (BASE, 1)}
    for shape, (settings, minutes) in plans.items():
        with tempfile.TemporaryDirectory() as scratch:
            run.measure(shape, settings, minutes, Path(scratch), agree)
    failed = [name for name, value in run.results.items() if str(value).startswith("failed")]
    if failed or not agree:
        raise SystemExit(f"Failed: {', '.join(failed or ['kernel errors'])}")


if __name__ == "__main__":
    main()
