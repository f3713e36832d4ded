"""The command line. Each verb imports its flow when it runs, so that ``--help`` is quick."""

import logging
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from typer import Argument, Option

from hybridmt_ray.errors import UserError
from hybridmt_ray.options import Device, EngineChoice, Preset, SelectorChoice

if TYPE_CHECKING:
    from hybridmt_ray.report.evaluation import Evaluation

app = typer.Typer(
    help="Train SMT and NMT on your corpus, translate with both, keep the better sentence.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # Its tracebacks can print local variables: users' text.
)

CORPUS_HELP = (
    "a prefix (data/train for train.vi and train.ja), or a file with a column per language"
)
SystemOption = Annotated[str, Option(metavar="SYSTEM", help="The folder that train made.")]
Reverse = Annotated[bool, Option("--reverse", help="Translate from the target language.")]
PresetOption = Annotated[Preset, Option(help="Speed against quality.")]
Glossary = Annotated[
    str | None, Option(metavar="FILE", help="Required terms: CSV, TSV, XLSX or TBX.")
]
Memory = Annotated[
    str | None, Option(metavar="CORPUS", help="Translations to reuse where a row matches exactly.")
]
DeviceOption = Annotated[Device, Option(help="Where NMT runs.")]
Encoding = Annotated[
    str | None, Option(metavar="NAME", help="Of files that are not UTF-8, such as cp932.")
]


@app.command()
def demo(
    output: Annotated[
        Path | None, Option(metavar="DIR", help="A new folder to keep the system and report in.")
    ] = None,
) -> None:
    """Train on a small synthetic corpus, then translate and score unseen sentences."""
    from hybridmt_ray.pipelines.demo import run_demo

    samples, evaluation = run_demo(output)
    for source, translation, engine in samples:
        print(f"\n{source}\n{translation}  [{engine}]")
    _print_tables(evaluation)
    print("The corpus is synthetic, generated from a grammar, so these scores mean nothing.")


@app.command()
def train(
    train: Annotated[str, Option(metavar="CORPUS", help=f"Training pairs: {CORPUS_HELP}.")],
    dev: Annotated[str, Option(metavar="CORPUS", help="About 1,000 other pairs, to tune on.")],
    output: Annotated[str, Option(metavar="SYSTEM", help="A new folder for the system.")],
    source_lang: Annotated[str | None, Option(metavar="CODE", help="Such as vi.")] = None,
    target_lang: Annotated[str | None, Option(metavar="CODE", help="Such as ja.")] = None,
    config: Annotated[
        str | None, Option(metavar="FILE", help="Settings in YAML, or a built-in config's name.")
    ] = None,
    engines: Annotated[str | None, Option(metavar="smt,nmt", help="The engines to train.")] = None,
    nmt_from: Annotated[
        str | None, Option(metavar="MODEL", help="Import this Hugging Face model or folder.")
    ] = None,
    nmt_back_from: Annotated[
        str | None, Option(metavar="MODEL", help="The model for the opposite direction.")
    ] = None,
    nmt_minutes: Annotated[
        float | None,
        Option(metavar="N", help="Total NMT training time. With --nmt-from, time to fine-tune."),
    ] = None,
    encoding: Encoding = None,
) -> None:
    """Train both directions of each engine, and the selector. Run it again to resume."""
    from hybridmt_ray.pipelines.train import train as run

    run(
        train,
        dev,
        output,
        config=config,
        source_lang=source_lang,
        target_lang=target_lang,
        engines=engines,
        nmt_from=nmt_from,
        nmt_back_from=nmt_back_from,
        nmt_minutes=nmt_minutes,
        encoding=encoding,
    )
    print(f"The system is in {output}")


@app.command()
def translate(
    input: Annotated[str, Argument(help="A file, a folder or a glob.")],
    output: Annotated[
        str, Argument(help="A file, in its extension's format, or a folder of Parquet parts.")
    ],
    system: SystemOption,
    column: Annotated[
        list[str] | None, Option(metavar="NAME", help="A column to translate. May be repeated.")
    ] = None,
    reference_column: Annotated[
        str | None, Option(metavar="NAME", help="Report BLEU against this column.")
    ] = None,
    engine: Annotated[EngineChoice, Option(help="Both engines, or one alone.")] = "hybrid",
    selector: Annotated[SelectorChoice, Option(help="How the hybrid chooses.")] = "learned",
    reverse: Reverse = False,
    preset: PresetOption = "default",
    glossary: Glossary = None,
    memory: Memory = None,
    candidates: Annotated[
        bool, Option("--candidates", help="Add a column with every candidate and its scores.")
    ] = False,
    device: DeviceOption = "auto",
    encoding: Encoding = None,
    on_change: Annotated[
        Literal["fail", "keep", "redo"],
        Option(help="What to do with finished rows when the system, settings or input changed."),
    ] = "fail",
) -> None:
    """Translate every row, in order. Run it again to resume."""
    from hybridmt_ray.pipelines.translate import translate as run

    summary = run(
        input,
        output,
        system,
        columns=column or (),
        reference_column=reference_column,
        on_change=on_change,
        engine=engine,
        selector=selector,
        reverse=reverse,
        preset=preset,
        glossary=glossary,
        memory=memory,
        candidates=candidates,
        device=device,
        encoding=encoding,
    )
    print(summary)
    raise typer.Exit(summary.exit_status)


@app.command()
def evaluate(
    system: SystemOption,
    test: Annotated[str, Option(metavar="CORPUS", help=f"Test pairs: {CORPUS_HELP}.")],
    output: Annotated[str, Option(metavar="DIR", help="For report.html and metrics.json.")],
    reverse: Reverse = False,
    preset: PresetOption = "default",
    glossary: Glossary = None,
    device: DeviceOption = "auto",
    encoding: Encoding = None,
) -> None:
    """Score each engine and the hybrid on a test set, and write a report."""
    from hybridmt_ray.pipelines.evaluate import evaluate as run

    evaluation = run(
        system,
        test,
        output,
        reverse=reverse,
        preset=preset,
        glossary=glossary,
        device=device,
        encoding=encoding,
    )
    _print_tables(evaluation)
    print(f"report.html and metrics.json are in {output}")


def _print_tables(evaluation: "Evaluation") -> None:
    from rich.console import Console

    from hybridmt_ray.report.terminal import tables

    for table in tables(evaluation):
        Console().print("", table)


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a verb and exit: 0 for success, 2 for a user's mistake."""
    logger = logging.getLogger("hybridmt_ray")
    logger.handlers = [logging.StreamHandler()]
    logger.setLevel(logging.INFO)
    logger.propagate = False
    try:
        app(arguments, prog_name="hybridmt")
    except UserError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(error.exit_status)
