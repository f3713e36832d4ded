"""Translate difficult rows with every engine of a system and check what must hold for each.

    python benchmarks/safety_rows.py SYSTEM benchmarks/safety_rows.jsonl

A row has ``id``, ``lang``, ``text`` and any of ``keeps``, ``any``, ``never``, ``equals``,
``max_chars``, ``same_as`` and ``translated``. The bundled rows are model-written.
"""

import argparse
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from hybridmt_ray import System
from hybridmt_ray.options import Options

HALF_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}


def broken_rules(row: dict[str, Any], outputs: dict[str, str | None]) -> Iterator[str]:
    output = outputs[row["id"]]
    folded = (output or "").translate(HALF_WIDTH)
    yield from (f"lacks {text}" for text in row.get("keeps", ()) if text not in folded)
    yield from (f"has {text}" for text in row.get("never", ()) if text in folded)
    holds = {
        "any": lambda: any(text in folded for text in row["any"]),
        "equals": lambda: output == row["equals"],
        "max_chars": lambda: len(folded) <= row["max_chars"],
        "same_as": lambda: output == outputs[row["same_as"]],
        "translated": lambda: folded.split() != row["text"].translate(HALF_WIDTH).split(),
    }
    yield from (rule for rule, check in holds.items() if rule in row and not check())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("system")
    parser.add_argument("rows", type=Path)
    parser.add_argument("--show", action="store_true", help="print every translation")
    arguments = parser.parse_args()
    system = System.load(arguments.system)
    rows = [json.loads(line) for line in arguments.rows.read_bytes().splitlines()]
    failures = 0
    for engine in [*system.engines, *(["hybrid"] if len(system.engines) > 1 else [])]:
        results = {}
        for reverse in (False, True):
            options = Options(engine=engine, reverse=reverse)
            chosen = [row for row in rows if row["lang"] == system.languages(options)[0]]
            translations = system.translate_rows([row["text"] for row in chosen], options)
            results.update(zip([row["id"] for row in chosen], translations, strict=True))
        outputs = {name: result.text for name, result in results.items()}
        passed = 0
        for row in rows:
            broken, result = list(broken_rules(row, outputs)), results[row["id"]]
            passed += not broken
            if broken or arguments.show:
                print(f"  {row['id']} {broken or ''} {result.flags or ''} {result.text!r:.160}")
        flagged = sum(bool(result.flags) for result in results.values())
        print(f"{engine}: {passed} of {len(rows)} rows hold, {flagged} flagged")
        failures += len(rows) - passed
    raise SystemExit(failures > 0)


if __name__ == "__main__":
    main()
