"""Quality and cost of each way of choosing, and how well confidence ranks sentences.

    python -m benchmarks.selector SYSTEM TEST [--reverse] [--rows N] [--ways smt nmt default]

Times are processor time on one thread for the whole of `System.translate`, after loading.
"""

import argparse
import time
from dataclasses import replace
from itertools import islice
from typing import Any

from hybridmt_ray import Options, System
from hybridmt_ray.corpus.parallel import read_pairs
from hybridmt_ray.report.analysis import Analysis, spearman
from hybridmt_ray.scoring.sentence import sentence_bleu, sentence_chrf
from hybridmt_ray.steps.batch import Batch, Translation

WAYS: dict[str, dict[str, Any]] = {
    "smt": {"engine": "smt"},
    "nmt": {"engine": "nmt"},
    "round_trip": {"selector": "round-trip"},
    "fast": {"preset": "fast"},
    "default": {},
    "best": {"preset": "best"},
}
WARM_UP_ROWS = 60


def timed(system: System, options: Options, sources: list[str]) -> tuple[list[Translation], float]:
    """The results, and milliseconds per sentence."""
    steps = system.steps(options)
    for rows in (sources[:WARM_UP_ROWS], sources):
        batch, started = Batch(list(rows)), time.process_time()
        for step in steps:
            step(batch)
    return batch.results, 1000 * (time.process_time() - started) / len(sources)


def compare_confidence(
    system: System,
    options: Options,
    sources: list[str],
    references: list[str],
    results: list[Translation],
) -> None:
    """Each estimate of the delivered text's quality, against its true chrF."""
    texts = [result.text or "" for result in results]
    toolkit = system.toolkit(options)
    scores = toolkit.engine("nmt").score(list(zip(sources, texts, strict=True)))
    estimates = {
        "confidence": [result.confidence or 0 for result in results],
        "NMT's score per token": list(scores["log_probability"] / scores["tokens"]),
    }
    for engine in toolkit.opposite.engines:
        back = system.translate(texts, engine=engine, reverse=not options.reverse)
        estimates[f"{engine} round-trip BLEU"] = list(
            sentence_bleu([text or "" for text in back], sources, toolkit.direction.source)
        )
    chrf = sentence_chrf(texts, references)
    for name, estimate in estimates.items():
        print(f"Spearman with chrF, {name}: {spearman(estimate, list(chrf)):.3f}")
    mean = sum(estimates["confidence"]) / len(texts)
    print(f"Mean confidence {mean:.3f}, mean chrF {chrf.mean():.3f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("system")
    parser.add_argument("test")
    parser.add_argument("--reverse", action="store_true")
    parser.add_argument("--rows", type=int)
    parser.add_argument("--ways", nargs="+", choices=WAYS, default=list(WAYS))
    arguments = parser.parse_args()
    system, options = System.load(arguments.system), Options(reverse=arguments.reverse)
    languages = system.languages(options)
    pairs = islice(read_pairs(arguments.test, *languages, None), arguments.rows)
    sources, references = map(list, zip(*pairs, strict=True))

    runs = {way: timed(system, replace(options, **WAYS[way]), sources) for way in arguments.ways}
    texts = {way: [result.text or "" for result in results] for way, (results, _) in runs.items()}
    analysis = Analysis(texts, references, languages[1])
    outputs = analysis.outputs()
    better = outputs[analysis.better_engine].bleu.value
    print(f"{len(sources)} sentences, {' to '.join(languages)}")
    print(f"{'':12}{'BLEU':>7}{'gain':>7}{'p':>7}{'chrF':>7}{'ms':>8}")
    for way, output in outputs.items():
        bleu, cost = output.bleu, f"{runs[way][1]:8.2f}" if way in runs else ""
        p_value = "" if bleu.p_value is None else f"{bleu.p_value:.3f}"
        gain, chrf = bleu.value - better, output.chrf.value
        print(f"{way:12}{bleu.value:7.2f}{gain:+7.2f}{p_value:>7}{chrf:7.2f}{cost}")
    if "default" in runs:
        compare_confidence(system, options, sources, references, runs["default"][0])


if __name__ == "__main__":
    main()
