"""Whole commands beside their peers: BLEU on test, and time on many distinct sentences.

    python -m benchmarks.headline SYSTEM MARIAN data/test --moses COMMAND --moses-back COMMAND

SYSTEM is Vietnamese to Japanese, trained with ``--nmt-from MARIAN`` on the corpus that Moses was
trained on. Times are on the clock, on every core, from starting the command to its last line.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter, StrMethodFormatter

from benchmarks.glue import CORES
from benchmarks.nmt_cpu import apart, convert
from benchmarks.nmt_inputs import distinct_rows, read_lines
from hybridmt_ray.nmt import stored
from hybridmt_ray.scoring.corpus import corpus_bleu

GLUE = "Moses2 + CTranslate2"
WAYS = {
    "default": [],
    "round-trip": ["--selector", "round-trip"],
    "fast": ["--preset", "fast"],
    "best": ["--preset", "best"],
    "SMT": ["--engine", "smt"],
    "NMT": ["--engine", "nmt"],
}
UNCHECKED = """
import sys, hybridmt_ray
hybridmt_ray.translate(*sys.argv[1:3], system=sys.argv[3], engine="nmt", protect=False)
"""
ON_A_TENTH = ("best", "Moses2")
"""These only add a point to the plot."""


class Result(NamedTuple):
    bleu: float
    rows: int
    seconds: float
    is_peer: bool

    @property
    def rate(self) -> float:
        return self.rows / self.seconds


def run(command: list[str], rows: list[str], is_peer: bool) -> tuple[float, list[str]]:
    """A peer is a filter. Our commands take an input and an output after their third word."""
    with tempfile.TemporaryDirectory() as scratch:
        input, output, log = (Path(scratch, f"{name}.txt") for name in ("in", "out", "log"))
        input.write_text("\n".join([*rows, ""]), "utf-8")
        if not is_peer:
            at = 4 if command[1] == "-m" else 3
            command = [*command[:at], str(input), str(output), *command[at:]]
        with input.open("rb") as lines, (output if is_peer else log).open("wb") as written:
            started = time.monotonic()
            subprocess.run(command, stdin=lines, stdout=written, check=True)
            seconds = time.monotonic() - started
        translations = output.read_text("utf-8").split("\n")[:-1]
    assert len(translations) == len(rows)
    return seconds, translations


def plot(results: dict[str, Result], path: Path) -> None:
    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.add_subplot(xscale="log", ylabel="BLEU on test")
    axes.set_xlabel(f"Sentences a second on {CORES} cores, start-up included")
    for is_peer, label, style in ((False, "hybridmt", "o"), (True, "Peers", "s")):
        own = [result for result in results.values() if result.is_peer == is_peer]
        axes.plot([each.rate for each in own], [each.bleu for each in own], style, label=label)
    for name, result in results.items():
        place = {"xytext": (0, -13 if name in ("SMT", "NMT, unchecked") else 6), "ha": "center"}
        axes.annotate(name, (result.rate, result.bleu), textcoords="offset points", **place)
    axes.set_xticks([50, 100, 200, 500, 1000, 2000])
    axes.xaxis.set(major_formatter=StrMethodFormatter("{x:,.0f}"), minor_formatter=NullFormatter())
    axes.margins(0.1)
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(path, dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("system", "marian", "test"):
        parser.add_argument(name)
    parser.add_argument("--moses", required=True, help="such as 'moses2 -f vi-ja.ini'")
    parser.add_argument("--moses-back", required=True)
    parser.add_argument("--rows", type=int, default=50_000)
    parser.add_argument("--peer-tokens", default="256", help="CTranslate2's best batch size")
    parser.add_argument("--plot", type=Path)
    arguments = parser.parse_args()
    system, python = arguments.system, sys.executable
    tags = [way.tag or "" for way in stored.read_directions(Path(system, "nmt"))]
    sources, references = (read_lines(arguments.test, lang) for lang in ("vi", "ja"))
    rows = distinct_rows(sources, arguments.rows)
    print(f"{len(rows):,} rows of {sum(map(len, rows)) / len(rows):.0f} characters on average")

    with tempfile.TemporaryDirectory() as scratch:
        model = [arguments.marian, f"{scratch}/converted"]
        apart(convert, *model)
        glue = [python, "-m", "benchmarks.glue", arguments.moses, arguments.moses_back]
        glue += [*model, *tags, "--batch-tokens", arguments.peer_tokens]
        script = [python, "-m", "benchmarks.nmt_peer", *model, tags[0], arguments.peer_tokens]
        peers = {GLUE: glue, "Moses2": [*glue, "--smt"], "CTranslate2": [*script, str(CORES)]}
        translate = [python, "-m", "hybridmt_ray", "translate", "--system", system]
        ours = {name: [*translate, *options] for name, options in WAYS.items()}
        ours["NMT, unchecked"] = [python, "-c", UNCHECKED, system]
        results = {}
        for name, command in (peers | ours).items():
            is_peer = name in peers
            bleu = corpus_bleu(run(command, sources, is_peer)[1], references, "ja")
            timed = rows[: len(rows) // 10] if name in ON_A_TENTH else rows
            results[name] = new = Result(bleu, len(timed), run(command, timed, is_peer)[0], is_peer)
            print(
                f"| {name} | {bleu:.2f} | {new.rows:,} | {new.seconds:.1f} | {new.rate:,.0f} "
                f"| {new.rate / results[GLUE].rate:.2f} |",
                flush=True,
            )
    if arguments.plot:
        plot(results, arguments.plot)


if __name__ == "__main__":
    main()
