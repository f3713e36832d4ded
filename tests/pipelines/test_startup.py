import json
import os
import re
import shutil
import subprocess
import sys

import pytest

from hybridmt_ray.errors import UserError
from hybridmt_ray.pipelines import startup

PROGRAM = """
import json, os, signal
from hybridmt_ray.pipelines.startup import ray_session

before = dict(os.environ), signal.getsignal(signal.SIGTERM)
with ray_session(num_cpus=1):
    from hybridmt_ray.pipelines.tasks import ray_map

    in_workers = list(ray_map(os.getenv, ["HOME", "RES_OPTIONS"]))
    during = dict(os.environ)
    from ray._common.usage.usage_lib import usage_stats_enabled

    assert not usage_stats_enabled()
after = dict(os.environ), signal.getsignal(signal.SIGTERM)
print(json.dumps([in_workers, during == before[0], after == before]))
"""


def test_a_local_ray_is_silent_stays_on_loopback_and_leaves_the_environment(tmp_path):
    settings = ("RAY_", "RES_OPTIONS", "GLOO_")
    environment = {key: value for key, value in os.environ.items() if not key.startswith(settings)}
    trace = tmp_path / "trace"
    tracer = ["strace", "--seccomp-bpf", "-fqq", "-e", "trace=connect", "-o", trace]
    traced = shutil.which("strace") and not subprocess.run([*tracer, "true"]).returncode
    run = subprocess.run(
        [*(tracer if traced else []), sys.executable, "-c", PROGRAM],
        env=environment | {"HOME": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert run.stderr == ""
    assert json.loads(run.stdout) == [[str(tmp_path), None], True, True]
    if not traced:
        pytest.skip("strace is needed to check the connections")
    addresses = set(re.findall(r'AF_INET.*?"([^"]+)"', trace.read_text()))
    assert addresses and addresses <= {"127.0.0.1", "::ffff:127.0.0.1", "::1"}


def test_name_resolution_is_turned_off_only_where_nothing_needs_it(monkeypatch):
    monkeypatch.setattr(startup, "is_local", lambda: True)
    assert "RES_OPTIONS" in startup.train_worker_environment("/checkpoints")
    assert startup.train_worker_environment("s3://bucket/checkpoints") == {}
    monkeypatch.setattr(startup, "is_local", lambda: False)
    assert startup.train_worker_environment("/checkpoints") == {}


@pytest.mark.parametrize(
    ("address", "advice"),
    [("http://127.0.0.1:8265", "ray job submit"), ("no-port", "Cannot join the Ray at")],
)
def test_an_unusable_ray_address_is_named(monkeypatch, address, advice):
    monkeypatch.setattr("ray.is_initialized", lambda: False)
    monkeypatch.setattr("ray.shutdown", lambda: None)  # The suite's own Ray may be running.
    monkeypatch.setenv("RAY_ADDRESS", address)
    with pytest.raises(UserError, match=advice), startup.ray_session():
        pass
