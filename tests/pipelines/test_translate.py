"""Real engines, sandboxes and Ray."""

import json
import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from benchmarks.bulk_servers import Head, wait_for
from hybridmt_ray.demo.grammar import generate
from hybridmt_ray.errors import UserError
from hybridmt_ray.options import Options
from hybridmt_ray.pipelines import startup, tasks
from hybridmt_ray.pipelines import translate as pipeline
from hybridmt_ray.pipelines.translate import translate
from hybridmt_ray.scoring.corpus import corpus_bleu
from hybridmt_ray.system import System

ROOT = Path(__file__).parents[2]
SOURCES, REFERENCES = map(list, zip(*generate(24, seed=77), strict=True))


@pytest.fixture
def input(tmp_path):
    path = tmp_path / "input.parquet"
    pq.write_table(pa.table({"id": range(24), "vi": SOURCES, "gold": REFERENCES}), path)
    return path


def test_ray_the_local_path_and_the_library_agree(
    ray_cluster, tiny_system, input, tmp_path, monkeypatch
):
    monkeypatch.setattr(pipeline, "SHARD_ROWS", 12)
    choices = {"selector": "round-trip", "device": "cpu"}  # A rule that always needs both pools.
    options = {"reference_column": "gold", **choices}
    pooled = translate(input, tmp_path / "ray", tiny_system, **options)
    monkeypatch.setattr(startup, "wants_ray", lambda: False)
    local = translate(input, tmp_path / "local.parquet", tiny_system, **options)
    assert {pool["engine"] for pool in pooled.pools} == {"smt", "nmt"}
    assert not local.pools

    table = pq.read_table(tmp_path / "ray")
    assert table.to_pylist() == pq.read_table(tmp_path / "local.parquet").to_pylist()
    assert table["id"].to_pylist() == list(range(24))
    system, delivered = System.load(tiny_system), table["translation"].to_pylist()
    expected = system.translate(SOURCES[:12], **choices)
    assert delivered == expected + system.translate(SOURCES[12:], **choices)
    assert pooled.bleu == local.bleu == pytest.approx(corpus_bleu(delivered, REFERENCES, "ja"))


def test_a_submitted_job_takes_a_gpu_logs_plain_lines_and_exports_metrics(
    tiny_system, input, tmp_path
):
    """The GPU is only logical, so the actor that holds it decodes on the CPU."""
    head, output = Head(), tmp_path / "out"
    options = ["--system", tiny_system, "--engine", "nmt", "--reference-column", "gold"]
    with head.running("--num-cpus=1", "--num-gpus=1"):
        log = head.run("translate", input, output, *options)
        summary = json.loads((output / "_summary.json").read_text())
        wait_for(lambda: head.exported("rows_total") == 24, "the metrics")
        assert head.exported("translations_total") == 24
        assert head.exported("bleu") == pytest.approx(summary["bleu"])
        booked = {actor["class_name"]: actor["required_resources"] for actor in head.actors()}
    assert {name for name in booked if booked[name].get("GPU")} == {"MapWorker(MapBatches(Nmt2))"}
    assert summary["engines"] == {"nmt": 24}
    assert "24 of 24 rows (100%)" in log and "\r" not in log
    assert not any(source in log for source in SOURCES)


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
def test_a_folder_that_only_the_driver_sees_is_named(
    ray_cluster, empty_system, input, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    private = "/proc/self/cwd/out"  # Workers have another working directory.
    with pytest.raises(UserError, match=f"A worker cannot see {private}"):
        translate(input, private, empty_system)
    monkeypatch.setattr(tasks, "is_local", lambda: False)
    tasks.require_shared(str(tmp_path))
    with pytest.raises(UserError, match=f"A worker cannot see {private}"):
        tasks.require_shared(private)


def test_poison_rows_go_to_the_other_engine_or_come_out_null(
    without_ray, tiny_system, input, tmp_path, monkeypatch, capfd
):
    plan = {SOURCES[3]: ["crash", ["smt"]], SOURCES[9]: ["raise", ["smt", "nmt"]]}
    (tmp_path / "poison.json").write_text(json.dumps({"rows": plan, "pause": 0}))
    monkeypatch.setenv("POISON_FILE", str(tmp_path / "poison.json"))
    monkeypatch.syspath_prepend(ROOT / "benchmarks" / "faults_site")
    summary = translate(input, tmp_path / "out", tiny_system, engine="smt")
    rows = pq.read_table(tmp_path / "out").to_pylist()
    assert rows[3]["engine"] == "nmt" and rows[3]["translation"] and "fallback" in rows[3]["flags"]
    assert (rows[9]["translation"], rows[9]["flags"]) == (None, "failed")
    sound = [None if row in plan else row for row in SOURCES]
    expected = System.load(tiny_system).translate_rows(sound, Options(engine="smt"))
    assert [row["translation"] for row in rows if row["vi"] not in plan] == [
        result.text for result in expected if result.text
    ]
    assert [fault["row"] for fault in summary.tally.isolated] == [4, 10]
    assert summary.exit_status == 3
    assert SOURCES[9] not in str(summary) + "".join(capfd.readouterr())


def test_a_cluster_run_comes_through_faults_unchanged(tiny_system):
    command = [sys.executable, "-m", "benchmarks.faults", "--system", tiny_system]
    command += ["--moments", "4", "--faults", "actor", "engine", "driver", "poison"]
    command += ["--", "--engine", "smt"]
    run = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, text=True, check=True)
    assert "4 faults, every output equal" in run.stdout
