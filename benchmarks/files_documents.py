"""Fill in every TMX and XLIFF file of a folder, in its own languages, and read each back.

    python benchmarks/files_documents.py FOLDER OUTPUT

Rows are split, protected and joined as usual, around an engine that reverses their words. The
filled documents stay in OUTPUT, for other programs to open.
"""

import argparse
import tempfile
from collections import Counter
from pathlib import Path

import pyarrow.parquet as pq
from lxml import etree

from hybridmt_ray.corpus import output, shards
from hybridmt_ray.corpus.bilingual import MISPLACED_CODES
from hybridmt_ray.corpus.markup import XML_LANG
from hybridmt_ray.corpus.parallel import read_pairs
from hybridmt_ray.errors import UserError
from hybridmt_ray.steps.batch import Translation
from hybridmt_ray.text.prepare import Preparer


def languages(path: Path) -> tuple[str, str]:
    """The declared ones. A TMX file gains Vietnamese, so that every unit has to be filled."""
    root = etree.parse(path).getroot()
    first = next(root.iter("{*}tuv", "{*}file"))
    source = first.get(XML_LANG) or first.get("lang") or first.get("source-language")
    target = first.get("target-language") or root.get("trgLang")
    return source or root.get("srcLang"), target or "vi"


def fill(path: Path, target: Path) -> str:
    langs = languages(path)
    preparer = Preparer(*langs, frozenset(map(chr, [*range(0x2000), *range(0x3000, 0xA000)])))

    def translate(text: str | None) -> Translation:
        if text is None:
            return Translation(None, None, None)
        layout = preparer.prepare(text)
        words = [" ".join(["~", *segment.text.split()[::-1]]) for segment in layout.segments]
        return Translation(layout.assemble(words), "smt", 0.5)

    with tempfile.TemporaryDirectory() as scratch:
        plan = shards.plan_shards(str(path), str(target), scratch, *langs)
        parts, written = [], Counter()
        for shard in plan.shards:
            table = shards.read_shard(shard, plan.layout)
            texts = plan.layout.texts(table, plan.layout.columns[0])
            results = list(map(translate, texts))
            written.update(
                (text, result.text)
                for text, result in zip(texts, results, strict=True)
                if text and "~" in result.text
            )
            parts.append(f"{scratch}/{shard.name}.parquet")
            pq.write_table(plan.layout.with_results(table, [results]), parts[-1])
        output.write_output(plan, parts, str(target))
    lost = written - Counter(read_pairs(str(target), *langs, codes=True))
    misplaced = target.read_text("utf-8").count(MISPLACED_CODES)
    return (
        f"{plan.rows} rows, {written.total()} filled, {lost.total()} read back otherwise, "
        f"{misplaced} with misplaced codes"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("output", type=Path)
    arguments = parser.parse_args()
    arguments.output.mkdir(parents=True, exist_ok=True)
    for path in sorted(arguments.folder.rglob("*")):
        if path.suffix in (".tmx", ".xlf", ".xliff", ".sdlxliff"):
            try:
                print(f"{path.name}: {fill(path, arguments.output / path.name)}")
            except UserError as error:
                print(f"{path.name}: refused: {error}")


if __name__ == "__main__":
    main()
