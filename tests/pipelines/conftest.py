import os
from unittest.mock import patch

import pytest

from benchmarks.bulk_servers import S3Server
from hybridmt_ray.manifest import Direction, Manifest
from hybridmt_ray.pipelines import stage, startup
from hybridmt_ray.pipelines import translate as pipeline
from tests.pipelines.stand_ins import Shouter


@pytest.fixture
def without_ray(monkeypatch):
    """Take the path of a small input, even if another test has started Ray."""
    monkeypatch.setattr(startup, "wants_ray", lambda: False)


@pytest.fixture
def shouter(monkeypatch, without_ray):
    """Shards of three rows, one at a time, through an engine that costs nothing."""
    engine = Shouter()
    monkeypatch.setattr(stage, "Runner", engine)
    monkeypatch.setattr(pipeline, "SHARD_ROWS", 3)
    monkeypatch.setattr("hybridmt_ray.pipelines.local.MOST_WORKERS", 1)
    return engine


@pytest.fixture
def empty_system(tmp_path):
    """Enough of a system for `shouter`."""
    folder = tmp_path / "system"
    folder.mkdir()
    ways = ("vi", "en"), ("en", "vi")
    Manifest(*(Direction(*way, ["smt"], "", [], 1.0) for way in ways)).write(folder)
    return folder


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    if not S3Server.installed():
        pytest.skip("SeaweedFS's `weed` is not on PATH")
    server = S3Server(tmp_path_factory.mktemp("store"))
    cache = {"XDG_CACHE_HOME": str(tmp_path_factory.mktemp("cache"))}
    with patch.dict(os.environ, server.environment | cache):
        try:
            server.start()
            yield server
        finally:
            server.stop()
