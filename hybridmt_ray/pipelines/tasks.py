"""Handing work to Ray: ``map`` over tasks, and datasets of one item a block."""

import pickle
import uuid
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any, TypeVar

import pyarrow as pa
import ray

from hybridmt_ray import storage
from hybridmt_ray.errors import UserError
from hybridmt_ray.pipelines.startup import is_local
from hybridmt_ray.pipelines.stopped import unseen

if TYPE_CHECKING:
    from ray.data import Dataset

Result = TypeVar("Result")

TASKS_PER_CORE = 2
LEAST_IN_FLIGHT = 4


@ray.remote(num_cpus=1)  # One CPU also makes Ray set OMP_NUM_THREADS=1.
def _call(function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    return function(*arguments)


def ray_map(function: Callable[..., Result], *iterables: Iterable[Any]) -> Iterator[Result]:
    """Like ``map``: results in order, with only a few tasks per core under way or waiting.

    ``function`` is stored once for all tasks, so bind large shared arguments to it with
    ``functools.partial``. NumPy arrays arrive read-only, in tasks and in results. A task whose
    worker dies is run again. Needs a ``ray_session``.
    """
    if not ray.is_initialized():  # Ray would start itself, with none of our settings.
        raise RuntimeError("ray_map must be called inside ray_session()")
    shared = ray.put(function)
    pending: deque[ray.ObjectRef] = deque()
    try:
        for arguments in zip(*iterables, strict=True):
            pending.append(_call.remote(shared, arguments))
            cores = int(ray.cluster_resources().get("CPU", 0))
            if len(pending) >= max(LEAST_IN_FLIGHT, TASKS_PER_CORE * cores):
                yield _result(pending.popleft())
        while pending:
            yield _result(pending.popleft())
    finally:
        if ray.is_initialized():
            for task in pending:
                ray.cancel(task)


def quiet_dataset(items: Iterable[Any]) -> "Dataset":
    """One block for each item, and no progress bars. Actors call ``items_of`` and ``block_of``."""
    import ray.data

    dataset = ray.data.from_blocks([block_of([item]) for item in items])
    context = dataset.context
    context.enable_progress_bars = context.enable_operator_progress_bars = False
    context.print_on_execution_start = False
    return dataset


def block_of(items: Iterable[Any]) -> pa.Table:
    return pa.table({"item": pa.array(map(pickle.dumps, items), pa.large_binary())})


def items_of(block: pa.Table) -> list[Any]:
    return [pickle.loads(value.as_buffer()) for value in block["item"]]


def require_shared(folder: str) -> None:
    """Refuse a local folder that a worker does not see. Needs a ``ray_session``."""
    if is_local() or storage.is_remote(folder):
        return
    probe = storage.join(storage.absolute(folder), f"_{uuid.uuid4().hex}")
    storage.write_bytes(probe, b"")
    try:
        if not all(ray_map(storage.exists, [probe])):
            raise unseen(folder)
    finally:
        storage.remove(probe)


def _result(task: ray.ObjectRef) -> Any:
    try:
        return ray.get(task)
    except ray.exceptions.RayTaskError as error:
        if isinstance(error.cause, UserError):
            raise error.cause from None
        raise
