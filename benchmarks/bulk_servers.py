"""Servers on loopback for the bulk benchmarks and tests. Each is ended by its own process ids."""

import json
import os
import re
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil
import yaml
from pyarrow import fs

from hybridmt_ray.pipelines.startup import LOCAL_ENVIRONMENT, LOCAL_MARK

RAY = str(Path(sys.executable).with_name("ray"))


def free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        listeners = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
        return [stack.enter_context(listener).getsockname()[1] for listener in listeners]


def wait_for(condition: Callable[[], object], what: str, seconds: float = 300) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"Gave up waiting for {what}")
        time.sleep(0.1)


def family(pid: int) -> list[psutil.Process]:
    with suppress(psutil.NoSuchProcess):
        return [psutil.Process(pid), *psutil.Process(pid).children(recursive=True)]
    return []


def processes_with(mark: str, root: int) -> list[psutil.Process]:
    """The descendants of ``root`` whose command line has ``mark``."""
    found = []
    for process in family(root)[1:]:
        with suppress(psutil.NoSuchProcess):
            found += [process] * (mark in " ".join(process.cmdline()))
    return found


def kill(processes: list[psutil.Process]) -> None:
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()


def listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class S3Server:
    """SeaweedFS with one bucket. ``environment`` leaves a client nothing to look up elsewhere."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        key, secret = secrets.token_hex(10), secrets.token_hex(20)
        identity = {
            "name": "hybridmt",
            "credentials": [{"accessKey": key, "secretKey": secret}],
            "actions": ["Admin", "Read", "Write", "List"],
        }
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        names = [
            f"{server}.port{kind}"
            for server in ("s3", "master", "volume", "filer")
            for kind in ("", ".grpc")
        ]
        self.ports = dict(zip(names, free_ports(len(names)), strict=True))
        self.environment = {
            "AWS_ACCESS_KEY_ID": key,
            "AWS_SECRET_ACCESS_KEY": secret,
            "AWS_REGION": "us-east-1",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{self.ports['s3.port']}",
            "AWS_ENDPOINT_URL_S3": f"http://127.0.0.1:{self.ports['s3.port']}",
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        self.bucket = "s3://corpus"
        self.process: subprocess.Popen[bytes] | None = None

    @staticmethod
    def installed() -> bool:
        return shutil.which("weed") is not None

    def start(self) -> None:
        """``environment`` must already be this process's own."""
        assert self.environment.items() <= os.environ.items()
        command = ["weed", "server", "-s3", "-s3.config=s3.json", "-dir=.", "-ip=127.0.0.1"]
        command += ["-ip.bind=127.0.0.1", "-master.telemetry=false", "-s3.port.iceberg=0"]
        command += ["-master.volumeSizeLimitMB=256", "-volume.max=32"]
        command += ["-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock"]
        command += [f"-{name}={port}" for name, port in self.ports.items()]
        with (self.folder / "log").open("ab") as log:
            self.process = subprocess.Popen(command, cwd=self.folder, stdout=log, stderr=log)
        wait_for(lambda: listens(self.ports["s3.port"]) and self._writable(), "SeaweedFS")

    def stop(self) -> None:
        if self.process:
            self.process.kill()
            self.process.wait()

    def _writable(self) -> bool:
        store = fs.S3FileSystem(
            access_key=self.environment["AWS_ACCESS_KEY_ID"],
            secret_key=self.environment["AWS_SECRET_ACCESS_KEY"],
            region="us-east-1",
            endpoint_override=self.environment["AWS_ENDPOINT_URL"],
            allow_bucket_creation=True,
        )
        with suppress(OSError):
            store.create_dir("corpus")
            with store.open_output_stream("corpus/_ready") as stream:
                stream.write(bytes(100_000))
            return True
        return False


