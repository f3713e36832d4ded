"""The evaluation as one HTML file that needs no server and loads nothing."""

import base64
import hashlib
import math
import os
from collections import Counter
from importlib.resources import files
from pathlib import Path
from typing import Any

from jinja2 import Environment, StrictUndefined

from hybridmt_ray.report.evaluation import LABELS, Evaluation
from hybridmt_ray.report.plots import COLOURS, plots


def write_report(evaluation: Evaluation, path: str | os.PathLike[str]) -> None:
    """Write the page. Sentences go in as JSON, and its script shows them only as text nodes."""
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    script = _asset("sentences.js")
    outputs = {name: evaluation.outputs[name] for name in LABELS if name in evaluation.outputs}
    page = environment.from_string(_asset("page.html.jinja")).render(
        evaluation=evaluation,
        outputs=outputs,
        labels=LABELS,
        colours=COLOURS,
        plots=plots(evaluation),
        engines=Counter(sentence.engine for sentence in evaluation.sentences).most_common(),
        data={
            "sourceLang": evaluation.source_lang,
            "targetLang": evaluation.target_lang,
            "labels": LABELS,
            "rows": [_row(evaluation, row) for row in range(len(evaluation.sentences))],
        },
        style=_asset("page.css"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    Path(path).write_bytes(page.encode())


def _asset(name: str) -> str:
    return (files(__package__) / name).read_text(encoding="utf-8")


def _row(evaluation: Evaluation, row: int) -> dict[str, Any]:
    sentence, outputs = evaluation.sentences[row], evaluation.outputs
    chrf = {name: 100 * output.sentence_chrf[row] for name, output in outputs.items()}
    return {
        "number": row + 1,
        "source": sentence.source,
        "reference": sentence.reference,
        "texts": {
            name: outputs[name].texts[row] for name in ("hybrid", "smt", "nmt") if name in outputs
        },
        "length": len(sentence.source),
        "chrf": _rounded(chrf["hybrid"], 1),
        "gain": _rounded(chrf["hybrid"] - chrf[evaluation.better_engine], 1),
        "confidence": _rounded(sentence.confidence, 4),
        "engine": sentence.engine,
        "flags": sentence.flags,
        "reason": sentence.reason,
        "contenders": [
            {
                "text": contender.text,
                "engine": contender.engine,
                "chosen": contender.chosen,
                "flags": contender.flags,
                "scores": {name: _rounded(score, 2) for name, score in contender.scores.items()},
            }
            for contender in sentence.contenders
        ],
    }


def _rounded(value: float, digits: int) -> float | None:
    """JSON has no infinity, which a log probability may be."""
    return round(float(value), digits) if math.isfinite(value) else None
