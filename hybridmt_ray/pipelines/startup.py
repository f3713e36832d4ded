"""Joining a Ray cluster, or starting a private one that talks only to this machine."""

import os
import secrets
import signal
import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any
from unittest.mock import DEFAULT, patch

from hybridmt_ray import storage
from hybridmt_ray.errors import UserError

LOCAL_MARK = "HYBRIDMT_LOCAL_RAY"

# Inherited by the processes of a local Ray, and by nothing else.
LOCAL_ENVIRONMENT = {
    LOCAL_MARK: "1",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "disabled://",
    # Off, Ray uses 127.0.0.1 instead of finding its address with a socket towards public DNS.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    # At Ray's niceness of 15, any other busy program would take nearly all of a core.
    "RAY_worker_niceness": "0",
    "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo",
}

# Without a dashboard, the API server's only module is the usage reporter, which asks three clouds'
# metadata services who they are even when reporting is off. The autoscaler's monitor and the log
# forwarder would have nothing to do.
UNWANTED_SERVICES: dict[str, Any] = dict.fromkeys(
    ["start_api_server", "start_monitor", "start_log_monitor"], DEFAULT
)

_started_here = False


def in_job() -> bool:
    """Whether this process is the driver of a ``ray job submit``."""
    return "RAY_JOB_CONFIG_JSON_ENV_VAR" in os.environ


def wants_ray() -> bool:
    """Whether the caller has a Ray in mind: a job's, a named one, or one it has started."""
    ray = sys.modules.get("ray")
    return in_job() or _names_a_cluster() or (ray is not None and ray.is_initialized())


def _names_a_cluster() -> bool:
    return os.getenv("RAY_ADDRESS", "local") not in ("", "local")


def require_lasting(output: storage.Location) -> None:
    """Refuse a place inside a job's copy of its working directory, which Ray deletes."""
    if in_job() and "/runtime_resources/working_dir_files/" in storage.absolute(output):
        raise UserError(
            f"{output} is inside the job's temporary working directory and would be lost. "
            "Give an absolute path or an s3:// or gs:// address."
        )


def is_local() -> bool:
    """Whether the Ray in use is one that ``ray_session`` started on this machine."""
    return _started_here or LOCAL_MARK in os.environ


def train_worker_environment(storage_path: str) -> dict[str, str]:
    """Variables for Ray Train's workers, where torch would otherwise ask DNS about loopback.

    Name resolution stays on wherever it is needed: on a cluster, and for an object store.
    """
    if is_local() and not storage.is_remote(storage_path):
        return {"RES_OPTIONS": "attempts:0"}
    return {}


@contextmanager
def ray_session(**local_options: Any) -> Iterator[None]:
    """Provide a connected Ray for the block, and leave the process as it was found.

    A Ray that this process already uses is kept. A job, or ``RAY_ADDRESS``, names the cluster to
    join. Otherwise a local Ray starts, with ``local_options`` passed to ``ray.init``. Ray's own
    messages go to its session's log folder and not to the terminal.
    """
    with _environment({}):  # Importing Ray sets variables too.
        import ray
        from ray._private import ray_constants, worker
        from ray._private.log import PlainRayHandler

    if ray.is_initialized():
        yield
        return

    with ExitStack() as stack:
        stack.enter_context(_process_hooks_restored())
        stack.enter_context(patch.object(PlainRayHandler, "emit", lambda *_: None))
        stack.enter_context(patch.object(worker, "connect", _native_log_off()(worker.connect)))
        # Under `uv run`, Ray would upload the current directory and reinstall it for each worker.
        stack.enter_context(patch.object(ray_constants, "RAY_ENABLE_UV_RUN_RUNTIME_ENV", False))
        stack.callback(ray.shutdown)
        if _names_a_cluster():
            with _environment({}):
                ray.init(log_to_driver=False)
        else:
            stack.enter_context(_local_ray(local_options))
        yield


@contextmanager
def _local_ray(options: Mapping[str, Any]) -> Iterator[None]:
    import ray
    from ray._private import ray_constants
    from ray._private.node import Node

    global _started_here
    # Ray knows a container's quota, but counts cores that `taskset` has taken away.
    options = {"num_cpus": min(usable_cores(), ray._private.utils.get_num_cpus()), **options}
    _ensure_token()
    with patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False):
        with _environment(LOCAL_ENVIRONMENT), patch.multiple(Node, **UNWANTED_SERVICES):
            ray.init(
                address="local",
                _node_ip_address="127.0.0.1",
                include_dashboard=False,
                log_to_driver=False,
                **options,
            )
        _started_here = True
        try:
            yield
        finally:
            _started_here = False


@contextmanager
def _native_log_off() -> Iterator[None]:
    """The driver's C++ side prints for itself, at a level that it reads and announces here."""
    terminal = os.dup(2)
    level = {"RAY_BACKEND_LOG_LEVEL": os.getenv("RAY_BACKEND_LOG_LEVEL", "fatal")}
    try:
        with open(os.devnull, "wb") as nowhere, _environment(level):
            os.dup2(nowhere.fileno(), 2)
            yield
    finally:
        os.dup2(terminal, 2)
        os.close(terminal)


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def _ensure_token() -> None:
    """Create Ray's access token as Ray would, but without its line on the terminal."""
    if not any(name.startswith("RAY_AUTH_") for name in os.environ):
        token = Path.home() / ".ray" / "auth_token"
        with suppress(OSError):  # It exists, or Ray will say why it cannot.
            token.parent.mkdir(mode=0o700, exist_ok=True)
            with open(os.open(token, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as file:
                file.write(secrets.token_hex(32))


@contextmanager
def _environment(variables: Mapping[str, str]) -> Iterator[None]:
    """Set variables for the block, then undo them and any that the block set."""
    before = dict(os.environ)
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in os.environ.keys() - before.keys():
            del os.environ[name]
        os.environ.update(before.items() - os.environ.items())


@contextmanager
def _process_hooks_restored() -> Iterator[None]:
    """``ray.init`` takes over SIGTERM, and ``ray.shutdown`` does not give it back."""
    on_terminate = signal.getsignal(signal.SIGTERM)
    try:
        yield
    finally:
        if on_terminate is not None and threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, on_terminate)
