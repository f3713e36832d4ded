"""One run at a time on an output, with nothing to clean up after a dead one.

On a disk this is a file lock, which the kernel drops with its holder. In an object store, each
contender writes a claim of its own and then lists them all. Stores list what has been written, so
of two contenders at least one sees the other, and no conditional write is needed.
"""

import os
import random
import socket
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil
from filelock import FileLock, Timeout

from hybridmt_ray import storage
from hybridmt_ray.errors import UserError
from hybridmt_ray.pipelines.stopped import RunStopped

LEASE_SECONDS = 90.0
RENEWALS_PER_LEASE = 9
ROUNDS = 3

Check = Callable[[], None]

_abandoned: set[str] = set()
"""Claims that this process could not withdraw, because the store was down."""


def claim(folder: str, output: str) -> AbstractContextManager[Check]:
    """Hold the claim kept in ``folder``. The block gets a function that raises once it is lost."""
    return lease(folder, output) if storage.is_remote(folder) else _lock(folder, output)


def _taken(output: str, holder: str = "") -> UserError:
    return UserError(
        f"Another run{holder} is writing {output}. Wait for it to end, or choose another output."
    )


@contextmanager
def _lock(folder: str, output: str) -> Iterator[Check]:
    Path(folder).mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(Path(folder, "_claim")).acquire(blocking=False)
    except Timeout:
        raise _taken(output) from None
    with held:
        yield lambda: None


@contextmanager
def lease(folder: str, output: str) -> Iterator[Check]:
    """A claim that lapses unless it is renewed."""
    mine = _Lease(storage.join(folder, "_claims"))
    stop = threading.Event()
    renewer = threading.Thread(target=mine.keep, args=(stop,), daemon=True)
    try:
        mine.acquire(output)
        renewer.start()
        yield mine.check
    finally:
        stop.set()
        if renewer.is_alive():
            renewer.join()
        try:
            storage.remove(mine.location)
        except OSError:
            _abandoned.add(mine.name)


class _Lease:
    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.name = f"_{uuid.uuid4().hex}.json"
        self.location = storage.join(folder, self.name)
        self.renewed = 0.0

    def acquire(self, output: str) -> None:
        for _ in range(ROUNDS):
            self._renew()
            if not (rival := self._live_rival()):
                self._renew()
                return
            holder = f" (process {rival['process']} on {rival['host']})"
            # Two runs that start together see each other. Both step back, and one returns first.
            storage.remove(self.location)
            time.sleep(random.uniform(0, 1))
        raise _taken(output, holder)

    def keep(self, stop: threading.Event) -> None:
        while not stop.wait(LEASE_SECONDS / RENEWALS_PER_LEASE) and not self._lapsed():
            with suppress(OSError):
                self._renew()

    def check(self) -> None:
        if self._lapsed():
            raise RunStopped(
                f"The claim in {self.folder} could not be renewed, so another run may have taken "
                "over. Check the store, then run the same command again."
            )

    def _lapsed(self) -> bool:
        """The holder gives up well before anyone else may take over."""
        return time.time() - self.renewed > LEASE_SECONDS * 2 / 3

    def _renew(self) -> None:
        started = time.time()
        storage.write_json(self.location, identity())
        self.renewed = started

    def _live_rival(self) -> dict[str, Any] | None:
        """Remove dead claims. One from another host is watched until it is renewed or lapses."""
        first_seen: dict[str, int] = {}
        while True:
            claims = {
                file.name: file.modified_ns
                for file in storage.list_files(self.folder)
                if file.name.endswith(".json")
            }
            now = claims.pop(self.name)  # The store's clock, so that ours need not agree.
            undecided = False
            for name, modified in claims.items():
                location = storage.join(self.folder, name)
                try:
                    rival = storage.read_json(location)
                except FileNotFoundError:
                    continue
                nearby = rival["machine"] == identity()["machine"]
                lapsed = now - modified > LEASE_SECONDS * 1e9
                if lapsed or name in _abandoned or (nearby and not _runs_here(rival)):
                    storage.remove(location)
                elif nearby or first_seen.setdefault(name, modified) != modified:
                    return rival
                else:
                    undecided = True
            if not undecided:
                return None
            time.sleep(LEASE_SECONDS / RENEWALS_PER_LEASE / 2)
            self._renew()


def identity() -> dict[str, Any]:
    """This process. Equal ``machine`` values mean that process ids can be compared."""
    machine = [socket.gethostname()]
    with suppress(OSError):  # Containers can share a host name and still not see each other.
        machine += [Path("/proc/sys/kernel/random/boot_id").read_text().strip()]
        machine += [os.readlink("/proc/self/ns/pid")]
    return {
        "host": machine[0],
        "machine": machine,
        "process": os.getpid(),
        "started": _start_time(psutil.Process()),
    }


def _runs_here(holder: dict[str, Any]) -> bool:
    try:
        process = psutil.Process(holder["process"])
        reused = abs(_start_time(process) - holder["started"]) > 2
        return not reused and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def _start_time(process: psutil.Process) -> float:
    """Counted from boot, so that setting the clock does not change it."""
    return process.create_time() - psutil.boot_time()
