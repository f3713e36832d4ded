"""A child process for work that may raise, hang or crash, so that its caller survives all three.

Hangs are judged by processor time, which a busy machine does not inflate: the kernel ends a child
that spins past its allowance, and the parent ends one that has stopped using the processor.
"""

import gc
import os
import signal
import subprocess
import sys
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from typing import Any

import psutil

from hybridmt_ray.errors import UserError

POLL_SECONDS = 0.5
LEAST_PROGRESS_SECONDS = 0.2
"""Idle library threads tick a little, so smaller gains in processor time are not progress."""

YOUNG_OBJECTS = 100_000
"""Between collections. A batch is many small objects that all live as long as it does."""

ONE_THREAD = dict.fromkeys(
    ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS"], "1"
)


class Fault(Exception):
    """A call raised, hung or crashed. The message says which, and never quotes the data."""


class Hang(Fault):
    """A call used up its allowance."""


class Killed(Fault):
    """The child was ended from outside, which may have nothing to do with the call."""


class Sandbox:
    """Calls a picklable function in one child process, which is replaced whenever it dies."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._child: tuple[subprocess.Popen[bytes], Connection] | None = None
        self._closed = False

    @property
    def running(self) -> bool:
        return self._child is not None and self._child[0].poll() is None

    def call(self, *arguments: Any, cpu_seconds: float, idle_seconds: float) -> Any:
        """Return the function's result, or raise its UserError, or raise Fault."""
        if self._closed:
            raise RuntimeError("The sandbox is closed")
        fresh = not self.running
        if fresh or self._child is None:
            self._child = self._start()
        process, connection = self._child
        try:
            if fresh:
                connection.send(self._function)
            connection.send((arguments, cpu_seconds))
            if not _answers(process, connection, idle_seconds):
                self.stop()
                raise Hang("hung")
            result, error = connection.recv()
        except (EOFError, OSError, psutil.NoSuchProcess):
            status = process.wait()
            self.stop()
            if status == -signal.SIGPROF:
                raise Hang("hung") from None
            reason = signal.strsignal(-status) if status < 0 else f"exit status {status}"
            kind = Killed if -status in (signal.SIGKILL, signal.SIGTERM) else Fault
            raise kind(f"crashed ({reason})") from None
        if error is not None:
            raise error
        return result

    def stop(self) -> None:
        """End the child. The next call starts another."""
        child, self._child = self._child, None
        if child is not None:
            child[0].kill()
            child[0].wait()
            child[1].close()

    def close(self) -> None:
        """End the child for good. Another thread may be in ``call``."""
        self._closed = True
        if child := self._child:
            child[0].kill()
            child[0].wait()

    def _start(self) -> tuple[subprocess.Popen[bytes], Connection]:
        self.stop()
        ours, theirs = Pipe()
        with theirs:
            # multiprocessing would import the caller's main script again, and fork is unsafe
            # beside Arrow's and Ray's threads.
            program = f"from {__name__} import serve; serve({theirs.fileno()}, {os.getpid()})"
            path = os.pathsep.join(os.path.abspath(entry) for entry in sys.path)
            process = subprocess.Popen(
                [sys.executable, "-P", "-c", program],
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                env={**os.environ, **ONE_THREAD, "PYTHONPATH": path},
            )
        return process, ours


def _answers(process: subprocess.Popen[bytes], connection: Connection, idle_seconds: float) -> bool:
    """Wait for an answer while the child works. Polls are counted, so a suspended run is safe."""
    used, idle_polls = 0.0, 0
    while not connection.poll(POLL_SECONDS):
        now = sum(psutil.Process(process.pid).cpu_times()[:2])
        if now - used >= LEAST_PROGRESS_SECONDS:
            used, idle_polls = now, 0
        elif (idle_polls := idle_polls + 1) * POLL_SECONDS >= idle_seconds:
            return False
    return True


def serve(descriptor: int, parent: int) -> None:
    """The child's main loop."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle.
    gc.set_threshold(YOUNG_OBJECTS)
    signal.signal(signal.SIGPROF, signal.SIG_DFL)
    threading.Thread(target=_exit_when_orphaned, args=(parent,), daemon=True).start()
    connection = Connection(descriptor)
    with suppress(EOFError, ConnectionError):
        function = connection.recv()
        while True:
            arguments, cpu_seconds = connection.recv()
            signal.setitimer(signal.ITIMER_PROF, cpu_seconds)
            answer: tuple[Any, Exception | None]
            try:
                answer = function(*arguments), None
            except UserError as error:
                answer = None, error
            except Exception as error:
                answer = None, Fault(describe(error))
            signal.setitimer(signal.ITIMER_PROF, 0)
            connection.send(answer)


def describe(error: BaseException) -> str:
    """An exception's type and place. Its message is left out, since it may quote a row."""
    frame = traceback.extract_tb(error.__traceback__)[-1]
    place = "/".join(Path(frame.filename).parts[-2:])
    missing = f" for {error.name}" if isinstance(error, ImportError) and error.name else ""
    return f"raised {type(error).__name__}{missing} at {place}:{frame.lineno}"


def _exit_when_orphaned(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(POLL_SECONDS)
    os._exit(1)
