"""A run's bookkeeping, with real files and an engine that only shouts."""

import errno
import json
import shutil
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import sacrebleu

from hybridmt_ray.errors import UserError
from hybridmt_ray.pipelines import parts
from hybridmt_ray.pipelines.job import fingerprints
from hybridmt_ray.pipelines.local import run_locally
from hybridmt_ray.pipelines.stopped import BrokenEngine, RunStopped
from hybridmt_ray.pipelines.translate import translate


def rows(name, count=7):
    return [f"{name} row number {n}" for n in range(count)]


def shouted(*groups):
    return [row.upper() for group in groups for row in group]


class Work:
    def __init__(self, folder, output, system, engine):
        self.input, self.output = folder / "input", folder / output
        self.system, self.engine = system, engine
        self.input.mkdir()

    def give(self, name, texts, **columns):
        pq.write_table(pa.table({"vi": texts, **columns}), self.input / f"{name}.parquet")

    def run(self, **options):
        self.engine.seen.clear()
        return translate(self.input, self.output, self.system, **options)

    def column(self, name="translation"):
        return pq.read_table(self.output)[name].to_pylist()

    def looks_whole(self):
        return self.output.is_file() or (self.output / "_SUCCESS").exists()

    def interrupt(self, at, **options):
        def stop(batch):
            if at in batch:
                raise OSError(errno.EIO, "Input/output error")

        self.engine.before_batch = stop
        with pytest.raises(RunStopped, match="run the same command again"):
            self.run(**options)
        self.engine.before_batch = lambda batch: None


@pytest.fixture(params=["out", "out.parquet"])
def work(request, tmp_path, empty_system, shouter):
    work = Work(tmp_path, request.param, empty_system, shouter)
    work.give("b", rows("b"))
    return work


def test_an_interrupted_run_is_not_whole_and_resumes_where_it_stopped(work):
    work.interrupt(at="b row number 4")
    assert not work.looks_whole()
    summary = work.run()
    assert work.engine.seen == rows("b")[3:]
    assert work.column() == shouted(rows("b"))
    assert (summary.rows, summary.translated, summary.exit_status) == (7, 4, 0)
    assert work.looks_whole()


