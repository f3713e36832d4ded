import json
import os
import pickle

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from hybridmt_ray.corpus import shards
from hybridmt_ray.errors import UserError


@pytest.fixture
def plan(tmp_path):
    def plan(source, output="out", **options):
        places = (str(source), str(tmp_path / output), str(tmp_path / "_staged"))
        return shards.plan_shards(*places, "vi", "ja", **options)

    return plan


def texts(plan):
    layout = pickle.loads(pickle.dumps(plan.layout))
    tables = (shards.read_shard(pickle.loads(pickle.dumps(shard)), layout) for shard in plan.shards)
    return [text for table in tables for text in layout.texts(table, layout.columns[0])]


def test_one_giant_row_group_is_cut_and_needs_the_input_no_more(plan, tmp_path):
    rows = [f"van {number}" for number in range(4500)]
    pq.write_table(pa.table({"vi": rows}), tmp_path / "in.parquet")
    planned = plan(tmp_path / "in.parquet")
    os.remove(tmp_path / "in.parquet")
    bounds = [(shard.first_row, shard.rows) for shard in planned.shards]
    assert bounds == [(0, 2000), (2000, 2000), (4000, 500)]
    assert texts(planned) == rows


@pytest.mark.parametrize("group_rows", [50, 20_000])
def test_shards_are_even_whatever_the_row_groups_and_dictionaries(plan, tmp_path, group_rows):
    rows = [f"van {number}" for number in range(6000)]
    table = pa.table({"vi": rows, "title": pa.array(rows).dictionary_encode()})
    pq.write_table(table, tmp_path / "in.parquet", row_group_size=group_rows)
    planned = plan(tmp_path / "in.parquet")
    assert [shard.rows for shard in planned.shards] == [2000] * 3
    titles = shards.read_shard(planned.shards[2], planned.layout)["title"]
    assert titles.to_pylist() == rows[4000:]
    assert sum(len(chunk.dictionary) for chunk in titles.chunks) == 2000


def test_long_rows_make_short_shards(plan, save):
    planned = plan(save("claims.txt", ("x" * 5000 + "\n") * 200))
    assert [shard.rows for shard in planned.shards] == [80, 80, 40]


def test_new_files_leave_earlier_shards_alone(plan, save, tmp_path):
    save("in/b.txt", "1\n2\n3\n")
    before = plan(tmp_path / "in", "in/out", shard_rows=2)
    save("in/a.txt", "0\n")
    save("in/out/part.txt", "not input\n")
    after = plan(tmp_path / "in", "in/out", shard_rows=2)
    assert after.shards[1:] == before.shards
    assert after.shards == sorted(after.shards, key=lambda shard: shard.name)
    assert texts(after) == ["0", "1", "2", "3"]


def test_staged_rows_are_made_again_only_when_needed(plan, save, tmp_path):
    path = save("in.txt", "van\n")
    first = plan(path)
    shards.discard_staged(first)
    assert plan(path).files == first.files
    assert not list(tmp_path.glob("_staged/*.arrows"))
    shards.restage(first, first.shards)
    assert texts(first) == ["van"]
    changed = plan(save("in.txt", "trục\n"))
    assert changed.files[0].digest != first.files[0].digest
    assert texts(changed) == ["trục"]


def test_parts_with_different_types_and_names_join(deliver, tmp_path):
    parts = {
        "year=2023/a": {"id": pa.array([1], pa.int32()), "vi": pa.nulls(1, pa.float64())},
        "year=2024/b": {"id": [2**63 - 1, None], "VI": pa.array(["a", "b"]).dictionary_encode()},
        "year=2024/c": {"vi": pa.array(["c"], pa.large_string()), "tags": [["x"]]},
    }
    for name, columns in parts.items():
        path = tmp_path / f"in/{name}.parquet"
        path.parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(pa.table(columns), path)
    table = pq.read_table(deliver(tmp_path / "in", "out.parquet")).to_pydict()
    assert table["id"] == [1, 2**63 - 1, None, None]
    assert table["year"] == ["2023", "2024", "2024", "2024"]
    assert table["tags"] == [None, None, None, ["x"]]
    assert table["translation"] == [None, "[a]", "[b]", "[c]"]


def test_types_may_change_late_in_a_file(deliver, save):
    records = [{"vi": "a", "id": 2**60 + 1, "code": 7, "meta": {"x": 1}, "late": None}] * 2000
    records += [{"vi": "b", "id": 0.5, "code": "007", "meta": {"y": []}, "late": True}]
    output = deliver(save("in.jsonl", "\n".join(map(json.dumps, records))), "out.jsonl")
    written = map(json.loads, output.read_text("utf-8").splitlines())
    assert [{key: record[key] for key in records[0]} for record in written] == records


@pytest.mark.parametrize(
    ("name", "content", "options", "expected"),
    [
        ("in.csv", "text,Vi\na,b\n", {}, ["b"]),
        ("in.csv", "vi_id,text\n1,b\n", {}, ["b"]),
        ("in.csv", "source,text\nweb,b\n", {}, ["b"]),
        ("in.csv", "Source,Patent Office\n\nid,year,text\n1,2024,b\n", {}, ["b"]),
        ("in.csv", 'Text\r\nvan, trục\r\n"a; b"\r\n', {}, ["van, trục", "a; b"]),
        ("in.csv", "id,Claim\n1,b\n", {"columns": ["claim"]}, ["b"]),
        ("in.csv", 'vi\na\n\n""\nb\n\n\n', {}, ["a", None, "", "b"]),
        ("in.jsonl", '{"id": 1, "claim": "b"}\n{"id": 2}', {}, ["b", None]),
        ("in.jsonl", '{"vi": 12}\n{"vi": "b"}', {}, ["12", "b"]),
        ("in.vi", "a\n\n \n", {}, ["a", "", " "]),
    ],
)
def test_which_texts_are_translated(plan, save, name, content, options, expected):
    assert texts(plan(save(name, content), **options)) == expected


@pytest.mark.parametrize(
    ("content", "output", "options", "message"),
    [
        ("id,lang,body\n1,vi,van\n", "o.csv", {}, "columns are: id, lang, body.*--column"),
        ("vi\nvan\n", "o.csv", {"columns": ["claim"]}, "no column 'claim'"),
        ("vi\nvan\n", "o.csv", {"reference_column": "ja"}, "--reference-column"),
        ("a,b\n1,2\n", "o.txt", {"columns": ["a", "b"]}, "one text per row"),
        ("vi\nvan\n", "o.docx", {}, "cannot be written"),
        ("vi\nvan\n", "in.csv", {}, "is the input"),
        pytest.param("vi\n" + "x" * 40_000, "o.xlsx", {}, "at most 32,767", id="cell"),
        pytest.param("vi\na\n" + "x" * 1_000_001, "o.csv", {}, "row 2: .*limit", id="row"),
    ],
)
def test_impossible_requests_are_refused(plan, save, content, output, options, message):
    with pytest.raises(UserError, match=message):
        plan(save("in.csv", content), output, **options)
