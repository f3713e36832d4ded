from typing import NamedTuple

import pyarrow.parquet as pq
import pytest

from hybridmt_ray.corpus import output, shards


class Result(NamedTuple):
    text: str | None
    engine: str = "smt"
    confidence: float = 0.5
    flags: tuple = ()
    candidates: tuple = ()


@pytest.fixture
def save(tmp_path):
    """Write a file exactly as given, and return its path."""

    def save(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return str(path)

    return save


@pytest.fixture
def deliver(tmp_path):
    """Plan, "translate" each text with a function, and write the named output."""

    def deliver(source, name, translate="[{}]".format, flags=(), **options):
        target = tmp_path / name
        plan = shards.plan_shards(
            str(source), str(target), str(tmp_path / "_staged"), "vi", "ja", **options
        )
        layout, parts = plan.layout, []
        for shard in plan.shards:
            table = shards.read_shard(shard, layout)
            results = [
                [
                    Result(text and translate(text), flags=flags if text else ())
                    for text in layout.texts(table, column)
                ]
                for column in layout.columns
            ]
            parts.append(str(tmp_path / f"_{shard.name}"))
            pq.write_table(layout.with_results(table, results), parts[-1])
        output.write_output(plan, parts, str(target))
        return target

    return deliver