@contextmanager
def cluster_environment(config: dict[str, Any] | None = None) -> Iterator[dict[str, str]]:
    """Variables under which Ray's own commands stay on loopback and keep to a private folder.

    The home folder holds the file that ``ray up`` would leave. Without it, Ray asks cloud metadata
    services who they are.
    """
    with tempfile.TemporaryDirectory(prefix="ray", ignore_cleanup_errors=True) as home:
        Path(home, "ray_bootstrap_config.yaml").write_text(yaml.safe_dump(config or {}))
        yield {
            **{name: value for name, value in LOCAL_ENVIRONMENT.items() if name != LOCAL_MARK},
            "HOME": home,
            "RAY_TMPDIR": home,
            "RAY_AUTH_TOKEN": secrets.token_hex(32),
            "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        }


class Head:
    """``ray start --head`` with a dashboard to submit jobs to."""

    def __init__(self) -> None:
        self.port, self.dashboard, self.agent, self.metrics, self.client = free_ports(5)
        self.environment: dict[str, str] = {}
        self.pid = 0

    @contextmanager
    def running(self, *options: str, config: dict[str, Any] | None = None) -> Iterator[None]:
        with cluster_environment(config) as variables:
            self.environment = {**os.environ, **variables}
            command = [RAY, "start", "--head", "--block", "--disable-usage-stats", *options]
            command += ["--node-ip-address=127.0.0.1", "--dashboard-host=127.0.0.1"]
            command += [f"--port={self.port}", f"--dashboard-port={self.dashboard}"]
            command += [f"--dashboard-agent-listen-port={self.agent}"]
            command += [f"--metrics-export-port={self.metrics}"]
            command += [f"--ray-client-server-port={self.client}"]
            command += ["--min-worker-port=0", "--max-worker-port=0"]
            if config:
                command += [f"--autoscaling-config={variables['HOME']}/ray_bootstrap_config.yaml"]
                self.environment |= {"RAY_FAKE_CLUSTER": "1", "RAY_enable_autoscaler_v2": "0"}
            process = subprocess.Popen(command, env=self.environment, stdout=subprocess.DEVNULL)
            self.pid = process.pid
            try:
                ready = Path(variables["HOME"], "ray", "ray_current_cluster")
                wait_for(
                    lambda: process.poll() or (ready.exists() and listens(self.agent)), "the head"
                )
                assert process.poll() is None, "ray start failed"
                yield
            finally:
                kill(family(process.pid))
                process.wait()

    def submit(self, verb: str, *arguments: object, **streams: Any) -> subprocess.Popen[bytes]:
        jobs = Path(__file__).parents[1] / "jobs"
        command = [RAY, "job", "submit", f"--address=http://127.0.0.1:{self.dashboard}"]
        if "RAY_FAKE_CLUSTER" in self.environment:
            # Fake nodes share a folder, where each would unpack over the others' working directory.
            command += ["--", "python", str(jobs / f"{verb}.py")]
        else:
            command += [f"--working-dir={jobs}", "--", "python", f"{verb}.py"]
        command += map(str, arguments)
        return subprocess.Popen(command, env=self.environment, **streams)

    def run(self, verb: str, *arguments: object) -> str:
        """The log of a job that must succeed."""
        job = self.submit(verb, *arguments, stdout=subprocess.PIPE)
        print(log := job.communicate()[0].decode(), flush=True)
        assert job.returncode == 0
        return log

    def actors(self) -> list[dict[str, Any]]:
        """The living and the dead."""
        command = [RAY, "list", "actors", "--detail", "--format=json"]
        command += [f"--address=http://127.0.0.1:{self.dashboard}"]
        return json.loads(subprocess.check_output(command, env=self.environment))

    def exported(self, name: str) -> float:
        """The sum of one of hybridmt's metrics over its tags."""
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        direct.addheaders = [("Authorization", f"Bearer {self.environment['RAY_AUTH_TOKEN']}")]
        with direct.open(f"http://127.0.0.1:{self.metrics}/metrics") as response:
            text = response.read().decode()
        return sum(map(float, re.findall(rf"^ray_hybridmt_{name}{{.*}} (\S+)", text, re.MULTILINE)))
