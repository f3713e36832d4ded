"""Time and memory to train an SMT-only system on a local Ray, and to load it in a new process.

    python benchmarks/smt_training.py data/train data/dev ja en OUTPUT --share 0.1

CPU seconds and memory are added up over this process and all of Ray's. Memory counts what the
kernel cannot take back: private pages and Ray's object store, but no mapped files. Linux only.
"""

import argparse
import logging
import subprocess
import sys
import threading
import time
from contextlib import suppress
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
import pyarrow as pa
import pyarrow.parquet as pq

from hybridmt_ray import train
from hybridmt_ray.corpus.parallel import read_pairs

LOAD = """
import sys, time
from hybridmt_ray import System
system = System.load(sys.argv[1])
system.translate(sys.argv[2:3])
print(f"First sentence in a new process: {time.process_time():.2f} CPU seconds")
system.translate(sys.argv[2:])
status = dict(line.split()[:2] for line in open("/proc/self/status") if line.startswith("Rss"))
private, mapped = (int(status[name]) >> 10 for name in ("RssAnon:", "RssFile:"))
print(f"After {len(sys.argv) - 2} sentences: {private} MiB private, {mapped} MiB shared")
"""


class Meter(threading.Thread):
    """Samples this process and its descendants."""

    def __init__(self) -> None:
        super().__init__(daemon=True)
        self.seconds: dict[int, float] = {}
        self.peak_kib = 0

    def run(self) -> None:
        while True:
            self.sample()
            time.sleep(1)

    def sample(self) -> None:
        private = store = 0
        for process in (psutil.Process(), *psutil.Process().children(recursive=True)):
            with suppress(psutil.Error, OSError, KeyError):  # The process has ended.
                self.seconds[process.pid] = sum(process.cpu_times()[:2])
                lines = Path(f"/proc/{process.pid}/status").read_text().splitlines()
                status = dict(line.split()[:2] for line in lines if line.startswith("Rss"))
                private += int(status["RssAnon:"])
                store = max(store, int(status["RssShmem:"]))
        self.peak_kib = max(self.peak_kib, private + store)


def thin_out(corpus: str, langs: tuple[str, str], share: float, path: Path) -> Path:
    """Write every so many pairs."""
    sides = zip(*islice(read_pairs(corpus, *langs), 0, None, round(1 / share)), strict=True)
    pq.write_table(pa.table(dict(zip(langs, sides, strict=True))), path)
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("train", "dev", "source_lang", "target_lang"):
        parser.add_argument(name)
    parser.add_argument("output", type=Path)
    parser.add_argument("--share", type=float, default=1.0, help="of the training pairs")
    arguments = parser.parse_args()
    source, target = langs = (arguments.source_lang, arguments.target_lang)
    meter = Meter()

    def stamp(record: logging.LogRecord) -> bool:
        record.usage = f"{sum([*meter.seconds.values()]):5.0f} s {meter.peak_kib / 2**20:5.2f} GiB"
        return True

    logging.basicConfig(level=logging.INFO, format="%(usage)s  %(message)s")
    logging.root.handlers[0].addFilter(stamp)
    with TemporaryDirectory() as scratch:
        corpus = arguments.train
        if arguments.share < 1:
            corpus = thin_out(corpus, langs, arguments.share, Path(scratch, "train.parquet"))
        meter.start()
        start = time.perf_counter()
        settings = {"source_lang": source, "target_lang": target, "engines": ["smt"]}
        train(corpus, arguments.dev, arguments.output, **settings)
        meter.sample()
    cpu, wall = sum([*meter.seconds.values()]), time.perf_counter() - start
    size = sum(path.stat().st_size for path in arguments.output.rglob("*.*")) / 2**30
    print(f"{cpu:.0f} CPU seconds, {wall:.0f} on the clock")
    print(f"Peak memory {meter.peak_kib / 2**20:.2f} GiB, {size:.2f} GiB on disk", flush=True)
    texts = [text for text, _ in islice(read_pairs(arguments.dev, *langs), 500)]
    subprocess.run([sys.executable, "-c", LOAD, arguments.output, *texts], check=True)


if __name__ == "__main__":
    main()
