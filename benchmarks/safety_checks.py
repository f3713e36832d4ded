"""Run the checks on human translations, and time the text layer.

    python benchmarks/safety_checks.py CORPUS SOURCE_LANG TARGET_LANG

A reference that rewords a number breaks a rule that engines are held to, so those flags are
counted apart from the ones that would condemn a good translation outright.
"""

import argparse
import random
import time
from collections import Counter
from collections.abc import Callable
from itertools import islice

from hybridmt_ray.corpus.parallel import read_pairs
from hybridmt_ray.text.glossary import Glossary
from hybridmt_ray.text.layout import Sentence
from hybridmt_ray.text.names import translated_names
from hybridmt_ray.text.normalize import normalize
from hybridmt_ray.text.prepare import Preparer
from hybridmt_ray.text.verify import Verifier
from hybridmt_ray.text.words import split_words

ROWS, CANDIDATES, TERMS = 5000, 10, 100_000
JUDGEMENTS = {"blank", "loop", "too_short", "too_long", "copied"}


def seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus")
    parser.add_argument("source_lang")
    parser.add_argument("target_lang")
    arguments = parser.parse_args()
    langs = arguments.source_lang, arguments.target_lang
    raw = list(islice(read_pairs(arguments.corpus, *langs), ROWS))
    pairs = [(normalize(source, langs[0]), normalize(target, langs[1])) for source, target in raw]
    alphabet = frozenset("".join(source for source, _ in pairs))
    names = frozenset(translated_names(pairs, langs[0]))
    preparer = Preparer(*langs, alphabet, translated_names=names)
    ratio = sum(len(target) for _, target in pairs) / sum(len(source) for source, _ in pairs)
    verifier = Verifier(*langs, ratio)
    layouts = [preparer.prepare(source) for source, _ in raw]
    segments = sum(len(layout.segments) for layout in layouts)

    # Rows of one segment, with each reference put in the terms of the segment's stand-ins.
    checked = []
    for layout, (_, reference) in zip(layouts, pairs, strict=True):
        if len(layout.segments) == len(layout.parts) == 1 and isinstance(layout.parts[0], Sentence):
            segment = layout.segments[0]
            for constraint, slot in zip(segment.constraints, layout.parts[0].slots, strict=True):
                reference = reference.replace("".join(slot.parts), constraint.target, 1)
            checked.append((segment, reference))
    flags: list[tuple[str, ...]] = []
    checking = seconds(
        lambda: flags.extend(verifier.flags(*pair) for pair in checked for _ in range(CANDIDATES))
    )
    flags = flags[::CANDIDATES]
    judged = sum(not JUDGEMENTS.isdisjoint(found) for found in flags)
    print(
        f"{len(flags)} references: {sum(map(bool, flags)) / len(flags):.1%} flagged, "
        f"{judged / len(flags):.2%} for length, loops or copying",
        dict(Counter(flag for found in flags for flag in found)),
    )
    preparing = seconds(lambda: [preparer.prepare(source) for source, _ in raw])
    print(f"prepare {preparing / segments * 1e6:.0f} µs a segment")
    print(f"flags {checking / len(flags) / CANDIDATES * 1e6:.1f} µs a candidate")

    words = sorted({word for source, _ in pairs for word in split_words(source, langs[0])})
    draw, joint = random.Random(0), "" if langs[0] == "ja" else " "
    entries = [(joint.join(draw.sample(words, draw.randint(2, 4))), "term") for _ in range(TERMS)]
    loading = seconds(lambda: Glossary(entries, *langs))
    guided = Preparer(*langs, alphabet, Glossary(entries, *langs), translated_names=names)
    matching = seconds(lambda: [guided.prepare(source) for source, _ in raw]) - preparing
    print(f"{TERMS} terms: {loading:.2f} s to index, {matching / segments * 1e6:.0f} µs a segment")


if __name__ == "__main__":
    main()