def test_a_full_disk_stops_the_run_and_loses_nothing(work, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        work.engine.before_batch = lambda batch: (
            rows("b")[6] in batch and patch.setattr("os.fsync", full)
        )
        with pytest.raises(RunStopped, match="No space left"):
            work.run()
    work.engine.before_batch = lambda batch: None
    assert work.run().translated == 1
    assert work.column() == shouted(rows("b"))


def test_a_repeat_translates_only_new_files_and_keeps_the_order(work):
    work.run()
    work.give("b", rows("b"))  # The same bytes at a later time are no change.
    assert work.run().translated == 0
    work.give("a", rows("a"))
    work.give("c", rows("c"))
    work.run()
    assert work.engine.seen == rows("a") + rows("c")
    assert work.column() == shouted(rows("a"), rows("b"), rows("c"))


def test_a_new_file_with_a_new_column_widens_the_finished_parts(work):
    work.run()
    work.give("c", rows("c", 1), year=[2024])
    assert work.run().translated == 1
    assert work.column("year") == [None] * 7 + [2024]


def test_changed_settings_stop_the_run_until_the_user_chooses(work):
    work.run()
    work.give("c", rows("c", 1))
    with pytest.raises(UserError, match="preset changed from default to fast"):
        work.run(preset="fast")
    assert work.looks_whole() and work.column() == shouted(rows("b"))
    work.run(preset="fast", on_change="keep")
    assert work.column() == [*shouted(rows("b")), "C ROW NUMBER 0!"]
    assert work.run(preset="fast", on_change="redo").translated == 7
    assert all(text.endswith("!") for text in work.column())


def test_a_changed_glossary_or_system_is_named(work, tmp_path):
    glossary = tmp_path / "terms.tsv"
    glossary.write_text("vi\ten\nvan\tvalve\n")
    work.run(glossary=glossary)
    assert work.run(glossary=glossary.rename(tmp_path / "moved.tsv")).translated == 0
    glossary.write_text("vi\ten\nvan\ttap\n")
    manifest = work.system / "system.json"
    manifest.write_text(manifest.read_text().replace("1.0", "1.5"))
    with pytest.raises(UserError, match="the system changed; the glossary changed"):
        work.run(glossary=glossary)


@pytest.mark.parametrize("choice", ["keep", "redo"])
@pytest.mark.parametrize("count", [2, 7, 11])
def test_after_an_input_changes_every_row_still_comes_out_once(work, choice, count):
    work.give("a", rows("a"))
    work.run()
    work.give("a", rows("new", count))
    with pytest.raises(UserError, match=r"input a\.parquet changed"):
        work.run()
    work.run(on_change=choice)
    first = rows("a") if (choice, count) == ("keep", 7) else rows("new", count)
    assert work.column() == shouted(first, rows("b"))
    assert not set(work.engine.seen) & set(rows("b"))


def test_rows_of_a_removed_input_are_dropped_only_on_request(work):
    work.give("a", rows("a"))
    work.run()
    (work.input / "a.parquet").unlink()
    with pytest.raises(UserError, match=r"a\.parquet is gone"):
        work.run()
    work.run(on_change="keep")
    assert work.column() == shouted(rows("a"), rows("b"))
    work.run(on_change="redo")
    assert work.column() == shouted(rows("b"))


def test_directions_are_never_mixed(work):
    work.run(columns=["vi"])
    with pytest.raises(UserError, match="cannot mix"):
        work.run(columns=["vi"], reverse=True, on_change="keep")


def test_a_lost_or_truncated_part_is_made_again(work, tmp_path):
    work.run()
    lost, truncated, _ = sorted(tmp_path.rglob("part-*.parquet"))
    lost.unlink()
    truncated.write_bytes(truncated.read_bytes()[:-20])
    assert work.run().translated == 6
    assert work.column() == shouted(rows("b"))


def test_a_newer_run_format_is_refused(work, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(parts, "FORMAT_VERSION", 2)
        work.run()
    with pytest.raises(UserError, match="Upgrade"):
        work.run()


def test_a_second_run_is_told_that_the_output_is_taken(work):
    refusals = []

    def intrude(_):
        with pytest.raises(UserError) as refusal:
            translate(work.input, work.output, work.system)
        refusals.append(str(refusal.value))

    work.engine.before_batch = intrude
    work.run()
    assert len(refusals) == 3 and all("Another run" in refusal for refusal in refusals)


def test_bleu_adds_up_to_sacrebleus_even_if_asked_for_later(work):
    references = [f"B ROW NUMBER {n % 3} {'X ' * n}" for n in range(7)]
    work.give("b", rows("b"), gold=references)
    assert work.run().bleu is None
    summary = work.run(reference_column="gold")
    assert summary.translated == 0
    assert summary.bleu == pytest.approx(sacrebleu.corpus_bleu(work.column(), [references]).score)


def test_a_poison_row_is_null_flagged_and_listed_without_its_text(work):
    work.give("c", ["one", "two", None, "three", "secret ☠"])
    summary = work.run()
    assert work.column()[7:] == ["ONE", "TWO", None, "THREE", None]
    assert work.column("flags")[7:] == ["", "", "", "", "failed"]
    with open(summary.location) as file:
        stored = json.load(file)
    assert (summary.exit_status, stored["failed"], stored["flags"]) == (3, 1, {"failed": 1})
    assert "c.parquet row 5: crashed" in str(summary)
    assert "secret" not in str(summary) + str(stored)
    assert (work.run().exit_status, work.engine.seen) == (3, [])
    assert work.run(on_change="redo").translated == 2


def test_a_broken_engine_stops_the_run_and_condemns_no_row(work, tmp_path):
    work.give("b", rows("☠", 600))
    with pytest.raises(BrokenEngine):
        work.run()
    assert len(work.engine.seen) < 600
    assert not work.looks_whole() and not list(tmp_path.rglob("part-*"))


def test_an_input_without_rows_gives_an_output_without_rows(work):
    work.give("b", pa.array([], pa.string()))
    assert work.run().rows == 0
    assert work.column() == []
    work.give("c", rows("c"))
    work.run()
    assert work.column() == shouted(rows("c"))


def test_what_others_wrote_is_left_alone(work):
    theirs = work.output if work.output.suffix else work.output / "notes.txt"
    theirs.parent.mkdir(exist_ok=True)
    theirs.write_text("mine")
    with pytest.raises(UserError, match=r"already exists|holds other files"):
        work.run()
    assert theirs.read_text() == "mine"


def test_an_edited_file_is_protected_and_a_deleted_one_starts_afresh(
    tmp_path, empty_system, shouter
):
    work = Work(tmp_path, "out.txt", empty_system, shouter)
    work.give("a", ["one"])
    work.run()
    work.output.write_text("post-edited\n")
    work.give("b", ["two"])
    with pytest.raises(UserError, match="was edited"):
        work.run()
    assert work.output.read_text() == "post-edited\n"
    work.output.unlink()
    work.run(preset="fast")
    assert work.output.read_text() == "ONE!\nTWO!\n"


def test_a_folder_holds_only_parts_and_underscored_names(tmp_path, empty_system, shouter):
    work = Work(tmp_path, "out", empty_system, shouter)
    work.give("a", rows("a"), other=rows("o"))
    work.run(columns=["vi", "other"])
    assert work.column("other_translation") == shouted(rows("o"))
    assert all(path.name.startswith(("_", "part-")) for path in work.output.iterdir())
    work.give("b", rows("b"), other=rows("p"))
    work.interrupt(at="b row number 6", columns=["vi", "other"])
    assert not work.looks_whole()


def test_a_job_may_not_write_into_its_temporary_directory(work, tmp_path, monkeypatch):
    copy = tmp_path / "runtime_resources" / "working_dir_files" / "_ray_pkg_0"
    copy.mkdir(parents=True)
    monkeypatch.chdir(copy)
    monkeypatch.setenv("RAY_JOB_CONFIG_JSON_ENV_VAR", "{}")
    with pytest.raises(UserError, match="would be lost"):
        translate(work.input, "out.txt", work.system)


def test_a_worker_that_cannot_see_the_output_says_so(work, monkeypatch):
    def elsewhere(job, parcels):
        Path(job.destination.run_file).unlink()
        return run_locally(job, parcels)

    monkeypatch.setattr("hybridmt_ray.pipelines.translate.run_locally", elsewhere)
    with pytest.raises(UserError, match=r"A worker cannot see .* s3://"):
        work.run()


def test_a_worker_that_outlives_its_run_writes_nothing(work, tmp_path):
    def take_over(_):
        next(tmp_path.rglob("_run.json")).write_text('{"format": 1, "run": "a later one"}')

    work.engine.before_batch = take_over
    with pytest.raises(RunStopped, match="another run has taken it over"):
        work.run()
    assert not list(tmp_path.rglob("part-*"))


def test_an_option_newer_than_a_part_counts_as_its_default(work, monkeypatch):
    def older(*arguments):
        return {key: value for key, value in fingerprints(*arguments).items() if key != "protect"}

    with monkeypatch.context() as patch:
        patch.setattr("hybridmt_ray.pipelines.translate.fingerprints", older)
        patch.setattr("hybridmt_ray.pipelines.job.fingerprints", older)
        work.run()
    assert work.run().translated == 0
    with pytest.raises(UserError, match="protect changed from True to False"):
        work.run(protect=False)


def test_a_run_of_format_1_is_continued(tmp_path, empty_system, shouter, monkeypatch):
    """`stored_run` is what the first release left after one shard. Never make it again."""
    monkeypatch.setattr("hybridmt_ray.system.System.fingerprint", "the same system")
    (tmp_path / "in.txt").write_bytes(b"one\ntwo\nthree\nfour\n")
    shutil.copytree(Path(__file__).with_name("stored_run"), tmp_path / "out")
    summary = translate(tmp_path / "in.txt", tmp_path / "out", empty_system)
    assert (shouter.seen, summary.tally.engines) == (["four"], {"smt": 4})
    delivered = pq.read_table(tmp_path / "out")["translation"].to_pylist()
    assert delivered == ["ONE", "TWO", "THREE", "FOUR"]
