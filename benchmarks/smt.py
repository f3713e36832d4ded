"""BLEU and sentences per CPU second of an SMT system's presets, beside a peer's decoder.

    python benchmarks/smt.py SYSTEM data/test --peer "moses2 -f moses.ini" --peer-input test.tok

Our time is the whole of ``System.translate``. The peer's is its run on the tokenized input less its
run on no input, so neither includes loading. Runs alternate, each in a new process so that no
cache remembers the text, and each rate is a median.
"""

import argparse
import os
import resource
import shlex
import statistics
import subprocess
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from hybridmt_ray import System
from hybridmt_ray.corpus.parallel import read_pairs
from hybridmt_ray.options import Options
from hybridmt_ray.scoring.corpus import corpus_bleu

PRESETS = ("fast", "default", "best")


def peer_seconds(command: str, text: bytes) -> float:
    """The CPU time of one run of the peer."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(shlex.split(command), input=text, capture_output=True, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def our_run(
    folder: str, sources: Sequence[str], preset: str, reverse: bool
) -> tuple[float, list[str]]:
    """The CPU time of translating with a loaded system, and the translations."""
    system = System.load(folder)
    options = {"engine": "smt", "preset": preset, "reverse": reverse}
    system.translate(sources[:5], **options)
    start = time.process_time()
    translations = system.translate(sources, **options)
    return time.process_time() - start, [text or "" for text in translations]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("system")
    parser.add_argument("test", help="a parallel corpus")
    parser.add_argument("--reverse", action="store_true")
    parser.add_argument("--peer", help="a decoder's command that reads standard input")
    parser.add_argument("--peer-input", type=Path, help="the test source in the peer's tokens")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--presets", nargs="+", choices=PRESETS, default=PRESETS)
    arguments = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = "1"

    langs = System.load(arguments.system).languages(Options(reverse=arguments.reverse))
    sources, references = zip(*read_pairs(arguments.test, *langs), strict=True)
    seconds: dict[str, list[float]] = {name: [] for name in (*PRESETS, "peer")}
    bleu = {}
    for _ in range(arguments.runs):
        if arguments.peer:
            loading = peer_seconds(arguments.peer, b"")
            total = peer_seconds(arguments.peer, arguments.peer_input.read_bytes())
            seconds["peer"].append(total - loading)
        for preset in arguments.presets:
            with ProcessPoolExecutor(1, max_tasks_per_child=1) as process:
                task = (arguments.system, sources, preset, arguments.reverse)
                spent, translations = process.submit(our_run, *task).result()
            seconds[preset].append(spent)
            bleu[preset] = corpus_bleu(translations, references, langs[1])

    rates = {name: len(sources) / statistics.median(runs) for name, runs in seconds.items() if runs}
    print(f"{langs[0]} to {langs[1]}, {len(sources)} sentences")
    for name, rate in rates.items():
        quality = f"BLEU {bleu[name]:5.2f}" if name in bleu else " " * 10
        ratio = f"{rate / rates['peer']:5.1f} x peer" if "peer" in rates else ""
        print(f"{name:8} {quality} {rate:7.0f} sentences per CPU second {ratio}")


if __name__ == "__main__":
    main()
