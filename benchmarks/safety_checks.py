"""Run the checks on human translations.

    python benchmarks/safety_checks.py CORPUS SOURCE_LANG TARGET_LANG

A reference that rewords a number breaks a rule that engines are held to, so those flags are
counted apart from the ones that would condemn a good translation outright.
"""

import argparse
from collections import Counter
from itertools import islice

from hybridmt_ray.corpus.parallel import read_pairs
from hybridmt_ray.text.layout import Sentence
from hybridmt_ray.text.names import translated_names
from hybridmt_ray.text.normalize import normalize
from hybridmt_ray.text.prepare import Preparer
from hybridmt_ray.text.verify import Verifier

ROWS = 5000
JUDGEMENTS = {"blank", "loop", "too_short", "too_long", "copied"}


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

    # Rows of one segment, with each reference put in the terms of the segment's stand-ins.
    checked = []
    for layout, (_, reference) in zip(layouts, pairs, strict=True):
        if len(layout.segments) == len(layout.parts) == 1 and isinstance(layout.parts[0], Sentence):
            segment = layout.segments[0]
            for constraint, slot in zip(segment.constraints, layout.parts[0].slots, strict=True):
                reference = reference.replace("".join(slot.parts), constraint.target, 1)
            checked.append((segment, reference))
    flags = [verifier.flags(*pair) for pair in checked]
    judged = sum(not JUDGEMENTS.isdisjoint(found) for found in flags)
    print(
        f"{len(flags)} references: {sum(map(bool, flags)) / len(flags):.1%} flagged, "
        f"{judged / len(flags):.2%} for length, loops or copying",
        dict(Counter(flag for found in flags for flag in found)),
    )


if __name__ == "__main__":
    main()
