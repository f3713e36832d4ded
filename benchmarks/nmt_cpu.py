"""NMT on CPUs beside CTranslate2 and transformers, on the same weights, beam 4 and inputs.

    python -m benchmarks.nmt_cpu SYSTEM MARIAN data/test

SYSTEM was trained with ``--nmt-from MARIAN``. Each row is a process of its own,
because CTranslate2 picks its instruction set once. Rates are per CPU second, with tokenizing and
without loading. The peer's workers and threads are compared on the clock.
"""

import argparse
import os
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from multiprocessing import get_context
from pathlib import Path
from typing import Any

os.environ["OMP_NUM_THREADS"] = "1"

from benchmarks.nmt_inputs import read_lines
from benchmarks.nmt_peer import Peer
from hybridmt_ray.nmt import quantized, stored
from hybridmt_ray.nmt.engine import NmtEngine
from hybridmt_ray.scoring.corpus import corpus_bleu
from hybridmt_ray.text.segment import Segment

Translate = Callable[[list[str]], list[str]]
PEER_BATCHES = (256, 1024, 2048)
WITHOUT = (
    "nothing",
    "the shortlist",
    "sorted batches",
    "the length limit",
    "AVX-512",
    "CTranslate2",
)


def unsorted(lengths: list[int], tokens: int) -> list[list[int]]:
    """32 sentences as they come. The engine takes a batch's first for its longest."""
    batches = (range(at, min(at + 32, len(lengths))) for at in range(0, len(lengths), 32))
    return [sorted(batch, key=lambda index: -lengths[index]) for batch in batches]


def ours(folder: Path, without: str) -> Translate:
    if without == "AVX-512":
        os.environ["CT2_FORCE_CPU_ISA"] = "AVX2"
    direction = stored.read_directions(folder)[0]
    engine: Any = NmtEngine.load(folder, direction.source, direction.target, device="cpu")
    if without == "the shortlist":
        engine.model.quantized.listed = set()
    engine.model.torch_only = without == "CTranslate2"
    if without == "sorted batches":
        quantized.by_length = unsorted
    if without == "the length limit":
        engine.direction = replace(direction, length_limit=10)
    return lambda texts: [found[0].text for found in engine.translate(list(map(Segment, texts)))]


def peer(marian: str, converted: str, tag: str, batch_tokens: int) -> Translate:
    loaded = Peer(marian, converted, tag)
    return lambda texts: loaded.translate(texts, batch_tokens)


def generate(marian: str, tag: str) -> Translate:
    from hybridmt_ray.nmt.huggingface import open_model

    model, tokenizer = open_model(marian)

    def translate(texts: list[str]) -> list[str]:
        ordered, done = sorted(texts, key=len), {}
        for start in range(0, len(ordered), 16):
            batch = ordered[start : start + 16]
            encoded = tokenizer(
                [f"{tag} {text}" for text in batch], padding=True, return_tensors="pt"
            )
            written = tokenizer.batch_decode(
                model.generate(**encoded, num_beams=4), skip_special_tokens=True
            )
            done.update(zip(batch, written, strict=True))
        return [done[text] for text in texts]

    return translate


def timed(
    texts: list[str], runs: int, load: Callable[..., Translate], *arguments: Any
) -> tuple[float, list[str]]:
    translate = load(*arguments)
    translate(texts[:8])
    seconds = []
    for _ in range(runs):
        start = time.process_time()
        translations = translate(texts)
        seconds.append(time.process_time() - start)
    return len(texts) / min(seconds), translations


def convert(marian: str, converted: str) -> None:
    from ctranslate2.converters import TransformersConverter

    TransformersConverter(marian).convert(converted, quantization="int8")


def apart(function: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


def scoring_rates(folder: Path, texts: list[str], *model: str) -> tuple[float, float]:
    """Pairs per CPU second, ours and the peer's, over each text's ten best translations."""
    direction = stored.read_directions(folder)[0]
    engine, other = NmtEngine.load(folder, direction.source, direction.target), Peer(*model)
    found = zip(texts, engine.translate(list(map(Segment, texts)), 10), strict=True)
    pairs = [(text, candidate.text) for text, candidates in found for candidate in candidates]
    rates = []
    for score in (engine.score, other.score):
        score(pairs[:500])
        start = time.process_time()
        score(pairs)
        rates.append(len(pairs) / (time.process_time() - start))
    return rates[0], rates[1]


def wall_rate(texts: list[str], tokens: int, *arguments: Any) -> float:
    loaded, start = Peer(*arguments), time.monotonic()
    loaded.translate(texts, tokens)
    return len(texts) / (time.monotonic() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("system", type=Path)
    parser.add_argument("marian")
    parser.add_argument("test", help="the prefix of line-aligned text")
    arguments = parser.parse_args()
    folder, marian = arguments.system / "nmt", arguments.marian
    direction = stored.read_directions(folder)[0]
    tag = direction.tag or ""
    sources = read_lines(arguments.test, direction.source)
    references = read_lines(arguments.test, direction.target)

    def row(name: str, runs: int, *how: Any) -> float:
        rate, translations = apart(timed, sources, runs, *how)
        bleu = corpus_bleu(translations, references, direction.target)
        print(f"{name:34}{rate:6.0f} sentences/s  BLEU {bleu:.2f}", flush=True)
        return rate

    with tempfile.TemporaryDirectory() as scratch:
        converted = f"{scratch}/converted"
        apart(convert, marian, converted)
        model = marian, converted, tag
        rates = {
            tokens: row(f"CTranslate2, {tokens} tokens a batch", 2, peer, *model, tokens)
            for tokens in PEER_BATCHES
        }
        cores, tokens = len(os.sched_getaffinity(0)), max(rates, key=rates.__getitem__)
        for workers, threads in ((cores, 1), (1, cores)):
            rate = apart(wall_rate, sources, tokens, *model, workers, threads)
            print(f"CTranslate2, {workers} workers of {threads} threads: {rate:.0f} sentences/s")
        for without in WITHOUT:
            row(f"ours, without {without}", 2, ours, folder, without)
        row("transformers", 1, generate, marian, tag)
        rates = apart(scoring_rates, folder, sources[::3], *model)
        print("Scoring: ours {:.0f} pairs/s, CTranslate2 {:.0f}".format(*rates))


if __name__ == "__main__":
    main()
