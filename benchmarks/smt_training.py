"""Time and memory to train and tune both SMT directions in one process, and to load the result.

python benchmarks/smt_training.py data/train data/dev ja en OUTPUT --share 0.1
"""

import argparse
import logging
import os
import resource
import subprocess
import sys
import time
from pathlib import Path

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

from hybridmt_ray.corpus.parallel import read_pairs
from hybridmt_ray.smt.training import train_smt
from hybridmt_ray.text.normalize import normalize

# Run in a new process. RssAnon is the memory that no other process can share.
LOAD = """
import sys, time
from hybridmt_ray.smt.engine import SmtEngine
from hybridmt_ray.text.segment import Segment
engine = SmtEngine.load(*sys.argv[1:4])
engine.translate([Segment(sys.argv[4])])
print(f"First sentence in a new process: {time.process_time():.2f} CPU seconds")
engine.translate([Segment(text) for text in sys.argv[4:]])
print(*(line for line in open("/proc/self/status") if line.startswith("Rss")), sep="", end="")
"""


def read(corpus: str, langs: tuple[str, str], every: int = 1) -> list[tuple[str, str]]:
    """Every so many pairs, normalised."""
    return [
        (normalize(source, langs[0]), normalize(target, langs[1]))
        for number, (source, target) in enumerate(read_pairs(corpus, *langs))
        if number % every == 0
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("train", "dev", "source_lang", "target_lang"):
        parser.add_argument(name)
    parser.add_argument("output", type=Path)
    parser.add_argument("--share", type=float, default=1.0, help="of the training pairs")
    arguments = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(relativeCreated)8.0f ms  %(message)s")

    langs = (arguments.source_lang, arguments.target_lang)
    train, dev = (
        read(arguments.train, langs, round(1 / arguments.share)),
        read(arguments.dev, langs),
    )
    wall, cpu = time.perf_counter(), time.process_time()
    scores = train_smt(train, dev, langs, arguments.output)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    size = sum(path.stat().st_size for path in arguments.output.rglob("*.*")) / 2**30
    print(f"{len(train)} pairs: {cpu:.0f} CPU seconds, {wall:.0f} on the clock")
    print(f"Peak memory {peak:.2f} GiB, {size:.2f} GiB on disk, BLEU on dev {scores}", flush=True)
    texts = [source for source, _ in dev[:500]]
    subprocess.run([sys.executable, "-c", LOAD, arguments.output, *langs, *texts], check=True)


if __name__ == "__main__":
    main()
