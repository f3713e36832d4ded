"""Pairs made from one language's text, whose other side is SMT's (Sennrich et al., 2016)."""

import heapq
import random
from collections.abc import Iterable
from pathlib import Path

from hybridmt_ray.corpus.cleaning import Pairs, clean
from hybridmt_ray.smt.engine import SmtEngine
from hybridmt_ray.text.segment import Segment


def back_translated(
    folder: Path, train: Pairs, langs: tuple[str, str], lang: str, texts: Iterable[str], most: int
) -> Pairs:
    """Up to ``most`` pairs in the order of ``langs``, to teach translating into ``lang``.

    A text is left out if the corpus has it, or lacks one of its characters, or has none as long.
    """
    side = langs.index(lang)
    known = {pair[side] for pair in train}
    alphabet, longest = set().union(*known), max(map(len, known))
    usable = (
        text
        for text in map(str.strip, texts)
        if 0 < len(text) <= longest and text not in known and alphabet.issuperset(text)
    )
    draw = random.Random(0)
    chosen = list(dict.fromkeys(heapq.nsmallest(most, usable, key=lambda _: draw.random())))
    engine = SmtEngine.load(folder, lang, langs[1 - side], "fast")
    made = [found[0].text for found in engine.translate(list(map(Segment, chosen)))]
    return clean(zip(made, chosen, strict=True) if side else zip(chosen, made, strict=True))[0]
