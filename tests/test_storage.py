import pytest

from hybridmt_ray import storage
from hybridmt_ray.errors import UserError


def test_a_failed_write_leaves_the_old_file_and_no_draft(tmp_path):
    target = tmp_path / "file"
    storage.write_bytes(target, b"old")
    with pytest.raises(KeyboardInterrupt), storage.atomic_path(target) as draft:
        draft.write_bytes(b"half")
        raise KeyboardInterrupt
    assert target.read_bytes() == b"old"
    assert list(tmp_path.iterdir()) == [target]


def test_only_the_named_files_drafts_are_cleared(tmp_path):
    with storage.atomic_path(tmp_path / "a") as kept:
        kept.write_bytes(b"a")
        with pytest.raises(FileNotFoundError), storage.atomic_path(tmp_path / "b") as cleared:
            cleared.write_bytes(b"b")
            storage.remove_drafts(tmp_path, of=tmp_path / "b")
    assert [file.name for file in storage.list_files(tmp_path)] == ["a"]


def test_names_with_spaces_and_percent_signs_are_plain_paths(tmp_path):
    storage.write_json(tmp_path / "特許 100%" / "a#b.json", {"ký": 1})
    assert [file.name for file in storage.list_files(tmp_path)] == ["特許 100%/a#b.json"]
    assert storage.read_json(tmp_path / "特許 100%" / "a#b.json") == {"ký": 1}


def test_compressed_files_are_read_as_they_are(tmp_path):
    storage.write_bytes(tmp_path / "a.gz", b"not gzip")
    assert storage.read_bytes(tmp_path / "a.gz") == b"not gzip"


def test_an_address_with_a_secret_is_refused_without_repeating_it():
    with pytest.raises(UserError, match="environment") as refusal:
        storage.resolve("s3://key:hunter2@bucket/path")
    assert "hunter2" not in str(refusal.value)


def test_an_unknown_scheme_is_refused():
    with pytest.raises(UserError, match="s3:// or gs://"):
        storage.resolve("unknown://bucket/path")
