"""Count the reference numerals that survive translation, with protection on and off.

    python benchmarks/safety_numerals.py SYSTEM PARQUET COLUMN [--reverse] [--sample N]

The counter uses nothing from the package. A reference numeral is up to four digits, perhaps with a
letter and primes, that stand in brackets or, in Japanese, straight after a noun. It survives if
the translation has it, whole, as often as the source does.
"""

import argparse
import random
import re
from collections import Counter

import pyarrow.parquet as pq

from hybridmt_ray import System
from hybridmt_ray.options import Options

HALF_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
NUMERAL = r"[0-9]{1,4}[A-Za-z]?'*"
WHOLE = re.compile(rf"(?<![0-9A-Za-z]){NUMERAL}(?![0-9A-Za-z])")
BRACKETED = re.compile(rf"[(\[] ?(?!0[.,])({NUMERAL}(?: ?[,;、] ?{NUMERAL})*) ?[)\]]")
# Not the year of an era, a part of a date, or the start of a decimal or of an amount like 3万.
AFTER_NOUN = re.compile(
    rf"(?<=[一-龥ァ-ヶー])(?<!昭和|平成|令和|大正|明治)({NUMERAL}(?:[,、]{NUMERAL})*)"
    r"(?![0-9A-Za-z万億千年月日]|[.,][0-9]|[~-][0-9.]+[万億千])"
)
GROUPED_AMOUNT = re.compile(r"[0-9]{1,3}(?:,[0-9]{3})*,000|[0-9]{1,2},[0-9]{3}")


def reference_numerals(text: str) -> Counter[str]:
    text = text.translate(HALF_WIDTH)
    lists = BRACKETED.findall(text) + AFTER_NOUN.findall(text)
    return Counter(
        numeral
        for listed in lists
        if not GROUPED_AMOUNT.fullmatch(listed)
        for numeral in re.findall(NUMERAL, listed)
    )


def lost_numerals(source: str, translation: str) -> Counter[str]:
    return reference_numerals(source) - Counter(WHOLE.findall(translation.translate(HALF_WIDTH)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("system")
    parser.add_argument("parquet")
    parser.add_argument("column")
    parser.add_argument("--reverse", action="store_true")
    parser.add_argument("--engines", default="smt,nmt,hybrid")
    parser.add_argument("--sample", type=int, help="this many of the rows that have numerals")
    arguments = parser.parse_args()
    system = System.load(arguments.system)
    texts = pq.read_table(arguments.parquet)[arguments.column].to_pylist()
    rows = {number: text for number, text in enumerate(texts) if reference_numerals(text)}
    if arguments.sample:
        rows = dict(random.Random(0).sample(list(rows.items()), arguments.sample))
    total = sum(reference_numerals(text).total() for text in rows.values())
    print(f"{total} numerals in {len(rows)} rows")
    for engine in arguments.engines.split(","):
        for protect in (True, False):
            options = Options(engine=engine, reverse=arguments.reverse, protect=protect)
            results = system.translate_rows(list(rows.values()), options)
            losses = {
                number: lost
                for (number, text), result in zip(rows.items(), results, strict=True)
                if (lost := lost_numerals(text, result.text))
            }
            kept = total - sum(lost.total() for lost in losses.values())
            flagged = sum(bool(result.flags) for result in results)
            print(
                f"{engine}, protection {'on' if protect else 'off'}: {kept} survive "
                f"({kept / total:.2%}), {flagged} rows flagged"
            )
            for number, lost in losses.items() if protect else ():
                print(f"  row {number} lost {dict(lost)}")


if __name__ == "__main__":
    main()
