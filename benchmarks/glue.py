"""The round-trip hybrid without hybridmt: Moses2 and CTranslate2, joined with sacreBLEU.

    python -m benchmarks.glue MOSES MOSES_BACK MARIAN CONVERTED TAG TAG_BACK <input >output

MOSES and MOSES_BACK are the commands of a Vietnamese-to-Japanese system and its opposite, trained
on the tokens of `tokenized`. Each stage uses every core. With `--smt`, Moses translates alone.
"""

import argparse
import os
import re
import shlex
import subprocess
import sys
import unicodedata
from concurrent.futures import ProcessPoolExecutor
from functools import cache

import MeCab
import unidic_lite
from sacrebleu import BLEU

CORES = len(os.sched_getaffinity(0))
ESCAPES = {"|": "&#124;", "[": "&#91;", "]": "&#93;", "<": "&lt;", ">": "&gt;"}
ESCAPING = str.maketrans(ESCAPES)
SENTENCE_BLEU = BLEU(effective_order=True, lowercase=True)


@cache
def tagger():
    return MeCab.Tagger(f'-r "{unidic_lite.DICDIR}/mecabrc" -d "{unidic_lite.DICDIR}" -Owakati')


def tokenized(text, lang):
    text = unicodedata.normalize("NFKC", text)
    if lang == "ja":
        return " ".join(tagger().parse(text).split()).translate(ESCAPING)
    return " ".join(re.findall(r"[^\W_]+(?:[.,]\d+)*|\S", text)).translate(ESCAPING)


def written(tokens, lang):
    for character, escape in ESCAPES.items():
        tokens = tokens.replace(escape, character)
    if lang == "ja":
        return re.sub(r"(?<![A-Za-z0-9]) | (?![A-Za-z0-9])", "", tokens.strip())
    return re.sub(r"(?<=[(\[]) | (?=[.,;:!?%)\]])", "", tokens.strip())


def moses(command, lines):
    arguments, text = [*shlex.split(command), "-threads", str(CORES)], "\n".join([*lines, ""])
    done = subprocess.run(arguments, input=text, text=True, capture_output=True, check=True)
    return done.stdout.split("\n")[:-1]


def margin(source, smt_back, nmt_back):
    smt, nmt = (SENTENCE_BLEU.sentence_score(back, [source]).score for back in (smt_back, nmt_back))
    return (smt - nmt) / 100


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("moses", "moses_back", "marian", "converted", "tag", "tag_back"):
        parser.add_argument(name)
    parser.add_argument("--batch-tokens", type=int, default=256)
    parser.add_argument("--bonus", type=float, default=0.2)
    parser.add_argument("--smt", action="store_true")
    arguments = parser.parse_args()
    sources = sys.stdin.read().split("\n")[:-1]
    tokens = moses(arguments.moses, [tokenized(source, "vi") for source in sources])
    chosen = smt = [written(line, "ja") for line in tokens]
    if not arguments.smt:
        from benchmarks.nmt_peer import Peer

        smt_back = [written(line, "vi") for line in moses(arguments.moses_back, tokens)]
        peer = Peer(arguments.marian, arguments.converted, arguments.tag, CORES)
        nmt = peer.translate(sources, arguments.batch_tokens)
        peer.tag = [arguments.tag_back]
        nmt_back = peer.translate(nmt, arguments.batch_tokens)
        with ProcessPoolExecutor(CORES) as pool:
            margins = pool.map(margin, sources, smt_back, nmt_back, chunksize=500)
        chosen = [
            ours if lead > arguments.bonus else theirs
            for ours, theirs, lead in zip(smt, nmt, margins, strict=True)
        ]
    print(*chosen, sep="\n")


if __name__ == "__main__":
    main()
