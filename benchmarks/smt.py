"""BLEU and sentences per CPU second of an SMT system's presets, beside a peer's decoder.

    python benchmarks/smt.py SYSTEM data/test --peer "moses2 -f moses.ini" --peer-input test.tok

Our time is the whole of ``System.translate``. The peer's is its run on the tokenized input less its
run on no input, so neither includes loading. Runs alternate, and each rate is a median.
"""

import argparse
import os
import resource
import shlex
import statistics
import subprocess
import time
from pathlib import Path

os.environ["OMP_NUM_THREADS"] = "1"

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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("system")
    parser.add_argument("test", help="a parallel corpus")
    parser.add_argument("--reverse", action="store_true")
    parser.add_argument("--peer", help="a decoder's command that reads standard input")
    parser.add_argument("--peer-input", type=Path, help="the test source in the peer's tokens")
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()

    langs = System.load(arguments.system).languages(Options(reverse=arguments.reverse))
    sources, references = zip(*read_pairs(arguments.test, *langs), strict=True)
    seconds: dict[str, list[float]] = {name: [] for name in (*PRESETS, "peer")}
    bleu = {}
    for _ in range(arguments.runs):
        if arguments.peer:
            loading = peer_seconds(arguments.peer, b"")
            total = peer_seconds(arguments.peer, arguments.peer_input.read_bytes())
            seconds["peer"].append(total - loading)
        for preset in PRESETS:
            system = System.load(arguments.system)
            options = {"engine": "smt", "preset": preset, "reverse": arguments.reverse}
            system.translate(sources[:5], **options)
            start = time.process_time()
            translations = system.translate(sources, **options)
            seconds[preset].append(time.process_time() - start)
            bleu[preset] = corpus_bleu([text or "" for text in translations], references, langs[1])

    rates = {name: len(sources) / statistics.median(runs) for name, runs in seconds.items() if runs}
    print(f"{langs[0]} to {langs[1]}, {len(sources)} sentences")
    for name, rate in rates.items():
        quality = f"BLEU {bleu[name]:5.2f}" if name in bleu else " " * 10
        ratio = f"{rate / rates['peer']:5.1f} x peer" if "peer" in rates else ""
        print(f"{name:8} {quality} {rate:7.0f} sentences per CPU second {ratio}")


if __name__ == "__main__":
    main()
