"""Against a real S3 server on loopback."""

import random
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pyarrow.parquet as pq
import pytest

from hybridmt_ray import System, storage, train
from hybridmt_ray.corpus.parallel import read_pairs
from hybridmt_ray.errors import UserError
from hybridmt_ray.pipelines import translate as pipeline
from hybridmt_ray.pipelines.claim import claim
from hybridmt_ray.pipelines.stopped import RunStopped
from hybridmt_ray.pipelines.translate import translate
from hybridmt_ray.scoring.corpus import corpus_bleu


@pytest.fixture(autouse=True)
def one_attempt(monkeypatch):
    monkeypatch.setattr(storage, "STORE_ATTEMPTS", 1)


def lines(count):
    return "".join(f"row {n}\n" for n in range(count)).encode()


def test_more_objects_than_one_listing_returns(s3, shouter, empty_system, monkeypatch):
    monkeypatch.setattr(pipeline, "SHARD_ROWS", 1)
    input, output, system = (f"{s3.bucket}/many/{name}" for name in ("in", "out", "system"))
    storage.upload_folder(empty_system, system)
    storage.write_bytes(f"{input}/a.txt", lines(1005))
    translate(input, output, system)
    storage.write_bytes(f"{input}/b.txt", b"last\n")
    assert translate(input, output, system).translated == 1
    filesystem, path = storage.resolve(output)
    delivered = pq.read_table(path, filesystem=filesystem)["translation"].to_pylist()
    assert delivered == [*lines(1005).decode().upper().splitlines(), "LAST"]


def test_a_run_resumes_after_the_server_stops_midway(s3, shouter, empty_system, monkeypatch):
    input, output = f"{s3.bucket}/outage/in.txt", f"{s3.bucket}/outage/out.txt"
    storage.write_bytes(input, lines(9))
    shouter.before_batch = lambda rows: "row 3" in rows and s3.stop()
    with pytest.raises(RunStopped, match="storage error"):
        translate(input, output, empty_system)
    shouter.before_batch = lambda rows: None
    s3.start()
    assert not storage.exists(output)
    assert translate(input, output, empty_system).translated == 6
    assert storage.read_bytes(output) == lines(9).upper()


def test_a_second_run_is_refused(s3):
    with claim(f"{s3.bucket}/claimed", "out"), pytest.raises(UserError, match="Another run"):
        claim(f"{s3.bucket}/claimed", "out").__enter__()


def test_a_failed_write_publishes_nothing(s3):
    with pytest.raises(ValueError), storage.atomic_path(f"{s3.bucket}/half") as draft:
        draft.write_bytes(b"half")
        raise ValueError
    assert not storage.exists(f"{s3.bucket}/half")


def test_a_folder_is_downloaded_once_per_version(s3, monkeypatch):
    location = f"{s3.bucket}/fetched"
    storage.write_bytes(f"{location}/deep/a.gz", b"first")
    first = storage.fetch_folder(location)
    with monkeypatch.context() as patch:
        patch.delattr(storage, "_download")
        assert storage.fetch_folder(location) == first
    storage.write_bytes(f"{location}/deep/a.gz", b"the second")
    assert (storage.fetch_folder(location) / "deep" / "a.gz").read_bytes() == b"the second"
    assert (first / "deep" / "a.gz").read_bytes() == b"first"


def test_training_keeps_its_stages_in_the_store(s3, ray_cluster, tiny_corpus, monkeypatch):
    data, output = f"{s3.bucket}/training/data", f"{s3.bucket}/training/system"
    storage.upload_folder(tiny_corpus, data)
    settings = {"config": "demo", "engines": "smt", "smt": {"tuning_rounds": 0}}
    upload = storage.upload_folder

    def cut_short(folder, location, **options):
        upload(folder, location, **options)
        if location == output:
            storage.remove(f"{output}/{options['last']}")
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(storage, "upload_folder", cut_short)
        train(f"{data}/train", f"{data}/dev", output, **settings)
    with pytest.raises(UserError, match="not a system"):
        System.load(output)
    monkeypatch.delattr("hybridmt_ray.smt.training.train_smt")
    system = train(f"{data}/train", f"{data}/dev", output, **settings)
    sources, references = zip(*read_pairs(f"{data}/test", "vi", "ja"), strict=True)
    assert corpus_bleu(system.translate(sources), references, "ja") > 30
    assert not storage.list_files(f"{output}.partial")


class RefusesContent(BaseHTTPRequestHandler):
    """A store that begins a multipart upload, and takes no bytes."""

    def do_POST(self):
        self.answer(200, "InitiateMultipartUploadResult", "<UploadId>1</UploadId>")

    def do_PUT(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.answer(404, "Error", "<Code>NoSuchUpload</Code>")

    def answer(self, status, root, content):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(f"<{root}>{content}</{root}>".encode())


@pytest.mark.parametrize("size", [10, 12 << 20])
def test_an_upload_that_fails_at_its_end_is_an_error(s3, monkeypatch, size):
    with ThreadingHTTPServer(("127.0.0.1", 0), RefusesContent) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("AWS_ENDPOINT_URL_S3", f"http://127.0.0.1:{server.server_port}")
        with pytest.raises(OSError):
            storage.write_bytes("s3://corpus/lost", bytes(size))
        server.shutdown()


@pytest.mark.parametrize("size", [0, 10, 12 << 20])
def test_files_of_any_size_and_name_make_the_round_trip(s3, size):
    content = random.Random(size).randbytes(size)
    storage.write_bytes(f"{s3.bucket}/size-{size}/kept.gz", content)
    assert (storage.fetch_folder(f"{s3.bucket}/size-{size}") / "kept.gz").read_bytes() == content
