"""The report's plots, each an SVG picture that can be embedded in the page."""

import base64
import io
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from hybridmt_ray.report.evaluation import LABELS, Evaluation

# From the Okabe-Ito palette, which stays distinct with colour blindness.
COLOURS = {
    "smt": "#e69f00",
    "nmt": "#56b4e9",
    "round_trip": "#cc79a7",
    "hybrid": "#00795a",
    "oracle": "#7b8494",
}
_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "hybridmt",
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#b6bcc7",
    "axes.grid": True,
    "axes.grid.axis": "y",
    "axes.axisbelow": True,
    "grid.color": "#eceef2",
    "legend.frameon": False,
}


class Plot(NamedTuple):
    title: str
    caption: str
    data_uri: str


def plots(evaluation: Evaluation) -> Iterator[Plot]:
    """Those that the evaluation has data for."""
    yield Plot(
        "Sentence BLEU",
        "How many sentences each output has in each tenth of the scale.",
        _render(_histogram, evaluation),
    )
    if evaluation.bonus_sweep:
        yield Plot(
            "The round-trip rule's bonus",
            "A larger bonus favours NMT. The curve is measured on test; the dot was chosen on dev.",
            _render(_bonus_curve, evaluation),
        )
    yield Plot(
        "Quality by sentence length",
        "Corpus BLEU in bands of about equally many sentences.",
        _render(_by_length, evaluation),
    )
    yield Plot(
        "Quality against share reviewed",
        "The hybrid's BLEU if a reviewer turned that share of rows into the reference.",
        _render(_review_curve, evaluation),
    )


def _render(draw: Callable[[Axes, Evaluation], None], evaluation: Evaluation) -> str:
    picture = io.BytesIO()
    with matplotlib.rc_context(_STYLE):
        figure = Figure(figsize=(5.6, 2.9))
        figure.subplots_adjust(left=0.11, right=0.98, bottom=0.19, top=0.89)
        axes = figure.add_subplot()
        axes.set_ylabel("BLEU")
        draw(axes, evaluation)
        axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=5, columnspacing=1.2)
        figure.savefig(picture, format="svg", metadata={"Date": None, "Creator": None})
    return "data:image/svg+xml;base64," + base64.b64encode(picture.getvalue()).decode()


def _present(evaluation: Evaluation, *names: str) -> list[str]:
    return [name for name in names if name in evaluation.outputs]


def _histogram(axes: Axes, evaluation: Evaluation) -> None:
    names = _present(evaluation, "smt", "nmt", "hybrid")
    axes.hist(
        [np.clip(evaluation.outputs[name].sentence_bleu, 0, 1) * 100 for name in names],
        bins=range(0, 101, 10),
        color=[COLOURS[name] for name in names],
        label=[LABELS[name] for name in names],
    )
    axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    axes.set(xlabel="Sentence BLEU", ylabel="Sentences", xticks=range(0, 101, 10))


def _bonus_curve(axes: Axes, evaluation: Evaluation) -> None:
    bleu_at = dict(sorted(evaluation.bonus_sweep))
    colour = COLOURS["round_trip"]
    axes.plot(list(bleu_at), list(bleu_at.values()), color=colour, label=LABELS["round_trip"])
    if evaluation.bonus in bleu_at:
        axes.plot(evaluation.bonus, bleu_at[evaluation.bonus], "o", color=colour)
    for name in _present(evaluation, "smt", "nmt", "hybrid"):
        level = evaluation.outputs[name].bleu.value
        axes.axhline(level, color=COLOURS[name], linestyle="--", linewidth=1.2, label=LABELS[name])
    axes.set_xlabel("Bonus")


def _by_length(axes: Axes, evaluation: Evaluation) -> None:
    bands = evaluation.by_length
    for name in _present(evaluation, "smt", "nmt", "hybrid", "oracle"):
        axes.plot(
            [f"{band.shortest}–{band.longest}" for band in bands],
            [band.bleu[name] for band in bands],
            ":" if name == "oracle" else "o-",
            markersize=4,
            color=COLOURS[name],
            label=LABELS[name],
        )
    axes.set_xlabel("Characters in the source")


def _review_curve(axes: Axes, evaluation: Evaluation) -> None:
    shares, guided, random = zip(*evaluation.review_curve, strict=True)
    axes.plot(shares, guided, color=COLOURS["hybrid"], label="Least confident first")
    axes.plot(shares, random, "--", color=COLOURS["oracle"], label="At random")
    axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.set_xlabel("Rows reviewed")
