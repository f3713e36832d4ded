"""Measure what protection costs in BLEU, and what a glossary of 200 terms gains.

    python benchmarks/safety_bleu.py SYSTEM CORPUS [--reverse] [--glossary TRAIN]

The glossary is drawn from the references of CORPUS. TRAIN only helps to pair up the phrases.
"""

import argparse
import csv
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
from hybridmt_ray.text.words import split_words

TERMS = 200
Pairs = list[tuple[str, str]]


def phrases(text: str, lang: str) -> set[str]:
    """Runs of kanji and katakana in Japanese, and of two to seven words elsewhere."""
    text = normalize(text, lang)
    if lang == "ja":
        return set(re.findall("[一-龥ァ-ヶー]{2,}", text))
    words = split_words(text.lower(), lang)
    runs = (words[at : at + size] for size in range(2, 8) for at in range(len(words) - size + 1))
    return {" ".join(run) for run in runs if all(map(str.isalpha, run))}


def draw_terms(pairs: Pairs, evidence: Pairs, langs: tuple[str, str]) -> Pairs:
    """Draw phrases that each reference in ``pairs`` translates the same way.

    Two phrases translate each other if each is the other's best partner by the Dice coefficient
    over both corpora. No system output plays a part.
    """
    rows: list[dict[str, set[int]]] = [defaultdict(set), defaultdict(set)]
    for number, pair in enumerate([*pairs, *evidence]):
        for side, lang in enumerate(langs):
            for phrase in phrases(pair[side], lang):
                if number < len(pairs) or phrase in rows[side]:
                    rows[side][phrase].add(number)

    def dice(source: str, target: str) -> tuple[float, int]:
        left, right = rows[0][source], rows[1][target]
        return 2 * len(left & right) / (len(left) + len(right)), len(source + target)

    terms = set()
    for pair in pairs:
        sources, targets = (
            sorted(phrase for phrase in phrases(text, lang) if len(found[phrase]) >= 3)
            for text, lang, found in zip(pair, langs, rows, strict=True)
        )
        for source in sources if targets else ():
            target = max(targets, key=lambda target: dice(source, target))
            if (
                dice(source, target)[0] >= 0.5
                and source == max(sources, key=lambda source: dice(source, target))
                and min(rows[0][source] - rows[1][target], default=len(pairs)) >= len(pairs)
            ):
                terms.add((source, target))
    return sorted(sorted(terms), key=lambda term: -dice(*term)[0])[:TERMS]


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
