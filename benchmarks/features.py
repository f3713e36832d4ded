"""Every feature through every interface, at a usual size and at ten times that.

    python -m benchmarks.features SYSTEM MARIAN data/odoo [--variants SYSTEM...] [--only WORD...]

SYSTEM was trained on that corpus with ``--nmt-from MARIAN``. Each cell is a new process, or a job
on a running cluster, so it includes start-up. Memory is the peak of all its processes, and for a
job of the whole cluster. Prints a Markdown table.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from itertools import count, cycle, islice
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.bulk_servers import Head
from benchmarks.bulk_usage import Usage, watch
from benchmarks.files import convert
from benchmarks.nmt_inputs import distinct_rows, read_part
from hybridmt_ray import Options, System, storage

GROWTH = 10
FORMATS = ("txt", "csv", "jsonl", "parquet", "xlsx", "tmx", "xlf")
"""TSV has the reader and the writer of CSV."""
TRAIN_PER_DEV = 20
FINE_TUNING_MINUTES = 0.1
STAGES = ("nmt", "smt", "examples", "selector")
ROWS_IN_PYTHON = """
import json, pathlib, sys, hybridmt_ray
options = json.loads(sys.argv[2])
rows = pathlib.Path(options.pop("input")).read_text("utf-8").splitlines()
del options["output"]
assert all(hybridmt_ray.System.load(options.pop("system")).translate(rows, **options))
"""
VERB_IN_PYTHON = """
import json, sys, hybridmt_ray
getattr(hybridmt_ray, sys.argv[1])(**json.loads(sys.argv[2]))
"""

Keywords = dict[str, Any]


class Feature(NamedTuple):
    name: str
    size: int
    verb: str
    keywords: Callable[[int], Keywords]
    """The verb's arguments at a size, all but its output."""
    extension: str = ""
    program: str = VERB_IN_PYTHON


