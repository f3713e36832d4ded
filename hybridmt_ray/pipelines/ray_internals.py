"""All that reaches into Ray's private modules, for what it has no setting to turn off.

This is why ``pyproject.toml`` allows one minor release of Ray. Each patch lasts for its block only,
and raises if its target has gone. ``tests/pipelines/test_startup.py`` checks their effect.
"""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from unittest.mock import patch

from ray._common.usage import usage_lib
from ray._private import ray_constants, utils, worker
from ray._private.log import PlainRayHandler
from ray._private.node import Node

# Without a dashboard, the API server's only module is the usage reporter, which asks three clouds'
# metadata services who they are even when reporting is off. The autoscaler's monitor and the log
# forwarder would have nothing to do.
UNWANTED_SERVICES = ("start_api_server", "start_monitor", "start_log_monitor")


def cores_in_quota() -> float:
    """Ray knows a container's quota, but counts cores that ``taskset`` has taken away."""
    return utils.get_num_cpus()


@contextmanager
def plain_driver() -> Iterator[None]:
    """Ray's messages go to its session's log folder only, and workers run in this environment."""
    with (
        patch.object(PlainRayHandler, "emit", _nothing),
        patch.object(worker, "connect", _native_log_off()(worker.connect)),
        # Under `uv run`, Ray would upload the current directory and reinstall it for each worker.
        patch.object(ray_constants, "RAY_ENABLE_UV_RUN_RUNTIME_ENV", False),
    ):
        yield


@contextmanager
def private_driver() -> Iterator[None]:
    """In the driver, what two variables do in the other processes of a local Ray."""
    opted_out = usage_lib.UsageStatsEnabledness.DISABLED_EXPLICITLY
    with (
        patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False),
        # Otherwise Ray Data queries whatever listens on Prometheus's port, for usage statistics.
        patch.object(usage_lib, "_usage_stats_enabledness", lambda: opted_out),
    ):
        yield


@contextmanager
def bare_head() -> Iterator[None]:
    """A head node that starts in this block runs none of the unwanted services."""
    with ExitStack() as patches:
        for service in UNWANTED_SERVICES:
            patches.enter_context(patch.object(Node, service, _nothing))
        yield


def _nothing(*_: object, **__: object) -> None:
    pass


@contextmanager
def _native_log_off() -> Iterator[None]:
    """The driver's C++ side prints for itself, at a level that it reads and announces here."""
    if "RAY_BACKEND_LOG_LEVEL" in os.environ:
        yield
        return
    terminal = os.dup(2)
    os.environ["RAY_BACKEND_LOG_LEVEL"] = "fatal"
    try:
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        del os.environ["RAY_BACKEND_LOG_LEVEL"]
        os.dup2(terminal, 2)
        os.close(terminal)
