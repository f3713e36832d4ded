"""Measure what protection costs in BLEU, and what a glossary of 200 terms gains.

    python benchmarks/safety_bleu.py SYSTEM CORPUS [--reverse] [--glossary TRAIN]

The glossary is drawn from the references of CORPUS. TRAIN supplies the pairs to look for.
"""

import argparse
import csv
import random
import re
import tempfile
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path

from hybridmt_ray import System
from hybridmt_ray.corpus.parallel import read_pairs
from hybridmt_ray.options import Options
from hybridmt_ray.scoring.corpus import corpus_bleu
from hybridmt_ray.text.glossary import Glossary
from hybridmt_ray.text.normalize import normalize

TERMS = 200
# Two to four Vietnamese syllables, or Japanese without particles and endings.
_TERM = re.compile(r"[一-龥ァ-ヶー]{2,12}|[A-Za-zÀ-ỹ]+(?: [A-Za-zÀ-ỹ]+){1,3}")
Pairs = list[tuple[str, str]]


def draw_terms(pairs: Pairs, labels: Pairs, langs: tuple[str, str]) -> Pairs:
    """Draw terms that the references of ``pairs`` use wherever their sources have them.

    The candidates are the short rows of ``labels``, which people aligned: the names of fields and
    menus, in a corpus of software. No system's output plays a part.
    """
    sources, references = ([normalize(pair[n], langs[n]) for pair in pairs] for n in (0, 1))
    references = [reference.lower() for reference in references]
    candidates = defaultdict(set)
    for label in labels:
        source, target = map(normalize, label, langs)
        if _TERM.fullmatch(source) and _TERM.fullmatch(target) and source != target:
            is_name = target[1:] != target[1:].lower()
            candidates[source.lower()].add(target if is_name else target.lower())
    finder = Glossary([(source, source) for source in candidates], langs[0], langs[0])
    terms = []
    for term in sorted({span.output for source in sources for span in finder.find(source)}):
        rows = [row for text, row in zip(sources, references, strict=True) if term in text.lower()]
        used = [t for t in sorted(candidates[term]) if all(t.lower() in row for row in rows)]
        if rows and used:
            terms.append((term, max(used, key=lambda target: (len(target), target.islower()))))
    return random.Random(0).sample(terms, min(TERMS, len(terms)))


def share_present(required: list[Counter[str]], translations: list[str]) -> str:
    present = sum(
        min(count, text.lower().count(term))
        for terms, text in zip(required, translations, strict=True)
        for term, count in terms.items()
    )
    total = sum(terms.total() for terms in required)
    return f"{present} of {total} terms ({present / total:.1%})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("system")
    parser.add_argument("corpus")
    parser.add_argument("--reverse", action="store_true")
    parser.add_argument("--engines", default="smt,nmt,hybrid")
    parser.add_argument("--glossary", metavar="TRAIN")
    arguments = parser.parse_args()
    system = System.load(arguments.system)
    langs = system.languages(Options(reverse=arguments.reverse))
    pairs = list(read_pairs(arguments.corpus, *langs))
    sources, references = map(list, zip(*pairs, strict=True))

    def run(options: Options) -> tuple[list[str], str]:
        results = system.translate_rows(sources, options)
        texts = [result.text for result in results]
        flagged = sum(bool(result.flags) for result in results)
        return texts, f"BLEU {corpus_bleu(texts, references, langs[1]):.2f}, {flagged} flagged"

    print(f"{langs[0]} to {langs[1]}, {len(pairs)} rows")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "terms.csv")
        if arguments.glossary:
            terms = draw_terms(pairs, list(read_pairs(arguments.glossary, *langs)), langs)
            with path.open("w", encoding="utf-8", newline="") as file:
                csv.writer(file).writerows([langs, *terms])
            glossary = Glossary(terms, *langs)
            required = [
                Counter(span.output.lower() for span in glossary.find(normalize(text, langs[0])))
                for text in sources
            ]
        for engine in arguments.engines.split(","):
            options = Options(engine=engine, reverse=arguments.reverse)
            print(f"{engine}, protection off: {run(replace(options, protect=False))[1]}")
            texts, score = run(options)
            print(f"{engine}, protection on: {score}")
            if arguments.glossary:
                guided, score = run(replace(options, glossary=str(path)))
                print(
                    f"{engine}, {len(terms)} entries: {score}, {share_present(required, guided)}, "
                    f"against {share_present(required, texts)} without"
                )


if __name__ == "__main__":
    main()
