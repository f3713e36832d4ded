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
# A private Ray has no dashboard to show these on.
_NO_TELEMETRY = {
    "RAY_enable_metrics_collection": "false",
    "RAY_task_events_report_interval_ms": "0",
}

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

        from hybridmt_ray.pipelines import ray_internals

    if ray.is_initialized():
        yield
        return

    with _process_hooks_restored(), ray_internals.plain_driver(), ExitStack() as stack:
        stack.callback(ray.shutdown)
        if _names_a_cluster():
            _join_cluster(os.environ["RAY_ADDRESS"])
        else:
            stack.enter_context(_local_ray(local_options))
        yield


def _join_cluster(address: str) -> None:
    import ray

    if "://" in address:  # Ray Data cannot run through a dashboard or through Ray Client.
        raise UserError(
            f"RAY_ADDRESS is {address}, which only takes jobs. Use `ray job submit`, or unset it "
            "to run on this machine."
        )
    try:
        with _environment({}):
            ray.init(log_to_driver=False)
    except (ConnectionError, ValueError) as error:
        raise UserError(
            f"Cannot join the Ray at RAY_ADDRESS={address}. Check it, or unset it to run on this "
            f"machine. Ray says: {error}"
        ) from None


@contextmanager
def _local_ray(options: Mapping[str, Any]) -> Iterator[None]:
    import ray

    from hybridmt_ray.pipelines import ray_internals

    global _started_here
    _ensure_token()
    with ray_internals.private_driver():
        with _environment(LOCAL_ENVIRONMENT | _NO_TELEMETRY), ray_internals.bare_head():
            ray.init(
                address="local",
                _node_ip_address="127.0.0.1",
                include_dashboard=False,
                log_to_driver=False,
                **{"num_cpus": min(usable_cores(), ray_internals.cores_in_quota()), **options},
            )
        _started_here = True
        try:
            yield
        finally:
            _started_here = False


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