class Inputs:
    """Files of any size, made from a corpus's train and test."""

    def __init__(self, corpus: str, langs: tuple[str, str], folder: Path) -> None:
        self.corpus, self.langs, self.folder = corpus, langs, folder
        self.test = read_part(corpus, "test", langs)

    def rows(self, size: int) -> list[str]:
        return distinct_rows([source for source, _ in self.test], size)

    def pairs(self, name: str, pairs: list[tuple[str, str]]) -> str:
        path = self.folder / f"{name}-{len(pairs)}.parquet"
        pq.write_table(pa.table(list(zip(*pairs, strict=True)), names=self.langs), path)
        return str(path)

    def part(self, part: str, size: int) -> str:
        return self.pairs(part, read_part(self.corpus, part, self.langs, size))

    def text(self, size: int, extension: str) -> str:
        table, path = (self.folder / f"rows-{size}.{end}" for end in ("parquet", extension))
        if not path.exists():
            pq.write_table(pa.table({self.langs[0]: self.rows(size)}), table)
            if path != table:
                convert(str(table), str(path), translated=False)
        return str(path)

    def glossary(self, size: int) -> str:
        """The shortest training pairs are nearly terms."""
        pairs = sorted(read_part(self.corpus, "train", self.langs), key=lambda pair: len(pair[0]))
        terms = {source.lower(): target for source, target in pairs[: 2 * size]}
        return self.pairs("terms", list(terms.items())[:size])

    def memory(self, size: int) -> str:
        """It has every other row."""
        targets = islice(cycle(target for _, target in self.test), size // 2)
        return self.pairs("memory", list(zip(self.rows(size)[::2], targets, strict=True)))


def features(inputs: Inputs, system: str, marian: str, variants: list[str]) -> Iterator[Feature]:
    def translating(name: str, size: int, extension: str = "txt", **options: Any) -> Feature:
        def keywords(size: int) -> Keywords:
            made = {key: value(size) for key, value in options.items() if callable(value)}
            return {"input": inputs.text(size, extension), "system": system, **options, **made}

        program = VERB_IN_PYTHON if name.startswith("Format") else ROWS_IN_PYTHON
        return Feature(name, size, "translate", keywords, f".{extension}", program)

    yield translating("SMT", 500, engine="smt")
    yield translating("NMT", 500, engine="nmt")
    for variant in variants:
        yield translating(Path(variant).name, 50, engine="nmt", system=variant)
    for preset, size in (("fast", 500), ("default", 500), ("best", 100)):
        yield translating(f"Preset {preset}", size, preset=preset)
    yield translating("Round-trip rule", 200, selector="round-trip")
    quick = {"engine": "smt", "preset": "fast"}
    for extension in FORMATS:
        yield translating(f"Format {extension}", 500, extension, **quick)
    yield translating("Glossary", 500, glossary=inputs.glossary, **quick)
    yield translating("Memory", 500, memory=inputs.memory, **quick)

    def testing(size: int) -> Keywords:
        return {"system": system, "test": inputs.part("test", size)}

    def training(size: int) -> Keywords:
        sizes = {"train": size, "dev": size // TRAIN_PER_DEV}
        corpus = {part: inputs.part(part, pairs) for part, pairs in sizes.items()}
        langs = dict(zip(("source_lang", "target_lang"), inputs.langs, strict=True))
        return {**corpus, **langs, "nmt_from": marian, "nmt_minutes": FINE_TUNING_MINUTES}

    yield Feature("Evaluate and report", 100, "evaluate", testing)
    yield Feature("Train", 500, "train", training)


def command_line(keywords: Keywords) -> list[str]:
    positional = ("input", "output") if "input" in keywords else ()
    options = {key: value for key, value in keywords.items() if key not in positional}
    flags = [f"--{key.replace('_', '-')}={value}" for key, value in options.items()]
    return [*(keywords[key] for key in positional), *flags]


def measure(feature: Feature, keywords: Keywords, interface: str, head: Head) -> Usage:
    quiet: Keywords = {"stdout": subprocess.DEVNULL}
    if interface == "job":
        job = head.submit(feature.verb, *command_line(keywords), **quiet)
        return watch(head.pid, job, memory=True)
    if interface == "command":
        arguments = ["-m", "hybridmt_ray", feature.verb, *command_line(keywords)]
    else:
        arguments = ["-c", feature.program, feature.verb, json.dumps(keywords)]
    process = subprocess.Popen([sys.executable, *arguments], **quiet)
    return watch(process.pid, process, memory=True)


def stage_seconds(systems: list[str], stage: str) -> str:
    trainings = (System.load(system).manifest.training for system in systems)
    return " / ".join(f"{training[stage]['seconds']:.1f}" for training in trainings)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("system", "marian", "corpus"):
        parser.add_argument(name, type=storage.absolute)
    parser.add_argument("--variants", nargs="+", type=storage.absolute, default=[])
    parser.add_argument("--only", nargs="+", default=[""], help="features with one of these words")
    arguments = parser.parse_args()
    langs = System.load(arguments.system).languages(Options())
    cells: dict[str, list[str]] = {}
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        inputs, head, numbers = Inputs(arguments.corpus, langs, Path(scratch)), Head(), count()
        listed = features(inputs, arguments.system, arguments.marian, arguments.variants)
        chosen = [each for each in listed if any(word in each.name for word in arguments.only)]
        for interface in ("command", "python", "job"):
            if interface == "job":
                stack.enter_context(head.running())
            for feature in chosen:
                usages, outputs = [], []
                for size in (feature.size, GROWTH * feature.size):
                    outputs.append(f"{scratch}/out-{next(numbers)}{feature.extension}")
                    keywords = {**feature.keywords(size), "output": outputs[-1]}
                    usages.append(measure(feature, keywords, interface, head))
                    print(feature.name, interface, size, usages[-1], file=sys.stderr)
                seconds = " / ".join(f"{usage.wall_seconds:.1f}" for usage in usages)
                memory = " / ".join(f"{usage.peak_megabytes / 1000:.1f}" for usage in usages)
                cells.setdefault(f"{feature.name} | {feature.size}", []).extend([seconds, memory])
                for stage in STAGES if feature.verb == "train" else ():
                    cell = [stage_seconds(outputs, stage), ""]
                    cells.setdefault(f"Its stage `{stage}` | {feature.size}", []).extend(cell)
    print(
        "| Feature | Size | Command, s | GB | Python, s | GB | Job, s | GB |\n" + "|---" * 8 + "|"
    )
    for name, row in cells.items():
        print("|", " | ".join([name, *row]), "|")


if __name__ == "__main__":
    main()
