"""Evaluating a system: translate a test set every way it can, score each, and write the report."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from hybridmt_ray import storage
from hybridmt_ray.corpus.parallel import read_pairs
from hybridmt_ray.errors import UserError
from hybridmt_ray.options import Options
from hybridmt_ray.pipelines.startup import require_lasting
from hybridmt_ray.pipelines.stopped import storage_errors
from hybridmt_ray.report.analysis import Analysis, spearman
from hybridmt_ray.report.evaluation import Contender, Evaluation, Sentence
from hybridmt_ray.scoring.corpus import corpus_bleu, signatures
from hybridmt_ray.steps.batch import Translation
from hybridmt_ray.steps.fitting import sweep_bonus
from hybridmt_ray.steps.recipes import can_round_trip
from hybridmt_ray.system import System, available_cores

logger = logging.getLogger(__name__)

MOST_SENTENCES = 50_000
"""A report of more would not open in a browser."""
RIVALS = 3


@storage_errors()
def evaluate(
    system: storage.Location, test: storage.Location, output: storage.Location, **options: Any
) -> Evaluation:
    """Score a system on a test corpus, and write ``metrics.json`` and ``report.html``.

    The keywords are the fields of `Options`.
    """
    from hybridmt_ray.report.page import write_report

    loaded, chosen = System.load(system), Options(**options)
    loaded.steps(chosen)  # Refuses options that the system cannot follow.
    require_lasting(output)
    if storage.describe(output).is_file:
        raise UserError(f"{output} is a file. Give --output a folder for the report.")
    sources, references = _read_test(str(test), loaded.languages(chosen), chosen.encoding)
    evaluation = _evaluate(loaded, sources, references, chosen)
    storage.write_json(storage.join(output, "metrics.json"), evaluation.metrics())
    with storage.atomic_path(storage.join(output, "report.html")) as draft:
        write_report(evaluation, draft)
    return evaluation


def _read_test(
    test: str, languages: tuple[str, str], encoding: str | None
) -> tuple[list[str], list[str]]:
    sources, references = [], []
    for source, reference in read_pairs(test, *languages, encoding):
        if source.strip() and reference.strip():
            sources.append(source)
            references.append(reference)
        if len(sources) > MOST_SENTENCES:
            raise UserError(
                f"{test} has over {MOST_SENTENCES:,} pairs. Evaluate a sample, or get the BLEU of "
                "the whole from `translate --reference-column`."
            )
    if not sources:
        raise UserError(f"{test} has no pair of sentences. Check both languages' text.")
    return sources, references


def _evaluate(
    system: System, sources: list[str], references: list[str], options: Options
) -> Evaluation:
    source_lang, target_lang = system.languages(options)
    engines = system.direction(options).engines

    def translated(rows: Sequence[str], **changes: Any) -> list[str]:
        return [row.text or "" for row in system.translate_rows(rows, replace(options, **changes))]

    logger.info("Translating %d sentences with each engine and selector", len(sources))
    texts = {name: translated(sources, engine=name) for name in engines}
    back = {"reverse": not options.reverse, "glossary": None, "memory": None}
    round_trips = {
        name: corpus_bleu(translated(texts[name], engine=name, **back), sources, source_lang)
        for name in engines
        if name in system.toolkit(options).opposite.engines
    }
    bonus = None
    sweep: dict[float, list[str]] = {}
    rule = replace(options, engine="hybrid", selector="round-trip")
    if can_round_trip(toolkit := system.toolkit(rule, available_cores())):
        bonus, sweep = sweep_bonus(toolkit, sources)
        texts["round_trip"] = sweep[bonus]
    results = system.translate_rows(sources, replace(options, candidates=True))
    texts["hybrid"] = [result.text or "" for result in results]

    analysis = Analysis(texts, references, target_lang)
    outputs = analysis.outputs()
    sentences = [_sentence(*row) for row in zip(sources, references, results, strict=True)]
    confidence = [sentence.confidence for sentence in sentences]
    return Evaluation(
        source_lang=source_lang,
        target_lang=target_lang,
        signatures=signatures(target_lang),
        outputs=outputs,
        better_engine=analysis.better_engine,
        sentences=sentences,
        round_trip_bleu=round_trips,
        bonus=bonus,
        bonus_sweep=[(b, corpus_bleu(rows, references, target_lang)) for b, rows in sweep.items()],
        by_length=analysis.by_length(sources),
        review_curve=analysis.review_curve(confidence),
        confidence_spearman=spearman(confidence, outputs["hybrid"].sentence_chrf),
    )


def _sentence(source: str, reference: str, result: Translation) -> Sentence:
    ranked = sorted(result.candidates, key=lambda c: (not c.chosen, -c.scores.get("selector", 0)))
    distinct = {
        c.text: Contender(c.text, c.engine, c.chosen, c.flags, c.scores) for c in ranked[::-1]
    }
    contenders = [distinct[text] for text in dict.fromkeys(c.text for c in ranked)]
    reasons = dict.fromkeys(c.reason for c in result.candidates if c.chosen)
    return Sentence(
        source=source,
        reference=reference,
        engine=result.engine or "",
        confidence=result.confidence or 0.0,
        flags=result.flags,
        reason=" ".join(reasons) or "No engine was needed.",
        contenders=contenders[: 1 + RIVALS],
    )
